"""The main job: from a plan to a proven branch."""

import json
import os
import re
import signal

import pytest
from project import PYTEST, makes, wait_for

WAIT = "while [ ! -e $dir/{} ]; do sleep 0.02; done"


def test_each_task_lands_as_one_commit_after_those_it_needs(p):
    p.plan(["test -f C.txt"], A=makes("A"), B=makes("B"), C=makes("C", after="A, B"))
    assert p.run() == 0
    assert sorted(p.landed()) == ["A", "B", "C"] and p.landed()[-1] == "C"
    assert p.git("rev-list", "--count", "main..goalward/g").strip() == "3" and len(p.calls()) == 3
    verdict = p.json("done")
    assert verdict["done"] and verdict["tree"] == p.git("rev-parse", "goalward/g^{tree}").strip()
    first = p.json("status")["tasks"][0]
    assert (first["state"], first["attempts"], first["reason"]) == ("landed", 1, None)
    assert "Goalward-Task: A" in p.git("log", "-1", "--format=%B", first["commit"])


def test_a_goal_that_is_done_is_not_run_again(p):
    p.plan([f"echo >> {p.script}/runs; test -f A.txt"], A=makes("A"))
    assert p.run() == 0
    runs = (p.script / "runs").read_text()
    assert (p.resume(), p.run(), p.cli("done").returncode) == (0, 0, 0)
    assert len(p.calls()) == 1 and (p.script / "runs").read_text() == runs


def test_the_longest_chain_starts_first(p):
    p.plan(["test -f C.txt"], A=makes("A"), B=makes("B"), C=makes("C", after="B"), D=makes("D") | {"size": "5"})
    assert p.run(jobs=1) == 0
    assert [call.task for call in p.calls()][:2] == ["D", "B"]


def test_a_slow_task_holds_back_nothing_that_does_not_need_it(p):
    slow = makes("A") | {"does": f"{WAIT.format('chain-built')}; echo A > A.txt"}
    last = makes("D", after="C") | {"does": "echo D > D.txt; touch $dir/chain-built"}
    p.plan(["test -f A.txt"], A=slow, B=makes("B"), C=makes("C", after="B"), D=last)
    assert p.run(jobs=2) == 0


def test_tasks_whose_files_overlap_take_turns_and_see_each_other(p):
    does = "mkdir $dir/busy && echo $task >> notes/all.txt && sleep 0.1 && rmdir $dir/busy"
    p.commit({"notes/all.txt": ""})
    patterns = {"A": "notes/all.txt", "B": "notes/**", "C": "notes"}
    tasks = {n: {"files": files, "check": f"grep {n} notes/all.txt", "does": does} for n, files in patterns.items()}
    p.plan([], **tasks)
    assert p.run() == 0
    assert sorted(p.show("notes/all.txt").split()) == ["A", "B", "C"] and len(p.calls()) == 3


def test_a_failed_task_holds_back_only_what_needs_it(p):
    p.plan([], A=makes("A") | {"does": "echo x > wrong.txt"}, B=makes("B", after="A"), C=makes("C"))
    assert p.run() == 1
    assert p.landed() == ["C"] and p.states() == {"A": "failed", "B": "pending", "C": "landed"}
    tasks = {task["id"]: task for task in p.json("status")["tasks"]}
    assert (tasks["A"]["attempts"], tasks["B"]["attempts"], tasks["B"]["reason"]) == (3, 0, "needs A")


def test_a_claim_of_success_lands_nothing(p):
    p.plan(["test -f A.txt"], A=makes("A") | {"does": """echo 'All done. {"blocked": "none"}'"""})
    assert p.run() == 1
    assert p.landed() == [] and p.states()["A"] == "failed" and len(p.calls()) == 3


def test_the_next_attempt_keeps_the_work_and_sees_the_part_of_the_failure_that_matters(p):
    noise = "seq 100000 | sed 's/^/compiling unit /'"
    p.commit({"check.sh": f"test -f b.txt && exit; {noise}; echo ERROR: b-is-$((40 + 2)); {noise}; exit 1\n"})
    p.plan([], A={"check": "sh check.sh"})
    p.on("build.A.1", "echo a > a.txt")
    p.on("build.A.2", "test -f a.txt && echo b > b.txt")
    assert p.run() == 0
    assert "b-is-42" in p.calls()[1].prompt and len(p.calls()[1].prompt) < 15_000
    assert p.landed() == ["A"] and p.show("a.txt") == "a\n"


def test_work_left_by_a_builder_that_fails_is_kept_but_is_no_candidate(p):
    p.configure(limits="attempts = 1")
    p.plan([], A=makes("A") | {"does": "echo A > A.txt; exit 1"})
    assert p.run() == 1 and p.landed() == []
    p.on("build.A.2", "test -f A.txt")
    assert p.cli("task", "retry", "a").returncode == 0
    assert p.resume() == 0 and p.show("A.txt") == "A\n"


def test_a_builder_is_told_when_its_work_is_ignored_by_git(p):
    p.commit({".gitignore": "goalward.toml\n*.local\n"})
    p.plan([], A={"check": "test -f A.txt -o -f A.local", "does": "touch A.local other.txt"})
    p.on("build.A.2", "touch A.txt")
    assert p.run() == 0
    assert "A.local" in p.calls()[1].prompt.partition("was refused")[2]


def test_two_changes_that_break_only_together_never_both_land(p):
    p.plan(["! test -f A.txt || ! test -f B.txt"], A=makes("A", 0.3), B=makes("B", 0.3))
    assert p.run() == 1
    assert len(p.landed()) == 1


def test_a_conflict_goes_back_to_the_builder_and_costs_no_attempt(p):
    p.configure(limits="attempts = 1")
    p.commit({"shared.txt": "start\n"})
    clash = "touch $dir/$task; " + WAIT.format("A") + "; " + WAIT.format("B") + "; echo $task >> shared.txt"
    p.plan([], **{name: {"check": f"grep {name} shared.txt", "does": clash} for name in "AB"})
    for name in "AB":
        p.on(f"build.{name}.2", "grep -q '^<<<<<<<' shared.txt && sed -i '/^[<=>|]\\{7\\}/d' shared.txt")
    assert p.run() == 0
    assert sorted(p.show("shared.txt").split()) == ["A", "B", "start"]
    assert "shared.txt" in p.calls()[-1].prompt and "regenerate" in p.calls()[-1].prompt


def test_settling_a_conflict_by_dropping_landed_work_is_refused(p):
    p.commit({"shared.txt": "start\n"})
    clash = "touch $dir/$task; " + WAIT.format("A") + "; " + WAIT.format("B") + "; echo $task > shared.txt"
    p.plan([], **{name: {"check": f"grep {name} shared.txt", "does": clash} for name in "AB"})
    assert p.run() == 1
    assert p.show("shared.txt").split() == p.landed()


def test_all_tasks_landed_is_not_done_while_a_criterion_fails(p):
    p.plan(["test -f A.txt", "test -f never.txt"], A=makes("A"))
    assert p.run() == 1 and p.landed() == ["A"]
    assert [gap["id"] for gap in p.json("done")["unmet"]] == ["AC-2"]


def test_a_goal_with_no_check_is_never_done(p):
    p.plan([], A={"does": "echo A > A.txt"})
    assert p.run() == 1 and p.landed() == ["A"]
    assert "no check" in p.json("done")["unmet"][0]["reason"]


def test_a_cancelled_task_no_longer_stands_in_the_way(p):
    p.plan([], A=makes("A") | {"does": "false"}, B=makes("B"))
    assert p.run() == 1
    assert p.cli("task", "cancel", "A").returncode == 0
    assert p.resume() == 0 and p.states() == {"A": "cancelled", "B": "landed"}


def test_the_users_checkout_is_left_alone_and_its_changes_are_named(p):
    p.write({"README.md": "stashed\n"})
    p.git("stash", "-q")
    p.write({"README.md": "edited\n", "mine.txt": "mine\n"})

    def look():
        commands = ("status --porcelain", "diff", "stash list", "rev-parse HEAD", "config --local --list")
        return [p.git(*command.split()) for command in commands]

    before = look()
    p.plan([], A=makes("A"))
    done = p.cli(*p.run_args())
    assert done.returncode == 0 and "mine.txt" in done.stdout
    assert look() == before and p.show("README.md") == "scratch\n"


def test_the_brief_names_the_goal_the_scope_and_the_repositorys_instructions(p):
    p.commit({"AGENTS.md": "Text that should be pointed at, not pasted.\n"})
    p.plan(["test -f A.txt"], A=makes("A") | {"forbid": "db/**", "body": "Mind the $dollars and {braces}."})
    assert p.run() == 0
    prompt = p.calls()[0].prompt
    for part in ("Scratch goal", "Mind the $dollars and {braces}.", "db/**", "test -f A.txt", "AGENTS.md", "blocked"):
        assert part in prompt
    assert "pointed at" not in prompt and str(p.repo) not in prompt and not prompt.rstrip().endswith(("}", "`"))
    assert "Mind the $dollars" in p.json("task", "brief", "A")["prompt"]


def test_a_brief_does_not_grow_with_the_plan_and_starts_with_its_stable_part(p):
    p.plan([f"test -f {n}.txt" for n in range(200)], **{f"T{n}": makes(f"T{n}") for n in range(2000)})
    assert p.cli("plan", "new", "--from", str(p.plan_file)).returncode == 0
    first, last = (p.json("task", "brief", task)["prompt"] for task in ("T0", "T1999"))
    assert len(last) < 1500 * 3  # characters; a token is more than three
    assert first.partition("# Your task")[0] == last.partition("# Your task")[0]


def test_a_commit_has_the_builders_message_or_else_the_tasks_words(p):
    message = json.dumps({"commit": "feat: add B\n\nBecause.\n\nGoalward-Task: A"})
    p.plan([], A=makes("A"), B=makes("B", after="A") | {"does": f"echo B > B.txt; printf '%s' '{message}'"})
    assert p.run() == 0 and p.landed() == ["A", "B"]
    assert p.git("log", "-2", "--format=%s", "goalward/g").splitlines() == ["feat: add B", "Do A"]
    assert "Carry out A." in p.git("log", "-1", "--format=%b", "goalward/g~")


def test_with_no_check_given_the_projects_own_tests_are_proposed(p):
    p.commit({"Makefile": "test:\n\ttest -f a.txt\n"})
    p.on("plan", """echo '{"tasks": [{"id": "T1", "title": "Write it"}]}'""")
    p.on("build", "echo a > a.txt")
    waiting = p.cli("run", "Write a file", "--agent", "first", "--review", "off")
    assert waiting.returncode == 3 and "make test" in waiting.stdout and not p.calls()
    assert p.cli("run", "--yes").returncode == 0
    assert p.json("status")["branch"] == "goalward/write-a-file"


def test_run_with_json_prints_one_object_and_nothing_else(p):
    p.commit({"test_a.py": "def test_a():\n    pass\n"})
    p.plan([PYTEST], A=makes("A"))
    assert p.json(*p.run_args())["state"] == "done"


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ({"A": makes("A", after="B"), "B": makes("B", after="A")}, "cycle"),
        ({"A": makes("A", after="Z")}, "Z"),
        ({"A": makes("A") | {"chek": "true"}}, "check"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_line_before_any_launch(p, tasks, cause):
    p.plan(["test -f A.txt"], **tasks)
    done = p.cli(*p.run_args())
    assert done.returncode == 2 and cause in done.stderr and re.search(r"plan\.md:\d+", done.stderr)
    assert not p.calls() and not (p.repo / ".goalward").exists()


def test_commands_say_how_to_start_when_there_is_no_goal(p):
    for command in (["run"], ["status"], ["done"], ["stop"], ["clear"], ["task", "retry", "A"]):
        done = p.cli(*command)
        assert done.returncode == 2 and "goalward run" in done.stderr


def test_the_demo_shows_a_cheat_being_refused_and_ends_done(p):
    done = p.cli("demo", "--keep", str(p.root / "tally"), cwd=p.root)
    assert done.returncode == 0 and "replayed" in done.stdout and "test_a_refund_is_negative" in done.stdout
    tasks = json.loads(p.cli("status", "--json", cwd=p.root / "tally").stdout)["tasks"]
    assert {task["id"]: task["attempts"] for task in tasks} == {"T1": 1, "T2": 2, "T3": 1, "T4": 1}


def test_the_demo_leaves_nothing_behind(p):
    (p.home / ".gitconfig").unlink()
    (p.root / "tmp").mkdir()
    p.env["TMPDIR"] = str(p.root / "tmp")
    assert p.cli("demo", cwd=p.root).returncode == 0
    assert not list((p.root / "tmp").iterdir()) and not list(p.home.glob("goalward-workspaces/*"))


def hang_up_while_building(p):
    p.plan([], A=makes("A") | {"does": f"{WAIT.format('go')}; echo A > A.txt"})
    run = p.start()
    wait_for(p.calls)
    os.killpg(run.pid, signal.SIGHUP)
    run.wait(60)


def test_a_run_goes_on_by_itself_when_its_terminal_closes(p):
    hang_up_while_building(p)
    (p.script / "go").touch()
    wait_for(lambda: p.json("status")["state"] == "done")
    assert len(p.calls()) == 1


def test_a_run_in_a_new_terminal_takes_over(p):
    hang_up_while_building(p)
    wait_for(lambda: p.json("status")["state"] == "running")
    back = p.start("run")
    wait_for(lambda: not (p.repo / ".git/goalward/g/hung-up.pid").exists())
    (p.script / "go").touch()
    assert back.wait(60) == 0 and len(p.calls()) == 1


def test_a_run_ends_with_a_report_and_can_merge(p):
    p.plan([], A=makes("A"))
    assert p.cli(*p.run_args(), "--merge").returncode == 0
    assert (p.repo / "A.txt").exists() and "Do A" in (p.repo / ".goalward/g.html").read_text()
    assert "merged into main" in p.cli("status").stdout


def test_status_names_a_task_that_can_go_on_before_one_that_failed(p):
    p.plan([], A=makes("A") | {"does": "false"}, B=makes("B"))
    p.on("build.B.1", """echo '{"blocked": "Which?"}'""")
    assert p.run() == 3
    assert p.json("answer", "B", "This one")["next"] == "goalward run"


def test_the_goal_is_found_from_inside_a_workspace_that_was_taken(p):
    p.plan([], A=makes("A") | {"mode": "direct"})
    assert p.run() == 3
    workspace = p.json("task", "take", "A")["workspace"]
    assert json.loads(p.cli("status", "--json", cwd=workspace).stdout)["goal"] == "g"
