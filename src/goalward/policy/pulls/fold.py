"""How a pull request and its concerns change the state."""

from goalward.policy import events as on
from goalward.policy.pulls.state import PullState
from goalward.policy.state import State


def opened(state: State, event: on.PullOpened) -> None:
    if state.pull.link != event.link:
        state.pull = PullState(event.link)


def concerns_taken(state: State, event: on.ConcernsTaken) -> None:
    state.pull.rounds += 1
    state.pull.concerns |= {concern.id: concern for concern in event.concerns}


def concern_dropped(state: State, event: on.ConcernDropped) -> None:
    state.pull.concerns.pop(event.concern, None)


def replied(state: State, event: on.Replied) -> None:
    state.pull.answered.add(event.concern)
