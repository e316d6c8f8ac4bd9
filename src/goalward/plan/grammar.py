"""What a line of a plan means. The reader and the writer both ask here, so they cannot disagree."""

import re
from typing import Literal

from msgspec import Struct

from goalward.plan.fields import FIELD_NAMES, FIELDS, SYNONYMS, field_name, read_field
from goalward.plan.shell import is_command
from goalward.plan.syntax import FENCE, classify, heading, split_lines
from goalward.plan.values import nearest

SECTION = re.compile(r"(?i)\W*+(?:\d+\W++)?(?:(?:acceptance |success )?(criteri(?:a|on))|tasks?)\W*")
ENTRY = re.compile(
    r"(?:\[(?P<box>[ xX])\]\s*)?(?P<open>[*_`\[]*+)(?P<task>(?i:task)\s+)?(?P<id>[^\s:：*`\])—–]+?)"  # noqa: RUF001
    r"(?P<close>(?P=open)|\]|)(?:(?P<mark>\s*+[:：—–)]|\s++--?(?=\s)|\.(?=[\s*]))|(?=\s)|$)(?P<title>.*)"  # noqa: RUF001
)
USUAL_ID = re.compile(r"(?i)(?:T|AC)-?\d[\w.-]*")
FIELD = re.compile(
    r"(?P<indent>\s*+)(?P<bullet>(?:[-*+•–]|\d{1,9}[.)])\s++|[-•])?(?P<open>[*_`]{0,3}+)"  # noqa: RUF001
    r"(?P<name>[A-Za-z]{1,20}+(?:[ _-][A-Za-z]{1,20}+)?)(?:(?P=open)\s*+[:：]|\s*+[:：](?P=open))(?!//)(?P<value>.*)"  # noqa: RUF001
)
# Words that prose seldom puts before a colon and a value, even with a capital.
TELLING = {"check", "files", "after", "covers", "forbid", "rewrites"}


class Field(Struct, frozen=True):
    name: str
    value: str
    indent: int
    bulleted: bool
    lowercase: bool


def section(text: str) -> str:
    """The kind of entry that the section with this heading holds: "task", "criterion" or ""."""
    return ("criterion" if found[1] else "task") if (found := SECTION.fullmatch(text)) else ""


def entry(text: str) -> tuple[str, str, bool] | None:
    """The id and title in a heading such as `T1: Write it`, and whether a box before them is ticked."""
    found = ENTRY.fullmatch(text)
    if not found or not (found["mark"] or re.search(r"\d", found["id"])):
        return None
    id, title = found["id"], found["title"].strip()
    if (mark := found["open"]) and not found["close"]:
        title = title.removeprefix(mark) if title.startswith(mark) else title.removesuffix(mark)
    return "T" + id if found["task"] and id[0].isdigit() else id, title, found["box"] in ("x", "X")


def is_usual_entry(text: str) -> bool:
    """Whether a heading names a task or a criterion wherever it stands."""
    found = ENTRY.fullmatch(text)
    return bool(found and found["mark"] and USUAL_ID.fullmatch(found["id"]))


def field(line: str) -> Field | None:
    if not (found := FIELD.match(line)):
        return None
    name = found["name"]
    return Field(field_name(name), found["value"].strip(), len(found["indent"]), bool(found["bullet"]), name.islower())


def leads(found: Field, any_field: bool, adjoining: bool) -> bool:
    """Whether a line with a colon, before any prose of an entry, is a field rather than the start of the body."""
    known = found.name in FIELD_NAMES
    as_usual = Field(found.name, found.value, found.indent, bulleted=True, lowercase=True)
    if not found.bulleted:
        return known and (found.lowercase or adjoining or is_meant(as_usual))
    if adjoining or (found.lowercase and (known or (not any_field and "_" not in found.name))):
        return True
    return (known and not any_field and found.name not in ("when", "expect")) or is_meant(as_usual)


def is_meant(found: Field) -> bool:
    """Whether a line among prose is nevertheless meant as a field, perhaps a misspelt one."""
    name = found.name
    if not found.bulleted and not (found.lowercase and name in TELLING):
        return False
    if name not in FIELD_NAMES:
        if not found.lowercase or len(name) < 4 or (" " in found.value and not found.value.startswith("`")):
            return False
        name = "after" if SYNONYMS.get(name) == "after" else nearest(name, TELLING, 0.8) if name[0] in "cfar" else ""
    if not name or not (found.lowercase or name in TELLING):
        return False
    if not found.value:
        return found.lowercase
    if name == "check":
        return found.value[0] == found.value[-1] == "`" or is_command(found.value)
    try:
        value = read_field("task" if name in FIELDS["task"] else "criterion", name, found.value)
    except ValueError:
        return False
    if name in ("after", "covers") and isinstance(value, tuple):
        return len(value) == found.value.count(",") + 1 and (found.lowercase or bool(re.search(r"\d", found.value)))
    words = value if isinstance(value, tuple) else [value] if isinstance(value, str) and name != "expect" else []
    return not any(" " in word for word in words)


def is_underline(line: str) -> bool:
    return line.rstrip().strip("=") == "" != line.strip() or (line.startswith("--") and not line.rstrip().strip("-"))


def is_escapable(line: str) -> bool:
    """Whether the line is markup, or would be without the backslashes that it starts with."""
    bare = line.lstrip("\\")
    markup = heading(bare)[0] or FIELD.match(bare) or FENCE.match(bare) or is_underline(bare)
    return bool(markup or bare.lstrip().startswith("<!--"))


def likeness(text: str) -> Literal["sure", "near", "none"]:
    """How much a text looks like one of our plans. Another tool's format may claim one that is only near."""
    lines, near, within, sections, headed = split_lines(text), False, "", set(), False
    kinds, unclosed = classify(lines)
    for index, line in enumerate(lines):
        if not line.strip() or (kinds[index] != "text" and (unclosed is None or index < unclosed)):
            continue
        level, title = heading(line)
        if opened := section(title if level else line):
            within = opened
            sections.add((title or line).strip().lower())
        elif level and is_usual_entry(title) and title.lstrip("*_`[")[0] in "Tt":
            if within == "task":
                return "sure"
            near = True
        elif level > 2 and within == "criterion" and "criteria" in sections and entry(title):
            return "sure"
        elif level:
            within = within if level > 2 else ""
            near |= bool(within and (is_usual_entry(title) or (within == "task" and entry(title))))
        elif (found := field(line)) and found.name in TELLING and found.bulleted:
            if headed and found.lowercase and (within or found.name == "check"):
                return "sure"
            near |= found.name == "check" and (headed or found.lowercase) and is_meant(found)
        headed = level > 1 or (headed and field(line) is not None)
    return "near" if near or {"criteria", "tasks"} <= sections else "none"
