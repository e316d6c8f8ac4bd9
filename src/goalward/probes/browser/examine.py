"""The options of `probe browser`, and its visits: one at a desktop's size and one at a phone's."""

from contextlib import closing

from playwright.sync_api import Browser, Page

from goalward.probes.browser.chromium import chromium
from goalward.probes.browser.steps import Step
from goalward.probes.browser.tab import LOAD_TIMEOUT, Tab
from goalward.probes.browser.visit import Visit
from goalward.probes.probe import Probe
from goalward.probes.server import Target, serving

SIZES = {"desktop": (1280, 800), "phone": (390, 844)}


class Options(Target, frozen=True):
    steps: tuple[Step, ...] = ()
    size: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    timeout: float = 10


def examine(probe: Probe, options: Options) -> None:
    """Do the steps at each size."""
    options.url()  # a bad address is reported before a browser is started
    sizes = list(dict.fromkeys(options.size or SIZES))
    with chromium(probe.scratch) as browser:
        if any(step.acts for step in options.steps):  # they may change what the server remembers
            for size in sizes:
                _visit_on_one_server(probe, browser, options, [size], f"{size}-server.log")
        else:
            _visit_on_one_server(probe, browser, options, sizes, "server.log")


def _visit_on_one_server(probe: Probe, browser: Browser, options: Options, sizes: list[str], log_name: str) -> None:
    with serving(probe, options, log_name) as url:
        for size in sizes:
            with closing(_open_page(browser, size, options.timeout)) as page:
                tab = Tab(page, options.allow, options.timeout)
                Visit(probe, tab, size, url).run(options.steps, must_stay=bool(options.serve))


def _open_page(browser: Browser, size: str, timeout: float) -> Page:
    width, height = SIZES[size]
    page = browser.new_page(viewport={"width": width, "height": height}, has_touch=size == "phone")
    page.set_default_timeout(timeout * 1000)
    page.set_default_navigation_timeout(max(timeout, LOAD_TIMEOUT) * 1000)
    return page
