"""One look at a goal's pull request, through GitHub's API and through git."""

import time
from functools import cache, partial

from msgspec import Struct

from goalward.engine.steps.push import fetch_base, fetch_pushed
from goalward.github.access import has_write_access
from goalward.github.api import Repository
from goalward.github.checks import RemoteCheck, read_checks
from goalward.github.comments import read_comments, read_reviews, requesting_changes
from goalward.github.pulls import Pull, read_pull, tip_of
from goalward.policy.pulls.moves import tasks_of
from goalward.policy.pulls.seen import Ci, RemoteIs, Seen
from goalward.policy.records import PullLink
from goalward.probes.github.waiting import ChecksSoFar, Expected, expected_checks
from goalward.store.goals import Goal


class Head(Struct, frozen=True):
    """What is worked out once for each commit that the pull request has had as its head."""

    expected: Expected
    first_seen: float


class Lookout:
    """Looks at one pull request, again and again."""

    def __init__(self, goal: Goal, link: PullLink) -> None:
        self.repository = Repository(link.host, link.repository)
        self._goal = goal
        self._number = str(link.number)
        self._is_writer = cache(partial(has_write_access, self.repository))
        self._own_login = cache(self.repository.own_login)
        self._heads: dict[str, Head] = {}

    def look(self) -> Seen:
        goal = self._goal
        pull = read_pull(self.repository, self._number)
        if pull.state != "open":
            return Seen("merged" if pull.merged else "closed", pull.head.sha, pull.base.ref)
        tip = tip_of_branch(goal)
        remote_tip = tip if pull.head.sha == tip else fetch_pushed(goal)
        mergeable = pull.mergeable
        base_tip = fetch_base(goal, pull.base.ref) if mergeable is False else ""
        if base_tip and goal.repo.contains(remote_tip, base_tip):  # GitHub's answer is from before our merge
            mergeable = None
        reviews = read_reviews(self.repository, pull)
        return Seen(
            "open",
            pull.head.sha,
            pull.base.ref,
            remote_tip,
            _how_it_stands(goal, remote_tip, tip),
            mergeable,
            base_tip,
            tuple(read_comments(self.repository, pull, reviews, self._is_writer, self._own_login)),
            self._ci(pull),
            _lost_tasks(goal, remote_tip),
            tuple(filter(self._is_writer, requesting_changes(reviews))),
        )

    def _ci(self, pull: Pull) -> Ci:
        commit = pull.head.sha
        if commit not in self._heads:
            self._heads[commit] = Head(expected_checks(self.repository, commit, pull), time.monotonic())
        head = self._heads[commit]
        listed = read_checks(self.repository, commit)
        so_far = ChecksSoFar(listed, head.expected, time.monotonic() - head.first_seen, time.time())
        failed = _names([check for check in listed.of_the_code if _has_found_a_fault(check)])
        on_base = self._failing_on_base(pull) if failed else ()
        held_up = [check for check in listed.counted if check.awaits_person or check.conclusion == "cancelled"]
        held_up += [check for check in listed.started_by_comments if check.failed]
        return Ci(
            passed=_names([check for check in listed.counted if check.succeeded]),
            failed=tuple(name for name in failed if name not in on_base),
            failed_on_base=tuple(name for name in failed if name in on_base),
            running=_names([check for check in listed.counted if check.running]),
            held_up=(*_names(held_up), *so_far.missing_checks, *so_far.missing_workflows),
            more_may_start=so_far.more_may_start,
        )

    def _failing_on_base(self, pull: Pull) -> tuple[str, ...]:
        checks = read_checks(self.repository, tip_of(self.repository, pull.base.ref)).counted
        return _names([check for check in checks if _has_found_a_fault(check)])


def tip_of_branch(goal: Goal) -> str:
    """The last commit of the goal's branch, even if the user has moved it."""
    found = goal.repo.resolve(f"refs/heads/{goal.state.branch.name}")
    return found[0] if found else goal.state.branch.tip


def _how_it_stands(goal: Goal, remote_tip: str, tip: str) -> RemoteIs:
    if remote_tip == tip:
        return "same"
    contains = goal.repo.contains
    if pushed := goal.repo.resolve(goal.ref("pull/pushed")):
        is_here, is_there = contains(tip, pushed[0]), contains(remote_tip, pushed[0])
        if is_here != is_there:
            return "rewritten" if is_here else "rewritten here"
    return "behind" if contains(tip, remote_tip) else "ahead"


def _lost_tasks(goal: Goal, remote_tip: str) -> tuple[str, ...]:
    state = goal.state
    unanswered = [concern for concern in state.pull.concerns.values() if concern.id not in state.pull.answered]
    commits = {task: state.tasks[task].commit for concern in unanswered for task in tasks_of(state, concern)}
    return tuple(task for task, commit in commits.items() if commit and not goal.repo.contains(remote_tip, commit))


def _has_found_a_fault(check: RemoteCheck) -> bool:
    return check.failed and check.conclusion != "cancelled"


def _names(checks: list[RemoteCheck]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check.name or "" for check in checks))
