"""Recognising a check that asks GitHub. It differs from all others: it can pass only on a commit that was pushed."""

import re


def asks_github(command: str) -> bool:
    """Whether the command runs `goalward probe github`."""
    return "github" in command and re.search(r"goalward\W{1,9}probe\s+github\b", command) is not None
