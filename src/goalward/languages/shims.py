"""Sending a program that a check names by its path through the shim in hooks/bin/."""

import re


def through_shim(program: str, word: str, rest: str) -> str:
    """What replaces `word` if it is a path to the program and `rest`, the text after it, runs tests."""
    found = re.fullmatch(rf"([/~$][\w./~$-]*)/{program}", word)
    if not found or not rest.startswith(" test"):
        return word
    return f'PATH={found[1]}:"$PATH" sh "$GOALWARD_HOOKS/bin/{program}/{program}"'
