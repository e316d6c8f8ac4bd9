"""What an agent's failures say about when, and how much, to use it."""

from goalward.policy.calls.state import Health
from goalward.policy.records import Failure
from goalward.policy.state import State

FIRST_REST = 60  # seconds, where the provider names no time; it doubles with each rest in a row
LONGEST_REST = 45 * 60
LONGEST_LIMIT = 32 * 86400  # a monthly quota; a later time is a misprint
LIMITS_THAT_HALVE = 3  # so many rate limits within the window halve the agent's calls at once
WINDOW = 600  # seconds
CRASHES_THAT_DEMOTE = 2
WELL = Health()


def is_providers_fault(failure: Failure) -> bool:
    """Whether the failure is the provider's, and so costs the task nothing."""
    return failure.kind in ("limit", "quota", "login")


def observe(state: State, agent: str, failure: Failure | None) -> None:
    """Update an agent's health with how one of its calls ended."""
    health = state.calls.health.setdefault(agent, Health())
    now = state.run.updated_at
    health.limits = tuple(at for at in health.limits if at > now - WINDOW)
    if not failure:
        _succeeded(health, now, state.rules.jobs)
    elif failure.kind == "crash":
        _crashed(health, now)
    elif failure.kind == "login":
        health.logged_out = True
        health.reason = failure.message
    elif is_providers_fault(failure):
        _met_limit(health, failure, now, state.rules.jobs)


def _succeeded(health: Health, now: float, jobs: int) -> None:
    """Forget the agent's troubles and, once its limits have eased, allow it one more call at a time."""
    health.crashes = 0
    health.rests = 0
    health.shunned_until = 0
    was_limited_lately = any(at > now - WINDOW / 2 for at in health.limits)
    if health.cap and not was_limited_lately:
        health.cap = health.cap + 1 if health.cap < jobs else None


def _crashed(health: Health, now: float) -> None:
    health.crashes += 1
    health.shunned_until = 0
    if health.crashes >= CRASHES_THAT_DEMOTE:
        health.shunned_until = now + _rest_length(health.crashes - CRASHES_THAT_DEMOTE)


def _met_limit(health: Health, failure: Failure, now: float, jobs: int) -> None:
    """Rest the agent for as long as its provider says, or else for longer each time."""
    if health.until <= now:  # calls that were in flight together met one limit, not several
        health.until = now if failure.until else now + _rest_length(health.rests)
        health.rests += 1
        health.limits += (now,)
    named_time = min(failure.until or 0, now + LONGEST_LIMIT)
    health.until = max(health.until, named_time, now + 1)
    health.reason = failure.message
    if len(health.limits) >= LIMITS_THAT_HALVE:
        health.cap = max(1, (health.cap or jobs) // 2)
        health.limits = (now,)


def _rest_length(earlier_rests: int) -> float:
    return min(FIRST_REST << min(earlier_rests, 10), LONGEST_REST)


def usable(state: State, agent: str) -> bool:
    """Whether the agent can work, now or after a rest."""
    return not state.calls.health.get(agent, WELL).logged_out


def is_crashing(state: State, agent: str) -> bool:
    return state.calls.health.get(agent, WELL).crashes >= CRASHES_THAT_DEMOTE


def returns(state: State, now: float) -> list[float]:
    """The times, still to come, at which an agent can be called again."""
    times = [at for health in state.calls.health.values() for at in (health.until, health.shunned_until)]
    return sorted(at for at in times if at > now)


def resting(state: State, now: float) -> dict[str, Health]:
    """The agents that wait for a limit to end."""
    return {agent: health for agent, health in state.calls.health.items() if health.until > now}
