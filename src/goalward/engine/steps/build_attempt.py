"""What a builder starts from, and what becomes of the files that it leaves."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents import replies
from goalward.engine.commit_hooks import through_hooks
from goalward.engine.context import Run
from goalward.engine.finders import find_objections
from goalward.engine.finders.attempt import Attempt
from goalward.engine.finders.unused_functions import public_functions_that_only_tests_call
from goalward.engine.hook_runs import Offer
from goalward.engine.machine import CallReport
from goalward.engine.steps.retries import weakened_tests
from goalward.evidence.protected import guard
from goalward.evidence.reading import lines_to_read
from goalward.evidence.scans import scan
from goalward.evidence.strays import find_strays
from goalward.git.commit_hooks import installed
from goalward.git.plumbing import Change
from goalward.git.workspaces.snapshot import MOST_NAMED
from goalward.plan.model import Task
from goalward.policy.events import CallEnded
from goalward.policy.gate.scope import scope_of
from goalward.policy.records import Call, Guarded, Hit, Work
from goalward.policy.tasks.messages import commit_message, message_after_retry


class Start(Struct, frozen=True):
    """What a call finds in its workspace."""

    base: str  # the commit that the work is measured from
    tree: str  # the files: the base's, with the work of earlier attempts
    conflicts: tuple[str, ...] = ()


async def start_of(run: Run, call: Call) -> Start:
    """What the call starts from. A builder's earlier work is carried over onto its new base."""
    state = run.state
    if call.purpose != "build":
        return Start(call.commit, call.tree)
    if state.is_merge(call.task):
        so_far = state.work_of(call.task)
        return Start(so_far.base, so_far.tree)
    start = await _with_work_of_group(run, call)
    if start.base not in state.branch.commits:
        await run.git.update_ref(run.goal.ref(f"attempts/{call.id}"), start.base)  # or `git gc` could take it away
    earlier = state.tasks[call.task].work
    if not earlier:
        return start
    carried = await run.git.combine(earlier.base, start.base, earlier.commit)
    return Start(start.base, carried.tree, carried.conflicts)


async def _with_work_of_group(run: Run, call: Call) -> Start:
    """The call's commit, with the work of the task's group on top. That work is in no queue yet."""
    start = Start(call.commit, call.tree)
    for mate in call.upon:
        work = run.state.tasks[mate].work if mate in run.state.index.group(call.task) else None
        if work:
            combined = await run.git.combine(work.base, start.base, work.commit)
            commit = await run.git.commit(combined.tree, [start.base], run.state.specs[mate].title)
            start = Start(commit, combined.tree)
    return start


async def finish(run: Run, call: Call, start: Start, report: CallReport) -> CallEnded:
    """Turn what a builder left into the event that ends its call. Its files are kept first, whatever else is wrong."""
    reply = report.reply
    ended = CallEnded(call.id, reply.usage, reply.seconds, reply.session, reply.failure)
    if not report.snapshot:
        return ended
    said = replies.from_builder("" if reply.failure else reply.text)
    message = await _message_for_all_attempts(run, call, said.message)
    work = await _without_strays(run, call, start, report.snapshot.tree, said.keep)
    commit = await _keep(run, call, start.base, work.tree, message)
    work = replace(work, commit=commit, message=message)
    work = replace(work, closing_words=said.closing_words, unchanged=said.unchanged, learnt=said.learnt)
    task = run.state.specs.get(call.task)
    if not task:  # it has left the plan meanwhile
        return ended
    ended = replace(ended, work=work, question=said.question)
    if not reply.failure and not said.question:
        ended = await _after_hooks(run, call, task, ended)
    assert ended.work
    work = replace(ended.work, ignored=report.snapshot.ignored, notes=report.snapshot.notes, denial=report.denial)
    changes = await run.git.changes(work.base, work.tree)
    work = await _described(run, task, work, start, changes)
    work = replace(work, closing_words=_words_of_all_attempts(_earlier_work(run, task.id), work))
    if not ended.failure and not said.question:
        attempt = Attempt(call.id, task, work, changes)
        work = replace(work, objections=await find_objections(run, attempt), dispute=said.dispute)
        work = replace(work, uncalled=await public_functions_that_only_tests_call(run, attempt))
    return replace(ended, work=work)


async def _message_for_all_attempts(run: Run, call: Call, latest: str) -> str:
    """The commit message for all of the task's attempts so far."""
    earlier = _earlier_work(run, call.task)
    if not earlier:
        return latest
    earlier_message = ""
    if earlier.message:  # as the builder gave it, or a hook would amend it twice
        earlier_message = (await run.git.message(earlier.commit)).partition("\n\n")[2].strip()
    return message_after_retry(run.state, call.task, earlier_message, latest)


def _words_of_all_attempts(earlier: Work | None, work: Work) -> str:
    """The closing words for work that goes on from earlier work. A builder that was sent back tells only of its fix."""
    if not earlier or not earlier.paths or not earlier.closing_words or not work.paths:
        return work.closing_words
    if earlier.closing_words.endswith(work.closing_words):  # it said nothing, or the same again
        return earlier.closing_words
    return replies.abridged(f"{earlier.closing_words}\n\nIn a later attempt: {work.closing_words}")


async def _without_strays(run: Run, call: Call, start: Start, tree: str, keep: Sequence[str]) -> Work:
    """The files that a builder left, as work that has no commit yet. Their by-products are set aside."""
    work = Work(start.base, "", tree)
    task = run.state.specs.get(call.task)
    if not task:
        return work
    earlier = _earlier_work(run, task.id)
    changes = await run.git.changes(start.base, tree)
    wanted = [*task.files, *task.rewrites, *keep]
    accepted = [start.base, earlier.tree] if earlier else [start.base]
    strays = await find_strays(run.git, accepted, changes, wanted, task.check.command if task.check else "")
    if strays:
        clean = await run.git.copy_files(tree, start.base, strays)
        parent = await run.git.commit(clean, [start.base], f"Attempt {call.id}")
        with_strays = await asyncio.to_thread(run.git.set_aside, tree, parent)
        return replace(work, tree=clean, strays=tuple(strays[:MOST_NAMED]), with_strays=with_strays)
    if earlier:  # the user should still hear of what was left out then
        still_out = tuple(path for path in earlier.strays if not run.git.has_file(tree, path))
        return replace(work, strays=still_out, with_strays=earlier.with_strays)
    return work


def _earlier_work(run: Run, task: str) -> Work | None:
    progress = run.state.tasks.get(task)
    return progress.work if progress else None


async def _keep(run: Run, call: Call, base: str, tree: str, message: str) -> str:
    """Commit the attempt, on a ref of its own."""
    commit = await run.git.commit(tree, [base], f"Attempt {call.id}\n\n{message}")
    await run.git.update_ref(run.goal.ref(f"attempts/{call.id}"), commit)
    return commit


async def _after_hooks(run: Run, call: Call, task: Task, ended: CallEnded) -> CallEnded:
    """The event, once the user's commit hooks have passed, changed or refused its work."""
    work = ended.work
    if not work or not installed(run.git.repo) or work.tree == await run.git.tree_of(work.base):
        return ended
    offer = Offer(call.id, task.id, work.base, work.tree, commit_message(run.state, task, work.message))
    users_commit = work.base if run.state.is_merge(task.id) else run.state.branch.base
    done = await through_hooks(run, offer, await run.git.tree_of(users_commit))
    if done.tree != work.tree:
        work = replace(work, tree=done.tree, commit=await _keep(run, call, work.base, done.tree, work.message))
    if done.message != offer.message:
        work = replace(work, message=done.message)
    return replace(ended, work=work, failure=done.failure, refusal=done.refusal)


async def _described(run: Run, task: Task, work: Work, start: Start, changes: Sequence[Change]) -> Work:
    """The work, with what policy has to know about its changes."""
    earlier = _earlier_work(run, task.id)
    resolved_before = earlier.resolved if earlier else ()
    return replace(
        work,
        paths=tuple(change.path for change in changes),
        guarded=await _protected(run, task, changes),
        hits=tuple(await _new_hits(run, task, changes, work.tree)),
        lines=await lines_to_read(run.git, changes),
        weakened=await weakened_tests(run, task.id, work.tree),
        resolved=tuple(dict.fromkeys(resolved_before + start.conflicts)),
    )


async def _new_hits(run: Run, task: Task, changes: Sequence[Change], tree: str) -> list[Hit]:
    """What the scans find in the lines that an attempt adds. In a merge, those are lines that neither parent has."""
    hits = await scan(run.git, changes, run.mask)
    merge = run.state.branch.merge
    if not merge or merge.task.id != task.id:
        return hits
    new_to_the_goal = set(await scan(run.git, await run.git.changes(merge.tip, tree), run.mask))
    return [hit for hit in hits if hit in new_to_the_goal]


async def _protected(run: Run, task: Task, changes: Sequence[Change]) -> tuple[Guarded, ...]:
    """The protected files among the task's changes."""
    checks = [task.check, *(criterion.check for criterion in run.state.criteria)]
    commands = [check.command for check in checks if check]
    listed = scope_of(run.state, task.id).listed
    guarded, _ = await guard(run.git, changes, commands=commands, files=listed, protect=run.settings.protect)
    return tuple(guarded)
