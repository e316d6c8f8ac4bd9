"""Moved to `goalward.git`: import from there."""

from goalward.git.workspaces.workspace import Workspace, copied_files

__all__ = ["Workspace", "copied_files"]
