"""Objects to a new import of a package that is installed here and that the project does not declare.

The checks pass with it, since they see the user's own packages and those that others have brought along.
"""

import asyncio

from msgspec import Struct

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.engine.finders.project import read_project
from goalward.engine.finders.tools import ask_tool
from goalward.git.client import Git
from goalward.git.command import GitError, fields, run_git
from goalward.git.plumbing import Change
from goalward.languages import LANGUAGES, syntax
from goalward.languages.dependencies import Dependencies
from goalward.languages.source import Import
from goalward.policy.records import Objection
from goalward.projects.tree import ProjectTree, belongs_or_tests

MOST_FILES = 200  # that are parsed to find an earlier import of one package


class Use(Struct, frozen=True):
    """An import of what may be a third-party package."""

    path: str
    text: str  # of the whole file
    line: int
    package: str

    def manifest_lacking(self, dependencies: Dependencies, project: ProjectTree, *names: str) -> str:
        return dependencies.manifest_lacking(project, self.path, self.text, [self.package, *names])


async def find_undeclared_imports(run: Run, attempt: Attempt) -> list[Objection]:
    objections = []
    for dependencies, uses in (await new_uses(run.git, attempt)).items():
        project = await read_project(run.git, attempt.work.tree, dependencies)
        suspects = await unexplained(run.git, attempt.work.base, dependencies, project, uses)
        if not suspects:
            continue
        providers = await _providers(run, attempt, dependencies, suspects)
        for use in suspects:
            names = providers.get(use.package, [])
            if names and (manifest := use.manifest_lacking(dependencies, project, *names)):
                objections.append(_objection(use, names[0], manifest))
    return objections


def _objection(use: Use, provider: str, manifest: str) -> Objection:
    title = f"it imports {use.package}, which the project does not declare"
    remedy = (
        f"Declare `{provider}` in {manifest}, and renew the lock file if there is one. Or do without it. "
        "It happens to be installed here, and a fresh clone may not have it."
    )
    return Objection("undeclared import", use.path, title, remedy, use.line)


async def new_uses(git: Git, attempt: Attempt) -> dict[Dependencies, list[Use]]:
    """The packages that each changed file needs and did not import before, by language."""
    uses: dict[Dependencies, list[Use]] = {}
    for change in attempt.changes:
        if not change.new or not syntax.grammar_of(change.path) or not belongs_or_tests(change.path):
            continue
        for dependencies, use in await _new_uses_in(git, change):
            uses.setdefault(dependencies, []).append(use)
    return uses


async def _new_uses_in(git: Git, change: Change) -> list[tuple[Dependencies, Use]]:
    data = await git.blob(change.new)
    old = _required_imports(change.path, await git.blob(change.old) if change.old else b"")
    new = _required_imports(change.path, data)
    found = []
    for language in LANGUAGES:
        dependencies = language.dependencies
        seen = {"", *(dependencies.package_of(change.path, each.name) for each in old)}
        for each in new:
            package = dependencies.package_of(change.path, each.name)
            if package not in seen:
                seen.add(package)
                found.append((dependencies, Use(change.path, data.decode(errors="replace"), each.line, package)))
    return found


def _required_imports(path: str, data: bytes) -> list[Import]:
    source = syntax.read(path, data)
    if not source:
        return []
    return [each for each in source.imports if not each.is_optional]


async def unexplained(
    git: Git, base: str, dependencies: Dependencies, project: ProjectTree, uses: list[Use]
) -> list[Use]:
    """The uses that no manifest accounts for by their own name, unless the project relied on the package already."""
    undeclared = [use for use in uses if use.manifest_lacking(dependencies, project)]
    relied_on = set()
    for package in {use.package for use in undeclared}:
        if await _was_relied_on(git, base, dependencies, package):
            relied_on.add(package)
    return [use for use in undeclared if use.package not in relied_on]


async def _was_relied_on(git: Git, base: str, dependencies: Dependencies, package: str) -> bool:
    """Whether a file imported it before this change without its being declared. That is not this task's to mend."""
    arguments = ["grep", "-lzIwF", "-e", package, base, "--"]
    try:
        named = fields(await asyncio.to_thread(run_git, arguments, git.repo.root))
    except GitError:  # as when no file has the word
        return False
    paths = [name.partition(":")[2] for name in named]
    project = await read_project(git, await git.tree_of(base), dependencies)
    for path in [path for path in paths if syntax.grammar_of(path) and belongs_or_tests(path)][:MOST_FILES]:
        data = await git.read(await git.tree_of(base), path) or b""
        packages = {dependencies.package_of(path, each.name) for each in _required_imports(path, data)}
        if package in packages and dependencies.manifest_lacking(project, path, "", [package]):
            return True
    return False


async def _providers(run: Run, attempt: Attempt, dependencies: Dependencies, uses: list[Use]) -> dict[str, list[str]]:
    """For each imported name, the installed packages that provide it where the task's checks run."""
    checks = [run.state.check_of(attempt.task.id), *(criterion.check for criterion in run.state.criteria)]
    commands = [check.command for check in checks if check]
    command = dependencies.finding_command([(use.path, use.package) for use in uses], commands)
    answer = await ask_tool(run, attempt, "imports", command)
    providers: dict[str, list[str]] = {}
    for line in answer.output.splitlines():
        package, tab, provider = line.partition("\t")
        if tab:
            providers.setdefault(package, []).append(provider)
    return providers
