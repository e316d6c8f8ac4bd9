"""The protected files that a change touches, and the edits that would put their protected parts back as they were."""

from collections.abc import Sequence

from goalward.evidence.commands import calls, executed
from goalward.evidence.protection.names import FOR_TESTS, could_be_script, has_doctests, kind_of
from goalward.evidence.protection.shared import is_shared
from goalward.plan.paths import matches
from goalward.policy.records import Guarded
from goalward.system.git import Change, Git
from goalward.system.listing import SUBMODULE


async def guard(
    git: Git,
    old_tree: str,
    changes: Sequence[Change],
    *,
    commands: Sequence[str],
    own_command: str,
    files: Sequence[str],
    protect: Sequence[str],
) -> tuple[list[Guarded], dict[str, bytes | None]]:
    """The protected files among the changes, and the edits that undo them (None deletes).

    `commands` are all the checks that apply, and `own_command` and `files` are the task's.
    """
    changes, commands = [change for change in changes if change.mode != SUBMODULE], (*commands, own_command)
    started = {path for command in commands for call in calls(command) for path in executed(call)[0]}

    def is_plain(change: Change) -> bool:
        path, added = change.path, change.kind == "added"
        if kind_of(path, added) or could_be_script(path) or FOR_TESTS.search(path) or is_shared(path):
            return False
        if has_doctests(path, commands):
            return False
        return (added or matches(path, files)) and path not in started and not matches(path, protect)

    if all(map(is_plain, changes)):  # then nothing more is imported or read
        return [], {}
    from goalward.evidence.protection.losses import describe
    from goalward.evidence.protection.sorting import sort

    touched = await sort(git, old_tree, changes, commands, own_command, files, protect)
    return describe(touched), {each.file.path: each.restored for each in touched}
