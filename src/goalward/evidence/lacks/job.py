"""A failed job, as the search for lacks reads it."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from goalward.jobs.sandbox import Access

ABSENT = r"(?i)not found|no such file|n[o']t exist|ENOENT|(?:can't|can ?not|could not) (?:open|find|read|cd)"
PATH_IN_TEXT = r"""(?<![\w./~-])(?:\.\.)?/[^\s:'"`,;()]+"""
LONGEST_LINE = 1000


class FailedJob(Struct, frozen=True):
    """A set-up or a check that has failed, and what it ran with."""

    command: str
    status: int
    output: str
    env: Mapping[str, str]
    workspace: Path
    checkout: Path
    access: Access | None
    granted: Mapping[str, tuple[str, ...]]  # the lists of `[sandbox]`, by their keys
    ran_tests: bool = False

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.output.splitlines() if len(line) <= LONGEST_LINE]
