"""Who did what when, one row a task, and the chain of tasks that set the goal's length."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from goalward.policy import events as on
from goalward.policy.state import State
from goalward.text import duration
from goalward.views.history import GoalHistory, Period
from goalward.views.narration import doing
from goalward.views.report.markup import Content, Markup, tag, task_link
from goalward.views.style import brief, listed, on_node

LEGEND = {
    "build": "build",
    "review": "review",
    "plan": "plan, judge",
    "check": "check",
    "check.unmet": "failing check",
    "wait": "waiting",
    "dot.bad": "refused",
    "dot": "landed",
}
DOTS = {"landed": "dot", "refused": "dot.bad", "told": "dot.plan"}
MOST_BARS = 300  # in one row


class _Look(NamedTuple):
    """How a bar is drawn: its CSS classes, and its tooltip."""

    classes: str
    words: str


def critical_path(state: State, history: GoalHistory) -> list[str]:
    """The chain of tasks that set the goal's length.

    It is traced back from the task that was built last, through what each waited for: a needed task, or a free builder.
    """
    started, ended = _building_times(state, history)
    in_order = sorted(ended, key=ended.__getitem__)
    if not in_order:
        return []
    path: dict[str, None] = {}
    task = in_order[-1]
    while task not in path:
        path[task] = None
        needs = [need for need in state.specs[task].after if need in ended]
        earlier = bisect_right(in_order, started[task], key=ended.__getitem__)
        if needs:
            task = max(needs, key=ended.__getitem__)
        elif earlier:
            task = in_order[earlier - 1]
        else:
            break
    return list(reversed(path))


def _building_times(state: State, history: GoalHistory) -> tuple[dict[str, float], dict[str, float]]:
    """When each task's first build started, and when its last one ended."""
    started = {}
    ended = {}
    for task, periods in history.by_task.items():
        builds = [period for period in periods if period.call and period.call.role == "build"]
        if builds and task in state.specs:
            started[task] = builds[0].start
            ended[task] = _end_of(builds[-1], history.now)
    return started, ended


def _end_of(period: Period, now: float) -> float:
    return now if period.end is None else period.end


def timeline(state: State, history: GoalHistory, tasks: Iterable[str]) -> Iterator[Content]:
    """The chart and its legend, or nothing if the goal has not run yet."""
    if not history.now or not history.periods:
        return
    path = critical_path(state, history)
    rows = list(_rows(state, history, tasks, set(path)))
    ticks = ["0", *(duration(history.now * quarter / 4) for quarter in range(1, 5))]
    axis = tag("div.row.axis", tag("span"), tag("div", [tag("span", tick) for tick in ticks]))
    keys = (tag("span", tag(f"i.{kind}"), words) for kind, words in LEGEND.items())
    yield tag("div.card.timeline", axis, tag("div.rows", rows))
    yield tag("p.legend", keys, path and tag("span.critical", f"Critical path: {listed(path, 12, ' → ')}"))


def _rows(state: State, history: GoalHistory, tasks: Iterable[str], critical: set[str]) -> Iterator[Markup]:
    """A row for planning, one for each task, then one for each other kind of work."""
    others = _periods_outside_tasks(history)
    if "plan" in others:
        yield _row("div.row", tag("span", "plan"), others.pop("plan"), history.now)
    for task in tasks:
        if task in history.by_task and task in state.specs:
            element = "div.row.critical" if task in critical else "div.row"
            title = tag("span", task_link(task), " ", state.specs[task].title)
            yield _row(element, title, history.by_task[task], history.now)
    for name, periods in others.items():
        yield _row("div.row", tag("span", name), periods, history.now)


def _periods_outside_tasks(history: GoalHistory) -> dict[str, list[Period]]:
    """The periods that belong to no task, by the name of their row."""
    in_tasks = {id(period) for periods in history.by_task.values() for period in periods}
    others: dict[str, list[Period]] = {}
    for period in history.periods:
        if id(period) in in_tasks:
            continue
        if period.call:
            name: str = period.call.role
        elif period.check:
            name = "checks"
        else:
            name = period.name
        others.setdefault(name, []).append(period)
    return others


def _row(element: str, title: Markup, periods: list[Period], total: float) -> Markup:
    bars = []
    landed = next((period for period in periods if period.kind == "landed"), None)
    if landed:
        bars.append(_bar("life", "from its start to its landing", periods[0].start, _end_of(landed, total), total))
    for period in periods[-MOST_BARS:]:
        look = _look_of(period)
        bars.append(_bar(look.classes, look.words + on_node(period.node), period.start, _end_of(period, total), total))
    return tag(element, title, tag("div", bars))


def _look_of(period: Period) -> _Look:
    ended = period.ended
    if period.call:
        words = f"{doing(period.call)}: {period.call.choice.agent}"
        if isinstance(ended, on.CallEnded) and ended.failure:
            return _Look("bad", words)
        return _Look(period.call.role, words)
    if period.check:
        if isinstance(ended, on.CheckEnded) and ended.evidence and not (ended.passed or period.is_blanked):
            return _Look("check.unmet", f"{period.text}: failed")
        return _Look("check", period.text)
    return _Look(DOTS.get(period.kind, "wait"), f"{period.kind} {brief(period.text, 200)}")


def _bar(classes: str, words: str, start: float, end: float, total: float) -> Markup:
    length = end - start
    if length:
        words += f", {duration(length)}"
    place = f"left:{100 * start / total:.2f}%;width:{100 * length / total:.2f}%"
    return tag(f"i.{classes}", style=place, title=words)
