"""How rulings on examples change the state."""

from goalward.policy import events as on
from goalward.policy.checks.state import check_key
from goalward.policy.examples.requests import needless_fixes
from goalward.policy.examples.results import named
from goalward.policy.examples.state import Strike
from goalward.policy.state import State
from goalward.policy.tasks.fold import cancelled


def reviewed(state: State, event: on.ExamplesReviewed) -> None:
    """A reviewer can strike only what it was shown. The rest of that is upheld."""
    call = event.call
    examples = state.examples
    struck = named(state, list(event.struck))
    upheld = []
    for example in named(state, call.subject.split()):
        if example in struck:
            examples.struck[check_key(example.check)] = Strike(call.owner or call.choice.agent)
        else:
            upheld.append(check_key(example.check))
    examples.upheld = tuple(upheld)
    examples.reviewed_tree = call.tree
    examples.assigned = False
    for task in examples.fix_tasks:
        cancelled(state, on.Cancelled(task, "its examples were reviewed again"))


def struck(state: State, event: on.ExampleStruck) -> None:
    for example in named(state, [event.example]):
        state.examples.struck[check_key(example.check)] = Strike("the user", event.reason)
    for cancellation in needless_fixes(state):
        cancelled(state, cancellation)
