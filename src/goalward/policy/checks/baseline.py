"""Whether it is known how the criteria stand at the goal's start."""

from goalward.policy.checks.state import check_key
from goalward.policy.state import State


def lacks_baseline(state: State, slow_too: bool = True) -> bool:
    """Whether a criterion has yet to run on the start."""
    checks = (criterion.check for criterion in state.criteria if slow_too or not criterion.final)
    return not {check_key(check) for check in checks if check} <= state.checks.baseline_keys
