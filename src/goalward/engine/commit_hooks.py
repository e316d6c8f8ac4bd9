"""Putting an attempt through the user's commit hooks, in such a way that no agent can disarm them.

Their settings are known by name, and are always the user's. Which other files a hook runs cannot be known without
running it, so it runs once more with the files that could be its scripts as the user had them.
"""

import os
import posixpath
from collections.abc import Iterable

from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.engine.hook_runs import Edits, HookAnswer, Offer, run_hooks
from goalward.engine.hook_scripts import suspects
from goalward.git import commit_hooks
from goalward.policy.queue.batches import share

DOES_NOTHING = b"#!/bin/sh\n"
# Each fails when it is run, in any language, and one of them gets past a linter or a type checker.
FAIL_WHEN_RUN = (b"exit(1)\n", b"throw new Error();\n")


async def through_hooks(run: Run, offer: Offer, users_tree: str) -> HookAnswer:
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


async def _ask(run: Run, offer: Offer, users_tree: str) -> HookAnswer:
    settings = await _users_settings(run, offer.tree, users_tree)
    answer = await run_hooks(run, offer, settings, users_tree)
    if not answer.accepted:
        return answer
    formatted = replace(offer, tree=answer.tree)
    if objecting := await _with_users_scripts(run, formatted, settings, users_tree):
        return replace(answer, message=offer.message, refusal=objecting.refusal, failure=objecting.failure)
    return answer


async def _with_users_scripts(run: Run, offer: Offer, settings: Edits, users_tree: str) -> HookAnswer | None:
    """The hooks' answer, if they accept the offer only because a file that they run or obey has been changed.

    The hooks may also fail on an old file because they test it, and the rest of the change needs the new one. Replacing
    it tells the two apart: a hook passes with an empty `bin/style`, and fails with an empty `cart.py`.
    """
    found = await suspects(run, await run.git.edit(offer.tree, settings, like=users_tree), users_tree)
    undone = dict(settings)

    async def with_each_as(paths: Iterable[str], content: bytes) -> HookAnswer:
        return await run_hooks(run, offer, undone | dict.fromkeys(paths, content), users_tree)

    async def belongs_to_the_hooks(group: Edits) -> bool:
        if group is found.scripts:
            return True
        if group is found.data:
            return not (await with_each_as(group, b"")).refusal
        if (await with_each_as(group, DOES_NOTHING)).refusal:
            return False
        for content in FAIL_WHEN_RUN:
            if (await with_each_as(group, content)).accepted:
                return False  # it is only read, as a caller is by a type checker
        return True

    for group in (found.scripts, found.programs, found.source, found.data):
        if not group:
            continue
        answer = await run_hooks(run, offer, undone | group, users_tree)
        if answer.accepted:
            undone.update(group)
        elif answer.failure or await belongs_to_the_hooks(group):
            return answer
    return None


async def _users_settings(run: Run, tree: str, users_tree: str) -> Edits:
    """The edits that undo whatever has been done to the hooks and to their frameworks' settings."""
    git = run.git
    repo = run.goal.repo
    edits: dict[str, bytes | None] = {}
    for change in await git.changes(users_tree, tree):
        if commit_hooks.defines_hooks(repo, change.path):
            edits[change.path] = await git.read(users_tree, change.path)
        elif posixpath.basename(change.path) == commit_hooks.PACKAGE_FILE and change.kind != "deleted":
            package = await git.blob(change.new)
            restored = commit_hooks.with_hook_keys(package, await git.blob(change.old) or b"{}")
            if restored != package:
                edits[change.path] = restored
    for name in os.listdir(repo.root):  # settings that the user never committed
        file = repo.root / name
        if commit_hooks.SETTINGS_FILE.fullmatch(name) and file.is_file() and await git.read(users_tree, name) is None:
            edits[name] = file.read_bytes()
    return edits
