"""Pull requests: reading them, and opening one."""

import re
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

from goalward.errors import UserError
from goalward.github.api import Repository
from goalward.github.errors import Malformed
from goalward.github.gh import run_gh
from goalward.github.remotes import NAME
from goalward.text import last_lines

PULL_URL = rf"https?://(?P<host>[\w.:-]+)/{NAME}/pull/(?P<number>\d{{1,9}})\b"


class User(Struct, frozen=True):
    login: str = ""


class Origin(Struct, frozen=True):
    """The repository that one side of a pull request is in."""

    clone_url: str = ""


class Side(Struct, frozen=True):
    """The head or the base of a pull request."""

    sha: str
    ref: str = ""
    repo: Origin | None = None


class Pull(Struct, frozen=True):
    number: int
    title: str
    state: str
    head: Side
    base: Side
    body: str | None = None
    user: User | None = None
    draft: bool = False
    html_url: str = ""
    created_at: datetime | None = None
    merged: bool = False
    mergeable: bool | None = None  # None until GitHub has worked it out


class Comment(Struct, frozen=True, omit_defaults=True):
    """A review, a comment on a line, or a comment on the whole pull request."""

    user: User | None = None
    body: str | None = None
    state: str = ""
    path: str = ""
    line: int | None = None


class NewPull(Struct, frozen=True):
    """A pull request that is to be opened."""

    head: str  # BRANCH, or OWNER:BRANCH for a branch in a fork
    base: str | None  # None is the default branch
    title: str
    body: str
    draft: bool


def number_in(url: str) -> int:
    link = re.match(PULL_URL, url)
    if not link:
        raise Malformed(f"gh did not say where the pull request is: {url}")
    return int(link["number"])


def read_pull(repository: Repository, number: str) -> Pull:
    return repository.one(f"pulls/{number}", Pull)


def tip_of(repository: Repository, branch: str) -> str:
    """The branch's last commit. A pull request's `base.sha` may be an earlier one."""
    return repository.one(f"commits/heads/{quote(branch)}", Side).sha


def pull_at(repository: Repository, commit: str) -> Pull | None:
    """A pull request whose head is this commit: an open one, if there is any."""
    pulls = [pull for pull in repository.every(f"commits/{commit}/pulls", Pull) if pull.head.sha == commit]
    return max(pulls, key=lambda pull: pull.state == "open", default=None)


def open_pull(repository: Repository, pull: NewPull) -> tuple[str, bool]:
    """Open the pull request unless its branch has one. Returns the URL, and whether it is new."""
    # Without --repo, gh would prefer a remote named "upstream", whoever that belongs to.
    args = ["pr", "create", "--repo", f"{repository.host}/{repository.name}", "--head", pull.head]
    args += ["--title", pull.title, "--body-file", "-"]
    if pull.base:
        args += ["--base", pull.base]
    if pull.draft:
        args.append("--draft")
    reply = run_gh(args, repository.host, repository.timeout, stdin=pull.body)
    if reply.status == 0:
        return last_lines(reply.stdout.decode(errors="replace"), 1), True
    existing = re.search(r"already exists:\s*(https?://\S+)", reply.stderr)
    if existing:
        return existing[1], False
    cause = f"gh opened no pull request: {last_lines(reply.stderr, 5)}"
    raise UserError(cause, "Check `gh auth status`, and that the remote has the base branch (--base).", status=1)
