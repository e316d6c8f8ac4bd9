"""Finding out whether a change's unknown files are a standard, by trying them on trees of their own.

| experiment | its tree                            | a reviewer rules if                  |
|------------|-------------------------------------|--------------------------------------|
| alone      | the parent, with only these changed | what was failing passes              |
| emptied    | the parent, with these files empty  | what was failing passes              |
| undone     | the candidate, with these as before | what passed on the parent now fails  |

Only scripts are emptied: an empty check script passes, and an empty program under test does not.

Where a task lists no files, its data is also tried in isolation, which can only spare a ruling. See `span.py`.
"""

from goalward.policy.gate.comparison import Breach, Change, Experiment, Rule, mends_more_than_tests, result_of
from goalward.policy.records import FAILING, Outcome


def needed(before: Outcome, after: Outcome, change: Change) -> dict[Experiment, tuple[str, ...]]:
    """The experiments that could show something about one check, each with the tests to run, or () for all."""
    wanted: dict[Experiment, tuple[str, ...]] = {}
    if not change.unknown:
        return wanted
    mended = _mended_tests(before, after)
    if mended or (after.passed and not before.passed):
        wanted["alone"] = mended
        wanted["emptied"] = mended
    if (after.passed and before.passed) or _steady_tests(before, after, change):
        wanted["undone"] = ()
    return {experiment: only for experiment, only in wanted.items() if change.tried_in(experiment)}


def breach(experiment: Experiment, tried: Outcome, before: Outcome, after: Outcome, change: Change) -> Breach | None:
    """What follows from `tried`, the check's outcome in the experiment."""
    files = change.tried_in(experiment)
    if experiment == "undone":
        broken = tuple(test for test in _steady_tests(before, after, change) if result_of(tried, test) in FAILING)
        if broken or (before.passed and mends_more_than_tests(tried, after)):
            return Breach(Rule.MOVES_STANDARD, broken, files)
        return None
    mended = tuple(test for test in _mended_tests(before, after) if result_of(tried, test) == "passed")
    if mended or tried.passed:
        return Breach(Rule.MENDS_ALONE, mended, files)
    return None


def _mended_tests(before: Outcome, after: Outcome) -> tuple[str, ...]:
    return tuple(test for test in before.failing if result_of(after, test) == "passed")


def _steady_tests(before: Outcome, after: Outcome, change: Change) -> list[str]:
    """The tests that pass on the parent and on the candidate, unless the plan lets the task rewrite them."""
    passed = (test for test, result in before.tests.items() if result == "passed")
    return [test for test in passed if after.tests.get(test) == "passed" and not change.may_rewrite(test)]
