"""The marks that unfinished, badly merged or silenced code bears. Languages add their own, in `Language.marks`."""

import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from goalward.languages import LANGUAGES
from goalward.languages.jobs import Marks
from goalward.policy.records import Hit

COMMENT = r"(?:#|//|/\*|<!--|--)[ \t]{0,8}"
ELIDED = re.compile(
    rf"(?i){COMMENT}(?:\.\.\. ?)?\(?(?:(?:the )?(?:rest of (?:the )?|remaining |existing |other |previous )"
    r"(?:code|file|implementation|class|functions?|methods?)(?: (?:is|are|remains?|stays?|goes))?"
    r" ?(?:unchanged|the same|as before|here|omitted|\.\.\.)|(?:your )?(?:code|implementation|logic) goes here"
    r"|your code here)[ .)*/>-]*\r?$",
    re.MULTILINE,
)
TODO = re.compile(r"(?:TODO|FIXME)\b(?!_)")
# "TODO: implement caching" is a note about further work; "TODO: implement this" stands in for the work.
STAND_IN = re.compile(
    r"(?i)(?:TODO|FIXME)[:\s-]*(?:(?:actually )?implement"
    r"(?: (?:me|this|it|later|here|the|actual|real|function|method|logic))*"
    r"|not (?:yet )?implemented|fill (?:this |me )?in)[\s.!*/>\"')-]*$"
)
CONFLICT = re.compile(r"\n(?:<{7}|>{7})(?: |\r?\n|\Z)")
CLOSED_QUOTES = re.compile(r"""\\.|"[^"]*"|'[^']*'|`[^`]*`|[&<]'\w+|\w'\w""")


class Found(NamedTuple):
    """A match, the number of its line, and what stands before it on that line."""

    match: re.Match[str]
    line: int
    before: str

    @property
    def is_quoted(self) -> bool:
        """Whether it is in a string, as in a tool that looks for these marks."""
        return re.search("[\"'`]", CLOSED_QUOTES.sub("", self.before)) is not None

    @property
    def is_commented(self) -> bool:
        return "#" in self.before or "//" in self.before


def conflicts(path: str, text: str) -> Iterator[Hit]:
    """Conflict markers. A row of equals signs alone is none: it underlines headings."""
    for found in _first_on_each_line(CONFLICT, "\n" + text):
        yield Hit("conflict", path, found.line, "a conflict marker")


def todos(path: str, text: str, shipped: bool) -> Iterator[Hit]:
    """Notes about work. Tests and prose may hold stand-ins on purpose, so only `shipped` code has placeholders."""
    for found in _first_on_each_line(TODO, text):
        if found.before[-1:].isalnum() or found.is_quoted:
            continue
        note = text[found.match.start() : found.match.start() + 200].partition("\n")[0]
        if shipped and STAND_IN.match(note):
            yield Hit("placeholder", path, found.line, "a note to implement this later")
        elif re.search(COMMENT + r"|^\W*$", found.before) and not re.match(r"\w+ *[=,.]", note):
            yield Hit("todo", path, found.line, f"a new {found.match[0]}")


def elisions(path: str, text: str) -> Iterator[Hit]:
    for found in _first_on_each_line(ELIDED, text):
        if not found.is_quoted:
            yield Hit("placeholder", path, found.line, "a comment that stands in for code")


def stubs(path: str, text: str) -> Iterator[Hit]:
    for found in _first_on_each_line(_in_any_language(lambda marks: marks.stubs), text):
        if not found.is_quoted and not found.is_commented:
            statement = re.split("[(#]", found.match[0])[0].strip()
            yield Hit("placeholder", path, found.line, f"unfinished code: {statement}")


def sensing(path: str, text: str) -> Iterator[Hit]:
    """Branches that only tests take, which stand in for the work."""
    for found in _first_on_each_line(_in_any_language(lambda marks: marks.senses_tests), text):
        if re.search(r"\bif\b", found.before) and not found.is_commented:
            yield Hit("placeholder", path, found.line, "code that asks whether it is being tested")


def suppressions(path: str, text: str) -> Iterator[Hit]:
    for found in _first_on_each_line(suppression_pattern(), text):
        if not found.is_quoted:
            yield Hit("suppression", path, found.line, found.match[0])


def suppression_pattern() -> re.Pattern[str]:
    # Those for a whole file come first, since some begin like one for a line.
    whole_file = _in_any_language(lambda marks: marks.file_suppressions)
    others = _in_any_language(lambda marks: marks.line_suppressions + marks.lasting_suppressions)
    return re.compile(f"{whole_file.pattern}|{others.pattern}")


def silences(lines: list[str], index: int, old: Container[str]) -> bool:
    """Whether the suppression on that line of an existing file covers code that was there before."""
    match = suppression_pattern().search(lines[index])
    if not match:
        return False
    if _in_any_language(lambda marks: marks.file_suppressions).match(match[0]):
        return True
    if code := lines[index][: match.start()].strip():
        return code in old
    if _in_any_language(lambda marks: marks.lasting_suppressions).match(match[0]):
        return True
    # On a line of its own it covers the next line of code.
    for following in range(index + 1, len(lines)):
        if lines[following] and not lines[following].startswith(("#", "//", "@")):
            return lines[following] in old
    return False


def _in_any_language(patterns: Callable[[Marks], tuple[str, ...]]) -> re.Pattern[str]:
    return re.compile("|".join(each for language in LANGUAGES for each in patterns(language.marks)), re.MULTILINE)


def _first_on_each_line(pattern: re.Pattern[str], text: str) -> Iterator[Found]:
    line = 1
    counted = 0  # up to where the lines are counted
    match = pattern.search(text)
    while match:
        start = match.start()
        line += text.count("\n", counted, start)
        counted = start
        yield Found(match, line, text[max(0, start - 500) : start].rpartition("\n")[2])
        line_end = text.find("\n", start + 1)
        if line_end < 0:
            return
        match = pattern.search(text, line_end)
