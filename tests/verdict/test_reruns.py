"""Checks whose outcome does not follow from the tree alone: flaky ones, clashes, and a machine that was mended."""

import json
from pathlib import Path

import pytest
from project import PYTEST, makes


def sometimes(p):
    """Fails on its first two runs and on every fourth, once A.txt is there."""
    runs = f"$(wc -l < {p.script}/runs)"
    return f"test -f A.txt && echo >> {p.script}/runs && test {runs} -gt 2 && test $(({runs} % 4)) != 0"


def passed_at_the_start(p):
    proof = json.loads(Path(p.json("done")["proof"]).read_text())
    return proof["checks"][0]["before"]["passed"]


def test_repeating_run_does_not_get_a_flaky_criterion_through(p):
    p.plan([sometimes(p)], A=makes("A"))
    p.plan_file.write_text(p.plan_file.read_text().replace("\n\n## Tasks", "\n- when: final\n\n## Tasks"))
    assert [p.run(), *(p.resume() for _ in range(4)), p.cli("done").returncode] == [1] * 6


def test_replanning_does_not_get_a_flaky_criterion_through(p):
    on_every_other_run = f"test -f A.txt && ! mkdir {p.script}/odd 2>/dev/null && rmdir {p.script}/odd"
    p.plan([on_every_other_run], A={"does": "touch A.txt"})
    p.plan_file.write_text(p.plan_file.read_text().replace("\n\n## Tasks", "\n- when: final\n\n## Tasks"))
    p.on("plan.-.1", """echo '{"tasks": [{"id": "B", "title": "Try something"}]}'""")
    p.on("build.B", "touch B.txt")
    assert p.run() == 1 and p.landed() == ["A", "B"]


def test_repeating_merge_does_not_get_a_flaky_combination_through(p):
    p.plan([f"test ! -f theirs.txt || ({sometimes(p)})"], A=makes("A"))
    assert p.run() == 0
    p.commit({"theirs.txt": ""})
    assert [p.cli("merge").returncode for _ in range(5)] == [1] * 5


def test_a_check_that_was_caught_being_flaky_is_not_fixed_by_a_lucky_pass_on_the_next_attempt(p):
    p.configure("check_jobs = 8", "attempts = 2")
    runs = f"$(wc -l < {p.script}/runs)"
    check = f"test -f A.txt && sleep 0.3 && echo >> {p.script}/runs && test $(({runs} % 6)) != 1"
    p.plan([f"until test -f {p.script}/runs; do sleep 0.1; done"], A={"check": check, "does": "echo $n > A.txt"})
    assert p.run() == 1 and len(p.calls()) == 2 and not p.landed()


def test_work_that_failed_while_a_service_was_down_lands_once_it_is_up(p):
    p.configure(limits="attempts = 1")
    p.plan([f"test -f {p.script}/up"], A=makes("A") | {"check": f"test -f {p.script}/up && test -f A.txt"})
    assert p.run() == 1
    (p.script / "up").touch()
    p.on("build.A", "test -f A.txt")
    p.cli("task", "retry", "A")
    assert p.resume() == 0 and p.landed() == ["A"] and passed_at_the_start(p)


def test_a_failure_during_an_outage_does_not_hide_a_later_regression(p):
    p.configure(limits="attempts = 1")
    p.plan([f"test -f {p.script}/up && test ! -f broken"], A=makes("A"), B={"after": "A", "does": "false"})
    assert p.run() == 1 and p.landed() == ["A"]
    (p.script / "up").touch()
    p.on("build.B", "touch broken")
    p.cli("task", "retry", "B")
    assert p.resume() == 1 and p.landed() == ["A"]


def test_a_clash_that_looks_like_the_parents_failure_is_blamed_on_nobody(p):
    p.configure("check_jobs = 8", "attempts = 1")
    lock = f"mkdir {p.script}/lock 2>/dev/null && sleep 1 && rmdir {p.script}/lock"
    p.plan([], **{name: makes(name) | {"check": f"test -f {name}.txt && {lock}"} for name in "AB"})
    ran = p.cli(*p.run_args())
    assert ran.returncode == 0 and len(p.calls()) == 2 and "'s check is flaky" in ran.stdout


def test_the_baseline_is_taken_again_when_the_set_up_changes(p):
    p.commit({".gitignore": "goalward.toml\nready\n"})
    p.plan(["test -f ready || test -f A.txt"], A=makes("A"))
    assert p.run() == 0 and not passed_at_the_start(p)
    p.configure('setup = "touch ready"')
    p.cli("plan", "add", "More")
    p.on("build", "touch more")
    assert p.resume() == 0 and passed_at_the_start(p)


def test_the_baseline_is_taken_again_on_a_new_base(p):
    p.plan(["test -f theirs.txt || test -f A.txt"], A=makes("A"))
    assert p.run() == 0
    p.commit({"theirs.txt": ""})
    p.git("rebase", "-q", "main", "goalward/g")
    p.git("switch", "-q", "main")
    assert p.resume() == 0 and passed_at_the_start(p)


def test_a_new_set_up_reopens_a_done_goal(p):
    p.commit({".gitignore": "goalward.toml\nbroken\n"})
    p.plan(["test ! -f broken"], A=makes("A"))
    assert p.run() == 0
    p.configure('setup = "touch broken"')
    assert not p.json("done")["done"]
    p.configure('setup = "rm -f broken"')
    assert p.resume() == 0 and len(p.calls()) == 1


def counted(p, name, assertion):
    """A test that knows, as `runs`, how often it has run."""
    return (
        f"def test_{name}():\n"
        f"    print(file=open('{p.script}/{name}', 'a'), flush=True)\n"
        f"    runs = len(open('{p.script}/{name}').read())\n"
        f"    assert {assertion}\n"
    )


def runs_of(p, name):
    return len((p.script / name).read_text())


@pytest.mark.parametrize(("assertion", "status"), [("runs % 2", 1), ("runs", 0)])
def test_a_new_test_has_to_pass_three_narrowed_runs(p, assertion, status):
    p.configure(limits="attempts = 1")
    p.commit({"test_slow.py": counted(p, "slow", "runs")})
    (p.script / "new.py").write_text(counted(p, "new", assertion))
    p.plan([PYTEST], A={"does": 'cp "$dir/new.py" test_new.py'})
    assert p.run() == status
    assert runs_of(p, "new") == 3 and runs_of(p, "slow") == 2


def test_a_test_that_an_earlier_goal_found_flaky_costs_no_run_of_the_suite(p):
    p.commit({"test_it.py": counted(p, "slow", "runs") + counted(p, "luck", "runs not in (2, 5, 6)")})
    p.plan([PYTEST], A=makes("A"))
    assert p.run() == 0 and runs_of(p, "luck") == 4
    (p.script / "slow").unlink()
    assert p.cli("clear", "-g", "g").returncode == 0
    p.git("branch", "-D", "goalward/g")
    ran = p.cli(*p.run_args())
    assert ran.returncode == 0 and "failing test" not in ran.stdout + ran.stderr
    assert runs_of(p, "slow") == 2 and passed_at_the_start(p)


def test_a_new_row_in_a_table_of_cases_removes_no_test(p):
    table = 'import pytest\n@pytest.mark.parametrize("items, total", [\n    ([1], 1),\n    ([1, 2], 3),\n])\n'
    p.commit({"test_sum.py": table + "def test_sum(items, total):\n    assert sum(items) == total\n"})
    p.plan([PYTEST], A={"does": "sed -i '3a\\    ([2], 2),' test_sum.py"})
    assert p.run() == 0
