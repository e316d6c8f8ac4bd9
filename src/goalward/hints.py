"""Makes the commands that we suggest name their goal.

Hints are written without `-g`, as in "Try again: goalward task retry T3". In a repository with several goals that
would act on the wrong one, so the name is added here, on the way to the user.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from goalward.errors import UserError

TAKES_A_GOAL = (
    "run|revise|status|watch|log|report|pause|stop|clear|steer|answer|task|review|waive|done|merge|pr|cloud"
    "|plan (?:approve|add|questions)"
)
# A command ends where its line does, or at the punctuation around it.
COMMAND = rf'\bgoalward (?:{TAKES_A_GOAL})\b(?: +(?:"[^"\n]*"|[^\s`&;)"]+))*'
# These commands have their goal already, start a new one, or are about all goals.
NEEDS_NO_NAME = r' (?:-g|--plan|--all|--issue|--label|--continue|--help)\b|^goalward run "'
# In a view, a hint is a line of its own: a label, and then the command. Other lines may quote users and agents.
HINT_LINE = r"(?m)^ *(?:[A-Z][a-z ]+|[…✗] and [^:\n]*): +goalward .*$"


def name_goal(hint: str, name: str) -> str:
    """Add `-g NAME` to each command in words of our own.

    For example, "goalward plan approve && goalward run" gets the name twice, and "goalward doctor" not at all.
    """
    return re.sub(COMMAND, partial(_with_name, name), hint)


def name_goal_in_view(view: str, name: str) -> str:
    """Add `-g NAME` to the hints of a view, and leave all its other lines as they are."""
    return re.sub(HINT_LINE, lambda line: name_goal(line[0], name), view)


@contextmanager
def errors_name_goal(name: str) -> Iterator[None]:
    """Add `-g NAME` to the next step of any UserError that is raised inside."""
    try:
        yield
    except UserError as error:
        error.fix = name_goal(error.fix, name)
        raise


def _with_name(name: str, command: re.Match[str]) -> str:
    if re.search(NEEDS_NO_NAME, command[0]):
        return command[0]
    return f"{command[0]} -g {name}"
