"""The two ways in which a probe ends early, besides a plain UserError for bad usage."""

from goalward.errors import UserError


class Failed(UserError):
    """The probe cannot go on, and that is the fault of what it examines."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix, status=1)


class Waiting(UserError):
    """The probe cannot go on until a person acts. A goal then waits, and does not ask its planner for more work."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix, status=3)
