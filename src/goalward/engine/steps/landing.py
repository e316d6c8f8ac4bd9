"""Git steps of the queue: stacking candidates, moving the branch, and following a branch that somebody else moved."""

import asyncio

from goalward.engine.context import Run
from goalward.errors import UserError
from goalward.git.command import GitError
from goalward.policy import events as on
from goalward.policy.queue.admission import landable, landing_of
from goalward.policy.queue.state import Entry
from goalward.policy.records import Refusal
from goalward.policy.state import State
from goalward.policy.tasks.messages import commit_message
from goalward.text import listed

OBSTACLE_SECONDS = 0.5  # between looks at whether the user has switched away from the goal's branch


async def stack(run: Run) -> None:
    """Give each waiting candidate its final commit, on top of those ahead of it."""
    state = run.state
    git = run.git
    stacked = [entry for entry in state.queue.entries if entry.commit]
    waiting = [(state.specs[entry.task], state.work_of(entry.task)) for entry in state.queue.entries[len(stacked) :]]
    groups_ahead = {state.specs[entry.task].group for entry in stacked}
    onto = stacked[-1].top if stacked else state.branch.tip
    events: list[on.Event] = []
    for task, work in waiting:
        combined = await git.combine(work.base, onto, work.commit)
        if combined.conflicts:
            refusal = Refusal("conflict", f"conflicts with other work in {listed(combined.conflicts)}")
            # A conflict inside a group is the task's own at once: nothing of the group can land before it is settled.
            is_inside_group = task.group and task.group in groups_ahead
            failed_on = state.branch.tip if is_inside_group else onto
            events.append(on.Faulted(task.id, work.commit, failed_on, refusal))
            break
        commit = await git.commit(combined.tree, [onto], commit_message(state, task, work.message), final=True)
        is_empty = combined.tree == await git.tree_of(onto)
        events.append(on.Stacked(task.id, work.commit, onto, commit, combined.tree, is_empty))
        groups_ahead.add(task.group)
        if is_empty:
            await git.update_ref(run.goal.ref(f"empty/{commit}"), commit)  # or `git gc` could take it away
        else:
            onto = commit
    await git.update_ref(run.goal.ref("queue"), onto)
    run.record(*events)


async def land(run: Run) -> None:
    """Move the branch to the last candidate that may land, unless somebody has moved it or has it checked out."""
    state = run.state
    entries = landable(state)
    if not entries:
        return
    if place := run.goal.repo.checked_out(state.branch.name):
        if not state.run.obstacle:
            run.record(
                on.Obstructed(f"{state.branch.name} is checked out in {place}; switch away so that work can land")
            )
        await asyncio.sleep(OBSTACLE_SECONDS)
        return
    landed = landing_of(entries)  # now, since the queue may change while git is at work
    try:
        await run.git.update_ref(f"refs/heads/{state.branch.name}", entries[-1].top, entries[0].onto)
    except GitError:
        if not await follow_branch(run):
            raise
        return
    if state.run.obstacle:
        run.record(on.Obstructed(""))
    run.record(landed)


async def follow_branch(run: Run) -> bool:
    """Make the branch and the journal agree. Returns whether they differed."""
    state = run.state
    ref = f"refs/heads/{state.branch.name}"
    found = run.git.resolve(ref)
    if not found:
        await run.git.update_ref(ref, state.branch.tip, "")
        return True
    commit, tree = found
    if commit == state.branch.tip:
        return False
    if entries := _passed_up_to(state, commit):  # we died between moving the branch and saying so
        run.record(landing_of(entries))
    elif await _is_left_over(run, commit):
        await run.git.update_ref(ref, state.branch.tip, commit)
    else:
        await _record_move(run, commit, tree)
    return True


def _passed_up_to(state: State, commit: str) -> list[Entry]:
    """The front of the queue, if it ends in this commit and that has passed its gate."""
    for position, entry in enumerate(state.queue.entries):
        if entry.forecasts:
            break
        if entry.commit == commit and entry.passed:
            return state.queue.entries[: position + 1]
    return []


async def _is_left_over(run: Run, commit: str) -> bool:
    """Whether the branch holds only work that has been merged since: an earlier goal's, or that before a revision."""
    branch = run.state.branch
    if branch.tip != branch.base:
        return False
    if branch.restart and branch.restart.left == commit:
        if place := run.goal.repo.checked_out(branch.name):
            raise UserError(f"{branch.name} is checked out in {place}.", "Switch away, then: goalward run", status=3)
        return True
    return await run.git.is_ancestor(commit, branch.base) and not run.goal.repo.checked_out(branch.name)


async def _record_move(run: Run, commit: str, tree: str) -> None:
    """Take the branch as somebody has left it. Tasks are found by their commits' trailers."""
    state = run.state
    on_branch = {}
    for task_commit, trailers in await run.git.trailers(state.branch.base, commit):
        if trailers.get("Goalward-Goal") == state.name and (task := trailers.get("Goalward-Task")):
            on_branch[task] = task_commit
    lost: list[str] = []
    if await run.git.is_ancestor(commit, state.branch.tip):  # it was rewound
        landed = (task for task, progress in state.tasks.items() if progress.commit in state.branch.commits)
        lost = [task for task in landed if task not in on_branch]
    await run.git.update_ref(run.goal.ref(f"before/{state.branch.tip}"), state.branch.tip)
    run.record(on.Moved(commit, tree, on_branch, tuple(lost)))
