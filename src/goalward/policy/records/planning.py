"""What a planner gives besides a plan."""

from goalward.plan.model import Check
from goalward.policy.records.base import Record


class Question(Record, frozen=True):
    """Something that the planner could not learn from the repository."""

    id: str
    question: str
    default: str
    tasks: tuple[str, ...] = ()
    answer: str = ""

    @property
    def line(self) -> str:
        return f"- {self.id}: {self.question} {'Answer' if self.answer else 'Assumed'}: {self.answer or self.default}"


class Supplied(Record, frozen=True):
    """What a planner has added to one task of an imported plan."""

    task: str
    files: tuple[str, ...] = ()
    check: Check | None = None
    after: tuple[str, ...] | None = None  # None leaves its order as it is
