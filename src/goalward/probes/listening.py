"""What goes wrong on a page by itself: exceptions, console errors and failed requests."""

import time
from collections.abc import Sequence

from playwright.sync_api import ConsoleMessage, Page, Request, Response

QUIET = 0.3  # a page has settled when no request has started or ended for this many seconds
LONG_POLL = 5  # and a request that has been open for this many does not hold it up


class Listener:
    def __init__(self, page: Page, allow: Sequence[str]) -> None:
        self.allow = allow
        self.log: list[str] = []
        self.faults: dict[str, None] = {}
        self.open: dict[Request, float] = {}
        self.active = time.monotonic()
        context = page.context
        context.on("request", self.on_request)
        context.on("response", self.on_response)
        context.on("requestfinished", self.on_end)
        context.on("requestfailed", self.on_end)
        context.on("console", self.on_console)
        context.on("weberror", lambda event: self.fault(f"uncaught exception: {event.error.stack or event.error}"))
        context.on("dialog", lambda dialog: dialog.accept())
        page.on("crash", lambda _: self.fault("the page crashed"))

    def fault(self, text: str) -> None:
        self.log.append(text)
        if not any(allowed in text for allowed in self.allow):
            self.faults[text] = None

    def on_request(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media"):
            self.open[request] = self.active = time.monotonic()

    def on_response(self, response: Response) -> None:
        # The browser asks for an icon by itself.
        if response.status >= 400 and not response.url.endswith("/favicon.ico"):
            self.fault(f"status {response.status} from {response.url}")

    def on_end(self, request: Request) -> None:
        self.open.pop(request, None)
        self.active = time.monotonic()
        if request.failure and request.failure != "net::ERR_ABORTED":  # leaving a page cancels its requests
            self.fault(f"request failed: {request.url} ({request.failure})")

    def on_console(self, message: ConsoleMessage) -> None:
        text = f"console {message.type}: {message.text}"
        repeats_request = not message.args and message.text.startswith("Failed to load resource")
        if message.type in ("error", "assert") and not repeats_request:
            self.fault(text)
        else:
            self.log.append(text)

    def is_quiet(self) -> bool:
        now = time.monotonic()
        return now - self.active > QUIET and all(now - start > LONG_POLL for start in self.open.values())
