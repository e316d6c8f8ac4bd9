"""The gate: one batch of candidates, checked on top of everything ahead of it."""

import asyncio
from functools import partial

from msgspec.structs import replace

from goalward.engine.checks import Target
from goalward.engine.comparing import span_of, together
from goalward.engine.context import Run
from goalward.plan.model import Check, Task
from goalward.policy import events as on
from goalward.policy import rulings
from goalward.policy.comparison import Comparison
from goalward.policy.duties import Duty
from goalward.policy.duties import duties as duties_of
from goalward.policy.records import Refusal
from goalward.policy.rulings import Blame
from goalward.policy.scope import scope_of
from goalward.policy.span import Span
from goalward.policy.span import compare as compare_by
from goalward.policy.state import Entry


async def gate(run: Run, top: str) -> None:
    state = run.state
    if not (batch := [replace(entry) for entry in state.queue if entry.gate == top]):
        return
    tasks = [state.specs[entry.task] for entry in batch]
    duties = duties_of(state, batch)
    rewrites = [pattern for task in tasks for pattern in task.rewrites]
    names = [task.id for task in tasks]
    listed = [pattern for name in names for pattern in scope_of(state, name).listed]
    checks = [duty.check for duty in duties]
    span = await span_of(run, batch[0].onto, top, checks, tasks=names, rewrites=rewrites, listed=listed)
    span = replace(span, change=rulings.describe(state, batch, span.change), tasks=tuple(task.id for task in tasks))
    event = await _rule(run, span, batch, tasks, duties)

    def unless_overtaken() -> list[on.Event]:
        still_there = [entry.task for entry in state.queue if entry.gate == top]
        return [event] if still_there == [task.id for task in tasks] else []

    run.goal.record_all(unless_overtaken)


async def _rule(run: Run, span: Span, batch: list[Entry], tasks: list[Task], duties: list[Duty]) -> on.Event:
    state, checks = run.state, run.checks
    one_unit = len(batch) == 1 or bool(tasks[0].group)
    spans = {duty: replace(span, tasks=duty.owners or span.tasks) for duty in duties}

    def fault(blame: Blame) -> on.Event:
        if not one_unit:
            return on.GateSplit(span.commit)
        refusal = rulings.with_hints(state, blame.task, blame.refusal)
        return on.Faulted(blame.task, state.work_of(blame.task).commit, span.parent, refusal)

    async def compare(sure: bool) -> list[Comparison]:
        decisions = (
            partial(compare_by, spans[d], d.check, d.label, sure=sure, must_pass=bool(d.owners)) for d in duties
        )
        return await together(map(checks.decide, decisions))

    for task in tasks:
        if not state.work_of(task.id).paths and (refusal := await _idle(run, span, task)):
            return fault(Blame(task.id, refusal))
    own = [duty for duty in duties if duty.owners]
    firsts = asyncio.ensure_future(together(checks.outcome(spans[d].after(d.check, d.label)) for d in own))
    everything = asyncio.ensure_future(compare(sure=False))
    try:
        # A task's own check is the quickest and the likeliest to fail, and then the others need not finish.
        outcomes = zip(own, await firsts, strict=True)
        failed = [duty for duty, first in outcomes if not first.passed or checks.doubts(duty.check)]
        comparisons = [] if failed else await everything
    finally:
        firsts.cancel()
        everything.cancel()
    if failed and not one_unit:
        return on.GateSplit(span.commit)
    objections = [objection for one in comparisons if not one.after.passed for objection in one.objections]
    if not all(first.passed for first in firsts.result()) or any(each.kind != "question" for each in objections):
        run.record(on.GateDoubted(span.commit))
    if failed or any(one.objections or not one.after.passed or one.before.flaky for one in comparisons):
        # A failure may be due to those ahead, or may go away when their own is run again.
        await run.changed.until(lambda: rulings.ahead_is_ruled(state, batch[0].task))
        for duty in failed:
            before = await checks.retaken(span.before(duty.check, duty.label))
            outcome = await checks.settled(spans[duty].after(duty.check, duty.label), before, must_pass=True)
            if not outcome.passed:
                return fault(rulings.own_failure(duty, before, outcome))
        comparisons = await compare(sure=one_unit)
    ruling = rulings.rule(state, batch, span.change, dict(zip(duties, comparisons, strict=True)))
    return fault(ruling) if isinstance(ruling, Blame) else ruling


async def _idle(run: Run, span: Span, task: Task) -> Refusal | None:
    """An attempt that changed nothing is progress only if what it was for has come about since the goal began."""
    state = run.state
    checks: list[Check] = [c.check for c in state.criteria if c.check and c.id in task.covers]
    if own := state.check_of(task.id):
        checks = [own]
    elif rulings.may_change_nothing(state, task):
        return None
    for check in checks:
        then = Target(check, state.base, state.base_tree, f"{task.id}, at the start")
        before, now = await together([run.checks.retaken(then), run.checks.outcome(span.after(check, task.id))])
        if (own and not now.passed) or (now.passed and not before.passed):
            return None  # a failing check of its own has more to tell the builder
    return Refusal("check", "changed nothing", "The attempt left the files as they were, so the task is not done.")
