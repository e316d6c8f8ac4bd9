"""When reviewers and the judge are called, and when findings become tasks."""

from collections.abc import Iterator

from goalward.plan.model import Task
from goalward.plan.values import one_line, prose, split_list
from goalward.policy import events as on
from goalward.policy.calls.routing import ask
from goalward.policy.examples import results as examples
from goalward.policy.records import Candidate, Finding
from goalward.policy.reviews import lenses, scale, sharing
from goalward.policy.reviews.milestones import SECOND, more_to_build
from goalward.policy.reviews.sharing import Share
from goalward.policy.reviews.state import Tracked
from goalward.policy.state import State
from goalward.policy.verdict import check_gaps, needs_judge
from goalward.text import shorten

FIX_ROUNDS = 3  # every review of a fix finds something new, so this has to end
FEWEST_REVIEW_SLOTS = 4


def review_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start the reviews of milestones, and of the candidates that no other could join, in slots of their own."""
    if state.rules.review == "off":
        return
    waiting = sharing.shares(state)
    if waiting and _is_left_to_closing(state, waiting[-1]):
        waiting.pop()
    for share in waiting:
        if not share.has_room and (started := _review(state, now, share)):
            yield started
    if started := _milestone_review(state, now):
        yield started
    if started := _second_milestone_review(state, now):
        yield started


def remaining_review_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start the reviews of shares with room, unless more is on its way, and the closing review of the last share.

    Ask this once builders have started, since they are what a share waits for.
    """
    if state.rules.review != "standard":
        return
    waiting = sharing.shares(state)
    last = waiting.pop() if waiting and _is_left_to_closing(state, waiting[-1]) else None
    for share in waiting:
        if not sharing.is_worth_waiting(state, share) and (started := _review(state, now, share)):
            yield started
    is_only_one_left = last and len(sharing.shares(state)) == 1
    if last and is_only_one_left and _may_close(state) and (started := _review(state, now, last, closes=True)):
        yield started


def _is_left_to_closing(state: State, share: Share) -> bool:
    """Whether the closing review is due, and can read these last candidates as well."""
    result = lenses.result_in_queue(state)
    if not result or lenses.is_covered(state, lenses.CLOSING, result[1]) or _is_known_to_fail(state, result[1]):
        return False
    return len(state.tasks) == 1 or not sharing.is_read_alone(state, share.tasks[0])


def _may_close(state: State) -> bool:
    """Whether the closing review may start. It has to be shown what other reviews leave on the branch."""
    calls = state.calls.open.values()
    may_leave_findings = any(len(call.candidates) > 1 or call.purpose == "milestone" for call in calls)
    return not may_leave_findings and not lenses.is_under_way(state, lenses.CLOSING)


def _is_known_to_fail(state: State, tree: str) -> bool:
    """Whether the final checks have run on this tree, and show that it is not the last."""
    proof = state.checks.proof
    return bool(proof and proof.tree == tree and (check_gaps(state, tree) or examples.failing(state, tree)))


def review_slots(state: State) -> int:
    """How many reviews may run at once."""
    return max(2 * state.rules.jobs, FEWEST_REVIEW_SLOTS)


def _review(state: State, now: float, share: Share, closes: bool = False) -> on.CallStarted | None:
    if sum(call.role == "review" for call in state.calls.open.values()) >= review_slots(state):
        return None
    merge = state.branch.merge
    reads = []
    for entry in share.entries:
        onto = merge.combination.commit if merge else entry.onto
        reads.append(Candidate(entry.task, state.work_of(entry.task).commit, onto, entry.commit))
    top = state.queue.entries[-1] if closes else share.entries[-1]
    return ask(
        state,
        now,
        "review",
        "task",
        (top.commit, top.tree),
        task=reads[0].task if len(reads) == 1 else "",
        subject=" ".join(candidate.snapshot for candidate in reads),
        since=lenses.since(state, lenses.CLOSING) if closes else reads[0].onto,
        avoid=[state.tasks[task].agent for task in share.tasks],
        reads=tuple(reads),
        closes=closes,
    )


def _milestone_review(state: State, now: float) -> on.CallStarted | None:
    reviews = state.reviews
    if not reviews.milestone or state.branch.merge or not more_to_build(state):
        return None
    is_asked_for = reviews.milestone_is_marked and state.rules.reviews_every_change
    if not is_asked_for and not scale.reviews_milestones(state):
        return None
    is_reviewed = reviews.milestone[0] == reviews.milestone_reviewed
    if is_reviewed or any(call.purpose == "milestone" for call in state.calls.open.values()):
        return None
    at = (state.branch.tip, state.branch.tree)  # more may have landed while it waited for a reviewer
    return ask(state, now, "review", "milestone", at, since=reviews.milestone_reviewed, avoid=main_builder(state))


def _second_milestone_review(state: State, now: float) -> on.CallStarted | None:
    """A reviewer beside the first, of another vendor if there is one, and then if possible not the builder."""
    first = state.reviews.milestone_first
    if not first or state.branch.merge or not more_to_build(state):
        return None
    if any(call.purpose == "milestone" and call.subject == SECOND for call in state.calls.open.values()):
        return None
    vendors = state.rules.vendors
    reviewers = {choice.agent for choice in state.rules.roles.get("review", ())}
    first_vendor = vendors.get(first.choice.agent, first.choice.agent)
    same_vendor = {agent for agent in reviewers if vendors.get(agent, agent) == first_vendor}
    preferences = [same_vendor.union(main_builder(state)), same_vendor, {first.choice.agent}]
    avoid = next((agents for agents in preferences if reviewers - agents), set())
    at = (state.branch.tip, state.branch.tree)
    return ask(state, now, "review", "milestone", at, subject=SECOND, since=first.since, avoid=avoid)


def early_final_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start the final reviews before the last candidates land, unless the checks show that more has to be done."""
    result = lenses.result_in_queue(state)
    if result and state.queue.green and not _is_known_to_fail(state, result[1]) and not sharing.shares(state):
        yield from final_calls(state, now)


def final_calls(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start a review for each lens that has not seen the goal's result."""
    at = lenses.result_in_queue(state) or (state.branch.tip, state.branch.tree)
    for lens in lenses.missing(state, at[1]):
        if lenses.is_under_way(state, lens) or (lens == lenses.CLOSING and not _may_close(state)):
            continue
        since = lenses.since(state, lens)
        if started := ask(state, now, "review", "final", at, subject=lens, since=since, avoid=main_builder(state)):
            yield started


def judge_call(state: State, now: float) -> Iterator[on.CallStarted]:
    """Start the judge, if the goal needs one and it has not seen the tip."""
    if state.reviews.judgement_of(state.branch.tree) or not needs_judge(state):
        return
    at = (state.branch.tip, state.branch.tree)
    if started := ask(state, now, "judge", "judge", at, since=state.branch.fork, avoid=main_builder(state)):
        yield started


def main_builder(state: State) -> list[str]:
    """The agent that did most of the building, and so should not review it."""
    return [choice.agent for choice in state.rules.roles.get("build", ())[:1]]


def fix_tasks(state: State) -> Iterator[on.Extended]:
    """Add a task for each blocking finding in landed work that has none."""
    if any(lenses.lens_of(call) for call in state.calls.open.values()):
        return  # another lens may report the same thing
    has_rounds_left = state.branch.tree in state.reviews.fix_rounds or len(state.reviews.fix_rounds) < FIX_ROUNDS
    for tracked in state.open_findings():
        if tracked.task or tracked.assigned or _awaits_closing(state, tracked):
            continue
        if has_rounds_left or tracked.source == "milestone":
            yield on.Extended((_fix_task(state, tracked.finding),), fixes=tracked.finding.id)


def _awaits_closing(state: State, tracked: Tracked) -> bool:
    """Whether the finding may be about work that is still in the queue, or that has changed since.

    Its fix then waits until the closing review has seen the very tree that the fix would be built on.
    """
    if lenses.CLOSING not in state.rules.lenses or tracked.source in ("milestone", "proof"):
        return False
    return not lenses.is_covered(state, lenses.CLOSING, state.branch.tree)


def needless_fixes(state: State) -> Iterator[on.Cancelled]:
    """Cancel the failed fix tasks of findings that other work has mended."""
    for task in list(state.failed):
        tracked = state.reviews.findings.get(state.tasks[task].fixes)
        if tracked and tracked.state != "open":
            yield on.Cancelled(task, f"its finding is {tracked.state}")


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
