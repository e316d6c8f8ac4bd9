"""The docstrings that hold examples, which are tests where a check runs doctest."""

import re

from goalward.languages.language import Split

HEADER = r"(?P<header>^[ \t]*+(?:async def|def|class) (?P<name>\w+).{0,500}?:\n)"
DOCSTRING = r"""(?P<docstring>[ \t]*+[rR]?(?P<quotes>"{3}|'{3}).{0,20000}?(?P=quotes)\n)"""
DEFINITION = f"(?ms){HEADER}{DOCSTRING}?"
EXAMPLES = r">>>.*(?:\n[ \t]*\S.*)*"  # they end at a blank line


def split_doctests(old: str, new: str) -> Split | None:
    """None if the docstrings that held examples still hold the same ones. The prose around them is no test."""
    old_docstrings: dict[str, list[str]] = {}  # several definitions may have one name, and are taken in order
    for definition in re.finditer(DEFINITION, old):
        old_docstrings.setdefault(definition["name"], []).append(definition["docstring"] or "")

    def put_back(definition: re.Match[str]) -> str:
        waiting = old_docstrings.get(definition["name"])
        docstring = waiting.pop(0) if waiting else ""
        examples = _examples(docstring)
        if examples and examples != _examples(definition["docstring"] or ""):
            return definition["header"] + docstring
        return definition[0]

    restored = re.sub(DEFINITION, put_back, new)
    if restored == new:
        return None
    return Split(_examples(restored), _examples(new), restored)


def _examples(text: str) -> list[str]:
    """The lines of the examples in a text, with the output that they expect."""
    return "\n".join(re.findall(EXAMPLES, text)).splitlines()
