"""Following tests whose file, group or name has changed."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from goalward.policy.checks.testids import lives_in, name, place
from goalward.policy.records import Guarded

HAS_SUBTESTS = re.compile(r"Test\w*/")  # then slashes separate the groups
GROUP_SEPARATOR = re.compile("::| > ")
NUMBER = re.compile(r"\d+")
POSITION = re.compile(r"(?<=[A-Za-z_#\[])\d+")  # as in `items1`, `case_2`, `#03` or `[4]`


def renames(old: Collection[str], new: Collection[str], guarded: Collection[Guarded]) -> dict[str, str]:
    """Pair tests that are gone with tests that are new. Under a new name, a test has to keep its whole body.

    A new row in a table renumbers those below it: `test_sum[items1-3]` becomes `test_sum[items2-3]`.
    """
    gone = [test for test in old if test not in new and name(test)]
    if not gone or not guarded:
        return {}
    spare = [test for test in new if test not in old and any(lives_in(test, file.path) for file in guarded)]
    pairs: dict[str, str] = {}
    spare = _pair_by(name, gone, spare, pairs)  # moved to another file
    spare = _pair_by(_title, gone, spare, pairs)  # moved to another group
    gained = {_unspaced(line) for file in guarded for line in file.gained}
    for test in gone:
        if test not in pairs and (other := _retitled(test, spare, guarded, gained)):
            pairs[test] = other
            spare.remove(other)
    grown = Counter(map(place, new)) - Counter(map(place, old))
    rows = [test for test in gone if place(test) in grown]
    spare = _pair_by(lambda test: _without(POSITION, test), rows, spare, pairs)
    _pair_by(lambda test: _without(NUMBER, test), rows, spare, pairs)
    return pairs


def _without(numbers: re.Pattern[str], test: str) -> tuple[str, str]:
    """A test's place, and its name without the numbers that may be its position in a table of cases."""
    return place(test), numbers.sub("", name(test))


def _pair_by(key: Callable[[str], object], gone: list[str], spare: list[str], pairs: dict[str, str]) -> list[str]:
    """Add the tests that agree in `key` to `pairs`, and return the new tests that are still spare."""
    waiting: dict[object, list[str]] = {}
    for test in spare:
        waiting.setdefault(key(test), []).append(test)
    for test in gone:
        if test not in pairs and waiting.get(key(test)):
            pairs[test] = waiting[key(test)].pop(0)
    taken = set(pairs.values())
    return [test for test in spare if test not in taken]


def _retitled(test: str, spare: list[str], guarded: Collection[Guarded], gained: set[str]) -> str | None:
    """The new test whose first line is this test's with another title, if the rest of its block is intact."""
    title, parameters = _title(test)
    heads = [_unspaced(head) for file in guarded if lives_in(test, file.path) for head in file.heads]
    for other in spare:
        new_title, new_parameters = _title(other)
        retitled = (head.replace(title, new_title, 1) for head in heads if title in head)
        if new_parameters == parameters and not gained.isdisjoint(retitled):
            return other
    return None


def _title(test: str) -> tuple[str, str]:
    """A test's own name without the groups around it, and its parameters."""
    whole, _, parameters = name(test).partition("[")
    parts = whole.split("/") if HAS_SUBTESTS.match(whole) else GROUP_SEPARATOR.split(whole)
    return _unspaced(parts[-1]), parameters


def _unspaced(text: str) -> str:
    """Some runners report the spaces in a name as underscores."""
    return text.replace(" ", "_")
