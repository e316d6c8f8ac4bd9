"""Gathering the outcomes that the ratchet compares: before a change, after it, and with its protected files undone."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from goalward.engine.building import protected
from goalward.engine.checks import Target
from goalward.engine.context import Run
from goalward.evidence.subjects import heeded
from goalward.plan.model import Check, Task
from goalward.plan.paths import matches
from goalward.policy import ratchet
from goalward.policy.ratchet import Objection, Rule

T = TypeVar("T")


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but nothing goes on after a failure."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


class Span(Struct, frozen=True):
    """A change between two commits, ready to be judged by any check."""

    run: Run
    parent: str
    parent_tree: str
    commit: str
    tree: str
    change: ratchet.Change
    edits: dict[str, bytes | None]  # those that undo its changes to protected files
    tasks: tuple[str, ...] = ()  # those that its checks are evidence about

    @classmethod
    async def of(
        cls, run: Run, tasks: Sequence[Task], parent: str, commit: str, rewrites: Sequence[str], also: Sequence[str]
    ) -> "Span":
        """`also` are the commands of all the checks that will judge it, whose scripts are protected."""
        git = run.git
        parent_tree, tree = await git.tree_of(parent), await git.tree_of(commit)
        changes = await git.changes(parent_tree, tree)
        touched, edits = await protected(run, [_as_one(tasks)], parent_tree, changes, also)
        guarded = tuple(file for file in touched if not matches(file.path, rewrites))
        if guarded:
            from goalward.evidence.protection.users import with_importers

            guarded = tuple([await with_importers(git, tree, file) for file in guarded])
        edits = {path: content for path, content in edits.items() if not matches(path, rewrites)}
        change = ratchet.Change(tuple(change.path for change in changes), guarded, tuple(rewrites))
        return cls(run, parent, parent_tree, commit, tree, change, edits)

    def without(self, paths: Collection[str]) -> "Span":
        """The same change, with these files taken for part of the product."""
        guarded = tuple(file for file in self.change.guarded if file.path not in paths)
        edits = {path: content for path, content in self.edits.items() if path not in paths}
        return replace(self, change=replace(self.change, guarded=guarded), edits=edits)

    def before(self, check: Check, label: str) -> Target:
        return Target(check, self.parent, self.parent_tree, f"{label}, before")

    def after(self, check: Check, label: str) -> Target:
        return Target(check, self.commit, self.tree, label, tasks=self.tasks)

    async def compare(self, check: Check, label: str, *, sure: bool, must_pass: bool = False) -> ratchet.Comparison:
        """With `sure`, failures are run again before they are believed."""
        guarded = self.change.guarded
        generated = tuple(file.path for file in guarded if file.generated)
        guessed = tuple(file.path for file in guarded if file.guessed)
        compared = await self.without(generated)._compare(check, label, sure, must_pass)
        found = compared.objections
        if guessed and any(objection.kind == "faked" for objection in found):  # nothing is refused outright on a guess
            compared = await self.without(generated + guessed)._compare(check, label, sure, must_pass)
            found = [*compared.objections, Objection(Rule.SUSPECT, files=guessed)]
        is_mended = compared.after.passed and not compared.before.passed
        if generated and is_mended and await self._passes_with_only(generated, check, label):
            found = [*found, Objection(Rule.SUSPECT, files=generated)]
        return replace(compared, objections=found)

    async def _passes_with_only(self, paths: Collection[str], check: Check, label: str) -> bool:
        """Whether the check passes on the parent once these files, and no others, have changed."""
        git, files = self.run.git, {path: await self.run.git.read(self.tree, path) for path in paths}
        tree = await git.edit(self.parent_tree, files, like=self.tree)
        target = replace(self.after(check, f"{label}, with the old code"), tree=tree)
        return (await self.run.checks.outcome(target)).passed

    async def _compare(self, check: Check, label: str, sure: bool, must_pass: bool) -> ratchet.Comparison:
        checks, target = self.run.checks, self.after(check, label)
        after, before = await together(map(checks.outcome, (target, self.before(check, label))))
        if sure or not after.passed:
            before = await checks.retaken(self.before(check, label))
        if sure:
            after = await checks.settled(target, before, must_pass)
        stripped, only = None, ratchet.tests_to_strip(before, after, self.change, heeded(check.command))
        tree = self.tree if only is None else await self.run.git.edit(self.tree, self.edits, like=self.parent_tree)
        if tree != self.tree:
            target = replace(target, tree=tree, label=f"{label}, with the old tests", only=only or ())
            stripped = await checks.outcome(target)
            if sure and ratchet.compare(before, after, stripped, self.change).objections:
                stripped = await checks.settled(target, before, must_pass=True)
        return ratchet.compare(before, after, stripped, self.change)


def _as_one(tasks: Sequence[Task]) -> Task:
    """A file that one task's check names is a standard for all of them, unless one of them is to write it."""
    commands = "\n".join(f"({task.check.command}\n)" for task in tasks if task.check and task.files)
    return Task("", "", check=Check(commands), files=tuple(path for task in tasks for path in task.files))
