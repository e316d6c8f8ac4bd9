"""How the start and the end of a merge change the state. `policy/merges.py` says what a merge task is."""

from goalward.policy import events as on
from goalward.policy.fold_tasks import fold
from goalward.policy.state import Progress, State


@fold.register
def _request_merge(event: on.MergeRequested, state: State) -> None:
    end_merge(state)
    merge = event.merge
    progress = state.kept_merge.get(merge.task.id)
    if not progress:
        progress = Progress("pending", work=merge.combination)
        if not merge.conflicts:
            progress.phase = "held"  # git's own combination is the candidate
    state.merge = merge
    state.kept_merge = {}
    state.tasks[merge.task.id] = progress
    vars(state).clear()  # the cached look-ups, which lack the task
    state.move(merge.task.id, progress.phase)


@fold.register
def _end_merge(event: on.MergeEnded, state: State) -> None:
    end_merge(state)


def end_merge(state: State) -> None:
    """Take the merge task out of the goal. A builder's work is kept, in case the same merge is asked for again."""
    if not state.merge:
        return
    task = state.merge.task.id
    if state.tasks[task].call:
        state.kept_merge = {task: _for_another_try(state, state.tasks[task])}
    fold(on.Cancelled(task, "the merge has ended"), state)
    del state.tasks[task]
    state.merge = None
    vars(state).clear()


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
