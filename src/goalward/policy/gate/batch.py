"""The candidates that share a gate."""

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.evidence import CheckRun
from goalward.policy.gate.duties import Duty
from goalward.policy.gate.noticing.subjects import Subjects
from goalward.policy.gate.span import Span
from goalward.policy.queue.state import Entry
from goalward.policy.state import State


class Related(Struct, frozen=True):
    """The slow suites of a gate, and the tests that its change bears on, each as `place::title` or as a place."""

    suites: frozenset[Check]
    touched: tuple[str, ...]  # those that it adds, edits or removes
    near: tuple[str, ...]  # those that may reach its code, the likeliest first


class Batch(Struct, frozen=True):
    """The candidates that share a gate, the checks that they face, and their change as a whole."""

    entries: list[Entry]
    duties: list[Duty]
    span: Span
    subjects: dict[str, Subjects] = {}  # by task: the functions that its tests ought to notice
    related: Related | None = None  # if a suite is slow

    def is_intact(self, state: State) -> bool:
        """Whether these candidates still share this gate. The user may withdraw one at any time."""
        return [entry.task for entry in state.queue.at_gate(self.span.commit)] == [entry.task for entry in self.entries]

    def span_for(self, duty: Duty) -> Span:
        """The span, with the check's runs credited to the tasks that they are evidence about."""
        tasks = duty.owners or tuple(entry.task for entry in self.entries)
        return replace(self.span, tasks=tasks)

    def before(self, duty: Duty) -> CheckRun:
        return self.span.before(duty.check, duty.label)

    def after(self, duty: Duty) -> CheckRun:
        return self.span_for(duty).after(duty.check, duty.label)
