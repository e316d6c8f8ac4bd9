"""Set-up with pip, uv, Poetry and PDM. Everything goes into one .venv at the root of the workspace."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase
from typing import Any

from goalward.languages.jobs import JOB_PATH
from goalward.languages.python.needs import FOR_DEVELOPMENT, Needs, distribution, needs_of, requirements
from goalward.languages.python.needs import normal as normal
from goalward.languages.tree import SetupStep, Tree, strings, table

LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
REQUIREMENTS = (
    "requirements.txt",
    *(f"requirements{mark}{use}.txt" for use in FOR_DEVELOPMENT for mark in "-_"),
    *(f"{use}{mark}requirements.txt" for use in FOR_DEVELOPMENT for mark in "-_"),
    *(f"requirements/{use}.txt" for use in ("base", "requirements", *FOR_DEVELOPMENT)),
    *(f"requirements/requirements{mark}{use}.txt" for use in FOR_DEVELOPMENT for mark in "-_"),
)
REQUIREMENT_NAMES = (*map(posixpath.basename, REQUIREMENTS), "constraints.txt")
VENV = "python3 -m goalward_venv"  # see hooks/job_path/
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
COMPILED_SOURCES = """
    *.{c,cc,cpp,cxx,cu,h,hh,hpp,hxx,inc,f,f90,pyx,pxd,pxi,rs,cmake} Cargo.{toml,lock} CMakeLists.txt meson.build
"""
FILLED = r"(?! *= *(\[\]|\{\}))"  # an argument of setup() that is not empty
# The ways in which setuptools, Poetry, PDM and maturin are told where the modules are.
SOURCE_FOLDER = r"""(?:\bwhere|\bfrom|python-source|package-dir|""|'') *[:=] *\[?["']?(\w[\w/-]*)"""


def steps(tree: Tree) -> list[SetupStep]:
    folders = sorted({"", *tree.folders(*MANIFESTS), *map(_owner, tree.files)})
    local = {_name(tree, folder): folder for folder in folders if _name(tree, folder)}
    found = []
    if manager(tree, ""):
        found.append(_sync_step(tree, local))
        folders.remove("")
        if "workspace" in table(tree.data("", "pyproject.toml"), "tool", "uv"):
            return found
    for folder in folders:
        needs = needs_of(tree, folder)
        arguments = _pip_arguments(tree, folder, local, needs)
        # Linters and the like come apart, so that one which cannot be installed does not leave the tests without.
        tools = requirements(tree.data(folder, "pyproject.toml"), needs.others, _name(tree, folder))
        tools = [each for each in tools if each not in arguments and distribution(each) not in local]
        found += [_pip_step(tree, folder, each) for each in (tools, arguments) if each]
    return found


def manager(tree: Tree, folder: str) -> str:
    """The installed tool whose lock file the folder has, or ""."""
    for lock, tool in LOCKS.items():
        if tree.has(folder, lock) and tree.has_program(tool):
            return tool
    return ""


def installed(tree: Tree, folder: str) -> set[str]:
    """The names of the packages that set-up asks for, on behalf of this folder or of the root."""
    names = set()
    for each in {"", folder}:
        needs = needs_of(tree, each)
        pyproject = tree.data(each, "pyproject.toml")
        uses = needs.uses
        if manager(tree, each) == "poetry":  # which installs every group that is not optional
            groups = table(pyproject, "tool", "poetry", "group")
            uses = [*uses, *(name for name in groups if not table(groups, name).get("optional"))]
        found = requirements(pyproject, uses, _name(tree, each))
        found += [] if manager(tree, each) else _requirements(tree, each, needs)
        names |= {*map(distribution, found), *_listed(tree, each, needs)}
        if _extras(tree, each, needs):
            names |= set(map(normal, re.findall(r"[\w.-]+", _declared_extras(tree, each))))
    return names


def refers_to(tree: Tree, folder: str, other: str) -> bool:
    """Whether the other package is a member of this one's workspace, or one of its requirements by name or by path."""
    pyproject = tree.data(folder, "pyproject.toml")
    path = posixpath.relpath(f"/{other}", f"/{folder}")
    if any(fnmatchcase(path, glob) for glob in strings(table(pyproject, "tool", "uv", "workspace").get("members"))):
        return True
    lists = _requirement_files(tree, folder, needs_of(tree, folder))
    if _name(tree, other) in installed(tree, folder) - {""} or other in map(posixpath.dirname, lists):
        return True
    text = "\n".join(tree.text(folder, name) for name in ("pyproject.toml", *REQUIREMENTS))
    return re.search(rf"""(?m)(?:path *= *["']|^-[er] *|^)(?:\./)?{re.escape(path)}(?![\w-]| *=)""", text) is not None


def compiles(tree: Tree, folder: str) -> bool:
    """Whether the package has parts in a compiled language."""
    pyproject = tree.data(folder, "pyproject.toml")
    return bool(
        re.search(COMPILERS, _build_tools(pyproject))
        or table(pyproject, "tool", "setuptools").get("ext-modules")
        or re.search(f"ext_modules{FILLED}", _setuptools_text(tree, folder))
    )


def packages(tree: Tree) -> list[tuple[str, str, str]]:
    """The name of each distribution, its folder, and the folder that its modules are in."""
    folders = [folder for folder in tree.folders(*MANIFESTS) if _name(tree, folder)]
    return [(_name(tree, folder), folder, _source_folder(tree, folder)) for folder in folders]


def _source_folder(tree: Tree, folder: str) -> str:
    declared = re.findall(SOURCE_FOLDER, tree.text(folder, "pyproject.toml") + _setuptools_text(tree, folder))
    for name in (*declared, "src"):
        source = posixpath.normpath(posixpath.join(folder, name))
        if any(path.startswith(f"{source}/") and path.endswith(".py") for path in tree.paths):
            return source
    return folder


def _sync_step(tree: Tree, local: dict[str, str]) -> SetupStep:
    tool = manager(tree, "")
    flags = _uv_flags(tree, local) if tool == "uv" else _extra_flags(tree, tool)
    command = f"env -u VIRTUAL_ENV -u CONDA_PREFIX {SYNC[tool]}{flags} && {VENV}"
    if tool == "poetry":
        command = f"{UNLAYER} && {command}"
    locks = [tree.text("", name) for name in LOCKS]
    return SetupStep(command, (JOB_PATH, locks, _build_inputs(tree, "")))


def _extra_flags(tree: Tree, tool: str) -> str:
    """The options with which Poetry or PDM installs the extras that the tests need."""
    pyproject = tree.data("", "pyproject.toml")
    extras = table(pyproject, "project", "optional-dependencies") | table(pyproject, "tool", "poetry", "extras")
    option = "-E" if tool == "poetry" else "-G"
    return "".join(f" {option} {shlex.quote(use)}" for use in needs_of(tree, "").uses if use in extras)


def _uv_flags(tree: Tree, local: dict[str, str]) -> str:
    pyproject = tree.data("", "pyproject.toml")
    extras = table(pyproject, "project", "optional-dependencies")
    groups = table(pyproject, "dependency-groups")
    uses = needs_of(tree, "").uses
    flags = [f" --extra {shlex.quote(use)}" for use in uses if use in extras]
    flags += [f" --group {shlex.quote(use)}" for use in uses if use in groups]
    # uv would keep an earlier build for as long as the manifest stays the same.
    flags += [f" --reinstall-package {shlex.quote(name)}" for name in local if compiles(tree, local[name])]
    return "".join(flags)


def _pip_step(tree: Tree, folder: str, arguments: list[str]) -> SetupStep:
    inputs: list[object] = [JOB_PATH]  # the .venv names it
    if "-e" in arguments:
        inputs.append(_build_inputs(tree, folder))
    if "-r" in arguments:  # requirements files include one another
        inputs += [content for path, content in tree.files.items() if path.endswith(".txt")]
    return SetupStep(f"{VENV} {shlex.join(arguments)}", inputs)


def _owner(path: str) -> str:
    """The folder of the project that a requirements file belongs to."""
    owners = [f"/{path}".removesuffix(f"/{name}") for name in REQUIREMENTS if f"/{path}".endswith(f"/{name}")]
    return min(owners, key=len, default="").removeprefix("/")


def _pip_arguments(tree: Tree, folder: str, local: dict[str, str], needs: Needs) -> list[str]:
    arguments = []
    for path in _requirement_files(tree, folder, needs):
        if _owner(path) in ("", folder):  # any other has a step of its own
            arguments += ["-r", f"./{path}"]
    for requirement in _requirements(tree, folder, needs):
        name = distribution(requirement)
        if name not in local:
            arguments.append(requirement)
        elif local[name] != folder:  # a registry's package of that name would be a stranger's, or out of date
            arguments += ["-e", f"./{local[name]}"]
    if _needs_building(tree, folder):
        extras = ",".join(_extras(tree, folder, needs))
        arguments += ["-e", f"./{folder}[{extras}]".removesuffix("[]")]
    return arguments


def _requirement_files(tree: Tree, folder: str, needs: Needs) -> list[str]:
    paths = dict.fromkeys([*(posixpath.join(folder, name) for name in REQUIREMENTS), *needs.files])
    return [path for path in paths if re.search(r"(?m)^[ \t]*+[^#\s]", tree.text("", path))]


def _requirements(tree: Tree, folder: str, needs: Needs) -> list[str]:
    """What the manifest lists. Then, of what is installed for the tests elsewhere, all that no manifest names."""
    uses = [use for use in needs.uses if use not in needs.others]
    found = requirements(tree.data(folder, "pyproject.toml"), uses, _name(tree, folder))
    named = {*map(distribution, found), *_listed(tree, folder, needs)}
    more = list(needs.packages)
    is_configured = tree.has(folder, "pytest.ini") or "[tool.pytest" in tree.text(folder, "pyproject.toml")
    if is_configured and not tree.has_program("pytest"):
        more.append("pytest")
    return found + [each for each in dict.fromkeys(more) if distribution(each) not in named]


def _listed(tree: Tree, folder: str, needs: Needs) -> set[str]:
    """The packages in the requirements files that are installed."""
    lines = [line for path in _requirement_files(tree, folder, needs) for line in tree.text("", path).splitlines()]
    return set(map(distribution, lines))


def _needs_building(tree: Tree, folder: str) -> bool:
    """Whether the sources alone will not do. Building takes seconds in each workspace, so most projects skip it."""
    pyproject = tree.data(folder, "pyproject.toml")
    project = table(pyproject, "project")
    return bool(
        project.keys() & {"scripts", "entry-points"}
        or "dependencies" in strings(project.get("dynamic"))
        or table(pyproject, "tool", "poetry", "dependencies").keys() - {"python"}
        or re.search("scm|vcs", _build_tools(pyproject))  # they generate its version
        or re.search(f"(install_requires|extras_require|entry_points){FILLED}", _setuptools_text(tree, folder))
        or compiles(tree, folder)
    )


def _build_tools(pyproject: dict[str, Any]) -> str:
    return " ".join(strings(table(pyproject, "build-system").get("requires")))


def _setuptools_text(tree: Tree, folder: str) -> str:
    return tree.text(folder, "setup.cfg") + tree.text(folder, "setup.py")


def _declared_extras(tree: Tree, folder: str) -> str:
    return "".join(re.split("(?i)extras", _setuptools_text(tree, folder), maxsplit=1)[1:])


def _extras(tree: Tree, folder: str, needs: Needs) -> list[str]:
    """The extras to install with the package, of those that only its build can tell the contents of."""
    declared = _declared_extras(tree, folder)
    poetrys = table(tree.data(folder, "pyproject.toml"), "tool", "poetry", "extras")
    return [use for use in needs.uses if use in poetrys or re.search(rf"""\b{re.escape(use)}["']? *[:=]""", declared)]


def _build_inputs(tree: Tree, folder: str) -> object:
    pyproject = tree.data(folder, "pyproject.toml")
    tools = [table(pyproject, "tool", tool) for tool in ("setuptools", "poetry", "uv", "pdm", "hatch")]
    return table(pyproject, "project"), table(pyproject, "build-system"), tools, _setuptools_text(tree, folder)


def _name(tree: Tree, folder: str) -> str:
    """The name of the folder's distribution, or ""."""
    pyproject = tree.data(folder, "pyproject.toml")
    if name := table(pyproject, "project").get("name") or table(pyproject, "tool", "poetry").get("name"):
        return normal(str(name))
    pattern = r"""(?m)^name *= *([\w.-]+)\s*?$|\b(?i:name) *= *["']([\w.-]+)["']"""
    found = re.search(pattern, _setuptools_text(tree, folder))
    return normal(found[1] or found[2]) if found else ""
