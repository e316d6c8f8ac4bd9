"""Reads values as people type them and as JSON and TOML hold them. What cannot be read raises ValueError."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches

from goalward.plan.shell import all_of
from goalward.plan.syntax import split_lines, unquote
from goalward.text import printable, shorten

NOTHING = {"", "-", "–", "—", "none", "(none)", "n/a", "nothing", "null", "[]"}  # noqa: RUF001
YES = {"yes", "y", "true", "on", "1"}
NO = {"no", "n", "false", "off", "0", *NOTHING}
# An id becomes part of the name of a git ref, hence the rules on dots.
ID = re.compile(r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9._-]{0,63}(?<!\.)(?<!\.lock)")
CODE_SPAN = re.compile(r"(?<!`)(`++)[^\n]*?[^`\n]\1(?!`)")
ENCLOSED = re.compile(rf"{CODE_SPAN.pattern}|\{{[^{{}}\n]*\}}|\[[^][\n]*\]|\([^()\n]*\)")
LIKE_A_PATH = re.compile(r"(\.\w+|[/*])$")
SECONDS = {
    "ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60,
    "h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400,
}  # fmt: skip


def shown(value: object) -> str:
    """A value for an error message."""
    return shorten(repr(value), 60)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    """The known word that is most like this one, if any is like it."""
    return next(iter(get_close_matches(word[:80], list(known), 1, cutoff)), "")


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"expected text, not {shown(value)}")
    return str(value).encode(errors="replace").decode()  # JSON may hold half of a surrogate pair


def one_line(value: object) -> str:
    """A title as a plan holds it."""
    line = " ".join(_text(value).split())
    return " ".join(printable(line).split())


def prose(value: object) -> str:
    """A body as a plan holds it: plain line ends, and no blank lines around it."""
    text = "\n".join(map(_text, value)) if isinstance(value, list) else _text(value)
    text = "\n".join(split_lines(text.replace("\0", "").replace("\ufeff", ""))).rstrip()
    first_word = len(text) - len(text.lstrip())
    first_line = text.rfind("\n", 0, first_word) + 1
    return text[first_line:]


def phrase(value: object) -> str:
    """A short text without its backticks. A word such as "none" is empty."""
    text = one_line(value)
    return "" if text.lower() in NOTHING else unquote(text)


def command(value: object) -> str:
    """A shell command, or one that needs all commands of a list to pass."""
    if isinstance(value, list):
        commands = [command(_text(item)) for item in value]
        return all_of(filter(None, commands))
    text = prose(value).strip()
    return "" if text.lower() in NOTHING else unquote(text)


def flag(value: object) -> bool:
    word = unquote(str(value).strip()).lower()
    if word not in YES and word not in NO:
        raise ValueError(f"expected yes or no, not {shown(value)}")
    return word in YES


def choice(value: object, *choices: str) -> str:
    """One of the choices, however it is spelt, or nothing."""
    word = re.sub(r"[-_ ]", "", phrase(value).lower())
    for known in ("", *choices):
        if word == known.replace("-", ""):
            return known
    raise ValueError(f"expected {' or '.join(choices)}, not {shown(value)}")


def seconds_in(unit: str) -> float:
    """The length of a unit of time such as "min" or "hours". NaN for any other word."""
    return SECONDS.get(unit) or SECONDS.get(unit.removesuffix("s"), math.nan)


def parse_duration(value: object) -> float:
    """Seconds, from a number of seconds or from text such as `90s`, `10m` or `1h 30m`."""
    text = unquote(str(value).strip()).lower()
    try:
        seconds = float(text)
    except ValueError:
        seconds = _sum_of_amounts(text[:100])
    if not 0 < seconds < math.inf:
        raise ValueError(f"{shown(value)} is not a length of time such as 90s, 10m or 1h30m")
    return float(seconds)


def _sum_of_amounts(text: str) -> float:
    """The seconds in text such as `1h 30m`. Any other text gives 0 or NaN."""
    before, *parts = re.split(r"(\d*\.?\d+)", text)
    if before:
        return 0
    amounts = zip(parts[::2], parts[1::2], strict=True)
    return sum(float(number) * seconds_in(unit.strip()) for number, unit in amounts)


def one_id(value: object) -> str:
    id = _text(value).strip()
    if not ID.fullmatch(id):
        raise ValueError(f"{shown(value)} cannot be an id: use up to 64 letters, digits, `-`, `_` and `.`, as in T1")
    return id


def ids(value: object) -> tuple[str, ...]:
    """A list of ids, which may be typed as in "Task 1, T2 and **T3**."."""
    found: list[str] = []
    for item in split_list(value):
        item = re.sub(r"(?i)\btask\s+(?=\d)", "T", item)
        words = re.split(r"(?i)\s+(?:(?:and|&)\s+)?", item)
        found += [one_id(word.strip("*#").rstrip(".")) for word in words]
    return tuple(dict.fromkeys(found))


def split_list(value: object) -> tuple[str, ...]:
    """The different items of a list, or of text that stands for one."""
    items = [_text(item).strip() for item in value] if isinstance(value, list | tuple) else _split(_text(value))
    for item in items:
        if re.search(r"[\0\n\r\x1b\ufeff]", item):
            raise ValueError(f"{shown(item)} must be on one line")
    unquoted = [unquote(item) for item in items if item.lower() not in NOTHING]
    return tuple(dict.fromkeys(filter(None, unquoted)))


def _split(text: str) -> list[str]:
    """The items of a list as people type one."""
    if text.startswith("[") and text.endswith("]") and text.count("[") == 1:
        text = text[1:-1]
    # Code spans and brackets are blanked out, so that a comma inside them separates nothing.
    blanked = ENCLOSED.sub(lambda found: "_" * len(found[0]), text)
    items = []
    for piece in re.finditer(r"[^,;\n]+", blanked):
        items += _items_in(text[piece.start() : piece.end()].strip().removeprefix("and "))
    return items


def _items_in(piece: str) -> list[str]:
    """What stands between two commas: code spans, a quoted item, paths with spaces between them, or one item."""
    if spans := [span[0] for span in CODE_SPAN.finditer(piece)]:
        return spans
    if quoted := re.fullmatch("'[^']*'|\"[^\"]*\"", piece):
        return [quoted[0][1:-1].strip()]
    item = re.sub(r"\s\([^()]*\)$", "", piece).strip()  # without a remark such as "(new)"
    words = [word for word in item.split() if word != "and"]
    if len(words) > 1 and all(map(LIKE_A_PATH.search, words)):
        return words
    return [item]
