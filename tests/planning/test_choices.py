"""What a planner may choose and ask beside its tasks, and what is said of web pages that no browser sees."""

import pytest
from planners import plan_of, replies, run, task

from goalward.agents.briefs.work import goal_condition
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy import web_pages
from goalward.policy.calls.routing import choices
from goalward.policy.fold import apply
from goalward.policy.planning.proposals import take_proposal
from goalward.policy.records import Call, Choice, Flags, Question, Rules, Work
from goalward.policy.state import State

BUILDERS = (Choice("first"), Choice("second"))


def approved(plan, *before):
    state = State()
    configured = on.Configured(Flags(), Rules(roles={"build": BUILDERS}))
    for event in (on.Opened("g", Plan("G"), "base", "tree"), configured, *before, on.Drafted(plan), on.Approved()):
        apply(state, event, 0)
    return state


def test_the_planner_chooses_among_the_users_agents(p):
    replies(p, [task("A", agent="second"), task("B", agent="codex")])
    assert run(p, "--agent", "second").returncode == 0
    assert "one of first, second" in p.calls("plan")[0].prompt
    assert {call.task: call.agent for call in p.calls()} == {"A": "second", "B": "first"}


def test_a_planners_choice_of_agent_is_a_preference_and_the_users_is_binding():
    plan = Plan("G", tasks=(Task("A", "a", agent="second"),))
    assert choices(approved(plan, on.Proposed(plan)), "build", "A") == BUILDERS[::-1]
    assert choices(approved(plan), "build", "A") == BUILDERS[1:]


def test_a_replan_asks_without_waiting_and_the_answer_amends_its_work(p):
    later = {"tasks": [task("A")], "questions": [{"question": "Quoted?", "default": "Never"}]}
    replies(p, {"tasks": [task("B")], "questions": [{"question": "Which separator?", "default": "Commas"}]}, later)
    done = run(p)
    assert done.returncode == 0 and "goalward answer Q2" in done.stdout
    first, second = p.calls("plan")
    assert "| agent |" not in first.prompt and "Q1: Which separator?" in second.prompt
    assert "Quoted? Assumed: Never" in p.calls(task="A")[0].prompt
    assert p.cli("answer", "Q2", "Always").returncode == 0
    assert plan_of(p)["tasks"][-1]["after"] == ["A"]


def test_a_replans_questions_are_new_ones_and_follow_their_tasks_to_a_new_id():
    plan = Plan("G", tasks=(Task("T1", "a"),))
    state = approved(plan, on.Proposed(plan, questions=(Question("Q1", "Why?", "So"),)))
    asked = [{"question": "why?"}, {"question": "How?", "tasks": ["T1"]}]
    reply = {"tasks": [{"id": "T1", "title": "b"}, {"id": "X", "title": "c"}], "questions": asked}
    _, replanned = take_proposal(state, Call("1", "plan", "unmet", BUILDERS[0], "base", "tree"), reply)
    assert [(each.id, each.question, each.tasks) for each in replanned.questions] == [("Q2", "How?", ("T2",))]


def test_a_goal_mode_is_for_loops_whose_last_attempt_did_some_work():
    state = approved(Plan("G", tasks=(Task("A", "a", mode="loop"), Task("B", "b"))))
    assert "Task A" in goal_condition(state, "A") and not goal_condition(state, "B")
    state.tasks["A"].work = Work("commit", "base", "tree")
    assert not goal_condition(state, "A")


@pytest.mark.parametrize(
    ("path", "check", "is_told"),
    [
        ("web/App.tsx", "npm test", True),
        ("styles/**/*.scss", "npm test", True),
        ("app/views/home.html.erb", "rspec", True),
        ("web/App.tsx", "goalward probe browser / --see Hello", False),
        ("web/App.tsx", "npx playwright test", False),
        ("web/App.test.tsx", "npm test", False),
        ("tests/fixtures/page.html", "pytest", False),
        ("src/html.py", "pytest", False),
    ],
)
def test_a_listed_page_needs_a_browser_or_is_pointed_out(path, check, is_told):
    plan = Plan(
        "G", criteria=(Criterion("AC-1", "It works", check=Check(check)),), tasks=(Task("A", "a", files=(path,)),)
    )
    assert [each.pages for each in web_pages.in_plan(plan)] == [[path]] * is_told


def test_a_page_without_a_browser_proof_is_built_and_the_reason_is_stated(p):
    listed = {"files": "index.html", "ui": "it needs a login", "does": "echo a > index.html"}
    p.plan(["test -f index.html"], A=listed, B={"does": "echo b > unlisted.css"})
    done = p.cli(*p.run_args())
    assert done.returncode == 0 and "No browser proof\n  index.html: it needs a login\n" in done.stdout
    verdict = p.cli("done").stdout
    assert "no browser proof: index.html: it needs a login" in verdict
    assert "no browser proof: unlisted.css: the plan has no `goalward probe browser` check" in verdict
    assert not p.calls("plan")
