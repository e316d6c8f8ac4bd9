"""The ways in which a probe ends early, besides a plain UserError for bad usage."""

import os
from pathlib import Path

import msgspec

from goalward.errors import UserError
from goalward.policy.records import LACK_STATEMENT, Lack


class Failed(UserError):
    """The probe cannot go on, and that is the fault of what it examines."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix, status=1)


class Waiting(UserError):
    """The probe cannot go on until a person acts. A goal then waits, and does not ask its planner for more work."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix, status=3)


class Missing(UserError):
    """The machine lacks a tool that the probe needs. A goal then stops, and spends no attempt on it."""

    def __init__(self, name: str, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.name = name

    def tell_goal(self) -> None:
        """Leave a statement among the artifacts, if the probe is a goal's check."""
        if folder := os.environ.get("GOALWARD_ARTIFACTS"):
            lack = Lack("tool", self.name, self.cause.rstrip("."), self.fix)
            Path(folder, LACK_STATEMENT).write_bytes(msgspec.json.encode(lack))
