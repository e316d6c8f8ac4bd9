"""Under `standard`: who shares a reviewer, whom a finding goes to, and how many calls goals of each shape take."""

import heapq
from collections import Counter

import pytest
from msgspec.structs import replace

from goalward.plan.model import Check, Plan, Task
from goalward.policy import events as on
from goalward.policy import verdict
from goalward.policy.checks.state import check_key
from goalward.policy.decide import decide, steps
from goalward.policy.fold import apply
from goalward.policy.forecast import expected_calls, seconds_left
from goalward.policy.queue import admission
from goalward.policy.records import (
    Choice,
    Finding,
    Flags,
    Forecast,
    Outcome,
    Refusal,
    Remarks,
    Result,
    Rules,
    Usage,
    Work,
)
from goalward.policy.reviews.findings import shown
from goalward.policy.reviews.lenses import BY_MODE
from goalward.policy.state import State
from goalward.policy.tasks.schedule import start_builds

MINUTES = {"build": 6, "review": 3, "judge": 3, "plan": 4}


class Goal:
    """A goal whose checks pass at once, and whose agents take their usual time. `replies` are the reviewers'."""

    def __init__(self, needs, lines=10, replies=(), review="standard", questions=(), **rules):
        self.state = State()
        self.lines = lines
        self.replies = list(replies)
        self.questions = questions  # the tasks on which the gate asks for a ruling
        self.now = 0
        self.calls = []
        self.ends = []
        tasks = tuple(Task(name, "Do it", check=Check(name), after=tuple(after)) for name, after in needs.items())
        plan = Plan("Goal", tasks=tasks)
        roles = dict.fromkeys(MINUTES, (Choice("a"),))
        rules = Rules(**{"roles": roles, "check_jobs": 8, **rules}, review=review, lenses=BY_MODE[review])
        self.record(on.Opened("g", plan, "base", "base"), on.Configured(Flags(), rules), on.Drafted(plan))
        self.record(on.Approved(), on.RunStarted())

    def record(self, *events):
        for event in events:
            apply(self.state, event, self.now, self.now)
            if isinstance(event, on.CallStarted):
                self.calls.append(event.call)
                heapq.heappush(self.ends, (self.now + 60 * MINUTES[event.call.role], event.call.id))

    def settle(self):
        while True:
            before = len(self.calls)
            for event in decide(self.state, self.now):
                self.record(event)
            step = next((step for step in steps(self.state) if step.kind not in ("call", "cancel")), None)
            if step:
                self.record(self.outcome_of(step))
            elif before == len(self.calls) and not any(decide(self.state, self.now)):
                return

    def outcome_of(self, step):
        state = self.state
        if step.kind == "stack":
            onto = next((entry.top for entry in reversed(state.queue.entries) if entry.commit), state.branch.tip)
            task = next(entry.task for entry in state.queue.entries if not entry.commit)
            work = state.work_of(task).commit
            return on.Stacked(task, work, onto, f"{onto}+{work}", f"{onto}+{work}")
        if step.kind == "gate":
            return on.GatePassed(step.about, {task: Remarks(questions=("drops a test",)) for task in self.questions})
        if step.kind == "land":
            return admission.landing_of(admission.landable(state))
        passes = {check_key(check): Result(Outcome(True), tests=1) for *_, check in verdict.required_checks(state)}
        return on.Proved(step.about, step.tree, passes)

    def end_next_call(self):
        self.now, name = heapq.heappop(self.ends)
        call = self.state.calls.open[name]
        if call.role == "build":
            work = Work(call.commit, name, name, (f"{call.task}.py",), lines=self.lines)
            self.record(on.CallEnded(name, Usage(1000, 0, cost=1), 60 * MINUTES["build"], work=work))
            return
        reply = self.replies.pop(0) if self.replies else {}
        if reply is None:
            self.record(on.CallEnded(name, unusable="no reply"))
            return
        asked = ("drops a test",) if call.task in self.questions else ()
        self.record(on.CallEnded(name), on.Reviewed(call, **{"findings": (), **reply}, questions=asked))

    def run(self):
        self.settle()
        while self.ends:
            self.end_next_call()
            self.settle()
        assert not verdict.unmet(self.state, self.state.branch.tree)
        return self

    @property
    def reviews(self):
        """Each review as the tasks that it reads, with a `!` if it closes, or else as its lens or purpose."""
        calls = [call for call in self.calls if call.role == "review"]
        return [" ".join(call.tasks) + "!" * call.closes or call.subject or call.purpose for call in calls]

    @property
    def builds(self):
        return Counter(call.task for call in self.calls if call.role == "build")


def apart(names):
    return dict.fromkeys(names, ())


def chain(names):
    return {name: names[:position][-1:] for position, name in enumerate(names)}


def fan(names):
    return {names[0]: (), **dict.fromkeys(names[1:-1], names[:1]), names[-1]: names[1:-1]}


def many(count):
    return [f"T{number}" for number in range(count)]


def finds(**fields):
    return {"findings": (Finding("high", "It is wrong", **fields),)}


@pytest.mark.parametrize(
    ("needs", "lines", "reviews"),
    [
        (apart("A"), 10, ["A!"]),
        (apart("A"), 3000, ["A!"]),
        (apart("ABCD"), 10, ["A B C D!"]),
        (apart("ABCD"), 150, ["A B", "C D!"]),
        (apart("ABC"), 500, ["A", "B", "C!"]),
        (chain("ABCD"), 10, ["A B C", "D!"]),
        (fan("ABCDEF"), 10, ["A B C D E", "F!"]),
    ],
)
def test_small_candidates_share_a_reviewer_and_the_closing_review_reads_the_last(needs, lines, reviews):
    assert Goal(needs, lines).run().reviews == reviews


@pytest.mark.parametrize("shape", [apart, chain, fan])
@pytest.mark.parametrize("count", [6, 12, 18])
def test_a_goal_of_small_tasks_takes_at_most_one_review_for_each_three(shape, count):
    goal = Goal(shape(many(count))).run()
    assert len(goal.reviews) <= count / 3 and len(goal.calls) == count + len(goal.reviews)


@pytest.mark.parametrize("review", BY_MODE)
@pytest.mark.parametrize("lines", [10, 500])
@pytest.mark.parametrize("needs", [apart("A"), fan("ABCDEF"), apart(many(18))], ids=["one", "fan", "apart"])
def test_a_goal_takes_no_more_calls_than_approval_says(needs, lines, review):
    goal = Goal(needs, lines, review=review)
    expected = expected_calls(goal.state, goal.state.plan)
    assert len(goal.run().calls) <= expected.builds + expected.most_reviews


@pytest.mark.parametrize("limit", [{"cost": 4}, {"tokens": 4000}, {"time": 28 * 60}])
def test_what_is_built_is_read_and_lands_before_a_limit_is_reached(limit):
    goal = Goal(chain("ABCDEFGH"), **limit)
    goal.settle()
    while goal.ends and not goal.state.run.stopped:
        goal.end_next_call()
        goal.settle()
    assert [goal.state.tasks[task].phase for task in "ABC"] == ["landed"] * 3


def test_the_estimate_grows_while_a_build_outlasts_the_others():
    goal = Goal(chain("AB"))
    goal.settle()
    goal.end_next_call()
    goal.settle()
    assert seconds_left(goal.state) < 10 * 60
    goal.now += 3600
    goal.record(on.Ticked())
    assert seconds_left(goal.state) >= 30 * 60


def test_thorough_has_a_reviewer_for_each_task_and_for_each_lens():
    assert Goal(apart("AB"), review="thorough").run().reviews == ["A", "B", *BY_MODE["thorough"]]


def test_a_candidate_waits_only_so_long_for_others():
    assert Goal(chain("ABCDEFGHI")).run().reviews[0] == "A B C D E"


@pytest.mark.parametrize(
    ("count", "rules", "is_reviewed"), [(12, {}, False), (12, {"milestones_asked": True}, True), (24, {}, True)]
)
def test_milestones_are_reviewed_in_a_large_goal_or_on_request(count, rules, is_reviewed):
    assert ("milestone" in Goal(chain(many(count)), **rules).run().reviews) == is_reviewed


@pytest.mark.parametrize("said", [{"task": "b"}, {"file": "./B.py"}, {"task": "B", "file": "A.py"}])
def test_a_finding_goes_only_to_the_task_that_it_is_about(said):
    goal = Goal(apart("ABC"), replies=[finds(**said)]).run()
    assert goal.builds == {"A": 1, "B": 2, "C": 1} and goal.reviews == ["A B C!", "B!"]


def test_where_a_reviewer_does_not_say_whose_fault_it_is_each_candidate_is_read_alone():
    goal = Goal(apart("AB"), replies=[finds(), {}, finds()]).run()
    assert goal.builds == {"A": 1, "B": 2} and goal.reviews == ["A B!", "A", "B", "B!"]


@pytest.mark.parametrize("said", [{"task": "goal"}, {}])
def test_a_finding_that_is_no_candidates_gets_a_fix_which_the_closing_review_reads(said):
    goal = Goal(apart("AB"), replies=[finds(**said)]).run()
    (tracked,) = goal.state.reviews.findings.values()
    (fix,) = tracked.fix_tasks
    assert goal.builds == {"A": 1, "B": 1, fix: 1} and goal.reviews[-1] == f"{fix}!"
    assert tracked.state == "fixed" and goal.state.tasks[fix].phase == "landed"


def test_a_finding_is_not_fixed_by_work_that_does_not_land():
    goal = Goal(apart("AB"), replies=[finds(task="goal")])
    while len(goal.reviews) < 2:
        goal.settle()
        goal.end_next_call()
    (tracked,) = goal.state.reviews.findings.values()
    goal.record(on.Cancelled(tracked.fix_tasks[0]))
    assert tracked.mended_in and tracked.state == "open"


def test_a_finding_is_kept_for_the_next_reviewer_if_its_task_was_built_again_meanwhile():
    goal = Goal(apart("AB"))
    goal.settle()
    while not goal.reviews:
        goal.end_next_call()
        goal.settle()
    review = goal.calls[-1]
    goal.ends.clear()
    goal.record(on.Steered("B", "Do it otherwise"))
    goal.settle()
    goal.end_next_call()
    goal.record(on.CallEnded(review.id), on.Reviewed(review, **finds(task="B")))
    assert [tracked.finding.title for tracked in shown(goal.state, "task", "B")] == ["It is wrong"]
    assert goal.run().builds == {"A": 1, "B": 2}


def test_a_check_that_fails_once_unswept_work_beneath_has_gone_back_costs_no_attempt():
    goal = Goal(apart("AB"), jobs=1)
    state = goal.state
    goal.settle()
    goal.end_next_call()
    goal.record(on.Queued(("A",)), on.Stacked("A", state.work_of("A").commit, "base", "top", "top"))
    goal.record(on.GateOpened(("A",)), on.GatePassed("top", forecasts={"suite": Forecast(True, {}, (), 100)}))
    goal.record(*start_builds(state, goal.now))
    assert goal.calls[-1].commit == "top"
    goal.end_next_call()
    goal.record(on.Refused("A", Refusal("findings", "it is wrong")), on.Refused("B", Refusal("check", "it fails")))
    assert (state.tasks["A"].strikes, state.tasks["B"].strikes) == (1, 0)


def test_in_a_goal_of_one_task_every_finding_goes_to_its_builder():
    assert Goal(apart("A"), replies=[finds(task="goal")]).run().builds == {"A": 2}


def test_a_ruling_has_a_reviewer_to_itself():
    assert Goal(apart("ABC"), questions="B").run().reviews[0] == "B"


def test_the_last_try_for_a_reply_is_made_for_each_candidate_alone():
    assert Goal(apart("AB"), replies=[None, None]).run().reviews == ["A B!", "A B!", "A", "B", "closing"]


def test_a_specialist_looks_once_when_the_closing_review_asks():
    goal = Goal(apart("A"), replies=[{"specialists": ("security",)}]).run()
    assert goal.reviews == ["A!", "security"]


def test_the_work_of_two_builders_is_shared_only_where_no_other_agent_could_review_it():
    goal = Goal(apart("ABC"), roles=dict.fromkeys(MINUTES, (Choice("a"), Choice("b"))))
    tasks = tuple(replace(task, agent="b") if task.id == "B" else task for task in goal.state.plan.tasks)
    goal.record(on.Drafted(replace(goal.state.plan, tasks=tasks)), on.Approved())
    reviewers = {call.tasks: call.choice.agent for call in goal.run().calls if call.role == "review"}
    assert reviewers == {("A", "C"): "b", ("B",): "a"}


@pytest.mark.parametrize(("first", "then"), [("thorough", "standard"), ("standard", "fast")])
def test_a_goal_stays_done_under_a_lighter_mode(first, then):
    state = Goal(apart("AB"), review=first).run().state
    apply(state, on.Configured(Flags(), replace(state.rules, review=then, lenses=BY_MODE[then])), 0)
    assert not verdict.unmet(state, state.branch.tree) and not any(decide(state, 0))
