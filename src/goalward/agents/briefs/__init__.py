"""The prompts. Each starts with the part that never changes, so that providers' caches hit, and ends in prose."""

from goalward.agents.briefs.parts import INSTRUCTION_FILES, Surroundings
from goalward.agents.briefs.planning import judge, plan
from goalward.agents.briefs.work import build, review

__all__ = ["INSTRUCTION_FILES", "Surroundings", "build", "judge", "plan", "review"]
