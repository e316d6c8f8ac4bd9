"""Which runs show how a whole tree stands: at the goal's start, at a milestone, or at the end."""

from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.evidence import CheckRun, Evidence, for_each
from goalward.policy.checks.flaky import WHOLE, is_inconclusive
from goalward.policy.checks.lacks import lack_of, stops_before_work
from goalward.policy.checks.state import check_key
from goalward.policy.events import Claimed, Proved
from goalward.policy.gate.duties import may_be_put_off
from goalward.policy.records import Outcome, Record, Report, Result
from goalward.policy.state import State
from goalward.policy.verdict import check_gaps, required_checks, result_of


class Revision(Record, frozen=True):
    """A commit and its tree."""

    commit: str
    tree: str


def lendable_runs(state: State, revision: Revision) -> list[CheckRun]:
    """The runs whose outcomes one goal may lend to the next. Those of hidden checks stay in the goal's journal."""
    checks = ((criterion.id, criterion.check) for criterion in state.criteria if criterion.check)
    return [CheckRun(check, revision.commit, revision.tree, name) for name, check in checks if not check.hidden]


def baseline(state: State, start: Revision, slow: bool, evidence: Evidence) -> Proved:
    """How the quick criteria, or the slow ones, stand before any work.

    They run one at a time, so that no failure here can come from a clash. A lack that stops the run ends them.
    """
    results: dict[str, Result] = {}
    for criterion in state.criteria:
        if not criterion.check or criterion.final != slow:
            continue
        run = CheckRun(criterion.check, start.commit, start.tree, f"{criterion.id}, at the start")
        outcome = evidence.outcome(run)
        lack = lack_of(outcome)
        if lack and not lack.in_set_up and stops_before_work(state, lack):
            return Proved("base", start.tree, results | {check_key(criterion.check): Result.of(outcome)})
        if outcome.run == state.run.number or _may_have_been_mended(state):
            outcome = evidence.settled(run, None, must_pass=False)
        results[check_key(criterion.check)] = Result.of(outcome)
    return Proved("base", start.tree, results)


def _may_have_been_mended(state: State) -> bool:
    """Whether the last run ended on a failure, after which users mend what made checks fail at the start too."""
    was_refused = state.queue.recent[-1:] == [False]
    return was_refused or bool(state.checks.proof and check_gaps(state, state.checks.proof.tree))


def claim(state: State, task: str, evidence: Evidence) -> Claimed:
    """Whether a task that the plan marks as done passes its check on the tip."""
    check = state.check_of(task)
    if not check:
        return Claimed(task, holds=True)
    run = CheckRun(check, state.branch.tip, state.branch.tree, f"{task}'s claim", tasks=(task,))
    evidence.insist_on_own(run)
    return Claimed(task, holds=evidence.settled(run, None, must_pass=True).passed)


def milestone_checks(state: State) -> dict[Check, str]:
    """The criteria that are too slow for every landing, with their labels."""
    return {criterion.check: criterion.id for criterion in state.criteria if criterion.check and criterion.final}


def final_checks(state: State, commit: str) -> dict[Check, str]:
    """The checks that the verdict needs on this commit, with their labels."""
    labels: dict[Check, str] = {}
    for kind, name, check in required_checks(state):
        if kind == "criterion":
            labels.setdefault(check, name)
        elif commit != state.branch.tip or name not in state.unfinished:
            labels.setdefault(check, f"{name}'s check")
    return labels


class Proof(Record, frozen=True):
    """Checks that have to pass on one revision."""

    labels: dict[Check, str]
    start: Revision  # what the goal's work sits on
    end: Revision
    keeps_failures: bool = False  # or asking for the verdict often enough would get a flaky check through


def results(state: State, proof: Proof, evidence: Evidence) -> dict[str, Result]:
    """The result of each check, by its key."""
    owners = _passed_at_landing(state)

    def result(check: Check) -> tuple[str, Result]:
        run = CheckRun(check, proof.end.commit, proof.end.tree, proof.labels[check], tasks=owners.get(check, ()))
        return check_key(check), _result(state, proof, run, evidence)

    return dict(for_each(proof.labels, result))


def _passed_at_landing(state: State) -> dict[Check | None, tuple[str, ...]]:
    """The checks that a gate has seen pass, each with its task."""
    return {
        state.check_of(task): (task,)
        for task, progress in state.tasks.items()
        if progress.work and not progress.replacements and progress.phase in ("landed", "queued")
    }


def _result(state: State, proof: Proof, run: CheckRun, evidence: Evidence) -> Result:
    known = result_of(state, run.check, run.tree)
    if proof.keeps_failures and known and _is_real_failure(run.check, known) and evidence.history(run).runs:
        return known
    evidence.insist_on_own(run)  # the goal may end where it began
    before = _outcome_before(state, proof, run, evidence)
    unsteady = evidence.doubts(run.check) & {WHOLE, *evidence.outcome(run).tests}
    before = _with_failures(before, unsteady | _failed_on_another_tree(state, run))
    purpose = "" if run.tasks else state.current.title
    return Result.of(evidence.proven(run, before, must_pass=True, purpose=purpose))


def _is_real_failure(check: Check, result: Result) -> bool:
    if result.failing:
        return True
    return not result.outcome.passed and not is_inconclusive(check, result.outcome)


def _failed_on_another_tree(state: State, run: CheckRun) -> set[str]:
    """What failed in the last proof. If one pass would do, each round of replanning would be a throw of the dice."""
    if not state.checks.proof or state.checks.proof.tree == run.tree:
        return set()
    earlier = result_of(state, run.check, state.checks.proof.tree)
    if not earlier or earlier.outcome.passed or is_inconclusive(run.check, earlier.outcome):
        return set()
    return set(earlier.failing) or {WHOLE}


def _outcome_before(state: State, proof: Proof, run: CheckRun, evidence: Evidence) -> Outcome:
    """What the outcome is held against: what once passed may be flaky now, and what never did needs steady passes."""
    first = evidence.outcome(run)
    if run.tasks:
        return Outcome(True, report=Report(dict.fromkeys(first.tests, "passed")))
    if first.passed and not _escaped_the_gates(state, run.check):
        return first
    return evidence.on_parent(CheckRun(run.check, proof.start.commit, proof.start.tree, f"{run.label}, before"))


def _escaped_the_gates(state: State, check: Check) -> bool:
    """Whether it is a criterion with passes that no gate has repeated: a slow one, or any after a commit by hand."""
    criteria = [criterion for criterion in state.criteria if criterion.check == check]
    if state.branch.amended_from:
        return bool(criteria)
    return any(criterion.final or may_be_put_off(state, criterion) for criterion in criteria)


def _with_failures(outcome: Outcome, tests: set[str]) -> Outcome:
    """The outcome as if these tests had failed in it, so that they count as newly passing."""
    if not tests:
        return outcome
    results = dict(outcome.tests)
    for test in tests - {WHOLE}:
        results[test] = "failed"
    return replace(outcome, passed=False, report=Report(results))
