"""When planners are called: for the first plan, and again whenever the evidence says that it will not do."""

import re
from collections.abc import Iterator
from zlib import crc32

from goalward.policy import events as on
from goalward.policy import reasons as why
from goalward.policy.calls.routing import TRIES, ask, gave_up
from goalward.policy.planning.proposals import assemble
from goalward.policy.reviews import scale
from goalward.policy.state import State

SUB_PLANNERS = 5
DEEPEST_REPLACEMENT = 2
LANDINGS_BETWEEN_LOOKS = 5
# Replanning has stopped making progress after so many rounds on one tree, or so many with no new evidence.
SAME_TREE = 2
SAME_EVIDENCE = 5
# Times, addresses and scratch paths differ between two runs of a check that has not moved.
NOISE = re.compile(r"\d+\.\d+|\d+ ?m?s\b|\d+:\d\d:\d\d|0x[0-9a-f]+|(?<![\w.])/[\w./-]+")


def draft(state: State, now: float) -> Iterator[on.Event]:
    """The first round: a planner, its sub-planners, a review of their plan, and at most one revision for that."""
    drafting = state.planning.drafting
    unplanned_areas = [area for area in drafting.areas if area not in drafting.parts]
    at = (state.branch.tip, state.branch.tree)
    event: on.Event | None = None
    if not drafting.plan:
        event = ask(state, now, "plan", "draft", at)
    elif unplanned_areas:
        yield from _plan_areas(state, now, unplanned_areas)
    elif drafting.revise and not gave_up(state, "revise"):
        event = ask(state, now, "plan", "revise", at)
    elif not state.calls.open:
        event = _review_or_present(state, now)
    if event:
        yield event


def _plan_areas(state: State, now: float, areas: list[str]) -> Iterator[on.CallStarted]:
    for area in areas:
        if len(state.calls.open) >= SUB_PLANNERS:
            return
        if started := ask(state, now, "plan", "area", (state.branch.tip, state.branch.tree), subject=area):
            yield started


def _review_or_present(state: State, now: float) -> on.Event | None:
    """Have the assembled plan reviewed, if that is still due, or else hand it to the user for approval."""
    plan = assemble(state)
    is_worth_it = scale.wants_critique(state, plan)
    if not is_worth_it or state.planning.drafting.critique is not None or gave_up(state, "critique"):
        return on.Drafted(plan)
    planners = [choice.agent for choice in state.rules.roles.get("plan", ())[:1]]
    return ask(state, now, "review", "critique", (state.branch.tip, state.branch.tree), avoid=planners)


def replan(state: State, now: float, has_gaps: bool) -> Iterator[on.CallStarted]:
    """Call one planner at a time, beside the builders. `has_gaps`: the tasks are finished, and the goal is not."""
    if state.planning.rounds >= state.rules.rounds or any(call.role == "plan" for call in state.calls.open.values()):
        return
    at = (state.branch.tip, state.branch.tree)
    to_rescue = next((task for task in state.failed if _needs_rescue(state, task)), None)
    started = None
    if to_rescue:
        started = ask(state, now, "plan", "rescue", at, task=to_rescue)
    elif has_gaps and not dead_end(state):
        started = ask(state, now, "plan", "unmet", at, subject=_fingerprint(state))
    elif _is_due_for_a_look(state):
        started = ask(state, now, "plan", "progress", at)
    if started:
        yield started


def _needs_rescue(state: State, task: str) -> bool:
    """Whether a planner should try to replace a task that has spent its attempts."""
    progress = state.tasks[task]
    if progress.rescued or progress.fixes or progress.depth >= DEEPEST_REPLACEMENT:
        return False
    if progress.refusal and progress.refusal.awaits_others:
        return False
    return not gave_up(state, "rescue", task)


def landings_between_looks(state: State) -> int:
    """How often a planner looks at the progress."""
    tasks = len(state.current.tasks)
    if scale.looks_at_progress(state):
        return max(LANDINGS_BETWEEN_LOOKS, 2 * tasks // state.rules.rounds)
    return tasks + 1  # only when a milestone's checks get worse, which sets the count beyond this


def _is_due_for_a_look(state: State) -> bool:
    """Whether a planner should look at the progress. Looks use at most half of the rounds: failures need the rest."""
    planning = state.planning
    if planning.landings_unplanned < landings_between_looks(state) or planning.rounds >= state.rules.rounds // 2:
        return False
    complaints = (complaint for said in state.calls.complaints.values() for complaint in said)
    if sum(complaint.purpose == "progress" for complaint in complaints) >= TRIES:
        return False
    # Once the last task has started, a look could only delay the end, which has a round of its own.
    return any(state.tasks[task].phase == "pending" for task in state.unfinished)


def _fingerprint(state: State) -> str:
    """A mark that is the same for rounds that ended on the same failures or, with none, on the same advice."""
    failures = []
    if state.checks.proof:
        for key, result in state.checks.proof.results.items():
            if not result.outcome.passed:
                failures.append((key, result.failing or NOISE.sub("", result.outcome.output)))
    advice = state.reviews.judgement and state.reviews.judgement.reason
    evidence = sorted(failures, key=str) or advice
    return f"{crc32(repr(evidence).encode()):08x}"


def dead_end(state: State) -> why.DeadEnd | None:
    """Why replanning has ended, if it has."""
    judgement = state.reviews.judgement_of(state.branch.tree)
    if judgement and judgement.decision == "abort":
        return why.JudgeAborted(judgement.reason)
    if state.planning.exhausted == state.branch.tree:
        return why.NothingToAdd()
    if state.planning.rounds >= state.rules.rounds:
        return why.OutOfRounds(state.rules.rounds)
    if _goes_in_circles(state):
        return why.NoProgress()
    return None


def _goes_in_circles(state: State) -> bool:
    """Whether the last rounds changed no file, or only undid each other."""
    if sum(tree == state.branch.tree for tree, _ in state.planning.replans) >= SAME_TREE:
        return True
    marks = [mark for _, mark in state.planning.replans] + [_fingerprint(state)]
    return set(marks[-SAME_EVIDENCE:]) <= set(marks[:-SAME_EVIDENCE])
