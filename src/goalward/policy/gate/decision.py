"""The gate: which runs a batch of candidates needs on top of everything ahead of it, and the ruling on them."""

from msgspec.structs import replace

from goalward.plan.paths import matches
from goalward.policy.checks.evidence import CheckRun, Evidence, Needed, for_each
from goalward.policy.events import Faulted, GateDoubted, GateForecast, GatePassed, GateSplit, GateWidened
from goalward.policy.gate import related, rulings
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.comparison import Comparison
from goalward.policy.gate.corrections import with_corrections
from goalward.policy.gate.duties import Duty, ahead_of
from goalward.policy.gate.inquiries import inquire
from goalward.policy.gate.lacking import with_lack
from goalward.policy.gate.rulings import Blame
from goalward.policy.gate.span import compare
from goalward.policy.objections.disputes import with_objections
from goalward.policy.state import State
from goalward.policy.tasks import no_change

Ruling = GatePassed | GateSplit | Faulted
Interim = GateDoubted | GateForecast | GateWidened
Decision = Blame | GatePassed | GateSplit | GateDoubted


def rule(state: State, batch: Batch, evidence: Evidence) -> Ruling | Interim:
    """Rule on a batch, or report in the interim. A doubt pauses the gates behind while a failure is confirmed."""
    if not batch.is_intact(state):
        raise Needed  # nothing: its step is about to be cancelled
    batch = related.narrowed(state, batch, evidence)
    if batch.span.narrowings:
        return _rule_by_related_tests(state, batch, evidence)
    if any(entry.forecasts for entry in ahead_of(state, batch.entries[0].task)):
        if state.queue.at_gate(batch.span.commit)[0].is_widened:
            raise Needed  # nothing: those ahead are being swept, so that a failure here can only be its own
        return GateWidened(batch.span.commit)
    return _conclude(state, batch, evidence, _decide(state, batch, evidence))


def _rule_by_related_tests(state: State, batch: Batch, evidence: Evidence) -> Ruling | Interim:
    """Rule as on whole suites, and widen the gate if that ruling might be wrong for want of the other tests."""
    top = batch.span.commit
    if not state.queue.at_gate(top)[0].forecasts and related.looks_sound(batch, evidence):
        return GateForecast(top, related.forecasts_of(batch, evidence))
    decided = _decide(state, batch, evidence)
    if _vouches_for_tests(batch, decided):
        batch = replace(batch, span=replace(batch.span, strips_all=True))
        decided = _decide(state, batch, evidence)
    if isinstance(decided, GatePassed) and not related.tell_all(batch, evidence):
        return GateWidened(top)
    ruling = _conclude(state, batch, evidence, decided)
    if isinstance(ruling, GatePassed):
        if related.objects_amid_failures(batch, ruling, evidence):
            return GateWidened(top)
        return replace(ruling, forecasts=related.forecasts_of(batch, evidence))
    is_refused = isinstance(ruling, Faulted)
    if is_refused and isinstance(decided, Blame) and not related.rests_on_no_assumption(batch, decided, evidence):
        return GateWidened(top)
    return ruling


def _conclude(state: State, batch: Batch, evidence: Evidence, decided: Decision) -> Ruling | GateDoubted:
    """Make the inquiries into a batch whose checks have passed, or pin the blame on one task."""
    if isinstance(decided, GatePassed):
        return inquire(state, batch, evidence, decided)
    if not isinstance(decided, Blame):
        return decided
    if not _is_one_unit(state, batch):
        return GateSplit(batch.span.commit)  # halving finds out whose fault it is
    refusal = rulings.with_hints(state, decided.task, with_lack(state, batch, evidence, decided))
    refusal = with_objections(state, decided.task, refusal)
    return Faulted(decided.task, state.work_of(decided.task).commit, batch.span.parent, refusal)


def _vouches_for_tests(batch: Batch, decided: Decision) -> bool:
    """Whether the batch passes with edits that the plan or a ruling allows, so that no sweep can undo them."""
    if not isinstance(decided, GatePassed):
        return False
    change = batch.span.change
    is_ruled_on = any(rulings.bears_on_tests(remarks, change.guarded) for remarks in decided.remarks.values())
    return is_ruled_on or any(matches(path, change.rewrites) for path in change.paths)


def _decide(state: State, batch: Batch, evidence: Evidence) -> Decision:
    for entry in batch.entries:
        is_empty = _is_empty_without_evidence(state, batch, entry.task, evidence)
        if is_empty and (refusal := no_change.refusal(state, entry.task)):
            return Blame(entry.task, refusal)

    # A task's own check is the quickest and the likeliest to fail, and then the others need not finish.
    suspect = [duty for duty in batch.duties if _is_suspect(batch, duty, evidence)]
    if suspect and not _is_one_unit(state, batch):
        return GateSplit(batch.span.commit)
    if suspect:
        return _confirm(state, batch, suspect, evidence)

    compared = _compare(state, batch, evidence, sure=False)
    if any(map(_is_failure, compared.values())) and not _is_doubted(state, batch):
        return GateDoubted(batch.span.commit)
    if any(one.breaches or not one.after.passed or one.before.flaky for one in compared.values()):
        return _confirm(state, batch, [], evidence)
    return rulings.rule(state, batch.entries, batch.span.change, compared)


def _confirm(state: State, batch: Batch, suspect: list[Duty], evidence: Evidence) -> Decision:
    """Rule on a batch that is not plainly sound, with whatever reruns it takes to be sure."""
    fails_own_check = any(not evidence.outcome(batch.after(duty)).passed for duty in suspect)
    if fails_own_check and not _is_doubted(state, batch):
        return GateDoubted(batch.span.commit)
    if not rulings.ahead_is_ruled(state, batch.entries[0].task):
        raise Needed  # a failure may be due to those ahead, or may go away when their own is run again
    for duty in suspect:
        before = evidence.on_parent(batch.before(duty))
        after = evidence.proven(batch.after(duty), before, must_pass=True, purpose=_purpose(state, duty))
        if not after.passed:
            return rulings.own_failure(duty, before, after)
    compared = _compare(state, batch, evidence, sure=_is_one_unit(state, batch))
    return rulings.rule(state, batch.entries, batch.span.change, compared)


def _compare(state: State, batch: Batch, evidence: Evidence, sure: bool) -> dict[Duty, Comparison]:
    def by_one_check(duty: Duty) -> tuple[Duty, Comparison]:
        span = batch.span_for(duty)
        if _parent_may_have_flaked(state, batch, duty, evidence):
            raise Needed  # nothing: the gate ahead finds out
        purpose = _purpose(state, duty)
        repeated = () if duty.owners else _repeated_by_own_checks(batch, evidence)
        compared = compare(
            span,
            duty.check,
            duty.label,
            evidence,
            sure=sure,
            must_pass=bool(duty.owners),
            purpose=purpose,
            repeated=repeated,
        )
        return duty, with_corrections(state, batch, duty, compared, evidence)

    return dict(for_each(batch.duties, by_one_check))


def _repeated_by_own_checks(batch: Batch, evidence: Evidence) -> set[str]:
    """The tests that the tasks' own checks have to repeat. A slow suite need not be started again for those."""
    if not batch.span.narrowings:
        return set()

    def newly_passing(duty: Duty) -> list[str]:
        after, before = for_each([batch.after(duty), batch.before(duty)], evidence.outcome)
        return [test for test, result in after.tests.items() if result == "passed" != before.tests.get(test)]

    own = [duty for duty in batch.duties if duty.owners]
    return {test for tests in for_each(own, newly_passing) for test in tests}


def _parent_may_have_flaked(state: State, batch: Batch, duty: Duty, evidence: Evidence) -> bool:
    """Whether a test that seems newly passing has failed on a candidate ahead that is not yet ruled on."""
    after, before = for_each([batch.after(duty), batch.before(duty)], evidence.outcome)
    if all(entry.passed for entry in ahead_of(state, batch.entries[0].task)):
        return False
    if before.tests:
        return any(after.tests.get(test) == "passed" for test in before.failing)
    return after.passed and not before.passed and not duty.owners


def _purpose(state: State, duty: Duty) -> str:
    """The titles of the tasks whose own check it is. They tell whether a flaky test is what has to be fixed."""
    return "\n".join(state.specs[task].title for task in duty.owners)


def _is_one_unit(state: State, batch: Batch) -> bool:
    """Whether the batch cannot be split: it is one candidate, or one group."""
    return len(batch.entries) == 1 or bool(state.specs[batch.entries[0].task].group)


def _is_doubted(state: State, batch: Batch) -> bool:
    return all(entry.doubted for entry in state.queue.at_gate(batch.span.commit))


def _is_suspect(batch: Batch, duty: Duty, evidence: Evidence) -> bool:
    """Whether it is a task's own check, and has failed here in more than its flaky tests."""
    if not duty.owners or not evidence.has(batch.after(duty)):
        return False
    return evidence.fails_in_earnest(batch.after(duty), None, must_pass=True)


def _is_failure(compared: Comparison) -> bool:
    """Whether the check fails in a way that no reviewer could allow."""
    return not compared.after.passed and any(breach.kind != "question" for breach in compared.breaches)


def _is_empty_without_evidence(state: State, batch: Batch, task: str, evidence: Evidence) -> bool:
    """Whether the attempt changed nothing, and no check shows that its job has been done since the goal began."""
    if state.work_of(task).paths:
        return False
    spec = state.specs[task]
    own = state.check_of(task)
    if not own and no_change.needs_no_reason(state, task):
        return False
    covered = [criterion.check for criterion in state.criteria if criterion.check and criterion.id in spec.covers]
    for check in [own] if own else covered:
        now = evidence.outcome(replace(batch.span, tasks=(task,)).after(check, task))
        if own and not now.passed:
            return False  # it is refused for that, which has more to tell the builder
        at_the_start = CheckRun(check, state.branch.base, state.branch.base_tree, f"{task}, at the start")
        if now.passed and not evidence.on_parent(at_the_start).passed:
            return False
    return True
