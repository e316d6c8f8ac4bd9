"""What a run of a `Goal` tells its caller. They are tuples, not Structs, to keep msgspec out of the import."""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from goalward.text import count

T = TypeVar("T")
State = Literal["pending", "running", "met", "out of attempts", "out of time", "stopped"]


class Report(NamedTuple):
    """The check of one attempt. As text, it can go straight into a prompt."""

    attempt: int
    unmet: dict[str, str]  # a reason for each criterion that does not hold
    error: Exception | None = None

    @property
    def met(self) -> bool:
        return not self.unmet and self.error is None

    def __str__(self) -> str:
        reasons = list(self.unmet.values())
        if self.error is not None:
            reasons.insert(0, f"raised {type(self.error).__name__}: {self.error}")
        return "; ".join(reasons) or "all criteria are met"


class Status(NamedTuple):
    """Where a run stands."""

    state: State = "pending"  # after the run, why it ended
    attempts: int = 0
    elapsed: float = 0
    max_seconds: float | None = None
    last_check: Report | None = None
    last_value: Any = None


class Result(NamedTuple, Generic[T]):
    """How a run ended. It is true if the criteria were met."""

    success: bool
    status: State
    attempts: int
    value: T | None  # the last one that the function returned
    report: Report | None  # None if no attempt finished
    errors: list[Exception]
    elapsed: float

    def __bool__(self) -> bool:
        return self.success


class GoalNotMet(Exception):
    """A run ended before its criteria were met. `result` says how."""

    def __init__(self, title: str, result: Result[Any]) -> None:
        super().__init__(title, result)
        self.title = title
        self.result = result

    def __str__(self) -> str:
        ending = f"{self.title}: {self.result.status} after {count(self.result.attempts, 'attempt')}"
        if self.result.report:
            return f"{ending}: {self.result.report}"
        return ending
