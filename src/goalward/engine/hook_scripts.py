"""The changed files that a commit hook might run or obey, sorted by names, modes and the plan's `files`."""

from msgspec import Struct

from goalward.engine.context import Run
from goalward.evidence.protected import guard
from goalward.evidence.protection.names import is_script, is_task_file
from goalward.git.plumbing import Change
from goalward.languages.files import is_source, protected_keys
from goalward.plan.paths import matches
from goalward.policy.records import Guarded

EXECUTABLE = "100755"
TOOL_FOLDERS = {"scripts", "script", "tools", "hack"}
NOT_RUN_BY_HOOKS = ("test", "fixture", "expected", "ci")  # the ratchet looks after these


class Suspects(Struct):
    """For each kind of file, the edits that put it back as the user had it."""

    scripts: dict[str, bytes | None] = {}  # check scripts, Makefiles and the like, which are no part of the product
    programs: dict[str, bytes | None] = {}  # executables, and whatever lies among tools
    source: dict[str, bytes | None] = {}  # other source that no task lists
    data: dict[str, bytes | None] = {}  # settings, and other files that no task lists


async def suspects(run: Run, tree: str, users_tree: str) -> Suspects:
    """Sort the files of `users_tree` that `tree` has changed or deleted."""
    git = run.git
    listed = [pattern for task in run.state.specs.values() for pattern in task.files]
    changes = [change for change in await git.changes(users_tree, tree) if change.kind != "added"]
    guarded, undo = await guard(git, changes, commands=(), files=listed)
    found = _protected_suspects(guarded, undo, listed)
    plan_lists_files = all(task.files for task in run.state.specs.values())
    for change in await git.changes(tree, users_tree):  # backwards, so that the modes are the user's
        if change.kind == "deleted" or change.path in undo:
            continue
        group = _group_of(found, change, listed, plan_lists_files)
        if group is not None and (content := await git.read(users_tree, change.path)) is not None:
            group[change.path] = content
    return found


def _protected_suspects(guarded: list[Guarded], undo: dict[str, bytes | None], listed: list[str]) -> Suspects:
    found = Suspects()
    for file in guarded:
        has_unplanned_keys = protected_keys(file.path) and not matches(file.path, listed)
        if file.kind == "script" or has_unplanned_keys:
            found.scripts[file.path] = undo[file.path]
        elif file.kind not in NOT_RUN_BY_HOOKS:
            found.data[file.path] = undo[file.path]
    return found


def _group_of(
    found: Suspects, change: Change, listed: list[str], plan_lists_files: bool
) -> dict[str, bytes | None] | None:
    """Where an unprotected file belongs, or None if it is part of the product."""
    path = change.path
    is_among_tools = not TOOL_FOLDERS.isdisjoint(path.split("/")[:-1])
    if change.mode == EXECUTABLE or is_script(path) or is_among_tools:
        return found.programs
    if matches(path, listed):
        return None
    if is_task_file(path):
        return found.scripts
    if not is_source(path):
        return found.data
    if plan_lists_files:
        return found.source
    return None
