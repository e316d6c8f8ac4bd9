"""Finding and starting a Chromium that writes only to a scratch folder and calls nobody."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Browser, Error, Playwright, sync_playwright

from goalward.jobs.processes import descendants
from goalward.probes.errors import Missing
from goalward.system.process_list import UNREADABLE

PROGRAMS = (
    "chromium",
    "google-chrome",
    "chromium-browser",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
FLAGS = ("--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu")
HOME_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")
# `pipx` and `uv tool` put no `playwright` on PATH, so it is run through goalward's own Python.
PLAYWRIGHT = f"{shlex.quote(sys.executable)} -m playwright"
INSTALL = f"Install Chromium or Chrome, or run: {PLAYWRIGHT} install chromium"
INSTALL_LIBRARIES = f"Name another browser in GOALWARD_BROWSER, or run: {PLAYWRIGHT} install --with-deps chromium"


@contextmanager
def chromium(scratch: Path) -> Iterator[Browser]:
    """A running browser, whose home and temporary folder is `scratch`.

    Chromium makes a socket in TMPDIR, and a socket's path may have only 107 bytes. So it starts in the scratch folder,
    and TMPDIR is ".". Its crash reporter writes under HOME, which the sandbox would forbid.
    """
    env = {**os.environ, **dict.fromkeys(HOME_VARIABLES, str(scratch)), "TMPDIR": "."}
    with ExitStack() as stack:
        with chdir(scratch):  # the browser inherits the folder from Playwright's driver
            playwright = stack.enter_context(sync_playwright())
        program = _find_program(playwright)
        try:
            browser = playwright.chromium.launch(executable_path=program, args=FLAGS, env=dict(env))
        except Error as error:
            raise Missing(program, f"{program} did not start: {error.message[-1500:]}", INSTALL_LIBRARIES) from None
        yield browser


def _find_program(playwright: Playwright) -> str:
    chosen = os.environ.get("GOALWARD_BROWSER")
    names = [chosen] if chosen else [playwright.chromium.executable_path, *PROGRAMS]
    for name in names:
        program = shutil.which(name)
        if program:
            return os.path.abspath(program)
    if chosen:
        raise Missing(chosen, f"{chosen} was not found.", f"Correct GOALWARD_BROWSER, or unset it. {INSTALL}")
    raise Missing("Chromium", "Chromium was not found.", INSTALL)


def end_pages() -> None:
    """Kill the processes that run pages. The browser lives on, and reports a crash to every call that was waiting."""
    for process in descendants():
        with suppress(*UNREADABLE):
            if "--type=renderer" in " ".join(process.cmdline()):
                process.kill()
