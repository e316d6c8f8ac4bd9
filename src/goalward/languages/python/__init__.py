"""Python, with pip, uv, Poetry and PDM, and with pytest and unittest."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from goalward.languages.commands import Command, Script
from goalward.languages.jobs import HOOKS, INSTALLED, JOB_PATH, Cache, JobFacts, Marks, Tools
from goalward.languages.language import Language, Names, Part
from goalward.languages.python import checks, environments, setup
from goalward.languages.python.dependencies import PythonDependencies
from goalward.languages.python.doctests import split_doctests
from goalward.languages.python.grammar import PythonGrammar
from goalward.languages.python.stubs import abstract_lines
from goalward.languages.tree import ProposedChecks, SetupStep, Tree

TOOLS = "pytest|ruff|mypy|pyright|basedpyright|ty|coverage|pylint|flake8|pycodestyle|black|isort|bandit|tox"
PROTECTED_KEYS: Mapping[str, str] = {
    "pyproject.toml": rf"tool\.(?:{TOOLS}|poe|taskipy|pdm\.scripts|hatch\.envs\.[^.]+\.scripts)"
    r"|project\.entry-points\.pytest11",
    "setup.cfg": rf"(?:tool:)?(?:{TOOLS}|testenv)\b.*(?<!\.deps)",
    "tox.ini": r".*(?<!\.deps)(?<!\.extras)",
}

GRAMMARS = {".py": PythonGrammar()}


class Python(Language):
    grammars = GRAMMARS
    test_heading = r"^[ \t]*(?:async )?def (test\w*)\("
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
        builds=".{mypy,ruff}_cache",
        cache_marks="pyvenv.cfg",
        bytecode="__pycache__ *.pyc",
        package_marks="pyvenv.cfg",
        fetched="*.egg-info",
    )
    protected_keys = PROTECTED_KEYS
    package_files = (*setup.MANIFESTS, *(name for name in setup.REQUIREMENTS if "/" not in name))
    manifests = (*setup.MANIFESTS, *setup.REQUIREMENT_NAMES, *environments.FILES, "pytest.ini")
    dependency_lists = "*requirements*.txt requirements/*.txt"
    lock_files = tuple(setup.LOCKS)
    check_settings = checks.SETTINGS
    module_suffix = ".py"
    dependencies = PythonDependencies()
    tools = Tools(
        runners="python python3 pytest uv poetry pdm pipenv hatch tox nox",
        tests="pytest, python3 pytest, python3 unittest, python3 unittest discover, python3 *manage.py test,"
        " python3 *run*tests.py, django test, django-admin test",
        linters="ruff check, flake8, pycodestyle, pylint, mypy, basedpyright, ty check",
        formatters="ruff format, black, isort",
        launchers="uv run, uvx, poetry run, pdm run, pipenv run, hatch run, pipx run, coverage run",
        narrows=r"::| (?:-k|--co|--collect-only|--lf|--pyargs|--benchmark-only|--codspeed)\b",
        toolchains="python python3 uv poetry pdm",
        caches=(
            Cache("pip pip3 python3", "PIP_CACHE_DIR", "{cache}/pip"),
            Cache("uv hatch tox nox", "UV_CACHE_DIR", "{xdg}/uv"),
            Cache("poetry", "POETRY_CACHE_DIR", "{cache}/pypoetry"),
            Cache("pdm", "PDM_CACHE_DIR", "{cache}/pdm"),
            Cache("hatch", "HATCH_CACHE_DIR", "{cache}/hatch"),
            Cache("hatch tox nox pipenv", "VIRTUALENV_OVERRIDE_APP_DATA", "{cache}/virtualenv"),
            Cache("hatch tox nox pipenv", "VIRTUALENV_OVERRIDE_APP_DATA", "{data}/virtualenv"),  # in earlier versions
            Cache("pipenv", "PIPENV_CACHE_DIR", "{cache}/pipenv"),
        ),
        redirects="""
            PIP_TARGET PIP_PREFIX PIP_USER PIP_PYTHON
            UV_PROJECT UV_PROJECT_ENVIRONMENT UV_WORKING_DIR UV_WORKING_DIRECTORY UV_SYSTEM_PYTHON UV_NO_EDITABLE
            POETRY_ACTIVE PDM_PROJECT PDM_PYTHON PIPENV_ACTIVE PIPENV_PIPFILE PIPENV_CUSTOM_VENV_NAME
            HATCH_ENV_ACTIVE HATCH_ENV_TYPE_VIRTUAL_PATH TOX_WORK_DIR NOX_ENVDIR
            PYTHONPYCACHEPREFIX MYPY_CACHE_DIR RUFF_CACHE_DIR COVERAGE_FILE
        """,
        search_paths="PYTHONPATH MYPYPATH",
        program_folders=".venv/bin",
        other_program_folders="venv/bin",
        environment_marks="pyvenv.cfg conda-meta",
        cannot_run=(
            "can't open file",
            r"^\S*python[\d.]*: (?:No module named|Error while finding module)",
            "^ERROR: not found: ",
            "no tests ran",
            "^Ran 0 tests",
            "start directory is not importable",
            "failed to import test module",
            "failed to spawn",
        ),
    )
    marks = Marks(
        stubs=(
            r"raise NotImplementedError(?:\(\))?[ \t]*(?:#.*)?\r?$",
            r"""raise NotImplementedError\(["'](?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?["']\)""",
        ),
        senses_tests=("PYTEST_CURRENT_TEST", r"""(?:pytest|unittest)["'] in sys\.(?:modules|argv)"""),
        file_suppressions=(
            "# ?(?:ruff|flake8): ?noqa",
            "# ?mypy: ?(?:ignore-errors|disable-error-code)",
            "# ?pylint: ?skip-file",
            r"# ?pyright: ?(?:basic|report\w+ ?= ?false)",
        ),
        line_suppressions=("# ?(?:noqa|nosec|(?:pyright|ty): ?ignore|pragma: ?no ?cover)",),
        lasting_suppressions=("# ?(?:type: ?ignore|pylint: ?disable)",),
    )

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if path.endswith(".py") and any("doctest" in command for command in commands):
            return Part("test", split_doctests)
        return None

    def setup(self, tree: Tree) -> list[SetupStep]:
        return setup.steps(tree)

    def compiled_sources(self, tree: Tree) -> str:
        if any(setup.compiles(tree, folder) for folder in tree.folders(*setup.MANIFESTS)):
            return setup.COMPILED_SOURCES
        return ""

    def checks(self, tree: Tree) -> ProposedChecks:
        return checks.propose(tree)

    def scripts(self, tree: Tree, command: Command) -> list[Script] | None:
        return environments.scripts(tree, command)

    def plainly(self, command: Command) -> tuple[str, ...]:
        return checks.plainly(command)

    def launcher(self, tree: Tree, folder: str) -> str:
        return checks.launcher(tree, folder)

    def installs(self, tree: Tree, command: Command) -> bool:
        return "/" not in command.words[0] and setup.normal(command.program) in setup.installed(tree, command.folder)

    def mends(self, tree: Tree, command: Command) -> bool:
        return checks.mends(tree, command)

    def refers_to(self, tree: Tree, folder: str, other: str) -> bool:
        return setup.refers_to(tree, folder, other)

    def environment(self, job: JobFacts) -> dict[str, str]:
        """hooks/job_path/sitecustomize.py makes every Python import the listed packages from the workspace."""
        variables = {
            "PYTHONPATH": ":".join(filter(None, [JOB_PATH, job.variables.get("PYTHONPATH")])),
            "GOALWARD_PACKAGES": _listed_packages(job.checkout_tree),
            "PIP_NO_INPUT": "1",
            # Elsewhere an environment would outlive the tree that it was made for.
            "POETRY_VIRTUALENVS_IN_PROJECT": "1",
            "PDM_VENV_IN_PROJECT": "1",
            "PIPENV_VENV_IN_PROJECT": "1",
            "HATCH_DATA_DIR": f"{job.workspace}/{INSTALLED}/hatch",
        }
        if not _has_hatch_settings(job):
            variables["HATCH_CONFIG"] = f"{HOOKS}/hatch.toml"
        if job.read(f"{job.workspace}/.venv/pyvenv.cfg") is not None:
            variables["VIRTUAL_ENV"] = f"{job.workspace}/.venv"
        return variables

    def import_name(self, path: str) -> str:
        module = posixpath.basename(path).removesuffix(".py")
        return "" if module.startswith("__") else module

    def test_title(self, name: str) -> str:
        return re.split(r"\[| #", name)[0].rpartition("::")[2]

    def related_tests(self, path: str, tests: Mapping[str, str]) -> list[str]:
        """Those that import the module, or are named after it."""
        module = re.escape(posixpath.basename(path.removesuffix(".py").removesuffix("/__init__")).lstrip("_"))
        imports = re.compile(rf"(?m)^[ \t]*(?:from|import) [^\n]*\b_?{module}\b")
        named = re.compile(rf"(?:^|[/_]){module}[/_.]")
        return [test for test, text in tests.items() if named.search(test) or imports.search(text)]

    def hook_environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {
            "GOALWARD_PYTHONPATH": f"{JOB_PATH}:{HOOKS}/python",
            "PYTHONPATH": ":".join(filter(None, [variables.get("PYTHONPATH"), f"{HOOKS}/python"])),
        }

    def keep_hooks(self, word: str, rest: str) -> str:
        if re.match("PYTHONPATH=.", word) and not rest.startswith(("$(", "`")):
            return f'{word}:"$GOALWARD_PYTHONPATH"'
        return word

    def intended_stubs(self, path: str, text: str, related: Iterable[str]) -> set[int]:
        if not path.endswith((".py", ".pyi")):
            return set()
        return abstract_lines(text, related)


def _has_hatch_settings(job: JobFacts) -> bool:
    home = job.variables.get("HOME")
    folders = (job.variables.get("XDG_CONFIG_HOME") or f"{home}/.config", f"{home}/Library/Application Support")
    return "HATCH_CONFIG" in job.variables or any(job.read(f"{each}/hatch/config.toml") for each in folders)


@lru_cache(maxsize=8)
def _listed_packages(tree: Tree) -> str:
    return "\n".join("\t".join(package) for package in setup.packages(tree))
