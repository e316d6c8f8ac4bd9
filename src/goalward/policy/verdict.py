"""Done, as a function of the approved plan and of the evidence for one tree. Nothing stores it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from goalward.plan.model import Check, Criterion
from goalward.policy.checks.basis import changed_settings, new_criteria
from goalward.policy.checks.state import check_key
from goalward.policy.examples import results as examples
from goalward.policy.planning import revisions
from goalward.policy.records import Basis, Record, Result
from goalward.policy.redaction import failure_reason, topic_of
from goalward.policy.reviews import lenses
from goalward.policy.state import State
from goalward.policy.strength import grounds
from goalward.policy.tasks.state import Progress
from goalward.policy.tasks.status import task_reason_words
from goalward.policy.wording import approval_words

WAITING = 3  # the exit status of a probe that waits for a person
SETTINGS = "settings"  # the id of the gap that changed settings leave


class Gap(Record, frozen=True):
    """One thing that keeps a goal from being done."""

    kind: Literal["plan", "task", "criterion", "check", "example", "evidence", "review", "finding", "judge"]
    id: str
    reason: str


NOT_APPROVED = Gap("plan", "plan", approval_words(was_approved_before=False))
EDITED = Gap("plan", "plan", approval_words(was_approved_before=True))
UNPLANNED_CHANGE = Gap("plan", "change", "the change that was asked for is not planned yet")
UNAPPROVED_CHANGE = Gap("plan", "change", "the change that was asked for waits for approval")


def unmet(state: State, tree: str, plan_edited: bool = False) -> list[Gap]:
    """Everything in the journal that stands between this tree and done. A merge under way is no part of that."""
    if not state.plan and not state.planning.draft:
        return [Gap("plan", "plan", "the plan is not written")]
    if state.planning.revision and not revisions.waits_behind_edits(state):
        return [UNPLANNED_CHANGE if revisions.awaits_planner(state) else UNAPPROVED_CHANGE]
    if not state.plan:
        return [NOT_APPROVED]
    if state.planning.draft or plan_edited:
        return [EDITED]
    gaps = _task_gaps(state)
    for gap in check_gaps(state, tree):
        if gap.kind == "criterion" or gap.id not in state.unfinished:
            gaps.append(gap)
    gaps += _evidence_gaps(state, tree)
    gaps += _example_gaps(state, tree)
    gaps += _review_gaps(state, tree)
    gaps += judge_gaps(state, tree)
    return gaps or _lacks_agreement(state, tree)


def settings_gaps(state: State, basis: Basis, criteria: Sequence[Criterion]) -> list[Gap]:
    """What the user's settings of now ask for, and the evidence lacks. `criteria` are their `checks`."""
    changed = changed_settings(state.checks.basis, basis)
    if new_criteria(state, criteria):
        changed.append("`checks`")
    return [Gap("evidence", SETTINGS, f"{what} has changed since the checks ran") for what in changed]


def _task_gaps(state: State) -> list[Gap]:
    if not state.tasks:
        return [Gap("plan", "plan", "the plan has no tasks")]
    left = [task for task in state.tasks if task in state.unfinished and not state.is_merge(task)]
    return [Gap("task", task, task_reason_words(state, task) or "has not landed") for task in left]


def _evidence_gaps(state: State, tree: str) -> list[Gap]:
    if not any(required_checks(state)):
        return [Gap("evidence", "checks", "the plan has no check, so nothing shows that the goal is met")]
    if all(_shows_nothing(state, check, tree) for *_, check in required_checks(state)):
        return [Gap("evidence", "checks", "no check found a test to run, so nothing shows that the goal is met")]
    return []


def _example_gaps(state: State, tree: str) -> list[Gap]:
    """A gap may reach a builder, so it says what an example is about only once a reviewer has upheld that."""
    gaps = []
    for example in examples.binding(state):
        result = examples.result_on(state, example, tree)
        if not result:
            gaps.append(Gap("example", example.id, "this hidden example has not run on this tree"))
        elif result.outcome.passed:
            continue
        elif examples.is_upheld(state, example, tree):
            gaps.append(Gap("example", example.id, f"this hidden example fails: {topic_of(example)}"))
        else:
            gaps.append(Gap("example", example.id, "this hidden example fails, and no reviewer has ruled on it"))
    return gaps


def _review_gaps(state: State, tree: str) -> list[Gap]:
    gaps = [Gap("review", lens, f"this tree has had no {lens} review") for lens in lenses.missing(state, tree)]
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
    if not state.checks.proof or state.checks.proof.tree != tree:
        return None
    return state.checks.proof.results.get(check_key(check))


def _shows_nothing(state: State, check: Check, tree: str) -> bool:
    """Whether a runner passed without any test, and not because the goal mended the build."""
    now = result_of(state, check, tree)
    if not now or now.tests or not now.outcome.passed:
        return False
    start = state.checks.baseline and state.checks.baseline.results.get(check_key(check))
    if start and not start.outcome.passed and not start.outcome.could_not_run:
        return False
    from goalward.policy.checks.testids import may_only_build  # it loads every language, which hooks seldom need

    return may_only_build(check.command)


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
    """Whether a judge has to look at the whole, once the tasks have landed.

    Where replanning has not made the checks pass, it says whether more of that can.
    """
    if plan_needs_judge(state) or grounds(state) == "judged":
        return True
    return state.planning.rounds > 1 and bool(check_gaps(state, state.branch.tree))


def plan_needs_judge(state: State) -> bool:
    """Whether a judge is needed whatever the checks show: a criterion has no check, or no person wrote these tasks.

    A closing review holds a planner's tasks against the goal itself.
    """
    planning = state.planning
    if planning.imported or any(not criterion.check for criterion in state.criteria):
        return True
    if _lacks_look_at_linters(state):
        return True
    is_a_planners = planning.from_words or planning.rounds > 1 or bool(planning.changes or planning.revision)
    return is_a_planners and lenses.CLOSING not in state.rules.lenses


def _lacks_look_at_linters(state: State) -> bool:
    """Whether a failing linter was left out, and no closing review is asked whether the goal was to mend it."""
    return bool(state.planning.failed_guesses) and lenses.CLOSING not in state.rules.lenses


def judge_gaps(state: State, tree: str) -> list[Gap]:
    """The criteria without a check, until a judge lets them pass. A judge can withhold done from any goal."""
    judgement = state.reviews.judgement_of(tree)
    if judgement and judgement.decision == "complete":
        return []
    reason = f"the judge says: {judgement.reason}" if judgement else "it has not been judged on this tree"
    gaps = [Gap("criterion", criterion.id, reason) for criterion in state.criteria if not criterion.check]
    if judgement and not gaps:
        return [Gap("judge", "judge", reason)]
    return gaps


def _lacks_agreement(state: State, tree: str) -> list[Gap]:
    """Passing checks are not enough if they passed at the start too, or if an importer may have missed a task."""
    if state.reviews.judgement_of(tree):
        return []
    if grounds(state) == "judged":
        return [Gap("judge", "judge", "no check shows that the work made a difference, and no judge has seen it yet")]
    if state.planning.imported:
        return [Gap("judge", "judge", "the plan was imported, and no judge has compared the work with it yet")]
    if _lacks_look_at_linters(state):
        return [Gap("judge", "judge", "a failing linter was left out, and no judge has said that it may be")]
    return []


def awaited_checks(state: State) -> Iterator[str]:
    """What the probes that cannot go on without the user have said, such as the push that they need."""
    for *_, check in required_checks(state):
        result = result_of(state, check, state.branch.tree)
        if result and result.outcome.status == WAITING and "goalward probe" in check.command:
            yield result.outcome.output.strip()
