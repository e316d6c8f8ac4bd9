import json
import shutil

import pytest
from checkouts import Copies, commit, setup_of, write

from goalward.projects import propose_checks

NEEDS = json.dumps({"dependencies": {"left-pad": "1"}})
TESTED = json.dumps({"scripts": {"test": "jest", "lint": "eslint ."}})


def pyproject(name, *dependencies):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps(dependencies)}\n'


@pytest.mark.parametrize(
    "files",
    [
        {"script.py": ""},
        {"pyproject.toml": pyproject("shop")},
        {"setup.py": "setup(name='shop', install_requires=[])"},
        {"requirements.txt": "# none yet\n\n"},
        {"package.json": TESTED, "package-lock.json": "{}"},
        {"go.mod": "module shop", "Cargo.toml": "", "Makefile": ""},
        {f"{folder}/package.json": NEEDS for folder in ("examples/a", "tests/app", "vendor/b", "a/node_modules/c")},
        {"package.json": "{broken", "a/package.json": "[]", "pyproject.toml": "project = 3", "b/pyproject.toml": "="},
    ],
)
def test_there_is_no_set_up_where_there_is_nothing_to_install(files):
    assert setup_of(files).command == ""


def test_pytest_is_installed_for_its_settings_only_if_the_user_lacks_it(tmp_path, monkeypatch):
    files = {"pyproject.toml": "[tool.pytest.ini_options]"}
    monkeypatch.setenv("PATH", str(tmp_path))
    assert setup_of(files).command == "python3 -m goalward_venv pytest"
    (tmp_path / "pytest").touch(0o755)
    assert setup_of(files).command == ""


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "npm install --no-save"),
        ({"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        ({"pnpm-workspace.yaml": ""}, "--no-lockfile"),
        ({"yarn.lock": ""}, "yarn install --pure-lockfile"),
        ({"yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable"),
        ({"bun.lock": ""}, "bun install --no-save"),
    ],
)
def test_the_lock_file_chooses_the_package_manager(files, command):
    assert command in setup_of({"package.json": NEEDS, **files}).command


@pytest.mark.parametrize(
    "root",
    [
        {"package.json": '{"workspaces": ["./packages/*"]}'},
        {"package.json": "{}", "pnpm-workspace.yaml": "packages:\n  - 'packages/*'"},
    ],
)
def test_a_workspace_is_installed_once_and_a_package_outside_it_by_itself(root):
    command = setup_of({**root, "packages/a/package.json": NEEDS, "my site/package.json": NEEDS}).command
    assert command.count(" install") == 2
    assert "cd './my site'" in command


def test_a_sibling_package_comes_from_the_tree_and_never_from_a_registry():
    files = {
        "api/pyproject.toml": pyproject("api", "Acme.Core>=1", "httpx"),
        "core/pyproject.toml": pyproject("acme-core"),
    }
    assert setup_of(files).command == "python3 -m goalward_venv -e ./core httpx"


def test_a_requirement_cannot_become_an_option_or_a_command():
    command = setup_of({"pyproject.toml": pyproject("shop", "--target=/usr", "a; touch x")}).command
    assert command == "python3 -m goalward_venv 'a; touch x'"


def test_requirements_are_found_where_people_keep_them():
    names = ["requirements-dev.txt", "requirements/base.txt", "api/requirements/test.txt", "tests/requirements.txt"]
    command = setup_of(dict.fromkeys([*names, "docs/requirements.txt"], "six")).command
    assert [command.count(f"-r ./{name}") for name in names] == [1] * 4
    assert "docs" not in command


def test_the_key_follows_dependencies_and_locks_and_nothing_else():
    files = {
        "pyproject.toml": pyproject("shop", "six"),
        "package.json": NEEDS,
        "yarn.lock": "1",
        "requirements.txt": "a",
    }
    same = [
        {"pyproject.toml": pyproject("shop", "six") + "[tool.ruff]"},
        {"package.json": json.dumps(json.loads(NEEDS) | json.loads(TESTED))},
        {"examples/package.json": NEEDS},
    ]
    different = [
        {"pyproject.toml": pyproject("shop", "six>1")},
        {"package.json": NEEDS.replace("1", "2")},
        {"yarn.lock": "2"},
        {"requirements.txt": "b"},
    ]
    assert {setup_of(files | change).key for change in same} == {setup_of(files).key}
    assert len({setup_of(files | change).key for change in [{}, *different]}) == 5


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"README.md": ""}, []),
        ({"pytest.ini": "", "tests/test_a.py": ""}, ["pytest -q"]),
        ({"manage.py": "", "shop/tests.py": ""}, ["python3 manage.py test"]),
        ({"package.json": TESTED, "pnpm-lock.yaml": ""}, ["pnpm test", "pnpm run lint"]),
        ({"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})}, []),
        ({"go.mod": "", "testdata/go.mod": ""}, ["go test ./...", "go vet ./..."]),
        ({"Cargo.toml": "[workspace]", "crates/a/Cargo.toml": ""}, ["cargo test --workspace"]),
        ({"Makefile": "lint := x\ntest:\n\tgo test .\n", "go.mod": ""}, ["make test", "go vet ./..."]),
        (
            {"api/requirements.txt": "pytest", "api/test_a.py": "", "web/package.json": TESTED},
            ["(cd ./api && pytest -q)", "(cd ./web && npm test)", "(cd ./web && npm run lint)"],
        ),
    ],
)
def test_checks_are_proposed_from_the_checkout(tmp_path, files, checks):
    commit(tmp_path, files)
    assert propose_checks(tmp_path) == checks


@pytest.mark.parametrize("venv", [".venv", "venv"])
@pytest.mark.parametrize(("setting", "lint"), [("", "ruff check ."), ("fix = true", "ruff check --no-fix .")])
def test_tools_in_an_inactive_environment_are_proposed_and_a_linter_may_not_mend(
    tmp_path, monkeypatch, venv, setting, lint
):
    commit(tmp_path, {"pyproject.toml": f"[tool.ruff]\n{setting}\n", "tests/test_a.py": ""})
    for folder in ("bin", f"{venv}/bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert propose_checks(tmp_path) == ["python3 -m unittest discover -s tests"]
    for tool in ("pytest", "ruff"):
        (tmp_path / venv / "bin" / tool).touch(0o755)
    assert propose_checks(tmp_path) == ["pytest -q", lint]


@pytest.mark.parametrize(
    ("files", "compiles"),
    [
        ({"setup.py": "setup(name='shop', ext_modules=[fast])"}, True),
        ({"pyproject.toml": pyproject("shop") + '[tool.setuptools]\next-modules = [{name = "fast"}]'}, True),
        ({"core/pyproject.toml": pyproject("core") + '[build-system]\nrequires = ["maturin"]'}, True),
        ({"setup.py": "setup(name='shop', ext_modules=[], install_requires=['six'])"}, False),
    ],
)
def test_a_project_with_compiled_parts_is_built_and_says_so(files, compiles):
    setup = setup_of(files)
    assert " -e " in setup.command and bool(setup.compiled) == compiles


@pytest.mark.parametrize(
    "listing", [{"left-1.dist-info/RECORD": "left.py,,\n"}, {"left-1.dist-info/top_level.txt": "left\n"}]
)
def test_the_users_copy_of_a_dependency_is_hidden_once_the_lock_file_drops_it(tmp_path, listing):
    copies = Copies(tmp_path, {"uv.lock": 'name = "left"\nname = "kept"\n'})
    copies.activate(tmp_path / "env")
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    write(site, {"left.py": "", "kept.py": "", "left-1.dist-info/METADATA": "Name: left\n", **listing})
    write(copies.workspace, {"uv.lock": 'name = "kept"\n'})
    copies.job("python3 -m goalward_venv")
    assert "No module named 'left'" in copies.job("! python -c 'import kept, left' 2>&1")
