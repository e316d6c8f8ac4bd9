"""Telling a user who is away: the terminal's bell, the desktop and Apprise URLs. No failure here reaches the run."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from threading import Thread

from goalward.policy import events as on
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.views.steps import aimed
from goalward.views.style import brief

PATIENCE = 10  # seconds, for all channels together
APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


def notify(goal: Goal, settings: Settings, standing: Standing) -> None:
    """Tell how a run ended, and wait until that is sent."""
    _await(_send(goal, settings, standing))


@contextmanager
def notifying(goal: Goal, settings: Settings) -> Iterator[None]:
    """Tell of each question and obstacle as it comes up, while the run goes on."""
    sending: list[Thread] = []

    def hear(event: on.Event) -> None:
        for standing in _waits_after(goal, event):
            sending.extend(_send(goal, settings, standing))

    goal.listeners.append(hear)
    try:
        yield
    finally:
        goal.listeners.remove(hear)
        _await(sending)


def _waits_after(goal: Goal, event: on.Event) -> Iterator[Standing]:
    """What this event leaves waiting for the user."""
    if isinstance(event, on.CallEnded) and event.question:
        for task, progress in goal.state.tasks.items():
            if progress.call == event.call:
                yield Standing("waiting", f"{task} asks: {event.question}", f'goalward answer {task} "..."')
    elif isinstance(event, on.Obstructed) and event.reason:
        yield Standing("waiting", event.reason, "goalward run")


# By goal: the run's number and the reason that was told last. So a run that ends on a question does not tell it twice.
_last: dict[str, tuple[int, str]] = {}


def _send(goal: Goal, settings: Settings, standing: Standing) -> list[Thread]:
    """Ring the bell, and start a thread for each other channel."""
    news = goal.state.run.number, standing.reason
    if _last.get(goal.name) == news:
        return []
    _last[goal.name] = news
    with suppress(OSError):
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), b"\a")
    program = _desktop_program() if settings.notify_desktop else None
    if not program and not settings.notify:
        return []
    title = f"goalward: {goal.name} is {standing.state}"
    reason = goal.mask.text(standing.reason)
    body = f"{brief(reason, 500)}\nNext: {aimed(goal, standing.next)}"
    threads = []
    for position, url in enumerate(settings.notify, 1):
        threads.append(Thread(target=_apprise, args=(position, url, title, body), daemon=True))
    if program:
        threads.append(Thread(target=_desktop, args=(program, title, body), daemon=True))
    for thread in threads:
        thread.start()
    return threads


def _await(threads: list[Thread]) -> None:
    deadline = time.monotonic() + PATIENCE
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


def _desktop_program() -> str | None:
    """The program that shows a notification, if there is a desktop to show it on."""
    if sys.platform == "darwin":
        if os.environ.get("CI") or os.environ.get("SSH_CONNECTION"):
            return None
        return shutil.which("osascript")
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return shutil.which("notify-send")
    return None


def _desktop(program: str, title: str, body: str) -> None:
    if program.endswith("osascript"):
        arguments = ["-e", APPLESCRIPT, title, body]
    else:  # it reads backslash escapes, and the desktop reads markup
        arguments = ["--app-name=goalward", "--", title, escape(body, quote=False).replace("\\", "\\\\")]
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE / 3)


def _apprise(position: int, url: str, title: str, body: str) -> None:
    with suppress(Exception):  # each of a hundred services fails in its own way
        import apprise  # slow to import, and only this setting needs it

        if apprise.Apprise(url).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return
    with suppress(OSError):  # the URL holds a credential, so only its position is named
        print(f"! Entry {position} of the setting `notify` could not be notified.", file=sys.stderr)
