"""The gate: one batch of candidates, checked on top of everything ahead of it."""

import asyncio

from msgspec.structs import replace

from goalward.engine.checks import Target
from goalward.engine.comparing import Span, together
from goalward.engine.context import Run
from goalward.evidence.commands import calls
from goalward.plan.model import Check, Task
from goalward.plan.paths import matches, overlap
from goalward.policy import events as on
from goalward.policy import rulings
from goalward.policy.ratchet import Comparison
from goalward.policy.records import Refusal
from goalward.policy.rulings import Blame, Duty
from goalward.policy.state import Entry, State


async def gate(run: Run, top: str) -> None:
    state = run.state
    if not (batch := [replace(entry) for entry in state.queue if entry.gate == top]):
        return
    tasks = [state.specs[entry.task] for entry in batch]
    duties = rulings.duties(state, batch)
    rewrites = [pattern for task in tasks for pattern in task.rewrites]
    terms = [each for task in tasks for each in _terms(state, task)]
    span = await Span.of(run, terms, batch[0].onto, top, rewrites, [duty.check.command for duty in duties])
    span = replace(span, change=rulings.describe(state, batch, span.change), tasks=tuple(task.id for task in tasks))
    event = await _rule(run, span, batch, tasks, duties)

    def unless_overtaken() -> list[on.Event]:
        still_there = [entry.task for entry in state.queue if entry.gate == top]
        return [event] if still_there == [task.id for task in tasks] else []

    run.goal.record_all(unless_overtaken)


def _terms(state: State, task: Task) -> list[Task]:
    """Nobody approved a planner's `files`, so they lay open no standard of a criterion or of the task it replaces."""
    if state.tasks[task.id].added_by != "planner":
        return [task]
    from goalward.evidence.protection.standards import compared, named_by

    first = state.specs[rulings.forerunner(state, task.id)]
    fixed = [path for each in state.criteria if each.check for path in compared(calls(each.check.command))]
    inherited = [first] if first is not task and first.files else []
    if inherited and first.check:
        fixed += (path for path in named_by(first.check.command) if not matches(path, first.files))
    own = tuple(name for name in task.files if not overlap([name], fixed))
    return [*inherited, replace(task, files=own)]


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
        return await together(spans[d].compare(d.check, d.label, sure=sure, must_pass=bool(d.owners)) for d in duties)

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
