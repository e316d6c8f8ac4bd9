"""One HTML file about a goal, with no script and no use of the network. It is written to be passed on."""

import time
from binascii import b2a_base64
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from goalward import __version__
from goalward.memory import files
from goalward.policy.records import Result
from goalward.policy.state import Spent, State, check_key
from goalward.policy.status import Standing, standing
from goalward.policy.verdict import Gap
from goalward.system.goals import Goal
from goalward.system.secrets import Mask
from goalward.text import count, duration
from goalward.views import figures
from goalward.views.attention import points
from goalward.views.history import History
from goalward.views.narration import located
from goalward.views.report.markup import Content, card, mark, section, table, tag, task_link
from goalward.views.report.tasks import tasks
from goalward.views.report.timeline import timeline
from goalward.views.steps import aimed
from goalward.views.style import MARKS, brief, listed, money, on_node
from goalward.views.summary import elapsed
from goalward.views.verdict import CriterionRow, criterion_rows, ranked

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
IMAGE_BYTES, MOST_IMAGES, MOST_ROWS = 6_000_000, 24, 50


def write_report(goal: Goal, path: Path | None = None, running: bool = False) -> Path:
    """By default beside the plan, where git ignores it and agents cannot read it."""
    if path:
        path.write_text(page(goal, running), encoding="utf-8")
        return path
    path = goal.plan_file.with_suffix(".html")
    path.parent.mkdir(0o700, exist_ok=True)
    files.write(path.with_name(".gitignore"), "*\n")
    files.write(path, page(goal, running))
    return path


def page(goal: Goal, running: bool) -> str:
    state, (tree, gaps) = goal.state, goal.verdict()
    hidden = {criterion.id for criterion in state.criteria if criterion.check and criterion.check.hidden}
    gaps = [Gap(gap.kind, gap.id, "its hidden check has not passed") if gap.id in hidden else gap for gap in gaps]
    where, history, mask = standing(state, gaps, running), History(goal.journal), figures.mask_of(goal)
    rows, title = list(criterion_rows(state, tree)), mask.text(state.current.title)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy"}, content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title}: {where.state}"),
        tag("style", Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))),
    )
    written = time.strftime("%Y-%m-%d %H:%M %Z")
    body = tag(
        "main",
        _header(goal, title, where, tree, mask),
        _tiles(state, rows, running),
        section("In the way", card(_gaps(state, gaps, mask))),
        section("Look first", card(_points(state, mask))),
        section("Criteria", card(_criterion(state, row, mask) for row in rows)),
        section("Timeline", timeline(state, history)),
        section("Fleet", card(tag("div.line", span.text) for span in history.spans if span.kind == "fleet")),
        section("Tasks", card(tasks(goal, history, mask))),
        section("Findings", card(_findings(state))),
        section("Screenshots", _screenshots(goal)),
        section("Cost", _costs(state)),
        tag("footer", f"Written by goalward {__version__} on {written}."),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', body), lang='en')}\n"


def _header(goal: Goal, title: str, where: Standing, tree: str, mask: Mask) -> Markup:
    state = goal.state
    why = f"The checks passed on tree {tree[:12]}." if where.state == "done" else brief(mask.text(where.reason), 300)
    reviewed = [lens for lens, call in state.reviews.items() if call.tree == tree]
    return tag(
        "header",
        tag("p.meta", f"{state.branch} · from {state.base[:7]} to {state.tip[:7]}"),
        tag("h1", title),
        tag(
            f"div.verdict.{where.state}",
            tag("strong", f"{MARKS[where.state]} {where.state.capitalize()}"),
            tag("span.grow", why, f" Reviewed for {listed(reviewed)}." if reviewed and where.state == "done" else ""),
            tag("code", aimed(goal, where.next)),
        ),
    )


def _tiles(state: State, rows: list[CriterionRow], running: bool) -> Markup:
    phases, met = [progress.phase for progress in state.tasks.values()], [row.state for row in rows]
    judged = f", {met.count('judged')} judged" if "judged" in met else ""
    tiles = (
        (f"{phases.count('landed'):,} of {len(state.current.tasks) - phases.count('cancelled'):,}", "tasks landed"),
        (f"{met.count('passed'):,} of {len(met):,}", f"criteria passed{judged}"),
        (duration(elapsed(state, running)), f"elapsed; agents worked {duration(state.spent.seconds)}"),
        (money(state.spent), f"cost of {count(state.spent.calls, 'agent call')}"),
    )
    return tag("div.tiles", (tag("div", tag("b", figure), words) for figure, words in tiles))


def _gaps(state: State, gaps: list[Gap], mask: Mask) -> Iterator[Markup]:
    marked = [(_gravity(state, gap), gap) for gap in gaps]
    for word, gap in sorted(marked, key=lambda pair: pair[0] == "pending")[:MOST_ROWS]:
        name = task_link(gap.id) if gap.id in state.tasks else tag("b", gap.id)
        yield tag("div.line", mark(word), tag("span.grow.words", name, " ", mask.text(gap.reason)))
    if len(gaps) > MOST_ROWS:
        yield tag("div.line.meta", f"and {len(gaps) - MOST_ROWS:,} more")


def _gravity(state: State, gap: Gap) -> str:
    """Whether a gap is a fault, or only something that is still to come."""
    if gap.kind == "task":
        return phase if (phase := state.tasks[gap.id].phase) in ("blocked", "failed") else "pending"
    return "failed" if gap.kind == "finding" or not state.unfinished else "pending"


def _points(state: State, mask: Mask) -> Iterator[Markup]:
    for point in points(state):
        words = tag("span.grow", point.task and (task_link(point.task), " "), mask.text(point.text))
        yield tag("div.line", tag("span.chip.waiting", point.kind), words)


def _criterion(state: State, row: CriterionRow, mask: Mask) -> Markup:
    criterion, check = row.criterion, row.criterion.check
    evidence: list[Content] = []
    if not check:
        evidence.append(
            tag("p.meta", f"“{state.judgement.reason}”") if row.state == "judged" and state.judgement else None
        )
        change: Content = tag(f"span.chip.{row.state}", brief(row.words, 200))
    else:
        change = (_result(row.before, "before"), " → ", _result(row.after, "after"))
        if check.hidden:
            evidence.append(tag("p.meta", "A hidden check: its command and output are left out."))
        else:
            command = mask.text(check.command) + (check.expect and f"\n# expect {check.expect}")
            evidence.append(tag("pre.command", command) if command != criterion.title else None)
            evidence += (_output(result, when) for result, when in ((row.before, "Before"), (row.after, "After")))
    title = tag("span.grow", tag("b", criterion.id), " ", mask.text(criterion.title))
    return tag("div.criterion", tag("div.line", mark(row.state), title, tag("span.change", change)), evidence)


def _result(result: Result | None, when: str) -> Markup:
    if not result:
        return tag("span.chip", f"{when}: not run")
    outcome = result.outcome
    if outcome.passed:
        words = f"{count(result.tests - len(result.failing), 'test')} passed" if result.tests else "passed"
    else:
        words = f"{len(result.failing):,} of {count(result.tests, 'test')} failed" if result.failing else "failed"
    about = duration(outcome.seconds) + on_node(outcome.node)
    return tag(f"span.chip.{'passed' if outcome.passed else 'failed'}", f"{when}: {words}", title=about)


def _output(result: Result | None, when: str) -> Markup | None:
    if not result or result.outcome.passed:
        return None
    summary = tag("summary.meta", f"{when}: {brief(result.outcome.reason, 160)}")
    return tag("details", summary, tag("pre", result.outcome.output or "It printed nothing."))


def _findings(state: State) -> Iterator[Markup]:
    for tracked in ranked(state):
        found = tracked.finding
        word = "pending" if tracked.state == "open" and not found.blocks else tracked.state
        facts = tag("span.meta", " · ".join(filter(None, (found.id, tracked.task, found.severity, tracked.state))))
        words = (tag("p.words", found.detail), tracked.waiver and tag("p", tag("b", "Waived: "), tracked.waiver))
        yield tag(
            "details", tag("summary", mark(word), tag("span.grow", located(found)), facts), tag("div.body", words)
        )


def _screenshots(goal: Goal) -> Markup | None:
    state, room, shown = goal.state, IMAGE_BYTES, list[Markup]()
    results = state.proof.results if state.proof else {}
    checks = [(criterion.id, criterion.check) for criterion in state.criteria]
    checks += [(task, state.check_of(task)) for task in state.tasks]
    for key, name in {check_key(check): name for name, check in reversed(checks) if check and not check.hidden}.items():
        for artifact in results[key].outcome.artifacts if key in results else ():
            file = goal.job_folder(results[key].outcome.job) / "artifacts" / artifact
            kind = IMAGES.get(file.suffix.lower())
            if kind and len(shown) < MOST_IMAGES and file.is_file() and file.stat().st_size <= room:
                room -= len(data := file.read_bytes())
                source = f"data:{kind};base64,{b2a_base64(data, newline=False).decode()}"
                shown.append(
                    tag("figure", tag("img", src=source, alt=artifact), tag("figcaption", f"{name}: {artifact}"))
                )
    return tag("div.shots", shown) if shown else None


def _costs(state: State) -> Markup | None:
    def of(kind: str, totals: dict[str, Spent]) -> Markup:
        rows = (
            (
                name,
                f"{spent.calls:,}",
                duration(spent.seconds),
                f"{spent.tokens:,}" if spent.tokens else "?",
                money(spent),
            )
            for name, spent in totals.items()
        )
        return tag("div.card", table((kind, "Calls", "Time", "Tokens", "Cost"), rows))

    by_task = {task: progress.spent for task, progress in state.tasks.items() if progress.spent.calls}
    dearest = dict(sorted(by_task.items(), key=lambda pair: (-pair[1].cost, -pair[1].seconds))[:10])
    tables = {"Role": state.spent_by_role, "Agent": state.spent_by_agent}
    tables["Task" if len(dearest) == len(by_task) else "Dearest tasks"] = dearest
    return tag("div.costs", (of(*each) for each in tables.items() if each[1])) if state.spent.calls else None
