"""Who did what when, one row a task, and the chain of tasks that set the goal's length."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from goalward.policy import events as on
from goalward.policy.state import State
from goalward.text import duration
from goalward.views.history import History, Span
from goalward.views.narration import doing
from goalward.views.report.markup import Content, Markup, tag, task_link
from goalward.views.style import brief, listed, on_node

LEGEND = {"build": "build", "review": "review", "plan": "plan, judge", "check": "check"}
LEGEND |= {"check.unmet": "failing check", "wait": "waiting", "dot.bad": "refused", "dot": "landed"}
MOST_BARS = 300  # in one row


def critical_path(state: State, history: History) -> list[str]:
    """Back from the task that ended last, through what each one waited for: a task that it needs, or a free builder."""
    builds = {
        task: found
        for task, spans in history.by_task.items()
        if task in state.specs and (found := [span for span in spans if span.call and span.call.role == "build"])
    }
    built = {task: history.now if spans[-1].end is None else spans[-1].end for task, spans in builds.items()}
    in_order = sorted(built, key=built.__getitem__)
    path, task = dict[str, None](), in_order[-1] if in_order else None
    while task and task not in path:
        path[task] = None
        needs = [need for need in state.specs[task].after if need in built]
        earlier = bisect_right(in_order, builds[task][0].start, key=built.__getitem__)
        task = max(needs, key=built.__getitem__) if needs else in_order[earlier - 1] if earlier else None
    return list(reversed(path))


def timeline(state: State, history: History, tasks: Iterable[str]) -> Iterator[Content]:
    if not history.now or not history.spans:
        return
    path, total = critical_path(state, history), history.now
    critical, in_tasks = set(path), {id(span) for spans in history.by_task.values() for span in spans}
    others: dict[str, list[Span]] = {}
    for span in history.spans:
        if id(span) not in in_tasks:
            others.setdefault(span.call.role if span.call else "checks" if span.check else span.name, []).append(span)
    rows = [_row("div.row", tag("span", "plan"), others.pop("plan"), total)] if "plan" in others else []
    for task in (task for task in tasks if task in history.by_task and task in state.specs):
        title, spans = tag("span", task_link(task), " ", state.specs[task].title), history.by_task[task]
        rows.append(_row("div.row.critical" if task in critical else "div.row", title, spans, total))
    rows += [_row("div.row", tag("span", name), spans, total) for name, spans in others.items()]
    ticks = (tag("span", duration(total * quarter / 4) if quarter else "0") for quarter in range(5))
    keys = (tag("span", tag(f"i.{kind}"), words) for kind, words in LEGEND.items())
    yield tag("div.card.timeline", tag("div.row.axis", tag("span"), tag("div", ticks)), tag("div.rows", rows))
    yield tag("p.legend", keys, path and tag("span.critical", f"Critical path: {listed(path, 12, ' → ')}"))


def _row(element: str, title: Markup, spans: list[Span], total: float) -> Markup:
    def bar(kind: str, start: float, end: float | None, words: str) -> Markup:
        length = (total if end is None else end) - start
        place = f"left:{100 * start / total:.2f}%;width:{100 * length / total:.2f}%"
        return tag(f"i.{kind}", style=place, title=f"{words}, {duration(length)}" if length else words)

    bars = []
    if landed := next((span for span in spans if span.kind == "landed"), None):
        bars.append(bar("life", spans[0].start, landed.end, "from its start to its landing"))
    for span in spans[-MOST_BARS:]:
        ended, kind = span.ended, "wait"
        if span.call:
            kind = "bad" if isinstance(ended, on.CallEnded) and ended.failure else span.call.role
            words = f"{doing(span.call)}: {span.call.choice.agent}"
        elif span.check:
            failed = isinstance(ended, on.CheckEnded) and ended.evidence and not ended.passed
            kind, words = ("check.unmet", f"{span.text}: failed") if failed else ("check", span.text)
        else:
            kind = {"landed": "dot", "refused": "dot.bad", "told": "dot.plan"}.get(span.kind, kind)
            words = f"{span.kind} {brief(span.text, 200)}"
        bars.append(bar(kind, span.start, span.end, words + on_node(span.node)))
    return tag(element, title, tag("div", bars))
