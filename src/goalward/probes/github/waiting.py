"""Waiting until a commit's checks are all there, and have ended.

Right after a push, GitHub lists only the quickest of them. That all of those have passed proves nothing.
"""

import time

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.checks import CommitChecks, read_checks
from goalward.github.errors import Transient
from goalward.github.required_checks import RequiredCheck
from goalward.probes.github.workflow_files import Trigger

# Seconds from a commit's first check.
OTHERS_START_WITHIN = 30  # for a service that we know nothing of
EXPECTED_START_WITHIN = 120  # for a workflow of the commit's, or a required check


class Expected(Struct, frozen=True):
    """What is known to be coming."""

    required: list[RequiredCheck] = []
    triggers: list[Trigger] = []  # for the events that have happened: the push, and any pull request


class Progress(Struct, frozen=True):
    """How far a commit's checks have come."""

    listed: CommitChecks
    expected: Expected
    waited: float  # by this probe
    first_check_age: float | None  # None if GitHub has given no check a time yet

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
        """The triggers for whose event no workflow has started."""
        if self._has_actions and not self.listed.workflows:
            return []  # jobs do not name their event
        started = {run.event for run in self.listed.workflows}
        return [trigger for trigger in self.expected.triggers if trigger.event not in started]

    @property
    def more_may_start(self) -> bool:
        """Whether it is too early to take the listed checks for all of them."""
        age = max(self.waited, self.first_check_age or 0)
        if self.missing_checks or self.unstarted_triggers or not self.listed.counted:
            return age < EXPECTED_START_WITHIN
        if self.first_check_age is None and self._has_actions:
            return False
        return age < OTHERS_START_WITHIN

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


def wait_for_checks(repository: Repository, commit: str, expected: Expected, seconds: float) -> Progress:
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
            progress = Progress(listed, expected, waited, _first_check_age(listed))
            if time_is_up or progress.is_final:
                return progress
        time.sleep(min(1 + waited / 4, 30, seconds - waited))


def _first_check_age(listed: CommitChecks) -> float | None:
    """Seconds since the first check began, which is the nearest that GitHub tells to the time of the push."""
    times = [check.created_at or check.started_at for check in listed.checks + listed.workflows]
    known = [moment.timestamp() for moment in times if moment]
    if not known:
        return None
    return time.time() - min(known)
