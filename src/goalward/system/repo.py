"""Moved to `goalward.git`: import from there."""

from goalward.git.command import (
    NO_PROMPTS,
    REDIRECTS,
    SIGNING_SECONDS,
    GitError,
    enabled,
    environment,
    fields,
    parse_config,
    quoted,
    run_git,
)
from goalward.git.repo import OLDEST_GIT, Repo

__all__ = [
    "NO_PROMPTS",
    "OLDEST_GIT",
    "REDIRECTS",
    "SIGNING_SECONDS",
    "GitError",
    "Repo",
    "enabled",
    "environment",
    "fields",
    "parse_config",
    "quoted",
    "run_git",
]
