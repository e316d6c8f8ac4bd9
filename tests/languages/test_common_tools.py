"""Tools that keep environments, drop variables or go by the folder, in a workspace and in the sandbox."""

import json
import os
import shutil

import pytest
from checkouts import Copies, commit, setup_of, write

from goalward.jobs.environment import job_environment
from goalward.jobs.places import caches

PYTHON = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n'
    '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
    "tox.ini": "[testenv]\ndeps = pytest\ncommands = pytest",
    "noxfile.py": 'import nox\n@nox.session\ndef tests(s):\n    s.install(".", "pytest")\n    s.run("pytest")\n',
    "src/shop/__init__.py": "A = 1\n",
    "tests/test_a.py": "import shop\ndef test_a(): assert shop.A == 2\ndef test_b(): pass\n",
}
BUN = {
    "package.json": json.dumps({"scripts": {"test": "bun test"}}),
    "shop.ts": "export const A = 1\n",
    "a.test.ts": 'import {test, expect} from "bun:test"\nimport {A} from "./shop"\n'
    'test("a", () => expect(A).toBe(2))\ntest("b", () => {})\n',
}
MISE = BUN | {"mise.toml": '[env]\nWHO = "me"\n[tasks.test]\nrun = "test $WHO = me && bun test"\n'}


@pytest.mark.soak
@pytest.mark.parametrize(
    ("check", "files", "source"),
    [
        ("tox -e py", PYTHON, "src/shop/__init__.py"),
        ("nox", PYTHON, "src/shop/__init__.py"),
        ("hatch test", PYTHON, "src/shop/__init__.py"),
        ("bun run test", BUN, "shop.ts"),
        ("mise run test", MISE, "shop.ts"),
    ],
)
def test_the_real_tool_runs_each_trees_own_code_and_reports_each_test(p, check, files, source):
    if not shutil.which(check.split()[0]):
        pytest.skip(f"{check.split()[0]} is not on PATH")
    p.env |= {name: value for name, value in os.environ.items() if "CERT" in name or name.endswith("_CA_BUNDLE")}
    p.commit(files)
    p.plan([check], A={"files": source, "does": f"sed -i.old s/1/2/ {source} && rm {source}.old"})
    done = p.cli(*p.run_args())
    assert done.returncode == 0 and "fails at the start" in done.stdout and "passed, 2 tests" in done.stdout


def test_tests_are_reported_from_behind_a_tox_that_drops_every_variable(p):
    tox = "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, '-m', 'unittest'], env={}))\n"
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
    p.commit({"tox/__init__.py": "", "tox/__main__.py": tox, "test_a.py": test})
    p.plan(["python3 -m tox"], A={"files": "A.txt", "does": "echo A > A.txt"})
    assert "passed, 1 test" in p.cli(*p.run_args()).stdout


def test_each_workspace_has_its_own_hatch_environments_and_is_trusted_by_mise(tmp_path):
    users = {"HOME": str(tmp_path), "HATCH_DATA_DIR": "/shared", "MISE_TRUSTED_CONFIG_PATHS": "/mine"}
    env = job_environment(users, tmp_path / "repo", tmp_path / "copy")
    assert env["HATCH_DATA_DIR"].startswith(f"{tmp_path}/copy/") and os.path.isfile(env["HATCH_CONFIG"])
    assert env["MISE_TRUSTED_CONFIG_PATHS"] == f"/mine:{tmp_path}/copy"
    write(tmp_path, {".config/hatch/config.toml": "mode = 'local'"})
    assert "HATCH_CONFIG" not in job_environment(users, tmp_path / "repo", tmp_path / "copy")


def test_versions_that_the_workspace_would_not_find_come_along(tmp_path):
    write(
        tmp_path, {"code/.tool-versions": "nodejs 20.1.0\nruby 3.3.0", "code/repo/.tool-versions": "nodejs 22.1.0 # a"}
    )
    env = job_environment({}, tmp_path / "code/repo", tmp_path / "copy")
    assert (env["ASDF_NODEJS_VERSION"], env["MISE_RUBY_VERSION"]) == ("22.1.0", "3.3.0")
    write(tmp_path, {"copy/.tool-versions": "nodejs 24.0.0"})
    assert "ASDF_NODEJS_VERSION" not in job_environment({}, tmp_path / "code/repo", tmp_path / "copy")


@pytest.mark.parametrize(
    ("pinned", "programs", "uses_corepack"),
    [
        ("pnpm@10.1.0", ["corepack"], True),
        ("pnpm@10.1.0", ["corepack", "pnpm"], False),
        ("yarn@4.5.3", ["corepack", "yarn"], True),
        ("yarn@1.22.22", ["corepack", "yarn"], False),
        ("pnpm@10.1.0", [], False),
    ],
)
def test_corepack_supplies_a_pinned_manager_that_nothing_else_can(
    tmp_path, monkeypatch, pinned, programs, uses_corepack
):
    for name in programs:
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    setup = setup_of({"package.json": json.dumps({"packageManager": pinned, "dependencies": {"a": "1"}})})
    assert ("corepack enable" in setup.command) == uses_corepack


def test_pnpm_may_fetch_the_pinned_version_of_itself(tmp_path):
    (tools := tmp_path / "pnpm/.tools").mkdir(parents=True)
    assert str(tools) in caches({"HOME": str(tmp_path), "PNPM_HOME": str(tools.parent), "PATH": str(tools.parent)})


def test_pnpm_keeps_its_store_where_jobs_may_write_and_not_in_the_workspace(tmp_path):
    commit(tmp_path / "repo", {"pnpm-lock.yaml": ""})
    users = {"HOME": str(tmp_path / "home"), "PATH": str(tmp_path / "bin")}
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pnpm").touch(0o755)
    assert job_environment(users, tmp_path / "repo", tmp_path / "copy")["npm_config_store_dir"] in caches(users)


@pytest.mark.soak
def test_a_package_that_asks_for_its_own_version_is_installed(tmp_path):
    code = "from importlib.metadata import version\nprint(version('shop'))\n"
    copies = Copies(tmp_path, PYTHON | {"src/shop/__init__.py": code})
    copies.set_up()
    assert copies.job("python -c 'import shop'") == "1"
