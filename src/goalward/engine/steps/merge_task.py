"""The steps in which a merge task differs from other tasks: its request, its commit and its gate."""

from functools import partial

from goalward.agents.briefs.templates import render
from goalward.engine.context import Run
from goalward.engine.steps.spans import span_of
from goalward.git.client import Git
from goalward.plan.model import Task
from goalward.policy import events as on
from goalward.policy.branch import merges
from goalward.policy.checks.proof import final_checks
from goalward.policy.records import Merge, Work
from goalward.policy.redaction import shown_checks
from goalward.policy.tasks.messages import commit_message
from goalward.store.goals import Goal
from goalward.system.digest import digest


async def describe(goal: Goal, git: Git, base: str, head: str, tip: str, title: str = "") -> Merge:
    """The merge of the goal's `tip` with `head`, as far as git can make it. `base` is where the two parted."""
    state = goal.state
    combined = await git.combine(base, head, tip)
    title = title or f"Merge branch '{state.branch.name}'"
    message = f"{title}\n\n{state.current.title}"
    commit = await git.commit(combined.tree, [head, tip], f"As git combines them\n\n{message}")
    await git.update_ref(goal.ref("combination"), commit)

    commands = [check.command for check in shown_checks(final_checks(state, tip))]
    body = render("merge", base=base, head=head, tip=tip, conflicts=combined.conflicts, commands=commands)
    task = Task(
        f"MERGE-{digest(base + head + tip)[:8]}",  # so that work on other parents is never taken for this one's
        title,
        body,
        files=combined.conflicts,
        mode="" if combined.conflicts else "one-shot",  # checks that fail on a clean combination are the goal's to mend
    )
    return Merge(task, base, head, tip, Work(head, commit, combined.tree, message=message), combined.conflicts)


async def stack(run: Run, merge: Merge) -> None:
    """Give the candidate its final commit, with both parents."""
    task = merge.task
    work = run.state.work_of(task.id)
    message = commit_message(run.state, task, work.message)
    commit = await run.git.commit(work.tree, [merge.head, merge.tip], message, final=True)
    await run.git.update_ref(run.goal.ref("queue"), commit)
    run.record(on.Stacked(task.id, work.commit, merge.tip, commit, work.tree))


async def gate(run: Run, merge: Merge, commit: str) -> None:
    """Record whether the candidate passes every check of the goal, with the tests of both sides."""
    tree = run.state.work_of(merge.task.id).tree
    sides = []
    if tree != merge.combination.tree:
        planned = [pattern for task in run.state.specs.values() for pattern in task.rewrites]
        sides.append(await _side(run, merge, commit, parent=merge.head, other=merge.tip, rewrites=planned))
        sides.append(await _side(run, merge, commit, parent=merge.tip, other=merge.head, rewrites=[]))
    run.record(await run.checks.decide(partial(merges.rule, run.state, merge, commit, sides)))


async def _side(run: Run, merge: Merge, commit: str, parent: str, other: str, rewrites: list[str]) -> merges.Side:
    """The merge as seen from one parent. Only files that conflicted, or that the builder changed, are in question."""
    git = run.git
    checks = final_checks(run.state, merge.tip)
    by_builder = {*merge.conflicts, *(change.path for change in await git.changes(merge.combination.tree, commit))}
    by_git = [change.path for change in await git.changes(parent, commit) if change.path not in by_builder]
    return merges.Side(
        from_parent=await span_of(run, parent, commit, checks, tasks=[merge.task.id], rewrites=[*rewrites, *by_git]),
        other_sides_work=await span_of(run, merge.base, other, checks),
    )
