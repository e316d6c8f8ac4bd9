"""The steps in which a merge task differs from other tasks: its request, its commit and its gate."""

from functools import partial

from goalward.agents.briefs.templates import render
from goalward.engine.building import commit_message
from goalward.engine.comparing import span_of
from goalward.engine.context import Run
from goalward.plan.model import Check, Task
from goalward.policy import events as on
from goalward.policy import merges
from goalward.policy.evidence import CheckRun, Evidence, for_each
from goalward.policy.proof import final_checks
from goalward.policy.records import Merge, Refusal, Work
from goalward.policy.span import compare
from goalward.system.git import Git
from goalward.system.goals import Goal, digest


async def describe(goal: Goal, git: Git, base: str, head: str, tip: str) -> Merge:
    """The merge of the goal's `tip` with `head`, as far as git can make it. `base` is where the two parted."""
    state = goal.state
    combined = await git.combine(base, head, tip)
    title = f"Merge branch '{state.branch}'"
    message = f"{title}\n\n{state.current.title}"
    commit = await git.commit(combined.tree, [head, tip], f"As git combines them\n\n{message}")
    await git.update_ref(goal.ref("combination"), commit)

    commands = [check.command for check in final_checks(state, tip) if not check.hidden]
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
    message = commit_message(run.state.name, task, work)
    commit = await run.git.commit(work.tree, [merge.head, merge.tip], message, final=True)
    await run.git.update_ref(run.goal.ref("queue"), commit)
    run.record(on.Stacked(task.id, work.commit, merge.tip, commit, work.tree))


async def gate(run: Run, merge: Merge, commit: str) -> None:
    """Record whether the candidate passes every check of the goal, with the tests of both sides."""
    work = run.state.work_of(merge.task.id)
    if refusal := await _refusal(run, merge, commit, work.tree):
        run.record(on.Faulted(merge.task.id, work.commit, merge.tip, refusal))
    else:
        run.record(on.GatePassed(commit, green=run.state.green))


async def _refusal(run: Run, merge: Merge, commit: str, tree: str) -> Refusal | None:
    if merge.conflicts and tree == merge.combination.tree:
        return merges.CHANGED_NOTHING
    labels = final_checks(run.state, merge.tip)

    def failing_checks(evidence: Evidence) -> list[Refusal | None]:
        def failure(check: Check) -> Refusal | None:
            outcome = evidence.settled(CheckRun(check, commit, tree, labels[check]), None, must_pass=True)
            return merges.failing_check(check, labels[check], outcome)

        return for_each(labels, failure)

    for refusal in await run.checks.decide(failing_checks):
        if refusal:
            return refusal
    if tree == merge.combination.tree:
        return None
    return await _weakening(run, merge, commit, labels)


async def _weakening(run: Run, merge: Merge, commit: str, labels: dict[Check, str]) -> Refusal | None:
    """Apply the ratchet from each parent in turn, to the files that conflicted or that the builder changed."""
    git = run.git
    by_builder = {*merge.conflicts, *(change.path for change in await git.changes(merge.combination.tree, commit))}
    planned = [pattern for task in run.state.specs.values() for pattern in task.rewrites]
    for parent, other, lifted in ((merge.head, merge.tip, planned), (merge.tip, merge.head, [])):
        by_git = [change.path for change in await git.changes(parent, commit) if change.path not in by_builder]
        from_parent = await span_of(run, parent, commit, labels, tasks=[merge.task.id], rewrites=[*lifted, *by_git])
        if not from_parent.change.guarded and not from_parent.change.unknown:
            continue
        other_side = await span_of(run, merge.base, other, labels)
        for check, label in labels.items():
            found = await run.checks.decide(partial(compare, from_parent, check, label, sure=True, must_pass=True))
            if not found.objections:
                continue
            known = await run.checks.decide(partial(compare, other_side, check, label, sure=True))
            if refusal := merges.weakening(check, label, found.objections, known.objections):
                return refusal
    return None
