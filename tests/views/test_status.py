from pathlib import Path
from unittest.mock import ANY

import pytest
from project import makes, wait_for

from goalward.git.repo import Repo
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy.calls.state import Spending
from goalward.policy.fold import apply
from goalward.policy.records import Call, Choice, Finding, Guarded, Outcome, Remarks, Result, Rules, Usage, Work
from goalward.policy.reviews.lenses import BY_MODE
from goalward.policy.reviews.state import Tracked
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.views.look_first import points
from goalward.views.style import money
from goalward.views.summary import estimate


def approved(*tasks, criteria=(), jobs=4, review="off"):
    state = State(rules=Rules(jobs=jobs, review=review, lenses=BY_MODE[review]))
    for event in (on.Drafted(Plan("Goal", "", criteria, tasks)), on.Approved()):
        apply(state, event, 0)
    return state


def land(state, task, seconds=60):
    state.tasks[task].commit = "abc"
    state.tasks[task].build_seconds = seconds
    state.move(task, "landed")


def test_a_finished_goal_says_that_checks_passed_and_marks_what_was_only_judged(told):
    p = told("finished")
    for shown in (p.ran.stdout, p.cli("status").stdout, p.cli("done").stdout):
        assert "g is done: the checks passed" in shown and "goalward merge\n" in shown
        assert "≈ AC-2 It reads well: judged by first, not checked" in shown
        assert "AC-1 Criterion 1: passed (failed at the start)" in shown


def test_a_failed_goal_names_the_failure_and_the_ways_on(told):
    p = told("failed")
    for shown in (p.ran.stdout, p.cli("status").stdout):
        assert "(attempt 2 of 2)" in shown and "goalward log B" in shown and shown.endswith("goalward task retry B\n")


def test_a_question_is_shown_whole_and_cannot_pass_for_our_own_words(told):
    shown = told("waiting").cli("status").stdout
    assert "│ Which colour?" in shown and "│ ✓ g is done" in shown and "The end." in shown and "\x1b" not in shown
    assert not any(line.strip().startswith("✓ g is done") for line in shown.splitlines())


def test_json_has_the_fixed_keys_and_an_unknown_cost_is_null(told):
    found = told("failed").json("status")
    assert (found["goal"], found["branch"], found["state"]) == ("g", "goalward/g", "stopped")
    last = {"id": "C", "title": "Do C", "state": "pending", "attempts": ANY, "commit": None, "reason": "needs B"}
    last |= {"evidence": None, "closing_words": None}
    assert found["tasks"][2] == last and found["spent_by_role"]["build"]["cost"] is None


def test_a_running_goal_shows_what_each_agent_is_doing(p):
    p.plan([], A=makes("A") | {"does": "echo reading the parser; sleep 100"})
    p.start()
    wait_for(lambda: "reading the parser" in p.cli("status").stdout)
    assert p.cli("status").stdout.endswith("goalward watch\n")


def test_all_goals_are_listed_and_each_gets_commands_that_name_it(p):
    assert "no goal yet" in p.cli("status", "--all").stdout
    p.plan([], A=makes("A"))
    for name in ("damaged", "older", "newer"):
        p.cli("plan", "new", "--from", str(p.plan_file), "-g", name)
    for file in (p.repo / ".git/goalward/damaged").glob("journal.db*"):
        file.write_bytes(b"not a database" * 100)
    shown = p.cli("status", "--all").stdout
    assert "goalward run -g older\n" in shown and "goalward run -g newer\n" in shown and "is damaged" in shown
    assert [goal["goal"] for goal in p.json("status", "--all")["goals"]] == ["older", "newer"]


@pytest.mark.parametrize(
    ("unpriced", "cost", "words"), [(0, 1.5, "$1.50"), (1, 1.5, "at least $1.50"), (2, 0, "unknown")]
)
def test_a_cost_that_was_not_reported_is_never_zero(unpriced, cost, words):
    assert money(Spending(calls=2, cost=cost, unpriced=unpriced)) == words


@pytest.mark.parametrize(("jobs", "minutes"), [(8, 3), (1, 5)])
def test_the_estimate_is_the_longest_chain_or_the_work_per_builder_at_the_measured_pace(jobs, minutes):
    chain = Task("B", "b", size=2), Task("C", "c", after=("B",))
    state = approved(Task("A", "a"), *chain, Task("D", "d", size=2), jobs=jobs)
    assert estimate(state) is None
    land(state, "A")
    assert estimate(state) == minutes * 60


@pytest.mark.parametrize(("review", "minutes"), [("off", 6), ("fast", 9), ("standard", 6), ("thorough", 12)])
def test_the_estimate_counts_the_last_suite_and_the_reviews_that_do_not_run_beside_it(review, minutes):
    state = approved(Task("A", "a"), Task("B", "b"), review=review)
    apply(state, on.Proved("base", "", {"suite": Result(Outcome(True, seconds=300))}), 0)
    state.calls.spent_by_role["review"] = Spending(calls=2, seconds=360)
    land(state, "A")
    assert estimate(state) == minutes * 60


def test_what_no_check_vouches_for_is_put_first():
    criteria = Criterion("AC-1", "Judged"), Criterion("AC-2", "Suite", check=Check("x", excepted=("old",)))
    state = approved(Task("A", "a", rewrites=("tests/*",)), Task("B", "b"), criteria=criteria, review="standard")
    land(state, "A")
    guarded = Guarded("tests/a.py", "test", "modified", ("assert x",)), Guarded("tests/new.py", "test", "added")
    state.tasks["A"].work, state.tasks["A"].remarks = Work("", "", "", guarded=guarded), Remarks(flaky=("test_b",))
    state.reviews.findings["F-1"] = Tracked(
        Finding("high", "Leak"), "security", "", state="waived", waiver="Admins only"
    )
    apply(state, on.Cancelled("B"), 0)
    found = {point.kind: point.text for point in points(state)}
    assert list(found) == ["changed tests", "waived", "judged", "excepted", "flaky", "cancelled", "thin evidence"]
    assert found["changed tests"] == "tests/a.py (modified), which `rewrites` in the plan allows"


def test_the_card_and_the_report_work_before_approval(p):
    p.plan([], A=makes("A"))
    p.cli("plan", "new", "--from", str(p.plan_file))
    assert "goalward" in p.json("status", "--card")["card"]
    assert "waits for approval" in Path(p.json("report")["report"]).read_text()


def test_each_task_takes_one_line_of_a_narrow_terminal(p):
    p.plan(["true"], T1=makes("T1") | {"does": "touch something-else"})
    p.plan_file.write_text(p.plan_file.read_text().replace("Do T1", "Do the thing that has a rather long title"))
    p.run()
    p.env["COLUMNS"] = "80"
    row = p.cli("status").stdout.partition("\nTasks\n")[2].splitlines()[0]
    assert len(row) <= 80 and "Do the thing" in row and "failed" in row


def test_the_costs_fit_a_narrow_terminal(p):
    agent = "claude-on-the-work-account"
    p.plan([], A=makes("A"))
    p.cli("plan", "new", "--from", str(p.plan_file))
    goal = Goal.find(None, Repo.find(p.repo))
    for number, cost in enumerate((1234.5, None)):
        call = Call(f"{number}-errand", "review", "errand", Choice(agent), "", "")
        goal.record(on.CallStarted(call), on.CallEnded(call.id, Usage(cost=cost), 4000))
    costs = [line for line in p.cli("status").stdout.partition("Cost by")[2].splitlines() if "$1,234.50" in line]
    assert [line.split()[0] for line in costs] == ["review", agent] and max(map(len, costs)) <= 80


def test_after_a_merge_no_view_asks_for_one_until_the_branch_moves(p):
    p.plan([], A=makes("A"))
    p.run()
    p.commit({"mine.txt": "mine\n"})
    assert p.json("status")["next"] == "goalward merge" and p.cli("merge").returncode == 0
    assert p.json("status")["next"] == "goalward clear"
    for words in (["status"], ["status", "--all"], ["status", "--card"], ["done"], ["report", "-o", "-"]):
        assert "goalward merge" not in p.cli(*words).stdout
    p.git("switch", "-q", "goalward/g")
    p.commit({"later.txt": "later\n"})
    p.git("switch", "-q", "main")
    assert p.resume() == 0 and p.json("status")["next"] == "goalward merge"


@pytest.mark.parametrize("how", ["merge", "squash", "pull request"])
def test_a_merge_by_hand_is_noticed(p, how):
    p.plan([], A=makes("A"))
    p.run()
    p.commit({"mine.txt": "mine\n"})
    assert p.json("status")["next"] == "goalward merge"
    p.git("merge", "-q", "--no-commit", "--squash" if how == "squash" else "--no-ff", "goalward/g")
    p.git("commit", "-q", "-m", "Take it")
    if how == "pull request":
        p.git("update-ref", "refs/remotes/origin/main", "HEAD")
        p.git("reset", "-q", "--hard", "HEAD~")
        p.git("pack-refs", "--all")
    assert f"It is merged into {'origin/' * (how == 'pull request')}main." in p.cli("status").stdout
    for words in (["status", "--json"], ["status", "--card"], ["report", "-o", "-"]):
        assert "goalward merge" not in p.cli(*words).stdout


def test_a_merge_that_was_undone_is_offered_again(p):
    p.plan([], A=makes("A"))
    p.run()
    assert p.cli("merge").returncode == 0 and p.json("status")["next"] == "goalward clear"
    p.git("reset", "-q", "--hard", "HEAD~")
    assert p.json("status")["next"] == "goalward merge" and "merged into" not in p.cli("status").stdout


def test_a_task_that_only_lacks_a_review_has_spent_no_attempt(p):
    p.plan([], A=makes("A"))
    p.on("review", "echo no reply")
    assert p.run(review="standard") == 1
    assert "(costs no attempt)" in p.cli("status").stdout
