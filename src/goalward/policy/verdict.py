"""Done, as a function of the approved plan and of the evidence for one tree. Nothing stores it."""

import re
from collections.abc import Iterator
from typing import Literal

from goalward.plan.model import Check
from goalward.policy.records import Record, Result
from goalward.policy.redaction import failure_reason
from goalward.policy.state import Progress, State, check_key

# These exit 0 in a project without tests, which is right for a task that only lays it out.
MAY_ONLY_BUILD = re.compile(r"(?:\w+=\S* )*(?:go|cargo) test(?!.* --?(?:bench|fuzz|no-run|run|c)\b)[^;&|\n]*")


class Gap(Record, frozen=True):
    kind: Literal["plan", "task", "criterion", "check", "evidence", "review", "finding", "judge"]
    id: str
    reason: str


def unmet(state: State, tree: str, plan_edited: bool = False) -> list[Gap]:
    """Everything that stands between this tree and done."""
    if not state.plan or state.draft or plan_edited:
        stage = (
            "was edited since its approval" if state.plan else "waits for approval" if state.draft else "is not written"
        )
        return [Gap("plan", "plan", f"the plan {stage}")]
    gaps = [Gap("task", name, task_reason(state, name)) for name in state.tasks if name in state.unfinished]
    if not state.tasks:
        gaps.append(Gap("plan", "plan", "the plan has no tasks"))
    gaps += [gap for gap in check_gaps(state, tree) if gap.kind == "criterion" or gap.id not in state.unfinished]
    if not any(required_checks(state)):
        gaps.append(Gap("evidence", "checks", "the plan has no check, so nothing shows that the goal is met"))
    elif all(_shows_nothing(state, check, tree) for *_, check in required_checks(state)):
        gaps.append(Gap("evidence", "checks", "no check found a test to run, so nothing shows that the goal is met"))
    for lens in state.rules.lenses:
        if lens not in state.reviews or state.reviews[lens].tree != tree:
            gaps.append(Gap("review", lens, f"this tree has had no {lens} review"))
    gaps += [Gap("finding", tracked.finding.id, tracked.finding.title) for tracked in state.open_findings()]
    return gaps + judge_gaps(state, tree)


def required_checks(state: State) -> Iterator[tuple[Literal["criterion", "check"], str, Check]]:
    """Every check that has to pass on the final tree. A replaced task's still does."""
    for criterion in state.criteria:
        if criterion.check:
            yield "criterion", criterion.id, criterion.check
    for task, progress in state.tasks.items():
        if _binds(state, progress) and (check := state.check_of(task)):
            yield "check", task, check


def _binds(state: State, progress: Progress) -> bool:
    if progress.replacements:
        return any(task in state.tasks and _binds(state, state.tasks[task]) for task in progress.replacements)
    return progress.phase in ("landed", "queued") and not progress.retired_by


def result_of(state: State, check: Check, tree: str) -> Result | None:
    return state.proof.results.get(check_key(check)) if state.proof and state.proof.tree == tree else None


def _shows_nothing(state: State, check: Check, tree: str) -> bool:
    """Whether a runner passed without any test, and not because the goal mended the build."""
    now = result_of(state, check, tree)
    if not now or now.tests or not now.outcome.passed or not MAY_ONLY_BUILD.fullmatch(check.command):
        return False
    start = state.baseline and state.baseline.results.get(check_key(check))
    return not start or start.outcome.passed or start.outcome.could_not_run


def check_gaps(state: State, tree: str) -> list[Gap]:
    gaps = []
    for kind, name, check in required_checks(state):
        result = result_of(state, check, tree)
        if not result:
            gaps.append(Gap(kind, name, "its check has not run on this tree"))
        elif not result.outcome.passed:
            gaps.append(Gap(kind, name, failure_reason(check, result)))
    return gaps


def needs_judge(state: State) -> bool:
    """Where no person wrote the tasks, or a criterion has no check, somebody has to look at the whole."""
    return any(not criterion.check for criterion in state.criteria) or state.from_words or state.rounds > 1


def judge_gaps(state: State, tree: str) -> list[Gap]:
    judgement = state.judgement if state.judgement and state.judgement.tree == tree else None
    if judgement and judgement.decision == "complete":
        return []
    reason = f"the judge says: {judgement.reason}" if judgement else "it has not been judged on this tree"
    judged = [Gap("criterion", criterion.id, reason) for criterion in state.criteria if not criterion.check]
    return judged or ([Gap("judge", "judge", reason)] if judgement else [])


def task_reason(state: State, task: str) -> str:
    """Why a task is where it is."""
    progress = state.tasks[task]
    if progress.phase in ("blocked", "cancelled"):
        return progress.question or progress.reason
    if progress.phase == "failed" and progress.refusal:
        return progress.refusal.reason
    if progress.phase in ("pending", "held") and not progress.fault:
        if needs := [need for need in state.specs[task].after if need in state.unfinished]:
            return f"needs {', '.join(needs[:5])}"
        if progress.phase == "held" and state.specs[task].group:
            return f"waits for the rest of group {state.specs[task].group}"
        if state.specs[task].mode == "direct":
            return "is left to a person"
    return progress.refusal.reason if progress.refusal else "" if progress.phase == "landed" else "has not landed"
