"""The goal's branch, and its merge into the user's."""
