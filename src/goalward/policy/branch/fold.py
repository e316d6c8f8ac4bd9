"""How a move of the branch from outside, and a merge, change the state. `merges.py` says what a merge task is."""

from goalward.policy import events as on
from goalward.policy.queue.fold import unstack, withdraw
from goalward.policy.reviews.findings import close_mended
from goalward.policy.state import State
from goalward.policy.tasks.fold import cancelled
from goalward.policy.tasks.state import Progress


def moved(state: State, event: on.Moved) -> None:
    branch = state.branch
    if not is_our_merge(state, event):
        branch.amended_from = branch.amended_from or branch.tip
    if branch.joining and branch.joining.commit == event.commit:
        branch.joined = branch.joining.base
        state.reviews.by_lens = {}  # or the next review would read the base's commits as the goal's
    elif event.commit in branch.commits:  # it was rewound, perhaps to before the base came in
        branch.joined = ""
    branch.tip = event.commit
    branch.tree = event.tree
    branch.commits.add(event.commit)
    state.queue.green = False
    state.reviews.milestone = None  # its tree may no longer be on the branch
    state.checks.baseline_keys.clear()
    for task, commit in event.landed.items():
        if task in state.tasks:
            withdraw(state, task, "landed")
            state.tasks[task].commit = commit
    for task in event.lost:
        state.tasks[task].commit = None
        withdraw(state, task, "pending")
    unstack(state, 0)
    close_mended(state)


def is_our_merge(state: State, event: on.Moved) -> bool:
    """Whether the move is the one by which `pr --follow` takes in the base."""
    expected = state.branch.joining
    return bool(expected and expected.commit == event.commit and expected.is_only_the_base)


def joining(state: State, event: on.Joining) -> None:
    state.branch.joining = event


def merged(state: State, event: on.Merged) -> None:
    state.branch.merged = event


def merge_requested(state: State, event: on.MergeRequested) -> None:
    end_merge(state)
    merge = event.merge
    progress = state.branch.kept_merge.get(merge.task.id)
    if not progress:
        progress = Progress("pending", work=merge.combination)
        if not merge.conflicts:
            progress.phase = "held"  # git's own combination is the candidate
    state.branch.merge = merge
    state.branch.kept_merge = {}
    state.tasks[merge.task.id] = progress
    state.forget_lookups()
    state.move(merge.task.id, progress.phase)


def merge_ended(state: State, event: on.MergeEnded) -> None:
    end_merge(state)


def end_merge(state: State) -> None:
    """Take the merge task out of the goal. A builder's work is kept, in case the same merge is asked for again."""
    if not state.branch.merge:
        return
    task = state.branch.merge.task.id
    if state.tasks[task].call:
        state.branch.kept_merge = {task: _for_another_try(state, state.tasks[task])}
    cancelled(state, on.Cancelled(task, "the merge has ended"))
    del state.tasks[task]
    state.branch.merge = None
    state.forget_lookups()


def _for_another_try(state: State, progress: Progress) -> Progress:
    """The task with fresh attempts. A candidate that nothing was wrong with needs no builder, nor a second review."""
    kept = Progress(call=progress.call, agent=progress.agent, work=progress.work, directions=progress.directions)
    awaits_ruling = progress.phase in ("held", "queued") and not progress.fault
    lacks_review = progress.phase == "failed" and progress.refusal and progress.refusal.kind == "unreviewed"
    if not awaits_ruling and not lacks_review:
        kept.refusal = progress.refusal
        return kept
    kept.phase = "held"
    if not state.open_findings(progress.findings):
        kept.reviewed = progress.reviewed
        kept.reviewer = progress.reviewer
    return kept
