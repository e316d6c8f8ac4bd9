"""A goal's state in one word, why, and what the user does next.

`status` and the hooks have to start quickly, so the rest of the policy is imported only where it is needed.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from goalward.policy.by_hand import agent_calls, calls_by_hand, name_to_take
from goalward.policy.health import returns
from goalward.policy.limits import over_budget, over_time
from goalward.policy.records import Record
from goalward.policy.state import State
from goalward.policy.verdict import Gap, required_checks, result_of, task_reason

Word = Literal["running", "waiting", "paused", "stopped", "done"]
EXIT_STATUS: dict[Word, int] = {"done": 0, "stopped": 1, "running": 1, "waiting": 3, "paused": 3}


class Standing(Record, frozen=True):
    state: Word
    reason: str
    next: str  # a command


def task_state(state: State, task: str) -> str:
    progress = state.tasks[task]
    if progress.phase == "held":
        return "pending" if task_reason(state, task).startswith(("needs ", "waits for the rest")) else "landing"
    return {"queued": "landing", "claimed": "pending"}.get(progress.phase, progress.phase)


def awaited_checks(state: State) -> Iterator[str]:
    """What the probes that cannot go on without the user have said, such as the push that they need."""
    for *_, check in required_checks(state):
        result = result_of(state, check, state.tree)
        if result and result.outcome.status == 3 and "goalward probe" in check.command:
            yield result.outcome.output.strip()


def waits_for_person(state: State) -> Standing | None:
    """What a running goal takes up by itself, as soon as somebody has done it."""
    from goalward.policy.schedule import takeable

    if state.obstacle and state.queue:
        return Standing("waiting", state.obstacle, "goalward run")
    for task, progress in state.tasks.items():
        if progress.phase == "blocked":
            return Standing("waiting", f"{task} asks: {progress.question}", f'goalward answer {task} "..."')
    for call in calls_by_hand(state):
        name = name_to_take(call)
        if call.owner:
            return Standing("waiting", f"{call.owner} has taken {name}", f"goalward task submit {name}")
        return Standing("waiting", f"the {call.role} call {name} is left to you", f"goalward task take {name}")
    for task in takeable(state):
        return Standing("waiting", f"{task} is left to you", f"goalward task take {task}")
    return None


def standing(state: State, gaps: list[Gap], running: bool) -> Standing:
    if not gaps:
        return Standing("done", "the checks passed on this tree", "goalward merge")
    busy = bool(state.checks or agent_calls(state))
    if running and not busy and not (state.stopped or state.paused) and (rest := _rest(state)):
        return Standing("running", rest, "goalward watch")
    busy = busy or bool(state.queue)
    if running and busy and not state.paused and not state.obstacle:
        return Standing("running", "", "goalward watch")
    if gaps[0].kind == "plan" and (state.draft or "edited" in gaps[0].reason) and not (running and busy):
        return Standing("waiting", gaps[0].reason, "goalward plan approve && goalward run")
    if state.stopped:
        return Standing("stopped", state.stopped, "goalward run" + (" --time DURATION" if over_time(state) else ""))
    if state.paused:
        return Standing("paused", "nothing new is started", "goalward run")
    if waiting := waits_for_person(state):
        return waiting
    for said in awaited_checks(state):
        return Standing("waiting", said, "goalward run")
    return Standing("running", "", "goalward watch") if running else _why_stopped(state, gaps)


def _rest(state: State) -> str:
    """Until when the run sleeps, if work waits for an agent that is resting."""
    if not returns(state, state.updated_at):
        return ""
    from datetime import datetime

    from goalward.policy.decide import wake_time

    if not (until := wake_time(state, state.updated_at)):
        return ""
    agents = ", ".join(agent for agent, health in state.health.items() if until in (health.until, health.shunned_until))
    day = " on %d %B" if until - state.updated_at > 12 * 3600 else ""
    return f"waiting for {agents}, which rests until {datetime.fromtimestamp(until):%H:%M:%S{day}}"


def _can_start(state: State, ranked: tuple[float, int, str]) -> bool:
    return state.unfinished.isdisjoint(state.index.tasks[ranked[2]].after)


def _why_stopped(state: State, gaps: list[Gap]) -> Standing:
    from goalward.policy.routing import TRIES

    if budget := over_budget(state):
        return Standing("stopped", budget, "goalward run " + budget.rpartition(" ")[2] + " N")
    for choices in state.rules.roles.values():
        if choices and all(c.agent in state.health and state.health[c.agent].logged_out for c in choices):
            agent = choices[0].agent
            return Standing("stopped", f"{agent} is not logged in: {state.health[agent].reason}", "goalward doctor")
    if state.calls or state.queue:
        return Standing("stopped", "the run was cut off; its work is kept", "goalward run")
    if state.failed and (ready := next(filter(partial(_can_start, state), state.index.frontier), None)):
        return Standing("stopped", f"{ready[2]} is ready to be built", "goalward run")
    for task in state.failed:
        if not state.tasks[task].fixes:
            return Standing("stopped", f"{task} failed: {task_reason(state, task)}", f"goalward task retry {task}")
    for key, complaints in state.complaints.items():
        if len(complaints) >= TRIES and key.endswith(state.tree) and not key.startswith(("progress", "milestone")):
            who = "reviewer" if key.startswith("final") else "judge" if key.startswith("judge") else "planner"
            return Standing("stopped", f"the {who} gave no usable reply: {complaints[-1][1]}", "goalward log")
    if findings := [gap for gap in gaps if gap.kind == "finding"]:
        return Standing("stopped", f"finding {findings[0].id} is open: {findings[0].reason}", "goalward review")
    reason = f"{gaps[0].id} is unmet: {gaps[0].reason}" if gaps[0].kind != "task" else "tasks are left"
    if not state.unfinished and state.proof and state.proof.tree == state.tree:
        from goalward.policy.planning import dead_end

        if end := dead_end(state):
            return Standing("stopped", f"{reason}; {end}", 'goalward plan add "What is missing" && goalward run')
    return Standing("stopped", reason, "goalward run")
