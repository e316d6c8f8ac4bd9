"""The test and lint commands that a Python project's files suggest."""

import posixpath
import re
import shlex
from itertools import dropwhile

from goalward.languages.commands import WORD, Command
from goalward.languages.globs import matches
from goalward.languages.python.setup import MANIFESTS, REQUIREMENTS, installed, manager, packages
from goalward.languages.tree import ProposedChecks, Tree, inside

RUFF_FILES = ("ruff.toml", ".ruff.toml")
SETTINGS = (*RUFF_FILES, "mypy.ini", ".flake8", "manage.py")
UNITTEST = "python3 -m unittest discover"
# The options of pytest that only report or share out the work. Most need a plugin, which CI alone may have.
FOR_CI = re.compile(
    r"""(?x) [ ] ["']? (?:
        (?: -n | --(?:numprocesses|dist|junit-?xml|color|durations|tb|basetemp)
               | --cov-(?:report|config|fail-under|context) )
        (?: [= ] (?:"[^"]*"|\S)+ | = | auto | \d+ )
        | --cov (?: =\S+ | [ ][^-\s]\S* )? | --(?:no-)?cov-[a-z-]+ | -[vqs]+ | -r[a-zA-Z]+ | --verbose
    ) (?!\S)"""
)


def propose(tree: Tree) -> ProposedChecks:
    folders = tree.folders(*MANIFESTS, "requirements.txt", "manage.py")
    if "" in folders or not folders:
        folders = [""]
    found = ProposedChecks()
    for folder in folders:
        prefix = f"{launcher(tree, folder)} ".lstrip()
        settings = _settings(tree, folder)
        if command := _test_command(tree, folder, settings):
            found.tests.append(inside(folder, prefix + command))
        found.lints.extend(inside(folder, prefix + command) for command in _lint_commands(tree, folder, settings))
    return found


def launcher(tree: Tree, folder: str) -> str:
    tool = manager(tree, folder)
    return f"{tool} run" if tool else ""


def plainly(command: Command) -> tuple[str, ...]:
    """`coverage run -m pytest -v --cov` is `python3 -m pytest -q`."""
    words = command.words
    if command.named("coverage run") and "-m" in words:
        return ("python3", *words[words.index("-m") :])
    if re.fullmatch(r"python[\d.]*", command.program):
        module = tuple(dropwhile(lambda word: word.startswith("-"), words[1:]))
        is_module = bool(module) and re.fullmatch(r"-[A-Z]*m", words[-len(module) - 1])
        if is_module and module[0] not in ("pytest", "unittest"):  # for which the current folder on the path matters
            return module
        words = ("python3", *words[1:])
    elif command.program in ("pytest", "py.test"):
        words = ("pytest", *words[1:])
    if "pytest" not in words or not Command(words).named("pytest, python3 pytest"):
        return words
    start = words.index("pytest") + 1
    kept = FOR_CI.sub("", "".join(f" {word}" for word in words[start:]))
    return (*words[:start], *re.findall(WORD, kept), "-q")


def mends(tree: Tree, command: Command) -> bool:
    """Whether it is a ruff that is set to mend what it finds. That one passes, and the fault lands."""
    return bool(command.named("ruff check")) and "--no-fix" not in command.words and _ruff_mends(tree, command.folder)


def _ruff_mends(tree: Tree, folder: str) -> bool:
    settings = "\n".join(tree.text(folder, name) for name in ("pyproject.toml", *RUFF_FILES))
    return re.search(r"(?m)^fix *= *true", settings) is not None


def _settings(tree: Tree, folder: str) -> str:
    return "\n".join(tree.text(folder, name) for name in (*MANIFESTS, *REQUIREMENTS, "tox.ini"))


def _test_command(tree: Tree, folder: str, settings: str) -> str:
    uses_pytest = "pytest" in settings or tree.has(folder, "pytest.ini") or "pytest" in installed(tree, folder)
    if tree.has(folder, "manage.py") and not uses_pytest:
        return "python3 manage.py test"
    start = f"{folder}/" if folder else ""
    tests = [path for path in tree.paths if path.startswith(start) and matches(path, "{test_*,*_test,test{,s}}.py")]
    if not tests:
        return ""
    if not any(matches(path, "{test_*,*_test}.py") for path in tests) and "python_files" not in settings:
        # pytest does not look for these names.
        return f"pytest -q {shlex.join(path.removeprefix(start) for path in tests)}" if uses_pytest else UNITTEST
    if uses_pytest or tree.has_program("pytest"):
        return "pytest -q"
    if all(path.startswith(f"{start}tests/") for path in tests):
        return f"{UNITTEST} -s tests"
    return UNITTEST


def _lint_commands(tree: Tree, folder: str, settings: str) -> list[str]:
    commands = []
    if "[tool.ruff" in settings or folder in tree.folders(*RUFF_FILES):
        commands.append("ruff check --no-fix ." if _ruff_mends(tree, folder) else "ruff check .")
    if "[flake8]" in settings or tree.has(folder, ".flake8"):
        commands.append("flake8")
    if "[tool.mypy]" in settings or tree.has(folder, "mypy.ini"):
        has_targets = re.search(r"(?m)^(?:files|packages|modules) *=", settings + tree.text(folder, "mypy.ini"))
        commands.append("mypy" if has_targets else f"mypy {shlex.quote(_own_code(tree, folder))}")
    return commands


def _own_code(tree: Tree, folder: str) -> str:
    """The folder of the package's modules. Its tests, examples and scripts seldom have types that mypy accepts."""
    for name, place, source in packages(tree):
        if place == folder and source != folder:
            return posixpath.relpath(f"/{source}", f"/{folder}")
        if place == folder and posixpath.join(folder, name, "__init__.py") in tree.paths:
            return name
    return "."
