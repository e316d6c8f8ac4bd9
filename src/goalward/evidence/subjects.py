"""Commands that only examine files. What they name is their subject, and never their standard."""

import re

from goalward.evidence.commands import Call, calls

INSPECTORS = re.compile(
    r"test|\[\[?|[ef]?grep|rg|ls|wc|cat|head|tail|stat|file|find|jq|sort|uniq|cut|tr|echo|printf|true|false|:|exit|sleep"
    r"|cd|read|pushd|popd|set|for|readlink|basename|dirname|sed|awk"
)
LINTS = re.compile(
    r"(?:python[\d.]* -m )?(?:ruff|mypy|pyright|flake8|pylint|black|isort|eslint|prettier|tsc|shellcheck|gofmt|go vet"
    r"|cargo (?:clippy|fmt)|(?:ba)?sh -n|node --check|py_compile)(?: |$)"
)


def inspects(call: Call) -> bool:
    """Whether it only looks at the files that it names, and takes no standard from any."""
    if not INSPECTORS.fullmatch(call.program):
        return False
    if call.program.endswith("grep") or call.program in ("rg", "sed", "awk", "jq"):
        return not any(re.match(r"-[a-zA-Z]*f|--(?:from-|slurp|raw)?file(?:=|$)", word) for word in call.words)
    return not {"-exec", "-execdir"} & set(call.words)


def lints(call: Call) -> bool:
    return LINTS.match(" ".join([call.program, *call.words[1:3]])) is not None


def inspects_only(command: str) -> bool:
    """Whether every file that the command names is its subject, and none its judge."""
    made = calls(command)
    # `test "$(cat a)" = "$(cat b)"` is cmp by another name, and `grep "$(cat a)" b` is grep -f.
    quoted = sum(call.captured and call.program == "cat" for call in made)
    compares = quoted > 1 or (quoted and any(call.program.endswith("grep") for call in made))
    return all(map(inspects, made)) and not compares


def heeded(command: str) -> tuple[str, ...]:
    """The kinds of protected file that could decide the command's verdict. To a linter, a test is one more subject."""
    if inspects_only(command):
        return ("expected",)
    settings = ("expected", "runner", "script", "ci")
    return settings if all(inspects(call) or lints(call) for call in calls(command)) else (*settings, "test", "fixture")
