"""Whether new test code could affect tests that were there before, in its own file or in others.

A false alarm costs one more run of the suite, so the patterns err on that side.
"""

import re
from collections.abc import Iterable

# Python and Go run many files in one process.
SHARED_PROCESS = re.compile(
    r"""(?mx)
    (?:^|[;:]) \s* (?:del\s+)? (?!self\.|cls\.) [A-Za-z_] [\w.()'"]* (?:\.\w+|\[[^]\n]*\]) \s* =[^=]  # assigns
    | (?<!monkeypatch\.)setattr | __dict__ | __code__ | \.start\(\) | \.__enter__ | MonkeyPatch\(  # patches for good
    | \b(?:exec|eval|globals|vars|atexit|builtins|importlib|sys\.modules|sys\.meta_path)\b
    | \b(?:pytest_\w+|collect_ignore\w*|load_tests|autouse|TestMain|func\ init)\b  # the runner calls these by itself
    | \b(?:chdir|Chdir|environ|os\.Setenv|shutil|os\.(?:re(?:name|place|move)|Re(?:name|move)|system))\b
    | (?:^|;\s*) (?!sys\.path\.|unittest\.main) [A-Za-z_][\w.]*\(  # runs on import
    | ^(?:for|while|with|if(?!\ (?:__name__|(?:typing\.)?TYPE_CHECKING)))\ | ^\s*global\s  # so does this
    | sys\.path\..*['"](?!(?:[./]*|[./]*src|[./]*lib)['"])[\w./]+['"]  # may put other code in place of the project's
    """
)
# Node and Rust keep files apart, which leaves the disk.
WRITES = re.compile(r"(?i)\bwrite(?:_text|_bytes|File\w*)\(|fs::write|child_process|\bopen\(.*, *['\"][wa]")
SKIPS = re.compile(r"(?i)skip|xfail|expectedFailure|#\[ignore|\.(?:only|todo)\b|^\s*(?:return\b|/\*)")


def reaches(path: str, added: Iterable[str], is_new: bool) -> bool:
    lines = [line[:500] for line in added]
    if not (is_new or path.endswith("conftest.py")) and any(map(SKIPS.search, lines)):
        return True
    if any(WRITES.search(line) and not re.search("(?i)te?mp", line) for line in lines):
        return True
    if path.endswith(".go") and _sets_shared_variable("\n".join(lines)):
        return True
    return path.endswith((".py", ".go")) and any(map(SHARED_PROCESS.search, lines))


def _sets_shared_variable(go: str) -> bool:
    declared = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^.*(?=:=)|\b(?:var|func) .*", go))))
    return not declared | {"_"} >= set(re.findall(r"(?m)(?:^|[{;])[ \t]*(\w+) (?:[-+*/]?=)[^=]", go))
