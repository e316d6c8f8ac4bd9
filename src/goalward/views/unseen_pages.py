"""The words for web pages that no browser looks at."""

from collections.abc import Iterable, Iterator

from goalward.policy.web_pages import Unseen
from goalward.views.style import brief, listed


def unseen_pages(found: Iterable[Unseen]) -> Iterator[str]:
    """A line for each reason, with its pages."""
    by_reason: dict[str, dict[str, None]] = {}
    for unseen in found:
        by_reason.setdefault(unseen.reason, {}).update(dict.fromkeys(unseen.pages))
    for reason, pages in by_reason.items():
        yield f"{listed(pages)}: {brief(reason, 300)}"
