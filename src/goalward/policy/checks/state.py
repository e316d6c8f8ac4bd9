"""The part of the state that is about checks. Their outcomes are in the journal, under the key of each run."""

from msgspec import Struct

from goalward.plan.model import Check
from goalward.policy.events import CheckStarted, Proved
from goalward.policy.records import Basis, Forecast

SLOW = 4  # seconds; a check that takes this long is not run in full for every candidate


class Load(Struct, frozen=True):
    """What one run of a check takes of the machine."""

    cores: float
    memory: int


class Forecasts(Struct, frozen=True):
    """What a gate's related tests said of its tree."""

    parent_tree: str
    by_key: dict[str, Forecast]


class CheckState(Struct):
    """The checks under way, and the results for whole trees."""

    running: dict[str, CheckStarted] = {}  # by job
    loads: dict[str, Load] = {}  # by a criterion's key; all other checks are under ""
    basis: Basis = Basis()
    baseline: Proved | None = None
    baseline_keys: set[str] = set()  # the checks whose baseline is known to be up to date
    checkpoint: Proved | None = None  # at the last milestone
    forecasts: dict[str, Forecasts] = {}  # by tree; they spare the audit a whole run on each of its standards
    proof: Proved | None = None
    proof_run: int = 0


def check_key(check: Check) -> str:
    """Names what a check demands: evidence for one key is no evidence for another."""
    extras = (check.expect, check.excepted, check.timeout, check.hidden)
    if any(extras):
        return f"{check.command}\0{extras!r}"
    return check.command
