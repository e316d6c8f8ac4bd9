"""How things are written in every view: marks, colours, money, lists and quoted text."""

import os
import re
import time
from collections.abc import Collection, Iterable

from goalward.policy.calls.state import Spending
from goalward.text import listed as listed_with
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
ANSI = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
PAINTED = (
    r"(?m)^(?P<lead>[ \d:]*)(?P<mark>[✓✗▶◆?!‖≈])(?= )|(?P<bar>━+)|(?P<dim>╌+|^ *│)"
    r"|(?P<bold>^[A-Z][a-z-]+(?: [a-z]+){0,4}$|(?:(?<=: )|(?<=  )|(?<=\$ ))goalward [a-z].*$)"
)


def paint(text: str) -> str:
    """Adds colour to text that is already printable, so that the only escapes in it are ours."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return re.sub(PAINTED, _coloured, text)


def _coloured(found: re.Match[str]) -> str:
    mark = found["mark"]
    if mark:
        return found["lead"] + _styled(mark, COLOURS[mark])
    if found["bar"]:
        return _styled(found[0], "green")
    if found["dim"]:
        return _styled(found[0], "dim")
    return _styled(found[0], "bold")


def _styled(text: str, style: str) -> str:
    return f"\x1b[{ANSI[style]}m{text}\x1b[0m"


def brief(text: str, width: int = 100) -> str:
    """One printable line of at most `width` characters."""
    return shorten(printable(text[: width * 16]), width)


def verbatim(text: str) -> str:
    """Spells out what a terminal would hide or obey. It drops nothing, since the user consents to this text."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def shell(command: str, indent: str = "  ") -> str:
    """Shows a command in full, as it would look at a shell's prompt."""
    return f"{indent}$ " + verbatim(command).replace("\n", f"\n{indent}> ")


def quoted(text: str, indent: str = "  ") -> str:
    """Somebody else's lines, marked so that none can pass for one of ours."""
    return f"{indent}│ " + printable(text).rstrip().replace("\n", f"\n{indent}│ ")


def of_goal(name: str, line: str) -> str:
    """A line with its goal's name, after the line's mark if it has one."""
    mark, _, rest = line.partition(" ")
    if mark in COLOURS or mark in MARKS.values():
        return f"{mark} {name}: {rest}"
    return f"  {name}: {line.lstrip()}"


def listed(items: Collection[str], most: int = 5, separator: str = ", ") -> str:
    """A short list whose items are each one printable line."""
    return listed_with(items, most, separator, show=lambda item: brief(item, 160))


def capped(lines: list[str], most: int, where: str = "") -> list[str]:
    """The first `most` lines, and one that counts the rest. `where` says how to see them."""
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"  … and {len(lines) - most:,} more{where}"]


def section(title: str, lines: Iterable[str]) -> list[str]:
    """A blank line, the title and the lines; or nothing if there are no lines."""
    found = list(lines)
    if not found:
        return []
    return ["", title, *found]


def bar(done: int, total: int, width: int = 24) -> str:
    """A progress bar of `width` characters."""
    filled = width * done // max(total, 1)
    return "━" * filled + "╌" * (width - filled)


def money(spent: Spending) -> str:
    """The cost in words. A cost that an agent did not report is unknown, which is not zero."""
    if spent.unpriced and not spent.cost:
        return "unknown"
    if spent.unpriced:
        return f"at least ${spent.cost:,.2f}"
    return f"${spent.cost:,.2f}"


def clock(at: float) -> str:
    """A time of day, with its date if that is far from now."""
    at = min(at, 1e11)  # an agent can name any time at all
    if abs(at - time.time()) < 12 * 3600:
        return time.strftime("%H:%M", time.localtime(at))
    return time.strftime("%d %b %H:%M", time.localtime(at))


def on_node(node: str) -> str:
    return f" on {node}" if node else ""


def time_of_day(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))
