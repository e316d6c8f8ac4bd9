"""A goal's issues, as the user sees them. Their text is somebody else's, so it is always marked as quoted."""

from collections.abc import Iterator, Sequence

from goalward.policy.records import Issue
from goalward.policy.state import State
from goalward.text import count
from goalward.views.style import brief, capped, listed, quoted

LINES_SHOWN = 8


def titles(state: State) -> list[str]:
    return [quoted(f"{issue.reference} {brief(issue.title, 90)}") for issue in state.issues]


def for_approval(issues: Sequence[Issue]) -> Iterator[str]:
    for issue in issues:
        yield f"  {issue.reference}, by {issue.author or 'a deleted account'}: {'; '.join(_facts(issue))}"
        yield quoted(issue.title)
        lines = [quoted(brief(line, 400)) for line in issue.body.split("\n") if line.strip()]
        yield from capped(lines, LINES_SHOWN, f": https://{issue.host}/{issue.repository}/issues/{issue.number}")
    if issues:
        yield "  Set-up, checks and commit hooks get no more credentials than an agent does."


def _facts(issue: Issue) -> Iterator[str]:
    if issue.is_closed:
        yield "it is closed already"
    else:
        yield "the pull request will close it" if issue.is_to_be_closed else "the pull request will leave it open"
    if issue.comments:
        authors = dict.fromkeys(comment.author for comment in issue.comments)
        yield f"{count(len(issue.comments), 'comment')} by {listed(authors)}"
    if issue.comments_left_out:
        yield f"{count(issue.comments_left_out, 'comment')} left out"
