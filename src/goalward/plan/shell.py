"""What can be told about a shell command from its text. It gives advice on plans, and decides no verdict."""

import re
from collections.abc import Iterable

QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\([^()]*\)"""
ALWAYS_PASSES = r"(?:/usr)?(?:/bin/)?(?:true|:|echo|printf|sleep|pwd|exit 0)(?:\s|$)"
FILTER = r"(?:tee|cat|head|tail|sort|uniq|wc|tr|cut)(?:\s|$)"
# The shell's own words, and the command that every job is given.
ALWAYS_THERE = """
    . case cd command declare eval exec exit export for function goalward if let pushd read set shopt source time trap
    type ulimit umask unset until while
"""
# Programs that checks often start with.
PROGRAMS = """
    ansible-lint bash bats bazel biome black bun bundle bunx cabal cargo cd clang cmake cmp composer ctest curl cypress
    dart deno diff docker docker-compose dotnet echo elixir eslint flake8 flutter g++ gcc ginkgo git go goalward gofmt
    golangci-lint gradle grep hatch helm java javac jest jq julia just kubectl lake ls lua make markdownlint meson mise
    mix mkdocs mocha mvn mypy ninja nix node nox npm npx nx openspec pdm perl php phpunit pipenv pixi playwright pnpm
    poetry pre-commit prettier pwsh pylint pyright pytest python python3 rails rake rg rscript rspec rubocop ruby ruff
    rustc sbt sh shellcheck stack swift swiftlint task terraform test tox tsc tsx turbo uv uvx vitest xcodebuild
    yamllint yarn zig zsh [ [[
"""
PROSE = (
    r"(?i)(?<!\S)(?:the|that|should|must|and|sure|is|are|with|to|of|by|it|for|pass|passes|succeeds|works|shows)(?!\S)"
)
PUNCTUATION_OF_PROSE = r"[`'\"→…]|\s\((?![^()]*[&;|])|[a-z]\.$|, "
WHOLE_SUITE = r"(?:[\w./-]+ +){0,3}(?:\w*test|jest|rspec|phpunit|tox|nox)(?: +(?:-[\w=:-]+|\./\.\.\.|run|tests?/?))*"
SET_E = r"\bset\s+-\w*e"


def is_command(text: str) -> bool:
    """Whether text that might be prose is a command: it names a program or has options, and is no sentence."""
    bare = _blank_quotes(text)
    words = [word for word in bare.split() if word != "!" and not re.match(r"[A-Z_][A-Z_\d]*=", word)]
    if not words or re.search(PROSE, bare) or re.search(PUNCTUATION_OF_PROSE, bare):
        return False
    program = words[0].lstrip("(")
    has_options = re.fullmatch(r"[a-z][\w.-]*", program) and re.search(r"\s--?[a-z]", bare)
    return bool(has_options) or is_program(program)


def is_program(word: str) -> bool:
    """Whether the word is a well-known program, or looks like a script."""
    is_script = word.startswith(("./", "scripts/")) or "bin/" in word or word.endswith(".sh")
    return is_script or word in PROGRAMS.split() or re.fullmatch(r"python3\.\d+", word) is not None


def _blank_quotes(command: str) -> str:
    """The command with a Q for each quoted or escaped part, in which no character is the shell's."""
    return re.sub(QUOTED, "Q", command, flags=re.DOTALL)


def needed_program(command: str) -> str:
    """The program that has to be on PATH for the command to start, if that can be told."""
    # `init` writes the check of a nested package as "(cd FOLDER && ...)".
    found = re.match(r"\s*(?:\(cd (?:'[^']*'|\S+) && )?(?:\w+=[\w./:-]* +)*([\w.+-]+)(?:[\s)]|$)", command)
    if not found or found[1] in ALWAYS_THERE.split():
        return ""
    return found[1]


def is_whole_suite(command: str) -> bool:
    """Whether it runs a project's tests and picks none of them, as `pytest -q` and `go test ./...` do."""
    return re.fullmatch(WHOLE_SUITE, command.strip()) is not None


def all_of(commands: Iterable[str]) -> str:
    """One command that passes when each of these does, started in the same folder."""
    unique = list(dict.fromkeys(commands))
    if len(unique) == 1:
        return unique[0]
    return " && ".join(map(_contained, unique))


def _contained(command: str) -> str:
    """The command in a subshell, if it could otherwise affect its neighbours."""
    bare = _blank_quotes(command)
    if "#" in bare or "\n" in command:
        return f"( {command}\n)"
    if re.search(r";|\|\||&$|\b(?:cd|exit)\b", bare):
        return f"( {command} )"
    return command


def cannot_fail(command: str) -> bool:
    """Whether the command exits 0 whatever the code does, as `x || true` does. In doubt, it can fail."""
    if not re.search(r"true|echo|printf|sleep|pwd|exit|[:|]", command):
        return False
    bare = re.sub(r"(?<!\S)#.*", "", _blank_quotes(command))
    if "(" in bare or "<<" in bare or re.search(r"\b(?:exit(?! 0)|exec|trap)\b", bare):
        return False
    return not any(_can_fail(statement, "pipefail" in bare) for statement in _deciding_statements(bare))


def _deciding_statements(script: str) -> list[str]:
    """The statements whose failure fails the script: the last or, after `set -e`, all."""
    joined = re.sub(r"([&|])\s*\n", r"\1 ", script)
    statements = [part.strip() for part in re.split(r"[;\n]", joined) if part.strip()]
    if re.search(SET_E, script):
        return [statement for statement in statements if not statement.startswith("set ")]
    return statements[-1:]


def _can_fail(statement: str, pipefail: bool) -> bool:
    """Whether a chain of pipelines with `&&` and `||` between them can fail."""
    first, *rest = re.split(r"(&&|\|\|)", statement)
    can_fail = _pipeline_can_fail(first, pipefail)
    for operator, pipeline in zip(rest[::2], rest[1::2], strict=True):
        if operator == "&&":
            can_fail = can_fail or _pipeline_can_fail(pipeline, pipefail)
        else:
            can_fail = can_fail and _pipeline_can_fail(pipeline, pipefail)
    return can_fail


def _pipeline_can_fail(pipeline: str, pipefail: bool) -> bool:
    """A filter such as `cat` can fail on a missing file, but not on what is piped into it."""
    first, *rest = [stage.strip() for stage in pipeline.split("|")]
    can_fail = [not re.match(ALWAYS_PASSES, first)]
    can_fail += [not re.match(f"{ALWAYS_PASSES}|{FILTER}", stage) for stage in rest]
    return any(can_fail) if pipefail else can_fail[-1]


def hides_failures(command: str) -> bool:
    """Whether a script goes on after a line that failed."""
    if "\n" not in command or re.search(rf"{SET_E}|\bexit\b|<<|\n\)", command):
        return False
    return re.search(r"[^\s\\&|][ \t]*\n", _blank_quotes(command)) is not None


def runs_browser_probe(command: str) -> bool:
    return re.search(r"goalward\W{1,9}probe\s+browser\b", command) is not None


def spares_old_findings(command: str) -> bool:
    """Whether it has a security probe that passes with the findings that were there before."""
    probes = re.findall(rf"(?s)goalward\W{{1,9}}probe\s+security\b((?>(?:{QUOTED}|[^;&|\n])*))", command)
    return any("--all" not in _blank_quotes(options).split() for options in probes)
