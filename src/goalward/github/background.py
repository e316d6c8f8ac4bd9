"""Background for a planner: why the pull request that a goal names is failing. No agent needs a login for it."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from goalward.errors import UserError
from goalward.github.api import Repository
from goalward.github.checks import read_checks
from goalward.github.failure_logs import explain_failures, start_and_end
from goalward.github.pulls import PULL_URL, read_pull
from goalward.github.remotes import find_repository
from goalward.jobs.secrets import Mask
from goalward.text import printable

PULL_IN_WORDS = r"(?i)\b(?:PR|pull[ -]request)\s*(?:number\s*|no\.\s*)?[#-]?(?P<number>\d{1,9})\b"
TIMEOUT = 20  # a planner waits for this


def failing_logs(goal_text: str, cwd: Path) -> str:
    """A report on the pull request that the text names, or "" if it names none."""
    link = re.search(PULL_URL, goal_text)
    named = link or re.search(PULL_IN_WORDS, goal_text)
    if not named:
        return ""
    try:
        if link and link["host"] != "github.com" and link["host"] != find_repository(None, cwd).host:
            return ""  # gh would send the user's token to any host that a text names
        repository = Repository(link["host"], link["name"]) if link else find_repository(None, cwd)
        report = _report(replace(repository, timeout=TIMEOUT), named["number"])
    except UserError as error:
        report = f"The checks of pull request {named['number']} could not be read. {error.cause}"
    return Mask.of(os.environ, ()).text(printable(report))


def _report(repository: Repository, number: str) -> str:
    pull = read_pull(repository, number)
    about = f"Pull request {number}, {pull.title!r}, is branch {pull.head.ref} at {pull.head.sha[:12]}."
    checks = read_checks(repository, pull.head.sha).of_the_code
    failing = "\n".join(f"- {check.name}" for check in checks if check.failed)
    if not failing:
        return f"{about} No check is failing."
    return f"{about} Failing checks:\n{start_and_end(failing, 2000)}\n\n{explain_failures(repository, checks)}"
