"""A run of a check: its outcome, test by test, and what kept it from running."""

from collections.abc import Collection
from typing import Literal

from msgspec.structs import replace

from goalward.policy.records.base import Record

# "error" means that the test could not run: it did not import or compile, or a fixture or file was missing.
TestResult = Literal["passed", "failed", "error", "skipped"]
FAILING = ("failed", "error")
LACK_STATEMENT = "lack.json"  # the artifact in which a probe states its `Lack`


class Report(Record, frozen=True):
    """Per-test results of one check.

    A test's id is `place::name`, where the place is its file relative to the root or, for runners that do not
    tell, its package or target. A place that did not load or compile appears by itself, as an error.
    """

    tests: dict[str, TestResult]
    complete: bool = True  # False if a runner crashed or gave up, so that a missing test may not have been reached
    seconds: dict[str, float] = {}  # of the tests that took a while, where the runner tells


class Written(Record, frozen=True):
    """A file that a check wrote as it ran, and that could be what it is compared against."""

    path: str
    is_new: bool
    is_named_as_standard: bool  # as `expected.txt` or a snapshot is
    digest: str  # of what the check left there

    def is_among(self, others: Collection["Written"]) -> bool:
        """Whether another run wrote it too. An expected output also has to come out the same."""
        if self.is_named_as_standard:
            return self in others
        return any(other.path == self.path for other in others)


class Lack(Record, frozen=True):
    """Something that a set-up or a check needs, and that this machine or its sandbox does not give it."""

    kind: Literal["program", "tool", "path"]  # a tool, such as a browser, is not looked for on PATH
    name: str
    cause: str
    fix: str  # in whole sentences
    said: str = ""  # the line of output that tells of it
    setting: str = ""  # the list under `[sandbox]` that mends it
    entries: tuple[str, ...] = ()  # of that list, with the new one last
    files: tuple[str, ...] = ()  # a change to one of these may mend it
    installers: tuple[str, ...] = ()  # and so may one to a file of such a name, through the set-up
    in_set_up: bool = False
    is_doubtful: bool = False  # only a test's output tells of it, so builders get their turn first
    stops: str = "the set-up"

    @property
    def summary(self) -> str:
        return f"{self.stops} cannot run: {self.cause}"


class Outcome(Record, frozen=True):
    """One run of a check on one tree."""

    passed: bool
    status: int = 0
    reason: str = ""  # why it did not pass
    report: Report | None = None
    output: str = ""  # the part that matters
    could_not_run: bool = False
    seconds: float = 0
    crowded: bool = False  # other checks ran beside it
    run: int = 0  # which run of the goal it belongs to
    flaky: tuple[str, ...] = ()
    artifacts: dict[str, str] = {}  # file name: SHA-256
    job: str = ""  # its folder, where that was worth keeping
    node: str = ""
    unprepared: bool = False  # it could not run, in a workspace whose set-up had failed
    lack: Lack | None = None
    written: tuple[Written, ...] = ()
    is_borrowed: bool = False  # from an earlier goal, which ended on this tree

    @property
    def tests(self) -> dict[str, TestResult]:
        return self.report.tests if self.report else {}

    @property
    def test_seconds(self) -> dict[str, float]:
        return self.report.seconds if self.report else {}

    @property
    def failing(self) -> list[str]:
        return [test for test, result in self.tests.items() if result in FAILING]


class Result(Record, frozen=True):
    """An outcome without its passing tests: what the verdict and the proof keep."""

    outcome: Outcome
    failing: tuple[str, ...] = ()
    tests: int = 0

    @classmethod
    def of(cls, outcome: Outcome) -> "Result":
        output = "" if outcome.passed else outcome.output
        return cls(replace(outcome, report=None, output=output, written=()), tuple(outcome.failing), len(outcome.tests))


class Forecast(Record, frozen=True):
    """How a run of its related tests says that a candidate changes a slow suite's outcome."""

    passed: bool
    results: dict[str, TestResult] = {}  # those that are new, or differ from the parent's
    gone: tuple[str, ...] = ()
    seconds: float = 0  # that the whole suite takes
    is_stripped: bool = False  # its gate ran all the tests of its edited files as they were, so no sweep does
