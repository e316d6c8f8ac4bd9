"""Putting an attempt through the user's pre-commit and commit-msg hooks, as `git commit` would.

They run in a clean workspace, not the builder's: its `.git` and its ignored files are the agent's to write, and it may
be on another machine. It also stays as it was, so after a crash the hooks simply run again.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.engine.shell import gist
from goalward.evidence.commands import calls, executed
from goalward.evidence.protected import guard
from goalward.policy.batches import share
from goalward.policy.events import Noted
from goalward.policy.records import Failure, Refusal
from goalward.policy.screen import listed
from goalward.system import commit_hooks
from goalward.system.disk import content
from goalward.system.goals import digest
from goalward.system.jobs import JobResult
from goalward.system.listing import FOLDER
from goalward.system.repo import fields
from goalward.system.workspace import Workspace
from goalward.text import printable

ROUNDS = 4  # formatters fail when they change a file, and one's change may call for another's
AS_GIT_DOES = 'export PATH="$(git --exec-path):$PATH" GIT_INDEX_FILE=.git/index'
PATH = r"(?<![\w./@+-])[\w./@+-]++"
NEW_MESSAGE = 'Your files are kept. End your reply with {"commit": "a message that the hook accepts"}.'


class Committed(Struct, frozen=True):
    tree: str  # with the formatters' fixes
    message: str  # without one, the commit-msg hook does not run
    refusal: Refusal | None = None
    failure: Failure | None = None
    faults: str = ""  # all that the pre-commit hook said, if it refused


class Vetting(Struct, frozen=True):
    """One attempt's way through the hooks."""

    run: Run
    job: str
    task: str
    hooks: dict[str, Path]
    base: str
    left_out: frozenset[str] = frozenset()  # files with old faults, which the hooks are not shown


async def through_hooks(
    run: Run, job: str, task: str, hooks: dict[str, Path], base: str, offer: Committed
) -> Committed:
    """Hooks often run tests, so they share the machine as checks do, and a refusal in company is tried again alone."""
    slots, vetting = run.checks.slots, Vetting(run, job, task, hooks, base)
    async with slots.take(share(run.state, ""), alone=False, exclusive=False) as slot:
        result = await _once(vetting, offer)
    if result.refusal and slot.had_company:
        async with slots.take(1, alone=True, exclusive=False):
            result = await _once(vetting, offer)
    if not result.faults:
        return result
    async with slots.take(share(run.state, ""), alone=False, exclusive=False):
        return await _past_old_faults(vetting, result)


async def _past_old_faults(vetting: Vetting, result: Committed) -> Committed:
    """Leave out the files that the pre-commit hook refuses without the attempt too, and run it again.

    A hook may stop at its first complaint, so only a pass shows that all its stages have seen the attempt.
    """
    run, unchanged = vetting.run, Committed(await vetting.run.git.tree_of(vetting.base), "")
    for _ in range(ROUNDS):
        old = (await _once(vetting, unchanged)).faults
        if not result.refusal or not _nothing_new(result.faults, old):
            break
        if not (named := await _blamed_files(vetting, result.faults, result.tree) - vetting.left_out):
            reason = f"the repository's pre-commit hook fails without this task too: {gist(old)}"
            return replace(result, refusal=replace(result.refusal, reason=reason))
        vetting = replace(vetting, left_out=vetting.left_out | named)
        result = await _once(vetting, Committed(result.tree, result.message))
        if not result.faults:
            files = listed(sorted(vetting.left_out), 5)
            run.record(Noted("hook", f"the pre-commit hook failed before {vetting.task}, and ran without {files}"))
            break
    return result


def _nothing_new(faults: str, old: str) -> bool:
    words, old_words = (set(re.findall(r"[^\W\d]{3,}", text.casefold())) for text in (faults, old))
    return bool(old) and words <= old_words | {"passed"} and faults.count("\n") <= old.count("\n")


async def _blamed_files(vetting: Vetting, output: str, tree: str) -> set[str]:
    """The files that a hook complains of, less those that the attempt changes and those that define the hooks."""
    git = vetting.run.git

    def files(pattern: str) -> set[str]:
        words = {posixpath.normpath(word.rstrip(".")).lstrip("/") for word in re.findall(pattern, printable(output))}
        return {word for word in words if (entry := git.trees.entry(tree, word)) and entry.mode != FOLDER}

    named = files(rf"{PATH}(?=[:(])") or files(PATH)  # runners list the files that pass too, but with no line or test
    named -= {change.path for change in await git.changes(vetting.base, tree)}
    return named - (await _as_the_user_has_them(vetting, git.trees.edit(tree, dict.fromkeys(named)))).keys()


async def _once(vetting: Vetting, offer: Committed) -> Committed:
    run, job, hooks, base = vetting.run, vetting.job, vetting.hooks, vetting.base
    git, local, left_out = run.git, run.local, dict.fromkeys(vetting.left_out)
    own = {change.path for change in await git.changes(base, offer.tree)}
    restored = await _as_the_user_has_them(vetting, offer.tree) | left_out
    shown = await git.edit(offer.tree, restored, like=run.state.base_tree)
    if left_out:
        base = await git.commit(await git.edit(await git.tree_of(base), left_out), [base], "Leave out old faults")
    await local.shell.end_aside(job)
    if run.coordinating:
        place = await local.pool.acquire("check", base, shown)
    else:  # the pool may be in another process's hands
        place = await local.pool.fresh(local.pool.folder / f"hooks-{digest(vetting.task)[:8]}", base, shown)

    async def hook(name: str, staged: str, script: str) -> JobResult:
        stage = f"git read-tree --reset {staged} && git update-index -q --refresh"
        command = f"{AS_GIT_DOES}; hook={shlex.quote(str(hooks[name]))}; {stage}; {script}"
        return await local.shell.run_aside(job, command, place, run.settings.limits.check_timeout)

    def objection(name: str, result: JobResult, advice: str) -> Committed:
        if result.end in ("cancelled", "lost"):
            return replace(offer, failure=Failure("interrupted", f"the {name} hook was interrupted"))
        said = "it timed out" if result.end == "timeout" else local.shell.complaint(job, place)
        detail = "\n\n".join(filter(None, (said, problem, advice)))
        return replace(offer, refusal=Refusal("hook", f"the repository's {name} hook refuses it: {gist(said)}", detail))

    try:
        problem, staged, seen = await local.prepare(place, job), shown, shown
        remade = set[str]()  # other files that the hook keeps changing, such as a lock file: they join if that helps
        for rounds_left in reversed(range(ROUNDS if "pre-commit" in hooks else 0)):
            added = f'git diff-index -z --cached --name-only {staged} >"$TMPDIR/staged"'
            result = await hook("pre-commit", staged, f'"$hook" >&2; status=$?; {added}; exit $status')
            if result.end != "exited":  # a file may be half written
                return objection("pre-commit", result, "")
            own.update(_staged(place))
            before, seen = seen, (await place.snapshot()).tree
            stuck = seen == before
            if stuck and result.status and not remade:
                remade = {path for path, (was, _) in git.trees.changes(staged, seen).items() if was}
                stuck = not remade
            staged = _with(run, shown, seen, own | remade)
            joining = own if result.status else own | remade
            offer = replace(offer, tree=_with(run, offer.tree, seen, joining - restored.keys()))
            if not result.status:
                break
            if stuck or not rounds_left:
                refused = objection("pre-commit", result, "Put that right. Changing the hooks has no effect.")
                return replace(refused, faults=_faults(run, job, place))
        if "commit-msg" in hooks and offer.message:
            write = f"printf %s {shlex.quote(offer.message)} >.git/COMMIT_EDITMSG"
            script = f'{write} && "$hook" .git/COMMIT_EDITMSG >&2 && git stripspace <.git/COMMIT_EDITMSG'
            if (result := await hook("commit-msg", staged, script)).status:
                return objection("commit-msg", result, f"The message was:\n{offer.message}\n{NEW_MESSAGE}")
            amended = content(f"{local.shell.aside(job)}/stdout")[:20_000]
            offer = replace(offer, message=printable(amended.decode(errors="replace")))
        return offer
    finally:
        await local.shell.end_aside(job)
        local.pool.release(place)


def _faults(run: Run, job: str, place: Workspace) -> str:
    """In words that are the same in every workspace."""
    said = content(f"{run.local.shell.aside(job)}/stderr").decode(errors="replace")
    return said.replace(str(place.path), "").replace(str(place.tmp), "").strip()


def _staged(place: Workspace) -> list[str]:
    """What the hook added to the commit, such as a generated file."""
    listing = place.tmp / "staged"
    return fields(content(str(listing))) if listing.is_file() and not listing.is_symlink() else []


def _with(run: Run, tree: str, source: str, paths: Collection[str]) -> str:
    """The tree, with these of its files as `source` has them."""
    trees = run.git.trees
    return trees.edit(tree, {path: now for path, (_, now) in trees.changes(tree, source).items() if path in paths})


async def _as_the_user_has_them(vetting: Vetting, tree: str) -> dict[str, bytes | None]:
    """The edits that undo whatever this goal's agents have done to the hooks' settings and scripts."""
    run, hooks = vetting.run, vetting.hooks
    git, root, original = run.git, run.goal.repo.root, run.state.base_tree
    commands, changes = list(commit_hooks.commands(root, hooks)), await git.changes(original, tree)
    guarded, undo = await guard(git, original, changes, commands=commands, own_command="", files=(), protect=())
    edits = {file.path: undo[file.path] for file in guarded if file.kind == "script"}
    scripts = {posixpath.normpath(path) for text in commands for call in calls(text) for path in executed(call)[0]}
    folders = tuple(f"{os.path.relpath(hook.parent, root)}/" for hook in hooks.values())
    for path in (change.path for change in changes):
        if path in scripts or path.startswith(folders) or commit_hooks.DEFINITION.fullmatch(path):
            edits[path] = await git.read(original, path)
        elif posixpath.basename(path) == "package.json" and (now := edits.get(path) or await git.read(tree, path)):
            mended = commit_hooks.with_hook_keys(now, await git.read(original, path) or b"{}")
            edits |= {path: mended} if mended != now else {}
    for name in filter(commit_hooks.DEFINITION.fullmatch, os.listdir(root)):  # settings that the user never committed
        if (root / name).is_file() and await git.read(original, name) is None:
            edits[name] = (root / name).read_bytes()
    return edits
