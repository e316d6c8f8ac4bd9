"""The condition grammar of `expect` and of the library. A value that can be read in two ways must pass in both."""

import json
import operator
import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from goalward.plan.closing import last_json_object
from goalward.plan.quantities import Quantity, read_quantity, readings, unit_in
from goalward.text import printable, shorten

COMPARE = {
    ">=": operator.ge, "<=": operator.le, "!=": operator.ne, "=": operator.eq, ">": operator.gt, "<": operator.lt,
}  # fmt: skip
SPELLINGS = {
    "==": "=", "≥": ">=", "≤": "<=", "≠": "!=", "at least ": ">=", "at most ": "<=", "more than ": ">",
    "less than ": "<",
}  # fmt: skip
OPERATOR = "|".join([*SPELLINGS, *COMPARE])
QUOTED = r""""[^"]*"|'[^']*'"""
PATH = r"[\w$@][\w$@./\[\]-]*+"
MAX_LENGTH = 10_000
MISSING = object()


class Condition(NamedTuple):  # not a Struct: the library would pay for importing msgspec
    text: str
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
        except ValueError as error:
            doubt = f" ({error})"
        return f"{name} is {shorten(repr(value))}; expected {self.text}{doubt}"

    def _holds(self, value: object, name: str) -> bool:
        compare = COMPARE[self.operator]
        if isinstance(self.target, Quantity):
            numbers = readings(self._measure(value, self.target), self.target, unit_in(name))
            outcomes = {bool(compare(number, self.target.amount)) for number in numbers}
            if len(outcomes) > 1:
                raise ValueError('that may be a fraction or a percentage: write both sides alike, as in "93%"')
            return outcomes.pop()
        word = self.target.lower()
        if (isinstance(value, bool) and word in ("true", "false")) or (value is None and word == "null"):
            return bool(compare(json.dumps(value), word))
        if not isinstance(value, str):
            raise ValueError("not text")
        return bool(compare(value.strip(), self.target))

    def _measure(self, value: object, target: Quantity) -> Quantity:
        if isinstance(value, Mapping) and target.noun:
            value = value.get(target.noun)
        if isinstance(value, list | tuple | set):
            counts = target.noun or (not target.amount and self.operator == "=")
            value = len(value) if counts and not target.kind else None
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            number = Decimal(value if isinstance(value, int | Decimal) else str(float(value)))
            if number.is_finite():
                return Quantity(number)
        elif isinstance(value, str) and (quantity := read_quantity(value)):
            return quantity
        raise ValueError("not a number")


def parse_condition(text: str) -> Condition:
    """Read `>= 90%`, `< 200ms`, `0 errors` or `complete`. With no operator it means equal."""
    text = text.strip()
    written = found[0] if (found := re.match(OPERATOR, text)) else ""
    sign, rest = SPELLINGS.get(written, written or "="), text.removeprefix(written).strip()
    if quantity := read_quantity(rest):
        return Condition(text, sign, quantity)
    if sign in ("=", "!="):
        if re.fullmatch(QUOTED, rest):
            return Condition(text, sign, rest[1:-1])
        # Anything that looks like a mistyped comparison or number would otherwise become text that never matches.
        if rest and not re.search(r"""[<>=≥≤≠%"]|^[~!']|^[\d,]+(\.\d+)?(\s|[+kKM]?$)""", rest):
            return Condition(text, sign, rest)
    raise ValueError(
        f"cannot read the condition `{shorten(text)}`: write it like `>= 90%`, `< 200ms` or `0 errors`, "
        "or put exact text in quotes"
    )


def parse_expect(text: str) -> list[tuple[str, Condition]]:
    """Read `coverage >= 90%, errors = 0` into paths and their conditions."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"`expect` is longer than {MAX_LENGTH:,} characters")
    # A comma between digits belongs to a number.
    clauses = re.findall(rf"(?:{QUOTED}|(?<=\d),(?=\d)|(?!\sand\s|&&)[^,;\n])+|\sand\s", text)
    parsed = [_parse_clause(clause.strip()) for clause in clauses if clause.strip() not in ("", "and")]
    if not parsed:
        raise ValueError("`expect` holds no condition: write one like `coverage >= 90%`")
    return parsed


def _parse_clause(clause: str) -> tuple[str, Condition]:
    if named := re.fullmatch(rf"\.?({PATH}|{QUOTED})\s*(?::|(?={OPERATOR}))(.*)", clause):
        return named[1].strip("\"'"), parse_condition(named[2])
    if (quantity := read_quantity(clause)) and quantity.noun.isidentifier():
        return quantity.noun, parse_condition(clause)
    raise ValueError(f"cannot read `{shorten(clause)}`: name a key of the check's JSON, as in `coverage >= 90%`")


def look_up(value: object, path: str) -> object:
    """Follow `a.b[0].c` through mappings, lists and attributes. A key may itself hold dots."""
    steps = re.sub(r"\[(\d+)\]", r".\1", path).split(".")
    while steps and value is not MISSING:
        taken = 1
        if isinstance(value, Mapping):
            taken = next((n for n in range(len(steps), 1, -1) if ".".join(steps[:n]) in value), 1)
            key = ".".join(steps[:taken])
            value = value.get(key, MISSING)
        elif isinstance(value, list | tuple) and steps[0].isdecimal():
            value = value[int(steps[0])] if int(steps[0]) < len(value) else MISSING
        elif value is None or type(value) in (str, int, float, bool, list):
            value = MISSING
        else:
            value = getattr(value, steps[0], MISSING)
        steps = steps[taken:]
    return value


def unmet(expect: str, output: str) -> list[str]:
    """Why a check's output does not meet `expect`. Lines may follow its JSON, as a script runner's last words do."""
    conditions = parse_expect(expect)
    output = printable(output) + "\n"
    end = max((brace.end() for brace in re.finditer(r"\}[ \t]*+\n", output)), default=0)
    if "{" in output[end:] or (printed := last_json_object(output[:end])) is None:
        return [f"the check's output does not end with a whole JSON object; expected {expect}"]
    return [why for path, condition in conditions if (why := condition.objection(look_up(printed, path), path))]
