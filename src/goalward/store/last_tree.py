"""The outcomes of the suites on the tree where the repository's last goal ended. The next one may start there."""

import time

import msgspec

from goalward.git.repo import Repo
from goalward.policy.records import Outcome
from goalward.store.encoding import encode
from goalward.store.goal_folders import home
from goalward.system.disk import store

FILE = ".last-tree.json"
LONGEST_KEPT = 86400  # seconds: a suite also depends on the date, on services and on what is installed


def last_outcomes(repo: Repo) -> dict[str, Outcome]:
    """By the key of each run. Without them the suites just run, so a missing or damaged file is no error."""
    path = home(repo) / FILE
    try:
        if time.time() - path.stat().st_mtime > LONGEST_KEPT:
            return {}
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Outcome])
    except (OSError, msgspec.DecodeError):
        return {}


def keep_outcomes(repo: Repo, outcomes: dict[str, Outcome]) -> None:
    store(home(repo) / FILE, encode(outcomes))
