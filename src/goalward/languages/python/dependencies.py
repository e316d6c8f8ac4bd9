"""Python's lock files, and the many places where a project may declare a dependency."""

import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Sequence

from goalward.languages.dependencies import Dependencies, LockCheck, folders_above
from goalward.languages.globs import matches
from goalward.languages.jobs import JOB_PATH
from goalward.languages.python import setup
from goalward.languages.tree import Tree, table

REQUIREMENTS = "*requirements*.{txt,in,pip} {requirements,reqs}/*.{txt,in,pip} Pipfile environment*.{yml,yaml}"
INPUTS = "pyproject.toml setup.{cfg,py} uv.toml"
# For each lock file: the question, the answer that means "stale", and the remedy.
LOCKS = {
    "uv.lock": (
        "uv lock --locked --offline --no-python-downloads || uv lock --locked --no-python-downloads",
        r"needs to be updated",
        "uv lock",
    ),
    "poetry.lock": (
        f"{setup.APP_DATA} poetry check --lock",
        r"changed significantly since|is not consistent with",
        "poetry lock",
    ),
    "pdm.lock": (
        f"{setup.APP_DATA} PDM_CHECK_UPDATE=0 PDM_LOG_DIR={setup.SCRATCH} pdm lock --check -v",
        r"out of date|does not satisfy|hash doesn't match",
        "pdm lock --update-reuse",
    ),
}
# What runs the tests or builds the package is there before any dependency is.
TOOLS = frozenset(["pytest", "_pytest", "nose2", "tox", "nox", "setuptools", "distutils", "pip"])
LISTS_DEPENDENCIES = re.compile(r"depend|requires|deps")
# The name that starts a line, a value or a quoted string, or that ends a URL as `#egg=name`.
NAME = re.compile(r"""(?m)(?:^[ \t-]*|["'=] *)([A-Za-z][\w.-]*)""")
INLINE_SCRIPT = re.compile(r"(?ms)^# /// script$.*?^# ///$")
INTERPRETER = re.compile(r"(?<!\S)(?:[\w./~+@-]*/)?python[\d.]*(?!\S)")
PYTEST = re.compile(r"(?<!\S)(?<!-m )(?:[\w./~+@-]*/)?pytest(?!\S)")


class PythonDependencies(Dependencies):
    manifests = f"{INPUTS} tox.ini noxfile.py hatch.toml pixi.toml {REQUIREMENTS}"
    locks = " ".join(LOCKS)

    def lock_checks(self, tree: Tree) -> list[LockCheck]:
        found = []
        for name, facts in LOCKS.items():
            found += [LockCheck(posixpath.join(folder, name), INPUTS, *facts) for folder in tree.folders(name)]
        return found

    def package_of(self, path: str, imported: str) -> str:
        top = imported.partition(".")[0]
        if not path.endswith(".py") or top in sys.stdlib_module_names or top in TOOLS:
            return ""
        return top

    def manifest_lacking(self, tree: Tree, path: str, text: str, names: Sequence[str]) -> str:
        """Any group or extra will do, since a file's name does not tell whether users ever import it."""
        files = [file for file in tree.files if _project_of(tree, file) in folders_above(path)]
        manifests = [file for file in files if _is_manifest(tree, file)]
        if not manifests or any(_is_beside(tree, path, name) for name in names):
            return ""
        declared = {name for name, _, _ in setup.packages(tree)}
        declared.update(_names("".join(INLINE_SCRIPT.findall(text))))
        for file in files:
            declared.update(_declared_in(tree, file))
        if any(_is_among(setup.normal(name), declared) for name in names):
            return ""
        return min(manifests, key=lambda file: _distance(path, file))

    def finding_command(self, imports: Sequence[tuple[str, str]], checks: Sequence[str]) -> str:
        """It asks the interpreters that the checks name, or that stand beside their pytest, and the usual one."""
        text = "\n".join(checks)
        interpreters = INTERPRETER.findall(text)
        interpreters += [f'"$(dirname "$(command -v {pytest})")/python3"' for pytest in PYTEST.findall(text)]
        arguments = shlex.join([f"{JOB_PATH}/goalward_installed.py", *sorted({name for _, name in imports})])
        return "; ".join(f"{python} {arguments}" for python in dict.fromkeys([*interpreters, "python3"]))


def _project_of(tree: Tree, file: str) -> str:
    """The folder of the package that a file belongs to, or the root."""
    packages = tree.folders(*setup.MANIFESTS)
    return next((folder for folder in folders_above(file) if folder in packages), "")


def _is_manifest(tree: Tree, file: str) -> bool:
    """Whether the project lists its own dependencies there. A file that only configures tools does not count."""
    folder, name = posixpath.split(file)
    if name == "pyproject.toml":
        data = tree.data(folder, name)
        return bool(data.keys() & {"project", "dependency-groups"} or table(data, "tool", "poetry"))
    if name == "setup.cfg":
        return "[options" in tree.text(folder, name)
    is_for_docs = matches(file, "doc{,s}/** *doc*")
    return name == "setup.py" or (matches(file, REQUIREMENTS) and not is_for_docs)


def _distance(path: str, manifest: str) -> tuple[int, bool, int]:
    """Sorts first the manifest that is nearest above the path. There, a package's own comes before other lists."""
    above = folders_above(path)
    folder, name = posixpath.split(manifest)
    steps = above.index(folder) if folder in above else len(above)
    return steps, name not in setup.MANIFESTS, len(name)


def _is_beside(tree: Tree, path: str, name: str) -> bool:
    """Whether the project has a module of that name, in a folder that Python may search for this file's imports."""
    paths = set(tree.paths)
    roots = [folder for folder in folders_above(path) if posixpath.join(folder, "__init__.py") not in paths]
    modules = [posixpath.join(root, inner, name) for root in roots for inner in ("", "src")]
    return any(f"{module}.py" in paths or f"{module}/__init__.py" in paths for module in modules)


def _is_among(name: str, declared: set[str]) -> bool:
    """Whether it is declared, perhaps as a variant such as `psycopg2-binary`."""
    return name in declared or any(f"{name}_{variant}" in declared for variant in ("binary", "headless", "cpu", "gpu"))


def _declared_in(tree: Tree, file: str) -> Iterator[str]:
    folder, name = posixpath.split(file)
    if name.endswith(".lock"):
        return
    if name.endswith(".toml"):
        yield from _listed(tree.data(folder, name), is_listed=False)
    else:
        yield from _names(tree.text(folder, name))


def _listed(value: object, is_listed: bool) -> Iterator[str]:
    """The names in a TOML value that stand under a key such as `dependencies`, as strings or as keys."""
    if isinstance(value, str) and is_listed:
        yield from _names(value)
    elif isinstance(value, list):
        for item in value:
            yield from _listed(item, is_listed)
    elif isinstance(value, dict):
        for key, item in value.items():
            if is_listed:
                yield setup.normal(key)
            yield from _listed(item, is_listed or bool(LISTS_DEPENDENCIES.search(key)))


def _names(text: str) -> Iterator[str]:
    return map(setup.normal, NAME.findall(text))
