"""Making tasks of failing CI and of review comments. Their words are quoted, and only in a task's body."""

from msgspec.structs import replace

from goalward.agents.briefs.templates import render
from goalward.github.api import Repository
from goalward.github.checks import read_checks
from goalward.github.failure_logs import explain_failures
from goalward.plan.joining import Ids
from goalward.plan.model import Task
from goalward.plan.values import one_line, prose
from goalward.policy import events as on
from goalward.policy.pulls import comments
from goalward.policy.pulls.moves import forbidden_to_all, tasks_of
from goalward.policy.pulls.seen import PullComment, Seen
from goalward.policy.records import Concern
from goalward.store.goals import Goal
from goalward.text import printable, shorten

LONGEST_COMMENT = 8000  # characters
LONGEST_TITLE = 72


def add_tasks(goal: Goal, repository: Repository, seen: Seen, concerns: tuple[Concern, ...]) -> list[Task]:
    """Record the concerns with their tasks, in one transaction, so that a crash neither loses nor repeats one."""
    state = goal.state
    ids = Ids(task.id for task in (state.planning.draft or state.current).tasks)
    earlier = sum(progress.added_by == "pull request" for progress in state.tasks.values())
    tasks = []
    for number, concern in enumerate(concerns, earlier + 1):
        title, body = _for_ci(repository, concern) if concern.kind == "ci" else _for_comments(goal, seen, concern)
        title = shorten(one_line(title), LONGEST_TITLE)
        tasks.append(Task(ids.claim(f"PR-{number}"), title, prose(printable(body)), forbid=forbidden_to_all(state)))
    taken = tuple(replace(concern, task=task.id) for concern, task in zip(concerns, tasks, strict=True))
    goal.record(on.ConcernsTaken(taken), on.Extended(tuple(tasks), by="pull request"))
    goal.save_plan()
    return tasks


def drop(goal: Goal, concern: Concern) -> None:
    """Forget a concern, and cancel its unfinished tasks. What is left of it will be taken up as a new one."""
    cancelled = [on.Cancelled(task, "what it was for has changed or gone") for task in tasks_of(goal.state, concern)]
    goal.record(*cancelled, on.ConcernDropped(concern.id))


def _for_ci(repository: Repository, concern: Concern) -> tuple[str, str]:
    listed = read_checks(repository, concern.commit).of_the_code
    checks = [check for check in listed if check.name in concern.names]
    body = render("pull_ci", commit=concern.commit, report=explain_failures(repository, checks))
    return f"Make CI pass: {', '.join(concern.names)}", body


def _for_comments(goal: Goal, seen: Seen, concern: Concern) -> tuple[str, str]:
    requests = [_bounded(goal, comment) for comment in comments.requests_of(concern, seen)]
    context = [_bounded(goal, comment) for comment in comments.context_of(concern, seen)]
    place = one_line(requests[0].place)
    body = render("pull_comments", requests=requests, context=context, place=place)
    return f"Follow the review of {place or 'the pull request'}", body


def _bounded(goal: Goal, comment: PullComment) -> PullComment:
    body = goal.mask.text(comment.body)  # first, or a secret could be cut in two
    if len(body) > LONGEST_COMMENT:
        body = f"{body[:LONGEST_COMMENT]}\n[the rest is left out]"
    return replace(comment, body=body)
