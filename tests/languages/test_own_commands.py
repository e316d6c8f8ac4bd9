"""Checks and set-up follow what the project itself runs."""

import json
import shutil

import pytest
from checkouts import commit, setup_of
from hypothesis import given, settings
from hypothesis import strategies as st

from goalward.languages.commands import Script, commands_in
from goalward.projects import ci, propose_checks

PACKAGE = {
    "pyproject.toml": '[project]\nname = "shop"\n[tool.mypy]\n[tool.pytest.ini_options]\n',
    "shop/__init__.py": "",
    "tests/test_a.py": "",
    "tests/test_b.py": "",
}
GUESSED = ["pytest -q", "mypy shop"]
GO = {"go.mod": "", "a_test.go": ""}
NEEDS = {"devDependencies": {"mocha": "1"}}


def workflow(*commands, **job):
    steps = [{"run": command} if isinstance(command, str) else command for command in commands]
    return {".github/workflows/ci.yml": json.dumps({"on": ["push"], "jobs": {"test": {"steps": steps, **job}}})}


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts, **NEEDS})}


@pytest.fixture
def proposed(tmp_path, monkeypatch):
    """The checks for some files, on a machine that has only a few programs."""
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    for name in ("pytest", "mypy", "python3", "make", "go", "cargo", "npm", "twine"):
        (programs / name).touch(0o755)
    monkeypatch.setenv("PATH", str(programs))

    def propose(files):
        commit(tmp_path / "repo", files)
        return propose_checks(tmp_path / "repo")

    return propose


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({}, GUESSED),
        (
            workflow(
                "uv run --group pytest pytest tests -m 'not slow' -v --cov shop -n auto", "python -m mypy shop tests"
            ),
            ["pytest tests -m 'not slow' -q", "mypy shop tests"],
        ),
        (
            {".gitlab-ci.yml": "\ufeffa:\r\n  image: !reference [.a]\r\n  script:\r\n  - MODE=x pytest tests\r\n"},
            ["MODE=x pytest tests -q", "mypy shop"],
        ),
        (
            workflow("scripts/check") | {"scripts/check": '#!/bin/sh\nFILES="shop tests"\n./sync\n${BIN}mypy $FILES\n'},
            GUESSED,
        ),
        (
            workflow("sh check.sh") | {"check.sh": 'export FILES="shop tests"\n./sync\nmypy $FILES\n'},
            ["pytest -q", "mypy shop tests"],
        ),
        (
            workflow("tox")
            | {"tox.ini": "[testenv]\nsetenv = A = 1\ncommands = {envpython} -m pytest {posargs:tests}"},
            ["A=1 python3 -m pytest tests -q", "mypy shop"],
        ),
        ({"CONTRIBUTING.md": "Run `mypy` so:\n\n    $ mypy --strict shop\n"}, ["pytest -q", "mypy --strict shop"]),
        ({"CONTRIBUTING.md": "For one file, run `pytest tests/test_a.py`."}, GUESSED),
        (workflow("python report.py --platform mypy"), GUESSED),
        ({"tox.toml": "[env_run_base]\ncommands = 3"} | workflow("tox"), GUESSED),
        (workflow("pytest --snapshot-update"), GUESSED),
        (workflow("pytest -m unit", "pytest -m slow"), GUESSED),
        (workflow("pytest ${{ matrix.part }}", "mypy gone"), GUESSED),
        (workflow("pytest -m db", services={"postgres": {}}), GUESSED),
        (workflow({"run": "pytest -m rare", "if": "matrix.rare"}), GUESSED),
        (workflow("pytest -m win", **{"runs-on": "windows-latest"}), GUESSED),
        (workflow("ruff check shop", "black shop", "twine upload dist"), GUESSED),
        ({".github/workflows/ci.yml": "jobs: [broken"}, GUESSED),
        ({"Makefile": "RUN = pytest\ntest: unit\nunit:\n\t@$(RUN) tests\n"}, ["make test", "mypy shop"]),
        ({"Makefile": "test:\n\tpython3 demo_test.py\n"}, GUESSED),
        ({"Makefile": "test:\n\tpytest tests\n\tpytest tests\n"}, GUESSED),
        ({"Makefile": "test:\n\t. venv/bin/activate; pytest\nlint:\n\tflake8\n"}, GUESSED),
        ({"Makefile": "test:\n\tpytest\n\ttwine upload dist\nlint:\n\tblack .\n\tmypy .\n"}, GUESSED),
    ],
)
def test_checks_of_a_python_package(proposed, files, checks):
    assert proposed(PACKAGE | files) == checks


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        (GO | workflow("go test -race -tags a -coverprofile=c.out ./..."), ["go test -tags a ./...", "go vet ./..."]),
        (GO | {"_examples/a/go.mod": "", "tools/go.mod": ""}, ["go test ./...", "go vet ./..."]),
        ({"Cargo.toml": ""} | workflow("cargo test --all-features"), ["cargo test --all-features"]),
        ({"Cargo.toml": ""} | workflow("cargo nextest run", "cargo test --doc", "cargo fmt"), ["cargo test"]),
        ({"Cargo.toml": ""} | workflow({"uses": "rust@nightly"}, "cargo test --all-features"), ["cargo test"]),
        (package(test="npm run lint && mocha", lint="eslint ."), ["npm test"]),
        (package(test="mocha", pretest="eslint --fix .", lint="npm run pretest"), ["mocha"]),
        (package(test="jest -u"), ["jest"]),
        (package(test="mocha", build="tsc") | workflow("npm run build", "npm test"), ["npm run build && npm test"]),
        (package(unit="mocha", types="tsc --noEmit") | workflow("npm run unit", "npm run types"),
         ["npm run unit", "npm run types"]),
        ({"package.json": "{}", "bun.lock": "", "a.test.ts": ""}, ["bun test"]),
        ({"Makefile": "test:\n\t./run-tests\n"}, ["make test"]),
        ({"Makefile": "test:\n\t./demo\n"}, []),
    ],
)  # fmt: skip
def test_checks_in_other_languages(proposed, files, checks):
    assert proposed(files) == checks


@pytest.mark.parametrize(("group", "lints"), [("lint", ["ruff check ."]), ("docs", [])])
def test_a_linter_is_proposed_only_if_set_up_installs_it(proposed, group, lints):
    assert proposed({"pyproject.toml": f'[dependency-groups]\n{group} = ["ruff"]\n[tool.ruff]\n'}) == lints


@pytest.mark.parametrize(
    ("files", "installed"),
    [
        ({"tox.ini": "[testenv]\ndeps =\n  freezegun\n  old: six\n[testenv:docs]\ndeps = sphinx"}, "freezegun"),
        ({"noxfile.py": "@nox.session\ndef tests(s):\n    s.install('.', 'freezegun', SOME)\n"}, "freezegun"),
        ({"hatch.toml": '[envs.hatch-test]\nextra-dependencies = ["freezegun"]'}, "freezegun"),
        (workflow("pip install -U pip freezegun", "pytest"), "freezegun"),
        (workflow("pip install -r ci-requirements.txt", "pytest") | {"ci-requirements.txt": "a"},
         "-r ./ci-requirements.txt"),
        ({"pyproject.toml": '[dependency-groups]\ntest = [{include-group = "time"}]\ntime = ["freezegun"]'},
         "freezegun"),
        ({"pyproject.toml": '[project]\nname = "a"\n[project.optional-dependencies]\ntest = ["a[b]"]\nb = ["six"]'},
         "six"),
    ],
)  # fmt: skip
def test_set_up_installs_what_the_tests_need(files, installed):
    assert setup_of(files).command == f"python3 -m goalward_venv {installed}"


@pytest.mark.parametrize(
    ("root", "more", "is_installed"),
    [
        ({}, {}, False),
        ({}, {"tool/a.test.js": ""}, True),
        ({"scripts": {"build": "cd tool && npm run build"}}, {}, True),
        ({"scripts": {"release": "cd tool && npm publish"}}, {}, False),
    ],
)
def test_a_nested_package_is_installed_if_it_has_tests_or_the_root_needs_it(root, more, is_installed):
    files = {"package.json": json.dumps(root), "a.test.js": "", "tool/package.json": json.dumps(NEEDS)}
    assert ("./tool" in setup_of(files | more).command) == is_installed


def test_a_script_is_read_with_its_folders_variables_and_conditions():
    text = "A='x y' # note\n(cd web && B=1 run $A > log) | tee \\\n out\nif true; then rare; fi"
    found = [(each.text, each.folder, each.variables, each.is_certain) for each in commands_in(Script(text))]
    assert found == [("run x y", "web", ("B=1",), True), ("tee out", "", (), True), ("rare", "", (), False)]


PIECES = [*"\n ;&|()'\"\\$`{}<>#=-:[]*", "cd", "if", "fi", "A", "export", "steps", "run", "script", "\n- ", ": "]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_can_be_read(text):
    jobs = [*ci.jobs_in(text), *ci.jobs_in(json.dumps({"job": {"script": [text]}})), ci.commands_in_notes(text)]
    assert all(command.words for job in jobs for command in job)
