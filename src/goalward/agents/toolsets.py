"""Which of a CLI's own tools a call is offered. Their descriptions are most of a short request, and are sent each turn.

The user's MCP tools and skills are always offered.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from goalward.agents.driver import Driver, Toolset
from goalward.agents.exchange import Request

NAMES_A_SKILL = r"""(?ix)
    \A[/$]\w                                              # a lens such as "/review"
    | \b(?:run|use|invoke) \s+ `? [/$][\w:-]+ (?![\w:/-])  # "then run /simplify"
    | \bskills?\b | \bsub-?agents?\b
"""
SUB_AGENTS_IN_HOME = ("agent/*", "agents/*", "plugins/cache/*/*/*/agents/*")
SUB_AGENTS_IN_PROJECT = (".*/agent/*", ".*/agents/*")


def names_a_skill(texts: Iterable[str]) -> bool:
    """Whether the user's words ask for a skill or for sub-agents. Nobody can tell which tools those will need."""
    return any(re.search(NAMES_A_SKILL, text) for text in texts)


def toolset_for(request: Request, cli: Driver | None, workspace: Path, env: Mapping[str, str]) -> Toolset:
    """A planner may send sub-agents through a large project. Other roles get them if the user has defined some."""
    if request.names_a_skill or request.settings.all_tools:
        return "all"
    if request.role == "plan" or _holds(workspace, SUB_AGENTS_IN_PROJECT):
        return "with sub-agents"
    if cli and any(_holds(home.path(env), SUB_AGENTS_IN_HOME) for home in cli.homes):
        return "with sub-agents"
    return "basic"


def _holds(folder: Path, patterns: Iterable[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)
