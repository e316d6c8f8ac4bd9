"""The sweep's step: it reads the candidates' edits from git, and `policy/gate/sweep.py` decides."""

from functools import partial

from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.engine.steps.spans import span_of
from goalward.policy.gate import sweep as policy
from goalward.policy.gate.audit import ruled_on_beside_tests


async def sweep(run: Run) -> None:
    """Record whether the slow suites come out as forecast. They begin while the last gate is still at work."""
    state = run.state
    await run.checks.decide(partial(policy.begin, state))
    entries = [replace(entry) for entry in state.queue.in_sweep()]  # copies, since the queue moves on
    checks = [duty.check for duty in policy.whole_runs(state, entries)]
    spans = []
    for some in policy.stretches(entries):
        kept = [path for entry in some for path in ruled_on_beside_tests(state, entry.task)]  # as the audit keeps them
        spans.append(await span_of(run, some[0].onto, some[-1].commit, checks, rewrites=kept))
    swept = await run.checks.decide(partial(policy.rule, state, entries, spans))
    run.goal.record_all(lambda: [swept] if state.queue.in_sweep() == entries else [])
