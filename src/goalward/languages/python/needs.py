"""What a Python package's tests need beside the package itself: groups, extras, requirements files and packages."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from goalward.languages.commands import Command, joined
from goalward.languages.python import environments
from goalward.languages.tree import Tree, strings, table

FOR_TESTS = ("test", "tests", "testing")
FOR_DEVELOPMENT = ("dev", *FOR_TESTS, "lint", "typing")
RUNS_TESTS = re.compile(r"py\.?test|unittest|run_?tests|(?:manage\.py|make|-m|run) tests?\b")
INSTALLERS = "pip* install, python* pip install, uv pip install, uv sync, uv run, poetry install, pdm install, pdm sync"
# What CI installs for its own use.
FOR_CI = re.compile(r"(?:pip|setuptools|wheel|build|twine|uv|poetry|pdm|hatch|tox|nox|codecov|coveralls)\b")
WITH_VALUE = ("-r", "--requirement", "-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--python")
SELECTORS = ("--group", "--extra", "--extras", "-E", "-G", "--with")


class Needs(Struct, frozen=True):
    """What is to be installed for the tests of one package."""

    uses: list[str]  # names of groups and extras, which the package need not have
    others: list[str]  # those of them that the tests can do without
    files: list[str]  # from the root
    packages: list[str]


def needs_of(tree: Tree, folder: str) -> Needs:
    """The usual groups, what tox, nox or Hatch install for the tests, and what the first job of CI that tests does."""
    declared = _asked_for(tree, folder, environments.installs_for_tests(tree, folder))
    in_ci = _asked_for(tree, folder, _installed_by_ci(tree, folder))
    for_tests = [*FOR_TESTS, *declared.uses, *in_ci.uses]
    has_own_group = any(_entries(tree.data(folder, "pyproject.toml"), use) for use in for_tests)
    return Needs(
        uses=list(dict.fromkeys([*FOR_DEVELOPMENT, *for_tests])),
        others=[use for use in FOR_DEVELOPMENT if has_own_group and use not in for_tests],
        files=declared.files or in_ci.files,
        packages=declared.packages or in_ci.packages,
    )


def requirements(pyproject: dict[str, Any], uses: Iterable[str], own_name: str) -> list[str]:
    """The package's dependencies, and those of these groups and extras, and of any but the docs' that they include."""
    found = strings(table(pyproject, "project").get("dependencies"))
    found += strings(table(pyproject, "tool", "uv").get("dev-dependencies"))
    found += table(pyproject, "tool", "poetry", "dev-dependencies")
    wanted = list(uses)
    for use in wanted:  # which grows
        for entry in _entries(pyproject, use):
            included = strings([table(entry).get("include-group")])
            if isinstance(entry, str) and distribution(entry) == own_name:
                included = _extras_in(entry)
            wanted += [each for each in included if each not in (*wanted, "doc", "docs")]
            found += strings([entry])
    return [requirement.strip() for requirement in dict.fromkeys(found) if re.match(r"\s*\w", requirement)]


def distribution(requirement: str) -> str:
    return normal(re.split(r"[^\w.-]", requirement.strip())[0])


def normal(name: str) -> str:
    """A distribution's name, in the one spelling by which names are compared."""
    return re.sub(r"[-_.]+", "_", name).lower()


def _entries(pyproject: dict[str, Any], use: str) -> list[object]:
    found: list[object] = []
    for keys in (("project", "optional-dependencies"), ("dependency-groups",), ("tool", "pdm", "dev-dependencies")):
        entries = table(pyproject, *keys).get(use)
        found += entries if isinstance(entries, list) else []
    return [*found, *table(pyproject, "tool", "poetry", "group", use, "dependencies")]


def _installed_by_ci(tree: Tree, folder: str) -> list[str]:
    for job in tree.ci_jobs:
        here = [command for command in job if command.folder == folder and command.is_certain]
        installs = [command for command in here if command.named(INSTALLERS)]
        others = [command for command in job if "install" not in command.words]
        if installs and any(RUNS_TESTS.search(command.text) for command in others):
            return [word for command in installs for word in _install_arguments(command)]
    return []


def _install_arguments(command: Command) -> list[str]:
    """What follows `pip install`. Of another tool's command, only the groups and extras that it selects."""
    arguments = command.arguments
    if command.program.startswith(("pip", "python")) or arguments[0] == "pip":
        return arguments[arguments.index("install") + 1 :]
    selected = [word for value in command.values(*SELECTORS) for word in ("--group", value)]
    return selected + [word for word in arguments if word == "--all-extras"]


def _asked_for(tree: Tree, folder: str, arguments: Sequence[str]) -> Needs:
    """What these arguments of `pip install` ask for, as far as the tree has it."""
    command = Command(("pip", *arguments))
    uses = re.findall(r"[\w.-]+", " ".join(command.values("--group")))
    if "--all-extras" in arguments:
        uses += table(tree.data(folder, "pyproject.toml"), "project", "optional-dependencies")
    packages = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith((".[", "-e.[")):
            uses += _extras_in(word)
        elif before not in (*WITH_VALUE, "--group") and _is_requirement(word):
            packages.append(word)
    files = [joined(folder, path) for path in command.values("-r", "--requirement")]
    return Needs(uses, [], [path for path in files if path in tree.files], packages)


def _is_requirement(word: str) -> bool:
    """Whether it names a package in a registry, and is no option, path or unknown."""
    return bool(re.fullmatch(r"[A-Za-z][\w.-]*(?:[\[ <>=!~;][^$/{]*)?", word)) and not FOR_CI.match(word)


def _extras_in(requirement: str) -> list[str]:
    return re.findall(r"[\w.-]+", requirement.partition("[")[2].partition("]")[0])
