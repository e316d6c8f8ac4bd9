"""The whole policy: what to record now, and which steps the state calls for."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from goalward.plan.github import asks_github
from goalward.policy import batches, merges, planning, queue, reviews, schedule, verdict
from goalward.policy import events as on
from goalward.policy.by_hand import agent_calls, end_unwanted_calls
from goalward.policy.health import returns
from goalward.policy.limits import over_budget, over_time
from goalward.policy.records import Record
from goalward.policy.state import State, check_key
from goalward.policy.status import awaited_checks


class Step(Record, frozen=True):
    """Work for the engine. A step that is no longer called for is cancelled."""

    kind: Literal["call", "cancel", "stack", "gate", "land", "prove", "claim"]
    about: str = ""  # a call's id, a gate's last commit, a stage of proof, or a task
    commit: str = ""
    tree: str = ""


def decide(state: State, now: float, build: bool = True) -> Iterator[on.Event]:
    """Events that follow from the state. The caller folds each one before it asks for the next.

    Without `build`, work that exists is checked, reviewed and landed, and no builder or planner is started.
    """
    yield from merges.end_if_overtaken(state)
    if not state.stopped and (reason := _reason_to_stop(state)):
        yield on.Stopped(reason)
    if state.stopped:
        return
    yield from end_unwanted_calls(state)
    may_call = not state.paused and not over_budget(state)
    if not state.plan:
        if may_call and not state.draft:
            yield from planning.draft(state, now)
        return
    yield from queue.refuse_reviewed(state)
    yield from queue.admit(state)
    yield from batches.open_gates(state)
    yield from reviews.fix_tasks(state)
    if not may_call:
        return
    yield from reviews.review_calls(state, now)  # first, or builders would keep a capped agent from ever reviewing
    if build:
        yield from schedule.start_builds(state, now)
    if not state.merge:
        yield from _conclude(state, now, build)


def _reason_to_stop(state: State) -> str:
    if state.merge and not state.merge.conflicts:
        return ""  # it needs no agent, so the goal's limit on time does not keep it from being checked
    return over_time(state) or _broken_set_up(state)


def _broken_set_up(state: State) -> str:
    """Once one builder has spent its attempts on a set-up that was failing already, others would fare no better."""
    refusals = (state.tasks[task].refusal for task in state.failed)
    return next((refusal.reason for refusal in refusals if refusal and refusal.kind == "set-up"), "")


def _conclude(state: State, now: float, build: bool) -> Iterator[on.CallStarted]:
    """The judge and the final reviews, and the planner if they or the checks show that the plan will not do."""
    gaps = []
    # Fixes that failed do not hold up the review, which may find that another change has done their job.
    finished = len(state.unfinished) == len(state.failed) and all(state.tasks[task].fixes for task in state.failed)
    if finished and is_proved(state, state.tree):
        if any(awaited_checks(state)):
            return
        gaps = verdict.check_gaps(state, state.tree)
        yield from reviews.judge_call(state, now)
        if state.judgement and state.judgement.tree == state.tree:
            gaps += verdict.judge_gaps(state, state.tree)
        if not gaps:
            yield from reviews.final_calls(state, now)
    if state.review_wanted:
        yield from reviews.final_calls(state, now)
    if build:
        yield from planning.replan(state, now, [] if state.calls else gaps)


def steps(state: State) -> Iterator[Step]:
    for call in agent_calls(state):
        if call.purpose != "errand" or call.id in state.unwanted:
            yield Step("call", call.id)
            if call.id in state.unwanted:
                yield Step("cancel", call.id)
    if state.stopped:
        return
    keys = {check_key(criterion.check) for criterion in state.criteria if criterion.check}
    if not keys <= state.baseline_keys and not state.merge:
        yield Step("prove", "base", state.base, state.base_tree)
    if not state.plan:
        return
    yield from (Step("claim", task) for task in state.index.claims())
    if state.queue and not state.queue[-1].commit:
        yield Step("stack")
    for gate, batch in groupby(state.queue, lambda entry: entry.gate):
        if gate and not (first := next(batch)).passed:
            yield Step("gate", gate, first.onto)
            if first.doubted:
                break  # the checks behind would be in vain, and a rerun has to wait until it is alone
    if state.merge:
        return  # it does not land, and its gate has run every check
    if queue.landable(state):
        yield Step("land")
    yield from _proofs(state)


def _proofs(state: State) -> Iterator[Step]:
    milestone = state.milestone
    has_slow_checks = any(criterion.final for criterion in state.criteria)
    proved = state.checkpoint and state.checkpoint.tree
    if milestone and milestone[1] != proved and has_slow_checks and reviews.more_to_build(state):
        yield Step("prove", "milestone", *milestone)
    # The last candidates' reviews need not hold up the final checks.
    at_the_end = len(state.unfinished) == len(state.queue) and all(entry.passed for entry in state.queue)
    if state.queue and any(each.check and asks_github(each.check.command) for each in state.criteria):
        return  # only what has landed is pushed
    if at_the_end or (state.failed and not (state.queue or state.calls or state.paused)):
        commit, tree = (state.queue[-1].commit, state.queue[-1].tree) if state.queue else (state.tip, state.tree)
        if not is_proved(state, tree):
            yield Step("prove", "final", commit, tree)


def is_proved(state: State, tree: str) -> bool:
    """A check that failed in an earlier run is tried again, since its cause may have been put right."""
    if not state.proof or state.proof.tree != tree:
        return False
    results = (state.proof.results.get(check_key(check)) for *_, check in verdict.required_checks(state))
    return all(result and (result.outcome.passed or state.proof_run == state.run) for result in results)


def wake_time(state: State, now: float, build: bool = True) -> float | None:
    """When a resting agent comes back to work that waits for it."""
    return next((at for at in returns(state, now) if any(decide(state, at, build))), None)
