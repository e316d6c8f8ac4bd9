"""Why a goal is where it is: done, under way, waiting for a person, or stopped."""

from goalward.policy import reasons as why
from goalward.policy.calls.by_hand import calls_by_hand, has_jobs, name_to_take
from goalward.policy.calls.health import ends_of_rests, model_key, name_of, of_agent, of_model, usable
from goalward.policy.calls.routing import TRIES
from goalward.policy.examples import results as examples
from goalward.policy.planning import revisions
from goalward.policy.records import Choice
from goalward.policy.run.limits import over_budget, over_time
from goalward.policy.run.waiting import waits_for_turn
from goalward.policy.state import State
from goalward.policy.strength import grounds
from goalward.policy.tasks.schedule import takeable
from goalward.policy.tasks.status import task_reason
from goalward.policy.verdict import EDITED, NOT_APPROVED, UNAPPROVED_CHANGE, UNPLANNED_CHANGE, Gap, awaited_checks
from goalward.policy.wording import Standing, standing_for


def standing(state: State, gaps: list[Gap], running: bool) -> Standing:
    """Where the goal stands, given the gaps in its verdict and whether a coordinator is at work on it."""
    return standing_for(_reason(state, gaps, running))


def _reason(state: State, gaps: list[Gap], running: bool) -> why.Reason:
    if not gaps:
        return why.Done(is_judged=grounds(state) == "judged", has_pull_request=bool(state.pull.link))
    if running and (at_work := _at_work(state)):
        return at_work
    if state.run.stopped_for:
        return why.WasStopped(state.run.stopped)
    is_busy = running and _has_work_under_way(state)
    if gaps[0] in (NOT_APPROVED, EDITED) and not is_busy:
        return why.NeedsApproval(was_approved_before=bool(state.plan))
    if gaps[0] == UNAPPROVED_CHANGE and not (running and has_jobs(state)):
        return why.ChangeNeedsApproval()
    if halted := _halted(state) or waits_for_person(state):
        return halted
    for said in awaited_checks(state):
        return why.ProbeWaits(said)
    if running:
        return why.Working()
    return _why_it_ended(state, gaps)


def _at_work(state: State) -> why.Reason | None:
    """What a running goal is doing, if it goes on by itself."""
    if not has_jobs(state) and (rest := _rest(state)):
        return rest
    if _has_work_under_way(state) and not state.run.paused and not state.run.obstacle:
        return why.Working()
    if waits_for_turn(state) and not waits_for_person(state):
        return why.WaitsForTurn()
    return None


def _has_work_under_way(state: State) -> bool:
    return has_jobs(state) or bool(state.queue.entries)


def _why_it_ended(state: State, gaps: list[Gap]) -> why.Reason:
    """Why a run that nobody stopped has left the goal undone."""
    if gaps[0] == UNPLANNED_CHANGE:
        return _cannot_call(state) or why.ChangeUnplanned(revisions.why_unplanned(state))
    return _cannot_call(state) or _left_over(state) or _gave_up(state) or _first_gap(state, gaps)


def waits_for_person(state: State) -> why.Reason | None:
    """What a running goal takes up by itself, as soon as somebody has done it."""
    if state.run.obstacle and state.queue.entries:
        return why.Obstacle(state.run.obstacle)
    for task, progress in state.tasks.items():
        if progress.phase == "blocked":
            return why.Asks(task, progress.question)
    for call in calls_by_hand(state):
        return why.CallByHand(call, name_to_take(call))
    for task in takeable(state):
        return why.LeftToPerson(task)
    return None


def _halted(state: State) -> why.Reason | None:
    if state.run.stopped:
        return over_time(state) or why.WasStopped(state.run.stopped)
    if state.run.paused:
        return why.WasPaused()
    return None


def _rest(state: State) -> why.AgentsRest | None:
    """Until when the run sleeps, if work waits for an agent that is resting."""
    from goalward.policy.decide import wake_time  # the stop hook seldom gets here, and is spared the import

    until = wake_time(state, state.run.updated_at)
    if not until:
        return None
    keys = (key for key, health in state.calls.health.items() if until in ends_of_rests(health))
    return why.AgentsRest(tuple(map(name_of, keys)), until, since=state.run.updated_at)


def _cannot_call(state: State) -> why.Reason | None:
    if budget := over_budget(state):
        return budget
    for choices in state.rules.roles.values():
        if choices and not any(usable(state, choice) for choice in choices):
            return _why_unusable(state, choices[0])
    return None


def agents_left_out(state: State) -> list[why.Reason]:
    """Why each agent or model that the run no longer calls cannot be used."""
    listed = (choice for choices in state.rules.roles.values() for choice in choices)
    return list(dict.fromkeys(_why_unusable(state, choice) for choice in listed if not usable(state, choice)))


def _why_unusable(state: State, choice: Choice) -> why.Reason:
    if of_agent(state, choice).logged_out:
        return why.LoggedOut(choice.agent, of_agent(state, choice).reason)
    return why.TakenOut(name_of(model_key(choice)), of_model(state, choice).reason)


def _left_over(state: State) -> why.Reason | None:
    """Work that the next run would take up as it is."""
    if state.calls.open or state.queue.entries:
        return why.CutOff()
    if not state.failed:
        return None
    for *_, task in state.index.frontier:
        if state.unfinished.isdisjoint(state.index.tasks[task].after):
            return why.ReadyToBuild(task)
    return None


def _gave_up(state: State) -> why.Reason | None:
    """A task that has spent its attempts, or a call about the tip that has spent its tries."""
    for task in state.failed:
        if not state.tasks[task].fixes:
            return why.TaskFailed(task, task_reason(state, task), is_one_of_several=len(state.failed) > 1)
    for complaints in state.calls.complaints.values():
        last = complaints[-1]
        is_needed = not last.task and last.purpose not in ("progress", "milestone")
        if is_needed and last.tree == state.branch.tree and len(complaints) >= TRIES:
            return why.NoUsableReply(last.purpose, last.why)
    return None


def _first_gap(state: State, gaps: list[Gap]) -> why.Reason:
    for gap in gaps:
        if gap.kind == "finding":
            return why.FindingOpen(gap.id, gap.reason)
    if unmended := _unmended_example(state):
        return unmended
    first = gaps[0]
    if first.kind == "task":
        return why.TasksLeft()
    proof = state.checks.proof
    if not state.unfinished and proof and proof.tree == state.branch.tree:
        from goalward.policy.planning.rounds import dead_end  # the stop hook seldom gets here

        return why.Unmet(first.id, first.reason, dead_end(state))
    return why.Unmet(first.id, first.reason)


def _unmended_example(state: State) -> why.ExampleFails | None:
    """An example whose fix has failed, was cancelled, or has been tried often enough."""
    tree = state.branch.tree
    fixes = state.examples.fix_tasks
    if any(task in state.unfinished and task not in state.failed for task in fixes):
        return None
    for example in examples.failing(state, tree):
        if examples.is_upheld(state, example, tree) or not state.failed.keys().isdisjoint(fixes):
            return why.ExampleFails(example.id)
    return None
