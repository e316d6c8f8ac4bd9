"""When a broken set-up or a missing runner leaves a candidate unchecked.

A check that fails before and after a change shows no regression. That must not let work land where it fails only
because it cannot run.
"""

from collections.abc import Sequence

from goalward.policy.records import Outcome


def ran_a_test(outcome: Outcome) -> bool:
    return any(result in ("passed", "failed") for result in outcome.tests.values())


def blind_check(outcomes: Sequence[Outcome]) -> Outcome | None:
    """Of all the outcomes on a candidate, the one that shows it to be unchecked, if it is.

    It is if no check could run, or if one could not and the others ran no test: `test -f a` is no suite.
    """
    if any(map(ran_a_test, outcomes)):
        return None
    for outcome in outcomes:
        if outcome.unprepared and outcome.could_not_run:
            return outcome
    if outcomes and all(outcome.unprepared for outcome in outcomes):
        return outcomes[0]
    return None
