"""`doctor`'s trial of the set-up and the checks: the beginning of a run, in a goal that leaves nothing behind."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from goalward.commands.coordinator import configure, drive
from goalward.commands.diagnosis import Diagnosis
from goalward.commands.scratch_goal import scratch_goal
from goalward.engine.context import Run
from goalward.engine.steps.proofs import prove_base
from goalward.engine.steps.readiness import try_machine
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.plan.model import Criterion, Plan
from goalward.policy import events as on
from goalward.policy.checks.lacks import known_lacks, leaves_nothing_to_check
from goalward.store.settings import Settings

PATIENCE = 20  # seconds in all
HEAD_START = 3  # seconds that the checks may run


def try_checks(repo: Repo, settings: Settings, criteria: tuple[Criterion, ...]) -> Iterator[Diagnosis]:
    """What the set-up and the checks lack on the last commit."""
    head = repo.resolve("HEAD")
    if not head or not (criteria or settings.setup):
        return
    try:
        with scratch_goal(repo, "doctor") as goal:
            goal.record(on.Opened(goal.name, Plan("Try the checks", criteria=criteria), *head))
            configure(goal, settings)
            drive(goal, settings, _begin_a_run)
    except UserError as error:
        yield Diagnosis("checks", "problem", error.cause, error.fix)
        return
    if not goal.state.run.tried:
        fix = "A run waits for it, and stops if it lacks something."
        yield Diagnosis("set-up", "warning", f"it was still running after {PATIENCE} seconds", fix)
    for lack in {lack.name: lack for lack in known_lacks(goal.state)}.values():
        subject = "set-up" if lack.in_set_up else "checks"
        is_problem = not lack.in_set_up or leaves_nothing_to_check(goal.state)
        text = f"{lack.summary} ({lack.said})" if lack.kind == "program" and lack.said else lack.summary
        yield Diagnosis(subject, "problem" if is_problem and not lack.is_doubtful else "warning", text, lack.fix)


async def _begin_a_run(run: Run) -> None:
    baseline = asyncio.create_task(prove_base(run))
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await try_machine(run, "outline", HEAD_START)
    finally:
        baseline.cancel()
        with suppress(asyncio.CancelledError):
            await baseline
