"""The whole policy in two questions: which events follow from the state, and which steps it calls for."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from goalward.plan.github import asks_github
from goalward.policy import events as on
from goalward.policy import verdict
from goalward.policy.branch import merges
from goalward.policy.calls.by_hand import agent_calls, end_unwanted_calls
from goalward.policy.calls.health import returns
from goalward.policy.checks.baseline import lacks_baseline
from goalward.policy.checks.lacks import stopping_lack
from goalward.policy.checks.readiness import due_trial
from goalward.policy.checks.state import check_key
from goalward.policy.examples import requests as example_requests
from goalward.policy.examples import results as example_results
from goalward.policy.planning import filling, guesses, revisions, rounds
from goalward.policy.queue import admission, batches, sweeps
from goalward.policy.records import Record
from goalward.policy.reviews import milestones, requests
from goalward.policy.run.limits import over_budget, over_time
from goalward.policy.state import State
from goalward.policy.strength import grounds
from goalward.policy.tasks import schedule
from goalward.policy.wording import standing_for


class Step(Record, frozen=True):
    """Work for the engine. A step that is no longer called for is cancelled."""

    kind: Literal["call", "cancel", "stack", "gate", "sweep", "land", "try", "prove", "claim"]
    about: str = ""  # a call's id, the last commit of a gate or a sweep, a stage of proof, or a task
    commit: str = ""
    tree: str = ""


def decide(state: State, now: float, build: bool = True) -> Iterator[on.Event]:
    """The events that follow from the state. The caller folds each one before it asks for the next.

    Without `build`, work that exists is checked, reviewed and landed, and no builder or planner is started.
    """
    yield from merges.end_if_overtaken(state)
    yield from decide_planning(state, now, build)
    if state.run.stopped or not state.plan:
        return
    yield from admission.refuse_reviewed(state)
    yield from admission.admit(state)
    yield from batches.open_gates(state)
    yield from requests.needless_fixes(state)
    yield from requests.fix_tasks(state)
    yield from example_requests.needless_fixes(state)
    yield from example_requests.fix_task(state)
    if _may_call(state):
        yield from _calls(state, now, build)
    yield from sweeps.open_sweep(state)  # last, since it looks at whether any builder is at work


def decide_planning(state: State, now: float, build: bool = True) -> Iterator[on.Event]:
    """The first part of `decide`: what it takes to have the first plan written, or a revision of the plan."""
    yield from guesses.drop_failing_linters(state)
    if not state.run.stopped and (lack := stopping_lack(state)):
        yield on.Stopped(f"{lack.summary}. {lack.fix}", lack)
    if not state.run.stopped and (reason := _reason_to_stop(state)):
        yield on.Stopped(reason)
    if state.run.stopped:
        return
    yield from end_unwanted_calls(state)
    if not _may_call(state):
        return
    if not state.plan and not state.planning.draft:
        yield from rounds.draft(state, now)
    if build:
        yield from filling.fill(state, now)
    if build and not filling.is_due(state):
        yield from revisions.planner_call(state, now)


def _may_call(state: State) -> bool:
    return not state.run.paused and not over_budget(state) and not due_trial(state)


def _reason_to_stop(state: State) -> str:
    merge = state.branch.merge
    if merge and not merge.conflicts:
        return ""  # it needs no agent, so the goal's limit on time does not keep it from being checked
    if limit := over_time(state):
        return standing_for(limit).reason
    for task in state.failed:
        refusal = state.tasks[task].refusal
        if refusal and refusal.kind == "set-up":  # it was failing already, so other builders would fare no better
            return refusal.reason
    return ""


def _calls(state: State, now: float, build: bool) -> Iterator[on.CallStarted]:
    yield from requests.review_calls(state, now)  # first, or builders would keep a capped agent from ever reviewing
    if build:
        yield from schedule.start_builds(state, now)
    yield from requests.remaining_review_calls(state, now)
    yield from requests.early_final_calls(state, now)
    if not state.branch.merge and not state.planning.revision:
        yield from _conclude(state, now, build)


def _conclude(state: State, now: float, build: bool) -> Iterator[on.CallStarted]:
    """Call the judge and the final reviewers, and the planner if they or the checks show that the plan will not do."""
    tree = state.branch.tree
    gaps = []
    if _tasks_are_over(state) and is_proved(state, tree):
        if any(verdict.awaited_checks(state)):
            return
        gaps = verdict.check_gaps(state, tree)
        if not gaps and example_results.failing(state, tree):  # a fix would outdate the judge and the final reviews
            yield from example_requests.review_call(state, now, avoid=requests.main_builder(state))
        else:
            yield from _judge_call(state, now)
            if state.reviews.judgement_of(tree):
                gaps += verdict.judge_gaps(state, tree)
            if not gaps:
                yield from requests.final_calls(state, now)
    if state.reviews.wanted:
        yield from requests.final_calls(state, now)
    if build:
        yield from rounds.replan(state, now, has_gaps=bool(gaps) and not state.calls.open)


def _judge_call(state: State, now: float) -> Iterator[on.CallStarted]:
    """Wait until the start is known, if a check that failed there could make the judge needless."""
    if not lacks_baseline(state) or grounds(state) == "checked":
        yield from requests.judge_call(state, now)


def _tasks_are_over(state: State) -> bool:
    """Whether only failed fixes are left. The next review may find that another change has done their job."""
    return len(state.unfinished) == len(state.failed) and all(state.tasks[task].fixes for task in state.failed)


def steps(state: State) -> Iterator[Step]:
    """The steps that should be under way."""
    yield from _call_steps(state)
    if state.run.stopped:
        return
    is_merging = bool(state.branch.merge)  # a merge does not land, and its gate runs every check
    if stage := due_trial(state):
        yield Step("try", stage)
    if not is_merging and lacks_baseline(state):
        yield Step("prove", "base", state.branch.base, state.branch.base_tree)
    if not state.plan:
        return
    for task in state.index.claims():
        yield Step("claim", task)
    yield from _queue_steps(state)
    if is_merging:
        return
    if admission.landable(state):
        yield Step("land")
    yield from _milestone_proof(state)
    yield from _final_proof(state)


def _call_steps(state: State) -> Iterator[Step]:
    for call in agent_calls(state):
        if call.id in state.calls.unwanted:
            yield Step("call", call.id)  # which keeps its work
            yield Step("cancel", call.id)
        elif call.purpose != "errand":
            yield Step("call", call.id)


def _queue_steps(state: State) -> Iterator[Step]:
    entries = state.queue.entries
    if entries and not entries[-1].commit:
        yield Step("stack")
    sweeping = state.queue.in_sweep()
    for gate, batch in groupby(entries, lambda entry: entry.gate):
        first = next(batch)
        if gate and not first.passed:
            yield Step("gate", gate, first.onto)
        if first.doubted:
            return  # the checks behind would be in vain, and a rerun has to wait until it is alone
        if sweeping and gate == sweeping[-1].commit:
            yield Step("sweep", gate, sweeping[0].onto)


def _milestone_proof(state: State) -> Iterator[Step]:
    if not state.reviews.milestone or not any(criterion.final for criterion in state.criteria):
        return
    commit, tree = state.reviews.milestone
    checkpoint = state.checks.checkpoint
    if milestones.more_to_build(state) and not (checkpoint and checkpoint.tree == tree):
        yield Step("prove", "milestone", commit, tree)


def _final_proof(state: State) -> Iterator[Step]:
    """Prove the last tree. The last candidates' reviews need not hold that up."""
    entries = state.queue.entries
    all_have_passed = len(state.unfinished) == len(entries) and all(entry.passed for entry in entries)
    is_stuck = state.failed and not (entries or state.calls.open or state.run.paused)
    if not all_have_passed and not is_stuck:
        return
    step = Step("prove", "final", state.branch.tip, state.branch.tree)
    if entries:
        if any(criterion.check and asks_github(criterion.check.command) for criterion in state.criteria):
            return  # only what has landed is pushed
        step = Step("prove", "final", entries[-1].commit, entries[-1].tree)
    if not is_proved(state, step.tree):
        yield step


def is_proved(state: State, tree: str) -> bool:
    """Whether every required check has a result on this tree. A failure from an earlier run is tried again."""
    proof = state.checks.proof
    if not proof or proof.tree != tree:
        return False
    is_of_this_run = state.checks.proof_run == state.run.number
    for *_, check in verdict.required_checks(state):
        result = proof.results.get(check_key(check))
        if not result or not (result.outcome.passed or is_of_this_run):
            return False
    return example_results.have_run(state, tree)


def wake_time(state: State, now: float, build: bool = True) -> float | None:
    """When a resting agent comes back to work that waits for it."""
    return next((at for at in returns(state, now) if any(decide(state, at, build))), None)
