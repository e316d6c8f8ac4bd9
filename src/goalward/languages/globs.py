"""The globs in which languages list file names.

They work as in a .gitignore file, with braces: `*.{js,ts}` matches in any folder, `/e2e/**` only at the root.
"""

import re
from functools import cache

TOKEN = re.compile(r"\*\*|\[[^]]+\]|.")
MEANINGS = {"**": ".*", "*": "[^/]*", "{": "(?:", ",": "|", "}": ")"}


def matches(path: str, globs: str) -> bool:
    """Whether one of the globs, which white space separates, names the path."""
    return _compiled(globs).search(f"/{path}") is not None


@cache
def _compiled(globs: str) -> re.Pattern[str]:
    alternatives = [_expression(glob) for glob in globs.split()]
    return re.compile("|".join(alternatives) or "(?!)", re.DOTALL)


def _expression(glob: str) -> str:
    start = "^/" if glob.startswith("/") else "/"
    tokens = TOKEN.findall(glob.removeprefix("/"))
    return start + "".join(map(_translated, tokens)) + r"\Z"


def _translated(token: str) -> str:
    if token.startswith("["):
        return token
    return MEANINGS.get(token) or re.escape(token)
