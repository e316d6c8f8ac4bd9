"""One planner call gives an imported plan the files, checks and order that it lacks, and changes nothing else."""

import json
from random import Random

import pytest
from msgspec.structs import replace
from planners import plan_of, says

from goalward.agents import briefs
from goalward.importers import formats
from goalward.plan.graph import Graph
from goalward.plan.model import Plan
from goalward.policy import events as on
from goalward.policy.fold import apply
from goalward.policy.planning import filling
from goalward.policy.records import Choice, Flags, Rules
from goalward.policy.state import State

BOXES = "# Shop\n- [x] Zero\n- [ ] One\n- [ ] Two\n- [ ] Three\n"
ANSWERS = [
    {"id": name, "files": [f"{name}.txt"], "check": f"test -f {name}.txt", "after": after}
    for name, after in {"T2": [], "T3": [], "T4": ["T2"]}.items()
]


def asked(text):
    """The state in which the planner has been called for this file, and the call."""
    reading = formats.read(text, lambda name: "")
    state = State()
    opening = [
        on.Opened("g", Plan("Shop"), "base", "tree", imported=True),
        on.Configured(Flags(), Rules(roles={"plan": (Choice("first"),)})),
        on.Drafted(reading.plan, "tasks.md", "digest"),
        on.FillingWanted(reading.assumed_order),
    ]
    for event in opening:
        apply(state, event, 0)
    (started,) = filling.fill(state, 0)
    return state, started.call


def filled(text, *answers):
    """The tasks by id, before and after the reply."""
    state, call = asked(text)
    before = state.planning.draft
    for event in filling.take_filling(state, call, {"tasks": list(answers), "criteria": [{"title": "More"}]}):
        apply(state, event, 0)
    assert replace(state.planning.draft, tasks=()) == replace(before, tasks=())
    return [{task.id: task for task in plan.tasks} for plan in (before, state.planning.draft)]


def test_a_reply_changes_nothing_but_what_is_lacking():
    entries = [
        {"id": 1, "title": "a", "status": "done", "dependencies": []},
        {"id": 2, "title": "b", "files": ["b.py"], "verify": "make b", "dependencies": [1]},
        {"id": 3, "title": "Manual test", "dependencies": []},
        {"id": 4, "title": "d", "dependencies": [2]},
        {"id": 5, "title": "e", "dependencies": []},
    ]
    greedy = {"title": "x", "body": "x", "done": True, "rewrites": ["tests/**"], "web": True, "agent": "first"}
    greedy |= {"mode": "loop", "files": ["x.py"], "check": "make x", "after": []}
    answers = [greedy | {"id": id} for id in (1, 2, 3, 4, 99)]
    before, after = filled(json.dumps({"tasks": entries}), *answers, {"id": 5, "check": "make e || true"})
    assert after == before | {"4": replace(before["4"], files=("x.py",), check=after["4"].check)}
    assert after["4"].check.command == "make x"


def test_only_the_order_that_was_assumed_can_be_taken_away():
    text = "- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c (depends on T001)\n"
    _, after = filled(text, {"id": "t002", "after": []}, {"id": "T003", "after": []})
    assert [task.after for task in after.values()] == [(), (), ("T001",)]
    groups = "tasks:\n  - {title: a, parallel_group: 1}\n  - {title: b, parallel_group: 2}"
    assert filled(groups, {"id": "T2", "after": []})[1]["T2"].after == ("T1",)


@pytest.mark.parametrize("seed", range(20))
def test_a_task_whose_order_the_reply_leaves_out_still_waits_for_all_before_it(seed):
    dice = Random(seed)
    ids = [f"T{number}" for number in range(1, 13)]
    answered = dice.sample(range(12), dice.randint(1, 11))
    answers = [{"id": ids[n], "after": dice.sample(ids[:n], min(n, dice.randint(0, 2)))} for n in answered]
    _, after = filled("- [ ] Work\n" * 12, *answers)
    graph = Graph(after.values())
    assert all(graph.needs(ids[n], earlier) for n in range(12) if n not in answered for earlier in ids[:n])
    assert all(after[answer["id"]].after == tuple(answer["after"]) for answer in answers)


@pytest.mark.parametrize(
    "answer",
    [{"after": ["T4"]}, {"after": ["T9"]}, {"files": {"a": 1}}, {"check": "goalward probe github"}],
    ids=["cycle", "unknown task", "malformed", "no check for a task"],
)
def test_a_reply_that_would_spoil_the_plan_is_refused_whole(answer):
    with pytest.raises(ValueError, match="T2"):
        filled(BOXES, {"id": "T3", "files": ["a.py"]}, {"id": "T2"} | answer)


def test_a_reply_about_an_earlier_version_of_the_file_is_not_used():
    state, call = asked(BOXES)
    apply(state, on.Drafted(state.planning.draft, "tasks.md", "another digest"), 0)
    assert filling.take_filling(state, call, {"tasks": ANSWERS}) == []


def test_the_brief_of_a_huge_plan_is_bounded_and_keeps_short_texts_whole():
    boxes = [f"- [ ] Part {number}\n  {number} {'at length ' * 500}\n" for number in range(1000)]
    state, call = asked("".join(["- [ ] First\n  Only this.\n", *boxes]))
    brief = briefs.plan(state, call, briefs.Surroundings())
    assert len(brief) < 120_000 and "Only this.\n" in brief and "T300: Part 298" in brief and "701 more tasks" in brief


def run(p, text, *more):
    p.plan_file.write_text(text)
    p.on("build", 'echo "$task" > "$task.txt"')
    return p.cli(*p.run_args(), "--check", "test -f T4.txt", *more)


def test_a_run_fills_the_plan_in_once_and_a_changed_file_keeps_that(p):
    says(p, "plan", {"tasks": ANSWERS})
    done = run(p, BOXES)
    assert done.returncode == 0 and "check of T2, T3, T4" in done.stdout and "order of T2, T3, T4" in done.stdout
    tasks = plan_of(p)["tasks"]
    assert [{key: task[key] for key in ANSWERS[0]} for task in tasks[1:]] == ANSWERS
    assert run(p, BOXES.replace("Three\n", "Three\n  Take care.\n")).returncode == 0
    assert plan_of(p)["tasks"][:3] == tasks[:3] and plan_of(p)["tasks"][3]["after"] == ["T2"]
    assert len(p.calls("plan")) == 1 and len(p.calls()) == 3


@pytest.mark.parametrize("planner", ["echo no JSON", "exit 1"])
def test_after_a_bad_reply_the_plan_stays_and_the_user_is_told(p, planner):
    p.on("plan", planner)
    p.plan_file.write_text(BOXES)
    done = p.cli("plan", "new", "--from", str(p.plan_file), "-g", "g")
    assert done.returncode == 0 and "the plan is just what its file says" in done.stdout
    assert plan_of(p)["tasks"] == p.json("plan", "check", str(p.plan_file))["tasks"]
    assert p.resume() == 3 and len(p.calls("plan")) == 1


def test_without_an_agent_the_plan_is_approved_as_it_is(p):
    p.plan_file.write_text(BOXES)
    done = p.cli("plan", "new", "--from", str(p.plan_file), "--agent", "host")
    assert "no planner was called" in done.stdout and p.cli("plan", "approve").returncode == 0
    assert not p.calls("plan") and set(p.states().values()) == {"pending"}


def test_a_plan_that_lacks_nothing_costs_no_call(p):
    p.plan_file.write_text("tasks:\n  - {title: a, files: [a.py], verify: make a}\n  - {title: b, completed: true}")
    assert "Filled in" not in p.cli("plan", "new", "--from", str(p.plan_file)).stdout and not p.calls("plan")
