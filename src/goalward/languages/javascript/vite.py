"""The `test` key of a Vite configuration, which holds Vitest's settings."""

import re

from goalward.languages.language import Split

TEST_KEY = r"""["']?\btest["']?\s*:\s*(?=\{)"""
# Comments and strings are tokens too, so that the braces in them are not counted.
TOKEN = r"""(?s)//[^\n]*|/\*.*?\*/|"(?>(?:[^"\\\n]++|\\.)*)"|'(?>(?:[^'\\\n]++|\\.)*)'|`[^`]*`|[{}]"""


def split_vite(old: str, new: str) -> Split | None:
    """None if the key is as it was."""
    place = _test_key(new)
    before = old[_test_key(old)]
    after = new[place]
    if before.split() == after.split():
        return None
    restored = old
    if after:
        restored = new[: place.start] + (before or "test: {}") + new[place.stop :]
    return Split(before.splitlines(), after.splitlines(), restored)


def _test_key(text: str) -> slice:
    """Where the key and its value are. Empty if there is none."""
    key = re.search(TEST_KEY, text)
    if not key:
        return slice(0, 0)
    depth = 0
    for token in re.compile(TOKEN).finditer(text, key.end()):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            depth -= 1
        if depth == 0:
            return slice(key.start(), token.end())
    return slice(key.start(), len(text))
