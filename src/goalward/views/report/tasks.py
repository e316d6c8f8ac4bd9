"""Each task in the report: what it cost, why attempts were refused, and its change."""

from collections.abc import Iterator
from itertools import groupby

from goalward.policy.state import Progress, State
from goalward.system.secrets import Mask
from goalward.text import count, duration
from goalward.views.history import History, Span
from goalward.views.patches import FilePatch, revisions
from goalward.views.report.markup import Content, Markup, mark, tag
from goalward.views.style import money, on_node
from goalward.views.summary import TaskRow, task_rows

MOST_TASKS, MOST_FILES = 2500, 100
LINE_ELEMENTS = {"+": "ins", "-": "del", "@": "span.hunk"}


def worth_showing(state: State) -> list[TaskRow]:
    """In the plan's order. Where there are too many for one page, those that went wrong come before the rest."""
    rows = list(task_rows(state))
    ranked = sorted(rows, key=lambda row: (row.state not in ("failed", "blocked"), row.attempts < 2))
    chosen = {row.id for row in ranked[:MOST_TASKS]}
    return [row for row in rows if row.id in chosen]


def tasks(
    state: State, rows: list[TaskRow], history: History, changes: dict[str, list[FilePatch]], mask: Mask
) -> Iterator[Markup]:
    for row in rows:
        progress, spans = state.tasks.get(row.id) or Progress(), history.by_task.get(row.id, [])
        files = changes.get(revisions(progress), [])
        added, removed = sum(file.added for file in files), sum(file.removed for file in files)
        summary = tag(
            "summary",
            mark(row.state),
            tag("span.grow", tag("b", row.id), " ", row.title),
            tag("span.meta", _facts(row, progress, spans)),
            _sizes(added, removed) if files else None,
        )
        check = state.check_of(row.id) if row.id in state.specs else None
        body = [
            tag("p", mask.text(row.reason)) if row.reason and row.state != "failed" else None,
            tag("pre.command", mask.text(check.command)) if check else None,
            _refusals(spans, mask),
            tag("p.meta", "Its latest work, which has not landed:") if files and not row.commit else None,
            (_patch(file, mask) for file in files[:MOST_FILES]),
        ]
        if row.commit and (not files or len(files) > MOST_FILES or any(file.cut for file in files)):
            body.append(tag("p.meta", "All of the change: ", tag("code", f"git show {row.commit[:12]}")))
        yield tag("details", summary, tag("div.body", body, id=f"task-{row.id}"))
    if len(rows) == MOST_TASKS < len(state.current.tasks):
        more = f"and {len(state.current.tasks) - MOST_TASKS:,} more; for any task: "
        yield tag("div.line.meta", more, tag("code", "goalward log TASK"))


def _facts(row: TaskRow, progress: Progress, spans: list[Span]) -> str:
    node = next((span.node for span in reversed(spans) if span.name == progress.call), "")
    facts = [row.commit[:7] if row.commit else row.state, progress.agent + on_node(node)]
    facts += [count(row.attempts, "attempt")] if row.attempts > 1 else []
    facts += [duration(progress.spent.seconds)] if progress.spent.calls else []
    facts += [money(progress.spent)] if progress.spent.cost else []
    return " · ".join(filter(None, facts))


def _refusals(spans: list[Span], mask: Mask) -> Iterator[Content]:
    for span in [span for span in spans if span.kind in ("refused", "question", "told")][-20:]:
        label = {"refused": "span.chip.failed", "question": "span.chip.waiting"}.get(span.kind, "span.chip")
        yield tag("p", tag(label, span.kind), " ", mask.text(span.text))
        yield tag("pre", mask.text(span.detail[-6000:])) if span.detail else None


def _sizes(added: int, removed: int) -> Markup:
    return tag("span.sizes", tag("ins", f"+{added:,}"), " ", tag("del", f"-{removed:,}"))


def _patch(file: FilePatch, mask: Mask) -> Markup:
    runs = groupby(file.text(mask).split("\n")[:-1], lambda line: line[:1])
    lines = (tag(LINE_ELEMENTS.get(sign, "span"), "\n".join(run)) for sign, run in runs)
    head = tag("div.file", tag("code.grow", file.path), _sizes(file.added, file.removed))
    return tag("div.patch", head, tag("pre", lines, tag("span.hunk", "… cut short") if file.cut else None))
