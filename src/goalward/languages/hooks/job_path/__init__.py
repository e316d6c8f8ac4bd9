"""This folder is on every job's PATH and PYTHONPATH. Its modules run in the user's Python, 3.8 or later."""
