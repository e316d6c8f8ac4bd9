"""What limits, logins and spending do to the choice of agents, on a virtual clock."""

import pytest

from goalward.plan.model import Plan, Task
from goalward.policy import events as on
from goalward.policy.calls.prices import dollars
from goalward.policy.decide import decide, wake_time
from goalward.policy.fold import apply
from goalward.policy.records import Choice, Failure, Flags, Rules, Usage
from goalward.policy.run.limits import over_budget
from goalward.policy.state import State
from goalward.policy.status import standing
from goalward.policy.verdict import unmet
from goalward.policy.wording import standing_for


class Goal:
    def __init__(self, agents="a", tasks=None, **rules):
        self.state, self.now = State(), 1e9
        plan = Plan("Goal", tasks=tasks or tuple(Task(f"T{number}", "Do it") for number in range(40)))
        rules = Rules(roles={"build": tuple(Choice(*agent.split(":")) for agent in agents)}, review="off", **rules)
        self.record(on.Opened("g", plan, "base", "tree"), on.Configured(Flags(), rules), on.Drafted(plan))
        self.record(on.Approved(), on.RunStarted())

    def record(self, *events):
        for event in events:
            apply(self.state, event, self.now)

    def start(self):
        """The calls under way, once everything that can start has started."""
        for event in decide(self.state, self.now):
            self.record(event)
        return list(self.state.calls.open.values())

    def end_all(self, **how):
        self.record(*(on.CallEnded(call.id, **how) for call in self.start()))

    def sleep(self):
        before, self.now = self.now, wake_time(self.state, self.now)
        return self.now - before


def test_rests_with_no_stated_end_double_from_a_minute_to_45():
    goal, rests = Goal(), []
    for _ in range(8):
        goal.end_all(failure=Failure("limit"))
        rests.append(goal.sleep() / 60)
    assert rests == [1, 2, 4, 8, 16, 32, 45, 45]
    assert not any(progress.failures for progress in goal.state.tasks.values())


def test_three_limits_in_ten_minutes_halve_the_concurrency_which_then_recovers():
    goal = Goal(jobs=4)
    for _ in range(3):
        assert len(goal.start()) == 4
        goal.end_all(failure=Failure("limit", until=goal.now + 5))
        goal.sleep()
    assert len(goal.start()) == 2
    goal.now += 600
    goal.end_all(question="Which?")
    assert len(goal.start()) == 4


def test_a_lost_login_fails_no_task_and_is_named():
    goal = Goal(attempts=1)
    goal.end_all(failure=Failure("login", "token expired"))
    goal.sleep()
    goal.end_all(failure=Failure("login", "token expired"))
    assert not goal.start() and not goal.state.failed
    assert standing(goal.state, unmet(goal.state, "tree"), False).reason == "a is not logged in: token expired"
    goal.record(on.RunStarted())
    assert goal.start()


def test_calls_that_lose_one_race_to_renew_a_login_do_not_log_the_agent_out():
    goal = Goal(attempts=1)
    for _ in range(3):
        goal.end_all(failure=Failure("login", "refresh token was already used"))
        assert goal.sleep() < 10
        goal.end_all(question="Which?")
    assert goal.start() and not goal.state.failed


def test_an_outage_is_a_rest_that_costs_no_attempt_and_no_builder():
    goal = Goal(attempts=1)
    rests = []
    for _ in range(15):
        assert len(goal.start()) == 4
        goal.end_all(failure=Failure("outage"))
        rests.append(goal.sleep())
    assert rests[:3] == [10, 20, 40] and rests[-1] == 600 and not goal.state.failed


@pytest.mark.parametrize(("of_model", "next_model"), [(True, "small"), (False, "other")])
def test_a_limit_on_one_model_rests_only_that_model(of_model, next_model):
    goal = Goal(["a:big", "a:small", "b:other"])
    goal.end_all(failure=Failure("quota", until=goal.now + 9000, of_model=of_model))
    assert {call.choice.model for call in goal.start()} == {next_model}


def test_a_model_that_twice_does_not_start_is_taken_out_with_its_message():
    goal = Goal(["a:typo", "a:wrong"], attempts=1, jobs=1)
    models = []
    while calls := goal.start():
        models.append(calls[0].choice.model)
        goal.end_all(failure=Failure("crash", "no such model", idle=True))
        goal.now += 10
    assert models == ["typo", "typo", "wrong", "wrong"] and not goal.state.failed
    assert standing(goal.state, unmet(goal.state, "tree"), False).reason == "a:typo cannot work: no such model"
    goal.record(on.RunStarted())
    assert goal.start()


def test_one_glitch_that_hits_several_calls_as_they_start_takes_no_model_out():
    goal = Goal(attempts=1, jobs=4)
    goal.end_all(failure=Failure("crash", "database is locked", idle=True))
    assert goal.sleep() < 10 and len(goal.start()) == 4
    goal.end_all(failure=Failure("crash", "database is locked", idle=True))
    assert not goal.start() and wake_time(goal.state, goal.now) is None


def test_a_model_that_never_answers_costs_no_attempt_for_a_while():
    goal = Goal(tasks=(Task("A", "Hard"),), attempts=1)
    calls = 0
    while goal.start():
        calls += 1
        goal.end_all(failure=Failure("timeout", idle=True))
    assert calls == 11


def test_a_stronger_model_that_rests_is_not_asked():
    goal = Goal(tasks=(Task("A", "Hard"),), stronger={"a": Choice("a", "big")})
    for failure in (Failure("timeout"), Failure("timeout"), Failure("quota", of_model=True)):
        goal.end_all(failure=failure)
    assert [call.choice.model for call in goal.start()] == [""]


def test_cached_tokens_count_at_a_tenth_of_the_price():
    usage = Usage(4_000_000, 20_000, cached=3_840_000)
    assert dollars(usage, 1.25, 10) == pytest.approx(0.88)
    assert dollars(usage, 1.25, 10, 0) == pytest.approx(0.4)
    goal = Goal(jobs=1, cost=5)
    goal.end_all(usage=usage, question="Which?")
    assert (goal.state.calls.spent.tokens, goal.state.calls.spent.cached_tokens) == (4_020_000, 3_840_000)
    assert not over_budget(goal.state)


def test_a_task_with_its_own_agent_starts_while_the_usual_one_rests():
    goal = Goal(jobs=1, tasks=(Task("A", "Usual"), Task("B", "Special", agent="b")))
    goal.end_all(failure=Failure("quota"))
    assert [(call.task, call.choice.agent) for call in goal.start()] == [("B", "b")]


def test_with_one_vendor_the_third_attempt_gets_its_stronger_model():
    goal, models = Goal(tasks=(Task("A", "Hard"),), stronger={"a": Choice("a", "big")}), []
    for _ in range(3):
        models += [call.choice.model for call in goal.start()]
        goal.end_all(failure=Failure("timeout"))
    assert models == ["", "", "big"]


@pytest.mark.parametrize(
    ("limit", "usage", "said"),
    [
        ({"cost": 2}, Usage(cost=1), "reached; raise it with --cost"),
        ({"cost": 30}, Usage(0, 1_000_000), "`price`"),
        ({"tokens": 20}, Usage(5, 5), "--tokens"),
    ],
)
def test_a_spent_budget_starts_nothing_more_even_in_a_new_run(limit, usage, said):
    goal = Goal(jobs=1, **limit)
    for _ in range(2):
        (call,) = goal.start()
        ended = on.CallEnded(call.id, usage, question="Which?")
        goal.record(ended, ended, on.RunStarted())  # a call that is reported twice counts once
    assert not goal.start() and said in standing_for(over_budget(goal.state)).reason
