"""The briefs that agents are given: this package picks the facts, and the templates in `prompts/` hold the words.

Each brief starts with the part that never changes, so that providers' caches hit. It ends in prose, so that an agent
which echoes it has not replied. Each is written from the redacted state, and so cannot give away a hidden check.
"""

from goalward.agents.briefs.facts import INSTRUCTION_FILES, Surroundings
from goalward.agents.briefs.planning import judge, plan
from goalward.agents.briefs.reviews import review
from goalward.agents.briefs.work import build

__all__ = ["INSTRUCTION_FILES", "Surroundings", "build", "judge", "plan", "review"]
