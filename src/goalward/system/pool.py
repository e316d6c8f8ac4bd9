"""Moved to `goalward.git`: import from there."""

from goalward.git.workspaces.pool import Kind, Pool, remove_all

__all__ = ["Kind", "Pool", "remove_all"]
