"""The checks to propose for a project that has named none.

Each language guesses from its manifests. A guess such as `make test` or `npm test` is the project's own word, and
stands if it can run here and does no harm. A bare one such as `mypy .` gives way to what CI or the notes run.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from goalward.languages import LANGUAGES, files
from goalward.languages.commands import Command, Script, commands_in, joined, unquoted
from goalward.languages.language import Language
from goalward.languages.tree import inside
from goalward.plan.shell import ALWAYS_THERE
from goalward.projects.steps import Step, steps_of
from goalward.projects.tree import ProjectTree

Kind = Literal["test", "lint"]
Steps = list[Step]  # all that one command runs


class Proposer:
    """Proposes the checks of one checkout."""

    def __init__(self, tree: ProjectTree) -> None:
        self._tree = tree
        self._guesses = {language: language.checks(tree) for language in LANGUAGES}
        self._own = [guess for guess in self._guesses.values() if guess.replace_others]
        self._others = {language: guess for language, guess in self._guesses.items() if not guess.replace_others}

    def checks(self) -> dict[str, Kind]:
        tests = self._tests()
        found: dict[str, Kind] = dict.fromkeys(tests, "test")
        for check in self._lints(tests):
            found.setdefault(check, "lint")
        return found

    def _tests(self) -> list[str]:
        own = [check for guess in self._own for check in guess.tests if self._is_sound(self._steps(check))]
        own = [check for check in own if not _repeats_a_suite(self._steps(check))]
        if running := [check for check in own if _of_kind("test", self._steps(check))]:
            return running
        found = []
        for language, guess in self._others.items():
            checks = [each for check in guess.tests for each in self._better_tests(check)]
            found += checks or self._shown_tests(language)
        # A `make test` that starts no runner known here may well run a demo, so it comes last.
        return found or [check for check in own if _speaks_of_tests(self._steps(check)[1:])]

    def _better_tests(self, guess: str) -> list[str]:
        """The guess, or what replaces it."""
        steps = self._steps(guess)
        if not self._is_bare(guess):
            if self._is_sound(steps):
                return [guess]
            parts = [self._written(step) for step in _of_kind("test", steps) if self._stands_alone(step)]
            return parts or ([] if _of_kind("harm", steps) else [guess])  # a run then names what the machine lacks
        runner = steps[-1]
        for source in self._sources:
            ways = [step for step in _of_kind("test", _flat(source)) if _place(step) == _place(runner)]
            if not ways:
                continue
            # Where the suite is run in several ways, each is a part or a variant of it.
            usable = [step for step in ways if self._stands_alone(step)]
            if usable and len({step.command.words for step in ways}) == 1:
                return [self._written(usable[0], guess=runner, text=guess)]
            break
        return [guess]

    def _shown_tests(self, language: Language) -> list[str]:
        """The first command that CI or the notes test with, in a language whose manifests show none."""
        for steps in (steps for source in self._sources for steps in source):
            tests = [step for step in _of_kind("test", steps) if step.language is language]
            if tests and (found := self._whole_or_parts(steps, tests)):
                return found
        return []

    def _lints(self, tests: list[str]) -> list[str]:
        own = [check for guess in self._own for check in guess.lints if self._is_sound(self._steps(check))]
        guesses = [check for guess in self._others.values() for check in guess.lints]
        guesses = [check for check in guesses if self._is_sound(self._steps(check))]
        if own:
            return own
        shown = []
        for steps in (steps for source in self._sources for steps in source):
            shown += self._whole_or_parts(steps, _of_kind("lint", steps))
        scripts = [check for check in guesses if not self._is_bare(check)]
        return self._without_repeats(tests, [*scripts, *shown, *guesses])

    def _without_repeats(self, tests: list[str], lints: list[str]) -> list[str]:
        """The first check that runs each linter in each folder, unless the tests run it."""
        covered = _linters(_flat(map(self._steps, tests)))
        found = []
        for check in lints:
            linters = _linters(self._steps(check))
            if not linters or not linters <= covered:
                found.append(check)
                covered |= linters
        return found

    def _whole_or_parts(self, steps: Steps, wanted: Steps) -> list[str]:
        """A script that runs nothing but the wanted steps, or else those of them that can run alone."""
        first = steps[0].command
        is_all = all(step in wanted or step.kind in ("wrapper", "talk") for step in steps)
        is_script = any(language.scripts(self._tree, first) for language in LANGUAGES)
        if wanted and is_script and is_all and self._is_sound(steps) and self._is_literal(first):
            return [inside(first.folder, first.text)]
        return [self._written(step) for step in wanted if self._stands_alone(step)]

    def _written(self, step: Step, guess: Step | None = None, text: str = "") -> str:
        """The step as a check. One that says no more than the guess leaves that `text` as it is."""
        assert step.language
        command = step.command
        variables = [each for each in dict.fromkeys(command.variables) if not re.search(r"[${]", each)]
        if guess and not variables and command.words == guess.command.words:
            return text
        launcher = step.language.launcher(self._tree, command.folder)
        words = [*variables, step.launcher if launcher is None else launcher, command.text]
        return inside(command.folder, " ".join(filter(None, words)))

    def _is_bare(self, check: str) -> bool:
        """Whether the check starts one runner or linter, and no script of the project's."""
        commands = list(commands_in(Script(check)))
        if len(commands) != 1 or any(language.scripts(self._tree, commands[0]) for language in LANGUAGES):
            return False
        return self._steps(check)[-1].language is not None

    def _is_sound(self, steps: Steps) -> bool:
        """Whether all these steps do no harm, and those that are certain to run can."""
        needed = [step for step in steps if step.command.is_certain]
        return not _of_kind("harm", steps) and all(map(self._can_start, needed))

    def _stands_alone(self, step: Step) -> bool:
        """Whether a test or a lint, taken out of its script, can run here on the whole project."""
        assert step.language
        command = step.command
        if not self._is_literal(command) or not self._can_start(step):
            return False
        narrows = step.language.tools.narrows
        if step.kind == "test" and narrows and re.search(narrows, command.text):
            return False
        paths = _paths_given(step)
        if step.kind == "test" and any(files.is_test(path) and self._has_other_tests(path) for path in paths):
            return False
        return all(map(self._exists, paths))

    def _is_literal(self, command: Command) -> bool:
        """Whether it always runs, just as it is written, in a folder of the project."""
        is_ours = command.folder in self._folders
        return is_ours and command.is_certain and "$" not in command.text

    def _can_start(self, step: Step) -> bool:
        command = step.command
        word = unquoted(command.words[0])
        if word in (".", "source"):
            return all(self._exists(joined(command.folder, path)) for path in command.operands[:1])
        if "/" in word:  # it may be built on the way, but an environment's bin/ is not
            is_there = "bin/" not in word or self._exists(joined(command.folder, word))
            return is_there or step.is_installed or self._is_installed(command)
        if "$" in word or word in ALWAYS_THERE.split() or word in self._managers or self._tree.has_program(word):
            return True
        is_toolchain = any(word in language.tools.toolchains.split() for language in LANGUAGES)
        return (step.is_installed and not is_toolchain) or self._is_installed(command)

    def _is_installed(self, command: Command) -> bool:
        return any(language.installs(self._tree, command) for language in LANGUAGES)

    def _exists(self, path: str) -> bool:
        return any(fnmatchcase(each, path) or fnmatchcase(each, posixpath.join(path, "*")) for each in self._tree.paths)

    def _has_other_tests(self, path: str) -> bool:
        return "*" not in path and any(each != path and files.is_test(each) for each in self._tree.paths)

    def _steps(self, check: str) -> Steps:
        return _flat(steps_of(self._tree, command) for command in commands_in(Script(check)))

    @cached_property
    def _sources(self) -> list[list[Steps]]:
        """What CI runs, and then what the notes show."""
        in_ci = [command for job in self._tree.ci_jobs for command in job]
        return [[steps_of(self._tree, each) for each in dict.fromkeys(source)] for source in (in_ci, self._tree.notes)]

    @cached_property
    def _managers(self) -> set[str]:
        """The programs that start the guessed tests. A user who lacks one is told so, which beats having no check."""
        checks = [check for guess in self._others.values() for check in guess.tests]
        return {command.program for check in checks for command in commands_in(Script(check))}

    @cached_property
    def _folders(self) -> set[str]:
        names = [name for language in LANGUAGES for name in (*language.manifests, *language.check_settings)]
        return {"", *self._tree.folders(*names)}


def _flat(lists: Iterable[Steps]) -> Steps:
    return [step for steps in lists for step in steps]


def _of_kind(kind: str, steps: Sequence[Step]) -> Steps:
    return [step for step in steps if step.kind == kind]


def _place(step: Step) -> tuple[Language | None, str]:
    return step.language, step.command.folder


def _linters(steps: Steps) -> set[tuple[str, str]]:
    return {(step.name, step.command.folder) for step in _of_kind("lint", steps)}


def _repeats_a_suite(steps: Steps) -> bool:
    """Whether a recipe runs the very same tests several times, as for each version of an interpreter."""
    runs = [(step.command.folder, step.command.words, step.command.variables) for step in _of_kind("test", steps)]
    return len(set(runs)) < len(runs)


def _speaks_of_tests(steps: Steps) -> bool:
    """Whether a recipe may test: it has a word for that, or it cannot be read."""
    commands = [step.command.text for step in steps if step.kind not in ("talk", "wrapper")]
    return not commands or re.search(r"(?i)test|spec|check|\$", " ".join(commands)) is not None


def _paths_given(step: Step) -> list[str]:
    """The operands that are neither part of the step's name nor an option's value, as paths from the root."""
    arguments = step.command.arguments
    name = step.name.split()
    paths = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("-") and "=" not in before
        if not word.startswith("-") and not is_value and not any(fnmatchcase(word, part) for part in name):
            paths.append(joined(step.command.folder, re.sub(r"\.\.\.$|\*.*|\{.*", "*", word)))
    return paths
