"""Each task in the report: what it cost, why attempts were refused, and its change."""

from collections.abc import Iterator
from itertools import groupby

from goalward.evidence.strength_words import strength_words
from goalward.jobs.secrets import Mask
from goalward.policy.state import State
from goalward.policy.tasks.state import Progress
from goalward.text import count, duration
from goalward.views.history import GoalHistory, Period
from goalward.views.patches import FilePatch, revisions
from goalward.views.report.markup import Content, Markup, mark, tag
from goalward.views.style import money, on_node
from goalward.views.summary import TaskRow, task_rows

MOST_TASKS = 2500
MOST_FILES = 100
CHIPS = {"refused": "span.chip.failed", "question": "span.chip.waiting", "told": "span.chip"}
LINE_ELEMENTS = {"+": "ins", "-": "del", "@": "span.hunk"}


def worth_showing(state: State) -> list[TaskRow]:
    """The tasks to show, in the plan's order. Where there are too many, those that went wrong are kept."""
    rows = list(task_rows(state))
    ranked = sorted(rows, key=lambda row: (row.state not in ("failed", "blocked"), row.attempts < 2))
    chosen = {row.id for row in ranked[:MOST_TASKS]}
    return [row for row in rows if row.id in chosen]


def tasks(
    state: State, rows: list[TaskRow], history: GoalHistory, changes: dict[str, list[FilePatch]], mask: Mask
) -> Iterator[Markup]:
    """A folded entry for each row, and a line that counts the tasks that are left out."""
    for row in rows:
        progress = state.tasks.get(row.id) or Progress()
        periods = history.by_task.get(row.id, [])
        files = changes.get(revisions(progress), [])
        body = [_reason_and_check(state, row), _refusals(periods), _change(row, files, mask)]
        yield tag("details", _summary(row, progress, periods, files), tag("div.body", body, id=f"task-{row.id}"))
    if len(rows) == MOST_TASKS < len(state.current.tasks):
        more = f"and {len(state.current.tasks) - MOST_TASKS:,} more; for any task: "
        yield tag("div.line.meta", more, tag("code", "goalward log TASK"))


def _summary(row: TaskRow, progress: Progress, periods: list[Period], files: list[FilePatch]) -> Markup:
    parts = [
        mark(row.state),
        tag("span.grow", tag("b", row.id), " ", row.title),
        tag("span.meta", _facts(row, progress, periods)),
    ]
    if files:
        parts.append(_sizes(sum(file.added for file in files), sum(file.removed for file in files)))
    return tag("summary", parts)


def _reason_and_check(state: State, row: TaskRow) -> Iterator[Markup]:
    if row.reason and row.state != "failed":
        yield tag("p", row.reason)
    if row.closing_words:
        yield tag("p.meta", "Its builder said:")
        yield tag("pre", row.closing_words)
    check = state.check_of(row.id) if row.id in state.specs else None
    if check:
        yield tag("pre.command", check.command)


def _change(row: TaskRow, files: list[FilePatch], mask: Mask) -> Iterator[Markup]:
    """A task's patches and, if they are incomplete, the command that shows the rest."""
    if files and row.state != "landed":
        yield tag("p.meta", "Its latest work, which has not landed:")
    for file in files[:MOST_FILES]:
        yield _patch(file, mask)
    is_incomplete = not files or len(files) > MOST_FILES or any(file.cut for file in files)
    if row.commit and is_incomplete:
        yield tag("p.meta", "All of the change: ", tag("code", f"git show {row.commit[:12]}"))


def _facts(row: TaskRow, progress: Progress, periods: list[Period]) -> str:
    node = next((period.node for period in reversed(periods) if period.name == progress.call), "")
    facts = [row.commit[:7] if row.commit else row.state, progress.agent + on_node(node)]
    if row.attempts > 1:
        facts.append(count(row.attempts, "attempt"))
    if row.evidence:
        facts.append(strength_words(row.evidence))
    if progress.spent.calls:
        facts.append(duration(progress.spent.seconds))
    if progress.spent.cost:
        facts.append(money(progress.spent))
    return " · ".join(filter(None, facts))


def _refusals(periods: list[Period]) -> Iterator[Content]:
    """The task's latest refusals, its questions, and what it was told."""
    shown = [period for period in periods if period.kind in CHIPS]
    for period in shown[-20:]:
        yield tag("p", tag(CHIPS[period.kind], period.kind), " ", period.text)
        if period.detail:
            yield tag("pre", period.detail[-6000:])


def _sizes(added: int, removed: int) -> Markup:
    return tag("span.sizes", tag("ins", f"+{added:,}"), " ", tag("del", f"-{removed:,}"))


def _patch(file: FilePatch, mask: Mask) -> Markup:
    runs = groupby(file.text(mask).split("\n")[:-1], lambda line: line[:1])
    lines = (tag(LINE_ELEMENTS.get(sign, "span"), "\n".join(run)) for sign, run in runs)
    head = tag("div.file", tag("code.grow", file.path), _sizes(file.added, file.removed))
    return tag("div.patch", head, tag("pre", lines, tag("span.hunk", "… cut short") if file.cut else None))
