"""Reading all that people have written on a pull request, and replying to it."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.pulls import Pull, User
from goalward.github.visible import visible_text
from goalward.policy.pulls.seen import PullComment
from goalward.policy.records import Concern
from goalward.system.digest import digest

# Replies are posted under the user's login, so this first line tells them from the user's own comments.
MARK = "<!-- goalward answers {} -->"
MARKED = re.compile(MARK.format(r"(?P<keys>[\w -]+)") + r"\s*")
THREADS = """
query($owner: String!, $name: String!, $number: Int!, $endCursor: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $endCursor) {
      nodes { isResolved comments(first: 1) { nodes { url } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}
"""
URLS_OF_RESOLVED = ".data.repository.pullRequest.reviewThreads.nodes[] | select(.isResolved) | .comments.nodes[].url"


class Written(Struct, frozen=True):
    """A comment in the conversation, a review, or a comment on a line."""

    id: int
    user: User | None = None
    body: str | None = None
    html_url: str = ""
    state: str = ""  # only a review has it
    # Only a comment on a line has these.
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    path: str = ""
    line: int | None = None  # None once that line has changed
    original_line: int | None = None
    start_line: int | None = None  # if it is on several lines, which a suggestion replaces together
    original_start_line: int | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def place(self) -> str:
        ends = (self.start_line, self.line) if self.line else (self.original_start_line, self.original_line)
        lines = "-".join(str(line) for line in ends if line)
        return f"{self.path}:{lines}" if lines else self.path


def read_reviews(repository: Repository, pull: Pull) -> list[Written]:
    """The oldest first."""
    return repository.every(f"pulls/{pull.number}/reviews", Written)


def requesting_changes(reviews: Sequence[Written]) -> list[str]:
    """The authors whose last verdict requests changes. A review that only comments leaves their verdict as it was."""
    verdicts = {review.author: review.state for review in reviews if review.state not in ("COMMENTED", "PENDING")}
    return [author for author, verdict in verdicts.items() if verdict == "CHANGES_REQUESTED"]


def read_comments(
    repository: Repository,
    pull: Pull,
    reviews: Sequence[Written],
    is_writer: Callable[[str], bool],
    own_login: Callable[[], str],
) -> list[PullComment]:
    """Every comment that has a text. A review that its author has yet to submit is left out, with its comments."""
    conversation = repository.every(f"issues/{pull.number}/comments", Written)
    on_lines = repository.every(f"pulls/{pull.number}/comments", Written)
    unsubmitted = {review.id for review in reviews if review.state == "PENDING"}
    resolved = _resolved_threads(repository, pull.number) if on_lines else set()
    listed = {
        "comment": conversation,
        "review": [review for review in reviews if review.id not in unsubmitted],
        "line": [comment for comment in on_lines if comment.pull_request_review_id not in unsubmitted],
    }

    def is_trusted(written: Written) -> bool:
        """In a fork the user has no write access. Having opened it is not enough: anybody can propose any branch."""
        return is_writer(written.author) or (written.user == pull.user and written.author == own_login())

    return [
        _as_comment(kind, written, is_trusted(written), resolved)
        for kind, items in listed.items()
        for written in items
        if written.body
    ]


def _as_comment(kind: str, written: Written, is_trusted: bool, resolved: set[int]) -> PullComment:
    body = written.body or ""
    mark = MARKED.match(body)
    answers: tuple[str, ...] = ()
    if mark and is_trusted:  # anybody could copy the mark
        answers = tuple(mark["keys"].split())
        body = body[mark.end() :]
    thread = (written.in_reply_to_id or written.id) if kind == "line" else 0
    return PullComment(
        key=f"{kind}-{written.id}-{digest(body)[:8]}",
        author=written.author,
        body=visible_text(body),
        url=written.html_url,
        by_writer=is_trusted and not written.author.endswith("[bot]"),  # other workflows may share an app's login
        answers=answers,
        thread=thread,
        place=written.place,
        is_settled=thread in resolved or written.state == "DISMISSED",
    )


def _resolved_threads(repository: Repository, number: int) -> set[int]:
    """The id of the first comment of each resolved thread. The REST API does not know of those."""
    urls = repository.query(THREADS, number, URLS_OF_RESOLVED)
    return {int(first) for first in re.findall(r"#discussion_r(\d+)", urls)}


def post_reply(repository: Repository, number: int, concern: Concern, text: str) -> None:
    """Reply in the concern's thread, or else in the conversation."""
    path = f"pulls/{number}/comments/{concern.thread}/replies" if concern.thread else f"issues/{number}/comments"
    repository.post(path, f"{MARK.format(' '.join(concern.keys))}\n{text}")
