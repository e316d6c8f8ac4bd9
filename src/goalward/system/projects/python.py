"""Python projects: pip, uv, Poetry and PDM. Everything goes into one .venv at the root of the workspace."""

import posixpath
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from goalward.system.projects.tree import Step, Tree, inside, programs_path, strings, table

LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
FOR_DEVELOPMENT = ("dev", "test", "tests", "testing", "lint")
REQUIREMENTS = (
    "requirements.txt",
    *(f"requirements{mark}{use}.txt" for use in FOR_DEVELOPMENT for mark in "-_"),
    *(f"{use}{mark}requirements.txt" for use in FOR_DEVELOPMENT for mark in "-_"),
    *(f"requirements/{use}.txt" for use in ("base", *FOR_DEVELOPMENT)),
)
MARKERS = frozenset({*MANIFESTS, *map(posixpath.basename, REQUIREMENTS), "constraints.txt"})
RUFF = ("ruff.toml", ".ruff.toml")
CHECK_MARKERS = frozenset({"pytest.ini", "tox.ini", *RUFF, "mypy.ini", ".flake8", "manage.py"})
VENV = "python3 -m goalward_venv"  # see job_path/
UNLAYER = "rm -f .venv/lib/*/site-packages/zz_goalward.pth"  # or Poetry takes the user's packages for its own to remove
SCRATCH = '"${TMPDIR:-/tmp}"'
APP_DATA = f"VIRTUALENV_OVERRIDE_APP_DATA={SCRATCH}/virtualenv"  # the sandbox closes its usual place
# Each keeps to ./.venv, whatever environment is active, and takes out what the lock file has dropped.
SYNC = {
    "uv": "uv sync --frozen --all-packages --no-python-downloads",
    "poetry": f"{APP_DATA} POETRY_VIRTUALENVS_CREATE=1 POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install -n --sync",
    "pdm": f"{APP_DATA} PDM_USE_VENV=1 PDM_VENV_IN_PROJECT=1 PDM_CHECK_UPDATE=0 PDM_LOG_DIR={SCRATCH} pdm sync --clean",
}
COMPILERS = r"maturin|[cC]ython|meson|scikit|pybind|nanobind|rust"
FILLED = r"(?! *= *(\[\]|\{\}))"  # an argument of setup() that is not empty
# The ways in which setuptools, Poetry, PDM and maturin are told where the modules are.
SOURCE_FOLDER = r"""(?:\bwhere|\bfrom|python-source|package-dir|""|'') *[:=] *\[?["']?(\w[\w/-]*)"""


def setup(tree: Tree) -> list[Step]:
    folders = sorted({*tree.folders(*MANIFESTS), *filter(None, map(_owner, tree.files)), ""})
    local = {name: folder for folder in folders if (name := _name(tree, folder))}
    steps = []
    if manager := _manager(tree, ""):
        project, flags = tree.data("", "pyproject.toml"), ""
        if manager == "uv":
            extras, groups = table(project, "project", "optional-dependencies"), table(project, "dependency-groups")
            flags += "".join(f" --extra {use}" for use in FOR_DEVELOPMENT if use in extras)
            flags += "".join(f" --group {use}" for use in FOR_DEVELOPMENT if use in groups)
            # uv would keep an earlier build for as long as the manifest stays the same.
            rebuilt = [name for name in local if compiles(tree, local[name])]
            flags += "".join(f" --reinstall-package {shlex.quote(name)}" for name in rebuilt)
        command = f"env -u VIRTUAL_ENV -u CONDA_PREFIX {SYNC[manager]}{flags} && {VENV}"
        command = f"{UNLAYER} && {command}" if manager == "poetry" else command
        steps.append(Step(command, ([tree.text("", name) for name in LOCKS], _inputs(tree, ""))))
        folders = [] if "workspace" in table(project, "tool", "uv") else folders[1:]
    for folder in folders:
        if arguments := _pip_arguments(tree, folder, local):
            steps.append(Step(f"{VENV} {shlex.join(arguments)}", _inputs(tree, folder) if "-e" in arguments else None))
    lists = [content for path, content in tree.files.items() if path.endswith(".txt")]  # they include one another
    return [Step(step.command, (step.inputs, lists if " -r " in step.command else None)) for step in steps]


def _owner(path: str) -> str:
    """The folder of the project that a requirements file belongs to."""
    return next((path.removesuffix(f"/{name}") for name in REQUIREMENTS if path.endswith(f"/{name}")), "")


def _pip_arguments(tree: Tree, folder: str, local: dict[str, str]) -> list[str]:
    arguments = []
    for name in REQUIREMENTS:
        if re.search(r"^[ \t]*+[^#\s]", tree.text(folder, name), re.MULTILINE):
            arguments += ["-r", f"./{posixpath.join(folder, name)}"]
    for requirement in _requirements(tree.data(folder, "pyproject.toml")):
        name = _normal(re.split(r"[^\w.-]", requirement)[0])
        if name not in local:
            arguments.append(requirement)
        elif local[name] != folder:  # a registry's package of that name would be a stranger's, or out of date
            arguments += ["-e", f"./{local[name]}"]
    if _needs_building(tree, folder):
        arguments += ["-e", f"./{folder}[{','.join(_extras(tree, folder))}]".removesuffix("[]")]
    return arguments


def _requirements(pyproject: dict[str, Any]) -> list[str]:
    groups = [
        table(pyproject, "project", "optional-dependencies"),
        table(pyproject, "dependency-groups"),
        table(pyproject, "tool", "pdm", "dev-dependencies"),
    ]
    found = strings(table(pyproject, "project").get("dependencies"))
    found += strings(table(pyproject, "tool", "uv").get("dev-dependencies"))
    for use in FOR_DEVELOPMENT:
        found += [requirement for group in groups for requirement in strings(group.get(use))]
        found += table(pyproject, "tool", "poetry", "group", use, "dependencies")
    return [requirement.strip() for requirement in dict.fromkeys(found) if re.match(r"\s*\w", requirement)]


def _needs_building(tree: Tree, folder: str) -> bool:
    """Whether the sources alone will not do. Building takes seconds in each workspace, so most projects skip it."""
    pyproject = tree.data(folder, "pyproject.toml")
    project, poetry = table(pyproject, "project"), table(pyproject, "tool", "poetry")
    return bool(
        project.keys() & {"scripts", "entry-points"}
        or "dependencies" in strings(project.get("dynamic"))
        or table(poetry, "dependencies").keys() - {"python"}
        or re.search("scm|vcs", _build_tools(pyproject))  # they generate its version
        or re.search(f"(install_requires|extras_require|entry_points){FILLED}", _setup(tree, folder))
        or compiles(tree, folder)
    )


def compiles(tree: Tree, folder: str) -> bool:
    pyproject = tree.data(folder, "pyproject.toml")
    return bool(
        re.search(COMPILERS, _build_tools(pyproject))
        or table(pyproject, "tool", "setuptools").get("ext-modules")
        or re.search(f"ext_modules{FILLED}", _setup(tree, folder))
    )


def _build_tools(pyproject: dict[str, Any]) -> str:
    return " ".join(strings(table(pyproject, "build-system").get("requires")))


def _setup(tree: Tree, folder: str) -> str:
    return tree.text(folder, "setup.cfg") + tree.text(folder, "setup.py")


def _extras(tree: Tree, folder: str) -> list[str]:
    declared = _setup(tree, folder).partition("extras_require")[2]
    return [use for use in FOR_DEVELOPMENT if re.search(rf"""\b{use}["']? *[:=]""", declared)]


def _inputs(tree: Tree, folder: str) -> object:
    pyproject = tree.data(folder, "pyproject.toml")
    tools = [table(pyproject, "tool", tool) for tool in ("setuptools", "poetry", "uv", "pdm", "hatch")]
    return table(pyproject, "project"), table(pyproject, "build-system"), tools, _setup(tree, folder)


def _manager(tree: Tree, folder: str) -> str:
    return next((tool for lock, tool in LOCKS.items() if tree.has(folder, lock) and shutil.which(tool)), "")


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _name(tree: Tree, folder: str) -> str:
    pyproject = tree.data(folder, "pyproject.toml")
    name = table(pyproject, "project").get("name") or table(pyproject, "tool", "poetry").get("name")
    found = re.search(r"""^name *= *([\w.-]+)\s*?$|\b(?i:name) *= *["']([\w.-]+)["']""", _setup(tree, folder), re.M)
    return _normal(str(name or (found and (found[1] or found[2])) or ""))


def packages(tree: Tree, root: Path) -> dict[str, list[str]]:
    found = {}
    for folder in tree.folders(*MANIFESTS):
        text = tree.text(folder, "pyproject.toml") + _setup(tree, folder)
        declared = re.findall(SOURCE_FOLDER, text)
        sources = [posixpath.join(folder, name) for name in (*declared, "src")]
        source = next((source for source in sources if any((root / source).glob("**/*.py"))), folder)
        if name := _name(tree, folder):
            found[name] = [folder, source]
    return found


def checks(tree: Tree, paths: list[str], root: Path) -> tuple[list[str], list[str]]:
    programs = programs_path(root)
    test_files = [path for path in paths if re.search(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$", path)]
    projects = tree.folders(*MANIFESTS, "requirements.txt", "manage.py")
    tests, lints = [], []
    for folder in [""] if "" in projects or not projects else projects:
        run = f"{manager} run " if (manager := _manager(tree, folder)) else ""
        settings = "".join(tree.text(folder, name) for name in (*MANIFESTS, *REQUIREMENTS, "tox.ini"))
        own = [path.removeprefix(folder + "/") for path in test_files if path.startswith(folder and folder + "/")]
        uses_pytest = "pytest" in settings or tree.has(folder, "pytest.ini")
        if tree.has(folder, "manage.py") and not uses_pytest:
            tests.append(inside(folder, f"{run}python3 manage.py test"))
        elif own and (uses_pytest or shutil.which("pytest", path=programs)):
            tests.append(inside(folder, f"{run}pytest -q"))
        elif own:
            start = " -s tests" if all(path.startswith("tests/") for path in own) else ""
            tests.append(inside(folder, f"{run}python3 -m unittest discover{start}"))
        # A linter that mends what it finds passes, and the fault lands.
        mends = re.search(r"(?m)^fix *= *true", settings + "".join(tree.text(folder, name) for name in RUFF))
        for command, section, files in (
            ("ruff check --no-fix ." if mends else "ruff check .", "[tool.ruff", RUFF),
            ("flake8", "[flake8]", (".flake8",)),
            ("mypy" if re.search(r"(?m)^files *=", settings) else "mypy .", "[tool.mypy]", ("mypy.ini",)),
        ):
            is_there = run or shutil.which(command.split()[0], path=programs)
            if is_there and (section in settings or folder in tree.folders(*files)):
                lints.append(inside(folder, run + command))
    return tests, lints
