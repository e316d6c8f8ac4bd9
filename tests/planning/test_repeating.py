"""Plans from files, and what a second `run` makes of the same words or of a file that has changed."""

import json

from planners import WORDS, plan_of, replies, run, says, task
from project import makes

SPEC = "# Export\n\n" + "Orders are exported as CSV, one row each, with a header.\n" * 8 + "\n- [ ] Ask legal\n"


def imported(p, text, *more):
    p.plan_file.write_text(text)
    p.on("build", """sed -n 's/^# Your task, .*: //p' "$call/prompt" >> done.txt""")
    return p.cli(*p.run_args(), *more)


def test_the_same_words_go_on_with_the_goal_and_a_new_check_needs_approval(p):
    replies(p, [task("A")])
    assert run(p).returncode == 0
    assert p.cli("run", WORDS).returncode == 0
    assert p.cli("run", WORDS, "--check", "test -s A.txt").returncode == 3
    assert p.cli("run", "--plan", ".goalward/g.md", "--yes").returncode == 0
    assert len(p.calls("plan")) == len(p.calls()) == 1 and len(plan_of(p)["criteria"]) == 2
    assert p.cli("run", "Other words", "-g", "g").returncode == 2


def test_the_name_of_a_file_is_not_taken_for_a_goal(p):
    done = p.cli("run", "README.md")
    assert done.returncode == 2 and "--plan README.md" in done.stderr


def test_a_specification_goes_to_the_planner_although_it_has_a_box(p):
    replies(p, [task("A", check=None, files=["done.txt"])])
    assert imported(p, SPEC, "--check", "test -f done.txt").returncode == 0
    assert "one row each" in p.calls("plan")[0].prompt and p.landed() == ["A"]
    assert p.plan_file.read_text() == SPEC


def test_a_box_inserted_in_a_checklist_is_built_and_nothing_else_is(p):
    assert imported(p, "- [x] Zero\n- [ ] One\n- [ ] Two\n", "--check", "test -f done.txt").returncode == 0
    assert imported(p, "- [x] Zero\n- [ ] Between\n- [ ] One\n- [ ] Two\n").returncode == 0
    assert p.show("done.txt").split() == ["One", "Two", "Between"]
    assert [criterion["check"] for criterion in plan_of(p)["criteria"]] == ["test -f done.txt"]


def test_a_judged_criterion_of_the_settings_is_not_repeated_when_the_file_changes(p):
    p.configure('checks = ["test -f done.txt", {title = "It reads well"}]')
    for text in ("- [ ] One\n", "- [ ] One\n- [ ] Two\n"):
        assert imported(p, text).returncode == 0
    assert (p.repo / ".goalward/g.md").read_text().count("It reads well") == 1


def test_a_cancelled_task_is_not_built_and_passes_on_what_it_needed(p):
    statuses = ["pending", "cancelled", "pending", "deferred"]
    tasks = [
        {"id": n, "title": f"N{n}", "status": s, "dependencies": [n - 1] * (n > 1)} for n, s in enumerate(statuses, 1)
    ]
    assert imported(p, json.dumps({"tasks": tasks}), "--check", "test -f done.txt").returncode == 0
    assert [(t["id"], t["after"]) for t in plan_of(p)["tasks"]] == [("1", []), ("3", ["1"])]


def test_a_changed_file_keeps_the_tasks_of_a_replan_and_cannot_take_their_ids(p):
    p.plan(["test -f A.txt"], T1=makes("T1"))
    replies(p, [task("T2", title="Write A", check=None)])
    p.on("build.T2", "touch A.txt")
    assert p.run() == 0
    p.plan(["test -f A.txt"], T1=makes("T1"), T2={"body": "The user's own"})
    assert p.run() == 0
    assert p.landed() == ["T1", "T2", "T3"] and "The user's own" in p.calls(task="T3")[0].prompt


def test_a_run_proposes_lessons_that_only_the_user_accepts(p):
    p.plan(["test -f A.txt"], A=makes("A"))
    assert p.run() == 0 and p.json("learn")["lessons"] == []
    p.plan(["test -f A.txt"], A=makes("A"), B=makes("B") | {"forbid": "README.md"})
    p.on("build.B.1", "touch B.txt; echo more >> README.md")
    p.on("build.B.2", "git checkout -q README.md")
    says(p, "review.-.1", {"findings": [{"severity": "high", "title": "No licence header"}]})
    p.on("build", """echo '{"blocked": "Which licence?"}'""")
    assert p.run(review="fast") == 3
    p.cli("waive", p.json("review")["findings"][0]["id"], "--reason", "We use none")
    p.cli("plan", "add", "One more", "--id", "C")
    p.on("build.C", "touch C.txt")
    assert p.resume() == 0
    lessons = p.json("learn")["lessons"]
    assert [lesson["state"] for lesson in lessons] == ["proposed"] * 2
    assert all(any(said in lesson["text"] for lesson in lessons) for said in ("README.md", "We use none"))


def test_a_command_or_a_goals_name_after_run_is_not_planned(p):
    p.plan([], A=makes("A"))
    assert p.run() == 0
    name = p.json("status")["goal"]
    go_on = f"goalward run -g {name}"
    for word, advice in (("Status", "goalward status"), (name, go_on), (f"goalward/{name}", go_on)):
        result = p.cli("run", word, "--yes", "--agent", "first")
        assert result.returncode == 2 and advice in result.stderr
    assert not p.calls("plan")
