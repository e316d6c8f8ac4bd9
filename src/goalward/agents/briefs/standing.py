"""Where a goal stands, cut to a size that fits the brief of a planner or the judge."""

from typing import Literal

from msgspec import Struct

from goalward.plan.model import Check, Task
from goalward.policy import verdict
from goalward.policy.checks.state import check_key
from goalward.policy.events import Proved
from goalward.policy.records import Finding
from goalward.policy.state import State
from goalward.policy.tasks.state import Progress
from goalward.policy.tasks.status import task_reason_words
from goalward.text import shorten

MOST_TASKS = 150
MOST_TASK_TEXT = 100_000  # characters, of all tasks together
MOST_FINDINGS = 20
MOST_FAILED_CHECKS = 50
MOST_OUTPUT = 20_000  # characters, of all failed checks together

CheckedAt = Literal["tip", "milestone", "start"]


class TaskRow(Struct, frozen=True):
    """One task in the list."""

    task: Task
    progress: Progress
    paths: tuple[str, ...]  # that it wrote or, before that, expects to write
    reason: str  # why it has not landed


class FailedCheck(Struct, frozen=True):
    """A check that failed, with as much of its output as there is room for."""

    id: str  # of its criterion or task
    check: Check
    reason: str
    tests: tuple[str, ...]
    output: str


class Results(Struct, frozen=True):
    """How the goal's checks did on one tree."""

    passing: list[str]  # ids of criteria
    failing: list[FailedCheck]


class Standing(Struct, frozen=True):
    """What `prompts/standing.md.j2` puts into words."""

    rounds: int
    most_rounds: int
    tasks: list[TaskRow]
    left_out: int  # tasks
    findings: list[Finding]
    base: str
    checked_at: CheckedAt
    results: Results
    advice: str | None  # from a judge who found the goal unmet


def standing_of(state: State) -> Standing:
    """Where there are too many tasks to list, finished ones are left out first."""
    unfinished_last = sorted(state.tasks, key=lambda task_id: task_id in state.unfinished)
    tasks = [_task_row(state, task_id) for task_id in unfinished_last[-MOST_TASKS:]]
    checked_at, proved = _latest_proof(state)
    return Standing(
        rounds=state.planning.rounds,
        most_rounds=state.rules.rounds,
        tasks=tasks,
        left_out=len(state.tasks) - len(tasks),
        findings=[tracked.finding for tracked in state.open_findings()[:MOST_FINDINGS]],
        base=state.branch.fork,
        checked_at=checked_at,
        results=results_of(state, proved),
        advice=_advice(state),
    )


def tasks_in_full(state: State) -> list[tuple[Task, Progress, str]]:
    """The tasks with their text, as far as there is room. A paragraph that several of them share is given once."""
    seen: set[str] = set()
    room = MOST_TASK_TEXT
    rows = []
    for task in state.current.tasks:
        if room <= 0:
            break
        paragraphs = [paragraph for paragraph in task.body.split("\n\n") if paragraph not in seen]
        seen.update(paragraphs)
        text = "\n\n".join(paragraphs)[:room]
        room -= len(task.title) + len(text)
        rows.append((task, state.tasks[task.id], text))
    return rows


def results_of(state: State, proved: Proved | None) -> Results:
    """The results of those checks that the goal still requires."""
    if not proved:
        return Results([], [])
    passing = []
    failing = []
    room = MOST_OUTPUT
    for kind, name, check in verdict.required_checks(state):
        result = proved.results.get(check_key(check))
        if not result:
            continue
        outcome = result.outcome
        if not outcome.passed:
            failing.append(FailedCheck(name, check, outcome.reason, result.failing, outcome.output[:room]))
            room = max(0, room - len(outcome.output))
        elif kind == "criterion":
            passing.append(name)
    return Results(passing, failing[:MOST_FAILED_CHECKS])


def _latest_proof(state: State) -> tuple[CheckedAt, Proved | None]:
    if state.checks.proof and state.checks.proof.tree == state.branch.tree:
        return "tip", state.checks.proof
    if state.checks.checkpoint:
        return "milestone", state.checks.checkpoint
    return "start", state.checks.baseline


def _task_row(state: State, task_id: str) -> TaskRow:
    task = state.specs[task_id]
    progress = state.tasks[task_id]
    paths = progress.work.paths if progress.work else task.files
    reason = shorten(task_reason_words(state, task_id), 200)
    return TaskRow(task, progress, paths, reason)


def _advice(state: State) -> str | None:
    if state.reviews.judgement and state.reviews.judgement.decision != "complete":
        return state.reviews.judgement.reason
    return None
