"""Reading issues, with the comments of their authors and of people who have write access."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from urllib.parse import urlencode

from msgspec import Struct

from goalward.github.access import has_write_access
from goalward.github.api import Repository
from goalward.github.pulls import Comment, User
from goalward.github.remotes import NAME
from goalward.github.visible import visible_text
from goalward.plan.values import one_line
from goalward.policy.records import Issue, IssueComment
from goalward.text import shorten

ISSUE_URL = rf"https?://(?P<host>[\w.:-]+)/{NAME}/issues/(?P<number>\d{{1,9}})\b"
# In characters. Every prompt of the goal holds the issue.
LONGEST_TITLE = 200
LONGEST_BODY = 12_000
LONGEST_COMMENT = 4_000
ROOM_FOR_COMMENTS = 12_000
MOST_COMMENTERS = 100  # of one issue, the latest first; each takes a request
REQUESTS_AT_ONCE = 4
DELETED_ACCOUNT = "ghost"

_has_write_access = lru_cache(maxsize=None)(has_write_access)


class Listed(Struct, frozen=True):
    """An issue as GitHub sends it. To this part of the API, a pull request is an issue too."""

    number: int
    title: str
    state: str = "open"
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, object] | None = None

    @property
    def is_pull_request(self) -> bool:
        return self.pull_request is not None


def find_issue(repository: Repository, number: int) -> Listed:
    return repository.one(f"issues/{number}", Listed)


def labelled(repository: Repository, labels: Sequence[str]) -> list[Listed]:
    """The open issues that have all the labels, the oldest first."""
    query = urlencode({"labels": ",".join(labels), "state": "open", "direction": "asc"})
    found = {listed.number: listed for listed in repository.every(f"issues?{query}", Listed)}  # pages may overlap
    return [listed for _, listed in sorted(found.items()) if not listed.is_pull_request]


def read_issue(repository: Repository, listed: Listed) -> Issue:
    """The issue as a goal keeps it: what a reader sees of it, within the limits on size."""
    author = _login(listed.user)
    comments = [comment for comment in repository.every(f"issues/{listed.number}/comments", Comment) if comment.body]
    kept = _latest_that_fit(list(_trusted(repository, author, comments)))
    return Issue(
        host=repository.host,
        repository=repository.name,
        number=listed.number,
        title=shorten(one_line(visible_text(listed.title, is_markdown=False)), LONGEST_TITLE),
        author=author,
        body=cut(visible_text(listed.body or ""), LONGEST_BODY),
        comments=kept,
        comments_left_out=len(comments) - len(kept),
        is_closed=listed.state == "closed",
    )


def _login(user: User | None) -> str:
    """Nothing for a deleted account, since all of those share one name."""
    login = re.sub(r"[^\w\[\]-]", "", user.login)[:50] if user else ""
    return "" if login == DELETED_ACCOUNT else login


def _trusted(repository: Repository, author: str, comments: Sequence[Comment]) -> Iterator[IssueComment]:
    logins = dict.fromkeys(_login(comment.user) for comment in reversed(comments))
    others = [login for login in logins if login and login != author][:MOST_COMMENTERS]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        may_write = dict(zip(others, threads.map(partial(_has_write_access, repository), others), strict=True))
    for comment in comments:
        login = _login(comment.user)
        if login and (login == author or may_write.get(login)):
            yield IssueComment(login, comment.body or "")


def _latest_that_fit(comments: Sequence[IssueComment]) -> tuple[IssueComment, ...]:
    kept: list[IssueComment] = []
    room = ROOM_FOR_COMMENTS
    for comment in reversed(comments):
        body = cut(visible_text(comment.body), LONGEST_COMMENT)
        room -= _size(body) + len(comment.author) + 20  # with the line that introduces it
        if room < 0:
            break
        if body:
            kept.append(IssueComment(comment.author, body))
    return tuple(reversed(kept))


def _size(text: str) -> int:
    """The length of a text once each of its lines is quoted."""
    return len(text) + 4 * text.count("\n")


def cut(text: str, most: int) -> str:
    """The text's start and its end, which is where a pasted log has its error."""
    if _size(text) <= most:
        return text
    half = most // 2
    while _size(text[:half]) + _size(text[-half:]) > most:
        half = half * 3 // 4
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out]\n{text[-half:]}"
