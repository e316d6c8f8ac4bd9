"""The search for tests that notice a blanked function, against a world in which the truth is known."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy.checks.evidence import Evidence, History, Needed, next_move
from goalward.policy.checks.testids import place
from goalward.policy.checks.trial import flaky_mark
from goalward.policy.fold import apply
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.comparison import Change
from goalward.policy.gate.duties import duties
from goalward.policy.gate.noticing.planned import left_their_tests_to
from goalward.policy.gate.noticing.ruling import FOR_OBJECTIONS, would_the_checks_notice
from goalward.policy.gate.noticing.subjects import Subject, Subjects
from goalward.policy.gate.span import Span
from goalward.policy.queue.state import Entry
from goalward.policy.records import Guarded, Noticing, Outcome, Remarks, Report, Work
from goalward.policy.state import State

NEW = "test_new.py::new"
NEAR = "test_near.py::near"
FAR = "test_far.py::far"
FARTHER = "test_far.py::farther"
TESTS = [NEW, NEAR, FAR, FARTHER]
SUITE = Criterion("AC-1", "Suite", check=Check("suite"))
A = Task("A", "Code")


def new(name, **fields):
    return Subject("shop.py", name, is_new_and_public=True, near=("test_near.py",), **fields)


def old(name):
    return replace(new(name), is_new_and_public=False)


def planned(*tasks, criteria=(SUITE,)):
    state = State()
    plan = Plan("Goal", criteria=criteria, tasks=tasks)
    for event in (on.Opened("g", plan, "base", "base"), on.Drafted(plan), on.Approved()):
        apply(state, event, 0)
    for task in tasks:
        state.tasks[task.id].work = Work("base", "work", "work", ("shop.py",))
    return state


class World:
    """A gate for task A. `noticers` gives, by a function's name, the tests that fail without it."""

    def __init__(self, noticers, *, state=None, changes_tests=True, seconds=1):
        self.noticers = noticers
        self.state = state or planned(A)
        self.test_files = ("test_new.py",) if changes_tests else ()
        guarded = tuple(Guarded(path, "test", "added") for path in self.test_files)
        self.state.tasks["A"].work = Work("base", "work", "work", ("shop.py", *self.test_files), guarded=guarded)
        self.seconds = seconds
        self.flaky = frozenset()
        self.histories = {}
        self.experiments = []

    def rule(self, *changed, tree="candidate"):
        entries = [Entry("A", "base", tree, tree)]
        self.state.queue.entries = entries
        span = Span("base", "base", tree, tree, Change(("shop.py",)))
        batch = Batch(entries, duties(self.state, entries), span, {"A": Subjects(changed, self.test_files, "files")})
        for duty in batch.duties:
            self.run(batch.before(duty))
        while True:
            evidence = Evidence(lambda run: self.histories.get(run.subject, History()), {}, 0, self.flaky)
            move = next_move(lambda known: would_the_checks_notice(self.state, batch, known), evidence)
            if not isinstance(move, Needed):
                return move.get("A", Remarks())
            assert move.runs
            self.run(move.runs[0])

    def run(self, run):
        if run.blanking:
            self.experiments.append(run)
        self.histories[run.subject] = History([self.outcome(run)])

    def outcome(self, run):
        failing = set()
        for _, name in run.blanking.functions if run.blanking else ():
            failing.update(self.noticers.get(name, ()))
        results = {}
        for test in self.tests_of(run):
            results[test] = "failed" if test in failing else "passed"
            if test in failing and run.blanking.hasty:
                break
        return Outcome("failed" not in results.values(), report=Report(results), seconds=self.seconds)

    def tests_of(self, run):
        present = [test for test in TESTS if test != NEW or (self.test_files and run.tree != "base")]
        return [test for test in present if not run.only or test in run.only or place(test) in run.only]


def titles(*names):
    return tuple(f"{name} in shop.py" for name in names)


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from(TESTS))), min_size=1, max_size=7))
def test_the_answers_are_true_and_the_objections_follow_from_them(functions):
    noticers = {f"f{number}": tests for number, (_, tests) in enumerate(functions)}
    subjects = [(new if is_new else old)(f"f{number}") for number, (is_new, _) in enumerate(functions)]
    remarks = World(noticers, seconds=0.1).rule(*subjects)
    unnoticed = [subject for subject in subjects if not noticers[subject.name]]
    assert remarks.noticing.unnoticed == tuple(subject.title for subject in unnoticed)
    assert remarks.noticing.not_tried == ()
    rules = ["unnoticed" for subject in unnoticed if subject.is_new_and_public]
    if not rules and unnoticed == subjects:
        rules = ["idle tests"]
    assert [objection.rule for objection in remarks.objections] == rules


def test_a_function_that_its_new_test_notices_costs_one_narrow_run():
    world = World({"f": [NEW, FAR]})
    assert world.rule(new("f")) == Remarks(noticing=Noticing(noticed=titles("f")))
    assert [run.only for run in world.experiments] == [(NEW,)]


class Waiting(World):
    """A world in which the tests of one file wait for long, and a run takes a second more than its tests."""

    def outcome(self, run):
        outcome = super().outcome(run)
        took = {test: seconds for test, seconds in ((FAR, 0.1), (FARTHER, 60)) if test in outcome.tests}
        return replace(outcome, report=Report(outcome.tests, seconds=took), seconds=1 + sum(took.values()))


def test_the_quick_tests_come_first_and_their_run_is_bounded_by_their_own_time():
    world = Waiting({"f": [FAR, FARTHER]})
    assert world.rule(replace(new("f"), near=("test_far.py",))).noticing == Noticing(noticed=titles("f"))
    assert [run.only for run in world.experiments] == [(NEW,), (FAR,)]
    assert all(run.blanking.time_limit < 20 for run in world.experiments)


def test_a_slow_test_still_gets_its_turn_and_its_time():
    world = Waiting({"f": [FARTHER]})
    assert world.rule(new("f")).noticing == Noticing(noticed=titles("f"))
    assert world.experiments[-1].blanking.time_limit > 180


def test_many_new_tests_do_not_bring_the_slow_ones_of_their_file_along(monkeypatch):
    monkeypatch.setattr("goalward.policy.gate.noticing.search.MOST_NAMED", 0)
    world = Waiting({"f": [FAR]})
    world.rule(replace(new("f"), near=("test_far.py",)))
    assert world.experiments[-1].only == (FAR,)


def test_a_change_without_functions_costs_nothing():
    world = World({})
    assert world.rule() == Remarks()
    assert world.experiments == []


def test_functions_that_nothing_nearby_notices_share_one_run_of_the_suite():
    world = World({})
    assert len(world.rule(new("f"), new("g"), new("h")).objections) == 3
    assert len([run for run in world.experiments if not run.only or FAR in run.only]) == 1


def test_the_failure_of_a_flaky_test_notices_nothing():
    world = World({"f": [NEAR, FAR], "g": [NEAR]})
    world.flaky = frozenset([flaky_mark(SUITE.check, NEAR)])
    assert world.rule(new("f"), new("g")).noticing == Noticing(noticed=titles("f"), unnoticed=titles("g"))


def test_a_restack_repeats_no_experiment():
    world = World({"f": [NEW]})
    first = world.rule(new("f"), new("g"), old("h"))
    world.experiments.clear()
    assert world.rule(new("f"), new("g"), old("h"), tree="restacked") == first
    assert world.experiments == []


def test_untested_old_code_is_only_recorded_and_gets_no_run_of_a_slow_suite():
    assert World({}, changes_tests=False).rule(old("f")) == Remarks(noticing=Noticing(unnoticed=titles("f")))
    slow = World({}, changes_tests=False, seconds=60)
    assert slow.rule(old("f")) == Remarks(noticing=Noticing(not_tried=titles("f")))
    assert [run.only for run in slow.experiments] == [(NEAR,)]


def test_the_experiments_are_bounded_and_the_rest_is_reported():
    names = [f"f{number}" for number in range(100)]
    record = World(dict.fromkeys(names, (NEW,))).rule(*map(new, names)).noticing
    assert len(record.noticed) == FOR_OBJECTIONS.most_subjects
    assert record.noticed + record.not_tried == titles(*names)


def test_a_language_without_a_suite_is_not_tried():
    world = World({}, changes_tests=False)
    assert world.rule(replace(new("f"), path="shop.go")) == Remarks(noticing=Noticing(not_tried=("f in shop.go",)))
    assert world.experiments == []


class Obstructed(World):
    """A world in which a blank ends the check with this outcome, while a trap gets to the tests."""

    obstruction = Outcome(False)

    def outcome(self, run):
        if run.blanking and not run.blanking.traps:
            return self.obstruction
        return super().outcome(run)


def test_a_failed_build_a_linter_and_a_loop_notice_nothing():
    unbuilt = Outcome(False, 1, report=Report(dict.fromkeys(map(place, TESTS), "error")))
    for obstruction in (unbuilt, Outcome(False, 1), Outcome(False, -9, seconds=99, report=Report({}, False))):
        world = Obstructed({"f": [NEW]})
        world.obstruction = obstruction
        assert world.rule(new("f")) == Remarks(noticing=Noticing(not_tried=titles("f")))
        assert all(run.blanking.time_limit < 20 for run in world.experiments)


def test_a_function_that_cannot_be_blanked_is_still_unnoticed_if_no_test_reaches_it():
    assert Obstructed({}).rule(new("f")).noticing == Noticing(unnoticed=titles("f"))


def test_a_coverage_threshold_that_fails_the_check_has_not_noticed():
    world = Obstructed({})
    world.obstruction = Outcome(False, 1, report=Report(dict.fromkeys(TESTS, "passed")))
    assert world.rule(new("f")).noticing == Noticing(unnoticed=titles("f"))


def test_a_stub_is_unnoticed_whatever_reaches_it_unless_a_later_task_lists_its_file():
    assert World({"f": [NEW]}).rule(new("f", is_stub=True)).objections
    state = planned(A, Task("B", "Fill it in", files=("shop.py",), after=("A",)))
    assert not World({}, state=state).rule(new("f", is_stub=True)).objections


class WithSlowSuite(World):
    def tests_of(self, run):
        return [test for test in super().tests_of(run) if (test == FAR) == (run.check.command == "slow")]


def test_a_suite_that_is_too_slow_for_every_landing_is_consulted_before_an_objection():
    criteria = (SUITE, Criterion("AC-2", "Slow", check=Check("slow"), final=True))
    world = WithSlowSuite({"f": [NEW], "g": [FAR]}, state=planned(A, criteria=criteria))
    assert world.rule(new("f"), old("g")).noticing == Noticing(noticed=titles("f"), not_tried=titles("g"))
    assert all(run.check.command == "suite" for run in world.experiments)
    assert world.rule(new("f"), new("g")) == Remarks(noticing=Noticing(noticed=titles("f", "g")))
    assert world.rule(new("h")).objections


def test_the_question_is_put_off_until_the_task_that_writes_the_tests():
    state = planned(
        A,
        Task("B", "More code", files=("cli.py",), after=("A",)),
        Task("C", "Code and tests", files=("web.py", "tests/test_web.py"), after=("B",)),
        Task("D", "Another feature", files=("mail.py", "test_mail.py"), after=("C",)),
        Task("E", "Only tests", files=("tests/**",), after=("D",)),
        Task("F", "Unrelated", files=("test_other.py",)),
    )
    world = World({}, state=state, changes_tests=False)
    assert world.rule(new("f")) == Remarks(noticing=Noticing(not_tried=titles("f")))
    assert world.experiments == []
    left = {task: left_their_tests_to(state, task) for task in "BCDEF"}
    assert left == {"B": [], "C": ["A", "B"], "D": [], "E": ["A", "B"], "F": []}
    assert World({}, state=state, changes_tests=True).rule(new("f")).objections
