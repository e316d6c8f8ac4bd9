"""What a goal says of its issues. GitHub closes each one that a merged text names after a word such as "fixes"."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from goalward.policy.records import Issue

REFERENCE = r"(?:[\w.-]+/[\w.-]+)?#\d+|GH-\d+|https?://\S+/(?:issues|pull)/\d+"
KEYWORD = r"close[sd]?|fix(?:e[sd])?|resolve[sd]?"
CLOSING = rf"(?i)\b(?P<keyword>{KEYWORD})(?P<gap>\s*:\s*|\s+|(?=#))(?=(?P<reference>{REFERENCE}))"


def title_for(issue: Issue) -> str:
    """The title of the issue's goal. It has none of the issue's words, since prompts give it as the user's."""
    return f"Resolve issue {issue.reference}"


def joined(known: Sequence[Issue], newly_read: Sequence[Issue]) -> tuple[Issue, ...]:
    """Each issue once, as it was last read. One that was to be closed still is."""
    issues: dict[tuple[str, str, int], Issue] = {}
    for issue in (*known, *newly_read):
        key = (issue.host, issue.repository.casefold(), issue.number)
        earlier = issues.get(key, issue)
        issues[key] = replace(issue, is_to_be_closed=issue.is_to_be_closed or earlier.is_to_be_closed)
    return tuple(issues.values())


def closing_no_other(text: str, issues: Sequence[Issue]) -> str:
    """The text of a goal that has issues, so that it closes only those: "Fixes #99" becomes "Fixes issue #99".

    Whoever writes an issue could otherwise have any other closed, through an agent that repeats their words.
    """
    if not issues:
        return text
    own = {issue.reference for issue in issues if issue.is_to_be_closed}

    def harmless(found: re.Match[str]) -> str:
        if found["reference"] in own:
            return found[0]
        return f"{found['keyword']}{found['gap'] or ' '}issue "

    return re.sub(CLOSING, harmless, text)


def closing_lines(issues: Sequence[Issue], host: str, repository: str) -> list[str]:
    """The lines by which a pull request in this repository closes the goal's issues."""
    lines = []
    for issue in issues:
        if issue.is_to_be_closed and issue.host == host:
            place = "" if issue.repository.casefold() == repository.casefold() else issue.repository
            lines.append(f"Closes {place}#{issue.number}")
    return lines
