"""One HTML file about a goal, with no script and no use of the network. It is written to be passed on."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from goalward import __version__
from goalward.jobs.secrets import Mask
from goalward.memory import files
from goalward.policy.calls.state import Spending
from goalward.policy.redaction import redacted
from goalward.policy.state import State
from goalward.policy.status import standing
from goalward.policy.strength import grounds
from goalward.policy.verdict import Gap
from goalward.policy.wording import JUDGED, Standing
from goalward.store.goals import Goal
from goalward.text import count, duration
from goalward.views.history import GoalHistory
from goalward.views.look_first import points
from goalward.views.merged import unless_merged
from goalward.views.narration import located
from goalward.views.patches import patches, revisions
from goalward.views.report.evidence import criterion_block, screenshots
from goalward.views.report.markup import Markup, card, mark, masked, section, tag, task_link
from goalward.views.report.tasks import tasks, worth_showing
from goalward.views.report.timeline import timeline
from goalward.views.steps import aimed
from goalward.views.style import MARKS, brief, listed, money
from goalward.views.summary import elapsed
from goalward.views.verdict import CriterionRow, criterion_rows, ranked

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
MOST_ROWS = 50


def write_report(goal: Goal, path: Path | None = None, running: bool = False) -> Path:
    """Write the report, and return its path. By default that is beside the plan, where git and agents do not see it."""
    if path:
        path.write_text(page(goal, running), encoding="utf-8")
        return path
    path = goal.plan_file.with_suffix(".html")
    path.parent.mkdir(0o700, exist_ok=True)
    files.write(path.with_name(".gitignore"), "*\n")
    files.write(path, page(goal, running))
    return path


def page(goal: Goal, running: bool) -> str:
    """The report's HTML."""
    state = goal.state
    tree, gaps = goal.verdict()
    shown = worth_showing(state)
    names = [row.id for row in shown if row.id in state.tasks]
    with ThreadPoolExecutor() as meanwhile:  # git needs as long for the changes as we do for the history
        changes = meanwhile.submit(patches, goal.repo, [revisions(state.tasks[name]) for name in names])
        where = unless_merged(goal, standing(state, gaps, running))
        history = GoalHistory(goal.journal)
        mask = goal.mask
        when = section("Timeline", timeline(state, history, names))
    rows = list(criterion_rows(redacted(state), tree))
    title = mask.text(state.current.title)
    written = time.strftime("%Y-%m-%d %H:%M %Z")
    body = tag(
        "main",
        _header(goal, title, where, tree, mask),
        _tiles(state, rows, running),
        section("In the way", card(_gaps(state, gaps))),
        section("Look first", card(_points(state))),
        section("Criteria", card(criterion_block(state, row) for row in rows)),
        when,
        section("Fleet", card(_fleet_notes(history))),
        section("Tasks", card(tasks(state, shown, history, changes.result(), mask))),
        section("Findings", card(_findings(state))),
        section("Screenshots", screenshots(goal)),
        section("Cost", _costs(state)),
        tag("footer", f"Written by goalward {__version__} on {written}."),
    )
    html = tag("html", _head(title, where), tag("body", masked(body, mask)), lang="en")
    return f"<!doctype html>\n{html}\n"


def _head(title: str, where: Standing) -> Markup:
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy"}, content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title}: {where.state}"),
        tag("style", Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))),
    )


def _fleet_notes(history: GoalHistory) -> Iterator[Markup]:
    for period in history.periods:
        if period.kind == "fleet":
            yield tag("div.line", period.text)


def _header(goal: Goal, title: str, where: Standing, tree: str, mask: Mask) -> Markup:
    state = goal.state
    why = brief(mask.text(where.reason), 300)
    if where.state == "done" and grounds(state) == "judged":
        why = f"Tree {tree[:12]} is {JUDGED}."
    elif where.state == "done":
        why = f"The checks passed on tree {tree[:12]}."
    reviewed = [lens for lens, call in state.reviews.by_lens.items() if call.tree == tree]
    if reviewed and where.state == "done":
        why += f" It has had its {listed(reviewed)} {'review' if len(reviewed) == 1 else 'reviews'}."
    return tag(
        "header",
        tag("p.meta", f"{state.branch.name} · from {state.branch.base[:7]} to {state.branch.tip[:7]}"),
        tag("h1", title),
        tag(
            f"div.verdict.{where.state}",
            tag("strong", f"{MARKS[where.state]} {where.state.capitalize()}"),
            tag("span.grow", why),
            tag("code", aimed(goal, where.next)),
        ),
    )


def _tiles(state: State, rows: list[CriterionRow], running: bool) -> Markup:
    """The four large figures under the header."""
    phases = [progress.phase for progress in state.tasks.values()]
    met = [row.state for row in rows]
    judged = f", {met.count('judged')} judged" if "judged" in met else ""
    tiles = (
        (f"{phases.count('landed'):,} of {len(state.current.tasks) - phases.count('cancelled'):,}", "tasks landed"),
        (f"{met.count('passed'):,} of {len(met):,}", f"criteria passed{judged}"),
        (duration(elapsed(state, running)), f"elapsed; agents worked {duration(state.calls.spent.seconds)}"),
        (money(state.calls.spent), f"cost of {count(state.calls.spent.calls, 'agent call')}"),
    )
    return tag("div.tiles", (tag("div", tag("b", figure), words) for figure, words in tiles))


def _gaps(state: State, gaps: list[Gap]) -> Iterator[Markup]:
    marked = [(_gravity(state, gap), gap) for gap in gaps]
    for word, gap in sorted(marked, key=lambda pair: pair[0] == "pending")[:MOST_ROWS]:
        name = task_link(gap.id) if gap.id in state.tasks else tag("b", gap.id)
        yield tag("div.line", mark(word), tag("span.grow.words", name, " ", gap.reason))
    if len(gaps) > MOST_ROWS:
        yield tag("div.line.meta", f"and {len(gaps) - MOST_ROWS:,} more")


def _gravity(state: State, gap: Gap) -> str:
    """A gap's mark, which tells what went wrong from what is still to come."""
    if gap.kind == "task":
        phase = state.tasks[gap.id].phase
        return phase if phase in ("blocked", "failed") else "pending"
    return "failed" if gap.kind == "finding" or not state.unfinished else "pending"


def _points(state: State) -> Iterator[Markup]:
    for point in points(state):
        link = (task_link(point.task), " ") if point.task else None
        words = tag("span.grow", link, point.text)
        yield tag("div.line", tag("span.chip.waiting", point.kind), words)


def _findings(state: State) -> Iterator[Markup]:
    for tracked in ranked(state):
        found = tracked.finding
        word = "pending" if tracked.state == "open" and not found.blocks else tracked.state
        facts = tag("span.meta", " · ".join(filter(None, (found.id, tracked.task, found.severity, tracked.state))))
        words = [tag("p.words", found.detail)]
        if tracked.waiver:
            words.append(tag("p", tag("b", "Waived: "), tracked.waiver))
        summary = tag("summary", mark(word), tag("span.grow", located(found)), facts)
        yield tag("details", summary, tag("div.body", words))


def _costs(state: State) -> Markup | None:
    by_task = {task: progress.spent for task, progress in state.tasks.items() if progress.spent.calls}
    dearest = dict(sorted(by_task.items(), key=lambda pair: (-pair[1].cost, -pair[1].seconds))[:10])
    tables = {"Role": state.calls.spent_by_role, "Agent": state.calls.spent_by_agent}
    tables["Task" if len(dearest) == len(by_task) else "Costliest tasks"] = dearest
    cards = [_cost_table(kind, totals) for kind, totals in tables.items() if totals]
    return tag("div.costs", cards) if cards else None


def _cost_table(kind: str, totals: dict[str, Spending]) -> Markup:
    rows = [tag("tr", (tag("th", head) for head in (kind, "Calls", "Time", "Tokens", "Cached tokens", "Cost")))]
    for name, spent in totals.items():
        tokens = f"{spent.tokens:,}" if spent.tokens else "?"
        cached = f"{spent.cached_tokens:,}" if spent.tokens else "?"
        cells = name, f"{spent.calls:,}", duration(spent.seconds), tokens, cached, money(spent)
        rows.append(tag("tr", (tag("td", cell) for cell in cells)))
    return tag("div.card", tag("table", rows))
