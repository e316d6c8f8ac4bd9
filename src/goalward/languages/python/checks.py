"""The test and lint commands that a Python project's files suggest."""

import re

from goalward.languages.globs import matches
from goalward.languages.python.setup import MANIFESTS, REQUIREMENTS, manager
from goalward.languages.tree import ProposedChecks, Tree, inside

RUFF_FILES = ("ruff.toml", ".ruff.toml")
SETTINGS = ("pytest.ini", "tox.ini", *RUFF_FILES, "mypy.ini", ".flake8", "manage.py")


def propose(tree: Tree) -> ProposedChecks:
    folders = tree.folders(*MANIFESTS, "requirements.txt", "manage.py")
    if "" in folders or not folders:
        folders = [""]
    found = ProposedChecks()
    for folder in folders:
        tool = manager(tree, folder)
        prefix = f"{tool} run " if tool else ""
        settings = "".join(tree.text(folder, name) for name in (*MANIFESTS, *REQUIREMENTS, "tox.ini"))
        if command := _test_command(tree, folder, settings):
            found.tests.append(inside(folder, prefix + command))
        for command in _lint_commands(tree, folder, settings):
            if tool or tree.has_program(command.split()[0]):
                found.lints.append(inside(folder, prefix + command))
    return found


def _test_command(tree: Tree, folder: str, settings: str) -> str:
    uses_pytest = "pytest" in settings or tree.has(folder, "pytest.ini")
    if tree.has(folder, "manage.py") and not uses_pytest:
        return "python3 manage.py test"
    start = f"{folder}/" if folder else ""
    tests = [path for path in tree.paths if path.startswith(start) and matches(path, "{test_*,*_test,tests}.py")]
    if not tests:
        return ""
    if uses_pytest or tree.has_program("pytest"):
        return "pytest -q"
    if all(path.startswith(f"{start}tests/") for path in tests):
        return "python3 -m unittest discover -s tests"
    return "python3 -m unittest discover"


def _lint_commands(tree: Tree, folder: str, settings: str) -> list[str]:
    commands = []
    if "[tool.ruff" in settings or folder in tree.folders(*RUFF_FILES):
        # A linter that mends what it finds passes, and the fault lands.
        mends = re.search(r"(?m)^fix *= *true", settings + "".join(tree.text(folder, name) for name in RUFF_FILES))
        commands.append("ruff check --no-fix ." if mends else "ruff check .")
    if "[flake8]" in settings or tree.has(folder, ".flake8"):
        commands.append("flake8")
    if "[tool.mypy]" in settings or tree.has(folder, "mypy.ini"):
        commands.append("mypy" if re.search(r"(?m)^files *=", settings) else "mypy .")
    return commands
