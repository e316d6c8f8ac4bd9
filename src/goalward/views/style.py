"""How things are written in every view: marks, colours, money, lists and quoted text."""

import os
import re
import time
from collections.abc import Collection, Iterable
from itertools import islice

from goalward.policy.state import Spent
from goalward.text import printable, shorten

# Every state has a mark of its own, so nothing depends on colour.
MARKS = {
    **dict.fromkeys(("landed", "done", "passed", "fixed"), "✓"),
    **dict.fromkeys(("failed", "stopped", "open"), "✗"),
    **dict.fromkeys(("blocked", "waiting"), "?"),
    **dict.fromkeys(("cancelled", "waived"), "-"),
    "running": "▶",
    "landing": "◆",
    "pending": "·",
    "paused": "‖",
    "judged": "≈",
}
COLOURS = {"✓": "green", "✗": "red", "▶": "cyan", "◆": "blue"} | dict.fromkeys("?!‖≈", "yellow")
ANSI = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
PAINTED = (
    r"(?m)^(?P<lead>[ \d:]*)(?P<mark>[✓✗▶◆?!‖≈])(?= )|(?P<bar>━+)|(?P<dim>╌+|^ *│)"
    r"|(?P<bold>^[A-Z][a-z-]+(?: [a-z]+){0,4}$|(?:(?<=: )|(?<=  )|(?<=\$ ))goalward [a-z].*$)"
)


def paint(text: str) -> str:
    """Colour for text that is already printable, so that the only escapes in it are ours."""

    def coloured(found: re.Match[str]) -> str:
        mark = found["mark"]
        code = ANSI[COLOURS[mark]] if mark else ANSI["green"] if found["bar"] else 2 if found["dim"] else 1
        return f"{found['lead'] or ''}\x1b[{code}m{mark or found[0]}\x1b[0m"

    return text if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else re.sub(PAINTED, coloured, text)


def brief(text: str, width: int = 100) -> str:
    return shorten(printable(text[: width * 16]), width)


def verbatim(text: str) -> str:
    """For what the user consents to: nothing is dropped, and what a terminal would hide or obey is spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def shell(command: str, indent: str = "  ") -> str:
    return f"{indent}$ " + verbatim(command).replace("\n", f"\n{indent}> ")


def quoted(text: str, indent: str = "  ") -> str:
    """Somebody else's lines, marked so that none can pass for one of ours."""
    return f"{indent}│ " + printable(text).rstrip().replace("\n", f"\n{indent}│ ")


def listed(items: Collection[str], most: int = 5, separator: str = ", ") -> str:
    rest = len(items) - most
    shown = separator.join(brief(item, 160) for item in islice(items, most))
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def capped(lines: list[str], most: int, where: str = "") -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"  … and {len(lines) - most:,} more{where}"]


def section(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *found] if (found := list(lines)) else []


def bar(done: int, total: int, width: int = 24) -> str:
    filled = width * done // max(total, 1)
    return "━" * filled + "╌" * (width - filled)


def money(spent: Spent) -> str:
    """A cost that an agent did not report is unknown, which is not zero."""
    if spent.unpriced and not spent.cost:
        return "unknown"
    return f"at least ${spent.cost:,.2f}" if spent.unpriced else f"${spent.cost:,.2f}"


def clock(at: float) -> str:
    """A time of day, with its date if that is far from now."""
    at = min(at, 1e11)  # an agent can name any time at all
    return time.strftime("%H:%M" if abs(at - time.time()) < 12 * 3600 else "%d %b %H:%M", time.localtime(at))


def on_node(node: str) -> str:
    return f" on {node}" if node else ""


def time_of_day(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))
