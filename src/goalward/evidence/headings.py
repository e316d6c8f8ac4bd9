"""Finding the tests in a file's text, by the lines that begin them. A test that is missed is left to a sweep."""

import re

from goalward.languages import LANGUAGES


def sources_of_tests(path: str, text: str) -> dict[str, str]:
    """The text of each test, by its `place::title`. It runs from the blank line before its heading to the next test."""
    language = next((language for language in LANGUAGES if language.test_heading and language.grammar(path)), None)
    if not language:
        return {}
    place = language.place_of_tests(path)
    headings = list(re.finditer(language.test_heading, text, re.MULTILINE))
    if not headings:
        return {path: text} if text and place == path else {}
    earliest = [0, *(heading.end() for heading in headings)]
    starts = [_start(text, heading, after) for heading, after in zip(headings, earliest, strict=False)]
    sources: dict[str, str] = {}
    for heading, start, end in zip(headings, starts, [*starts[1:], len(text)], strict=True):
        name = f"{place}::{heading.groups()[-1]}"
        sources[name] = sources.get(name, "") + text[start:end].strip()
    return sources


def _start(text: str, heading: re.Match[str], earliest: int) -> int:
    """Where a test begins, with its decorators and comments."""
    blank_line = text.rfind("\n\n", earliest, heading.start())
    return heading.start() if blank_line < 0 else blank_line


def touched_tests(path: str, old: str, new: str) -> list[str]:
    """The tests that an edit to this file adds, alters or removes."""
    before = sources_of_tests(path, old)
    after = sources_of_tests(path, new)
    return [name for name in before | after if before.get(name) != after.get(name)]
