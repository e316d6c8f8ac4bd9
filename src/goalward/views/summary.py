"""A goal's tasks and totals as data. `status --json` is polled, so this imports as little as it can."""

import time

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Task
from goalward.policy.calls.state import Spending
from goalward.policy.reviews.findings import low_findings
from goalward.policy.state import State
from goalward.policy.strength import Strength, grounds, strengths
from goalward.policy.tasks.state import Progress
from goalward.policy.tasks.status import task_reason_words, task_state
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.views.merged import unless_merged
from goalward.views.steps import aimed


class TaskRow(Struct, frozen=True):
    """One task as `status --json` shows it."""

    id: str
    title: str
    state: str = "pending"
    attempts: int = 0
    commit: str | None = None
    reason: str | None = None
    evidence: Strength | None = None  # once it has landed
    closing_words: str | None = None  # its builder's


def task_rows(state: State) -> list[TaskRow]:
    rows = []
    evidence = strengths(state)
    for task in state.current.tasks:
        progress = state.tasks.get(task.id)
        if progress:
            rows.append(replace(_row(state, task, progress), evidence=evidence.get(task.id)))
        else:
            rows.append(TaskRow(task.id, task.title))
    return rows


def _row(state: State, task: Task, progress: Progress) -> TaskRow:
    reason = "it needed no change" if progress.has_landed_unchanged else task_reason_words(state, task.id)
    closing_words = progress.work.closing_words if progress.work else ""
    row = TaskRow(task.id, task.title, task_state(state, task.id), progress.attempts, progress.commit, reason or None)
    return replace(row, closing_words=closing_words or None)


def estimate(state: State) -> float | None:
    """About how many seconds the goal has left."""
    from goalward.policy.forecast import seconds_left  # here, to keep `status --json` quick when nothing runs

    return seconds_left(state)


def elapsed(state: State, running: bool) -> float:
    """The goal's running time in seconds, up to now if it is running."""
    if not running:
        return state.run.elapsed
    return state.run.elapsed + max(time.time() - state.run.updated_at, 0)


def as_json(goal: Goal, standing: Standing) -> dict[str, object]:
    """The data of `status --json`."""
    state = goal.state
    running = standing.state == "running"
    standing = unless_merged(goal, standing)
    return {
        "goal": state.name,
        "branch": state.branch.name,
        "state": standing.state,
        "verdict": grounds(state) if standing.state == "done" else None,
        "title": state.current.title,
        "issues": [
            {"repository": each.repository, "number": each.number, "title": each.title} for each in state.issues
        ],
        "reason": standing.reason or None,
        "next": aimed(goal, standing.next),
        "others_running": goal.others_running(),
        "seconds": round(elapsed(state, running), 3),
        "seconds_left": estimate(state) if running else None,
        "spent": _spent(state.calls.spent),
        "spent_by_role": {role: _spent(spent) for role, spent in state.calls.spent_by_role.items()},
        "spent_by_agent": {agent: _spent(spent) for agent, spent in state.calls.spent_by_agent.items()},
        "tasks": task_rows(state),
        "low_findings": [tracked.finding for tracked in low_findings(state)],
    }


def verdict_as_json(state: State, is_done: bool) -> dict[str, object]:
    """What `done --json` says of how strong the verdict is."""
    return {"verdict": grounds(state) if is_done else None, "evidence": strengths(state)}


def _spent(spent: Spending) -> dict[str, object]:
    cost = None if spent.unpriced and spent.unpriced == spent.calls else round(spent.cost, 6)
    totals = {"calls": spent.calls, "seconds": round(spent.seconds, 3), "tokens": spent.tokens}
    return totals | {"cached_tokens": spent.cached_tokens, "cost": cost, "calls_of_unknown_cost": spent.unpriced}
