"""Numbers as people write them, and how two of them compare: `93%`, `1.5 s`, `2 MB`, `0 errors`, `9/10 passed`."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple

Kind = Literal["number", "fraction", "percent", "time", "size"]


class Unit(NamedTuple):
    """What a unit measures, and how many seconds or bytes one of it is."""

    kind: Kind
    scale: Decimal = Decimal(1)


def _spelled(names: str, kind: Kind, scale: str) -> dict[str, Unit]:
    return dict.fromkeys(names.split(), Unit(kind, Decimal(scale)))


NO_UNIT = Unit("number")
UNITS = {
    **_spelled("% percent pct percentage", "percent", "1"),
    **_spelled("ns nanos nanosecond nanoseconds", "time", "1e-9"),
    **_spelled("us µs μs micros microsecond microseconds", "time", "1e-6"),
    **_spelled("ms msec msecs millis millisecond milliseconds", "time", "1e-3"),
    **_spelled("s sec secs second seconds", "time", "1"),
    **_spelled("m min mins minute minutes", "time", "60"),
    **_spelled("h hr hrs hour hours", "time", "3600"),
    **_spelled("day days", "time", "86400"),
    **_spelled("b byte bytes", "size", "1"),
    **_spelled("kb kilobyte kilobytes", "size", "1e3"),
    **_spelled("mb megabyte megabytes", "size", "1e6"),
    **_spelled("gb gigabyte gigabytes", "size", "1e9"),
    **_spelled("tb terabyte terabytes", "size", "1e12"),
    **_spelled("kib", "size", "1024"),
    **_spelled("mib", "size", "1048576"),
    **_spelled("gib", "size", "1073741824"),
}
# In a key, these may be units or not: `elapsed_min` is in minutes, and `latency_min` is a minimum.
DOUBTFUL_IN_KEYS = {"m", "min", "h", "b", "us"}
# These change what a number means, so they are never taken for the name of what is counted.
MULTIPLIERS = {"k", "g", "bn", "dozen", "hundred", "thousand", "million", "billion"}
CONNECTIVES = {"or", "and", "not", "nor", "but", "except", "unless"}
BOUNDS = {"to", "max", "minimum", "maximum", "least", "most", "more", "less", "fewer", "than", "plus"}

QUANTITY = r"""(?x)
    (?P<number> [+-]? (?: [1-9]\d{0,2} (?:,\d{3})+ (?:\.\d+)? | \d+ (?:\.\d+)? | \.\d+ ) (?:[eE][+-]?\d{1,3})? )
    (?: / (?P<whole> [1-9]\d* ) )?
    (?P<attached> \s*% | [^\W\d]*+ )
    (?P<words> (?: \s+ [^\W\d][\w/-]*+ )* )
"""
MAX_LENGTH = 200


class Quantity(NamedTuple):
    """A number, with whatever was written after it."""

    number: Decimal
    unit: Unit = NO_UNIT
    noun: str = ""  # what is counted: "errors" in `0 errors`
    whole: Decimal = Decimal(1)  # 10 in `9/10`

    @property
    def kind(self) -> Kind:
        return self.unit.kind

    @property
    def amount(self) -> Decimal:
        """The number in seconds or bytes. A fraction is given as a percentage."""
        if self.kind == "fraction":
            return 100 * self.number / self.whole
        return self.number * self.unit.scale


class ScaledPair(NamedTuple):
    """One way to put a value and its target on the same scale."""

    value: Decimal
    target: Decimal


class Incomparable(ValueError):
    """A value cannot be compared with its target. The message says why."""


def read_quantity(text: str) -> Quantity | None:
    """The quantity that the whole text is, or None. `5xx`, `5k` and `9 or more` are none."""
    if len(text) > MAX_LENGTH:
        return None
    found = re.fullmatch(QUANTITY, text.strip())
    if not found:
        return None
    attached = found["attached"].strip()
    words = f"{attached}{found['words']}".split()
    if _changes_the_meaning(words):
        return None
    if attached and (found["whole"] or attached.lower() not in UNITS):
        return None
    return _quantity(Decimal(found["number"].replace(",", "")), found["whole"], words)


def _quantity(number: Decimal, whole: str | None, words: list[str]) -> Quantity:
    if whole:
        return Quantity(number, Unit("fraction"), " ".join(words), Decimal(whole))
    if words and words[0].lower() in UNITS:
        return Quantity(number, UNITS[words[0].lower()], " ".join(words[1:]))
    return Quantity(number, noun=" ".join(words))


def _changes_the_meaning(words: list[str]) -> bool:
    if "M" in words:  # a million, where `m` is a minute
        return True
    return any(word.lower() in MULTIPLIERS | CONNECTIVES | BOUNDS for word in words)


def check_units(target: Quantity, key: str) -> None:
    """Raise Incomparable if the key ends with a unit that does not suit the target, as in `seconds < 5 MB`."""
    words = _words_of(key)
    if not words or words[-1] not in UNITS or words[-1] in DOUBTFUL_IN_KEYS:
        return
    if target.kind == "number" and (not target.noun or _stems(target.noun) <= _stems(" ".join(words))):
        return
    if target.kind != UNITS[words[-1]].kind:
        raise Incomparable(f"its key is in {words[-1]}")


def readings(value: Quantity, target: Quantity, key: str) -> list[ScaledPair]:
    """Every way in which the value under this key could be meant. A condition has to hold in all of them."""
    _check_nouns(value, target)
    if value.kind == "number" and target.kind != "number":
        return _readings_of_bare_number(value, target, key)
    if value.kind != "number" and target.kind == "number":
        return _readings_for_bare_target(value, target, key)
    if value.kind == target.kind == "fraction":  # 3/3 is the same share as 12/12, but not the same count
        return [ScaledPair(value.amount, target.amount), ScaledPair(value.number, target.number)]
    if value.kind == target.kind or (value.kind, target.kind) == ("fraction", "percent"):
        return [ScaledPair(value.amount, target.amount)]
    raise Incomparable("the units differ")


def _check_nouns(value: Quantity, target: Quantity) -> None:
    """One side may leave words out: "pass" suits "tests passed", but "failed tests" does not suit "passed tests"."""
    counted = _stems(value.noun)
    wanted = _stems(target.noun)
    if not (counted <= wanted or wanted <= counted):
        raise Incomparable(f"it counts {value.noun}")


def _readings_of_bare_number(value: Quantity, target: Quantity, key: str) -> list[ScaledPair]:
    """A number without a unit is in the unit that its key names, or else in the target's."""
    certain, doubtful = _units_in_key(key, target.kind)
    if certain:
        return [ScaledPair(value.number * certain.scale, target.amount)]
    if target.kind == "percent":
        found = [ScaledPair(value.number, target.amount)]
        largest_share = 1 if target.number < 100 else 10
        if abs(value.number) <= largest_share:  # 0.93 may mean 93%
            found.append(ScaledPair(value.number * 100, target.amount))
        return found
    if value.noun or target.kind == "fraction":
        raise Incomparable("the units differ")
    return [ScaledPair(value.number * unit.scale, target.amount) for unit in [target.unit, *doubtful]]


def _readings_for_bare_target(value: Quantity, target: Quantity, key: str) -> list[ScaledPair]:
    """A target without a unit is in the unit that the key names."""
    certain, _ = _units_in_key(key, value.kind)
    if certain:
        return [ScaledPair(value.amount, target.number * certain.scale)]
    if value.kind != "percent":
        raise Incomparable("the units differ")
    found = [ScaledPair(value.number, target.number)]
    if abs(target.number) <= 1:  # 0.9 may mean 90%
        found.append(ScaledPair(value.number, target.number * 100))
    return found


def _units_in_key(key: str, kind: Kind) -> tuple[Unit | None, list[Unit]]:
    """The unit of this kind that a key surely names, and those that it may name."""
    certain = None
    doubtful = []
    for word in _words_of(key):
        if word not in UNITS or UNITS[word].kind != kind:
            continue
        if word in DOUBTFUL_IN_KEYS:
            doubtful.append(UNITS[word])
        else:
            certain = UNITS[word]
    return certain, doubtful


def _words_of(key: str) -> list[str]:
    """The words of a key that say what it measures: `latency.p95Ms` has three, and `ms_per_request` only "ms"."""
    words = [word.lower() for word in re.split(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])", key) if word]
    if "per" in words:
        return words[: words.index("per")]
    return words


def _stems(noun: str) -> set[str]:
    """The words without their endings, so that "error" matches "errors", and "pass" matches "passed"."""
    return {re.sub(r"(ing|ed|e|s)+$", "", word) for word in noun.lower().split()}
