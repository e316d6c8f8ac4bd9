"""How the start and the end of an agent call change the state."""

from msgspec.structs import replace

from goalward.policy import events as on
from goalward.policy.calls import health, prices
from goalward.policy.calls.state import ASSUMED_PRICE_IN, ASSUMED_PRICE_OUT, Complaint, Health, Spending
from goalward.policy.records import Call
from goalward.policy.reviews import milestones
from goalward.policy.state import State
from goalward.policy.tasks.fold import build_ended, build_started


def started(state: State, event: on.CallStarted) -> None:
    state.calls.open[event.call.id] = event.call
    state.calls.count += 1
    if event.call.purpose == "build":
        build_started(state, event.call)
    elif event.call.purpose == "milestone":
        milestones.review_started(state, event.call)


def taken(state: State, event: on.CallTaken) -> None:
    if call := state.calls.open.get(event.call):
        state.calls.open[call.id] = replace(call, owner=event.owner)


def released(state: State, event: on.CallReleased) -> None:
    if event.call in state.calls.open:
        state.calls.unwanted.add(event.call)


def placed(state: State, event: on.CallPlaced) -> None:
    if event.call in state.calls.open:
        state.calls.places[event.call] = event


def rest_learnt(state: State, event: on.RestLearnt) -> None:
    resting = state.calls.health.setdefault(event.key, Health())
    resting.until = event.until
    resting.reason = event.reason


def tool_refused(state: State, event: on.ToolRefused) -> None:
    state.calls.refused_tools[event.tool] = event.advice


def ended(state: State, event: on.CallEnded) -> None:
    calls = state.calls
    call = calls.open.pop(event.call, None)
    if not call:
        return
    calls.places.pop(call.id, None)
    was_wanted = call.id not in calls.unwanted
    calls.unwanted.discard(call.id)
    for total in _totals_for(state, call):
        _add_to(total, event)
    health.observe(state, call, event.failure)
    if call.purpose != "build":
        _note_complaint(state, call, event, was_wanted)
    elif call.task in state.tasks:
        build_ended(state, call, event, was_wanted)


def _note_complaint(state: State, call: Call, event: on.CallEnded, was_wanted: bool) -> None:
    """Count a call that should have brought a reply and did not, unless we or the provider ended it."""
    failure = event.failure
    is_own_failure = failure and was_wanted and not health.is_providers_fault(failure)
    if not event.unusable and not is_own_failure:
        return
    why = failure.message if failure else event.unusable
    for key, task in zip(call.keys, call.tasks or ("",), strict=True):
        complaint = Complaint(call.purpose, task, call.tree, call.choice.agent, why)
        state.calls.complaints.setdefault(key, []).append(complaint)


def _totals_for(state: State, call: Call) -> list[Spending]:
    calls = state.calls
    totals = [
        calls.spent,
        calls.spent_by_role.setdefault(call.role, Spending()),
        calls.spent_by_agent.setdefault(call.choice.agent, Spending()),
    ]
    if call.task in state.tasks:
        totals.append(state.tasks[call.task].spent)
    return totals


def _add_to(total: Spending, event: on.CallEnded) -> None:
    tokens_in = event.usage.tokens_in or 0
    tokens_out = event.usage.tokens_out or 0
    total.calls += 1
    total.seconds += event.seconds
    total.tokens += tokens_in + tokens_out
    total.cached_tokens += event.usage.cached or 0
    if event.usage.cost is None:
        total.unpriced += 1
        total.assumed_cost += prices.dollars(event.usage, ASSUMED_PRICE_IN, ASSUMED_PRICE_OUT)
    else:
        total.cost += event.usage.cost
