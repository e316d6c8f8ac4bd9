"""Whether a candidate fails its checks only for what the machine lacks."""

from msgspec.structs import replace

from goalward.policy.checks.evidence import CheckRun, Evidence
from goalward.policy.checks.lacks import attributed, lack_of, outlasts_work
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.rulings import Blame
from goalward.policy.records import Refusal
from goalward.policy.state import State


def with_lack(state: State, batch: Batch, evidence: Evidence, blame: Blame) -> Refusal:
    """The refusal, with the lack behind it if the check has that before the change and at the goal's start too."""
    refusal = blame.refusal
    for duty in batch.duties:
        is_its_own = duty == blame.duty and duty.owners
        if not (is_its_own or refusal.kind == "set-up") or not evidence.has(batch.after(duty)):
            continue
        lack = lack_of(evidence.outcome(batch.after(duty)))
        if not lack or not lack_of(evidence.outcome(batch.before(duty))):
            continue
        if lack.is_doubtful and not state.tasks[blame.task].failures:
            continue
        start = CheckRun(duty.check, state.branch.base, state.branch.base_tree, f"{duty.label}, at the start")
        if outlasts_work(state, duty.check, lack, lack_of(evidence.outcome(start))):
            return replace(refusal, kind="set-up", lack=attributed(lack, duty.label, duty.check))
    return refusal
