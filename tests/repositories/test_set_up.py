import json
import subprocess
import sys
from collections import Counter

import pytest
from project import makes

PACKAGE = '[project]\nname = "shop"\nversion = "1"\n'


def set_ups(p):
    return [tuple(line.split()) for line in (p.script / "set-ups").read_text().splitlines()]


def test_set_up_runs_once_for_each_workspace_and_lock_file_and_its_files_never_land(p):
    p.commit({"uv.lock": "one\n"})
    p.configure(f"setup = 'mkdir -p deps && cp uv.lock deps/ && echo $PWD $(cat uv.lock) >> {p.script}/set-ups'")
    lock = {"after": "B", "files": "uv.lock", "does": "echo two > uv.lock", "check": "grep two deps/uv.lock"}
    p.plan(["cmp uv.lock deps/uv.lock"], A=makes("A"), B=makes("B", after="A"), L=lock, C=makes("C") | {"after": "L"})
    assert p.run(jobs=1) == 0
    assert {lock for _, lock in set_ups(p)} == {"one", "two"} and "deps" not in p.git("ls-tree", "goalward/g")
    assert max(Counter(line for line in set_ups(p) if "agent" in line[0]).values()) == 1


def test_a_set_up_that_fails_is_named_and_not_repeated_for_every_check(p):
    p.configure(
        f"setup = 'echo $PWD >> {p.script}/set-ups; echo error: no such package; exit 1'\ncheck_jobs = 1",
        "attempts = 1",
    )
    p.plan([f"test -f {number}" for number in range(12)], A=makes("A"))
    assert p.run() == 1
    assert "no such package" in p.json("status")["tasks"][0]["reason"] and "no such package" in p.calls()[0].prompt
    assert len(set_ups(p)) <= 6


def test_only_a_builder_is_asked_to_mend_a_failing_set_up(p):
    p.commit({"package.json": '{"dependencies": {"a": "1"}}', "bin/npm": "echo 'error: it is offline.'; exit 1"})
    (p.repo / "bin/npm").chmod(0o755)
    p.commit({})
    p.env["PATH"] = f"{p.repo}/bin:{p.env['PATH']}"
    p.plan(["test -d node_modules"], A=makes("A"))
    assert "it is offline; mend that" in p.cli(*p.run_args(review="standard")).stdout
    built, reviewed = p.calls()[0].prompt, p.calls("review")[0].prompt
    assert "put it right first" in built
    assert "it is offline" in reviewed and "put it right first" not in reviewed


def test_a_run_says_once_that_it_sets_up_and_that_this_failed_and_a_later_pass_is_not_flaky(p):
    p.configure(f"setup = 'test -f {p.script}/online || (echo error: offline; exit 1)'")
    p.plan(["true"], A={"does": "touch A.txt"})
    said = p.cli(*p.run_args()).stdout
    assert said.count("· setting up each workspace") == said.count("· the set-up failed: error: offline") == 1
    (p.script / "online").touch()
    again = p.cli("run")
    assert again.returncode == 0 and "flaky" not in again.stdout


def test_nothing_lands_while_the_set_up_fails_and_the_checks_guard_again_once_it_works(p):
    p.configure(f"setup = 'test -f {p.script}/online'", "attempts = 1")
    p.plan(["test ! -f broken"], A={"does": "touch A.txt"}, B={"after": "A", "does": "touch broken"})
    assert p.run() == 1 and p.landed() == [] and not p.calls("plan")
    assert "the set-up failed" in p.json("status")["reason"]
    (p.script / "online").touch()
    assert p.resume() == 1 and p.landed() == ["A"]


def test_a_task_can_put_a_failing_set_up_right(p):
    p.commit({"prepare.sh": "test -f A.txt\n"})
    p.configure("setup = 'sh prepare.sh'")
    p.plan(["test -f README.md", "test -f .gitignore", "test -f A.txt"], A=makes("A"))
    assert p.run() == 0 and len(p.calls()) == 1


@pytest.mark.needs("npm")
@pytest.mark.parametrize("folder", [".", "packages/web"])
def test_set_up_is_detected_when_the_first_task_creates_the_project(p, folder):
    manifest = json.dumps({"name": "web", "dependencies": {"greeting": "file:greeting"}})
    create = f"""mkdir -p {folder}/greeting && cd {folder} && echo '{manifest}' > package.json
        echo '{{"name": "greeting", "version": "1.0.0"}}' > greeting/package.json
        echo 'exports.word = 1' > greeting/index.js"""
    check = f"""cd {folder} && node -e 'require("greeting")'"""
    p.env |= {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false"}
    p.plan([check], A={"does": create}, B=makes("B", after="A") | {"does": f"({check}) && touch B.txt"})
    assert p.run() == 0 and len(p.calls()) == 2
    assert "node_modules" not in p.git("ls-tree", "-r", "goalward/g")


def test_copied_files_reach_every_job_and_neither_land_nor_leak(p):
    p.write({".env": "API_KEY=Zq81-hush-hush-77\n", "certs/dev.pem": "pem\n", ".git/info/exclude": ".env\ncerts\n"})
    p.configure('copy = [".env", "certs"]\nsetup = "test -f .env && echo default > .env"')
    p.plan(["grep hush .env && test -f certs/dev.pem"], A=makes("A") | {"check": "cat .env; test -f A.txt"})
    p.on("build.A.1", "cat .env; cp .env backup; touch other; git add -f .env certs; git commit -qm all")
    assert p.run() == 0
    assert p.git("diff", "--name-only", "main", "goalward/g").split() == ["A.txt", "other"]
    stored = [path.read_bytes() for path in (p.repo / ".git/goalward").rglob("*") if path.is_file()]
    assert not any(b"Zq81-hush" in data for data in stored) and "API_KEY=[masked]" in p.calls()[1].prompt


def test_checks_test_the_workspaces_code_and_not_the_users_editable_install(p):
    p.commit({"pyproject.toml": PACKAGE, "src/shop/__init__.py": "VALUE = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", p.root / "venv"], check=True)
    (next(p.root.glob("venv/lib/*/site-packages")) / "__editable__.shop-1.pth").write_text(f"{p.repo}/src\n")
    p.configure("setup = ''")
    check = f"{p.root}/venv/bin/python -c 'import shop; assert shop.VALUE == 2'"
    p.plan([check], A={"does": "echo 'VALUE = 2' > src/shop/__init__.py"})
    assert p.run() == 0


SOURCE = """#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast", "one"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&definition); }
"""


@pytest.mark.needs("cc")
def test_a_compiled_extension_is_built_again_when_its_source_changes(p):
    setup = "from setuptools import *\nsetup(name='fast', ext_modules=[Extension('fast', ['fast.c'])])"
    p.commit({"setup.py": setup, "fast.c": SOURCE})
    p.env |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    p.configure("check_jobs = 1", "attempts = 1")
    p.plan(["python -c 'import fast; assert fast.__doc__ == \"one\"'"], A={"does": "sed -i s/one/two/ fast.c"})
    assert p.run() == 1 and not p.landed()
    assert "AC-1" in p.json("status")["tasks"][0]["reason"]


@pytest.mark.parametrize(
    ("setup", "does", "check"),
    [
        ("cp src/* out/", "touch src/new.txt", "test -f out/new.txt"),
        ("cp -r src/. out", "echo page > src/new.md", "test -f out/new.md"),
        ("cp src/*.css out/ || true", "touch src/new.css", "test -f out/new.css"),  # at first it makes nothing
        ("cp -r src/. out", "rm src/old.sh", "test ! -f out/old.sh"),
    ],
)
def test_what_a_set_up_builds_follows_every_change_of_the_tree(p, setup, does, check):
    p.commit({"src/old.sh": "old\n", "src/kept.sh": "kept\n", ".gitignore": "goalward.toml\nout/\n"})
    p.configure(f"setup = 'mkdir -p out; {setup}'\ncheck_jobs = 1", "attempts = 1")
    p.plan([check], A={"files": "src/*", "does": does, "check": check})
    assert p.run(jobs=1) == 0
