"""Recognising a check that asks GitHub. It differs from all others: it can pass only on a commit that was pushed."""

import re

# A word in which the shell finds nothing to expand or to run.
LITERAL = r"""(?>(?:[\w./:#=@,+-]|'[^']*'|"[^"$`\\]*")+)"""


def asks_github(command: str) -> bool:
    """Whether the command runs `goalward probe github`."""
    return "github" in command and re.search(r"goalward\W{1,9}probe\s+github\b", command) is not None


def only_asks_github(command: str) -> bool:
    """Whether the command is that probe and nothing else, and so runs none of the project's code."""
    return re.fullmatch(rf"goalward +probe +github(?: +{LITERAL})*", command.strip()) is not None
