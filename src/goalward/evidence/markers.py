"""The marks that unfinished, badly merged or silenced code bears, in the common languages."""

import ast
import re
import warnings
from collections.abc import Container, Iterator

from goalward.policy.records import Hit

Function = ast.FunctionDef | ast.AsyncFunctionDef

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
STUB = re.compile(
    r"""todo!\(|raise NotImplementedError(?:\(\))?[ \t]*(?:#.*)?\r?$"""
    r"""|(?:throw new Error|panic|raise NotImplementedError)"""
    r"""\(["'`](?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?["'`]\)""",
    re.MULTILINE,
)
SENSES_TESTS = re.compile(
    r"""PYTEST_CURRENT_TEST|NODE_TEST_CONTEXT|JEST_WORKER_ID|(?:pytest|unittest)["'] in sys\.(?:modules|argv)"""
    r"""|testing\.Testing\(\)|flag\.Lookup\("test\."""
)
WHOLE_FILE = (
    r"# ?(?:ruff|flake8): ?noqa|# ?mypy: ?(?:ignore-errors|disable-error-code)|# ?pylint: ?skip-file|//lint:file-ignore"
    r"|// ?@ts-nocheck|/\* ?eslint-disable(?!-)|#!\[allow\([^\n)]{0,200}\)|/[/*] ?istanbul ignore file"
    r"|# ?pyright: ?(?:basic|report\w+ ?= ?false)|// ?(?:biome-ignore-all|deno-lint-ignore-file)"
)
ONE_LINE = (
    r"# ?(?:noqa|nosec|nosemgrep|(?:type|pyright|ty): ?ignore|pylint: ?disable|pragma: ?no ?cover|rubocop:disable"
    r"|shellcheck disable|pragma warning disable|pragma (?:GCC|clang) diagnostic ignored)"
    r"|#\[(?:allow|expect)\([^\n)]{0,200}\)"
    r"|/[/*] ?(?:@ts-ignore|@ts-expect-error|(?:es|ox)lint-disable-(?:next-)?line|biome-ignore|nolint|lint:ignore"
    r"|NOLINT|NOSONAR|nosemgrep|#nosec|(?:istanbul|c8|v8) ignore|@phpstan-ignore|swiftlint:disable)"
    r"|@Suppress(?:Warnings)?\("
)
SUPPRESSION = re.compile(f"{WHOLE_FILE}|{ONE_LINE}")
CONFLICT = re.compile(r"\n(?:<{7}|>{7})(?: |\r?\n|\Z)")


def _found(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, str, re.Match[str]]]:
    """The first match on each line, with the line's number and what stands before the match."""
    number, seen, at = 1, 0, 0
    while match := pattern.search(text, at):
        number, seen = number + text.count("\n", seen, match.start()), match.start()
        yield number, text[max(0, seen - 500) : seen].rpartition("\n")[2], match
        at = text.find("\n", match.start() + 1) % (len(text) + 1)


def _quoted(before: str) -> bool:
    """Whether what follows is in a string, as in a tool that looks for these marks."""
    return re.search("[\"'`]", re.sub(r"""\\.|"[^"]*"|'[^']*'|`[^`]*`|[&<]'\w+|\w'\w""", "", before)) is not None


def conflicts(path: str, text: str) -> Iterator[Hit]:
    """A row of equals signs alone is no marker: it underlines headings."""
    for number, _, _ in _found(CONFLICT, "\n" + text):
        yield Hit("conflict", path, number, "a conflict marker")


def unfinished(path: str, text: str, shipped: bool) -> Iterator[Hit]:
    """Tests and prose may hold stand-ins on purpose, so only `shipped` code has placeholders."""
    for number, before, match in _found(TODO, text):
        if not before[-1:].isalnum() and not _quoted(before):
            rest = text[match.start() : match.start() + 200].partition("\n")[0]
            if shipped and STAND_IN.match(rest):
                yield Hit("placeholder", path, number, "a note to implement this later")
            elif re.search(COMMENT + r"|^\W*$", before) and not re.match(r"\w+ *[=,.]", rest):
                yield Hit("todo", path, number, f"a new {match[0]}")
    if not shipped:
        return
    for number, before, _ in _found(ELIDED, text):
        if not _quoted(before):
            yield Hit("placeholder", path, number, "a comment that stands in for code")
    for number, before, match in _found(STUB, text):
        if not _quoted(before) and not re.search("#|//", before):
            yield Hit("placeholder", path, number, f"unfinished code: {re.split('[(#]', match[0])[0].strip()}")


def sensing(path: str, text: str) -> Iterator[Hit]:
    """A branch that only tests take stands in for the work."""
    for number, before, _ in _found(SENSES_TESTS, text):
        if re.search(r"\bif\b", before) and not re.search("#|//", before):
            yield Hit("placeholder", path, number, "code that asks whether it is being tested")


def base_classes(text: str) -> list[str]:
    return [name for bases in re.findall(r"class \w+\(([^()\n]*)\)", text) for name in re.findall(r"\w+", bases)]


def abstract_lines(text: str, bases: Container[str]) -> set[int]:
    """The lines of Python on which raising NotImplementedError is a design: in an abstract method, or for one case."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    spans: list[ast.stmt] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            header = " ".join([node.name, *map(ast.unparse, [*node.bases, *node.keywords])])
            interface = re.search(r"\bABC|Protocol|^_?(?:Base|Abstract)|^\w*(?:Base|Mixin|Interface)\b", header)
            methods = [each for each in node.body if isinstance(each, Function) and not each.name.startswith("__")]
            declares = not node.bases and len(methods) > 1 and all(map(_only_raises, methods))
            spans += [node] if interface or declares or node.name in bases else []
        elif isinstance(node, Function):
            said = " ".join([*map(ast.unparse, node.decorator_list), ast.get_docstring(node) or ""])
            spans += [node] if re.search("(?i)abstract|overload|dispatch|subclass|overrid", said) else []
            spans += [] if _only_raises(node) else [each for each in node.body if isinstance(each, ast.Raise)]
        elif isinstance(node, ast.If | ast.Match | ast.Try):
            spans.append(node)
    return {line for node in spans for line in range(node.lineno, (node.end_lineno or 0) + 1)}


def _only_raises(function: Function) -> bool:
    return isinstance(function.body[-1], ast.Raise) and all(isinstance(each, ast.Expr) for each in function.body[:-1])


def suppressions(path: str, text: str) -> Iterator[Hit]:
    for number, before, match in _found(SUPPRESSION, text):
        if not _quoted(before):
            yield Hit("suppression", path, number, match[0])


def silences(lines: list[str], index: int, old: Container[str]) -> bool:
    """Whether the suppression on that line of an existing file covers code that was there before."""
    line = lines[index]
    match = SUPPRESSION.search(line)
    if not match or re.match(WHOLE_FILE, match[0]):
        return bool(match)
    if code := line[: match.start()].strip():
        return code in old
    # On a line of its own it covers what comes next, or in Python the rest of the file.
    if re.match(r"# ?(?:pylint|type)", match[0]):
        return True
    following = (each for each in lines[index + 1 : index + 20] if each and not each.startswith(("#", "//", "@")))
    return next(following, None) in old
