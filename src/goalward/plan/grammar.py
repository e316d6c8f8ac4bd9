"""What a line of a plan means. The reader and the writer both ask here, so they cannot disagree.

An *entry* is a task, a criterion or a hidden example: a heading with an id, then fields, then a body.
"""

import re
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.fields import FIELD_NAMES, FIELDS, SYNONYMS, field_name, read_field
from goalward.plan.shell import is_command
from goalward.plan.syntax import FENCE, heading, is_underline
from goalward.plan.values import nearest

SECTION = re.compile(r"(?i)\W*+(?:\d+\W++)?(?:(?:acceptance |success )?(?P<criteria>criteri(?:a|on))|tasks?)\W*")
EXAMPLES_SECTION = "Hidden examples"
ENTRY = re.compile(
    r"(?:\[(?P<box>[ xX])\]\s*)?"
    r"(?P<open>[*_`\[]*+)"  # emphasis
    r"(?P<task>(?i:task)\s+)?"
    r"(?P<id>[^\s:：*`\])—–]+?)"  # noqa: RUF001
    r"(?P<close>(?P=open)|\]|)"
    r"(?:(?P<mark>\s*+[:：—–)]|\s++--?(?=\s)|\.(?=[\s*]))|(?=\s)|$)"  # noqa: RUF001
    r"(?P<title>.*)"
)
USUAL_ID = re.compile(r"(?i)(?:T|AC)-?\d[\w.-]*")
FIELD = re.compile(
    r"(?P<indent>\s*+)"
    r"(?P<bullet>(?:[-*+•–]|\d{1,9}[.)])\s++|[-•])?"  # noqa: RUF001
    r"(?P<open>[*_`]{0,3}+)"  # emphasis, which may close before or after the colon
    r"(?P<name>[A-Za-z]{1,20}+(?:[ _-][A-Za-z]{1,20}+)?)"
    r"(?:(?P=open)\s*+[:：]|\s*+[:：](?P=open))(?!//)"  # noqa: RUF001
    r"(?P<value>.*)"
)
# Field names that prose seldom puts before a colon and a value, even with a capital.
DISTINCTIVE = {"check", "files", "after", "covers", "forbid", "rewrites"}
# Those that open a sentence of a body too often to be fields when they have a capital.
COMMON_IN_PROSE = {"when", "expect"}


class EntryHeading(NamedTuple):
    """The parts of a heading such as `[x] T1: Write it`."""

    id: str
    title: str
    ticked: bool


class Field(Struct, frozen=True):
    """A line of the form `- name: value`, which may yet be prose."""

    name: str
    value: str
    indent: int
    bulleted: bool
    lowercase: bool


def section(text: str) -> str:
    """The kind of entry that the section with this heading holds: "task", "criterion", "example" or ""."""
    if text.strip().casefold() == EXAMPLES_SECTION.casefold():
        return "example"
    found = SECTION.fullmatch(text)
    if not found:
        return ""
    return "criterion" if found["criteria"] else "task"


def entry(text: str) -> EntryHeading | None:
    """The parts of a heading that starts with an id: a word with a digit, or any word before a mark such as a colon."""
    found = ENTRY.fullmatch(text)
    if not found or not (found["mark"] or re.search(r"\d", found["id"])):
        return None
    id = found["id"]
    if found["task"] and id[0].isdigit():
        id = f"T{id}"
    title = found["title"].strip()
    emphasis = found["open"]
    if emphasis and not found["close"]:
        title = title.removeprefix(emphasis) if title.startswith(emphasis) else title.removesuffix(emphasis)
    return EntryHeading(id, title, ticked=found["box"] in ("x", "X"))


def is_usual_entry(text: str) -> bool:
    """Whether a heading, such as `T1: ...` or `AC-1: ...`, names an entry wherever it stands."""
    found = ENTRY.fullmatch(text)
    return bool(found and found["mark"] and USUAL_ID.fullmatch(found["id"]))


def field(line: str) -> Field | None:
    found = FIELD.match(line)
    if not found:
        return None
    return Field(
        name=field_name(found["name"]),
        value=found["value"].strip(),
        indent=len(found["indent"]),
        bulleted=bool(found["bullet"]),
        lowercase=found["name"].islower(),
    )


def is_field_before_body(found: Field, *, is_first: bool, follows_field: bool) -> bool:
    """Whether such a line, where the entry has had no prose yet, is a field rather than the start of the body.

    `follows_field` means that no blank line separates it from the field above. An unknown name may count as a field,
    which is then an error: a misspelt field must not pass as prose.
    """
    known = found.name in FIELD_NAMES
    if known and (found.lowercase or follows_field):
        return True
    if not found.bulleted:
        return known and _has_fitting_value(replace(found, lowercase=True))
    if follows_field or (is_first and _has_name_of_a_field(found)):
        return True
    return is_meant_as_field(replace(found, lowercase=True))


def _has_name_of_a_field(found: Field) -> bool:
    """Whether the name is one word in lower case, or a known one that seldom opens a sentence."""
    is_one_word = "_" not in found.name
    return (found.lowercase and is_one_word) or found.name in FIELD_NAMES - COMMON_IN_PROSE


def is_meant_as_field(found: Field) -> bool:
    """Whether a line among prose is nevertheless meant as a field, perhaps a misspelt one.

    For example, `- chek: make` is, and `- Check: that it looks right` is not.
    """
    if not found.bulleted and not (found.lowercase and found.name in DISTINCTIVE):
        return False
    name = found.name if found.name in FIELD_NAMES else _corrected_name(found)
    if not name or not (found.lowercase or name in DISTINCTIVE):
        return False
    return _has_fitting_value(replace(found, name=name))


def _corrected_name(found: Field) -> str:
    """The field that an unknown name was probably meant to be, or nothing."""
    is_sentence = " " in found.value and not found.value.startswith("`")
    if not found.lowercase or len(found.name) < 4 or is_sentence:
        return ""
    if SYNONYMS.get(found.name) == "after":
        return "after"
    if not any(name[0] == found.name[0] for name in DISTINCTIVE):
        return ""
    return nearest(found.name, DISTINCTIVE, cutoff=0.8)


def _has_fitting_value(found: Field) -> bool:
    """Whether the value looks like one that this field takes, rather than like a sentence."""
    if not found.value:
        return found.lowercase
    if found.name == "check":
        return found.value[0] == found.value[-1] == "`" or is_command(found.value)
    kind = "task" if found.name in FIELDS["task"] else "criterion"
    try:
        value = read_field(kind, found.name, found.value)
    except ValueError:
        return False
    if isinstance(value, tuple):
        return _is_fitting_list(found, value)
    return found.name == "expect" or not (isinstance(value, str) and " " in value)


def _is_fitting_list(found: Field, items: tuple[str, ...]) -> bool:
    if found.name not in ("after", "covers"):
        return not any(" " in item for item in items)
    has_commas_between = len(items) == found.value.count(",") + 1
    return has_commas_between and (found.lowercase or bool(re.search(r"\d", found.value)))


def is_escapable(line: str) -> bool:
    """Whether the line is markup, or would be without the backslashes that it starts with."""
    bare = line.lstrip("\\")
    if heading(bare).level or FIELD.match(bare) or FENCE.match(bare):
        return True
    return is_underline(bare) or bare.lstrip().startswith("<!--")
