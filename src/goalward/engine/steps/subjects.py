"""Reading from a batch's change what its experiments blank: functions, and other programs that its new tests run."""

import asyncio
import posixpath
import re
from collections.abc import Collection

from msgspec.structs import replace

from goalward.engine.changed_functions import functions_changed_by
from goalward.engine.tests_in_tree import TestFiles, text_of
from goalward.evidence.protection import names
from goalward.git.client import Git
from goalward.git.plumbing import SUBMODULE, Change
from goalward.languages import files, globs, syntax
from goalward.languages.source import ChangedFunction, ParsedFile
from goalward.policy.gate.noticing.planned import changed_tests, left_their_tests_to
from goalward.policy.gate.noticing.subjects import Subject, Subjects
from goalward.policy.queue.state import Entry
from goalward.policy.records import Work
from goalward.policy.state import State
from goalward.system.digest import digest

# Code that a project keeps beside its product, and that no suite is expected to run.
BESIDE_THE_PRODUCT = """
    {example,bench,benchmark}{,s}/** benches/** *.{bench,benchmark}.*
    /doc{,s}/** {vendor,third_party,migrations}/**
"""
UPKEEP = "/scripts/**"  # mostly for the maintainers' own use, but sometimes the product
MOST_NEAR = 12  # test files for one subject


class SubjectReader:
    """Reads the subjects of a batch's tasks. They are blanked in the batch's last tree, where the checks ran."""

    def __init__(self, git: Git, state: State, tests: TestFiles) -> None:
        self._git = git
        self._state = state
        self._tree = tests.tree
        self._tests = tests

    async def subjects_of(self, entry: Entry) -> Subjects:
        work = self._state.work_of(entry.task)
        test_files = changed_tests(self._state, entry.task)
        changes = _of_the_product(await self._git.changes(entry.onto, entry.commit), work)
        found = await self._functions(changes, work) + await self._programs(changes, test_files)
        found += await self._left_by_earlier_tasks(entry.task)
        found = [subject for subject in found if not await self._is_upkeep(subject.path, test_files)]
        subjects: dict[str, Subject] = {}
        for subject in found:
            earlier = subjects.get(subject.title)
            if not earlier or (subject.is_new_and_public and not earlier.is_new_and_public):
                subjects[subject.title] = replace(subject, near=await self._near(subject))
        footing = self._footing(entry.task, subjects.values())
        old_files = tuple((change.path, change.old) for change in changes if change.mode != SUBMODULE)
        return Subjects(tuple(subjects.values()), test_files, footing, old_files)

    async def _is_upkeep(self, path: str, test_files: Collection[str]) -> bool:
        """Whether it is a maintainer's script that none of the task's tests mentions, in its text or its name."""
        if not globs.matches(path, UPKEEP):
            return False
        stem = posixpath.basename(path).partition(".")[0]
        texts = [await text_of(self._git, self._tree, test) for test in test_files]
        return not any(stem in text for text in [*test_files, *texts])

    async def _left_by_earlier_tasks(self, task: str) -> list[Subject]:
        """The new public functions whose tests this task was to write, unless another's have noticed them."""
        left = []
        for author in left_their_tests_to(self._state, task):
            work = self._state.work_of(author)
            changes = _of_the_product(await self._git.changes(work.base, work.tree), work)
            left += [replace(subject, author=author) for subject in await self._functions(changes, work)]
        if not left:
            return []
        noticed = {title for other in self._state.tasks.values() for title in other.remarks.noticing.noticed}
        return [subject for subject in left if subject.is_new_and_public and subject.title not in noticed]

    async def _functions(self, changes: list[Change], work: Work) -> list[Subject]:
        changed = [one for one in await functions_changed_by(self._git, changes) if one.function.blank]
        at_the_end = {path: await self._source(path) for path in {one.path for one in changed}}
        subjects = (_subject(one, at_the_end[one.path], work) for one in changed)
        return [subject for subject in subjects if subject]

    async def _source(self, path: str) -> ParsedFile:
        data = await self._git.read(self._tree, path) or b""
        return await asyncio.to_thread(syntax.read, path, data) or ParsedFile()

    async def _programs(self, changes: list[Change], test_files: Collection[str]) -> list[Subject]:
        """The changed programs that no parser knows, and that a changed test names."""
        others = [change.path for change in changes if change.new and not syntax.grammar_of(change.path)]
        if not others:
            return []
        tests = "\n".join([await text_of(self._git, self._tree, path) for path in test_files])
        named = [path for path in others if _names_file(tests, path)]
        return [Subject(path) for path in named if _is_program(path, await text_of(self._git, self._tree, path))]

    async def _near(self, subject: Subject) -> tuple[str, ...]:
        """The test files that its language relates to it. Those that also name it are likelier still."""
        if not subject.name:
            return ()
        tests = await self._tests.texts()
        related = await self._tests.related_to(subject.path)
        naming = [path for path, text in tests.items() if subject.is_named_in(text)]
        likeliest = [path for path in related if path in naming] or related or naming
        return (subject.path, *likeliest[:MOST_NEAR])  # its own file may hold tests too

    def _footing(self, task: str, subjects: Collection[Subject]) -> str:
        """A digest of what the task's group has changed, prose aside, and of the subjects with their near tests."""
        if not subjects:
            return ""
        own_paths = [path for member in self._state.index.group(task) for path in self._state.work_of(member).paths]
        paths = {path for path in own_paths if not files.is_prose(path)}
        for subject in subjects:
            paths.update([subject.path, *subject.near])
        return digest(repr([(path, self._git.trees.entry(self._tree, path)) for path in sorted(paths)]))


def _of_the_product(changes: list[Change], work: Work) -> list[Change]:
    protected = {file.path for file in work.guarded if not file.mixed}
    product = []
    for change in changes:
        is_aside = globs.matches(change.path, BESIDE_THE_PRODUCT) or files.is_generated(change.path)
        if not is_aside and not names.kind_of(change.path) and change.path not in protected:
            product.append(change)
    return product


def _subject(changed: ChangedFunction, at_the_end: ParsedFile, work: Work) -> Subject | None:
    """None if a later task has taken the function away."""
    namesakes = [other for other in at_the_end.functions if other.name == changed.function.name and other.blank]
    if not namesakes:
        return None
    stays_public = changed.function.is_public and any(other.is_public for other in namesakes)
    lines = range(changed.function.line, changed.function.last_line + 1)
    placeholders = [hit for hit in work.hits if hit.kind == "placeholder" and hit.path == changed.path]
    return Subject(
        changed.path,
        changed.function.name,
        changed.function.line,
        is_new_and_public=changed.is_new and stays_public,
        is_stub=all(other.is_stub for other in namesakes),
        is_placeholder=any(hit.line in lines for hit in placeholders),
    )


def _names_file(text: str, path: str) -> bool:
    name = re.escape(posixpath.basename(path))
    return re.search(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", text) is not None


def _is_program(path: str, text: str) -> bool:
    if not text:
        return False
    return files.is_source(path) or names.is_script(path) or text.startswith("#!")
