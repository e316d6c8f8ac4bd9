"""Test ids, which are `place::name`, and the ways in which people refer to them."""

import re
from collections.abc import Container, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from goalward.languages import LANGUAGES
from goalward.languages.language import Language

# What a typed character stands for. Brackets are no glob, because they hold a test's parameters.
WILDCARDS = {"*": ".*", "?": ".", " ": "(?: | > )", "#": "(?:#|::)"}


def place(test_id: str) -> str:
    return test_id.partition("::")[0]


def name(test_id: str) -> str:
    """Empty for a place that stands by itself."""
    return test_id.partition("::")[2]


def shown(test_id: str) -> str:
    """The id for people. A place that is `.` would get lost in a sentence."""
    return "the root package" if test_id == "." else test_id.removeprefix(".::")


def lives_in(test_id: str, path: str) -> bool:
    """Whether the test could be defined in that file."""
    if place(test_id) == path:
        return True
    for language in LANGUAGES:
        holds = language.holds_test(path, place(test_id), name(test_id))
        if holds is not None:
            return holds
    return _names_class_in(place(test_id), PurePosixPath(path))


@lru_cache(maxsize=50_000)
def language_of(test_id: str) -> Language | None:
    """The test's language, if a run can be narrowed to titles in it."""
    narrowable = (language for language in LANGUAGES if language.test_heading)
    return next((language for language in narrowable if language.reports_test(place(test_id), name(test_id))), None)


def selector(test_id: str) -> str:
    """`place::title`, which asks a runner for the test with all of its cases, and can be read off the test's source."""
    language = language_of(test_id)
    if not language or not name(test_id):
        return test_id
    return f"{place(test_id)}::{language.test_title(name(test_id))}"


def is_selected(test_id: str, selectors: Container[str]) -> bool:
    """Whether a run that is narrowed to these selectors and places has to report the test."""
    return selector(test_id) in selectors or place(test_id) in selectors


def _names_class_in(where: str, file: PurePosixPath) -> bool:
    """JUnit XML gives a dotted class, which may be nested in the file's own class or module."""
    if "/" in where or not file.suffix:
        return False
    dotted = "." + ".".join(file.with_suffix("").parts)
    parts = re.split(r"[.$\\]", where)
    return any(dotted.endswith("." + ".".join(names)) for names in (parts, parts[:-1]) if names)


def did_not_compile(test_id: str, output: str) -> bool:
    """Whether a test that could not run was refused by a compiler, going by its place and the check's output."""
    return any(language.did_not_compile(place(test_id), output) for language in LANGUAGES)


def may_only_build(command: str) -> bool:
    """Whether the command is one that passes in a project without tests, by building it."""
    patterns = filter(None, (language.tools.may_only_build for language in LANGUAGES))
    return any(re.fullmatch(rf"(?:\w+=\S* )*{pattern}[^;&|\n]*", command) for pattern in patterns)


def excuses(test_id: str, patterns: Sequence[str]) -> bool:
    """Whether an `except` entry names the test, or the class, file or folder that holds it."""
    return bool(patterns) and re.search(expression(tuple(patterns)), test_id) is not None


@lru_cache(maxsize=64)
def expression(patterns: tuple[str, ...]) -> str:
    """A regular expression that finds the named ids. The runners' hooks use it too, so JavaScript must read it."""
    entries = filter(None, (pattern.strip().strip("`") for pattern in patterns))
    return "|".join(map(_entry, entries)) or "(?!)"


def _entry(typed: str) -> str:
    text = _tidied(typed)
    suffixes = "|".join(re.escape(language.module_suffix) for language in LANGUAGES if language.module_suffix)
    wildcards = WILDCARDS | {".": rf"(?:\.|/|(?:{suffixes})?::)"}
    body = "".join(wildcards.get(letter) or re.escape(letter) for letter in text.removeprefix("*"))
    if "." in text:
        body += f"(?:{suffixes})?"
    start = "(?:^|::|/| > )"
    if text[:1].isupper():  # a class, which may follow its package
        start = r"(?:^|::|/| > |\.)"
    elif text.startswith("*") and body:
        start = ""
    return start + (body or ".*") + r"(?:$|::|[\[/]|\(\)| > | #\d)"


def _tidied(text: str) -> str:
    """The entry without what runners and shells add to a test's name."""
    if printed := re.fullmatch(r"(\w+) \((\w+\.[\w.]+)\)", text):  # "test_add (tests.Calc.test_add)"
        test, owner = printed.groups()
        text = f"{owner.removesuffix('.' + test)}.{test}"
    text = text.removeprefix("./").removesuffix("/...").rstrip("/").replace(" \u203a ", " > ")
    return re.sub(r"\*+", "*", text.replace("**/", "*"))
