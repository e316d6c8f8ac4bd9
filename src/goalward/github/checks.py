"""The checks that GitHub ran on a commit: check runs, commit statuses and workflow runs, in one shape."""

from datetime import datetime

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.errors import Malformed, NotFound
from goalward.text import count

ACTIONS = "github-actions"
COMMENT_EVENTS = ("issue_comment", "pull_request_review", "pull_request_review_comment")
PASSED_OVER = ("skipped", "neutral")  # these fail nothing, as for GitHub's own branch protection


class App(Struct, frozen=True):
    """The GitHub App that made a check run."""

    id: int | None = None
    slug: str = ""


class Suite(Struct, frozen=True):
    id: int


class Output(Struct, frozen=True):
    summary: str | None = None
    annotations_count: int = 0


class RemoteCheck(Struct, frozen=True, omit_defaults=True):
    """A check run, a workflow run or a commit status."""

    id: int
    name: str | None
    head_sha: str
    status: str | None
    conclusion: str | None
    created_at: datetime | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    output: Output = Output()
    # Only a check run has these.
    app: App | None = None
    check_suite: Suite | None = None
    # Only a workflow run has these. Its jobs are the check runs of its suite.
    workflow_id: int = 0
    check_suite_id: int | None = None
    event: str = ""
    head_branch: str | None = None

    @property
    def succeeded(self) -> bool:
        return self.status == "completed" and self.conclusion == "success"

    @property
    def passed_over(self) -> bool:
        return self.status == "completed" and self.conclusion in PASSED_OVER

    @property
    def awaits_person(self) -> bool:
        """Whether somebody has to approve it, as for a newcomer's pull request or a protected environment."""
        return self.status in ("waiting", "action_required") or self.conclusion == "action_required"

    @property
    def running(self) -> bool:
        return self.status != "completed" and not self.awaits_person

    @property
    def failed(self) -> bool:
        return not (self.succeeded or self.passed_over or self.awaits_person or self.running)

    @property
    def is_actions_job(self) -> bool:
        return self.app is not None and self.app.slug == ACTIONS


class CommitChecks(Struct, frozen=True):
    """What GitHub lists for a commit, without what later runs have superseded."""

    checks: list[RemoteCheck]  # check runs and commit statuses
    workflows: list[RemoteCheck]

    @property
    def counted(self) -> list[RemoteCheck]:
        """All that has a say. A workflow has one until it succeeds: it may have jobs that are not listed yet."""
        return self.checks + [run for run in self.workflows if not (run.succeeded or run.passed_over)]

    @property
    def started_by_comments(self) -> list[RemoteCheck]:
        """The workflows that anybody can start with a comment, and their jobs. Their logs may hold that comment."""
        runs = [run for run in self.workflows if run.event in COMMENT_EVENTS]
        suites = {run.check_suite_id for run in runs}
        return [check for check in self.checks if check.check_suite and check.check_suite.id in suites] + runs

    @property
    def of_the_code(self) -> list[RemoteCheck]:
        """Those that have a say, and whose logs an agent may read."""
        left_out = self.started_by_comments
        return [check for check in self.counted if check not in left_out]


class Status(Struct, frozen=True):
    """A commit status, the older kind of check."""

    context: str
    state: str
    description: str | None = None
    created_at: datetime | None = None


class Page(Struct, frozen=True):
    """One page of any of the three lists."""

    total_count: int
    sha: str = ""
    check_runs: list[RemoteCheck] = []
    workflow_runs: list[RemoteCheck] = []
    statuses: list[Status] = []


def read_checks(repository: Repository, commit: str) -> CommitChecks:
    # Workflows are read first: once one is seen to have ended, all of its jobs are listed.
    try:
        workflows = _read_list(repository, f"actions/runs?head_sha={commit}")
    except NotFound:  # Actions are turned off
        workflows = []
    checks = _read_list(repository, f"commits/{commit}/check-runs")
    checks += _read_list(repository, f"commits/{commit}/status")
    for check in checks + workflows:
        if check.head_sha != commit:
            raise Malformed(f"The check {check.name} is for commit {check.head_sha[:12]}, not for {commit[:12]}.")
    return _without_superseded(checks, workflows)


def _read_list(repository: Repository, path: str) -> list[RemoteCheck]:
    pages = repository.pages(path, Page)
    found = []
    for page in pages:
        found += page.check_runs + page.workflow_runs
        found += [_as_check(status, page.sha) for status in page.statuses]
    total = max(page.total_count for page in pages)
    if len(found) < total:
        raise Malformed(f"GitHub listed only {len(found)} of {count(total, 'check')}.")
    return found


def _as_check(status: Status, commit: str) -> RemoteCheck:
    is_pending = status.state == "pending"
    return RemoteCheck(
        id=0,
        name=status.context,
        head_sha=commit,
        status="pending" if is_pending else "completed",
        conclusion=None if is_pending else status.state,
        created_at=status.created_at,
        output=Output(status.description),
    )


def _without_superseded(checks: list[RemoteCheck], workflows: list[RemoteCheck]) -> CommitChecks:
    current = []
    superseded_suites = set()
    for run in workflows:
        if any(_supersedes(other, run) for other in workflows):
            superseded_suites.add(run.check_suite_id)
        else:
            current.append(run)
    kept = [check for check in checks if not check.check_suite or check.check_suite.id not in superseded_suites]
    return CommitChecks(kept, current)


def _supersedes(later: RemoteCheck, earlier: RemoteCheck) -> bool:
    """Whether one run of a workflow takes the place of another.

    A cancelled run gives way to any later one, as when a pull request's run cancels the push's. Any other gives way
    only to a run for the same event and branch. A run that was skipped takes no place: it tested nothing.
    """
    if later.workflow_id != earlier.workflow_id or later.id <= earlier.id or later.passed_over:
        return False
    if earlier.conclusion == "cancelled":
        return True
    return later.event == earlier.event and later.head_branch == earlier.head_branch
