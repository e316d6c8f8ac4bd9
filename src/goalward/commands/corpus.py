"""`corpus build`: agents write notes side by side, and another checks each against the code."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from goalward.agents import replies
from goalward.agents.briefs import surveying as briefs
from goalward.commands.coordinator import drive
from goalward.commands.rules import rules_for
from goalward.commands.stop import stop_goal
from goalward.engine import calls
from goalward.engine.building import Start
from goalward.engine.context import Run
from goalward.engine.machine import CallReport
from goalward.errors import UserError
from goalward.memory import corpus
from goalward.memory.corpus import Kind, Note
from goalward.plan.model import Plan
from goalward.policy import events as on
from goalward.policy.records import HOST, Call, Finding, Flags, Role
from goalward.policy.routing import ask, gave_up
from goalward.system.disk import remove
from goalward.system.goals import Goal
from goalward.system.pool import remove_all
from goalward.system.repo import Repo
from goalward.system.settings import load_settings
from goalward.text import count

T = TypeVar("T")
DRAFTS = 2  # a note that its reviewer faults twice is not kept


class NoReply(Exception):
    pass


def update_corpus(repo: Repo, flags: Flags, missing: bool, tell: Callable[[str], None]) -> list[str]:
    """Refresh the stale notes and, with `missing`, write each kind that has none. Returns what went wrong."""
    if not (head := repo.resolve("HEAD")):
        raise UserError("The repository has no commit, so there is nothing to take notes on.", "Commit first.")
    notes = corpus.load_notes(repo.root)
    wanted: dict[Kind, list[Note]] = {}
    for kind in corpus.BUDGETS:
        own = [note for note in notes if note.kind == kind]
        if (stale := [note for note in own if corpus.stale(repo, note)]) or (missing and not own):
            wanted[kind] = stale
    if not wanted:
        return []
    settings = load_settings(repo.root)
    rules = rules_for(settings, flags)

    async def survey(run: Run) -> list[str]:
        slots = asyncio.Semaphore(rules.jobs)

        async def one(kind: Kind) -> list[str]:
            async with slots:
                try:
                    return await _survey(run, kind, wanted[kind], tell)
                except NoReply as why:
                    return [f"{kind}: no usable reply came: {why}"]

        return [problem for problems in await asyncio.gather(*map(one, wanted)) for problem in problems]

    with _scratch_goal(repo) as goal:
        goal.record(on.Opened(goal.name, Plan("Notes"), *head), on.Configured(flags, rules))
        tell(f"Writing notes: {', '.join(wanted)}")
        return drive(goal, settings, survey)


@contextmanager
def _scratch_goal(repo: Repo) -> Iterator[Goal]:
    """A journal for calls that belong to no goal. Nothing of it is left, not even what a killed command left."""

    def discard(goal: Goal) -> None:
        stop_goal(goal)
        goal.journal.close()
        remove_all(goal.pool_folder)
        remove(str(goal.folder))

    if (earlier := Goal(repo, ".corpus")).running():
        raise UserError("Notes are being written already.", "Wait for the other `goalward corpus` to end.")
    discard(earlier)
    goal = Goal(repo, ".corpus")
    try:
        with goal.locked():
            yield goal
    finally:
        discard(goal)


async def _survey(run: Run, kind: Kind, stale: list[Note], tell: Callable[[str], None]) -> list[str]:
    root, commit = run.goal.repo.root, run.state.tip
    writers = [choice.agent for choice in run.state.rules.roles["plan"][:1]]
    findings: Sequence[Finding] = ()
    to_revise = stale
    for draft in range(DRAFTS):
        subject, read = f"{kind}-{draft}", partial(replies.notes, commit=commit, kind=kind)
        written = await _errand(run, "plan", subject, briefs.notes(kind, to_revise, findings), read)
        if not draft:
            for note in stale:
                if all(note.id != new.id for new in written):
                    tell(f"{note.id} was not renewed. If it no longer applies, delete {corpus.note_path(root, note)}")
        if not written:
            break
        prompt = briefs.notes_review(written)
        reported = await _errand(run, "review", f"{subject}-review", prompt, replies.findings, writers)
        findings = [finding for finding in reported if finding.blocks]
        # A finding that names no note may be about any of them.
        to_revise = (corpus.faulted(written, findings) or list(written)) if findings else []
        for note in (sound := [note for note in written if note not in to_revise]):
            corpus.save_note(root, note)
        faulted = f", {len(to_revise)} faulted" if to_revise else ""
        tell(f"{kind}: {count(len(sound), 'note')} checked{faulted}")
        if not to_revise:
            break
    return [f"{kind}: not kept, for its reviewer found: {finding.title}" for finding in findings]


async def _errand(
    run: Run, role: Role, subject: str, prompt: str, read: Callable[[str], T], avoid: Sequence[str] = ()
) -> T:
    """What `read` makes of an agent's reply. One that it cannot use is asked for again, with the reason."""
    state, results = run.state, list[T]()

    async def conclude(run: Run, call: Call, start: Start, report: CallReport) -> None:
        reply, unusable = report.reply, ""
        try:
            if not reply.failure:
                results.append(read(reply.text))
        except ValueError as error:
            unusable = str(error)
        run.record(on.CallEnded(call.id, reply.usage, reply.seconds, failure=reply.failure, unusable=unusable))

    while not results:
        started = ask(state, time.time(), role, "errand", (state.tip, state.tree), subject=subject, avoid=avoid)
        if started and started.call.choice.agent != HOST:
            run.record(started)
            await calls.perform(run, started.call, briefs.again(state, started.call, prompt), conclude)
        elif (why := gave_up(state, "errand", subject=subject)) or not state.calls:
            reasons = (f"{agent}: {health.reason}" for agent, health in state.health.items() if health.reason)
            raise NoReply(why or next(reasons, "no agent is free"))
        else:
            await run.changed.wait()
    return results[0]
