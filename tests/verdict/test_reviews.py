"""Reviews, findings and waivers, through the command."""

import json

import pytest
from cases import BREAK, UNIT, case, put, sed
from project import makes

CLEAN = """echo '{"findings": []}'"""
# Put together here, so that this file holds no key.
KEY = "AKIA" + "Q3ZR7T2XK5N6W4B{}"


def reports(*titles, severity="high", line=1):
    found = [{"severity": severity, "file": "A.txt", "line": line, "title": title, "detail": "d"} for title in titles]
    return f"echo '{json.dumps({'findings': found})}'"


def findings(p):
    return {found["title"]: found for found in p.json("review")["findings"]}


def one_task(p, top="", limits=""):
    p.configure(top, limits)
    p.plan(["test -f A.txt"], A=makes("A"))


def test_thorough_reviews_each_task_and_then_the_whole_through_three_lenses(p):
    p.plan(["test -f A.txt"], A=makes("A"), B=makes("B"))
    p.on("review", f"echo scribble > A.txt; {CLEAN}")
    assert p.run(review="thorough") == 0
    assert sorted(call.task for call in p.calls("review")) == ["-", "-", "-", "A", "B"]
    assert p.show("A.txt") == "A\n"


def test_a_shared_review_has_the_diffs_and_sends_back_only_the_task_that_it_names(p):
    both = (
        'touch "$dir/$task"; until [ -e "$dir/A" -a -e "$dir/B" ]; do sleep 0.05; done; echo "line $task" > $task.txt'
    )
    p.plan(["test -f A.txt"], **{name: makes(name) | {"does": f"{both}; echo Chose $task."} for name in "AB"})
    reply = {"findings": [{"severity": "high", "task": "B", "title": "Too short"}], "specialists": ["security"]}
    p.on("review.-.1", f"echo '{json.dumps(reply)}'")
    p.on("build.B.2", "echo more >> B.txt")
    assert p.run(review="standard") == 0
    assert sorted(call.task for call in p.calls()) == ["A", "B", "B"] and not p.calls("judge")
    shared, specialist = p.calls("review", "-")
    assert all(words in shared.prompt for words in ("closing review", "+line A", "+line B", "Chose A.", "Chose B."))
    assert "The security review" in specialist.prompt
    (again,) = p.calls("review", "B")
    assert "Too short" in again.prompt and "+more" in again.prompt


def test_fast_reviews_once_with_the_users_lenses_and_skills(p):
    one_task(p, 'lenses = { speed = "Look for quadratic loops", gstack = "/review" }')
    assert p.run(review="fast") == 0
    prompts = [call.prompt for call in p.calls("review")]
    assert len(prompts) == 3
    assert [sum(words in prompt for prompt in prompts) for words in ("quadratic loops", "skill /review")] == [1, 1]


def test_a_milestones_finding_becomes_a_task(p):
    waits = {"does": 'until [ -d "$dir"/calls/build.FIX-*.1 ]; do sleep 0.1; done; echo B > B.txt'}
    p.plan(["test -f A.txt"], A=makes("A") | {"milestone": "yes"}, B=makes("B", after="A") | waits)
    p.on("review.-.1", reports("Drifts from the goal"))
    p.on("build", "echo mended > A.txt")
    assert p.run(review="standard") == 0
    assert "milestone review" in p.calls("review", "-")[0].prompt
    assert p.show("A.txt") == "mended\n" and findings(p)["Drifts from the goal"]["state"] == "fixed"


def test_thorough_gives_a_milestone_two_vendors_and_each_task_the_users_lenses(p):
    p.configure('lenses.speed = "quadratic loops"')
    waits = {"does": 'until [ -f "$dir"/calls/review.-.2/start ]; do sleep 0.1; done; echo B > B.txt'}
    p.plan(["test -f A.txt"], A=makes("A") | {"milestone": "yes"}, B=makes("B", after="A") | waits)
    assert p.run(review="thorough", agents=("first", "second")) == 0
    milestone = [call.agent for call in p.calls("review", "-") if "The milestone review" in call.prompt]
    assert sorted(milestone) == ["first", "second"]
    assert "speed: quadratic loops" in p.calls("review", "A")[0].prompt


def test_the_reviewer_is_told_what_the_gate_noticed(p):
    p.plan(
        ["test -f A.txt"], A=makes("A") | {"check": "test -f README.md", "does": "echo '# TODO: x' | tee A.txt b.py"}
    )
    assert p.run(review="standard") == 0
    prompt = p.calls("review", "A")[0].prompt
    assert "outside its listed files: b.py" in prompt and "proves nothing" in prompt and "a new TODO" in prompt


@pytest.mark.parametrize("review", ["standard", "fast"])
def test_a_reviewer_rules_on_a_test_that_a_change_makes_obsolete(p, review):
    p.on("review.A", reports("Not required"))
    assert case(UNIT.green, BREAK + sed("s/== -1/== 1/", "test_calc.py"), review=review).run(p) == 1
    assert "test_neg would now fail" in p.calls("review", "A")[0].prompt
    assert p.landed() == []


def test_lenses_that_find_the_same_thing_make_one_fix_and_see_it_again(p):
    one_task(p)
    for n, title in enumerate(("Wrong letter in the file", "wrong letter in the file.", "Wrong letter in file"), 1):
        p.on(f"review.-.{n}", reports(title, line=n))
    p.on("build", "echo mended > A.txt")
    assert p.run(review="thorough") == 0
    (found,) = findings(p).values()
    assert found["state"] == "fixed" and len(p.landed()) == 2
    assert any(found["id"] in call.prompt for call in p.calls("review", "-")[3:])


def test_a_low_finding_is_listed_and_blocks_nothing(p):
    one_task(p)
    p.on("review", reports("Odd name", severity="low"))
    assert p.run(review="standard") == 0
    assert len(p.calls()) == 1 and findings(p)["Odd name"]["state"] == "open"


def test_reviews_that_always_find_something_new_come_to_an_end(p):
    one_task(p)
    p.on("review", """echo '{"findings": [{"severity": "high", "file": "f'$n'", "title": "Fault '$n'"}]}'""")
    p.on("build", "echo $task >> A.txt")
    assert p.run(review="fast") == 1
    assert len(p.calls("review")) == 4
    assert [gap["reason"] for gap in p.json("done")["unmet"]] == ["Fault 4"]


@pytest.mark.sample(2)
@pytest.mark.parametrize("review", ["standard", "fast"])
@pytest.mark.parametrize("reply", [f"{CLEAN}; false", "echo Looks good", 'cat "$call/prompt"', """echo '{"ok": 1}'"""])
def test_a_review_without_a_reply_is_missing_until_it_is_made(p, reply, review):
    one_task(p)
    p.on("review", reply)
    assert p.run(review=review) == 1
    assert "review" in {gap["kind"] for gap in p.json("done")["unmet"]}
    p.on("review", CLEAN)
    assert p.resume() == 0
    assert len(p.calls()) == 1


def test_another_review_can_reopen_a_goal(p):
    one_task(p)
    assert p.run(review="fast") == 0
    p.on("review", reports("Wrong letter"))
    assert p.cli("review", "--redo").returncode == 1
    assert p.cli("done").returncode == 1 and len(p.calls()) == 1


def test_a_waiver_cancels_the_fix_and_covers_only_its_own_finding(p):
    one_task(p, limits="attempts = 1")
    p.on("review", reports("Wrong letter"))
    assert p.run(review="fast") == 1
    name = findings(p)["Wrong letter"]["id"]
    assert p.cli("waive", name, "--reason", " ").returncode == 2
    assert p.cli("waive", name, "--reason", "It is the right one").returncode == 0
    assert p.resume() == 0
    assert sorted(p.states().values()) == ["cancelled", "landed"]
    p.on("review", reports("Leaks a handle", "Wrong letter", line=2))
    p.cli("review", "--redo")
    now = findings(p)
    assert (now["Wrong letter"]["id"], now["Wrong letter"]["state"]) == (name, "waived")
    assert now["Leaks a handle"]["state"] == "open" and p.cli("done").returncode == 1


def test_waiving_a_tasks_finding_lands_its_work_without_another_build(p):
    one_task(p, limits="attempts = 1")
    p.on("review.A", reports("Wrong letter"))
    assert p.run(review="standard") == 1
    p.cli("waive", findings(p)["Wrong letter"]["id"], "--reason", "Intended")
    assert p.resume() == 0
    assert len(p.calls()) == 1


def test_waiving_one_secret_lets_no_other_through(p):
    p.configure(limits="attempts = 1")
    first, second = (
        makes(name) | {"does": put(f"{name}.txt", "") + put("k.py", f'K = "{KEY.format(name)}"')} for name in "AB"
    )
    p.plan(["test -f A.txt"], A=first, B=second | {"after": "A"})
    assert p.run() == 1 and p.landed() == []
    (found,) = findings(p).values()
    assert KEY.format("A") not in json.dumps(found)
    p.cli("waive", found["id"], "--reason", "A revoked key")
    assert p.resume() == 1 and p.landed() == ["A"]
