"""Looking at an open page as a person would, with a time limit on everything."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from playwright.sync_api import Error, Frame, Locator, Page

from goalward.jobs.secrets import Mask
from goalward.probes.browser.chromium import end_pages
from goalward.probes.browser.page_errors import PageWatcher

T = TypeVar("T")
LOAD_TIMEOUT = 30  # a development server compiles a page when it is first asked for
UNRESPONSIVE = 5  # seconds beyond a step's time limit, after which the page counts as hung
# Whether one of the elements shows the text, in the letter case of its source or in that of its style.
SHOWS = r"""(elements, wanted) => elements.some(one => {
    const plain = text => text.replace(/\s+/g, " ");
    const source = plain(one.type && one.value && !one.textContent ? one.value : (one.shadowRoot ?? one).textContent);
    const shown = one.innerText ? plain(one.innerText) : source;
    const restyled = source.includes(wanted) && shown.toLowerCase().includes(wanted.toLowerCase());
    const transparent = one.checkVisibility() && !one.checkVisibility({opacityProperty: true});
    return !transparent && (shown.includes(wanted) || restyled);
})"""
TEXT = "document.body?.innerText ?? ''"
SHOWN_WITHOUT_TEXT = "img, svg, canvas, video, iframe, input, button, select, textarea"


class Tab:
    """An open page, and its watcher."""

    def __init__(self, page: Page, allowed_errors: Sequence[str], timeout: float) -> None:
        self.page = page
        self.watcher = PageWatcher(page, allowed_errors)
        self._timeout = timeout

    def visible(self, selector: str) -> Locator:
        return self.page.locator(selector).filter(visible=True)

    def shows(self, text: str) -> bool:
        """Whether the text is visible, in any frame."""
        # Playwright's own matching ignores case, and would find "Saved" in "Not saved", so it only finds candidates.
        pattern = re.compile(r"\s*".join(map(re.escape, text.split())), re.IGNORECASE)
        for frame in self.page.frames:
            candidates = frame.get_by_text(pattern).filter(visible=True)
            if candidates.evaluate_all(SHOWS, " ".join(text.split())):
                return True
        return False

    def shows_something(self) -> bool:
        return bool(self.visible(r"text=/\S/").count() or self.visible(SHOWN_WITHOUT_TEXT).count())

    def text(self) -> str:
        return str(self.in_time(lambda: self.page.evaluate(TEXT)))

    def screenshot(self, mask: Mask) -> bytes:
        """A picture of the whole page, in which secrets are covered."""
        covered = []
        for frame in self.page.frames:
            if frame.url:  # a lazy frame that has not loaded has none, and would never answer
                covered += self.in_time(partial(_elements_with_secrets, frame, mask))
        return self.page.screenshot(full_page=True, mask=covered, timeout=LOAD_TIMEOUT * 1000)

    def becomes_true(self, condition: Callable[[], bool]) -> bool:
        """Whether the condition holds at some time within the limit."""
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            with suppress(Error):  # the page may be between two documents
                if self.in_time(condition):
                    return True
            self.page.wait_for_timeout(50)
        return self.in_time(condition)

    def is_true_once_settled(self, condition: Callable[[], bool]) -> bool:
        """Like `becomes_true`, for what may be true only because the page has yet to load the rest."""
        self.settle()
        return self.becomes_true(condition)

    def settle(self) -> None:
        """Wait until no request has started or ended for a moment."""
        self.watcher.note_activity()
        self.becomes_true(self.watcher.is_quiet)

    def in_time(self, call: Callable[[], T]) -> T:
        """Make a call for which Playwright has no time limit, and which a script that never ends would hold up."""
        timer = threading.Timer(self._timeout + UNRESPONSIVE, self._give_up)
        timer.start()
        try:
            return call()
        finally:
            timer.cancel()

    def _give_up(self) -> None:
        self.watcher.add_error("the page stopped responding")
        end_pages()


def _elements_with_secrets(frame: Frame, mask: Mask) -> list[Locator]:
    """The elements that show a secret, as text or in a field."""
    text = frame.evaluate(TEXT).encode(errors="replace")
    found = [frame.get_by_text(text[start:end].decode()) for start, end in mask.spans(text)]
    fields = frame.locator("input, textarea")
    values = fields.evaluate_all("fields => fields.map(one => one.value || one.placeholder)")
    for index, value in enumerate(values):
        if mask.text(value) != value:
            found.append(fields.nth(index))
    return found
