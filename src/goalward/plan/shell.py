"""What can be told about a shell command from its text."""

import re
from collections.abc import Iterable

QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\([^()]*\)"""
ALWAYS_PASSES = r"(?:/usr)?(?:/bin/)?(?:true|:|echo|printf|sleep|pwd|exit 0)(?:\s|$)"
FILTER = r"(?:tee|cat|head|tail|sort|uniq|wc|tr|cut)(?:\s|$)"
OLD_FINDINGS = "the security probe passes with every finding that was there before"
# The shell's own words, and the command that every job is given.
ALWAYS_THERE = """
    . case cd command declare eval exec exit export for function goalward if let pushd read set shopt source time trap
    type ulimit umask unset until while
"""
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


def is_command(text: str) -> bool:
    """Whether text that might be prose is a command: it names a program or has options, and is no sentence."""
    bare = re.sub(QUOTED, "Q", text)
    words = [word for word in bare.split() if word != "!" and not re.match(r"[A-Z_][A-Z_\d]*=", word)]
    if not words or re.search(PROSE, bare) or re.search(r"[`'\"→…]|\s\((?![^()]*[&;|])|[a-z]\.$|, ", bare):
        return False
    program = words[0].lstrip("(")
    has_options = re.fullmatch(r"[a-z][\w.-]*", program) and re.search(r"\s--?[a-z]", bare)
    is_script = program.startswith(("./", "scripts/")) or "bin/" in program or program.endswith(".sh")
    return bool(has_options or is_script or program in PROGRAMS.split() or re.fullmatch(r"python3\.\d+", program))


def needed_program(command: str) -> str:
    """The program that has to be on PATH for the command to start, if that can be told."""
    # `init` writes the check of a nested package as "(cd FOLDER && ...)".
    found = re.match(r"\s*(?:\(cd (?:'[^']*'|\S+) && )?(?:\w+=[\w./:-]* +)*([\w.+-]+)(?:[\s)]|$)", command)
    return found[1] if found and found[1] not in ALWAYS_THERE.split() else ""


def all_of(commands: Iterable[str]) -> str:
    """One command that passes when each of these does, started in the same folder."""
    unique = list(dict.fromkeys(commands))
    return unique[0] if len(unique) == 1 else " && ".join(map(_contained, unique))


def _contained(command: str) -> str:
    bare = re.sub(QUOTED, "Q", command)
    if "#" in bare or "\n" in command:
        return f"( {command}\n)"
    return f"( {command} )" if re.search(r";|\|\||&$|\b(?:cd|exit)\b", bare) else command


def cannot_fail(command: str) -> bool:
    """Whether the command exits 0 whatever the code does. In doubt, it can fail."""
    if not re.search(r"true|echo|printf|sleep|pwd|exit|[:|]", command):
        return False
    bare = re.sub(r"(?<!\S)#.*", "", re.sub(QUOTED, "Q", command, flags=re.DOTALL))
    statements = [part.strip() for part in re.split(r"[;\n]", re.sub(r"([&|])\s*\n", r"\1 ", bare)) if part.strip()]
    if "(" in bare or "<<" in bare or re.search(r"\b(?:exit(?! 0)|exec|trap)\b", bare):
        return False
    if re.search(r"\bset\s+-\w*e", bare):
        statements = [statement for statement in statements if not statement.startswith("set ")]
    else:
        statements = statements[-1:]
    return not any(_can_fail(statement, "pipefail" in bare) for statement in statements)


def hides_failures(command: str) -> bool:
    """Whether a script goes on after a line that failed."""
    if "\n" not in command or re.search(r"\bset\s+-\w*e|\bexit\b|<<|\n\)", command):
        return False
    return re.search(r"[^\s\\&|][ \t]*\n", re.sub(QUOTED, "Q", command, flags=re.DOTALL)) is not None


def _can_fail(statement: str, pipefail: bool) -> bool:
    parts, result = re.split(r"(&&|\|\|)", f"&& {statement}"), False
    for operator, pipeline in zip(parts[1::2], parts[2::2], strict=True):
        first, *rest = (stage.strip() for stage in pipeline.split("|"))
        failures = [not re.match(ALWAYS_PASSES, first), *(not re.match(f"{ALWAYS_PASSES}|{FILTER}", s) for s in rest)]
        fails = any(failures) if pipefail else failures[-1]
        result = (result or fails) if operator == "&&" else (result and fails)
    return result


def spares_old_findings(command: str) -> bool:
    """Whether it has a security probe that passes with the findings that were there before."""
    probes = re.findall(rf"(?s)goalward\W{{1,9}}probe\s+security\b((?>(?:{QUOTED}|[^;&|\n])*))", command)
    return any("--all" not in re.sub(QUOTED, "Q", options).split() for options in probes)
