"""Moved to `goalward.git`: import from there."""

from goalward.git.client import Git
from goalward.git.merging import Combined
from goalward.git.plumbing import Change

__all__ = ["Change", "Combined", "Git"]
