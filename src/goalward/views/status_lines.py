"""What every view of a goal shows: how far it is, and what is going on."""

import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from goalward.errors import UserError
from goalward.policy.by_hand import is_by_hand
from goalward.policy.records import Call
from goalward.policy.state import State
from goalward.system.goals import Goal
from goalward.text import count, duration
from goalward.views.narration import doing
from goalward.views.style import bar, brief, capped, clock, listed, money, on_node
from goalward.views.summary import elapsed

if TYPE_CHECKING:
    from goalward.system.secrets import Mask
    from goalward.system.settings import Settings


def tally(state: State) -> str:
    """The bar, and the tasks by state."""
    phases = Counter(progress.phase for progress in state.tasks.values())
    total = len(state.current.tasks) - phases["cancelled"]
    others = (f", {phases[phase]:,} {phase}" for phase in ("failed", "blocked", "cancelled") if phases[phase])
    return f"{bar(phases['landed'], total)}  {phases['landed']:,} of {count(total, 'task')} landed{''.join(others)}"


def spending(state: State, running: bool, left: float | None = None) -> str:
    parts = [duration(elapsed(state, running))] + ([f"about {duration(left)} left"] if left and running else [])
    return " · ".join([*parts, f"cost {money(state.spent)}"] if state.spent.calls else parts)


def resting(state: State) -> list[str]:
    return [
        f"‖ {agent} rests until {clock(health.until)}: {brief(health.reason)}"
        for agent, health in list(state.health.items())
        if health.until > time.time()
    ]


def settings_of(goal: Goal) -> "Settings":
    """A mistake in the settings is for `run` to name: it must not keep anybody from looking."""
    from goalward.system.settings import Settings, load_settings

    try:
        return load_settings(goal.repo.root)
    except UserError:
        return Settings()


def mask_of(goal: Goal) -> "Mask":
    return goal.mask


def protocol_of(settings: "Settings", agent: str) -> str:
    return settings.agents[agent].protocol if agent in settings.agents else ""


def activity_of(goal: Goal, settings: "Settings", call: Call) -> str:
    """The last thing that its agent did."""
    from goalward.agents.transcript import current_activity

    if is_by_hand(call):
        return ""
    agent = call.choice.agent
    return current_activity(agent, protocol_of(settings, agent), goal.job_folder(call.id))


def _who(goal: Goal, call: Call) -> str:
    """Who is making the call, where, and for how long."""
    if is_by_hand(call):
        return f"taken by {brief(call.owner, 30)}" if call.owner else "left to you"
    place = goal.state.places.get(call.id)
    who = call.choice.agent + on_node(place.node if place else "")
    with suppress(OSError):
        who += f" {duration(max(time.time() - (goal.job_folder(call.id) / 'prompt.md').stat().st_mtime, 0))}"
    return who


def under_way(goal: Goal, settings: "Settings", most: int = 8) -> list[str]:
    """A line for each agent at work, the checks, the landing queue and each resting agent."""
    state, lines = goal.state, list[str]()
    for call in list(state.calls.values()):
        details = (_who(goal, call), activity_of(goal, settings, call)) if len(lines) <= most else ()
        lines.append(" · ".join(filter(None, (f"▶ {call.task and call.task + ' '}{doing(call)}", *details))))
    lines = capped(lines, most)
    if checks := [check.label + on_node(check.node) for check in list(state.checks.values())]:
        lines.append(f"◆ checking: {listed(checks, 4, '; ')}")
    if queue := [entry.task for entry in list(state.queue)]:
        lines.append(f"◆ landing queue: {listed(queue, 8)}")
    return lines + resting(state)
