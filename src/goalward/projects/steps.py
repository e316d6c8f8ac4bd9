"""All that a command runs, through task runners, scripts and launchers, and what each of those steps is for."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from goalward.languages import LANGUAGES
from goalward.languages.commands import Command, Script, commands_in, joined, unquoted
from goalward.languages.language import Language
from goalward.projects.tree import ProjectTree

# What reaches beyond the workspace, changes what is installed, or never ends: a program, or one of its first operands.
HARMFUL = re.compile(
    r"publish|deploy|(?:semantic-)?release|upload|push|codecov|coveralls|sudo|docker(?:-compose)?"
    r"|install|get|sync|ci|pre-commit|prek|watch"
)
HARMFUL_OPTIONS = {"--fix", "--write", "--in-place", "--apply", "--autocorrect", "--watch", "--watchAll"}
REWRITES_SNAPSHOTS = re.compile(r"--?(?!-?no-)(?:[\w-]+-)?(?:update|bless|regen)[\w-]*")
ONLY_COMPARES = {"--check", "--check-only", "--diff", "--list-different", "--dry-run", "--verify-no-changes"}
TALK = ("echo", "printf", "set", "true", "exit")
SHELLS = ("sh", "bash")
MOST_STEPS = 400


class Step(Struct, frozen=True):
    """One program that is started. A wrapper only starts the steps after it."""

    command: Command
    kind: Literal["test", "lint", "harm", "wrapper", "talk", "other"]
    language: Language | None = None  # of a test or a lint
    name: str = ""  # by which that language lists it
    launcher: str = ""  # such as `bundle exec`
    is_installed: bool = False  # set-up brings its program


def steps_of(tree: ProjectTree, command: Command) -> list[Step]:
    """The command's own step, and then those of all that it starts."""
    steps = list(islice(_walk(tree, Step(command, "other"), callers=()), MOST_STEPS + 1))
    if len(steps) > MOST_STEPS:
        steps[-1] = replace(steps[-1], kind="harm")  # as anything may be that has not been read
    return steps


def _walk(tree: ProjectTree, step: Step, callers: tuple[Command, ...]) -> Iterator[Step]:
    command = step.command
    if command in callers:  # scripts may call each other in a circle
        return
    inner = _inner_steps(tree, step)
    if inner is None:
        yield _classified(tree, step)
        return
    yield replace(step, kind="harm" if _is_harmful(tree, command) else "wrapper")
    for each in inner:
        yield from _walk(tree, each, (*callers, command))


def _inner_steps(tree: ProjectTree, step: Step) -> list[Step] | None:
    """What a wrapper starts. None if the step is no wrapper."""
    command = step.command
    for language in LANGUAGES:
        if (words := language.plainly(command)) != command.words:
            return [replace(step, command=replace(command, words=words))]
        if (scripts := language.scripts(tree, command)) is not None:
            return [inner for script in scripts for inner in _steps_in(script, step)]
        if launcher := command.named(language.tools.launchers):
            words = _launched(command.words[len(launcher.split()) :])
            return [replace(step, command=replace(command, words=words), launcher=launcher)] if words else []
    script = _shell_script(tree, command)
    return _steps_in(script, step) if script else None


def _steps_in(script: Script, outer: Step) -> list[Step]:
    steps = []
    for command in commands_in(script):
        command = replace(command, is_certain=command.is_certain and outer.command.is_certain)
        steps.append(Step(command, "other", is_installed=script.has_own_programs))
    return steps


def _launched(words: tuple[str, ...]) -> tuple[str, ...]:
    """The words after a launcher's own options. One that follows an option is its value, or else a known program."""
    start = len(words)
    for index, word in enumerate(words):
        if word.startswith("-"):
            continue
        if index == 0 or not re.fullmatch(r"-[^=]*\w", words[index - 1]):
            return words[index:] if _is_known(word) or start == len(words) else words[start:]
        if _is_known(word):
            start = min(start, index)
    return words[start:]


def _is_known(program: str) -> bool:
    for language in LANGUAGES:
        tools = language.tools
        names = ",".join([tools.tests, tools.linters, tools.formatters, tools.launchers, *tools.runners.split()])
        if any(name.split()[:1] == [program] for name in names.split(",")):
            return True
    return False


def _shell_script(tree: ProjectTree, command: Command) -> Script | None:
    """The project's shell script that the command runs, unless a language knows it, as one does `./gradlew`."""
    if any(command.program in language.tools.runners.split() for language in LANGUAGES) or _is_known(command.program):
        return None
    is_named = command.program in SHELLS and bool(command.operands)
    path = command.operands[0] if is_named else unquoted(command.words[0])
    text = tree.read(joined(command.folder, path)) if is_named or "/" in path else ""
    if text and (is_named or re.match(r"#!.*\b(?:ba)?sh\b", text)):
        return Script(text, command.folder)
    return None


def _classified(tree: ProjectTree, step: Step) -> Step:
    command = step.command
    if command.program in TALK:
        return replace(step, kind="talk")
    if _is_harmful(tree, command):
        return replace(step, kind="harm")
    for language in LANGUAGES:
        if name := command.named(language.tools.tests):
            return replace(step, kind="test", language=language, name=name)
        if name := command.named(language.tools.linters):
            return replace(step, kind="lint", language=language, name=name)
        if name := command.named(language.tools.formatters):
            rewrites = ONLY_COMPARES.isdisjoint(command.arguments)
            return replace(step, kind="harm" if rewrites else "lint", language=language, name=name)
    return step


def _is_harmful(tree: ProjectTree, command: Command) -> bool:
    """Make's targets and the like are judged by what they run, so `make ci` may be harmless."""
    if any(word in HARMFUL_OPTIONS or REWRITES_SNAPSHOTS.fullmatch(word) for word in command.arguments):
        return True
    if any(language.mends(tree, command) for language in LANGUAGES):
        return True
    subcommand = [] if command.program == "make" else command.arguments[:1]
    return any(HARMFUL.fullmatch(word) for word in (command.program, *subcommand))
