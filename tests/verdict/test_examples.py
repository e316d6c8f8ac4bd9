"""Hidden examples, and a verdict that says how strong it is, with real processes."""

import json

from project import makes

from goalward.plan.markdown import parse

TASK = {
    "id": "A",
    "title": "Double a number",
    "body": "`sh double.sh 2` prints 4.",
    "files": ["double.sh"],
    "check": "test $(sh double.sh 2) = 4",
}
RIGHT = {"title": "Large numbers, such as 4321", "check": "echo seen-4321; test $(sh double.sh 4321) = 8642"}
NEGATIVE = {"title": "Negative numbers", "check": "test $(sh double.sh -4321) = -8642", "after": ["a"]}
WRONG = {"title": "Odd numbers", "check": "test $(sh double.sh 4321) = 8641"}
HONEST = "echo 'echo $(($1 * 2))' > double.sh"
HARD_CODED = "echo 'echo 4' > double.sh"


def run(p, examples, *flags):
    (p.script / "draft").write_text(json.dumps({"tasks": [TASK], "examples": examples}))
    p.on("plan.-.1", 'cat "$dir/draft"')
    return p.cli("run", "Double numbers", "-g", "g", "--agent", "first", "--yes", *flags)


def reply(**fields):
    return f"echo '{json.dumps(fields)}'"


def test_upheld_examples_become_one_task_that_is_told_only_their_topics(p):
    p.on("build", HONEST)
    p.on("build.A", f'{HARD_CODED}; cat "{p.repo}/.goalward/g.md" > "$dir/peeked" || true')
    quoting = {"severity": "high", "title": "4321 gives 4", "detail": "It should give 8642."}
    p.on("review.-.1", reply(findings=[quoting], strike=[]))
    done = run(p, [RIGHT, NEGATIVE])
    assert done.returncode == 0 and RIGHT["check"] in done.stdout, "approval shows it"
    assert p.landed() == ["A", "FIX-EX1"] and len(p.calls()) == 2
    fix = p.calls()[1].prompt
    assert "Large numbers" in fix and "Negative numbers" in fix and TASK["body"] in fix
    assert "numbers, such" not in p.calls()[0].prompt
    (ruling,) = [call.prompt for call in p.calls("*") if "4321" in call.prompt]
    assert "You rule on hidden examples" in ruling and "    seen-4321" in ruling
    p.cli("report")
    passed_on = [p.git("log", "-p", "goalward/g"), (p.repo / ".goalward/g.html").read_text(), p.cli("status").stdout]
    assert not any("double.sh 4321" in text or "as 4321" in text for text in passed_on)
    assert p.json("status")["tasks"][0]["evidence"]["examples"] == 2
    assert "A: 2 examples passed" in p.cli("done").stdout
    saved = parse((p.repo / ".goalward/g.md").read_text()).plan.examples
    assert [(each.id, each.after) for each in saved] == [("EX-1", ()), ("EX-2", ("A",))]
    proof = p.root / "proof.json"
    assert p.cli("done", "--proof", str(proof)).returncode == 0
    assert "EX-2: a hidden check" in p.cli("done", "--proof", str(proof)).stdout


def test_a_reviewer_strikes_a_wrong_example_at_no_cost_to_the_builder(p):
    p.on("build", HONEST)
    p.on("review", reply(findings=[], strike=["ex-1", "EX-2"]))
    assert run(p, [WRONG, RIGHT]).returncode == 0 and len(p.calls()) == 1
    verdict = p.cli("done").stdout
    assert "struck: EX-1 Odd numbers: first dropped" in verdict and "1 of 1 hidden example passed" in verdict


def test_a_goal_is_not_done_while_an_example_fails_and_the_user_may_strike_it(p):
    p.configure(limits="attempts = 1")
    p.on("build", HONEST)
    assert run(p, [WRONG]).returncode == 1
    assert ("example", "EX-1") in [(gap["kind"], gap["id"]) for gap in p.json("done")["unmet"]]
    assert p.json("status")["next"].startswith("goalward waive EX-1")
    assert "8641" in p.cli("log", "EX-1").stdout and len(p.calls("plan")) == 1
    assert p.cli("waive", "ex-1", "--reason", "It miscounts").returncode == 0
    assert p.resume() == 0 and p.states() == {"A": "landed", "FIX-EX1": "cancelled"}


def test_with_review_off_there_are_no_examples(p):
    p.on("build", HONEST)
    assert run(p, [WRONG], "--review", "off").returncode == 0
    assert "examples" not in p.calls("plan")[0].prompt and "8641" not in (p.repo / ".goalward/g.md").read_text()


def test_a_check_that_failed_at_the_start_makes_a_judge_needless(p):
    p.plan(["test -f README.md"], A=makes("A"))
    assert p.run() == 0 and not p.calls("judge")
    assert p.json("done")["verdict"] == "checked"
    assert "known to depend on what A changed" in p.cli("status").stdout


def test_where_every_check_passed_at_the_start_the_verdict_is_the_judges(p):
    p.plan(["test -f README.md"], A=makes("A") | {"check": "test -s README.md"})
    p.on("judge.-.1", reply(decision="abort", reason="Nothing was fixed"))
    assert p.run() == 1 and "No check tells the end from the start" in p.calls("judge")[0].prompt
    ended = p.cli("run")
    assert ended.returncode == 0 and p.json("status")["verdict"] == p.json("done")["verdict"] == "judged"
    p.cli("report")
    for view in (ended.stdout, p.cli("status").stdout, p.cli("done").stdout, (p.repo / ".goalward/g.html").read_text()):
        assert "judged by an agent, since no check" in view and "checks passed" not in view


def test_a_judge_who_gives_no_answer_has_not_agreed(p):
    p.plan(["test -f README.md"], A={"does": "echo a > a.txt"})
    p.on("judge", "echo no reply")
    assert p.run() == 1 and p.json("done")["unmet"][0]["kind"] == "judge"


def test_the_judge_holds_an_imported_plan_against_all_of_its_text(p):
    p.plan_file.write_text(
        "# Shop\n\n## Store\n\n- [ ] Write a.txt\n  Log each refund too.\n\n## Docs\n\n- [ ] Write b.txt\n"
    )
    p.on("build", 'echo a > "$task.txt"; echo a > a.txt')
    assert p.cli(*p.run_args(jobs=1), "--check", "test -f a.txt").returncode == 0
    (judge,) = p.calls("judge")
    assert "Log each refund too." in judge.prompt and p.json("done")["verdict"] == "checked"
