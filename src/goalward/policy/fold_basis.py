"""How changed settings change the state. `policy/basis.py` says why they matter."""

from goalward.plan.joining import with_criteria
from goalward.policy import events as on
from goalward.policy.basis import changed_settings
from goalward.policy.fold_tasks import fold, unstack
from goalward.policy.state import State


@fold.register
def take_basis(event: on.BasisSeen, state: State) -> None:
    if changed_settings(state.basis, event.basis):
        state.proof = None
        state.baseline_keys.clear()
        unstack(state, 0)
    state.basis = event.basis


@fold.register
def _add_criteria(event: on.CriteriaAdded, state: State) -> None:
    state.outline = with_criteria(state.outline, event.criteria)
    if state.draft:
        state.draft = with_criteria(state.draft, event.criteria)
    if state.plan:
        state.set_plan(with_criteria(state.plan, event.criteria))
    if any(not criterion.check for criterion in event.criteria):
        state.judgement = None
    unstack(state, 0)
