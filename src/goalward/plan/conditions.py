"""The condition grammar of `expect` and of the library.

Two rules keep an unmet condition from passing. What the grammar does not understand is refused before anything runs,
and a value that can be read in two ways has to pass in both.
"""

import json
import operator
import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from goalward.plan.closing import last_json_object
from goalward.plan.quantities import CONNECTIVES, Incomparable, Quantity, check_units, read_quantity, readings
from goalward.text import printable, shorten

COMPARE = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
OTHER_SPELLINGS = {
    "==": "=",
    "≥": ">=",
    "≤": "<=",
    "≠": "!=",
    "at least ": ">=",
    "at most ": "<=",
    "more than ": ">",
    "less than ": "<",
}
OPERATOR = "|".join([*OTHER_SPELLINGS, *COMPARE])
QUOTED = r""""[^"]*"|'[^']*'"""
PATH = r"[\w$@][\w$@./\[\]-]*+"
VERSION_OR_DATE = r"\d+(?:[.:-]\d+){2}[\w.:+-]*"
PLAIN_WORD = r"[^\W\d][\w.-]*"
# A word that starts like a number, or holds an operator or a wildcard, was meant as more than text.
TEXT_WORD = r"""(?![+-]?\.?\d|[~!'])[^\s<>=≥≤≠%"|*]+"""
# Clauses end at a comma, a semicolon, a line's end, `&&` or "and". A comma between digits belongs to a number.
CLAUSE = rf"(?:{QUOTED}|(?<=\d),(?=\d)|(?!\sand\s|&&)[^,;\n])+|\sand\s"
MAX_LENGTH = 10_000
MISSING = object()  # what `look_up` gives where a path leads nowhere


class Condition(NamedTuple):  # not a Struct: the library would pay for importing msgspec
    """A comparison with a number or with a text, such as `>= 90%`."""

    text: str  # as it was written
    operator: str
    target: Quantity | str

    def objection(self, value: object, name: str) -> str:
        """Why the value called `name` does not meet the condition, or "" if it does."""
        if value is MISSING:
            return f"{name} is missing; expected {self.text}"
        try:
            if self._holds(value, name):
                return ""
            doubt = ""
        except Incomparable as error:
            doubt = f" ({error})"
        return f"{name} is {shorten(repr(value))}; expected {self.text}{doubt}"

    def _holds(self, value: object, name: str) -> bool:
        if isinstance(self.target, Quantity):
            return self._holds_for_number(value, self.target, name)
        return self._holds_for_text(value, self.target)

    def _holds_for_number(self, value: object, target: Quantity, name: str) -> bool:
        compare = COMPARE[self.operator]
        quantity = _as_quantity(self._counted(value, target))
        outcomes = {bool(compare(*reading)) for reading in readings(quantity, target, name)}
        if len(outcomes) == 1:
            return outcomes.pop()
        if "percent" in (quantity.kind, target.kind):
            raise Incomparable('that may be a fraction or a percentage: write both sides alike, as in "93%"')
        raise Incomparable("that can be read in two ways, and holds in only one")

    def _counted(self, value: object, target: Quantity) -> object:
        """The number that a collection stands for: `{"errors": 0}` and `[]` both meet `0 errors`."""
        if isinstance(value, Mapping) and target.noun:
            value = value.get(target.noun)
        if not isinstance(value, list | tuple | set) or target.kind != "number":
            return value
        must_be_empty = self.operator == "=" and target.number == 0
        if target.noun or must_be_empty:
            return len(value)
        return value

    def _holds_for_text(self, value: object, target: str) -> bool:
        must_equal = self.operator == "="
        word = target.lower()
        if word == "null" and not isinstance(value, str):
            return (value is None) == must_equal
        if word in ("true", "false") and isinstance(value, bool):
            return (json.dumps(value) == word) == must_equal
        if not isinstance(value, str):
            raise Incomparable("not text")
        if must_equal:
            return value.strip() == target
        return value.strip().lower() != word  # "FAILED" does not meet `!= failed`


def _as_quantity(value: object) -> Quantity:
    quantity = None
    if isinstance(value, str):
        quantity = read_quantity(value)
    elif isinstance(value, int | Decimal) and not isinstance(value, bool):
        quantity = Quantity(Decimal(value))
    elif isinstance(value, Real) and not isinstance(value, bool):
        quantity = Quantity(Decimal(str(float(value))))  # through text, so that 0.1 stays 0.1
    if not quantity or not quantity.number.is_finite():
        raise Incomparable("not a number")
    return quantity


def parse_condition(text: str, key: str = "") -> Condition:
    """Read `>= 90%`, `< 200ms`, `0 errors` or `complete`, or raise ValueError. With no operator it means equal."""
    text = text.strip()
    sign, rest = _split_operator(text)
    target = _read_target(sign, rest)
    if target is None:
        raise ValueError(
            f"cannot read the condition `{shorten(text)}`: write it like `>= 90%`, `< 200ms` or `0 errors`, "
            "or put exact text in quotes"
        )
    if isinstance(target, Quantity):
        try:
            check_units(target, key)
        except Incomparable as error:
            raise ValueError(f"cannot read the condition `{shorten(text)}` on {shorten(key)}: {error}") from None
    return Condition(text, sign, target)


def _split_operator(text: str) -> tuple[str, str]:
    written = re.match(OPERATOR, text)
    if not written:
        return "=", text
    return OTHER_SPELLINGS.get(written[0], written[0]), text[written.end() :].strip()


def _read_target(sign: str, text: str) -> Quantity | str | None:
    """What a value is compared with, or None if that is not understood."""
    if sign in ("=", "!=") and re.fullmatch(QUOTED, text):
        return text[1:-1]
    if sign == "!=":
        return _read_excluded(text)
    quantity = read_quantity(text)
    if quantity:
        return quantity
    if sign == "=" and _is_plain_text(text):
        return text
    return None


def _read_excluded(text: str) -> Quantity | str | None:
    """One number or one word. Every value differs from a misread target, so nothing looser is allowed after `!=`."""
    if "," in text or text.lower() in ("empty", "blank"):  # `500,502` is not 500502, and `empty` is not that word
        return None
    if re.fullmatch(f"{PLAIN_WORD}|{VERSION_OR_DATE}", text):
        return text
    return read_quantity(text)


def _is_plain_text(text: str) -> bool:
    """Whether the text can only mean itself: `in progress` does, and `2xx` and `done or skipped` do not."""
    words = text.split()
    if len(words) > 1 and CONNECTIVES.intersection(text.lower().split()):
        return False
    return bool(words) and all(re.fullmatch(f"{TEXT_WORD}|{VERSION_OR_DATE}", word) for word in words)


def parse_expect(text: str) -> list[tuple[str, Condition]]:
    """Read `coverage >= 90%, errors = 0` into paths and their conditions, or raise ValueError."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"`expect` is longer than {MAX_LENGTH:,} characters")
    clauses = [clause.strip() for clause in re.findall(CLAUSE, text)]
    parsed = [_parse_clause(clause) for clause in clauses if clause not in ("", "and")]
    if not parsed:
        raise ValueError("`expect` holds no condition: write one like `coverage >= 90%`")
    return parsed


def _parse_clause(clause: str) -> tuple[str, Condition]:
    named = re.fullmatch(rf"\.?({PATH}|{QUOTED})\s*(?::|(?={OPERATOR}))(.*)", clause)
    if named:
        path = named[1].strip("\"'")
        return path, parse_condition(named[2], path)
    quantity = read_quantity(clause)
    if quantity and quantity.noun.isidentifier():  # `0 errors` is short for `errors = 0`
        return quantity.noun, parse_condition(clause)
    raise ValueError(f"cannot read `{shorten(clause)}`: name a key of the check's JSON, as in `coverage >= 90%`")


def look_up(value: object, path: str) -> object:
    """Follow `a.b[0].c` through mappings, lists and attributes. Gives MISSING if it leads nowhere."""
    steps = re.sub(r"\[(\d+)\]", r".\1", path).split(".")
    while steps and value is not MISSING:
        taken = _steps_in_key(value, steps)
        value = _child(value, ".".join(steps[:taken]))
        steps = steps[taken:]
    return value


def _steps_in_key(value: object, steps: list[str]) -> int:
    """How many steps the next key takes up: a key such as `app.py` holds a dot itself."""
    if isinstance(value, Mapping):
        for taken in range(len(steps), 1, -1):
            if ".".join(steps[:taken]) in value:
                return taken
    return 1


def _child(value: object, key: str) -> object:
    if isinstance(value, Mapping):
        return value.get(key, MISSING)
    if isinstance(value, list | tuple) and key.isdecimal():
        return value[int(key)] if int(key) < len(value) else MISSING
    if value is None or type(value) in (str, int, float, bool, list):  # their attributes are methods, not data
        return MISSING
    return getattr(value, key, MISSING)


def unmet(expect: str, output: str) -> list[str]:
    """Why a check's output does not meet `expect`: one reason for each condition that fails."""
    try:
        conditions = parse_expect(expect)
    except ValueError as error:  # a stored plan may have been approved under a looser grammar
        return [str(error)]
    printed = _printed_object(output)
    if printed is None:
        return [f"the check's output does not end with a whole JSON object; expected {expect}"]
    objections = [condition.objection(look_up(printed, path), path) for path, condition in conditions]
    return [objection for objection in objections if objection]


def _printed_object(output: str) -> object:
    """The last JSON object of the output, if it is whole. Lines may follow it, as a script runner's last words do."""
    output = printable(output) + "\n"
    end = max((brace.end() for brace in re.finditer(r"\}[ \t]*+\n", output)), default=0)
    if "{" in output[end:]:
        return None
    return last_json_object(output[:end])
