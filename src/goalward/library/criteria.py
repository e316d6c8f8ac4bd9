"""Reading a goal's criteria, and judging a result by them."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from goalward.plan.conditions import Condition, parse_condition
from goalward.text import shorten

Rule = str | float | bool | Callable[[Any], object]
Criteria = Mapping[str, Rule] | Rule
ParsedRule = Condition | Callable[[Any], object]
WHOLE_RESULT = ""  # the name of a rule that is given by itself
# Python takes "too slow", [False] and a generator without its `all()` for true.
MISLEADING_ANSWERS = (str, bytes, list, tuple, set, frozenset, Mapping, Iterator, BaseException)


class Misuse(TypeError):
    """A fault in how the goal is written, which another attempt would only repeat."""


def parse_criteria(criteria: Criteria) -> dict[str, ParsedRule]:
    """The rule for each name. Raises ValueError for one that is not understood."""
    if not isinstance(criteria, Mapping):
        criteria = {WHOLE_RESULT: criteria}
    if not criteria:
        raise ValueError("a goal needs at least one criterion")
    if not all(isinstance(name, str) for name in criteria):
        raise ValueError(f"the names of criteria must be strings, not {list(criteria)!r}")
    return {name: _parse_rule(rule, name) for name, rule in criteria.items()}


def _parse_rule(rule: Rule, name: str) -> ParsedRule:
    if callable(rule):
        _require_one_argument(rule)
        return rule
    if not isinstance(rule, str | int | float) or (isinstance(rule, float) and not math.isfinite(rule)):
        raise ValueError(f"a criterion is a condition, a number, a boolean or a callable, not {rule!r}")
    return parse_condition(str(rule), name)


def _require_one_argument(rule: Callable[..., object]) -> None:
    try:
        inspect.signature(rule, follow_wrapped=False).bind(None)
    except ValueError:  # some built-in functions have no signature
        pass
    except TypeError:
        raise ValueError(f"a criterion must be callable with one argument, its value; {rule!r} is not") from None


def objection_in(answer: object, name: str, value: object) -> str:
    """Why a callable rule refused the value, given what it returned. It is "" if the rule accepted the value."""
    reason = ""
    if isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], str):
        answer, reason = answer
    if isinstance(answer, MISLEADING_ANSWERS) or callable(answer):
        raise Misuse(f"the check of {name} must return true, false or (false, reason), not {answer!r}")
    if answer:
        return ""
    return reason or f"{name} is {shorten(repr(value))}, which its check refuses"
