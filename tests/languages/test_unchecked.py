"""Work neither lands nor counts as done because a check was kept from judging it."""

import os

import pytest
from project import PYTEST, makes

PACKAGE = {"package.json": '{"packageManager": "pnpm@10.1.0", "devDependencies": {"left": "1"}}'}
OLD = "def test_known_bad():\n    assert False\ndef test_good():\n    pass\n"


def install_pnpm(p, script):
    (p.root / "pnpm").write_text(f"#!/bin/sh\n{script}\n")
    (p.root / "pnpm").chmod(0o755)
    p.env["PATH"] = f"{p.root}{os.pathsep}{p.env['PATH']}"


@pytest.mark.parametrize("own_check", ["", "test -f A.txt"])
def test_nothing_lands_while_a_failed_set_up_keeps_the_suite_from_running(p, own_check):
    install_pnpm(p, "echo 'ERROR the store is broken' >&2; exit 1")
    p.commit(PACKAGE)
    p.configure(limits="attempts = 1")
    p.plan(["pnpm test"], A=makes("A") | {"check": own_check})
    assert p.run() == 1 and p.landed() == []
    assert "the store is broken" in p.json("status")["reason"]


def test_a_task_may_mend_the_detected_set_up(p):
    install_pnpm(p, "grep -q right package.json || { echo 'ERROR in package.json'; exit 1; }")
    p.commit(PACKAGE)
    p.plan(["pnpm test"], A={"files": "package.json", "does": "sed -i s/left/right/ package.json"})
    assert p.run() == 0


def test_nothing_lands_while_the_runner_of_the_projects_tests_is_missing(p):
    p.commit({"a.test.js": ""})
    p.configure(limits="attempts = 1")
    p.plan(["PATH=/nowhere vitest run"], A=makes("A") | {"check": ""})
    assert p.run() == 2 and p.landed() == []


def test_an_excepted_test_hides_nothing_that_fails_after_it(p):
    p.commit({"test_old.py": OLD, "check.sh": f"set -e\n{PYTEST}\ntest ! -f A.txt\n"})
    p.configure(limits="attempts = 1")
    p.plan(["sh check.sh"], A=makes("A"))
    p.plan_file.write_text(p.plan_file.read_text().replace("\n\n## Tasks", "\n- except: test_known_bad\n\n## Tasks"))
    assert p.run() == 1 and p.calls() and p.landed() == []


def test_a_failing_test_fails_its_check_behind_a_pipe(p):
    p.commit({"test_old.py": OLD})
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A") | {"check": f"{PYTEST} | grep -v warning"})
    assert p.run() == 1 and p.landed() == []


def test_a_secret_is_refused_however_many_remarks_come_first(p):
    todos = 'for f in $(seq 6); do seq -f "# TODO: item $f-%g" 20 > a$f.py; done'
    token = "printf 'TOKEN = \"ghp_%s\"\\n' aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1C > z.py"
    p.configure(limits="attempts = 1")
    p.plan(["test -f z.py"], A={"does": f"{todos}; {token}"})
    assert p.run() == 1 and p.calls() and p.landed() == []
