"""What an agent's failures say about when, and how much, to use it.

Health is kept for each agent, and for each of its models that has failed by itself. A choice needs both to be well.
"""

from goalward.policy.calls.state import Health
from goalward.policy.records import Call, Choice, Failure
from goalward.policy.state import State

# Seconds of rest where the provider names no time. They double with each rest in a row.
FIRST_REST = 60
FIRST_REST_OF_OUTAGE = 10  # most are over in moments, and asking again costs nothing
LONGEST_REST = 45 * 60
LONGEST_REST_OF_OUTAGE = 10 * 60
REST_BEFORE_LAST_TRY = 3  # time for a renewed login to arrive, or for a glitch to pass
LONGEST_LIMIT = 32 * 86400  # a monthly quota; a later time is a misprint
LIMITS_THAT_HALVE = 3  # so many rate limits within the window halve the agent's calls at once
WINDOW = 600  # seconds
CRASHES_THAT_DEMOTE = 2
FALSE_STARTS_THAT_TAKE_OUT = 2
WELL = Health()


def is_providers_fault(failure: Failure) -> bool:
    """Whether the failure is the provider's or the CLI's, and so costs the task nothing."""
    return failure.kind in ("limit", "quota", "outage", "login") or is_false_start(failure)


def is_false_start(failure: Failure) -> bool:
    """Whether the CLI gave up before its model had done anything, as it does over a mistyped model name."""
    return failure.kind == "crash" and failure.idle


def model_key(choice: Choice) -> str:
    """The key of a model's health: `claude:opus`, or `claude:` for the model that the CLI chooses."""
    return f"{choice.agent}:{choice.model}"


def key_for(choice: Choice, failure: Failure) -> str:
    """The key of the health that a failure bears on."""
    if failure.of_model or is_false_start(failure):
        return model_key(choice)
    return choice.agent


def name_of(key: str) -> str:
    """What the user calls the agent or the model that has this key."""
    return key.removesuffix(":")


def of_agent(state: State, choice: Choice) -> Health:
    return state.calls.health.get(choice.agent, WELL)


def of_model(state: State, choice: Choice) -> Health:
    return state.calls.health.get(model_key(choice), WELL)


def observe(state: State, call: Call, failure: Failure | None) -> None:
    """Update the health of an agent and its model with how a call ended."""
    now = state.run.updated_at
    if not failure:
        for key in state.calls.health.keys() & {call.choice.agent, model_key(call.choice)}:
            _succeeded(state.calls.health[key], now, state.rules.jobs)
        return
    health = state.calls.health.setdefault(key_for(call.choice, failure), Health())
    match failure.kind:
        case "crash" if failure.idle:
            _started_falsely(state, health, call, failure)
        case "crash":
            _crashed(health, now)
        case "login":
            _was_refused(state, health, call, failure)
        case "outage":
            _met_outage(health, failure, now)
        case "limit" | "quota":
            _met_limit(health, failure, now, state.rules.jobs)


def _succeeded(health: Health, now: float, jobs: int) -> None:
    """Forget the agent's troubles and, once its limits have eased, allow it one more call at a time."""
    health.crashes = 0
    health.false_starts = 0
    health.rests = 0
    health.shunned_until = 0
    health.was_refused = False
    was_limited_lately = any(at > now - WINDOW / 2 for at in health.limits)
    if health.cap and not was_limited_lately:
        health.cap = health.cap + 1 if health.cap < jobs else None


def _crashed(health: Health, now: float) -> None:
    health.crashes += 1
    health.shunned_until = 0
    if health.crashes >= CRASHES_THAT_DEMOTE:
        health.shunned_until = now + _rest_length(health.crashes - CRASHES_THAT_DEMOTE)


def _started_falsely(state: State, health: Health, call: Call, failure: Failure) -> None:
    if call.session:  # the session may be to blame, and the next call starts a new one
        return
    health.reason = failure.message
    if call.id in health.racers:
        return
    health.false_starts += 1
    if health.false_starts < FALSE_STARTS_THAT_TAKE_OUT:
        _give_last_try(state, health)


def _was_refused(state: State, health: Health, call: Call, failure: Failure) -> None:
    health.reason = failure.message
    if call.id in health.racers:
        return
    if health.was_refused:
        health.logged_out = True
        return
    health.was_refused = True
    _give_last_try(state, health)


def _give_last_try(state: State, health: Health) -> None:
    """Rest for a moment, and let only a call that begins after that take the agent out.

    Calls that are under way together meet one trouble, not several: they redeem the same token, or hit the same glitch.
    """
    health.racers = tuple(state.calls.open)
    health.until = max(health.until, state.run.updated_at + REST_BEFORE_LAST_TRY)


def _met_outage(health: Health, failure: Failure, now: float) -> None:
    usual = _rest_length(health.rests, FIRST_REST_OF_OUTAGE, LONGEST_REST_OF_OUTAGE)
    _rest(health, failure, now, usual)


def _met_limit(health: Health, failure: Failure, now: float, jobs: int) -> None:
    """Rest the agent and, after several limits, give it fewer calls at once."""
    health.limits = tuple(at for at in health.limits if at > now - WINDOW)
    if health.until <= now:
        health.limits += (now,)
    _rest(health, failure, now, _rest_length(health.rests))
    if len(health.limits) >= LIMITS_THAT_HALVE:
        health.cap = max(1, (health.cap or jobs) // 2)
        health.limits = (now,)


def _rest(health: Health, failure: Failure, now: float, usual: float) -> None:
    """Rest the agent for as long as its provider says, or else for the `usual` seconds."""
    if health.until <= now:  # calls that were in flight together met one trouble, not several
        health.until = now if failure.until else now + usual
        health.rests += 1
    named_time = min(failure.until or 0, now + LONGEST_LIMIT)
    health.until = max(health.until, named_time, now + 1)
    health.reason = failure.message


def _rest_length(earlier_rests: int, first: int = FIRST_REST, longest: int = LONGEST_REST) -> float:
    return min(first << min(earlier_rests, 10), longest)


def forget_troubles(state: State) -> None:
    """Give every agent another chance, since the user may have put it right. Rests go on."""
    for health in state.calls.health.values():
        health.logged_out = False
        health.was_refused = False
        health.false_starts = 0
        health.crashes = 0
        health.shunned_until = 0


def usable(state: State, choice: Choice) -> bool:
    """Whether the agent can work with this model, now or after a rest."""
    return not of_agent(state, choice).logged_out and not is_taken_out(state, choice)


def is_taken_out(state: State, choice: Choice) -> bool:
    return of_model(state, choice).false_starts >= FALSE_STARTS_THAT_TAKE_OUT


def is_resting(state: State, choice: Choice, now: float) -> bool:
    agent = of_agent(state, choice)
    return max(agent.until, agent.reserved_until, of_model(state, choice).until) > now


def is_crashing(state: State, agent: str) -> bool:
    return state.calls.health.get(agent, WELL).crashes >= CRASHES_THAT_DEMOTE


def returns(state: State, now: float) -> list[float]:
    """The times, still to come, at which an agent can be called again."""
    times = [at for health in state.calls.health.values() for at in ends_of_rests(health)]
    return sorted(at for at in times if at > now)


def ends_of_rests(health: Health) -> tuple[float, ...]:
    return health.until, health.shunned_until, health.reserved_until
