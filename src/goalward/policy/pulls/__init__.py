"""The goal's pull request: what has come up on it, and what `pr --follow` does about each thing."""
