"""Waiting until a commit's checks are all there, and have ended.

Right after a push, GitHub lists only the quickest of them. That all of those have passed proves nothing.
"""

import time
from datetime import datetime

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.checks import CommitChecks, read_checks
from goalward.github.errors import Transient
from goalward.github.pulls import Pull
from goalward.github.required_checks import RequiredCheck, default_branch, required_checks
from goalward.probes.git import git
from goalward.probes.github.workflow_files import Trigger, read_triggers

# How many seconds a check may take to appear.
OTHERS_START_WITHIN = 30  # for a service that we know nothing of
EXPECTED_START_WITHIN = 120  # for a workflow of the commit's, or a required check


class Expected(Struct, frozen=True):
    """What is known to be coming."""

    required: list[RequiredCheck]
    triggers: list[Trigger]  # of the commit's workflows, for pushes and pull requests
    open_pull: Pull | None  # whose head is the commit


class ChecksSoFar(Struct, frozen=True):
    """How far a commit's checks have come."""

    listed: CommitChecks
    expected: Expected
    waited: float  # by this probe
    now: float  # when the list was read, in seconds since the epoch

    @property
    def missing_checks(self) -> list[str]:
        """The names of the required checks that are not listed."""
        missing = set()
        for required in self.expected.required:
            if not any(required.is_met_by(check) for check in self.listed.checks):
                missing.add(required.context)
        return sorted(missing)

    @property
    def unstarted_triggers(self) -> list[Trigger]:
        """The triggers whose event has happened, and has started no workflow."""
        if self._has_actions and not self.listed.workflows:
            return []  # jobs do not name their event
        events = {"push", "pull_request"} if self.expected.open_pull else {"push"}
        events -= {run.event for run in self.listed.workflows}
        return [trigger for trigger in self.expected.triggers if trigger.event in events]

    @property
    def missing_workflows(self) -> list[str]:
        """In words, the workflows that have not started, although no filter could keep them from it."""
        events = {trigger.event for trigger in self.unstarted_triggers if not trigger.filtered}
        return [f"the workflow for {event}" for event in sorted(events)]

    @property
    def own_ci_is_absent(self) -> bool:
        """Whether the commit has workflows for any change, and only other services have reported.

        That is usual for a branch with no pull request: a preview is built, and the tests never run. Required checks
        say better what counts as CI, so with any of those this does not apply.
        """
        if self._has_actions or self.expected.required:
            return False
        return any(not trigger.by_paths for trigger in self.expected.triggers)

    @property
    def more_may_start(self) -> bool:
        """Whether it is too early to take the listed checks for all of them."""
        is_incomplete = bool(self.missing_checks or self.unstarted_triggers or not self.listed.counted)
        patience = EXPECTED_START_WITHIN if is_incomplete else OTHERS_START_WITHIN
        if not self._times:  # then only our own wait is known, and that Actions have had time to start
            return self.waited < patience and (is_incomplete or not self._has_actions)
        if self.missing_checks:  # one may start only when another has ended
            return self._seconds_since(max(self._times)) < patience
        since_push = self._seconds_since(min(self._times))  # the first check stands in for the push
        return max(since_push, self.waited) < patience

    @property
    def is_final(self) -> bool:
        """Whether waiting longer could not change the outcome."""
        counted = self.listed.counted
        if any(check.failed and check.conclusion != "cancelled" for check in counted):
            return True  # only a cancelled run may yet be superseded
        if any(check.running for check in counted):
            return False
        return any(check.awaits_person for check in counted) or not self.more_may_start

    @property
    def _has_actions(self) -> bool:
        return bool(self.listed.workflows) or any(check.is_actions_job for check in self.listed.checks)

    @property
    def _times(self) -> list[float]:
        """When each check was created, began and ended, as far as GitHub says."""
        moments: list[datetime | None] = []
        for check in self.listed.checks + self.listed.workflows:
            moments += [check.created_at, check.started_at, check.completed_at]
        return [moment.timestamp() for moment in moments if moment]

    def _seconds_since(self, moment: float) -> float:
        """Seconds since the moment, or since the pull request was opened if that is later: it starts checks too."""
        pull = self.expected.open_pull
        if pull and pull.created_at:
            moment = max(moment, pull.created_at.timestamp())
        return self.now - moment


def expected_checks(repository: Repository, commit: str, pull: Pull | None, named: tuple[str, ...] = ()) -> Expected:
    """What GitHub requires, what the user has `named`, and what the commit's workflows promise."""
    required = [RequiredCheck(name) for name in named] + _required_by_github(repository, pull)
    triggers = [trigger for trigger in read_triggers(commit) if trigger.event in ("push", "pull_request")]
    if pull and pull.state == "open" and pull.head.sha == commit:
        return Expected(required, triggers, open_pull=pull)
    return Expected(required, triggers, open_pull=None)


def _required_by_github(repository: Repository, pull: Pull | None) -> list[RequiredCheck]:
    """What the pull request's base requires. With none, what this branch requires, or else the default branch."""
    if pull:
        return required_checks(repository, pull.base.ref)
    required = required_checks(repository, git("branch", "--show-current") or "")
    return required or required_checks(repository, default_branch(repository))


def wait_for_checks(repository: Repository, commit: str, expected: Expected, seconds: float) -> ChecksSoFar:
    """Ask GitHub until the outcome is final, or the time is up."""
    start = time.monotonic()
    while True:
        waited = time.monotonic() - start
        time_is_up = waited >= seconds
        try:
            listed = read_checks(repository, commit)
        except Transient:
            if time_is_up:
                raise
        else:
            progress = ChecksSoFar(listed, expected, waited, time.time())
            if time_is_up or progress.is_final:
                return progress
        time.sleep(min(1 + waited / 4, 30, seconds - waited))
