import asyncio
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from goalward import Goal, GoalNotMet, goal

EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/*.py"))


def counting():
    numbers = count(1)
    return lambda: {"n": next(numbers)}


def test_it_runs_quietly_until_the_criteria_hold(capsys):
    job = Goal("Count", {"n": ">= 3"}, wait=0)
    assert job.status.state == "pending"
    assert job.run(counting()) == {"n": 3}
    assert (job.status.state, job.status.attempts, job.status.last_value) == ("met", 3, {"n": 3})
    assert capsys.readouterr() == ("", "")


def test_a_number_means_equal_and_the_error_says_why_it_ended():
    with pytest.raises(GoalNotMet, match="Five: out of attempts after 2 attempts: n is 6; expected 5") as caught:
        Goal("Five", {"n": 5}, max_attempts=2, wait=0).run(lambda: {"n": 6})
    assert not caught.value.result
    assert caught.value.result.value == {"n": 6}


def test_an_exception_is_a_failed_attempt_that_the_next_one_hears_of():
    def work(last):
        return {"heard": str(last)} if last else 1 / 0

    result = Goal("Recover", {"heard": lambda text: "ZeroDivisionError" in text}, wait=0).run_with_result(work)
    assert (result.success, result.attempts, [type(error) for error in result.errors]) == (True, 2, [ZeroDivisionError])


def test_an_interrupt_is_not_retried():
    job = Goal("Quit", {"n": 1}, wait=0)
    with pytest.raises(SystemExit):
        job.run(lambda: sys.exit())
    assert (job.status.state, job.status.attempts) == ("stopped", 1)


def test_time_runs_out_during_a_long_wait():
    assert Goal("Late", {"n": 0}, max_hours=1e-5, wait=3600).run_with_result(counting()).status == "out of time"


def test_another_thread_sees_the_status_and_stops_the_run_and_the_goal_can_run_again():
    job, called, results = Goal("Long", {"n": 1}, wait=3600), threading.Event(), []
    thread = threading.Thread(target=lambda: results.append(job.run_with_result(called.set)))
    thread.start()
    called.wait()
    assert (job.status.state, job.status.attempts, job.status.max_seconds) == ("running", 1, 86400)
    job.stop()
    thread.join()
    assert results[0].status == "stopped"
    assert job.run(counting()) == {"n": 1}


def test_a_stop_that_beats_the_first_run_is_not_lost():
    job = Goal("Early", {"n": 1})
    job.stop()
    assert job.run_with_result(counting())[:3] == (False, "stopped", 0)


def test_one_checker_may_judge_the_whole_result_and_give_a_reason():
    result = Goal("Even", lambda n: (n % 2 == 0, "it is odd"), max_attempts=1).run_with_result(lambda: 3)
    assert (result.success, str(result.report)) == (False, "it is odd")


def test_criteria_reach_attributes_and_nested_values():
    value = SimpleNamespace(tests={"failed": []}, ok=True)
    assert Goal("Nested", {"tests.failed": 0, "ok": True}, max_attempts=1).run(lambda: value) is value


async def refuse(value):
    return False


@pytest.mark.parametrize(
    ("criteria", "work"),
    [
        (lambda v: "too slow", lambda: 1),
        (lambda scores: (score > 5 for score in scores), lambda: [1]),
        (lambda text: text.isdigit, lambda: "abc"),
        (lambda v: ValueError("not raised"), lambda: 1),
        (refuse, lambda: 1),
        (1, lambda: refuse(1)),
        (1, lambda a, b: 1),
    ],
)
def test_a_mistake_that_would_repeat_or_pass_by_accident_is_raised_at_once(criteria, work):
    with pytest.raises(TypeError):
        Goal("Mistake", criteria).run(work)


@pytest.mark.parametrize(
    "options",
    [
        {"criteria": {}},
        {"criteria": {0: 1}},
        {"criteria": lambda: True},
        {"criteria": {"n": ">= lots"}},
        {"criteria": {"status": "!= 5xx"}},
        {"criteria": {"seconds": "< 5 MB"}},
        {"criteria": None},
        {"max_attempts": 0},
        {"max_hours": 0},
        {"wait": -1},
    ],
)
def test_a_goal_that_makes_no_sense_is_refused_when_it_is_made(options):
    with pytest.raises(ValueError, match=r"criterion|condition|must be"):
        Goal("Nonsense", **{"criteria": {"n": 1}} | options)


def test_goal_is_another_name_for_the_title():
    assert Goal(goal="Five", criteria={"n": 5}).title == goal(goal="Five", criteria={"n": 5})(dict).goal.title == "Five"
    with pytest.raises(TypeError, match="only one"):
        Goal("Five", {"n": 5}, goal="Six")


def test_the_decorator_passes_arguments_and_keeps_the_functions_name(capsys):
    @goal("Add", criteria={"sum": 5}, wait=0, verbose=True)
    def add(a, b=0, *, report=None):
        return {"sum": a + b + (report.attempt if report else 0)}

    assert add(1, b=2) == {"sum": 5}
    assert (add.__name__, add.goal.status.attempts) == ("add", 3)
    assert "Add: attempt 1: sum is 3; expected 5" in capsys.readouterr().err


def test_concurrent_async_calls_each_have_their_own_attempts():
    async def reached(n):
        return n >= 3

    @goal("Count", criteria=reached, max_attempts=3, wait=0)
    async def step(numbers):
        return next(numbers)

    async def both():
        return await asyncio.gather(step(count(1)), step(count(1)))

    assert asyncio.run(both()) == [3, 3]


@pytest.mark.parametrize(("hours", "ending"), [(1e-5, "out of time"), (None, "stopped")])
def test_an_async_attempt_that_hangs_is_cancelled(hours, ending):
    job = Goal("Hang", {"n": 1}, max_hours=hours)

    async def hang():
        if ending == "stopped":
            await asyncio.to_thread(job.stop)
        await asyncio.Event().wait()

    assert asyncio.run(job.run_with_result(hang)).status == ending


def test_cancelling_the_caller_cancels_the_run():
    job = Goal("Hang", {"n": 1})
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(job.run(asyncio.sleep, 3600), 0.05))
    assert job.status.state == "stopped"


@pytest.mark.parametrize(
    ("statement", "unloaded"),
    [("import goalward.cli", {"goalward.library"}), ("from goalward import Goal", {"asyncio", "click", "msgspec"})],
)
def test_the_command_and_the_library_do_not_load_each_other(statement, unloaded):
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"], text=True)
    assert not unloaded.intersection(loaded.split())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_runs(example):
    assert subprocess.check_output([sys.executable, example])


def test_a_cancellation_from_within_the_function_is_not_taken_for_the_time_limit():
    async def cancelled():
        raise asyncio.CancelledError

    job = Goal("Cancelled", 1)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(job.run(cancelled))
    assert job.status.state == "stopped"
