"""The options of `probe github`, and its outcome.

In a goal, exit status 1 has the planner add work. So there the probe fails only for what new work could mend, and
otherwise waits for a person: when GitHub cannot be asked, when CI is still running, or when CI needs a pull request.
"""

import os
import re

from msgspec import Struct

from goalward.errors import UserError
from goalward.github.api import Repository
from goalward.github.checks import RemoteCheck
from goalward.github.errors import GitHubError
from goalward.github.failure_logs import explain_failures
from goalward.github.pulls import PULL_URL, Comment, Pull, pull_at, read_pull
from goalward.github.remotes import find_repository
from goalward.probes.errors import Failed, Waiting
from goalward.probes.github.pushed import require_pushed
from goalward.probes.github.waiting import ChecksSoFar, expected_checks, wait_for_checks
from goalward.probes.probe import Probe

WAIT_IN_A_GOAL = 1200


class Options(Struct, frozen=True):
    pull_request: str | None
    repo: str | None
    require: tuple[str, ...]
    wait: float | None


class Undecided(Failed):
    """No check has failed, but not all have passed. By hand that fails the probe, and a goal waits."""


def examine(probe: Probe, options: Options) -> None:
    """Wait for the commit's checks, and record each one."""
    goal_branch = os.environ.get("GOALWARD_BRANCH")
    try:
        _examine(probe, options, goal_branch)
    except UserError as error:
        is_failure = isinstance(error, Failed) and not isinstance(error, Undecided)
        if goal_branch and not is_failure:
            raise Waiting(error.cause, error.fix) from None
        raise


def _examine(probe: Probe, options: Options, goal_branch: str | None) -> None:
    commit = probe.committed().commit
    repository, named_pull = _find_subject(options)
    require_pushed(repository, commit, named_pull, goal_branch)
    pull = named_pull or pull_at(repository, commit)
    has_pull = pull is not None and pull.head.sha == commit
    expected = expected_checks(repository, commit, pull, options.require)
    progress = wait_for_checks(repository, commit, expected, _seconds_to_wait(options, goal_branch))
    if pull:
        _save_pull(probe, repository, pull)
    checks = progress.listed.counted
    probe.save_json("checks.json", checks)
    probe.facts.update(repository=repository.name, pull_request=pull and pull.number, checks=len(checks))
    _record_checks(probe, repository, checks)
    if probe.failures:
        return
    _require_ended(progress)
    _require_none_missing(progress, has_pull)
    _require_successes(probe, checks, options.require, has_pull)


def _find_subject(options: Options) -> tuple[Repository, Pull | None]:
    """The repository, and the pull request if the user names one."""
    if not options.pull_request:
        return find_repository(options.repo), None
    link = re.match(PULL_URL, options.pull_request)
    if link:
        repository = Repository(link["host"], link["name"])
        return repository, read_pull(repository, link["number"])
    if not re.fullmatch(r"#?[0-9]{1,9}", options.pull_request):
        raise UserError(f"{options.pull_request} does not name a pull request.", "Give its number or its URL.")
    repository = find_repository(options.repo)
    return repository, read_pull(repository, options.pull_request.lstrip("#"))


def _seconds_to_wait(options: Options, goal_branch: str | None) -> float:
    if options.wait is not None:
        return options.wait
    return WAIT_IN_A_GOAL if goal_branch else 0


def _save_pull(probe: Probe, repository: Repository, pull: Pull) -> None:
    path = f"pulls/{pull.number}"
    probe.save_json("pull-request.json", pull)
    try:
        probe.save_json("reviews.json", repository.every(f"{path}/reviews", Comment))
        probe.save_json("review-comments.json", repository.every(f"{path}/comments", Comment))
        probe.save_json("comments.json", repository.every(f"issues/{pull.number}/comments", Comment))
        probe.save("pull-request.diff", repository.text(path, "--header", "Accept: application/vnd.github.diff"))
    except GitHubError as error:  # GitHub refuses a very large diff, for one. The outcome does not depend on these.
        probe.remark(error.cause)


def _record_checks(probe: Probe, repository: Repository, checks: list[RemoteCheck]) -> None:
    for check in checks:
        if check.succeeded or check.failed:
            probe.record(check.succeeded, f"{check.name}: {check.conclusion}")
        else:
            probe.remark(f"{check.name}: {check.conclusion or f'still {check.status}'}")
    try:
        details = explain_failures(repository, checks)
    except GitHubError as error:  # the outcome does not depend on these
        details = error.cause
    if details:
        probe.save("failures.txt", details)
        probe.remark(details)


def _require_ended(progress: ChecksSoFar) -> None:
    checks = progress.listed.counted
    for check in checks:
        if check.awaits_person:
            raise Waiting(f"{check.name} waits for somebody to approve it.", "Approve it on GitHub, then ask again.")
    if any(check.running for check in checks):
        raise Undecided("Some checks have not ended.", "Ask again later; --wait gives them time.")
    if progress.more_may_start:
        absent = _absent(progress) or "More checks may yet start."
        raise Undecided(absent, "Ask again in a moment; --wait gives CI time to start.")


def _require_none_missing(progress: ChecksSoFar, has_pull: bool) -> None:
    if progress.missing_checks or not progress.listed.counted:
        raise _did_not_run(_absent(progress), has_pull)
    if progress.missing_workflows:
        raise Undecided(_absent(progress), "See that Actions are enabled, and that the pull request has no conflict.")
    if progress.own_ci_is_absent:
        fix = "Open a pull request that they run for, or name the checks that count with --require."
        raise Undecided("None of this commit's workflows ran.", fix)


def _absent(progress: ChecksSoFar) -> str:
    """A sentence on what is expected and not listed, or "" if nothing is."""
    sentences = []
    if not progress.listed.counted:
        sentences.append("No check ran for this commit.")
    sentences += [f"{name}: required, and has not started." for name in progress.missing_checks]
    for event in sorted({trigger.event for trigger in progress.unstarted_triggers}):
        sentences.append(f"No workflow has started for the {event} event.")
    return " ".join(sentences)


def _require_successes(probe: Probe, checks: list[RemoteCheck], named: tuple[str, ...], has_pull: bool) -> None:
    """GitHub lets a required check be skipped. `--require` does not, and some check has to succeed."""
    succeeded = {check.name for check in checks if check.succeeded}
    if not succeeded:
        raise _did_not_run("No check ran for this commit: all were skipped.", has_pull)
    for name in named:
        if name not in succeeded:
            probe.record(False, f"{name}: required, and did not succeed")


def _did_not_run(cause: str, has_pull: bool) -> Failed:
    if has_pull:
        return Failed(cause, "Have CI run for this pull request.")
    return Undecided(cause, "Have CI run for this branch, or open a pull request for it: gh pr create --draft")
