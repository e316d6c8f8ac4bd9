"""Telling a guard from a stub, in languages that put a function's body in braces."""

import re

GIVES_UP = re.compile(r"(?i)\b(?:throw|panic)\b.*not ?(?:yet )?implemented")
OPENS_BRANCH = re.compile(r"\b(?:(?:if|else|case|catch)\b|default\s*:)[^{}]*\{?$")
COMMENT = ("//", "/*", "*")


def guard_lines(text: str) -> set[int]:
    """The lines that say "not implemented" for only some cases: in a branch, or after other statements.

    So `if (style !== "plain") throw new Error("not implemented")` is a guard, and the same as a whole body is a stub.
    """
    guards = set()
    previous = ""
    for number, line in enumerate(text.split("\n"), 1):
        if gives_up := GIVES_UP.search(line):
            before = line[: gives_up.start()].strip() or previous
            if OPENS_BRANCH.search(before) or not before.endswith("{"):
                guards.add(number)
        if line.strip() and not line.strip().startswith(COMMENT):
            previous = line.partition(" //")[0].strip()
    return guards
