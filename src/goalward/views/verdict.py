"""The verdict: how each criterion stands, and the findings."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from goalward.evidence.strength_words import strength_words
from goalward.plan.model import Check, Criterion
from goalward.policy.checks.state import check_key
from goalward.policy.examples import results as examples
from goalward.policy.records import Result
from goalward.policy.redaction import redacted
from goalward.policy.reviews.state import Tracked
from goalward.policy.state import State
from goalward.policy.status import standing
from goalward.policy.strength import grounds, strengths
from goalward.policy.verdict import Gap, result_of
from goalward.policy.wording import JUDGED
from goalward.store.goals import Goal
from goalward.text import count
from goalward.views.look_first import points
from goalward.views.narration import located
from goalward.views.steps import aimed_view, next_steps, steps
from goalward.views.style import MARKS, brief, capped, on_node, quoted, section

SEVERITIES = ("critical", "high", "medium", "low")


class CriterionRow(Struct, frozen=True):
    """How one criterion stands, with its check's results at the start and now."""

    criterion: Criterion
    state: Literal["passed", "failed", "judged", "pending"]
    words: str
    before: Result | None = None
    after: Result | None = None


def criterion_rows(state: State, tree: str) -> Iterator[CriterionRow]:
    state = redacted(state)
    judgement = state.reviews.judgement if state.reviews.judgement and state.reviews.judgement.tree == tree else None
    for criterion in state.current.criteria:
        if criterion.check:
            yield _checked_row(state, criterion, criterion.check, tree)
        elif not judgement:
            yield CriterionRow(criterion, "pending", "has no check, and is not judged yet")
        elif judgement.decision == "complete":
            yield CriterionRow(criterion, "judged", f"judged by {judgement.agent}, not checked")
        else:
            yield CriterionRow(criterion, "failed", f"the judge finds it unmet: {brief(judgement.reason, 300)}")


def _checked_row(state: State, criterion: Criterion, check: Check, tree: str) -> CriterionRow:
    before = state.checks.baseline.results.get(check_key(check)) if state.checks.baseline else None
    after = result_of(state, check, tree)
    if not after:
        return CriterionRow(criterion, "pending", "not yet checked on this tree", before)
    if after.outcome.passed:
        return CriterionRow(criterion, "passed", _result_words(after), before, after)
    return CriterionRow(criterion, "failed", _result_words(after), before, after)


def _result_words(result: Result) -> str:
    outcome = result.outcome
    if not outcome.passed:
        return brief(outcome.reason, 300) or "failed"
    words = f"passed{on_node(outcome.node)}"
    if result.tests:
        words += f", {count(result.tests, 'test')}"
        if result.failing:
            words += f", {len(result.failing):,} allowed to fail"
    return words


def verdict(goal: Goal, tree: str, gaps: list[Gap]) -> str:
    """The output of `goalward done`."""
    state = goal.state
    rest = [f"  ✗ {gap.id}: {brief(gap.reason, 300)}" for gap in gaps if gap.kind != "criterion"]
    lines = [
        _first_line(goal, tree, gaps),
        *section("Criteria", criteria(state, tree)),
        *section("Evidence", _evidence(state, tree)),
        *section("Also unmet" if state.current.criteria else "Unmet", capped(rest, 20, ": goalward done --json")),
        *section("Look first", look_first(state)),
        "",
        *next_steps(goal, standing(state, gaps, goal.running())),
    ]
    return aimed_view(goal, "\n".join(lines))


def _first_line(goal: Goal, tree: str, gaps: list[Gap]) -> str:
    if gaps:
        return f"✗ {goal.name} is not done."
    if grounds(goal.state) == "judged":
        return f"≈ {goal.name} is done on tree {tree[:12]}: {JUDGED}."
    return f"✓ {goal.name} is done: the checks passed on tree {tree[:12]}."


def _evidence(state: State, tree: str) -> list[str]:
    """A line for each task that has more to show than its checks, and one for all the examples."""
    by_task = {task: strength_words(strength) for task, strength in strengths(state).items()}
    lines = capped([f"  {task}: {words}" for task, words in by_task.items() if words], 10, ": goalward done --json")
    if binding := examples.binding(state):
        lines.append(f"  {len(examples.passing(state, tree))} of {count(len(binding), 'hidden example')} passed")
    return lines


def criteria(state: State, tree: str) -> Iterator[str]:
    """One line for each criterion."""
    for row in criterion_rows(state, tree):
        line = f"  {MARKS[row.state]} {row.criterion.id} {brief(row.criterion.title, 60)}: {row.words}"
        if row.before and row.state != "failed":
            line += f" ({'passed' if row.before.outcome.passed else 'failed'} at the start)"
        yield line


def look_first(state: State) -> list[str]:
    """The first few things to look at. Judged criteria are left out, since `criteria` marks them."""
    lines = [f"  ! {p.task and p.task + ' '}{p.kind}: {p.text}" for p in points(state) if p.kind != "judged"]
    return capped(lines, 5, ": goalward report")


def ranked(state: State) -> list[Tracked]:
    """The findings, with the open and the grave ones first."""
    return sorted(
        state.reviews.findings.values(), key=lambda t: (t.state != "open", SEVERITIES.index(t.finding.severity))
    )


def findings_as_json(state: State) -> dict[str, object]:
    rows = [
        asdict(each.finding) | {"state": each.state, "task": each.task or None, "waiver": each.waiver or None}
        for each in state.reviews.findings.values()
    ]
    return {"findings": rows}


def findings(goal: Goal) -> str:
    """Every finding as text, and the command that waives one."""
    state = goal.state
    lines = []
    for tracked in ranked(state):
        found = tracked.finding
        is_open = tracked.state == "open"
        mark = "·" if is_open and not found.blocks else MARKS[tracked.state]
        where = f" in {tracked.task}" if tracked.task else ""
        lines.append(f"{mark} {found.id} {found.severity}, {tracked.state}{where}: {located(found)}")
        words = found.detail if is_open else tracked.waiver
        if words:
            lines.append(quoted(words))
    blocking = state.open_findings()
    if blocking:
        lines += ["", *steps(goal, ("Accept one as it is", f'goalward waive {blocking[0].finding.id} --reason "..."'))]
    return "\n".join(lines) or "There are no findings."
