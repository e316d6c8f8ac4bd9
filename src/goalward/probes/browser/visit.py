"""One pass through a browser probe's steps, at one size."""

import operator
import re
from collections.abc import Sequence

import httpx
from playwright.sync_api import Error

from goalward.probes.browser.steps import Step
from goalward.probes.browser.tab import Tab
from goalward.probes.probe import Probe
from goalward.probes.urls import parse_link, same_place, same_server
from goalward.text import count, shorten

COMPARISONS = {"=": operator.eq, ">=": operator.ge, "<=": operator.le}
MAX_ERRORS = 20
MAX_LOG_LINES = 5000


class StepFailed(Exception):
    """The page does not do what a step asks. The message says what it does instead."""


class Visit:
    """Opens the URL in a tab, does the steps, and records what happened."""

    def __init__(self, probe: Probe, tab: Tab, size: str, url: httpx.URL) -> None:
        self._probe = probe
        self._tab = tab
        self._size = size
        self._url = url
        self._sightings = 0

    def run(self, steps: Sequence[Step], must_stay: bool) -> None:
        """With `must_stay`, the page has to end on the URL's server, or on one that a step names."""
        steps = [Step("go", str(self._url)), *steps]
        completed = all(self._try(step) for step in steps)  # it stops at the first that fails
        try:
            self._tab.settle()
            if completed:
                self._check_last_page(steps, must_stay)
            self._probe.save(f"{self._size}.txt", self._tab.text())
            self._probe.save(f"{self._size}.png", self._tab.screenshot(self._probe.mask))
        except Error as error:
            self._record(False, f"no screenshot: {_explain(error)}")
        self._report_page_errors()

    def _record(self, ok: bool, text: str) -> None:
        self._probe.record(ok, f"{self._size}: {text}")

    def _try(self, step: Step) -> bool:
        try:
            self._perform(step)
        except StepFailed as failure:
            self._record(False, f"{step}: {failure}")
            return False
        except Error as error:
            self._record(False, f"{step}: {_explain(error)}")
            return False
        self._record(True, str(step))
        return True

    def _perform(self, step: Step) -> None:
        actions = {
            "go": self._go,
            "click": self._click,
            "fill": self._fill,
            "press": self._press,
            "wait": self._wait,
            "see": self._see,
            "not-see": self._not_see,
            "count": self._count,
            "url": self._be_at,
        }
        actions[step.verb](step)

    def _go(self, step: Step) -> None:
        self._tab.page.goto(str(self._url.join(parse_link(step.value))))
        self._tab.settle()

    def _click(self, step: Step) -> None:
        self._tab.visible(step.value).click()
        self._tab.settle()

    def _fill(self, step: Step) -> None:
        selector, text = step.parts
        field = self._tab.visible(selector)
        if field.evaluate("one => one.tagName") == "SELECT":
            field.select_option(text)
        else:
            field.fill(text)

    def _press(self, step: Step) -> None:
        self._tab.in_time(lambda: self._tab.page.keyboard.press(step.value))
        self._tab.settle()

    def _wait(self, step: Step) -> None:
        if step.pause_ms is None:
            self._tab.visible(step.value).first.wait_for()
        else:
            self._tab.page.wait_for_timeout(step.pause_ms)

    def _see(self, step: Step) -> None:
        if not self._tab.becomes_true(lambda: self._tab.shows(step.value)):
            shown = shorten(self._probe.mask.text(self._tab.text()), 300)
            raise StepFailed(f"not on the page, which shows: {shown or 'no text'}")
        self._sightings += 1
        self._probe.save(f"{self._size}-see-{self._sightings}.png", self._tab.screenshot(self._probe.mask))

    def _not_see(self, step: Step) -> None:
        if not self._tab.is_true_once_settled(lambda: not self._tab.shows(step.value)):
            raise StepFailed("it is on the page")

    def _count(self, step: Step) -> None:
        selector, sign, number = step.parts
        found = self._tab.visible(selector)
        if not self._tab.is_true_once_settled(lambda: COMPARISONS[sign](found.count(), int(number))):
            raise StepFailed(f"found {count(self._tab.in_time(found.count), 'visible element')}")

    def _be_at(self, step: Step) -> None:
        page = self._tab.page
        if not self._tab.is_true_once_settled(lambda: same_place(httpx.URL(page.url), step.value)):
            raise StepFailed(f"the page is at {page.url}")

    def _check_last_page(self, steps: Sequence[Step], must_stay: bool) -> None:
        """A blank page passes `not-see`, and another server's page may pass any step. Neither shows anything."""
        if not _content_was_found(steps) and not self._tab.becomes_true(self._tab.shows_something):
            self._record(False, "the page is blank")
        if must_stay and not self._is_on_a_named_server(steps):
            self._record(
                False, f"the page left the server under test for {self._tab.page.url}; if it should, add --url"
            )

    def _is_on_a_named_server(self, steps: Sequence[Step]) -> bool:
        named = [self._url.join(parse_link(step.value)) for step in steps if step.verb in ("go", "url")]
        return any(same_server(httpx.URL(self._tab.page.url), url) for url in named)

    def _report_page_errors(self) -> None:
        watcher = self._tab.watcher
        for error in list(watcher.errors)[:MAX_ERRORS]:
            self._record(False, shorten(self._probe.mask.text(error), 600))
        if watcher.log:
            self._probe.save(f"{self._size}-console.log", "\n".join(watcher.log[-MAX_LOG_LINES:]) + "\n")


def _content_was_found(steps: Sequence[Step]) -> bool:
    """Whether a step has found something visible since the last one that may have changed the page."""
    for step in reversed(steps):
        if step.verb in ("go", "click", "press"):
            return False
        if step.needs_content:
            return True
    return False


def _explain(error: Error) -> str:
    """Playwright's message, and the line of its log that says what was in the way."""
    first, *log = [line.strip(" -") for line in error.message.splitlines() if line.strip()]
    several = re.search(r"strict mode violation.* resolved to (\d+) elements", first)
    if several:
        return f"{several[1]} visible elements match; narrow the selector, or add ` >> nth=0`"
    if "Timeout" in first and log and log[-1].startswith("waiting for locator"):
        return "no visible element matches"
    message = (first.partition(": ")[2] or first).rstrip(".:")
    for line in reversed(log):
        if re.search("intercepts|is not |outside of", line):
            return f"{message} ({line})"
    return message
