"""Python, with pip, uv, Poetry and PDM, and with pytest and unittest."""

from collections.abc import Mapping, Sequence

from goalward.languages.language import Language, Names, Part
from goalward.languages.python.doctests import split_doctests

TOOLS = "pytest|ruff|mypy|pyright|basedpyright|ty|coverage|pylint|flake8|pycodestyle|black|isort|bandit|tox"
PROTECTED_KEYS: Mapping[str, str] = {
    "pyproject.toml": rf"tool\.(?:{TOOLS}|poe|taskipy|pdm\.scripts|hatch\.envs\.[^.]+\.scripts)"
    r"|project\.entry-points\.pytest11",
    "setup.cfg": rf"(?:tool:)?(?:{TOOLS}|testenv)\b.*(?<!\.deps)",
    "tox.ini": r".*(?<!\.deps)(?<!\.extras)",
}


class Python(Language):
    names = Names(
        source="*.py",
        shared_fixtures="conftest.py",
        dependencies="pyproject.toml setup.{cfg,py} requirements*.txt {uv,poetry,pdm}.lock Pipfile{,.lock}",
        tests="test_*.py *_test.py {test,tests}.py",
        tests_in_folders="test*.py",
        fixtures="*.ambr",
        settings="""
            {conftest,sitecustomize,usercustomize,noxfile}.py sitecustomize/** *-info/entry_points.txt
            {,.}{pytest,mypy}.ini {,.}{pytest,ruff,tox,ty}.toml .coveragerc{,.toml} {,.}pylintrc{,.toml}
            .flake8 .bandit .isort.cfg pyrightconfig.json
        """,
        # `python -m pytest` looks in the current folder first.
        shadows="""
            /{,*/}{pytest,unittest}.{py,pyc}
            /{,src/}{pytest,_pytest,unittest,pluggy,xdist,goalward_hooks,doctest}{,/__init__,/__main__}.{py,pyc}
            /{ruff,mypy,flake8,pylint}{,/__main__}.py
        """,
        generated="*_pb2*.{py,pyi}",
        caches="__pycache__ *.pyc *.egg-info .{venv,tox,nox,eggs,hypothesis,coverage} .{pytest,mypy,ruff}_cache",
        cache_marks="pyvenv.cfg",
        bytecode="__pycache__ *.pyc",
        package_marks="pyvenv.cfg",
    )
    protected_keys = PROTECTED_KEYS

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if path.endswith(".py") and any("doctest" in command for command in commands):
            return Part("test", split_doctests)
        return None
