"""Who has write access to a repository. Only their words may become work."""

from collections.abc import Iterable
from urllib.parse import quote

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.errors import Forbidden, NotFound


class Permission(Struct, frozen=True):
    """A login's base role. GitHub reports "maintain" as "write", and "triage" as "read"."""

    permission: str


def writers_among(repository: Repository, logins: Iterable[str]) -> set[str]:
    """Those of the logins that have write access, for one request each."""
    return {login for login in set(logins) if has_write_access(repository, login)}


def has_write_access(repository: Repository, login: str) -> bool:
    """Whether GitHub says so. A comment's `author_association` does not: a member or collaborator may only read.

    GitHub tells only those who have write access themselves. For anybody else, the owner alone is known to have it.
    """
    if not login:  # the account was deleted
        return False
    if login.lower() == repository.owner.lower():
        return True
    try:
        answer = repository.one(f"collaborators/{quote(login, safe='')}/permission", Permission)
    except (NotFound, Forbidden):
        return False
    return answer.permission in ("admin", "write")
