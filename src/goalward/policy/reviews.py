"""When reviewers and the judge are called, and when findings become tasks."""

from collections.abc import Iterator

from goalward.plan.model import Task
from goalward.policy import events as on
from goalward.policy.queue import needs_review
from goalward.policy.routing import ask
from goalward.policy.state import State, Tracked
from goalward.policy.verdict import needs_judge
from goalward.text import shorten

FIX_ROUNDS = 3  # every review of a fix finds something new, so this has to end


def review_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Reviews of candidates and milestones, in slots of their own."""
    free = max(2 * state.rules.jobs, 4) - sum(call.role == "review" for call in state.calls.values())
    for entry in state.queue if state.rules.review != "off" else ():
        if free > 0 and entry.passed and needs_review(state, entry.task):
            snapshot, builder = state.work_of(entry.task).commit, state.tasks[entry.task].agent
            at = (entry.commit, entry.tree)
            started = ask(
                state, now, "review", "task", at, task=entry.task, subject=snapshot, since=entry.onto, avoid=[builder]
            )
            if started:
                free -= 1
                yield started
    due = state.milestone and state.milestone[0] != state.milestone_reviewed and more_to_build(state)
    busy = any(call.purpose == "milestone" for call in state.calls.values())
    if state.milestone and due and not busy and state.rules.review == "standard":
        since = state.milestone_reviewed
        if started := ask(state, now, "review", "milestone", state.milestone, since=since, avoid=_builders(state)):
            yield started


def more_to_build(state: State) -> bool:
    """Once nothing is left to build, the final checks and reviews do a milestone's job."""
    return len(state.unfinished) > len(state.queue) + len(state.failed)


def final_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    at = (state.tip, state.tree)
    for lens in state.rules.lenses:
        last = state.reviews.get(lens)
        if not last or last.tree != state.tree:
            since = last.commit if last else state.base
            if started := ask(state, now, "review", "final", at, subject=lens, since=since, avoid=_builders(state)):
                yield started


def judge_call(state: State, now: float) -> Iterator[on.CallStarted]:
    at = (state.tip, state.tree)
    judged = state.judgement and state.judgement.tree == state.tree
    if judged or not needs_judge(state):
        return
    if started := ask(state, now, "judge", "judge", at, since=state.base, avoid=_builders(state)):
        yield started


def _builders(state: State) -> list[str]:
    """The agent that did most of the building."""
    return [choice.agent for choice in state.rules.roles.get("build", ())[:1]]


def fix_tasks(state: State) -> Iterator[on.Extended]:
    if any(call.purpose == "final" for call in state.calls.values()):
        return  # another lens may report the same thing
    may_go_round = state.tree in state.fix_rounds or len(state.fix_rounds) < FIX_ROUNDS
    for tracked in state.open_findings():
        if not tracked.task and not tracked.assigned and (may_go_round or tracked.source == "milestone"):
            yield on.Extended((_fix_task(state, tracked),), fixes=tracked.finding.id)


def _fix_task(state: State, tracked: Tracked) -> Task:
    from goalward.plan.values import one_line, prose, split_list

    finding = tracked.finding
    name = finding.id.replace("F-", "FIX-")
    while name in state.tasks:
        name += "b"
    where = f" in {finding.file}" + (f", line {finding.line}" if finding.line else "") if finding.file else ""
    title = shorten(one_line(finding.title), 72)
    rest = "" if title == finding.title else finding.title  # only a title that was cut is repeated
    body = "\n\n".join(filter(None, (f"Fix this {finding.severity} finding{where}.", rest, finding.detail)))
    files = split_list([one_line(finding.file)])
    return Task(name, title, prose(body), files=files)
