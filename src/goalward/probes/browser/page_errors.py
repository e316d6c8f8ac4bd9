"""Watching a page for what goes wrong by itself: exceptions, console errors and failed requests."""

import time
from collections.abc import Sequence

from playwright.sync_api import ConsoleMessage, Page, Request, Response, WebError

QUIET = 0.3  # a page has settled when no request has started or ended for this many seconds
LONG_POLL = 5  # and a request that has been open for this many does not hold it up


class PageWatcher:
    """Collects a page's errors and console log, and knows when its requests have settled."""

    def __init__(self, page: Page, allowed: Sequence[str]) -> None:
        self.log: list[str] = []
        self.errors: dict[str, None] = {}  # an ordered set
        self._allowed = allowed
        self._open_since: dict[Request, float] = {}
        self._last_activity = time.monotonic()
        context = page.context
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_request_end)
        context.on("requestfailed", self._on_request_end)
        context.on("console", self._on_console)
        context.on("weberror", self._on_exception)
        context.on("dialog", lambda dialog: dialog.accept())
        page.on("crash", lambda _: self.add_error("the page crashed"))

    def add_error(self, text: str) -> None:
        self.log.append(text)
        if not any(allowed in text for allowed in self._allowed):
            self.errors[text] = None

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    def is_quiet(self) -> bool:
        now = time.monotonic()
        if now - self._last_activity <= QUIET:
            return False
        return all(now - start > LONG_POLL for start in self._open_since.values())

    def _on_request(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media"):  # these stay open
            self._open_since[request] = time.monotonic()
            self.note_activity()

    def _on_response(self, response: Response) -> None:
        # The browser asks for an icon by itself.
        if response.status >= 400 and not response.url.endswith("/favicon.ico"):
            self.add_error(f"status {response.status} from {response.url}")

    def _on_request_end(self, request: Request) -> None:
        self._open_since.pop(request, None)
        self.note_activity()
        if request.failure and request.failure != "net::ERR_ABORTED":  # leaving a page cancels its requests
            self.add_error(f"request failed: {request.url} ({request.failure})")

    def _on_exception(self, event: WebError) -> None:
        self.add_error(f"uncaught exception: {event.error.stack or event.error}")

    def _on_console(self, message: ConsoleMessage) -> None:
        text = f"console {message.type}: {message.text}"
        repeats_request = not message.args and message.text.startswith("Failed to load resource")
        if message.type in ("error", "assert") and not repeats_request:
            self.add_error(text)
        else:
            self.log.append(text)
