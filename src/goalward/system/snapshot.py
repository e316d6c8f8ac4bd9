"""Moved to `goalward.git`: import from there."""

from goalward.git.workspaces.snapshot import Snapshot

__all__ = ["Snapshot"]
