"""`goalward merge`: the user's branch moves only to a tree on which every check of the goal has passed."""

import asyncio
from collections.abc import Callable
from contextlib import closing

from msgspec import Struct

from goalward.commands.coordinator import coordinator_of, run_loop
from goalward.commands.done import gather_missing_evidence, require_done
from goalward.engine.steps import merge_task
from goalward.errors import UserError
from goalward.git import user_checkout
from goalward.git.client import Git
from goalward.git.user_checkout import Position
from goalward.plan.github import asks_github
from goalward.policy import events as on
from goalward.policy.branch.merges import accepted_commit
from goalward.policy.records import Merge
from goalward.policy.run.limits import over_budget
from goalward.policy.state import State
from goalward.policy.verdict import required_checks
from goalward.policy.wording import standing_for
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.text import listed, printable
from goalward.views.progress import progress

Tell = Callable[[str], None]


class MergeResult(Struct, frozen=True):
    """What `merge` did."""

    goal: str
    commit: str  # where the user's branch is now
    message: str
    resolved: tuple[str, ...] = ()  # files whose conflicts a builder settled


class Destination(Struct, frozen=True):
    """The checked commit that has the work of both sides."""

    commit: str
    resolved: tuple[str, ...] = ()


def merge(goal: Goal, settings: Settings, tell: Tell, unattended: bool = False) -> MergeResult:
    """Bring a done goal into the branch that the user has checked out.

    `unattended` is for the end of a run, by which time the user may have gone on to another branch.
    """
    repo = goal.repo
    with coordinator_of(goal):
        user_checkout.recover(repo)
        start = user_checkout.position(repo)
        _require_users_branch(goal, start, unattended)
        gather_missing_evidence(goal, settings)
        tip = require_done(goal)
        if start.commit and goal.is_in(start.commit, tip):
            _record_merged(goal, start)
            return MergeResult(
                goal.name, start.commit, f"{goal.state.branch.name} is merged into {start.name} already."
            )

        destination = _destination(goal, settings, start, tip, tell)
        if user_checkout.position(repo) != start:
            raise UserError(f"{start.name} moved while the checks ran.", "Run `goalward merge` again.", status=1)
        repo.git("-c", "core.hooksPath=/dev/null", "update-ref", goal.ref(f"merged/{tip}"), destination.commit)
        user_checkout.move(repo, start, destination.commit)
        _record_merged(goal, start)
    message = printable(_message(goal.state, start, destination))
    return MergeResult(goal.name, destination.commit, message, tuple(map(printable, destination.resolved)))


def _require_users_branch(goal: Goal, start: Position, unattended: bool) -> None:
    state = goal.state
    has_switched = unattended and start.branch != state.branch.source
    if start.branch == state.branch.name or has_switched:
        switch = f"Go back there: git switch {state.branch.source or 'YOUR_BRANCH'} && goalward merge -g {goal.name}"
        raise UserError(f"Your checkout is on {start.name}, which is not where the goal started.", switch)


def _record_merged(goal: Goal, start: Position) -> None:
    goal.record(on.Merged(goal.state.branch.tip, start.name))
    goal.save_snapshot()  # or every later `status --json` would import the fold


def _message(state: State, start: Position, destination: Destination) -> str:
    if destination.commit == start.commit:
        return f"{start.name} has the goal's changes already."
    message = f"Merged {state.branch.name} into {start.name}."
    if destination.resolved:
        files = listed(destination.resolved, 10)
        message += f" A builder settled the conflicts in {files}; read them: git show --remerge-diff"
    return message


def _destination(goal: Goal, settings: Settings, start: Position, tip: str, tell: Tell) -> Destination:
    repo = goal.repo
    if not start.commit:
        return Destination(tip)
    is_rewritten = _has_dropped_the_base(goal, start, tip)
    if not is_rewritten and repo.contains(tip, start.commit):
        return Destination(tip)

    repo.preflight()
    with closing(Git(repo)) as git:
        request = asyncio.run(_describe(goal, git, start.commit, tip, is_rewritten))
    if not request.conflicts and repo.resolve(start.commit) == (start.commit, request.combination.tree):
        return Destination(start.commit)  # it was squashed or rebased in
    user_checkout.require_room(repo, request.combination.tree)  # now, so that no check or builder works in vain
    require_local_checks(goal.state)
    tell(f"{start.name} has moved since the goal began, so the checks run on the combination.")
    commit = run_merge_task(goal, settings, request)
    if is_rewritten:
        with closing(Git(repo)) as git:
            commit = asyncio.run(_as_copied_commits(git, request, commit))
    return Destination(commit, request.conflicts)


def _has_dropped_the_base(goal: Goal, start: Position, tip: str) -> bool:
    """Whether the user has amended or dropped the goal's starting commit, which a merge commit would bring back."""
    state = goal.state
    if start.branch != state.branch.source:
        return False
    if state.branch.restart and state.branch.restart.branch != start.branch:
        return False  # it never had that commit, such as a pull request's merge that was only fetched
    return not goal.repo.contains(start.commit, state.branch.base) and goal.repo.contains(tip, state.branch.base)


async def _describe(goal: Goal, git: Git, head: str, tip: str, is_rewritten: bool) -> Merge:
    state = goal.state
    base = state.branch.base if is_rewritten else await git.merge_base(head, tip)
    if not base:
        fix = f"Switch to {state.branch.source or 'its branch'} or, in a shallow clone, run: git fetch --unshallow"
        raise UserError(f"Your branch and {state.branch.name} have no history in common.", fix)
    return await merge_task.describe(goal, git, base, head, tip)


def require_local_checks(state: State) -> None:
    for _, name, check in required_checks(state):
        if asks_github(check.command):
            cause = f"{name} needs GitHub's checks, which have not run on your branch and the goal's together."
            raise UserError(cause, "Open a pull request instead: goalward pr", status=3)


def run_merge_task(goal: Goal, settings: Settings, request: Merge) -> str:
    """Have the loop see the merge task through, and return the commit that passed."""
    goal.record(on.RunStarted(), on.MergeRequested(request))
    try:
        with progress(goal, err=True):
            run_loop(goal, settings, build=True)
        commit = accepted_commit(goal.state)
        if not commit or goal.state.run.stopped:
            raise _why_not_merged(goal.state, request)
        return commit
    finally:
        goal.record(on.MergeEnded())


def _why_not_merged(state: State, request: Merge) -> UserError:
    again = "Neither branch was changed. Run `goalward merge` again."
    task = state.tasks.get(request.task.id)
    if state.run.stopped or state.run.paused:
        return UserError(f"The merge was stopped: {state.run.stopped or 'the goal was paused'}.", again, status=1)
    if not task:
        return UserError("The goal changed during the merge.", "Once it is done, run `goalward merge` again.", status=1)
    if task.phase == "blocked":
        fix = f"Settle it yourself: git merge {state.branch.name}"
        return UserError(f"The builder asks: {task.question}", fix, status=3)
    return _why_not_accepted(state, request, again)


def _why_not_accepted(state: State, request: Merge, again: str) -> UserError:
    task = state.tasks[request.task.id]
    refusal = task.refusal if task.phase == "failed" else None
    if refusal and not request.conflicts:
        cause = f"On the combination of your branch and {state.branch.name}, {refusal.reason}. Neither was changed."
        fix = (
            f"To have agents fix that, merge your branch into {state.branch.name}, switch back, and use `goalward run`."
        )
        return UserError(f"{cause}\n{refusal.detail}".strip(), fix, status=1)
    reason = refusal.reason if refusal else task.reason or _why_no_agent(state)
    if task.phase == "queued" or (refusal and refusal.kind == "unreviewed"):
        cause = f"The conflicts are settled, but the result has had no review: {reason}."
        return UserError(cause, f"The resolution is kept. {again}", status=1)
    files = listed(request.conflicts, 10)
    cause = f"Your branch and {state.branch.name} conflict in {files}, and that is not settled: {reason}."
    return UserError(cause, f"{again} Or do it yourself: git merge {state.branch.name}", status=1)


async def _as_copied_commits(git: Git, request: Merge, merge_commit: str) -> str:
    """The merge commit's tree, reached by copies of the goal's commits on top of the user's."""
    head = request.head
    for commit in git.repo.git("rev-list", "--reverse", "--first-parent", f"{request.base}..{request.tip}").split():
        step = await git.combine(f"{commit}^", head, commit)
        if step.conflicts:
            break
        head = await git.commit(step.tree, [head], await git.message(commit), final=True)
    tree = await git.tree_of(merge_commit)
    if await git.tree_of(head) == tree:
        return head
    return await git.commit(tree, [head], await git.message(merge_commit), final=True)


def _why_no_agent(state: State) -> str:
    if budget := over_budget(state):
        return standing_for(budget).reason
    return "no agent is available"
