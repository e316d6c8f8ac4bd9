"""`probe browser`: steps in a real Chromium, at a desktop's size and a phone's."""

import operator
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TypeVar

import httpx
from playwright.sync_api import Browser, Error, Locator, Page

from goalward.probes.chromium import chromium, end_pages
from goalward.probes.core import Probe
from goalward.probes.listening import Listener
from goalward.probes.serve import Target, parse_link, parse_url, reach, same_place, same_server
from goalward.probes.steps import Step
from goalward.text import count, shorten

T = TypeVar("T")
SIZES = {"desktop": (1280, 800), "phone": (390, 844)}
COMPARISONS = {"=": operator.eq, ">=": operator.ge, "<=": operator.le}
LOAD_TIMEOUT = 30  # a development server compiles a page when it is first asked for
UNRESPONSIVE = 5
MAX_FAULTS = 20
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
PICTURES = "img, svg, canvas, video, iframe, input, button, select, textarea"


class Options(Target, frozen=True):
    steps: tuple[Step, ...] = ()
    size: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    timeout: float = 10


def examine(probe: Probe, options: Options) -> None:
    parse_url(options)
    sizes = list(dict.fromkeys(options.size or SIZES))
    # Steps that act may change what the server remembers, so then each size gets a new one.
    acts = any(step.verb in ("click", "fill", "press") for step in options.steps)
    with chromium(probe.scratch) as browser:
        for group in [[size] for size in sizes] if acts else [sizes]:
            with reach(probe, options, f"{group[0]}-server.log" if acts else "server.log") as url:
                for size in group:
                    with closing(open_page(browser, size, options.timeout)) as page:
                        Visit(probe, page, size, url, options).run()


def open_page(browser: Browser, size: str, timeout: float) -> Page:
    width, height = SIZES[size]
    page = browser.new_page(viewport={"width": width, "height": height}, has_touch=size == "phone")
    page.set_default_timeout(timeout * 1000)
    page.set_default_navigation_timeout(max(timeout, LOAD_TIMEOUT) * 1000)
    return page


class Visit:
    """One pass through the steps at one size."""

    def __init__(self, probe: Probe, page: Page, size: str, url: httpx.URL, options: Options) -> None:
        self.probe, self.page, self.size, self.url, self.options = probe, page, size, url, options
        self.heard = Listener(page, options.allow)

    def run(self) -> None:
        steps = self.options.steps
        for step in [Step("go", str(self.url)), *steps]:
            try:
                problem = self.perform(step)
            except Error as error:
                problem = explain(error)
            self.record(not problem, f"{step}: {problem}" if problem else str(step))
            if problem:
                break
        try:
            self.settle()
            if not steps and not self.until(self.shows_something):
                self.record(False, "the page is blank")
            if self.options.serve and not problem and self.strayed(steps):
                self.record(False, f"the page left the server under test for {self.page.url}; if it should, add --url")
            self.capture()
        except Error as error:
            self.record(False, f"no screenshot: {explain(error)}")
        for fault in list(self.heard.faults)[:MAX_FAULTS]:
            self.record(False, shorten(self.probe.mask.text(fault), 600))
        if self.heard.log:
            self.probe.save(f"{self.size}-console.log", "\n".join(self.heard.log[-5000:]) + "\n")

    def record(self, ok: bool, text: str) -> None:
        self.probe.record(ok, f"{self.size}: {text}")

    def perform(self, step: Step) -> str | None:
        """Do the step, and say what was wrong, if anything."""
        page = self.page
        match step.verb:
            case "go":
                page.goto(str(self.url.join(parse_link(step.value))))
            case "click":
                self.visible(step.value).click()
            case "fill":
                field, text = self.visible(step.parts[0]), step.parts[1]
                (field.select_option if field.evaluate("one => one.tagName") == "SELECT" else field.fill)(text)
            case "press":
                self.in_time(lambda: page.keyboard.press(step.value))
            case "wait" if pause := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|s)\s*", step.value):
                page.wait_for_timeout(float(pause[1]) * (1 if pause[2] == "ms" else 1000))
            case "wait":
                self.visible(step.value).first.wait_for()
            case "see" if not self.until(lambda: self.sees(step.value)):
                return f"not on the page, which shows: {shorten(self.probe.mask.text(self.text()), 300) or 'no text'}"
            case "not-see" if not self.holds(lambda: not self.sees(step.value)):
                return "it is on the page"
            case "count":
                selector, comparison, number = step.parts
                found = self.visible(selector)
                if not self.holds(lambda: COMPARISONS[comparison](found.count(), int(number))):
                    return f"found {count(self.in_time(found.count), 'visible element')}"
            case "url" if not self.holds(lambda: same_place(httpx.URL(page.url), step.value)):
                return f"the page is at {page.url}"
        if step.verb in ("go", "click", "press"):
            self.settle()
        return None

    def visible(self, selector: str) -> Locator:
        return self.page.locator(selector).filter(visible=True)

    def sees(self, text: str) -> bool:
        # Playwright's own matching ignores case, and would find "Saved" in "Not saved", so it only finds candidates.
        pattern = re.compile(r"\s*".join(map(re.escape, text.split())), re.IGNORECASE)
        found = (frame.get_by_text(pattern).filter(visible=True) for frame in self.page.frames)
        return any(elements.evaluate_all(SHOWS, " ".join(text.split())) for elements in found)

    def text(self) -> str:
        return str(self.in_time(lambda: self.page.evaluate(TEXT)))

    def shows_something(self) -> bool:
        return bool(self.visible(r"text=/\S/").count() or self.visible(PICTURES).count())

    def strayed(self, steps: Sequence[Step]) -> bool:
        named = [self.url.join(parse_link(step.value)) for step in steps if step.verb in ("go", "url")]
        return not any(same_server(httpx.URL(self.page.url), url) for url in [self.url, *named])

    def until(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + self.options.timeout
        while time.monotonic() < deadline:
            with suppress(Error):  # the page may be between two documents
                if self.in_time(condition):
                    return True
            self.page.wait_for_timeout(50)
        return self.in_time(condition)

    def in_time(self, call: Callable[[], T]) -> T:
        """Make a call for which Playwright has no time limit, and which a script that never ends would hold up."""

        def give_up() -> None:
            self.heard.fault("the page stopped responding")
            end_pages()

        timer = threading.Timer(self.options.timeout + UNRESPONSIVE, give_up)
        timer.start()
        try:
            return call()
        finally:
            timer.cancel()

    def holds(self, condition: Callable[[], bool]) -> bool:
        """Like `until`, for what may be true only because the page has yet to load the rest."""
        self.settle()
        return self.until(condition)

    def settle(self) -> None:
        self.heard.active = time.monotonic()
        self.until(self.heard.is_quiet)

    def capture(self) -> None:
        text = self.text()
        image = self.page.screenshot(full_page=True, mask=self.in_time(self.secrets), timeout=LOAD_TIMEOUT * 1000)
        self.probe.save(f"{self.size}.png", image)
        self.probe.save(f"{self.size}.txt", text)

    def secrets(self) -> list[Locator]:
        """The elements that show one, as text or in a field, in any frame."""
        found, mask = [], self.probe.mask
        for frame in self.page.frames:
            if not frame.url:  # a lazy one that has not loaded would never answer
                continue
            data = frame.evaluate(TEXT).encode(errors="replace")
            found += [frame.get_by_text(data[start:end].decode()) for start, end in mask.spans(data)]
            fields = frame.locator("input, textarea")
            values = fields.evaluate_all("fields => fields.map(one => one.value || one.placeholder)")
            found += [fields.nth(at) for at, value in enumerate(values) if mask.text(value) != value]
        return found


def explain(error: Error) -> str:
    """Playwright's message, and the line of its log that says what was in the way."""
    first, *log = [line.strip(" -") for line in error.message.splitlines() if line.strip()]
    if several := re.search(r"strict mode violation.* resolved to (\d+) elements", first):
        return f"{several[1]} visible elements match; narrow the selector, or add ` >> nth=0`"
    if "Timeout" in first and log and log[-1].startswith("waiting for locator"):
        return "no visible element matches"
    reasons = [line for line in log if re.search("intercepts|is not |outside of", line)]
    return (first.partition(": ")[2] or first).rstrip(".:") + "".join(f" ({reason})" for reason in reasons[-1:])
