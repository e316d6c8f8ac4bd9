"""Whether the evidence still fits the user's settings.

A check's outcome is bound to a tree, but it also rests on how its workspace was prepared. When that changes, or the
settings ask for a new check, the goal is not done until the checks have run again.
"""

from collections.abc import Sequence

from goalward.plan.model import Criterion
from goalward.policy.records import Basis
from goalward.policy.state import State


def changed_settings(old: Basis, new: Basis) -> list[str]:
    """What differs, in the user's words. What an earlier release did not record is taken to be the same."""
    parts = {
        "`setup` or `copy`": (old.setup, new.setup),
        "a file that `copy` names": (old.copied, new.copied),
        "`protect`": (old.protect, new.protect),
    }
    return [name for name, (before, now) in parts.items() if before and before != now]


def new_criteria(state: State, from_settings: Sequence[Criterion]) -> tuple[Criterion, ...]:
    """Those that the goal was never given. One that the user has since edited or removed in the plan is not new."""
    given = (*state.outline.criteria, *state.current.criteria, *state.planning.dropped)
    known = {_demand(criterion) for criterion in given}
    return tuple(criterion for criterion in from_settings if _demand(criterion) not in known)


def _demand(criterion: Criterion) -> object:
    return criterion.check or (criterion.title, criterion.body)
