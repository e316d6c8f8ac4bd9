"""Which agent takes a call."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from goalward.policy.calls.by_hand import closing_choices
from goalward.policy.calls.health import is_crashing, is_resting, of_agent, of_model, usable
from goalward.policy.events import CallStarted
from goalward.policy.records import Call, Candidate, Choice, Purpose, Role
from goalward.policy.state import State

TRIES = 3  # for a usable reply from a planner, a reviewer or a judge
FAILURES_THAT_ESCALATE = 2


def choices(state: State, role: Role, task: str = "") -> tuple[Choice, ...]:
    """The agents for a role, in order of preference.

    A task for which the user names an agent has no other while that one works. A planner's choice only comes first.
    """
    listed = state.rules.roles.get(role, ())
    if role != "build" or not task or not state.specs[task].agent:
        return listed
    name, *model_and_effort = state.specs[task].agent.split(":", 2)
    own = Choice(name, *model_and_effort)
    if not model_and_effort:
        own = next((choice for choice in listed if choice.agent == name), own)
    if state.tasks[task].forked_from == name:  # no other has the conversation
        return (own,)
    spec = state.specs[task]
    if state.planning.chosen_agents.get(spec.title) == spec.agent:
        return tuple(sorted(listed, key=lambda choice: choice.agent != name))
    if usable(state, own):
        return (own,)
    return (own, *listed)


def choose(state: State, options: tuple[Choice, ...], now: float, avoid: Collection[str] = ()) -> Choice | None:
    """The user's first preference that can work now. Those to avoid, and those that keep crashing, come last."""
    candidates = [choice for choice in options if usable(state, choice)]
    candidates.sort(key=lambda choice: (is_crashing(state, choice.agent), choice.agent in avoid))
    all_are_crashing = all(is_crashing(state, choice.agent) for choice in candidates)
    for choice in candidates:
        is_shunned = of_agent(state, choice).shunned_until > now and not all_are_crashing
        if not is_resting(state, choice, now) and not is_shunned and _has_room(state, choice):
            return choice
    return None


def _has_room(state: State, choice: Choice) -> bool:
    """Whether the agent and its model may have one more call, by the settings and by their recent rate limits."""
    model_cap = of_model(state, choice).cap
    agent_caps = [cap for cap in (of_agent(state, choice).cap, state.rules.caps.get(choice.agent)) if cap]
    if not model_cap and not agent_caps:
        return True
    models = [call.choice.model for call in state.calls.open.values() if call.choice.agent == choice.agent]
    if model_cap and models.count(choice.model) >= model_cap:
        return False
    return all(len(models) < cap for cap in agent_caps)


def choose_builder(state: State, task: str, now: float) -> Choice | None:
    """The task's next builder. A task that keeps failing goes to another vendor or else to a stronger model."""
    progress = state.tasks[task]
    outdone = progress.failed_agents if progress.strikes >= FAILURES_THAT_ESCALATE else ()
    choice = choose(state, choices(state, "build", task), now, outdone + progress.crashed)
    if choice and choice.agent in outdone:
        stronger = state.rules.stronger.get(choice.agent, choice)
        return choose(state, (stronger,), now) or choice
    return choice


def call_id(state: State, role: Role, about: str) -> str:
    """The next call's id, which is safe as the name of a folder and of a ref."""
    slug = re.sub("[^A-Za-z0-9]+", "-", about)[:40]
    return f"{state.calls.count + 1:04}-{role}-{slug}".rstrip("-")


def ask(
    state: State,
    now: float,
    role: Role,
    purpose: Purpose,
    at: tuple[str, str],
    *,
    task: str = "",
    subject: str = "",
    since: str = "",
    avoid: Collection[str] = (),
    reads: tuple[Candidate, ...] = (),
    closes: bool = False,
) -> CallStarted | None:
    """Start a call that needs a reply, unless it is under way, has been given up, or no agent is free."""
    wanted = Call("", role, purpose, Choice(""), *at, task, subject, since, reads=reads, closes=closes)
    complaints = state.calls.complaints_about(wanted)
    is_under_way = any(call.role == role and call.key == wanted.key for call in state.calls.open.values())
    if is_under_way or len(complaints) >= TRIES:
        return None
    tried = [complaint.agent for complaint in complaints]
    if closes or purpose in ("final", "examples", "judge"):
        options = closing_choices(state, role, tried, is_last_try=len(tried) == TRIES - 1)
    else:
        options = choices(state, role)
    choice = choose(state, options, now, tried or avoid)
    if not choice:
        return None
    about = subject if purpose in ("final", "area") else purpose
    name = call_id(state, role, "-".join(wanted.tasks) or about)
    return CallStarted(replace(wanted, id=name, choice=choice))


def gave_up(state: State, purpose: Purpose, task: str = "", subject: str = "") -> str:
    """Why no usable reply came, once every try is spent."""
    key = Call("", "plan", purpose, Choice(""), "", state.branch.tree, task, subject).key
    complaints = state.calls.complaints.get(key, [])
    if len(complaints) < TRIES:
        return ""
    return f"{complaints[-1].agent}: {complaints[-1].why}"
