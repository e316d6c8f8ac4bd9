"""What a gate asks about a batch once its checks have passed. The answers are remarks, objections among them."""

from collections.abc import Callable

from msgspec.structs import asdict, replace

from goalward.policy.checks.evidence import Evidence, for_each
from goalward.policy.events import GatePassed, GateSplit
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.corrections import unrun_corrections
from goalward.policy.gate.new_tests import idle_new_tests
from goalward.policy.gate.noticing.ruling import would_the_checks_notice
from goalward.policy.gate.written import self_written_standards
from goalward.policy.records import Remarks
from goalward.policy.state import State

# An inquiry gives its remarks by task, or splits a batch if it cannot tell whose fault something is. It reads runs
# through the evidence, like any decision.
Inquiry = Callable[[State, Batch, Evidence], dict[str, Remarks] | GateSplit]

INQUIRIES: list[Inquiry] = [self_written_standards, unrun_corrections, would_the_checks_notice, idle_new_tests]


def inquire(state: State, batch: Batch, evidence: Evidence, passed: GatePassed) -> GatePassed | GateSplit:
    """The gate's pass, with the remarks of every inquiry. The runs that they need are asked for together."""
    remarks = dict(passed.remarks)
    for answer in for_each(INQUIRIES, lambda inquiry: inquiry(state, batch, evidence)):
        if isinstance(answer, GateSplit):
            return answer
        for task, more in answer.items():
            remarks[task] = _joined(remarks.get(task, Remarks()), more)
    return replace(passed, remarks=remarks)


def _joined(first: Remarks, second: Remarks) -> Remarks:
    """The first remarks, with the second's lists appended and with any other field that the second sets."""
    blank = Remarks()
    changed = {}
    for name, value in asdict(second).items():
        if isinstance(value, tuple):
            changed[name] = getattr(first, name) + value
        elif value != getattr(blank, name):
            changed[name] = value
    return replace(first, **changed)
