"""What a builder starts from, and what becomes of the files that it leaves."""

import re
import textwrap
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.replies import builders_words
from goalward.engine.commit_hooks import through_hooks
from goalward.engine.context import Run
from goalward.engine.hook_runs import Offer
from goalward.engine.machine import CallReport
from goalward.evidence.protected import guard
from goalward.evidence.scans import scan
from goalward.git.commit_hooks import installed
from goalward.git.plumbing import Change
from goalward.plan.model import Task
from goalward.policy.events import CallEnded
from goalward.policy.gate.scope import scope_of
from goalward.policy.records import Call, Guarded, Hit, Work


class Start(Struct, frozen=True):
    base: str  # the commit that the work is measured from
    tree: str  # the files: the base's, with the work of earlier attempts
    conflicts: tuple[str, ...] = ()


async def start_of(run: Run, call: Call) -> Start:
    state, git = run.state, run.git
    base, tree = call.commit, call.tree
    if call.purpose != "build":
        return Start(base, tree)
    if state.is_merge(call.task):
        so_far = state.work_of(call.task)
        return Start(so_far.base, so_far.tree)
    for mate in call.upon:
        if mate in state.index.group(call.task) and (work := state.tasks[mate].work):
            tree = (await git.combine(work.base, base, work.commit)).tree
            base = await git.commit(tree, [base], state.specs[mate].title)
    if base not in state.branch.commits:
        await git.update_ref(run.goal.ref(f"attempts/{call.id}"), base)  # or `git gc` could take it away
    if not (earlier := state.tasks[call.task].work):
        return Start(base, tree)
    carried = await git.combine(earlier.base, base, earlier.commit)
    return Start(base, carried.tree, carried.conflicts)


async def finish(run: Run, call: Call, start: Start, report: CallReport) -> CallEnded:
    """Snapshot first: whatever else is wrong with an attempt, its work is kept."""
    reply, snapshot, git = report.reply, report.snapshot, run.git
    ended = CallEnded(call.id, reply.usage, reply.seconds, reply.session, reply.failure)
    if not snapshot:
        return ended
    task = run.state.specs.get(call.task)
    earlier = run.state.tasks[task.id].work if task else None
    question, message = ("", "") if reply.failure else builders_words(reply.text)
    if earlier and earlier.message and not message:  # as the builder gave it, or a hook would amend it twice
        message = (await git.message(earlier.commit)).partition("\n\n")[2].strip()

    async def keep(tree: str, words: str = message) -> str:
        commit = await git.commit(tree, [start.base], f"Attempt {call.id}\n\n{words}")
        await git.update_ref(run.goal.ref(f"attempts/{call.id}"), commit)
        return commit

    commit = await keep(tree := snapshot.tree)
    if not task:
        return ended
    if not reply.failure and not question and installed(git.repo) and tree != await git.tree_of(start.base):
        full_message = commit_message(run.state.name, task, Work("", "", "", message=message))
        offer = Offer(call.id, task.id, start.base, tree, full_message)
        users_commit = start.base if run.state.is_merge(task.id) else run.state.branch.base
        done = await through_hooks(run, offer, await git.tree_of(users_commit))
        commit = commit if done.tree == tree else await keep(tree := done.tree)
        message = message if done.message == offer.message else done.message
        ended = replace(ended, failure=done.failure, refusal=done.refusal)
    changes = await git.changes(start.base, tree)
    work = Work(
        start.base,
        commit,
        tree,
        paths=tuple(change.path for change in changes),
        message=message,
        guarded=await _protected(run, task, changes),
        hits=tuple(await _new_hits(run, task, changes, tree)),
        ignored=snapshot.ignored,
        notes=snapshot.notes,
        resolved=tuple(dict.fromkeys((*(earlier.resolved if earlier else ()), *start.conflicts))),
        denial=report.denial,
    )
    return replace(ended, work=work, question=question)


async def _new_hits(run: Run, task: Task, changes: Sequence[Change], tree: str) -> list[Hit]:
    """What the scans find in the lines that an attempt adds. In a merge, those are lines that neither parent has."""
    hits = await scan(run.git, changes)
    merge = run.state.branch.merge
    if not merge or merge.task.id != task.id:
        return hits
    new_to_the_goal = set(await scan(run.git, await run.git.changes(merge.tip, tree)))
    return [hit for hit in hits if hit in new_to_the_goal]


async def _protected(run: Run, task: Task, changes: Sequence[Change]) -> tuple[Guarded, ...]:
    """The protected files among the task's changes."""
    checks = [task.check, *(criterion.check for criterion in run.state.criteria)]
    commands = [check.command for check in checks if check]
    listed = scope_of(run.state, task.id).listed
    guarded, _ = await guard(run.git, changes, commands=commands, files=listed, protect=run.settings.protect)
    return tuple(guarded)


def commit_message(goal: str, task: Task, work: Work) -> str:
    """The builder's message or else the task's own words, with the trailers by which the task is recognised."""
    gist = task.body.partition("\n\n")[0]
    is_prose = len(gist) < 600 and gist[:1].isalpha() and "\n-" not in gist
    text = work.message or f"{task.title}\n\n{textwrap.fill(gist, 72, break_long_words=False) if is_prose else ''}"
    lines = [line for line in text.splitlines() if not line.casefold().startswith(("goalward-", "---"))]
    text = "\n".join(lines).strip() or task.title
    gap = "\n" if re.search(r"\n(\n[A-Za-z]+(-[A-Za-z]+)+: .*)+\Z", text) else "\n\n"  # git reads one block of trailers
    return f"{text}{gap}Goalward-Task: {task.id}\nGoalward-Goal: {goal}\n"
