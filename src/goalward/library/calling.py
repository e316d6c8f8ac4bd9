"""Calling the user's function: whether it is async, and which of its parameters takes the last report."""

import inspect
from collections.abc import Callable
from typing import Any

from goalward.library.results import Report, T

REPORT_PARAMETERS = ("report", "feedback", "last_report")


def is_async(work: object) -> bool:
    return inspect.iscoroutinefunction(work) or inspect.iscoroutinefunction(type(work).__call__)


def with_report(work: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[Report | None], T]:
    """A function that calls `work` with its arguments, and with the last report if it has a parameter for that."""

    def call_without_report(_report: Report | None) -> T:
        return work(*args, **kwargs)

    try:
        signature = inspect.signature(work)
    except ValueError:  # some built-in functions have none
        return call_without_report
    bound = signature.bind_partial(*args, **kwargs)
    parameter = _report_parameter(work, bound)
    if not parameter:
        return call_without_report

    def call(report: Report | None) -> T:
        bound.arguments[parameter] = report
        return work(*bound.args, **bound.kwargs)

    return call


def _report_parameter(work: object, bound: inspect.BoundArguments) -> str | None:
    """The parameter that is named for the report, or else the only required one that has no argument."""
    required = []
    named = []
    for name, parameter in bound.signature.parameters.items():
        if name in bound.arguments or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.default is parameter.empty:
            required.append(name)
        elif name in REPORT_PARAMETERS:
            named.append(name)
    if len(required) > 1:
        raise TypeError(f"{work!r} needs arguments for {', '.join(required)}; only one can take the report")
    candidates = required + named
    if len(candidates) > 1:
        raise TypeError(f"{work!r} needs an argument for {candidates[0]}")
    return candidates[0] if candidates else None
