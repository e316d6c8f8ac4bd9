"""The steps that gather evidence for a whole tree. `policy/checks/proof.py` says which runs they need."""

import asyncio
from functools import partial

from goalward.engine.context import Run
from goalward.engine.finders.placeholders import placeholders_at_the_end
from goalward.engine.steps.audit import audit, begin_audit, new_base
from goalward.engine.steps.push import push_for_probe
from goalward.policy.checks import proof
from goalward.policy.checks.proof import Proof, Revision
from goalward.policy.checks.state import check_key
from goalward.policy.events import Proved
from goalward.policy.examples.results import checks_to_run


async def prove_base(run: Run) -> None:
    """Record how the criteria stand before any work. The quick ones come first, since the gates wait for them.

    Each run asks again, and finds the outcomes stored unless the set-up or the branch's starting point has changed.
    """
    state = run.state
    start = await _start(run, state.branch.tip)
    run.checks.borrow(proof.lendable_runs(state, start))
    for slow in (False, True):
        proved = await run.checks.decide(partial(proof.baseline, state, start, slow))
        if proved.results or not state.checks.baseline:
            run.record(proved)
    run.checks.lend_for_the_night(proof.lendable_runs(state, start))


async def prove_milestone(run: Run, commit: str, tree: str) -> None:
    """Record how the slow criteria stand at a milestone."""
    wanted = Proof(proof.milestone_checks(run.state), await _start(run, commit), Revision(commit, tree))
    results = await run.checks.decide(partial(proof.results, run.state, wanted))
    run.record(Proved("milestone", tree, results))


async def prove_final(run: Run, commit: str, tree: str) -> None:
    """Record every result that the verdict needs, and what the audit of the whole goal finds."""
    await push_for_probe(run, commit)
    labels = proof.final_checks(run.state, commit)
    with_examples = checks_to_run(run.state) | labels  # the audit leaves those out: only a reviewer speaks of them
    wanted = Proof(
        with_examples, await _start(run, commit), Revision(commit, tree), keeps_failures=not run.coordinating
    )
    proving = run.checks.decide(partial(proof.results, run.state, wanted))
    results, _ = await asyncio.gather(proving, begin_audit(run, labels, commit))
    run.checks.lend(proof.lendable_runs(run.state, wanted.end))
    passing = {check: label for check, label in labels.items() if results[check_key(check)].outcome.passed}
    findings = await audit(run, passing, commit)
    findings += await placeholders_at_the_end(run, wanted.start.commit, commit)
    run.record(Proved("final", tree, results, tuple(findings)))


async def check_claim(run: Run, task: str) -> None:
    """Record whether a task that the plan marks as done really is."""
    run.record(await run.checks.decide(partial(proof.claim, run.state, task)))


async def _start(run: Run, commit: str) -> Revision:
    """What the goal's work sits on."""
    if base := await new_base(run, commit):
        return Revision(base, await run.git.tree_of(base))
    return Revision(run.state.branch.base, run.state.branch.base_tree)
