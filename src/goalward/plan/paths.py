"""Path patterns: a file, a folder with everything in it, or a glob. All are relative to the repository's root.

`*` and `?` stay within one name, `**` crosses folders, and `{a,b}` is either. Brackets stand for themselves, as in
`app/[id]/page.tsx`, and also for a set of characters. A glob without a slash, such as `*.snap`, holds at any depth.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from typing import NamedTuple

MOST_ALTERNATIVES = 256
BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")

Names = tuple[str, ...]  # a path or a glob, split at its slashes


class Pattern(NamedTuple):
    """The two ways in which a pattern names files."""

    prefix: str  # taken literally, with a slash at its end
    globs: tuple[Names, ...]  # none, if it has no wildcards


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether any of the patterns names this file."""
    path = path.removeprefix("./")
    for prefix, globs in map(_read, patterns):
        if f"{path}/".startswith(prefix) or any(_covers(glob, path.split("/")) for glob in globs):
            return True
    return False


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Whether one file could be named by a pattern on each side."""
    return any(_patterns_meet(one, two) for one, two in product(map(_read, ours), map(_read, theirs)))


@lru_cache(maxsize=1 << 17)
def _read(pattern: str) -> Pattern:
    prefix = "".join(f"{name}/" for name in _names(pattern))
    if not _has_wildcard(pattern) and "{" not in pattern:
        return Pattern(prefix, ())
    globs = [_names(choice) for choice in _alternatives(pattern)]
    if "*" in pattern and "/" not in pattern.replace("\\", "/").rstrip("/"):
        globs = [("**", *glob) for glob in globs]
    return Pattern(prefix, tuple(globs))


def _names(pattern: str) -> Names:
    return tuple(name for name in pattern.replace("\\", "/").split("/") if name not in ("", "."))


def _has_wildcard(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def _is_route(name: str) -> bool:
    """Whether it is a name such as `[id]` or `[slug].tsx`, which is never meant as a set of characters."""
    return re.fullmatch(r"\[+[\w.]+\]+(\.\w+)*", name) is not None


def _alternatives(pattern: str) -> list[str]:
    """The pattern, and each way to fill in its braces."""
    choices = [pattern]
    for choice in choices:  # which grows as it is walked
        braces = BRACES.search(choice)
        if braces and len(choices) < MOST_ALTERNATIVES:
            choices += [choice[: braces.start()] + word + choice[braces.end() :] for word in braces[1].split(",")]
    return choices


def _fits(name: str, glob: str) -> bool:
    """Whether one name of a path fits one name of a glob."""
    if name == glob:
        return True
    if not _has_wildcard(glob):
        return False
    with_literal_brackets = glob.replace("[", "[[]")
    return fnmatchcase(name, with_literal_brackets) or (not _is_route(glob) and fnmatchcase(name, glob))


def _covers(glob: Names, path: list[str]) -> bool:
    """Whether the glob names the path or a folder above it."""
    matched = {0}  # how many of the path's names the glob may have used up so far
    for part in glob:
        if part == "**":
            matched = set(range(min(matched), len(path) + 1))
        else:
            matched = {count + 1 for count in matched if count < len(path) and _fits(path[count], part)}
        if not matched:
            return False
    return True


def _patterns_meet(one: Pattern, two: Pattern) -> bool:
    if one.prefix.startswith(two.prefix) or two.prefix.startswith(one.prefix):
        return True
    if not one.globs and not two.globs:
        return False
    return any(_globs_meet(left, right) for left, right in product(_as_globs(one), _as_globs(two)))


def _as_globs(pattern: Pattern) -> list[Names]:
    """A last name without an extension may be a folder, and so stands for all that is in it."""
    globs = []
    for names in pattern.globs or [_names(pattern.prefix)]:
        has_extension = bool(names) and "." in names[-1][1:]
        globs.append(names if has_extension else (*names, "**"))
    return globs


def _globs_meet(one: Names, two: Names) -> bool:
    """Whether two globs share a path. It searches for a way to use up both, name by name."""
    to_try = [(0, 0)]
    tried = set()
    while to_try:
        i, j = to_try.pop()
        if (i, j) in tried or i > len(one) or j > len(two):
            continue
        if (i, j) == (len(one), len(two)):
            return True
        tried.add((i, j))
        next_names = one[i : i + 1] + two[j : j + 1]
        if "**" in next_names:
            to_try += [(i + 1, j), (i, j + 1)]
        elif len(next_names) == 2 and _names_meet(one[i], two[j]):
            to_try.append((i + 1, j + 1))
    return False


def _names_meet(one: str, two: str) -> bool:
    """Two names that both have wildcards are taken to meet unless their fixed starts or ends disagree."""
    if not all(_has_wildcard(name) and not _is_route(name) for name in (one, two)):
        return _fits(one, two) or _fits(two, one)
    start, *_, end = re.split(r"[*?\[\]]", one)
    other_start, *_, other_end = re.split(r"[*?\[\]]", two)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    ends_agree = end.endswith(other_end) or other_end.endswith(end)
    return starts_agree and ends_agree
