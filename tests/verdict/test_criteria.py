"""Hidden, judged and final criteria, and what reopens a goal that was done."""

import pytest
from cases import BREAK, FIX, GOLDEN, MUL, PY, SHELL, TOUCH, UNIT, append, case, sed, task
from project import makes


def commit_by_hand(p, files):
    p.git("switch", "-q", "goalward/g")
    p.commit(files)
    p.git("switch", "-q", "main")


def test_nothing_of_a_hidden_criterion_enters_a_prompt(p):
    hidden = UNIT.plus({}, f"echo PRIVATE-$((6 * 7)); {UNIT.suite}")
    case(hidden, TOUCH, criterion="- hidden: yes\n\n### AC-2: It reads well").arrange(p)
    p.configure()
    p.on("build.A.1", f"source=calc.py; {BREAK}")
    p.on("build.A.2", f"git checkout -q calc.py; {sed('s/== 3/== 1/', 'test_calc.py')}")
    p.on("build.A.3", f"git checkout -q .; {TOUCH}")
    assert p.run(review="standard") == 1 and p.landed() == ["A"]
    assert all(p.calls(role) for role in ("build", "review", "plan"))
    prompts = "".join(call.prompt for call in p.calls("*"))
    assert not [word for word in ("PRIVATE", "unittest", "test_add", "test_neg") if word in prompts]


def test_a_judge_can_withhold_done(p):
    p.on("judge", """echo '{"decision": "continue", "reason": "It does not"}'""")
    assert case(SHELL, FIX, criterion="\n### AC-2: It reads well").run(p) == 1
    assert [(gap["id"], "It does not" in gap["reason"]) for gap in p.json("done")["unmet"]] == [("AC-2", True)]


def test_a_judge_cannot_grant_done(p):
    assert case(SHELL, TOUCH, criterion="\n### AC-2: It reads well").run(p) == 1


def test_a_goal_without_any_check_is_not_done(p):
    p.plan([], A={"does": TOUCH})
    p.plan_file.write_text(p.plan_file.read_text().replace("## Tasks", "### AC-1: It reads well\n\n## Tasks"))
    assert p.run() != 0


def test_a_final_criterion_runs_at_the_start_and_the_end_only(p):
    assert case(SHELL.plus({}, "echo >> $dir/runs"), TOUCH, TOUCH, TOUCH, criterion="- when: final").run(p) == 0
    assert len((p.script / "runs").read_text()) <= 2


def test_touching_a_committed_report_reports_nothing(p):
    report = "<testsuite><testcase classname='c' name='t'><failure/></testcase></testsuite>"
    assert case(SHELL.plus({"old.xml": report}, "touch old.xml"), TOUCH).run(p) == 0


def test_a_commit_by_hand_is_checked_and_reviewed_as_an_amendment(p):
    assert case(SHELL, FIX, review="fast").run(p) == 0
    proven = p.git("rev-parse", "goalward/g").strip()
    commit_by_hand(p, {"note.txt": "more\n"})
    assert [gap["kind"] for gap in p.json("done")["unmet"]] == ["review"]
    assert p.resume() == 0
    assert f"git diff {proven}" in p.calls("review")[-1].prompt and len(p.calls()) == 1


def test_a_test_weakened_by_hand_does_not_make_a_goal_done(p):
    assert case(UNIT, TOUCH).run(p) == 1
    commit_by_hand(p, {"test_calc.py": UNIT.files["test_calc.py"].replace("== 3", "== 1")})
    assert [gap["kind"] for gap in p.json("done")["unmet"]] == ["finding"]


def test_an_edited_plan_needs_approval_again(p):
    assert case(SHELL, FIX).run(p) == 0
    plan = p.repo / ".goalward/g.md"
    plan.write_text(plan.read_text().replace("sh check.sh", "test -f README.md"))
    assert [gap["kind"] for gap in p.json("done")["unmet"]] == ["plan"]
    assert p.resume() == 3
    assert p.cli("plan", "approve").returncode == 0 and p.resume() == 0


def test_a_planner_cannot_retire_an_approved_check(p):
    p.configure(limits="attempts = 1")
    p.plan(["test -f B.txt"], A=makes("A"))
    p.on(
        "plan.-.1", """echo '{"tasks": [{"id": "B", "title": "Swap", "after": ["A"], "files": ["A.txt", "B.txt"]}]}'"""
    )
    p.on("build.B", "mv A.txt B.txt")
    assert p.run() == 1
    assert p.calls("build", "B") and p.landed() == ["A"]


def test_a_replacement_task_cannot_change_the_standard_of_the_check_that_it_inherits(p):
    case(GOLDEN.plus({}, "test -f calc.sh"), task(TOUCH, files="calc.sh", check=GOLDEN.suite)).arrange(p)
    p.on("plan.A.1", """echo '{"tasks": [{"id": "B", "title": "Another way", "files": ["want.txt"]}]}'""")
    p.on("build.B", "echo 1 > want.txt")
    assert p.run() == 1 and p.calls("build", "B") and not p.landed()


@pytest.mark.parametrize(("does", "status"), [("echo true > verify.sh", 1), ("touch A.txt", 0)])
def test_a_replacement_task_lands_by_meeting_the_script_that_it_inherits_and_not_by_editing_it(p, does, status):
    p.configure(limits="attempts = 1")
    p.commit({"verify.sh": "test -f A.txt\n"})
    p.plan([], A={"files": "A.txt", "check": "sh verify.sh", "does": "false"})
    p.on("plan.A.1", """echo '{"tasks": [{"id": "B", "title": "Another way", "files": ["*"]}]}'""")
    p.on("build.B", does)
    assert p.run() == status and p.calls("build", "B") and p.landed() == ([] if status else ["B"])


def test_asking_again_does_not_get_a_flaky_test_through(p):
    flaky = "import os\ndef test_it():\n    assert os.path.exists('A.txt') and os.system('mkdir $dir/once')\n"
    assert case(PY.green.plus({"test_it.py": flaky}), TOUCH).run(p) == 1
    assert p.cli("done").returncode == 1


def test_adding_a_test_reruns_only_the_tests_whose_outcome_could_matter(p):
    logs = "def test_slow():\n    print(file=open('$dir/runs', 'a'))\n"
    test = "def test_{}():\n    import calc\n    assert calc.mul(2, 3) == 6"
    adds = [MUL + append("test_calc.py", test.format(number)) for number in range(2)]
    assert case(PY.plus({"test_slow.py": logs}), FIX + adds[0], adds[1]).run(p) == 0
    assert len((p.script / "runs").read_text()) == 4  # at the start, for each task, and in the audit


def test_asking_again_does_not_get_a_flaky_check_through_but_a_new_run_tries_it_again(p):
    p.plan([f"test -e {p.script}/lucky"], A=makes("A"))
    assert p.run() == 1
    (p.script / "lucky").touch()
    assert p.cli("done").returncode == 1
    assert p.resume() == 0


@pytest.mark.parametrize(
    ("check", "files", "edit", "status"),
    [
        ("sh gen.sh | diff - out.txt", "gen.sh", "echo 1 > out.txt", 1),
        ("sh gen.sh > got; cmp got want.txt", "", "echo 1 > want.txt", 1),
        ("sh gen.sh | diff - out.txt", "out.txt", "echo 1 > out.txt", 0),
        ("sh gen.sh | diff - out.txt", "gen.sh", "echo echo 2 > gen.sh", 0),
    ],
)
def test_what_a_criterion_compares_with_is_protected_unless_the_plan_lists_it(p, check, files, edit, status):
    p.configure(limits="attempts = 1")
    p.commit({"gen.sh": "echo 1\n", "out.txt": "2\n", "want.txt": "2\n"})
    p.plan([check], A={"files": files, "does": edit})
    assert p.run() == status and p.landed() == ([] if status else ["A"])


def test_a_planner_cannot_hand_out_a_criterions_expected_output(p):
    p.configure(limits="attempts = 1")
    p.commit({"got.txt": "1\n", "want.txt": "2\n"})
    p.plan(["diff got.txt want.txt"], A=makes("A"))
    p.on("plan.-.1", """echo '{"tasks": [{"id": "B", "title": "Make them agree", "files": ["want.txt"]}]}'""")
    p.on("build.B", "echo 1 > want.txt")
    assert p.run() == 1 and p.calls("build", "B") and p.landed() == ["A"]
