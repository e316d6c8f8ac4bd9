"""The files that a check holds a program's output against."""

import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise

from goalward.evidence.commands import Call, calls, executed
from goalward.evidence.protection.judges import is_subject
from goalward.evidence.subjects import inspects, inspects_only, lints

COMPILER = re.compile(r"g?cc|[gc]\+\+|clang(?:\+\+)?|javac|go|rustc|py_compile|--check")
EXPECTED = re.compile(r"(?i)(?:^|[/_.-])(?:expected|want(?:ed)?|golden|baseline)s?(?:$|[/_.-])")
GOLDEN = re.compile(r"(?i)(?:^|[/_.-])(?:expected|golden)s?[/_.-]")  # a standard whether or not a check names it
OUTPUT = re.compile(r"\.(?:txt|out|stdout|stderr|[ct]sv|jsonl?|xml|ya?ml|html|log|png|svg)$")


def named_by(command: str) -> set[str]:
    """The paths that a check names, apart from those that it only examines."""
    if inspects_only(command):
        return set()
    named: set[str] = set()
    for call in (made := calls(command)):
        if inspects(call) and not (call.program == "cat" and (call.piped or call.outputs)):
            continue
        if lints(call) or any(COMPILER.fullmatch(word) for word in (call.program, *call.words[1:3])):
            named.add(call.path(call.option("--config", "--config-file", "-c")))
            continue
        words = {call.path(word.rpartition("=")[2].partition("::")[0]) for word in call.words + call.inputs}
        named |= words - set(executed(call)[0] if is_subject(call, made) else ())
    return named


def compared(made: Sequence[Call]) -> list[str]:
    """The files, folders and globs that these calls take for what is right.

    One is known by its name, or by being set against a program's output.
    """
    written = {call.path(word) for call in made for word in call.outputs}
    # A file that has to come out of a filter unchanged, as in `sort words | diff - words`, is the subject.
    filters = (call for call in made if call.piped and call.program not in ("cat", "diff", "cmp"))
    written |= {call.path(word) for call in filters for word in call.words + call.inputs if not EXPECTED.search(word)}
    tests_output = any(call.captured and not inspects(call) for call in made)
    tests_output &= any(call.program in ("test", "[", "[[") for call in made)
    found: list[str] = []
    for call in made:
        if call.program in ("diff", "cmp") or (call.program == "cat" and call.captured and tests_output):
            given = (re.sub(r"\$\{.*?\}|\$\(.*\)|\$\w+", "*", word) for word in call.operands())
            paths = [path for word in given if word != "*" and (path := call.path(word)) not in written]
            found += paths if len(paths) == 1 else filter(EXPECTED.search, paths)
        elif re.fullmatch(r"[ef]?grep|(?:md5|sha\d*)sum", call.program):
            flag = r"-\w*f|--file" if call.program.endswith("grep") else r"-c|--check"
            found += [call.path(word) for before, word in pairwise(call.words) if re.fullmatch(flag, before)]
        elif call.option("-m") == "doctest":
            found += [call.path(word) for word in call.operands("-m", "-o") if not word.endswith(".py")]
    # Samples come in sets, and one whose input is taken away is not compared at all.
    loops = [call.path(word) for call in made if call.program == "for" for word in call.words[3:] if "*" in word]
    folders = {posixpath.dirname(path) for path in found if "*" in path}
    return found + [path for path in loops if posixpath.dirname(path) in folders]
