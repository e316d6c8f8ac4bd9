"""`probe github`: whether GitHub's checks succeeded for this very commit. It only reads."""

import os
import re
import shlex
import time
from collections.abc import Sequence

from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.ci import PASSED_OVER, Run, explain, read_checks
from goalward.probes.core import Failed, Probe, Waiting
from goalward.probes.gh import Absent, Repository, find_repository, remote_url
from goalward.probes.programs import git
from goalward.probes.pulls import PULL_URL, Head, Pull, save_pull

FIRST_CHECK_WITHIN = 120
WAIT_IN_A_GOAL = 1200


class Options(Struct, frozen=True):
    pull_request: str | None
    repo: str | None
    require: tuple[str, ...]
    wait: float | None


def examine(probe: Probe, options: Options) -> None:
    commit, repo, pull_request = probe.committed().commit, options.repo, options.pull_request
    if match := re.match(PULL_URL, pull_request or ""):
        repo, pull_request = f"{match[1]}/{match[2]}", match[3]
    if pull_request and not re.fullmatch(r"#?[0-9]{1,9}", pull_request):
        raise UserError(f"{pull_request} does not name a pull request.", "Give its number or its URL.")
    repository = find_repository(repo)
    pull = repository.one(f"pulls/{pull_request.lstrip('#')}", Pull) if pull_request else None
    require_pushed(repository, commit, pull)
    if not pull:
        pull = next((one for one in repository.every(f"commits/{commit}/pulls", Pull) if one.head.sha == commit), None)
    usual_wait = WAIT_IN_A_GOAL if "GOALWARD_BRANCH" in os.environ else 0
    runs = await_checks(repository, commit, options.require, usual_wait if options.wait is None else options.wait)
    if pull:
        save_pull(probe, repository, pull)
    probe.save_json("checks.json", runs)
    probe.facts.update(repository=repository.name, pull_request=pull and pull.number, checks=len(runs))
    for run in runs:
        ok = None if run.conclusion in PASSED_OVER else (run.status, run.conclusion) == ("completed", "success")
        probe.record(ok, f"{run.name}: {run.conclusion or f'still {run.status}; --wait gives it time'}")
    if details := explain(repository, runs):
        probe.save("failures.txt", details)
        probe.record(None, details)
    succeeded = {run.name for run in runs if run.conclusion == "success"}
    for name in sorted(set(options.require) - succeeded):
        probe.record(False, f"{name}: required, and did not succeed")
    if all(run.conclusion in PASSED_OVER for run in runs):
        raise Failed(f"No check ran for commit {commit[:12]}.", "Have CI run for this branch, or open a pull request.")


def require_pushed(repository: Repository, commit: str, pull: Pull | None) -> None:
    if pull and pull.head.sha == commit:
        return
    goal_branch = os.environ.get("GOALWARD_BRANCH")
    # `run --push` pushes to the goal's branch, never to that of a pull request, so in a goal either will do.
    if goal_branch or not pull:
        try:
            repository.one(f"commits/{commit}", Head)
            return
        except Absent:
            repository.get("")  # fails if it is the repository that cannot be seen
    remote = re.sub(r"(?<=://)[^/]*@", "", url) if (url := remote_url()).startswith("http") else url
    branch = goal_branch or git("branch", "--show-current") or f"commit-{commit[:12]}"
    cause = f"Commit {commit[:12]} has not been pushed to {repository.name}."
    if pull and not goal_branch:
        cause = f"Pull request {pull.number} is at {pull.head.sha[:12]}, and this is commit {commit[:12]}."
        branch = pull.head.ref
        if pull.head.repo and pull.head.repo != pull.base.repo:
            remote = pull.head.repo.clone_url
    remote = remote or f"https://{repository.host}/{repository.name}.git"
    push = shlex.join(["git", "push", remote, f"{commit}:refs/heads/{branch}"])
    raise Waiting(cause, f"{'Use `goalward run --push`, or push' if goal_branch else 'Push'} it: {push}")


def await_checks(repository: Repository, commit: str, required: Sequence[str], wait: float) -> list[Run]:
    start = time.monotonic()
    while True:
        runs = read_checks(repository, commit)
        waited = time.monotonic() - start
        unfinished = any(run.status != "completed" for run in runs)
        expected = waited < FIRST_CHECK_WITHIN and (not runs or set(required) - {run.name for run in runs})
        if waited >= wait or any(run.failed for run in runs) or not (unfinished or expected):
            return runs
        time.sleep(min(1 + waited / 4, 30, wait - waited))
