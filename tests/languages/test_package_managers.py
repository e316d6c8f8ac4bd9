"""Detected set-up with the real tools, each of which fetches one small package from its registry."""

import json
import shutil

import pytest
from checkouts import Copies, commit, git, write

pytestmark = pytest.mark.soak
PYPROJECT = """
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["six"]
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""


def locked_copies(tmp_path, files, lock):
    if not shutil.which(lock.split()[0]):
        pytest.skip(f"{lock.split()[0]} is not on PATH")
    copies = Copies(tmp_path, files)
    copies.user(lock)
    commit(copies.checkout, {})
    git(copies.workspace, "pull", "-q")
    return copies


@pytest.mark.parametrize("lock", ["uv lock", "poetry lock", "pdm lock", "python3 --version"])
def test_python_set_up_changes_neither_the_tree_nor_the_users_environment(tmp_path, lock):
    files = {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": "", "poetry.toml": "[virtualenvs]\nin-project = true"}
    copies = locked_copies(tmp_path, files | {".gitignore": ".venv\n.pdm-python\n__pycache__"}, lock)
    copies.activate(venv := tmp_path / "env")
    del copies.env["PIP_NO_INDEX"]
    before = sorted(venv.rglob("*"))
    write(copies.workspace, {"src/shop/__init__.py": "WHO = 'job'"})
    for _ in range(2):
        copies.set_up()
        for python in ("python", venv / "bin/python"):
            assert copies.job(f"{python} -c 'import pytest, shop, six; print(shop.WHO)'") == "job"
    assert git(copies.workspace, "status", "--porcelain") == "M src/shop/__init__.py"
    assert sorted(venv.rglob("*")) == before


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn", "bun"])
def test_node_set_up_installs_a_workspace_and_changes_nothing(tmp_path, tool):
    files = {
        "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
        "packages/a/package.json": json.dumps({"name": "a", "version": "1.0.0", "dependencies": {"is-number": "7"}}),
    }
    if tool == "pnpm":
        files["pnpm-workspace.yaml"] = "packages: ['packages/*']"
    copies = locked_copies(tmp_path, files, f"{tool} install")
    copies.set_up()
    assert copies.job("cd packages/a && node -p 'require(\"is-number\")(1)'") == "true"
    assert git(copies.workspace, "status", "--porcelain") == ""


@pytest.mark.parametrize("tool", ["uv", "poetry", "pdm"])
def test_a_dependency_that_the_lock_file_drops_is_gone_though_the_user_still_has_it(tmp_path, tool):
    files = {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": "", ".gitignore": ".venv\n.pdm-python"}
    copies = locked_copies(tmp_path, files, f"{tool} lock")
    copies.user("python3 -m venv .venv && .venv/bin/pip install -q six iniconfig")
    copies.env["PATH"] = f"{copies.checkout}/.venv/bin:{copies.env['PATH']}"
    found = 'python -c \'from importlib.util import find_spec as f; print(bool(f("six")), bool(f("iniconfig")))\''
    copies.set_up()
    assert copies.job(found) == "True True"
    write(copies.workspace, {"pyproject.toml": PYPROJECT.replace('"six"', '"idna"')})
    copies.job(f"{tool} lock")
    assert "iniconfig" not in copies.set_up()  # the tool must not try to remove what is the user's
    assert copies.job(found) == "False True"
    assert copies.user(found) == "True True"


def test_uv_installs_a_test_group_that_is_not_among_its_defaults(tmp_path):
    files = {"pyproject.toml": PYPROJECT + '[dependency-groups]\ntest = ["cowsay"]', "src/shop/__init__.py": ""}
    copies = locked_copies(tmp_path, files, "uv lock")
    copies.set_up()
    assert copies.job("python -c 'import cowsay; print(cowsay.__name__)'") == "cowsay"


def test_a_dropped_dependency_stays_for_a_tool_that_the_user_added(tmp_path):
    copies = locked_copies(tmp_path, {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": ""}, "uv lock")
    copies.user("uv sync && uv pip install html5lib")
    copies.env["PATH"] = f"{copies.checkout}/.venv/bin:{copies.env['PATH']}"
    copies.job("uv remove --no-sync six")
    copies.set_up()
    assert copies.job("python -c 'import html5lib, six; print(six.__name__)'") == "six"


def test_a_dropped_dependency_is_gone_though_it_stays_locked_for_another_group(tmp_path):
    files = {"pyproject.toml": PYPROJECT + '[dependency-groups]\ndocs = ["html5lib"]', "src/shop/__init__.py": ""}
    copies = locked_copies(tmp_path, files, "uv lock")
    copies.user("uv sync")
    copies.env["PATH"] = f"{copies.checkout}/.venv/bin:{copies.env['PATH']}"
    copies.job("uv remove --no-sync six")
    copies.set_up()
    assert "No module named 'six'" in copies.job("! python -c 'import six' 2>&1")
