"""Finding a test that notices each subject, with as few runs as will do.

A subject first meets the task's own new tests, then the tests near it, and the search ends at the first that fails.
Any other test might still reach it, through a subprocess say, so it is unnoticed only once all have passed. The
subjects that get so far are blanked together, and share one run of the suite.
"""

import hashlib
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct, field

from goalward.policy.checks.blanking import Blanking
from goalward.policy.checks.durations import longest_run, quick_ones, saves_time
from goalward.policy.checks.evidence import CheckRun, Evidence, for_each
from goalward.policy.checks.testids import place
from goalward.policy.gate.noticing.subjects import Subject, Subjects
from goalward.policy.gate.noticing.suites import Showing, Suite, held_by, showing
from goalward.policy.gate.span import Span
from goalward.policy.records import Outcome

Answer = Literal["noticed", "unnoticed", "not tried"]

SIDE_BY_SIDE = 4  # subjects; the budget is looked at between one such round and the next
MOST_NAMED = 50  # a run of more tests than this is narrowed to their files, unless those take much longer
SLOWDOWN = 3  # a blanked function may loop, so its run gets this many times its tests' known time
SPARE_SECONDS = 15  # and this, for a build that was cached when that time was taken


class Trail(Struct):
    """How far the search for one subject has come."""

    is_begun: bool = False
    cleared: set[str] = field(default_factory=set)  # the tests that do not mind
    blocked: set[str] = field(default_factory=set)  # the commands that do not get to their tests with it blanked
    answer: Answer | None = None


class Search:
    """The experiments on one task's subjects. It is made anew each time that the gate is asked."""

    def __init__(self, task: str, subjects: Subjects, suites: list[Suite], span: Span, evidence: Evidence) -> None:
        self._task = task
        self.subjects = subjects
        self._suites = suites
        self._span = span
        self._evidence = evidence
        self._runners = [suite for suite in suites if suite.tests]
        self._tests = frozenset(test for suite in suites for test in suite.tests)
        self._own_tests = held_by(self._tests, subjects.test_files)
        self._scripts = [suite for suite in suites if not suite.tests and self._may_test_the_task(suite)]
        self._trails = {subject: Trail() for subject in subjects.changed}
        self._seconds: dict[tuple[object, ...], float] = {}  # by run
        self._traps = False

    def with_traps(self) -> "Search":
        """A new search on the same budget, in which a function fails when it is called instead of doing nothing."""
        search = Search(self._task, self.subjects, self._suites, self._span, self._evidence)
        search._seconds = self._seconds
        search._traps = True
        return search

    def answer(self, subject: Subject) -> Answer:
        return self._trails[subject].answer or "not tried"

    def did_not_build(self, subject: Subject) -> bool:
        """Whether it is a function that was not tried because some check did not get to its tests."""
        return bool(subject.name and self._trails[subject].blocked) and self.answer(subject) == "not tried"

    def has_noticed_any(self) -> bool:
        return any(trail.answer == "noticed" for trail in self._trails.values())

    def try_nearby(self, subjects: Sequence[Subject], budget: float, one_will_do: bool = False) -> None:
        """Show the subjects to their likeliest tests, until all of the task's runs have taken `budget` seconds."""
        at_once = 1 if any(suite.only for suite in self._suites) else SIDE_BY_SIDE  # a slow suite's tests are dear
        for start in range(0, len(subjects), at_once):
            if self._spent() >= budget or (one_will_do and self.has_noticed_any()):
                return
            some = [subject for subject in subjects[start : start + at_once] if not self._trails[subject].is_begun]
            for_each(some, self._try_likeliest)

    def try_everywhere(self, budget: float) -> None:
        """Show the subjects that nothing nearby has noticed to every other test, and then to the scripts."""
        subjects = [subject for subject, trail in self._trails.items() if trail.is_begun]
        for suite in reversed(self._runners):  # the largest may hold the tests of all the others
            self._try_together(suite, subjects, budget)
        for subject in self._open(subjects):
            if not self._scripts or self._spent() < budget:
                self._trails[subject].answer = self._conclude(subject)

    def _may_test_the_task(self, script: Suite) -> bool:
        """Whether the task made the script pass, or wrote tests that no runner reports and the script may run."""
        return script.is_mended or bool(self.subjects.test_files and not self._own_tests)

    def _open(self, subjects: Sequence[Subject]) -> list[Subject]:
        return [subject for subject in subjects if not self._trails[subject].answer]

    def _spent(self) -> float:
        return sum(self._seconds.values())

    def _try_likeliest(self, subject: Subject) -> None:
        self._trails[subject].is_begun = True
        if subject.is_stub and self._tests:
            self._trails[subject].answer = "unnoticed"
            return
        fresh = frozenset(test for suite in self._runners for test in suite.fresh)
        self._try_tests(subject, (fresh & self._own_tests) or fresh)
        if not self._trails[subject].answer:
            self._try_tests(subject, self._own_tests | held_by(self._tests, subject.near))

    def _try_tests(self, subject: Subject, tests: frozenset[str]) -> None:
        """Run these tests with the subject blanked, the quick ones first, until one notices."""
        for suite in self._runners:
            untried = (tests & suite.tests) - self._trails[subject].cleared
            self._run_tests(subject, quick_ones(suite.outcome, untried))
        self._run_tests(subject, tests)

    def _run_tests(self, subject: Subject, tests: frozenset[str]) -> None:
        """Run these tests with the subject blanked, in whichever checks have them, until one notices."""
        trail = self._trails[subject]
        for suite in self._runners:
            asked = (tests & suite.tests) - trail.cleared
            if trail.answer or not asked or suite.duty.check.command in trail.blocked:
                continue
            outcome = self.run(suite, [subject], asked)
            shown = showing(suite, asked, outcome)
            trail.cleared |= shown.cleared
            if shown.noticed:
                trail.answer = "noticed"
            elif outcome.seconds >= time_limit(suite.outcome, _narrowing(suite, asked)):
                trail.answer = "not tried"  # it would loop in the next run too
            elif not asked <= shown.cleared:
                trail.blocked.add(suite.duty.check.command)

    def _try_together(self, suite: Suite, subjects: list[Subject], budget: float) -> None:
        """Run the whole suite with all the subjects blanked. The tests that fail then tell them apart."""
        subjects = [subject for subject in self._open(subjects) if self._has_yet_to_meet(subject, suite)]
        if not subjects or self._spent() + suite.seconds > budget:
            return
        if len(subjects) == 1:
            self._try_tests(subjects[0], suite.tests)
            return
        shown = showing(suite, suite.tests, self.run(suite, subjects, suite.tests))
        for subject in subjects:
            self._trails[subject].cleared |= shown.cleared
        self._tell_apart(suite, subjects, shown, budget)

    def _tell_apart(self, suite: Suite, subjects: list[Subject], shown: Showing, budget: float) -> None:
        for_each(subjects, lambda subject: self._try_tests(subject, shown.noticed))
        left = self._open(subjects)
        if len(left) < len(subjects):
            self._try_together(suite, left, budget)
            return
        for subject in left:  # one of them keeps the suite from running, or no test failed
            self._try_together(suite, [subject], budget)

    def _has_yet_to_meet(self, subject: Subject, suite: Suite) -> bool:
        trail = self._trails[subject]
        return suite.duty.check.command not in trail.blocked and not suite.tests <= trail.cleared

    def _conclude(self, subject: Subject) -> Answer:
        """The answer for a subject that no runner's test has noticed."""
        answers: set[Answer | None] = set()
        for script in self._scripts:
            answers.add(self._try_script(script, subject))
            if "noticed" in answers:
                return "noticed"
        if "not tried" in answers or not self._tests <= self._trails[subject].cleared:
            return "not tried"
        if self._tests or "unnoticed" in answers:
            return "unnoticed"
        return "not tried"

    def _try_script(self, script: Suite, subject: Subject) -> Answer | None:
        """What a check that names no tests makes of the subject. None if it only lints or builds.

        A failure is the work of a test if it goes away once the task's tests are emptied too.
        """
        outcome = self.run(script, [subject])
        if outcome.passed:
            return "unnoticed"
        test_files = [Subject(path) for path in self.subjects.test_files if path != subject.path]
        if not test_files or outcome.seconds >= time_limit(script.outcome):
            return "not tried"
        if self.run(script, [subject, *test_files]).passed:
            return "noticed"
        if script.is_mended:
            return "not tried"
        return None

    def run(self, suite: Suite, subjects: Sequence[Subject], tests: Collection[str] = ()) -> Outcome:
        """The outcome of the suite's check, narrowed to these tests, with the subjects blanked."""
        only = _narrowing(suite, tests)
        covered = tests if only else suite.tests  # the answer may change if another task adds to these
        footing = self.subjects.footing + hashlib.sha256(repr(sorted(covered)).encode()).hexdigest()
        blanked = tuple((subject.path, subject.name) for subject in subjects)
        # Several subjects need every failure to tell them apart, and an old failure must not end the run.
        is_hasty = len(subjects) == 1 and not suite.has_failures
        run = CheckRun(
            suite.duty.check,
            self._span.commit,
            self._span.tree,
            f"{suite.duty.label}, with {_named(subjects)} blanked",
            only=only,
            tasks=(self._task,),
            blanking=Blanking(blanked, footing, time_limit(suite.outcome, only), is_hasty, self._traps),
        )
        outcome = self._evidence.outcome(run)
        self._seconds[run.subject] = outcome.seconds
        return outcome


def _narrowing(suite: Suite, tests: Collection[str]) -> tuple[str, ...]:
    """What `only` has to hold for a run of these tests."""
    if not tests or len(tests) == len(suite.tests):
        return suite.only
    places = set(map(place, tests))
    if len(tests) <= MOST_NAMED or suite.only or saves_time(suite.outcome, tests, places):
        return tuple(sorted(tests))
    if places == set(map(place, suite.tests)):
        return ()
    return tuple(sorted(places))


def time_limit(usual: Outcome, only: Collection[str] = ()) -> float:
    """How long an experiment that is narrowed to `only` may take, for a check that had this outcome."""
    return SLOWDOWN * longest_run(usual, only) + SPARE_SECONDS


def _named(subjects: Sequence[Subject]) -> str:
    first = subjects[0].name or subjects[0].path
    if len(subjects) == 1:
        return first
    return f"{first} and {len(subjects) - 1} more"
