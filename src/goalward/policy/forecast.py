"""What is still to come: the agent calls that a plan takes, and the time that a goal has left.

Both assume that no attempt is refused. Nothing is decided by them.
"""

from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.graph import Graph
from goalward.plan.model import Plan, Task
from goalward.policy.planning.rounds import landings_between_looks
from goalward.policy.queue.admission import needs_review
from goalward.policy.reviews import lenses, scale
from goalward.policy.reviews.requests import review_slots
from goalward.policy.reviews.sharing import MOST_CANDIDATES
from goalward.policy.state import State
from goalward.policy.verdict import plan_needs_judge

UNTIMED_REVIEW = 0.5  # of a build, until one has been timed


class ExpectedCalls(Struct, frozen=True):
    """How many reviews there are depends on how large the changes turn out."""

    builds: int
    fewest_reviews: int
    most_reviews: int
    replans: int
    judgements: int


def expected_calls(state: State, plan: Plan) -> ExpectedCalls:
    """The calls from the approval of this plan to the end."""
    tasks = [task for task in plan.tasks if _is_to_be_built(state, task)]
    approved = replace(state, plan=plan)
    rules = state.rules
    fewest = most = len(rules.lenses) + _milestones(approved, tasks) * scale.reviewers_of_a_milestone(state)
    if rules.review == "thorough":
        fewest = most = most + len(tasks)
    elif rules.review == "standard" and tasks:  # the closing review reads the last share
        fewest += ceil(len(tasks) / MOST_CANDIDATES) - 1
        most += len(tasks) - 1
    before_the_last_start = max(len(tasks) - rules.jobs, 0)
    looks = before_the_last_start // landings_between_looks(approved)
    return ExpectedCalls(
        builds=sum(task.mode != "direct" for task in tasks),
        fewest_reviews=fewest,
        most_reviews=most,
        replans=min(looks, rules.rounds // 2),
        judgements=int(plan_needs_judge(approved)),
    )


def _is_to_be_built(state: State, task: Task) -> bool:
    if task.id in state.tasks:
        return task.id in state.unfinished
    return not task.claimed_done


def _milestones(state: State, tasks: list[Task]) -> int:
    """One that comes after the last task is left to the final reviews."""
    if not state.rules.reviews_every_change:
        return 0
    marked = sum(task.milestone for task in tasks[:-1])
    if not scale.reviews_milestones(state):
        return marked
    return max(marked, len(tasks[:-1]) // max(state.rules.review_every, 1))


def seconds_left(state: State) -> float | None:
    """The building that is left, at the pace so far, and then the last checks and reviews."""
    pace = _pace(state)
    if pace is None:
        return None
    left = [state.specs[task] for task in state.unfinished if task not in state.failed]
    if state.failed and not left:
        return None
    to_build = {task.id: _seconds_to_build(state, task, pace) for task in left}
    chain = sum(to_build[task] for task in Graph(left).longest_chain()) if left else 0
    building = max(chain, *to_build.values(), sum(to_build.values()) / state.rules.jobs)
    review = _review_seconds(state, pace)
    unread = [task.id for task in left if _will_be_read(state, task.id)]
    if state.rules.review == "thorough":  # slow reviewers can set the pace
        building = max(building, (ceil(len(unread) / review_slots(state)) - 1) * review)
    return building + _last_stretch(state, review, is_unread=bool(unread)) or None


def _seconds_to_build(state: State, task: Task, pace: float) -> float:
    """A build that is under way is taken to be half done. One that is overdue is taken to be longer than the others."""
    progress = state.tasks[task.id]
    if progress.phase in ("held", "queued"):
        return 0
    if progress.phase == "running":
        return max(task.size * pace, state.run.elapsed - progress.began_at) / 2
    return task.size * pace


def _last_stretch(state: State, review: float, is_unread: bool) -> float:
    """From the end of the last build to the verdict. Only under `standard` do reviews run beside the checks."""
    tree = state.queue.entries[-1].tree if state.queue.entries else state.branch.tree
    is_last_tree = len(state.unfinished) == len(state.queue.entries)
    is_proved = is_last_tree and state.checks.proof and state.checks.proof.tree == tree
    checks = 0 if is_proved else _slowest_check(state)
    final = review if lenses.missing(state, tree if is_last_tree else "") else 0
    judge = review if plan_needs_judge(state) and not state.reviews.judgement_of(tree) else 0
    reading = review if is_unread else 0
    if state.rules.review == "standard":
        return max(checks, reading, final) + judge
    return checks + reading + max(final, judge)


def _will_be_read(state: State, task: str) -> bool:
    if state.tasks[task].phase == "queued":
        return needs_review(state, task)
    return state.rules.reviews_every_change


def _slowest_check(state: State) -> float:
    results = state.checks.baseline.results if state.checks.baseline else {}
    return max((result.outcome.seconds for result in results.values()), default=0)


def _review_seconds(state: State, pace: float) -> float:
    spent = state.calls.spent_by_role.get("review")
    if spent and spent.seconds:
        return spent.seconds / spent.calls
    return UNTIMED_REVIEW * pace


def _pace(state: State) -> float | None:
    """Seconds of building for each unit of size, over the tasks that have been built."""
    built = {task: progress for task, progress in state.tasks.items() if progress.phase in ("landed", "queued")}
    timed = {task: progress.build_seconds for task, progress in built.items() if progress.build_seconds}
    if not timed:
        return None
    return sum(timed.values()) / sum(state.specs[task].size for task in timed)
