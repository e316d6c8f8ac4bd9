"""Moved to `goalward.git`: import from there."""

from goalward.git.plumbing import FOLDER, SUBMODULE

__all__ = ["FOLDER", "SUBMODULE"]
