"""When reviewers and the judge are called, and when findings become tasks."""

from collections.abc import Iterator

from goalward.plan.model import Task
from goalward.plan.values import one_line, prose, split_list
from goalward.policy import events as on
from goalward.policy.calls.routing import ask
from goalward.policy.queue.admission import needs_review
from goalward.policy.queue.state import Entry
from goalward.policy.records import Finding
from goalward.policy.reviews.milestones import more_to_build
from goalward.policy.state import State
from goalward.policy.verdict import needs_judge
from goalward.text import shorten

FIX_ROUNDS = 3  # every review of a fix finds something new, so this has to end
FEWEST_REVIEW_SLOTS = 4


def review_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start the reviews of candidates and of milestones, in slots of their own."""
    if state.rules.review == "off":
        return
    slots = max(2 * state.rules.jobs, FEWEST_REVIEW_SLOTS)
    free = slots - sum(call.role == "review" for call in state.calls.open.values())
    for entry in state.queue.entries:
        if free > 0 and (started := _candidate_review(state, now, entry)):
            free -= 1
            yield started
    if started := _milestone_review(state, now):
        yield started


def _candidate_review(state: State, now: float, entry: Entry) -> on.CallStarted | None:
    if not entry.passed or not needs_review(state, entry.task):
        return None
    return ask(
        state,
        now,
        "review",
        "task",
        (entry.commit, entry.tree),
        task=entry.task,
        subject=state.work_of(entry.task).commit,
        since=state.branch.merge.combination.commit if state.branch.merge else entry.onto,
        avoid=[state.tasks[entry.task].agent],
    )


def _milestone_review(state: State, now: float) -> on.CallStarted | None:
    if (
        state.rules.review != "standard"
        or not state.reviews.milestone
        or state.branch.merge
        or not more_to_build(state)
    ):
        return None
    is_reviewed = state.reviews.milestone[0] == state.reviews.milestone_reviewed
    if is_reviewed or any(call.purpose == "milestone" for call in state.calls.open.values()):
        return None
    at = (state.branch.tip, state.branch.tree)  # more may have landed while it waited for a reviewer
    since = state.reviews.milestone_reviewed
    return ask(state, now, "review", "milestone", at, since=since, avoid=main_builder(state))


def final_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start a review for each lens that has not seen the tip."""
    at = (state.branch.tip, state.branch.tree)
    for lens in state.rules.lenses:
        last = state.reviews.by_lens.get(lens)
        if last and last.tree == state.branch.tree:
            continue
        since = last.commit if last else state.branch.base
        if started := ask(state, now, "review", "final", at, subject=lens, since=since, avoid=main_builder(state)):
            yield started


def judge_call(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start the judge, if the goal needs one and it has not seen the tip."""
    if state.reviews.judgement_of(state.branch.tree) or not needs_judge(state):
        return
    at = (state.branch.tip, state.branch.tree)
    if started := ask(state, now, "judge", "judge", at, since=state.branch.base, avoid=main_builder(state)):
        yield started


def main_builder(state: State) -> list[str]:
    """The agent that did most of the building, and so should not review it."""
    return [choice.agent for choice in state.rules.roles.get("build", ())[:1]]


def fix_tasks(state: State) -> Iterator[on.Extended]:
    """Add a task for each blocking finding in landed work that has none."""
    if any(call.purpose == "final" for call in state.calls.open.values()):
        return  # another lens may report the same thing
    has_rounds_left = state.branch.tree in state.reviews.fix_rounds or len(state.reviews.fix_rounds) < FIX_ROUNDS
    for tracked in state.open_findings():
        if tracked.task or tracked.assigned:
            continue
        if has_rounds_left or tracked.source == "milestone":
            yield on.Extended((_fix_task(state, tracked.finding),), fixes=tracked.finding.id)


def _fix_task(state: State, finding: Finding) -> Task:
    name = finding.id.replace("F-", "FIX-")
    while name in state.tasks:
        name += "b"
    title = shorten(one_line(finding.title), 72)
    paragraphs = [f"Fix this {finding.severity} finding{_where(finding)}."]
    if title != finding.title:
        paragraphs.append(finding.title)
    if finding.detail:
        paragraphs.append(finding.detail)
    return Task(name, title, prose("\n\n".join(paragraphs)), files=split_list([one_line(finding.file)]))


def _where(finding: Finding) -> str:
    if not finding.file:
        return ""
    if not finding.line:
        return f" in {finding.file}"
    return f" in {finding.file}, line {finding.line}"
