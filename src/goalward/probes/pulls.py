"""Pull requests: keeping one as evidence, and telling a planner why the one that a goal names is failing."""

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.errors import UserError
from goalward.probes.ci import explain, read_checks, within
from goalward.probes.core import Failed, Probe
from goalward.probes.gh import NAME, Repository, find_repository
from goalward.system.secrets import Mask
from goalward.text import printable

PULL_URL = rf"https?://([\w.:-]+)/({NAME})/pull/(\d{{1,9}})\b"
PULL_WORDS = r"(?i)\b(?:PR|pull[ -]request)\s*(?:number\s*|no\.\s*)?[#-]?(\d{1,9})\b"


class Named(Struct, frozen=True, omit_defaults=True):
    """A user or a repository."""

    login: str = ""
    clone_url: str = ""


class Head(Struct, frozen=True):
    sha: str
    ref: str = ""
    repo: Named | None = None


class Pull(Struct, frozen=True):
    number: int
    title: str
    state: str
    head: Head
    base: Head
    body: str | None = None
    user: Named | None = None
    draft: bool = False
    html_url: str = ""


class Remark(Struct, frozen=True, omit_defaults=True):
    """A review or a comment."""

    user: Named | None = None
    body: str | None = None
    state: str = ""
    path: str = ""
    line: int | None = None


def save_pull(probe: Probe, repository: Repository, pull: Pull) -> None:
    path = f"pulls/{pull.number}"
    probe.save_json("pull-request.json", pull)
    probe.save_json("reviews.json", repository.every(f"{path}/reviews", Remark))
    probe.save_json("review-comments.json", repository.every(f"{path}/comments", Remark))
    probe.save_json("comments.json", repository.every(f"issues/{pull.number}/comments", Remark))
    try:
        diff = repository.get(path, "--header", "Accept: application/vnd.github.diff")
        probe.save("pull-request.diff", diff.decode(errors="replace"))
    except Failed as error:  # GitHub refuses a very large diff
        probe.record(None, error.cause)


def failing_logs(text: str, cwd: Path) -> str:
    """For the planner: why the pull request that a goal names is failing. Empty if the goal names none."""
    link, words = re.search(PULL_URL, text), re.search(PULL_WORDS, text)
    if not (number := link[3] if link else words and words[1]):
        return ""
    try:
        if link and link[1] != "github.com" and link[1] != find_repository(None, cwd).host:
            return ""  # gh would send the user's token to any host that a text names
        repository = replace(Repository(link[1], link[2]) if link else find_repository(None, cwd), timeout=20)
        pull = repository.one(f"pulls/{number}", Pull)
        runs = read_checks(repository, pull.head.sha)
        failing = within("\n".join(f"- {run.name}" for run in runs if run.failed), 2000)
        found = f"Failing checks:\n{failing}\n\n{explain(repository, runs)}" if failing else "No check is failing."
        report = f"Pull request {number}, {pull.title!r}, is branch {pull.head.ref} at {pull.head.sha[:12]}. {found}"
    except UserError as error:
        report = f"The checks of pull request {number} could not be read. {error.cause}"
    return printable(Mask.of(os.environ, ()).text(report))
