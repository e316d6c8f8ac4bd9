"""A person as an agent: the calls that are left to the user, or to the agent that they are talking to (their *host*).

Such a call has no job. It waits until somebody takes it with `task take`, and ends with `task submit`.
"""

from collections.abc import Iterable, Iterator, Sequence

from goalward.policy.calls.health import is_crashing, usable
from goalward.policy.events import CallEnded
from goalward.policy.records import Call, Choice, Failure, Role
from goalward.policy.state import State

HOST = "host"  # the agent's name in `--agent`, in `[roles]` and in the journal
PERSON = Choice(HOST)
CLOSING = "closing review"  # in `Rules.roles`: who makes the final reviews and the judgement in a person's place


def is_person(agent: str) -> bool:
    return agent == HOST


def is_by_hand(call: Call) -> bool:
    return is_person(call.choice.agent)


def calls_by_hand(state: State) -> list[Call]:
    """The open calls that are left to a person, whether or not one has taken them."""
    return [call for call in state.calls.open.values() if is_by_hand(call)]


def agent_calls(state: State) -> list[Call]:
    """The open calls for which we start a process."""
    return [call for call in state.calls.open.values() if not is_by_hand(call)]


def has_jobs(state: State) -> bool:
    """Whether the journal tells of a check or an agent that has not ended."""
    return bool(state.checks.running or agent_calls(state))


def agents_among(choices: Iterable[Choice]) -> tuple[Choice, ...]:
    return tuple(choice for choice in choices if not is_person(choice.agent))


def includes_person(choices: Iterable[Choice]) -> bool:
    return any(is_person(choice.agent) for choice in choices)


def name_to_take(call: Call) -> str:
    """What `task take` and `task submit` call it: a builder's task, or else the call's id."""
    return call.task if call.purpose == "build" else call.id


def calls_to_reassign(state: State) -> Iterator[Call]:
    """The calls that nobody has taken yet, of roles that the rules now give only to agents."""
    for call in calls_by_hand(state):
        if not call.owner and not includes_person(state.rules.roles.get(call.role, ())):
            yield call


def end_unwanted_calls(state: State) -> Iterator[CallEnded]:
    """End a person's calls that are no longer needed, since they have no job whose end would do that.

    A task that is in somebody's hands is waited for, so that their work is kept.
    """
    for name in sorted(state.calls.unwanted):
        call = state.calls.open[name]
        is_being_built = call.owner and call.purpose == "build" and call.task in state.unfinished
        if is_by_hand(call) and not is_being_built:
            yield CallEnded(call.id, failure=Failure("interrupted", "it is no longer needed"))


def closing_choices(state: State, role: Role, failed: Sequence[str], is_last_try: bool) -> tuple[Choice, ...]:
    """Who may make a final review or the judgement. `failed` are the agents that gave no usable reply to it.

    A person's name is taken on trust, so a builder could come back under another. Where a person builds, these calls
    therefore go to an agent that we start, and to a person only if no agent works.
    """
    listed = state.rules.roles.get(role, ())
    if not includes_person(listed) or not _a_person_builds(state):
        return listed
    agents = agents_among((*listed, *state.rules.roles.get(CLOSING, ())))
    working = [choice for choice in agents if usable(state, choice) and not is_crashing(state, choice.agent)]
    if is_last_try:
        working = [choice for choice in working if choice.agent not in failed]
    return tuple(working) or (PERSON,)


def _a_person_builds(state: State) -> bool:
    if includes_person(state.rules.roles.get("build", ())):
        return True
    return any(is_person(progress.agent) for progress in state.tasks.values())
