"""The brief of the reviewer who rules on hidden examples. It is the only one that holds their text."""

from goalward.agents.briefs.facts import Surroundings, about_call
from goalward.agents.briefs.standing import tasks_in_full
from goalward.agents.briefs.templates import render
from goalward.policy.examples import results
from goalward.policy.records import Call
from goalward.policy.redaction import redacted
from goalward.policy.state import State


def examples_review(state: State, call: Call, around: Surroundings) -> str:
    """Shows the examples that the call names, with their output. Other hidden checks stay hidden."""
    failures = []
    for example in results.named(state, call.subject.split()):
        if result := results.result_on(state, example, call.tree):
            failures.append((example, result.outcome))
    shown = redacted(state)
    return render("review_examples", **about_call(shown, call, around), tasks=tasks_in_full(shown), failures=failures)
