"""Reads the paths and commands that a file states in fields of their own.

Nothing is guessed from sentences: a planner fills in what a file lacks. In doubt a field gives nothing, since a wrong
check is worse than no check.
"""

import re
from collections.abc import Iterable
from itertools import takewhile

from goalward.plan.shell import cannot_fail, is_command
from goalward.plan.syntax import unquote

LONGEST = 2000  # characters of a field that are looked at
AFTER_LABEL = r"[*_]*:[*_]*(.*)"  # as in "Files: a.py" and "**Files:** a.py"
PATH = re.compile(r"[\w.@*()\[\]+$/-]*(?:/|\*|\.[A-Za-z]\w*|[A-Z]\w*file)")
REMARK = re.compile(r"\s\([^()]*\)")
LINE_NUMBERS = re.compile(r":\d[\d-]*$")
ONLY_A_COMMAND = re.compile(r"(?i)`([^`]+)`(?: (?:passes|succeeds))?\.?")
# These change things, never end, hold a placeholder, or work on the author's machine only.
UNFIT = re.compile(
    r"(?:^|[\s:])(?:install|add|init|commit|push|checkout|publish|deploy|release|dev|serve|start|watch|up|rm|sudo|"
    r"new|create|generate|migrate|format(?!.*check)|fix|--fix|--write|--watch\w*|--ui|--update\S*)(?=\s|$)|"
    r"\bdocker (?:run|exec)\b|&$|<[\w -]+>|\{\{|\s\.\.\.|\s\[[a-zA-Z][\w -]*\](?:\s|$)|\bpath/to/|"
    r"(?:\s|^)(?:/Users/|/home/|~/|[A-Z]:\\)|\bcd /|localhost|^git (?!grep|diff --(?:check|exit-code|quiet))"
)
FAILS = re.compile(r"(?i)\bfail|\bred\b|error|non-?zero|exits? (?:\w+ ){0,2}[1-9]|not (?:pass|run|compile|found)|n't\b")
NO_FAILURES = re.compile(r"(?i)\b(?:no|zero|0|without)\s+(?:\w+\s+){0,2}?(?:errors?|fail\w*)")
FINDS_NOTHING = re.compile(r"(?i)\b(?:no|none|nothing|empty|zero|0|not|gone|removed|absent)\b")
# `| tail -5` is there to spare the reader, and would hide a failure.
CLOSING_FILTER = re.compile(r"(?: 2>&1)? \| (?:tail|head)(?: -n)? ?-?\d+$")


def labelled(lines: Iterable[str], labels: str) -> list[str]:
    """What follows the label, on each line that starts with one. `labels` is a pattern such as "create|modify"."""
    label = re.compile(rf"(?i)[\W\d_]*+(?:{labels}){AFTER_LABEL}")
    return [found[1].strip() for line in lines if (found := label.match(line[:LONGEST]))]


def files(fields: Iterable[str]) -> tuple[str, ...]:
    """The paths that these fields list. A list ends at its first word that is no path, where a remark begins."""
    found: list[str] = []
    for field in fields:
        words = re.findall(r"[^\s,;`]+", REMARK.sub("", field[:LONGEST]))
        found += takewhile(bool, (path(word) for word in words if word not in ("and", "-")))
    return tuple(dict.fromkeys(found))


def path(word: str) -> str:
    """The path in the repository that a word is, without line numbers; or nothing."""
    word = LINE_NUMBERS.sub("", word[:300].rstrip(".:")).removeprefix("./")
    is_outside = word.startswith("/") or ".." in word.split("/")
    return word if PATH.fullmatch(word) and not is_outside else ""


def command(field: str, expected: str = "") -> str:
    """The command in a field that says how to verify, if exit status 0 means success. Often it is prose."""
    text = CLOSING_FILTER.sub("", unquote(field.strip()))
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    if len(text) > LONGEST or not lines or not is_command(lines[0]):
        return ""
    if UNFIT.search(re.sub(r"'[^']*'|\"[^\"]*\"", "Q", text)) or _is_meant_to_fail(text, expected[:LONGEST]):
        return ""
    script = f"set -e\n{text}" if "\n" in text else text
    return "" if cannot_fail(script) else script


def _is_meant_to_fail(command: str, expected: str) -> bool:
    if FAILS.search(NO_FAILURES.sub("", expected)):
        return True
    searches = re.search(r"\b(?:grep|rg)\b", command) and not command.startswith("!")
    return bool(searches and FINDS_NOTHING.search(expected))  # a search that finds nothing exits with 1


def bare_command(item: str) -> str:
    """The command of a list item that is nothing more, such as "`make lint`" or "`npm test` passes"."""
    found = ONLY_A_COMMAND.fullmatch(item.strip())
    return command(found[1]) if found else ""
