"""The lines that `status`, `watch` and a live run share: how far a goal is, and what is going on."""

import time
from collections import Counter
from contextlib import suppress

from goalward.errors import UserError
from goalward.policy.calls.by_hand import is_by_hand
from goalward.policy.calls.health import name_of
from goalward.policy.records import Call
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.text import count, duration
from goalward.views.narration import doing, in_reserve
from goalward.views.style import bar, brief, capped, clock, listed, money, on_node
from goalward.views.summary import elapsed


def tally(state: State) -> str:
    """The progress bar, and the number of tasks in each state."""
    phases = Counter(progress.phase for progress in state.tasks.values())
    total = len(state.current.tasks) - phases["cancelled"]
    others = (f", {phases[phase]:,} {phase}" for phase in ("failed", "blocked", "cancelled") if phases[phase])
    return f"{bar(phases['landed'], total)}  {phases['landed']:,} of {count(total, 'task')} landed{''.join(others)}"


def spending(state: State, running: bool, left: float | None = None) -> str:
    """The time so far, the time left and the cost."""
    parts = [duration(elapsed(state, running))]
    is_overdue = left and time.time() - state.run.updated_at > 2 * left  # the estimate has turned out wrong
    if left and running and not is_overdue:
        parts.append(f"about {duration(left)} left")
    if state.calls.spent.calls:
        parts.append(f"cost {money(state.calls.spent)}")
    return " · ".join(parts)


def resting(state: State) -> list[str]:
    """A line for each agent that is waiting out a limit, or that has only the user's reserve left."""
    lines = []
    for key, health in list(state.calls.health.items()):
        if health.reserved_until > max(time.time(), health.until):
            lines.append(in_reserve(state, key))
        elif health.until > time.time():
            lines.append(f"‖ {name_of(key)} rests until {clock(health.until)}: {brief(health.reason)}")
    return lines


def settings_of(goal: Goal) -> Settings:
    """The settings, or the defaults if they have a mistake. `run` names that; it must not stop a view."""
    from goalward.store.settings_file import load_settings  # here, to keep `status --json` quick

    try:
        return load_settings(goal.repo.root)
    except UserError:
        return Settings()


def protocol_of(settings: Settings, agent: str) -> str:
    return settings.agents[agent].protocol if agent in settings.agents else ""


def activity_of(goal: Goal, settings: Settings, call: Call) -> str:
    """The last thing that a call's agent did."""
    from goalward.agents.transcript import current_activity  # here, to keep `status --json` quick

    if is_by_hand(call):
        return ""
    agent = call.choice.agent
    return current_activity(agent, protocol_of(settings, agent), goal.job_folder(call.id))


def _who(goal: Goal, call: Call) -> str:
    """Who is making the call, where, and for how long."""
    if is_by_hand(call):
        return f"taken by {brief(call.owner, 30)}" if call.owner else "left to you"
    place = goal.state.calls.places.get(call.id)
    who = call.choice.agent + on_node(place.node if place else "")
    with suppress(OSError):
        who += f" {duration(max(time.time() - (goal.job_folder(call.id) / 'prompt.md').stat().st_mtime, 0))}"
    return who


def under_way(goal: Goal, settings: Settings, most: int = 8) -> list[str]:
    """A line for each agent at work, the checks, the landing queue and each resting agent."""
    state = goal.state
    lines = list[str]()
    for call in list(state.calls.open.values()):
        parts = [" ".join(filter(None, ("▶", listed(call.tasks), doing(call))))]
        if len(lines) <= most:  # the others are only counted, so their files need no reading
            parts += [_who(goal, call), activity_of(goal, settings, call)]
        lines.append(" · ".join(filter(None, parts)))
    lines = capped(lines, most)
    checks = [check.label + on_node(check.node) for check in list(state.checks.running.values())]
    if checks:
        lines.append(f"◆ checking: {listed(checks, 4, '; ')}")
    queue = [entry.task for entry in list(state.queue.entries)]
    if queue:
        lines.append(f"◆ landing queue: {listed(queue, 8)}{_queue_waits_for(state)}")
    return lines + resting(state)


def _queue_waits_for(state: State) -> str:
    """What candidates that have passed their gates still need, and is put off so that more of them can share it."""
    from goalward.policy.reviews.sharing import shares  # here, to keep `status --json` quick

    needs = []
    if any(share.has_room for share in shares(state)):
        needs.append("a review")
    if state.queue.unswept() and not state.queue.in_sweep():
        needs.append("a run of the whole suite")
    return f" · waiting to share {' and '.join(needs)}" if needs else ""
