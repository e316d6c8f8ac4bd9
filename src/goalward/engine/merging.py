"""Bringing a done goal into the user's branch, which moves only to a tree on which the checks have passed."""

import os
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from goalward.commands.coordinator import coordinator_of, drive
from goalward.engine.context import Run
from goalward.engine.resolving import Sides, failing_check, resolve
from goalward.errors import UserError
from goalward.plan.github import asks_github
from goalward.policy import events as on
from goalward.policy.screen import listed
from goalward.policy.verdict import required_checks
from goalward.system.goals import Goal
from goalward.system.repo import GitError, Repo
from goalward.system.settings import Settings
from goalward.text import printable

UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class Merged(Struct, frozen=True):
    goal: str
    commit: str  # where the user's branch is now
    message: str
    resolved: tuple[str, ...] = ()  # files whose conflicts a builder settled


def require_done(goal: Goal) -> str:
    """The last commit of the goal's branch, provided that the goal is done."""
    branch = goal.repo.resolve(f"refs/heads/{goal.state.branch}")
    tree, gaps = goal.verdict()
    if gaps:
        cause = f"The goal {goal.name} is not done. {gaps[0].id}: {gaps[0].reason}"
        raise UserError(cause, f"Next: {goal.standing(running=False).next}", status=1)
    return branch[0] if branch and branch[1] == tree else goal.state.tip


def merge(goal: Goal, settings: Settings, tell: Callable[[str], None], unattended: bool = False) -> Merged:
    """`unattended` is for the end of a run, by which time the user may have gone on to another branch."""
    repo, state = goal.repo, goal.state
    with coordinator_of(goal):
        tip, (branch, head) = require_done(goal), _position(repo)
        into = branch or "HEAD"
        if branch == state.branch or (unattended and branch != state.source_branch):
            switch = f"git switch {state.source_branch or 'YOUR_BRANCH'} && goalward merge -g {goal.name}"
            raise UserError(f"Your checkout is on {into}, which is not where the goal started.", switch)
        if head and goal.is_in(head, tip):
            _record(goal, into)
            return Merged(goal.name, head, f"{into} has {state.branch} already.")
        # If the user has dropped or amended the goal's base, a merge would bring the old commits back.
        rewritten = bool(head) and branch == state.source_branch and not repo.contains(head, state.base)
        rewritten = rewritten and repo.contains(tip, state.base)
        commit, resolved = tip, tuple[str, ...]()
        if head and (rewritten or not repo.contains(tip, head)):
            repo.preflight()
            tell(f"{into} has moved since the goal began, so the checks run on the combination.")
            commit, resolved = drive(goal, settings, partial(_combine, head=head, tip=tip, replay=rewritten, tell=tell))
        if _position(repo) != (branch, head):
            raise UserError(f"{into} moved while the checks ran.", "Run `goalward merge` again.", status=1)
        repo.git("-c", "core.hooksPath=/dev/null", "update-ref", goal.ref(f"merged/{tip}"), commit)
        _move_checkout(repo, into, head, commit)
        _record(goal, into)
    message = f"Merged {state.branch} into {into}." if commit != head else f"{into} has the goal's changes already."
    if resolved:
        files = listed(list(resolved), 10)
        message += f" A builder settled the conflicts in {files}; read them: git show --remerge-diff"
    return Merged(goal.name, commit, printable(message), tuple(map(printable, resolved)))


def _record(goal: Goal, into: str) -> None:
    goal.record(on.Merged(goal.state.tip, into))
    goal.save_snapshot()  # or every later `status --json` would import the fold


def _position(repo: Repo) -> tuple[str, str]:
    """The user's branch and commit. A detached HEAD has no branch, and an unborn branch no commit."""
    own_git_dir = repo.git("rev-parse", "--absolute-git-dir")
    for marker, command in UNDER_WAY.items():
        if os.path.exists(f"{own_git_dir}/{marker}"):
            fix = f"Finish it, or give it up with `git {command} {'reset' if command == 'bisect' else '--abort'}`."
            raise UserError(f"A {command} is under way in your checkout.", fix)
    return repo.branch() or "", (repo.resolve("HEAD") or ("", ""))[0]


async def _combine(
    run: Run, head: str, tip: str, replay: bool, tell: Callable[[str], None]
) -> tuple[str, tuple[str, ...]]:
    """The checked commit that has both sides' work, and the files that conflicted."""
    state, git = run.state, run.git
    base = state.base if replay else await git.merge_base(head, tip)
    if not base:
        fix = f"Switch to {state.source_branch or 'its branch'} or, in a shallow clone, run: git fetch --unshallow"
        raise UserError(f"Your branch and {state.branch} have no history in common.", fix)
    combined = await git.combine(base, head, tip)
    if combined.tree == await git.tree_of(head) and not combined.conflicts:
        return head, ()  # it was squashed or rebased in
    _require_room(git.repo, {change.path: change.kind for change in await git.changes(head, combined.tree)})
    if remote := [name for _, name, check in required_checks(state) if asks_github(check.command)]:
        cause = f"{remote[0]} asks GitHub, whose checks have not seen the combination."
        raise UserError(cause, "Let them: goalward pr", status=3)
    run.record(on.RunStarted(checks_only=True))
    sides, tree = Sides(base, head, tip, combined), combined.tree
    if combined.conflicts:
        tree = await resolve(run, sides, tell)
    elif fault := await failing_check(run, sides, tree):
        cause = f"On the combination of your branch and {state.branch}, {fault.reason}. Neither was changed."
        fix = f"Merge your branch into {state.branch}, switch back, and `goalward run` will have it put right."
        raise UserError(f"{cause}\n{fault.detail}".strip(), fix, status=1)
    message = f"Merge branch '{state.branch}'\n\n{state.current.title}\n\nGoalward-Goal: {state.name}"
    if not replay:
        return await git.commit(tree, [head, tip], message, final=True), combined.conflicts
    for commit in git.repo.git("rev-list", "--reverse", "--first-parent", f"{base}..{tip}").split():
        if (step := await git.combine(f"{commit}^", head, commit)).conflicts:
            break
        head = await git.commit(step.tree, [head], await git.message(commit), final=True)
    whole = await git.tree_of(head) == tree
    return head if whole else await git.commit(tree, [head], message, final=True), combined.conflicts


def _require_room(repo: Repo, changes: dict[str, str]) -> None:
    """Early, so that no check or builder works in vain. Git looks again, and more closely, as it writes."""
    in_the_way = {path for path in repo.uncommitted() if path in changes}
    added = (path for path, kind in changes.items() if kind == "added")
    in_the_way |= {path for path in added if os.path.lexists(repo.root / path) and not os.path.isdir(repo.root / path)}
    if in_the_way:
        raise _no_room(listed(sorted(in_the_way), 10))


def _no_room(what: str) -> UserError:
    cause = f"The merge would overwrite files that you have not committed: {what}"
    return UserError(cause, "Commit them or move them away, then run `goalward merge` again.", status=1)


def _move_checkout(repo: Repo, into: str, head: str, commit: str) -> None:
    # A hook could be one that this very merge writes, and it would run outside the sandbox.
    options = ("-c", "core.hooksPath=/dev/null", "-c", f"branch.{into}.mergeOptions=", "-c", "submodule.recurse=false")
    forward = ("merge", "--ff-only", "--no-autostash", "--no-verify-signatures") if head else ("switch", "-c", into)
    try:
        repo.git(*options, *forward, "--quiet", "--no-overwrite-ignore", commit)
    except GitError as error:
        if paths := [line.strip() for line in error.cause.splitlines() if line.startswith("\t")]:
            raise _no_room(listed(paths, 10)) from None
        raise
