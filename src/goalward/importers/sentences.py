"""Finds the files and commands that sentences name. In doubt there is none: a wrong check is worse than no check."""

import re
from collections.abc import Iterable
from itertools import pairwise

from goalward.plan.shell import cannot_fail, is_command

LONGEST = 2000  # of a line that is searched
QUOTED = re.compile(r"`([^`]+)`|\(([^()`]+)\)")  # where a command may stand: in backticks or in parentheses
EXTENSIONS = (
    "c|cc|cfg|cjs|cpp|cs|css|csv|dart|ex|exs|go|gradle|graphql|h|hpp|html|ini|java|js|json|jsx|kt|kts|lock|lua|md|"
    "mdx|mjs|mod|php|prisma|proto|py|rb|rs|rst|scala|scss|sh|sql|svelte|swift|tf|toml|ts|tsx|txt|vue|xml|yaml|yml|zig"
)
PATH = re.compile(
    rf"(?:[\w.@*()\[\]-]+/)+(?:[\w.*\[\]-]*\.[A-Za-z]\w*|\*+|\w+file)?|[\w.*-]+\.(?:{EXTENSIONS})|(?:Make|Docker)file"
)
ONLY_READ = {"per", "from", "see", "against", "following", "like", "using", "run"}  # as in "see docs/spec.md"
VERIFIES = re.compile(
    r"test|spec\b|lint|check|verif|valid|build|compile|\b(?:tsc|mypy|pyright|vet|clippy|flake8|jest|mocha|bats|tox|nox)\b"
)
# These change things, never end, hold a placeholder, or work on the author's machine only.
UNFIT = re.compile(
    r"(?:^|[\s:])(?:install|add|init|commit|push|checkout|publish|deploy|release|dev|serve|start|watch|up|rm|sudo|"
    r"new|create|generate|migrate|format(?!.*check)|fix|--fix|--write|--watch\w*|--ui|--update\S*)(?=\s|$)|"
    r"\bdocker (?:run|exec)\b|&$|<[\w -]+>|\{\{|\s\.\.\.|\s\[[a-zA-Z][\w -]*\](?:\s|$)|\bpath/to/|"
    r"(?:\s|^)(?:/Users/|/home/|~/|[A-Z]:\\)|\bcd /|localhost|^git (?!grep|diff --(?:check|exit-code|quiet))"
)
FAILS = re.compile(r"(?i)\bfail|\bred\b|error|non-?zero|exits? (?:\w+ ){0,2}[1-9]|not (?:pass|run|compile|found)|n't\b")
NO_FAILURES = re.compile(r"(?i)\b(?:no|zero|0|without|fix(?: any| all)?)\s+(?:\w+\s+){0,2}?(?:errors?|fail\w*)")
FINDS_NOTHING = re.compile(r"(?i)\b(?:no|none|nothing|empty|zero|0|not|gone|removed|absent)\b")
ASKS_TO_RUN = re.compile(r"(?i)\b(?:run|verify|verification|ensure|confirm|pass|passes|succeeds|green|clean)\b")
# The words that a criterion may have beside a command, and still ask for nothing more than its success.
FILLER = """
    0 after all and are backend build builds check checks clean cleanly code command compiles error errors every exits
    existing failures frontend full goal green is lint linter linting no pass passes passing run runs should must stay
    stays still succeed succeeds successfully suite task test tests the typecheck typechecks typescript unit warnings
    with without zero
"""
WORD_BREAK = re.compile(r"[\s`,;\"'（）、，。]+")  # noqa: RUF001
CONDITIONAL = re.compile(r"(?i)\b(if|not)\b")
CHECKPOINT = re.compile(r"(?i)\W*(?:final\s+)?checkpoint\W*?(?:$|\s[-—–]|[:\d]|\s\d)")  # noqa: RUF001
MANUAL = re.compile(
    r"(?i)[(\[](?:manual|manually|human)(?: step| task)?[)\]]|"
    r"^\W*manual(?:ly\s+(?:test|verif|check|confirm|review)|:|\s+(?:test|verif|check|qa|step|smoke|review|e2e|end))"
)


def files(lines: Iterable[str]) -> tuple[str, ...]:
    """The files that these lines name, except in commands and as things to read."""
    found = []
    for line in lines:
        if "." in line or "/" in line:
            found += _files_in(line[:LONGEST])
    return tuple(dict.fromkeys(found))


def _files_in(line: str) -> list[str]:
    for quoted in _quoted(line):
        if " " in quoted and is_command(quoted):
            line = _without(line, quoted)
    line = re.sub(r"\]\([^()]*\)", "] ", line)  # a link's target
    found = []
    for previous, word in pairwise(["", *WORD_BREAK.split(line)]):
        if previous.lower() not in ONLY_READ and ("." in word or "/" in word):
            found.append(path(word))
    return list(filter(None, found))


def path(word: str) -> str:
    """The path that a word is, without the punctuation around it and a line number after it; or nothing."""
    word = re.sub(r":[\d,-]+$", "", word[:300].rstrip(".:!?")).removeprefix("./")
    for opener, closer in (("(", ")"), ("[", "]"), ("**", "**")):
        word = _unwrapped(word, opener, closer)
    is_product = re.fullmatch(r"[A-Z]\w*\.js", word)  # Node.js, Next.js
    if is_product or not PATH.fullmatch(word) or ".." in word.split("/"):
        return ""
    return word


def _unwrapped(word: str, opener: str, closer: str) -> str:
    """The word without these marks at its ends, unless they are part of a path such as `(shop)/a.ts` or `src/**`."""
    if f"{closer}/" not in word and not word.startswith("**/"):
        word = word.removeprefix(opener)
    if opener not in word.removesuffix(closer) and not word.endswith("/**"):
        word = word.removesuffix(closer)
    return word


def commands(lines: Iterable[str]) -> list[str]:
    """The tests, linters and builds that these lines ask to be run with success."""
    found = []
    for line in lines:
        verifying = list(filter(verifies, _quoted(line[:LONGEST])))
        if verifying and _asks_for_success(line[:LONGEST]):
            found += verifying
    return found


def _asks_for_success(line: str) -> bool:
    words = re.sub(r"`[^`]+`", "", line)
    return bool(ASKS_TO_RUN.search(words)) and not expects_failure(words) and not CONDITIONAL.search(words)


def whole_commands(text: str) -> list[str]:
    """The commands in a sentence that asks for nothing but their success, such as "`npm test` passes"."""
    if len(text) >= LONGEST:
        return []
    rest = text
    found = list(filter(is_check, _quoted(text)))
    for command in found:
        rest = _without(rest, command)
    other_words = set(re.findall(r"\w+", rest.lower())) - set(FILLER.split())
    return [] if other_words else found


def _quoted(line: str) -> list[str]:
    return [(in_backticks or in_parentheses).strip() for in_backticks, in_parentheses in QUOTED.findall(line)]


def _without(line: str, quoted: str) -> str:
    """The line without this text where it is quoted."""
    return QUOTED.sub(lambda found: "" if found[0][1:-1].strip() == quoted else found[0], line)


def is_check(command: str, expected: str = "") -> bool:
    """Whether something given as a way to verify is a command whose exit status 0 means success."""
    if len(command) > LONGEST or not is_command(command.split("\n")[0]) or cannot_fail(command):
        return False
    if UNFIT.search(re.sub(r"'[^']*'|\"[^\"]*\"", "Q", command)) or expects_failure(expected):
        return False
    searches = re.search(r"\b(?:grep|rg)\b", command) and not command.startswith("!")
    return not (searches and FINDS_NOTHING.search(expected))  # a search that finds nothing exits with 1


def verifies(command: str, expected: str = "") -> bool:
    """Whether a command that is merely mentioned is a test, a linter or a build that should pass."""
    is_more_than_a_name = " " in command or command.startswith("./") or command in ("pytest", "tox", "tsc", "rspec")
    return bool(is_more_than_a_name and VERIFIES.search(command)) and is_check(command, expected)


def expects_failure(text: str) -> bool:
    """True for "it fails", and false for "no errors"."""
    return FAILS.search(NO_FAILURES.sub("", text[:LONGEST])) is not None


def is_checkpoint(title: str) -> bool:
    return CHECKPOINT.match(title) is not None


def is_manual(title: str) -> bool:
    """Whether a title leaves the task to a person."""
    return MANUAL.search(title) is not None
