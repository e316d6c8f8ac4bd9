"""Drafting the plan, approving it, and adding to it."""
