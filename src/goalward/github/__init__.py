"""Talking to GitHub through the user's `gh`, which holds the login. The probe, `pr` and the planner's brief use it."""
