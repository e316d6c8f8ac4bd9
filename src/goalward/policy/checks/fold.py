"""How checks and proofs change the state."""

from msgspec.structs import replace

from goalward.policy import events as on
from goalward.policy.checks.basis import changed_settings
from goalward.policy.checks.state import Load
from goalward.policy.queue.fold import unstack
from goalward.policy.reviews import findings
from goalward.policy.reviews.fold import drop_needless_fixes
from goalward.policy.state import State

QUICK = 0.25  # seconds; a check this short is all start-up, and more of them at once would gain nothing


def basis_seen(state: State, event: on.BasisSeen) -> None:
    """Void the evidence if the settings that it rests on have changed."""
    if changed_settings(state.checks.basis, event.basis):
        state.checks.proof = None
        state.checks.baseline_keys.clear()
        unstack(state, 0)
    state.checks.basis = event.basis


def started(state: State, event: on.CheckStarted) -> None:
    state.checks.running[event.job] = event


def ended(state: State, event: on.CheckEnded) -> None:
    state.checks.running.pop(event.job, None)
    if event.evidence:
        state.checks.loads[event.kind] = _load_after(state.checks.loads.get(event.kind), event)


def _load_after(known: Load | None, event: on.CheckEnded) -> Load:
    """What to expect of this kind of check from now on."""
    is_quick = event.seconds < QUICK
    seen = Load(1 if is_quick else event.cpu / event.seconds, event.memory)
    if not known:
        return seen
    if not event.kind:  # these differ from each other, so a running mean is the best guess
        return Load((3 * known.cores + seen.cores) / 4, (3 * known.memory + seen.memory) // 4)
    # A busy machine makes a criterion look light, so its heaviest run is believed.
    cores = known.cores if is_quick else max(known.cores, seen.cores)
    return Load(cores, max(known.memory, seen.memory))


def proved(state: State, event: on.Proved) -> None:
    match event.stage:
        case "base":
            _take_baseline(state, event)
        case "milestone":
            _take_checkpoint(state, event)
        case "final":
            state.checks.proof = event
            state.checks.proof_run = state.run.number
            findings.take(state, event.findings, "proof", event.tree)
            drop_needless_fixes(state)


def _take_baseline(state: State, event: on.Proved) -> None:
    checks = state.checks
    earlier = checks.baseline.results if checks.baseline else {}
    checks.baseline = replace(event, results=earlier | event.results)
    checks.baseline_keys.update(event.results)
    if state.branch.tree == event.tree:
        state.queue.green = all(result.outcome.passed for result in event.results.values())


def _take_checkpoint(state: State, event: on.Proved) -> None:
    """A slow criterion that has begun to fail is worth a planner's look at once."""
    state.checks.checkpoint = event
    at_the_start = state.checks.baseline.results if state.checks.baseline else {}
    for key, now in event.results.items():
        if key in at_the_start and at_the_start[key].outcome.passed and not now.outcome.passed:
            state.planning.landings_unplanned = len(state.tasks) + state.rules.review_every
