"""Done, as a function of the approved plan and of the evidence for one tree. Nothing stores it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from goalward.plan.model import Check, Criterion
from goalward.policy.basis import changed_settings, new_criteria
from goalward.policy.records import Basis, Record, Result
from goalward.policy.redaction import failure_reason
from goalward.policy.state import Progress, State, check_key

SETTINGS = "settings"  # the id of the gap that changed settings leave


class Gap(Record, frozen=True):
    """One thing that keeps a goal from being done."""

    kind: Literal["plan", "task", "criterion", "check", "evidence", "review", "finding", "judge"]
    id: str
    reason: str


def unmet(state: State, tree: str, plan_edited: bool = False) -> list[Gap]:
    """Everything in the journal that stands between this tree and done. A merge under way is no part of that."""
    if not state.plan or state.draft or plan_edited:
        return [Gap("plan", "plan", f"the plan {_plan_stage(state)}")]
    gaps = _task_gaps(state)
    for gap in check_gaps(state, tree):
        if gap.kind == "criterion" or gap.id not in state.unfinished:
            gaps.append(gap)
    gaps += _evidence_gaps(state, tree)
    gaps += _review_gaps(state, tree)
    return gaps + judge_gaps(state, tree)


def settings_gaps(state: State, basis: Basis, criteria: Sequence[Criterion]) -> list[Gap]:
    """What the user's settings of now ask for, and the evidence lacks. `criteria` are their `checks`."""
    changed = changed_settings(state.basis, basis)
    if new_criteria(state, criteria):
        changed.append("`checks`")
    return [Gap("evidence", SETTINGS, f"{what} has changed since the checks ran") for what in changed]


def _plan_stage(state: State) -> str:
    if state.plan:
        return "was edited since its approval"
    if state.draft:
        return "waits for approval"
    return "is not written"


def _task_gaps(state: State) -> list[Gap]:
    if not state.tasks:
        return [Gap("plan", "plan", "the plan has no tasks")]
    left = [task for task in state.tasks if task in state.unfinished and not state.is_merge(task)]
    return [Gap("task", task, task_reason(state, task)) for task in left]


def _evidence_gaps(state: State, tree: str) -> list[Gap]:
    if not any(required_checks(state)):
        return [Gap("evidence", "checks", "the plan has no check, so nothing shows that the goal is met")]
    if all(_shows_nothing(state, check, tree) for *_, check in required_checks(state)):
        return [Gap("evidence", "checks", "no check found a test to run, so nothing shows that the goal is met")]
    return []


def _review_gaps(state: State, tree: str) -> list[Gap]:
    gaps = []
    for lens in state.rules.lenses:
        if lens not in state.reviews or state.reviews[lens].tree != tree:
            gaps.append(Gap("review", lens, f"this tree has had no {lens} review"))
    for tracked in state.open_findings():
        if not state.is_merge(tracked.task):
            gaps.append(Gap("finding", tracked.finding.id, tracked.finding.title))
    return gaps


def required_checks(state: State) -> Iterator[tuple[Literal["criterion", "check"], str, Check]]:
    """Every check that has to pass on the final tree. A replaced task's still does."""
    for criterion in state.criteria:
        if criterion.check:
            yield "criterion", criterion.id, criterion.check
    for task, progress in state.tasks.items():
        if _binds(state, progress) and (check := state.check_of(task)):
            yield "check", task, check


def _binds(state: State, progress: Progress) -> bool:
    """Whether a task's check has to pass at the end."""
    if progress.replacements:
        return any(task in state.tasks and _binds(state, state.tasks[task]) for task in progress.replacements)
    return progress.phase in ("landed", "queued") and not progress.retired_by


def result_of(state: State, check: Check, tree: str) -> Result | None:
    """The check's result in the last final proof, if that is of this tree."""
    if not state.proof or state.proof.tree != tree:
        return None
    return state.proof.results.get(check_key(check))


def _shows_nothing(state: State, check: Check, tree: str) -> bool:
    """Whether a runner passed without any test, and not because the goal mended the build."""
    now = result_of(state, check, tree)
    if not now or now.tests or not now.outcome.passed:
        return False
    from goalward.policy.testids import may_only_build  # it loads every language, which hooks seldom need

    if not may_only_build(check.command):
        return False
    start = state.baseline and state.baseline.results.get(check_key(check))
    return not start or start.outcome.passed or start.outcome.could_not_run


def check_gaps(state: State, tree: str) -> list[Gap]:
    """The required checks that have not passed on this tree."""
    gaps = []
    for kind, name, check in required_checks(state):
        result = result_of(state, check, tree)
        if not result:
            gaps.append(Gap(kind, name, "its check has not run on this tree"))
        elif not result.outcome.passed:
            gaps.append(Gap(kind, name, failure_reason(check, result)))
    return gaps


def needs_judge(state: State) -> bool:
    """Whether a judge has to look at the whole: if no person wrote the tasks, or a criterion has no check."""
    return any(not criterion.check for criterion in state.criteria) or state.from_words or state.rounds > 1


def judge_gaps(state: State, tree: str) -> list[Gap]:
    """The criteria without a check, until a judge lets them pass. A judge can withhold done from any goal."""
    judgement = state.judgement
    if judgement and judgement.tree != tree:
        judgement = None
    if judgement and judgement.decision == "complete":
        return []
    reason = f"the judge says: {judgement.reason}" if judgement else "it has not been judged on this tree"
    gaps = [Gap("criterion", criterion.id, reason) for criterion in state.criteria if not criterion.check]
    if judgement and not gaps:
        return [Gap("judge", "judge", reason)]
    return gaps


def task_reason(state: State, task: str) -> str:
    """Why a task is where it is."""
    progress = state.tasks[task]
    if progress.phase in ("blocked", "cancelled"):
        return progress.question or progress.reason
    if waiting := _what_it_waits_for(state, task):
        return waiting
    if progress.refusal:
        return progress.refusal.reason
    if progress.phase == "landed":
        return ""
    return "has not landed"


def _what_it_waits_for(state: State, task: str) -> str:
    progress = state.tasks[task]
    spec = state.specs[task]
    if progress.phase not in ("pending", "held") or progress.fault:
        return ""
    if needs := [need for need in spec.after if need in state.unfinished]:
        return f"needs {', '.join(needs[:5])}"
    if progress.phase == "held" and spec.group:
        return f"waits for the rest of group {spec.group}"
    if spec.mode == "direct":
        return "is left to a person"
    return ""
