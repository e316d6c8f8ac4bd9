"""Making sure that GitHub has the commit, and naming the push if it has not."""

import re
import shlex

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.errors import NotFound
from goalward.github.pulls import Pull
from goalward.github.remotes import remote_url
from goalward.probes.errors import Waiting
from goalward.probes.git import git


class Anything(Struct):
    """An answer of which only its existence matters."""


def require_pushed(repository: Repository, commit: str, pull: Pull | None, goal_branch: str | None) -> None:
    """The commit must be the head of the pull request, if one is named.

    In a goal it may be anywhere on GitHub: `run --push` pushes to the goal's branch, never to that of a pull request.
    """
    if pull and pull.head.sha == commit:
        return
    if pull and not goal_branch:
        raise _pull_is_elsewhere(repository, commit, pull)
    if _has_commit(repository, commit):
        return
    cause = f"Commit {commit[:12]} has not been pushed to {repository.name}."
    branch = goal_branch or git("branch", "--show-current") or f"commit-{commit[:12]}"
    push = _push_command(_shown_remote(repository), commit, branch)
    if goal_branch:
        raise Waiting(cause, f"Use `goalward run --push`, or push it: {push}")
    raise Waiting(cause, f"Push it: {push}")


def _has_commit(repository: Repository, commit: str) -> bool:
    try:
        repository.one(f"commits/{commit}", Anything)
    except NotFound:
        repository.one("", Anything)  # this raises if it is the repository that cannot be seen
        return False
    return True


def _pull_is_elsewhere(repository: Repository, commit: str, pull: Pull) -> Waiting:
    remote = _shown_remote(repository)
    if pull.head.repo and pull.head.repo != pull.base.repo:  # it comes from a fork
        remote = pull.head.repo.clone_url
    cause = f"Pull request {pull.number} is at {pull.head.sha[:12]}, and this is commit {commit[:12]}."
    return Waiting(cause, f"Push it: {_push_command(remote, commit, pull.head.ref)}")


def _shown_remote(repository: Repository) -> str:
    """The remote's URL, without any password in it."""
    url = re.sub(r"^(https?://)[^/]*@", r"\1", remote_url())
    return url or f"https://{repository.host}/{repository.name}.git"


def _push_command(remote: str, commit: str, branch: str) -> str:
    return shlex.join(["git", "push", remote, f"{commit}:refs/heads/{branch}"])
