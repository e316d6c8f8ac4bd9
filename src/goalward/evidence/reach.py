"""Which tests may reach a changed file: those that name it, or name a file that does, and so on.

Any mention counts, in an import or not. Where names cannot tell, the answer is that every test may.
"""

import re
from collections.abc import Collection, Mapping

from goalward.evidence.protection.names import kind_of
from goalward.languages import LANGUAGES

WORD = re.compile(r"\w+")
UNNAMED_IMPORT = re.compile(r"""\b(?:require\(|import\(|from )["']\.[./]*["']""")  # as in `require("..")`


def reaching_tests(changed: Collection[str], sources: Mapping[str, str]) -> set[str] | None:
    """The test files that may reach the changed files, or None for all. `sources` has each source file's text."""
    words = {path: set(WORD.findall(text)) for path, text in sources.items()}
    reached = {*changed, *(path for path, text in sources.items() if UNNAMED_IMPORT.search(text))}
    waiting = list(reached)
    while waiting:
        path = waiting.pop()
        users = _users(path, words)
        if users is None or (path in changed and not users and kind_of(path) != "test"):
            return None  # something finds it without its name, as with a plug-in
        waiting += users - reached
        reached |= users
    return {path for path in reached if kind_of(path) == "test"}


def _users(path: str, words: Mapping[str, set[str]]) -> set[str] | None:
    """The files that name this one or share its package. None if any file may use it."""
    language = next((language for language in LANGUAGES if language.grammar(path)), None)
    if not language or kind_of(path) == "runner":
        return None
    name = set(WORD.findall(language.import_name(path)))
    if not name:
        return None
    package = language.place_of_tests(path)
    users = {other for other, found in words.items() if name <= found or language.place_of_tests(other) == package}
    return users - {path}
