"""The gate's step: it reads a batch's change from git, and runs the checks that `policy/gate/decision.py` asks for."""

from functools import partial

from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.engine.steps.related import related_tests
from goalward.engine.steps.spans import span_of
from goalward.engine.steps.subjects import SubjectReader
from goalward.engine.tests_in_tree import TestFiles
from goalward.policy.events import Event
from goalward.policy.gate import rulings
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.decision import Interim, rule
from goalward.policy.gate.duties import duties
from goalward.policy.gate.related import await_the_start
from goalward.policy.gate.scope import scope_of
from goalward.policy.queue.state import Entry


async def gate(run: Run, top: str) -> None:
    """Record the ruling on the batch whose last commit is `top`, unless that batch is broken up meanwhile."""
    entries = [replace(entry) for entry in run.state.queue.at_gate(top)]  # copies, since the queue moves on
    if not entries:
        return
    batch = await _batch(run, entries)

    def unless_broken_up(event: Event) -> list[Event]:
        return [event] if batch.is_intact(run.state) else []

    while batch.is_intact(run.state):
        event = await run.checks.decide(partial(rule, run.state, batch))
        run.goal.record_all(partial(unless_broken_up, event))
        if not isinstance(event, Interim):
            return


async def _batch(run: Run, entries: list[Entry]) -> Batch:
    state = run.state
    tasks = [entry.task for entry in entries]
    faced = duties(state, entries)
    span = await span_of(
        run,
        entries[0].onto,
        entries[-1].commit,
        [duty.check for duty in faced],
        tasks=tasks,
        rewrites=[pattern for task in tasks for pattern in state.specs[task].rewrites],
        listed=[pattern for task in tasks for pattern in scope_of(state, task).listed],
    )
    tests = TestFiles(run.git, span.tree)
    reader = SubjectReader(run.git, state, tests)
    subjects = {entry.task: await reader.subjects_of(entry) for entry in entries}
    span = replace(span, change=rulings.describe(state, entries, span.change))
    batch = Batch(entries, faced, span, subjects)
    await run.checks.decide(partial(await_the_start, state, batch))
    return replace(batch, related=await related_tests(run, span, tests, subjects.values()))
