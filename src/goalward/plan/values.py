"""Values as people type them and as JSON and TOML hold them. Each reader raises ValueError for what it cannot read."""

import math
import re
from collections.abc import Iterable

from goalward.plan.shell import all_of
from goalward.plan.syntax import split_lines, unquote
from goalward.text import printable, shorten

NOTHING = {"", "-", "–", "—", "none", "(none)", "n/a", "nothing", "null", "[]"}  # noqa: RUF001
YES, NO = {"yes", "y", "true", "on", "1"}, {"no", "n", "false", "off", "0", *NOTHING}
ID = re.compile(r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9._-]{0,63}(?<!\.)(?<!\.lock)")
SPAN = r"(?<!`)(`++)[^\n]*?[^`\n]\1(?!`)"
SECONDS = {
    "ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60,
    "h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400,
}  # fmt: skip


def shown(value: object) -> str:
    return shorten(repr(value), 60)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word[:80], list(known), 1, cutoff)), "")


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"expected text, not {shown(value)}")
    return str(value).encode(errors="replace").decode()


def one_line(value: object) -> str:
    """A title as a plan holds it."""
    return " ".join(printable(" ".join(_text(value).split())).split())


def prose(value: object) -> str:
    """A body as a plan holds it: plain line ends, and no blank lines around it."""
    text = "\n".join(map(_text, value)) if isinstance(value, list) else _text(value)
    text = "\n".join(split_lines(text.replace("\0", "").replace("\ufeff", ""))).rstrip()
    first_word = len(text) - len(text.lstrip())
    return text[text.rfind("\n", 0, first_word) + 1 :]


def phrase(value: object) -> str:
    text = one_line(value)
    return "" if text.lower() in NOTHING else unquote(text)


def command(value: object) -> str:
    if isinstance(value, list):
        return all_of(filter(None, (command(_text(item)) for item in value)))
    text = prose(value).strip()
    return "" if text.lower() in NOTHING else unquote(text)


def flag(value: object) -> bool:
    word = unquote(str(value).strip()).lower()
    if word not in YES and word not in NO:
        raise ValueError(f"expected yes or no, not {shown(value)}")
    return word in YES


def choice(value: object, *choices: str) -> str:
    word = re.sub(r"[-_ ]", "", phrase(value).lower())
    for known in ("", *choices):
        if word == known.replace("-", ""):
            return known
    raise ValueError(f"expected {' or '.join(choices)}, not {shown(value)}")


def seconds_in(unit: str) -> float:
    """NaN for a word that is no unit of time."""
    return SECONDS.get(unit) or SECONDS.get(unit.removesuffix("s"), math.nan)


def parse_duration(value: object) -> float:
    """Seconds, from a number of seconds or from text such as `90s`, `10m` or `1h 30m`."""
    text = unquote(str(value).strip()).lower()
    try:
        seconds = float(text)
    except ValueError:
        before, *parts = re.split(r"(\d*\.?\d+)", text[:100])
        amounts = zip(parts[::2], parts[1::2], strict=True)
        seconds = 0 if before else sum(float(number) * seconds_in(unit.strip()) for number, unit in amounts)
    if not 0 < seconds < math.inf:
        raise ValueError(f"{shown(value)} is not a length of time such as 90s, 10m or 1h30m")
    return float(seconds)


def one_id(value: object) -> str:
    if not ID.fullmatch(id := _text(value).strip()):
        raise ValueError(f"{shown(value)} cannot be an id: use up to 64 letters, digits, `-`, `_` and `.`, as in T1")
    return id


def ids(value: object) -> tuple[str, ...]:
    found: list[str] = []
    for item in split_list(value):
        words = re.split(r"(?i)\s+(?:(?:and|&)\s+)?", re.sub(r"(?i)\btask\s+(?=\d)", "T", item))
        found += [one_id(word.strip("*#").rstrip(".")) for word in words]
    return tuple(dict.fromkeys(found))


def split_list(value: object) -> tuple[str, ...]:
    items = [_text(item).strip() for item in value] if isinstance(value, list | tuple) else _split(_text(value))
    if broken := next((item for item in items if re.search(r"[\0\n\r\x1b\ufeff]", item)), None):
        raise ValueError(f"{shown(broken)} must be on one line")
    return tuple(dict.fromkeys(filter(None, (unquote(item) for item in items if item.lower() not in NOTHING))))


def _split(text: str) -> list[str]:
    """The items of a list as people type one. Backticks keep an item as it is."""
    items: list[str] = []
    if text.startswith("[") and text.endswith("]") and text.count("[") == 1:
        text = text[1:-1]
    # Code spans and brackets are blanked out, so that a comma inside them separates nothing.
    blanked = re.sub(rf"{SPAN}|\{{[^{{}}\n]*\}}|\[[^][\n]*\]|\([^()\n]*\)", lambda found: "_" * len(found[0]), text)
    for found in re.finditer(r"[^,;\n]+", blanked):
        item = text[found.start() : found.end()].strip().removeprefix("and ")
        if "`" in item and (spans := [span[0] for span in re.finditer(SPAN, item)]):
            items += spans
        elif item[:1] in ("'", '"') and item.count(item[0]) == 2 and item.endswith(item[0]):
            items.append(item[1:-1].strip())
        else:
            item = re.sub(r"\s\([^()]*\)$", "", item).strip()
            words = [word for word in item.split() if word != "and"]
            items += words if len(words) > 1 and all(re.search(r"(\.\w+|[/*])$", word) for word in words) else [item]
    return items
