"""The outcomes of the suites on the tree where the repository's last goal ended. The next one may start there."""

import msgspec

from goalward.git.repo import Repo
from goalward.policy.records import Outcome
from goalward.store.encoding import encode
from goalward.store.goal_folders import home
from goalward.system.disk import store

FILE = ".last-tree.json"


def last_outcomes(repo: Repo) -> dict[str, Outcome]:
    """By the key of each run. Without them the suites just run, so a missing or damaged file is no error."""
    try:
        return msgspec.json.decode((home(repo) / FILE).read_bytes(), type=dict[str, Outcome])
    except (OSError, msgspec.DecodeError):
        return {}


def keep_outcomes(repo: Repo, outcomes: dict[str, Outcome]) -> None:
    store(home(repo) / FILE, encode(outcomes))
