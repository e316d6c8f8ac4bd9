"""Test ids, which are `place::name`, and the ways in which people refer to them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

# What a typed character stands for. Brackets are no glob, because they hold a test's parameters.
WILDCARDS = {"*": ".*", "?": ".", ".": r"(?:\.|/|(?:\.py)?::)", " ": "(?: | > )", "#": "(?:#|::)"}


def place(test_id: str) -> str:
    return test_id.partition("::")[0]


def name(test_id: str) -> str:
    """Empty for a place that stands by itself."""
    return test_id.partition("::")[2]


def shown(test_id: str) -> str:
    """Go's root package is `.`, which gets lost in a sentence."""
    return "the root package" if test_id == "." else test_id.removeprefix(".::")


def lives_in(test_id: str, path: str) -> bool:
    """Whether the test could be defined in that file."""
    where, file = place(test_id), PurePosixPath(path)
    if where == path:
        return True
    if file.suffix == ".go":
        return path.endswith("_test.go") and where == str(file.parent)
    if file.suffix == ".rs":
        root = PurePosixPath(where).parent
        if not where.endswith(".rs") or not file.is_relative_to(root):
            return False
        module = "::".join(file.relative_to(root).with_suffix("").parts).removesuffix("::mod")
        return name(test_id).startswith(f"{module}::") or (not name(test_id) and root.name == "src")
    if "/" in where or not file.suffix:
        return False
    # JUnit XML gives a dotted class, which may be nested in the file's own class or module.
    dotted = ".".join(file.with_suffix("").parts)
    parts = re.split(r"[.$\\]", where)
    ends = range(max(1, len(parts) - 1), len(parts) + 1)
    return any(f".{dotted}".endswith("." + ".".join(parts[:end])) for end in ends)


def did_not_compile(test_id: str, output: str) -> bool:
    """Whether a test that could not run was refused by a compiler, going by its place and the check's output."""
    return place(test_id).endswith(".rs") or re.search(r"(?m)^# \[\S+\]$", output) is not None


def excuses(test_id: str, patterns: Sequence[str]) -> bool:
    """Whether an `except` entry names the test, or the class, file or folder that holds it."""
    return bool(patterns) and re.search(expression(tuple(patterns)), test_id) is not None


@lru_cache(maxsize=64)
def expression(patterns: tuple[str, ...]) -> str:
    """A regular expression that finds the named ids. The runners' hooks use it too, so JavaScript must read it."""
    return "|".join(_entry(text) for pattern in patterns if (text := pattern.strip().strip("`"))) or "(?!)"


def _entry(text: str) -> str:
    if printed := re.fullmatch(r"(\w+) \((\w+\.[\w.]+)\)", text):  # as unittest prints it
        text = f"{printed[2].removesuffix('.' + printed[1])}.{printed[1]}"
    text = text.removeprefix("./").removesuffix("/...").rstrip("/").replace(" \u203a ", " > ")
    text = re.sub(r"\*+", "*", text.replace("**/", "*"))
    start = r"(?:^|::|/| > |\.)" if text[:1].isupper() else "(?:^|::|/| > )"
    module = r"(?:\.py)?" if "." in text else ""
    body = "".join(WILDCARDS.get(letter) or re.escape(letter) for letter in text.removeprefix("*"))
    return rf"{'' if text.startswith('*') and body else start}{body or '.*'}{module}(?:$|::|[\[/]|\(\)| > | #\d)"
