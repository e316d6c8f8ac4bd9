"""How the opening of a goal, its settings and its runs change the state."""

from msgspec.structs import replace

from goalward.policy import events as on
from goalward.policy.branch.fold import end_merge
from goalward.policy.branch.state import Branch
from goalward.policy.calls.by_hand import agent_calls, calls_to_reassign
from goalward.policy.calls.health import forget_troubles
from goalward.policy.calls.reserve import apply_reserve
from goalward.policy.checks.fold import basis_seen
from goalward.policy.state import State
from goalward.policy.tasks.fold import revive


def opened(state: State, event: on.Opened) -> None:
    state.name = event.name
    state.checkout = event.checkout
    state.outline = event.outline
    state.issues = event.issues
    state.planning.quotes_pull_request = event.quotes_pull_request
    state.planning.users_commands = set(event.users_commands)
    state.planning.from_words = event.from_words
    state.planning.imported = event.imported
    state.planning.judged_unless_shown = event.judged_unless_shown
    state.planning.guesses = event.guesses
    state.reviews.milestone_reviewed = event.base
    state.branch = Branch(
        name=f"goalward/{event.name}",
        source=event.source_branch,
        base=event.base,
        base_tree=event.tree,
        tip=event.base,
        tree=event.tree,
        commits={event.base},
    )


def configured(state: State, event: on.Configured) -> None:
    if event.rules.setup:  # where format 1 has it
        basis_seen(state, on.BasisSeen(replace(state.checks.basis, setup=event.rules.setup)))
    state.flags = event.flags
    state.rules = event.rules
    apply_reserve(state)
    state.calls.unwanted.update(call.id for call in calls_to_reassign(state))


def run_started(state: State, event: on.RunStarted) -> None:
    state.run.number += 1
    end_merge(state)  # its command has died
    if event.checks_only:
        return
    state.run.paused = False
    state.run.stopped = ""
    state.run.stopped_for = None
    state.run.earlier_calls = state.calls.count
    state.run.obstacle = ""
    state.run.tries_machine = event.tries_machine
    tried(state, on.Tried(""))
    state.run.share = None
    errands = (call for call in state.calls.open.values() if call.purpose == "errand")
    state.calls.unwanted.update(call.id for call in errands)  # so has theirs
    _give_another_chance(state)


def _give_another_chance(state: State) -> None:
    """Forget what gave up during the last run, since the user may have put its cause right."""
    state.planning.exhausted = ""
    state.planning.replans.clear()
    state.calls.complaints.clear()
    state.checks.baseline_keys.clear()
    if state.reviews.judgement and state.reviews.judgement.decision == "abort":
        state.reviews.judgement = None
    forget_troubles(state)
    for task in list(state.failed):
        revive(state, task)


def shared(state: State, event: on.Shared) -> None:
    state.run.share = event.share


def tried(state: State, event: on.Tried) -> None:
    state.run.tried = event.stage
    state.run.lacks = event.lacks


def paused(state: State, event: on.Paused) -> None:
    state.run.paused = True


def stopped(state: State, event: on.Stopped) -> None:
    state.run.stopped = event.reason
    state.run.stopped_for = event.lack
    state.calls.unwanted.update(call.id for call in agent_calls(state))


def obstructed(state: State, event: on.Obstructed) -> None:
    state.run.obstacle = event.reason
