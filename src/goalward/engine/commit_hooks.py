"""Putting an attempt through the user's commit hooks, in such a way that no agent can disarm them.

Their settings are known by name, and are always the user's. Which other files a hook runs cannot be known without
running it, so it runs once more with the files that could be its scripts as the user had them.
"""

import os
import posixpath

from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.engine.hook_runs import Answer, Edits, Offer, run_hooks
from goalward.evidence.protected import guard
from goalward.evidence.protection.names import is_task_file
from goalward.evidence.protection.unknown import as_unknown
from goalward.languages.files import protected_keys
from goalward.plan.paths import matches
from goalward.policy.batches import share
from goalward.policy.scope import EVERYWHERE, Scope
from goalward.system import commit_hooks

EXECUTABLE = "100755"
NOT_RUN_BY_HOOKS = ("test", "fixture", "expected", "ci")  # the ratchet looks after these


async def through_hooks(run: Run, offer: Offer, users_tree: str) -> Answer:
    """What the hooks say to the offer, with their settings and scripts as they are in `users_tree`.

    Hooks often run tests, so they share the machine as checks do, and a refusal in company is tried again alone.
    """
    slots = run.checks.slots
    async with slots.take(share(run.state, ""), alone=False, exclusive=False) as slot:
        answer = await _ask(run, offer, users_tree)
    if answer.refusal and slot.had_company:
        async with slots.take(1, alone=True, exclusive=False):
            answer = await _ask(run, offer, users_tree)
    return answer


async def _ask(run: Run, offer: Offer, users_tree: str) -> Answer:
    settings = await _users_settings(run, offer.tree, users_tree)
    answer = await run_hooks(run, offer, settings, users_tree)
    if not answer.accepted:
        return answer
    formatted = replace(offer, tree=answer.tree)
    if objecting := await _with_users_scripts(run, formatted, settings, users_tree):
        return replace(answer, message=offer.message, refusal=objecting.refusal, failure=objecting.failure)
    return answer


async def _with_users_scripts(run: Run, offer: Offer, settings: Edits, users_tree: str) -> Answer | None:
    """The hooks' answer, if they accept the offer only because one of their own scripts has been changed.

    A file whose name does not call it a script may also be code that the hook tests, and which the rest of the change
    needs. Emptying it tells the two apart: a hook passes with an empty `bin/style`, and fails with an empty `cart.py`.
    """
    shown = await run.git.edit(offer.tree, settings, like=users_tree)
    scripts, programs, others = await _possible_scripts(run, shown, users_tree)
    undone = {**settings, **scripts}
    if scripts:
        answer = await run_hooks(run, offer, undone, users_tree)
        if not answer.accepted:
            return answer
    for suspects in (programs, others):
        if not suspects:
            continue
        answer = await run_hooks(run, offer, {**undone, **suspects}, users_tree)
        if answer.failure:
            return answer
        if answer.accepted:
            undone.update(suspects)
            continue
        emptied = dict.fromkeys(suspects, b"#!/bin/sh\n" if suspects is programs else b"")
        control = await run_hooks(run, offer, {**undone, **emptied}, users_tree)
        if not control.refusal:
            return answer
    return None


async def _possible_scripts(run: Run, tree: str, users_tree: str) -> tuple[Edits, Edits, Edits]:
    """The edits that undo the changes to: scripts by their name, executable files, and others outside the plan."""
    git = run.git
    changes = await git.changes(tree, users_tree)  # backwards, so that the modes are the user's
    programs = {change.path for change in changes if change.kind != "deleted" and change.mode == EXECUTABLE}
    existed = [change for change in await git.changes(users_tree, tree) if change.kind != "added"]
    listed = [pattern for task in run.state.specs.values() for pattern in task.files]
    guarded, undo = await guard(git, existed, commands=(), files=listed)

    scripts: dict[str, bytes | None] = {}
    others: dict[str, bytes | None] = {}
    for file in guarded:
        has_unplanned_keys = protected_keys(file.path) and not matches(file.path, listed)
        if file.kind in NOT_RUN_BY_HOOKS:
            programs.discard(file.path)
        elif file.kind == "script" or has_unplanned_keys:
            scripts[file.path] = undo[file.path]
        elif file.path not in programs:
            others[file.path] = undo[file.path]
    scope = Scope(tuple(listed), presumed=EVERYWHERE)
    for change in existed:
        if change.path in undo or change.path in programs or not as_unknown(change, scope, commands=()):
            continue
        undone = scripts if is_task_file(change.path) else others
        undone[change.path] = await git.read(users_tree, change.path)
    programs.difference_update(scripts)
    return scripts, {path: await git.read(users_tree, path) for path in programs}, others


async def _users_settings(run: Run, tree: str, users_tree: str) -> Edits:
    """The edits that undo whatever has been done to the hooks and to their frameworks' settings."""
    git = run.git
    repo = run.goal.repo
    edits: dict[str, bytes | None] = {}
    for change in await git.changes(users_tree, tree):
        if commit_hooks.defines_hooks(repo, change.path):
            edits[change.path] = await git.read(users_tree, change.path)
        elif posixpath.basename(change.path) == "package.json" and change.kind != "deleted":
            package = await git.blob(change.new)
            restored = commit_hooks.with_hook_keys(package, await git.blob(change.old) or b"{}")
            if restored != package:
                edits[change.path] = restored
    for name in os.listdir(repo.root):  # settings that the user never committed
        file = repo.root / name
        if commit_hooks.SETTINGS_FILE.fullmatch(name) and file.is_file() and await git.read(users_tree, name) is None:
            edits[name] = file.read_bytes()
    return edits
