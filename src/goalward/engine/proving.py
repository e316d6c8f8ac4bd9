"""Evidence for a whole tree: the goal's base, a milestone, or the end."""

from goalward.engine.auditing import audit, new_base
from goalward.engine.checks import Target
from goalward.engine.comparing import together
from goalward.engine.context import Run
from goalward.plan.model import Check
from goalward.policy import events as on
from goalward.policy.flaky import is_inconclusive
from goalward.policy.records import Outcome, Report, Result
from goalward.policy.state import check_key
from goalward.policy.verdict import check_gaps, required_checks, result_of

AT_ONCE = 200


async def prove_base(run: Run) -> None:
    """One at a time, so that no failure here can come from a clash. The slow criteria hold nothing up.

    Each run asks again, and finds the outcomes stored unless the set-up or the branch's starting point has changed.
    """
    state = run.state
    commit, tree = await _start(run, state.tip)
    # After a failure, the user may have mended something that made the checks fail at the start too.
    mended = state.recent[-1:] == [False] or bool(state.proof and check_gaps(state, state.proof.tree))
    for final in (False, True):
        results = {}
        for criterion in state.criteria:
            if criterion.check and criterion.final == final:
                target = Target(criterion.check, commit, tree, f"{criterion.id}, at the start")
                outcome = await run.checks.outcome(target)
                if mended or outcome.run == state.run:
                    outcome = await run.checks.settled(target, None, must_pass=False)
                results[check_key(criterion.check)] = Result.of(outcome)
        if results or not state.baseline:
            run.record(on.Proved("base", tree, results))


async def _start(run: Run, commit: str) -> tuple[str, str]:
    """The commit and the tree that the goal's work sits on."""
    base = await new_base(run, commit)
    return (base, await run.git.tree_of(base)) if base else (run.state.base, run.state.base_tree)


async def prove_milestone(run: Run, commit: str, tree: str) -> None:
    slow = {criterion.check: criterion.id for criterion in run.state.criteria if criterion.check and criterion.final}
    run.record(on.Proved("milestone", tree, await _results(run, slow, commit, tree)))


async def prove_final(run: Run, commit: str, tree: str) -> None:
    if run.state.flags.push:
        from goalward.engine.publishing import push_for_probe

        await push_for_probe(run, commit)
    checks: dict[Check, str] = {}
    for kind, name, check in required_checks(run.state):
        if commit != run.state.tip or kind == "criterion" or name not in run.state.unfinished:
            checks.setdefault(check, name if kind == "criterion" else f"{name}'s check")
    results = await _results(run, checks, commit, tree)
    passing = {check: label for check, label in checks.items() if results[check_key(check)].outcome.passed}
    run.record(on.Proved("final", tree, results, tuple(await audit(run, passing, commit))))


async def check_claim(run: Run, task: str) -> None:
    state, check = run.state, run.state.check_of(task)
    target = check and Target(check, state.tip, state.tree, f"{task}'s claim", tasks=(task,))
    run.record(on.Claimed(task, not target or (await run.checks.settled(target, None, must_pass=True)).passed))


def _failure_stands(check: Check, known: Result) -> bool:
    return bool(known.failing) or not (known.outcome.passed or is_inconclusive(check, known.outcome))


async def _results(run: Run, checks: dict[Check, str], commit: str, tree: str) -> dict[str, Result]:
    state, start = run.state, await _start(run, commit)
    passed_at_landing = {
        state.check_of(task): (task,)
        for task, progress in state.tasks.items()
        if progress.work and not progress.replacements and progress.phase in ("landed", "queued")
    }

    async def result(check: Check) -> tuple[str, Result]:
        target = Target(check, commit, tree, checks[check], tasks=passed_at_landing.get(check, ()))
        known = None if run.coordinating else result_of(state, check, tree)
        if known and _failure_stands(check, known) and run.checks.known(target).runs:
            return check_key(check), known  # or asking for the verdict often enough would get a flaky check through
        earlier = result_of(state, check, state.proof.tree) if state.proof and state.proof.tree != tree else None
        if earlier and not earlier.outcome.passed and not is_inconclusive(check, earlier.outcome):
            await run.checks.repeat(target)  # or each round of replanning would be one more throw of the dice
        first = await run.checks.outcome(target)
        before = None  # what is known to have passed may be flaky now; what failed at the start needs a steady pass
        if check in passed_at_landing:
            before = Outcome(True, report=Report(dict.fromkeys(first.tests, "passed")))
        elif not first.passed or first.failing or run.checks.doubts(check):
            before = await run.checks.outcome(Target(check, *start, f"{checks[check]}, before"))
        return check_key(check), Result.of(await run.checks.settled(target, before, must_pass=True))

    ordered = list(checks)
    results: dict[str, Result] = {}
    for at in range(0, len(ordered), AT_ONCE):
        results |= await together(map(result, ordered[at : at + AT_ONCE]))
    return results
