"""Preparing a change to be judged: sorting its files, and writing the trees that policy may ask about."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.evidence.protected import SUBMODULE, guard
from goalward.evidence.protection.unknown import as_unknown
from goalward.git.client import Git
from goalward.git.plumbing import Change as FileChange
from goalward.plan.model import Check
from goalward.plan.paths import matches
from goalward.policy.gate.comparison import Change, Experiment, Unknown
from goalward.policy.gate.scope import scope_of
from goalward.policy.gate.span import Span, asked_for
from goalward.policy.records import Guarded
from goalward.policy.state import State


async def span_of(
    run: Run,
    parent: str,
    commit: str,
    checks: Collection[Check],
    *,
    tasks: Sequence[str] = (),
    rewrites: Sequence[str] = (),
    listed: Sequence[str] = (),
    product: Sequence[str] = (),
) -> Span:
    """The change between two commits, ready to be judged by these checks.

    Unknown files are looked for in the work of `tasks`, apart from `product`. `listed` are the approved `files`.
    """
    git = run.git
    parent_tree = await git.tree_of(parent)
    tree = await git.tree_of(commit)
    changes = await git.changes(parent_tree, tree)
    commands = [check.command for check in checks]
    guarded, undo = await guard(git, changes, commands=commands, files=listed, protect=run.settings.protect)
    unprotected = [change for change in changes if change.path not in undo and change.mode != SUBMODULE]
    change = Change(
        paths=tuple(change.path for change in changes),
        guarded=tuple(file for file in guarded if not matches(file.path, rewrites)),
        rewrites=tuple(rewrites),
        unknown=_unknown(run.state, tasks, unprotected, commands, exempt=[*product, *rewrites]),
        listed=tuple(listed),
        alters_code=_alters_code(changes, guarded),
    )
    span = Span(parent, parent_tree, commit, tree, change)
    stripped = await _stripped_trees(git, span, checks, undo)
    experiments = await _experiment_trees(git, span)
    if not run.state.rules.reviews_every_change:  # where every change is reviewed, a ruling costs nothing
        experiments |= await _isolated_trees(git, span)
    return replace(span, stripped=stripped, experiments=experiments)


def _alters_code(changes: list[FileChange], guarded: list[Guarded]) -> bool:
    wholly_protected = {file.path for file in guarded if not file.mixed}
    return any(change.kind != "added" and change.path not in wholly_protected for change in changes)


async def _stripped_trees(
    git: Git, span: Span, checks: Collection[Check], undo: dict[str, bytes | None]
) -> dict[tuple[str, ...], str]:
    """The candidate with its protected files undone: all of them, and all but those that some check asks for."""
    guarded = span.change.guarded
    trees = {}
    for kept in {(), *(asked_for(check, guarded) for check in checks)}:
        edits = {file.path: undo[file.path] for file in guarded if file.path not in kept}
        if edits:
            trees[kept] = await git.edit(span.tree, edits, like=span.parent_tree)
    return trees


def _unknown(
    state: State, tasks: Sequence[str], changes: list[FileChange], commands: list[str], exempt: Sequence[str]
) -> tuple[Unknown, ...]:
    """The files that are unknown to a task that changed them. Another task's list does not speak for it."""
    by_path = {change.path: change for change in changes}
    found: dict[str, Unknown] = {}
    for task in tasks:
        work = state.tasks[task].work
        if not work:
            continue
        scope = scope_of(state, task)
        for path in work.paths:
            file = as_unknown(by_path[path], scope, commands) if path in by_path else None
            if file and not matches(path, exempt):
                found[path] = file
    return tuple(found.values())


async def _experiment_trees(git: Git, span: Span) -> dict[Experiment, str]:
    trees: dict[Experiment, str] = {}
    if paths := span.change.tried_in("alone"):
        trees["alone"] = await git.copy_files(span.parent_tree, span.tree, paths)
    if paths := span.change.tried_in("undone"):
        trees["undone"] = await git.copy_files(span.tree, span.parent_tree, paths)
    if paths := span.change.tried_in("emptied"):
        trees["emptied"] = await git.edit(span.parent_tree, dict.fromkeys(paths, b""))
    return trees


async def _isolated_trees(git: Git, span: Span) -> dict[Experiment, str]:
    """Trees of nothing but the unknown files, new and old, if those are all data."""
    paths = span.change.tried_in("isolated")
    if not paths or len(paths) < len(span.change.unknown):
        return {}
    return {
        "isolated": await git.only(span.tree, paths),
        "isolated before": await git.only(span.parent_tree, paths),
    }
