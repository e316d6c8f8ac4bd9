"""Git steps of the queue: stacking candidates, moving the branch, and following a branch that somebody else moved."""

import asyncio

from goalward.engine.building import commit_message
from goalward.engine.context import Run
from goalward.policy import events as on
from goalward.policy.queue import landable
from goalward.policy.records import Refusal
from goalward.policy.screen import listed
from goalward.system.repo import GitError


async def stack(run: Run) -> None:
    """Give each waiting candidate its final commit, on top of those ahead of it."""
    state, git = run.state, run.git
    done = [entry for entry in state.queue if entry.commit]
    onto = done[-1].commit if done else state.tip
    events: list[on.Event] = []
    for task, work in [(state.specs[e.task], state.work_of(e.task)) for e in state.queue[len(done) :]]:
        combined = await git.combine(work.base, onto, work.commit)
        if combined.conflicts:
            refusal = Refusal("conflict", f"conflicts with other work in {listed(list(combined.conflicts))}")
            group = {entry.onto for entry in done if task.group and state.specs[entry.task].group == task.group}
            # A conflict inside a group is the task's own at once: nothing of the group can land before it is settled.
            inside = group or any(isinstance(e, on.Stacked) and state.specs[e.task].group == task.group for e in events)
            events.append(on.Faulted(task.id, work.commit, state.tip if task.group and inside else onto, refusal))
            break
        commit = await git.commit(combined.tree, [onto], commit_message(state.name, task, work), final=True)
        events.append(on.Stacked(task.id, work.commit, onto, commit, combined.tree))
        onto = commit
    await git.update_ref(run.goal.ref("queue"), onto)
    run.record(*events)


async def land(run: Run) -> None:
    state = run.state
    if not (entries := landable(state)):
        return
    if place := run.goal.repo.checked_out(state.branch):
        if not state.obstacle:
            run.record(on.Obstructed(f"{state.branch} is checked out in {place}; switch away so that work can land"))
        await asyncio.sleep(0.5)
        return
    landed = on.Landed({entry.task: entry.commit for entry in entries}, entries[-1].tree)
    try:
        await run.git.update_ref(f"refs/heads/{state.branch}", entries[-1].commit, entries[0].onto)
    except GitError:
        if not await follow_branch(run):
            raise
    else:
        run.record(*([on.Obstructed("")] if state.obstacle else []), landed)


async def follow_branch(run: Run) -> bool:
    """Make the branch and the journal agree. Returns whether they differed."""
    state, git, ref = run.state, run.git, f"refs/heads/{run.state.branch}"
    found = git.resolve(ref)
    if not found:
        await git.update_ref(ref, state.tip, "")
        return True
    commit, tree = found
    if commit == state.tip:
        return False
    stacked = [entry.commit for entry in state.queue]
    if commit in stacked and state.queue[stacked.index(commit)].passed:  # we died between moving it and saying so
        run.record(on.Landed({entry.task: entry.commit for entry in state.queue[: stacked.index(commit) + 1]}, tree))
        return True
    if state.tip == state.base and await git.is_ancestor(commit, state.base) and not run.goal.repo.checked_out(ref):
        await git.update_ref(ref, state.tip, commit)  # left by an earlier goal of this name, and merged since
        return True
    ours = {
        task: landed
        for landed, trailers in await git.trailers(state.base, commit)
        if trailers.get("Goalward-Goal") == state.name and (task := trailers.get("Goalward-Task"))
    }
    rewound = await git.is_ancestor(commit, state.tip)
    lost = tuple(task for task, progress in state.tasks.items() if rewound and progress.commit and task not in ours)
    await git.update_ref(run.goal.ref(f"before/{state.tip}"), state.tip)
    run.record(on.Moved(commit, tree, ours, lost))
    return True
