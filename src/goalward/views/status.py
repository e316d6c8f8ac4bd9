"""Where a goal stands: is it done, can it be trusted, what needs a person, and what did it cost."""

import shutil
from collections.abc import Iterator

from goalward.evidence.strength_words import strength_words
from goalward.policy.calls.state import Spending
from goalward.policy.reasons import Asks, TaskFailed
from goalward.policy.reviews.findings import low_findings
from goalward.policy.state import State
from goalward.policy.status import agents_left_out
from goalward.policy.strength import grounds
from goalward.policy.tasks.status import task_reason_words
from goalward.policy.wording import JUDGED, Standing, standing_for
from goalward.store.goals import Goal
from goalward.text import count, duration
from goalward.views import issues, status_lines
from goalward.views.merged import unless_merged
from goalward.views.narration import cost_of, located, titled
from goalward.views.steps import aimed_view, next_steps, steps
from goalward.views.style import MARKS, brief, capped, money, quoted, section
from goalward.views.summary import TaskRow, estimate, task_rows
from goalward.views.verdict import criteria, criterion_rows, look_first

URGENCY = ("blocked", "failed", "running", "landing", "pending", "landed", "cancelled")
TASKS_SHOWN = 12
FAILURES_SHOWN = 5


def as_text(goal: Goal, standing: Standing) -> str:
    """The whole output of `goalward status`."""
    state = goal.state
    running = standing.state == "running"
    now = status_lines.under_way(goal, status_lines.settings_of(goal)) if running else status_lines.resting(state)
    lines = [
        headline(goal, standing),
        *issues.titles(state),
        _totals(state, standing),
        *section("Now", (f"  {line}" for line in now)),
        *section("Tasks", _tasks(state)),
        *section("Criteria", capped(list(criteria(state, goal.branch_tree())), 10, ": goalward done")),
        *section("Look first", look_first(state)),
        *section("Agents", (f"  {line}" for line in _agents_troubles(state, standing))),
        *section("Minor findings", _low_findings(state)),
        *section("Builders said", _closing_words(state)),
        *section("Cost by role", _costs(state.calls.spent_by_role)),
        *section("Cost by agent", _costs(state.calls.spent_by_agent)),
        *section("Needs you", ("  " + line.replace("\n", "\n  ") for line in needs(goal))),
        *section("Also running", (f"  {name}: goalward status -g {name}" for name in goal.others_running())),
        "",
        *next_steps(goal, standing),
    ]
    return aimed_view(goal, "\n".join(lines))


def overview(goal: Goal, standing: Standing) -> str:
    """A few lines about one goal, for a list of several."""
    return "\n".join(
        [
            headline(goal, standing),
            *issues.titles(goal.state),
            _totals(goal.state, standing),
            *steps(goal, ("Next", unless_merged(goal, standing).next)),
        ]
    )


def _totals(state: State, standing: Standing) -> str:
    running = standing.state == "running"
    left = estimate(state) if running else None
    return f"  {status_lines.tally(state)} · {status_lines.spending(state, running, left)}"


def ending(goal: Goal, standing: Standing) -> str:
    """The summary that is printed when a run ends."""
    state = goal.state
    if standing.state == "done":
        above = [line[2:] for line in capped(list(criteria(state, state.branch.tree)), 10) + look_first(state)]
        above += [line[2:] for line in _low_findings(state)]
    else:
        above = list(needs(goal))
    above += _agents_troubles(state, standing)
    lines = [""]
    if above:
        lines += [*above, ""]
    lines.append(headline(goal, standing))
    if state.plan:
        lines.append(_totals(state, standing))
    return aimed_view(goal, "\n".join(lines + next_steps(goal, standing)))


def headline(goal: Goal, standing: Standing) -> str:
    """One line with the goal's state and the reason for it."""
    if standing.state == "done" and grounds(goal.state) == "judged":
        reason = JUDGED
    elif standing.state == "done":
        reason = f"the checks passed on {goal.state.branch.name}"
    elif isinstance(standing.why, Asks | TaskFailed):
        reason = brief(standing.reason, 100)  # `needs` gives it in full
    else:
        reason = brief(standing.reason, 800)
    return f"{MARKS[standing.state]} {goal.name} is {standing.state}{reason and ': ' + reason}"


def needs(goal: Goal) -> Iterator[str]:
    """Every question in full, each failure and the findings that block, with the way out of each."""
    yield from _questions(goal)
    yield from _failed_tasks(goal)
    if not goal.state.unfinished:
        yield from _failed_criteria(goal)
    yield from _unattended_findings(goal.state)


def _questions(goal: Goal) -> Iterator[str]:
    state = goal.state
    for task, progress in state.tasks.items():
        if progress.phase == "blocked":
            yield f"? {titled(state, task)} asks:\n{quoted(progress.question)}"
            yield from steps(goal, ("Answer", f'goalward answer {task} "..."'))


def _failed_tasks(goal: Goal) -> Iterator[str]:
    state = goal.state
    for task in list(state.failed)[:FAILURES_SHOWN]:
        tried = cost_of(state, task, state.tasks[task].refusal)
        yield f"✗ {titled(state, task)}: {brief(task_reason_words(state, task), 600)} ({tried})"
        yield from steps(goal, ("See why", f"goalward log {task}"), ("Try again", f"goalward task retry {task}"))
    if len(state.failed) > FAILURES_SHOWN:
        yield f"✗ and {count(len(state.failed) - FAILURES_SHOWN, 'more failed task')}: goalward status --json"


def _failed_criteria(goal: Goal) -> Iterator[str]:
    failed = [row for row in criterion_rows(goal.state, goal.state.branch.tree) if row.state == "failed"]
    for row in failed[:FAILURES_SHOWN]:
        yield f"✗ {row.criterion.id} {brief(row.criterion.title, 72)}: {row.words}"
        log = row.criterion.id if row.after else "judge"
        yield from steps(goal, ("See why", f"goalward log {log}"))


def _unattended_findings(state: State) -> list[str]:
    """The open findings that no task is going to mend."""
    lines = []
    for tracked in state.open_findings():
        if not tracked.task or tracked.task in state.failed:
            lines.append(f"✗ {tracked.finding.id} {tracked.finding.severity}: {located(tracked.finding)}")
    return capped(lines, FAILURES_SHOWN, ": goalward review")


def _agents_troubles(state: State, standing: Standing) -> list[str]:
    """What the user should put right before the next run, apart from what the headline says."""
    left_out = [standing_for(reason).reason for reason in agents_left_out(state) if reason != standing.why]
    return [f"! {brief(words, 400)}" for words in (*left_out, *state.calls.refused_tools.values())]


def _low_findings(state: State) -> list[str]:
    lines = [f"  · {tracked.finding.id} low: {located(tracked.finding)}" for tracked in low_findings(state)]
    return capped(lines, FAILURES_SHOWN, ": goalward review")


def _closing_words(state: State) -> list[str]:
    """What the builders of landed tasks said last, the latest task first."""
    rows = [row for row in reversed(task_rows(state)) if row.state == "landed"]
    lines = [f"  {row.id}: {brief(row.closing_words, 300)}" for row in rows if row.closing_words]
    return capped(lines, FAILURES_SHOWN, ": goalward report")


def _tasks(state: State) -> list[str]:
    rows = task_rows(state)
    shown = rows if len(rows) <= TASKS_SHOWN + 1 else urgent_first(rows)[:TASKS_SHOWN]
    lines = [f"  {line}" for line in task_lines(shown, shutil.get_terminal_size((100, 24)).columns - 2)]
    if len(shown) < len(rows):
        lines.append(f"  … and {len(rows) - len(shown):,} more: goalward watch")
    return lines


def urgent_first(rows: list[TaskRow]) -> list[TaskRow]:
    return sorted(rows, key=lambda row: URGENCY.index(row.state))


def task_lines(rows: list[TaskRow], columns: int) -> Iterator[str]:
    """One line for each task, aligned to fit in `columns`."""
    ids = max((len(row.id) for row in rows), default=0)
    room = max(columns - ids - 6, 40)  # for a title and its state, on one line
    width = min(max((len(row.title) for row in rows), default=0), room // 2)
    for row in rows:
        title = brief(row.title, width)
        words = _task_words(row)
        if row.reason:
            words = brief(words, room - width)
        yield f"{MARKS[row.state]} {row.id:<{ids}}  {title:<{width}}  {words}"


def _task_words(row: TaskRow) -> str:
    words = row.state
    if row.commit:
        words += f" {row.commit[:7]}"
    if row.attempts > 1:
        words += f", attempt {row.attempts}"
    if row.evidence and (strength := strength_words(row.evidence)):
        words += f", {strength}"
    if not row.reason:
        return words
    if row.state in ("running", "landing"):
        words += "; last refusal"
    return f"{words}: {row.reason}"


def _costs(totals: dict[str, Spending]) -> list[str]:
    rows = [(name, money(spent), count(spent.calls, "call"), duration(spent.seconds)) for name, spent in totals.items()]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
