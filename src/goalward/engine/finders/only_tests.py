"""Looks for a task that was to change the product, and has changed nothing but tests."""

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.evidence.protection import names
from goalward.evidence.scans import is_prose
from goalward.languages import files
from goalward.plan.paths import matches
from goalward.policy.records import Objection, Work
from goalward.text import shorten

TITLE = "the task lists product code, and the change has only tests"


async def only_tests(run: Run, attempt: Attempt) -> list[Objection]:
    """Object if the listed code is untouched, since tests that pass without it do not show the task done.

    `rewrites` says that changing tests is the point, and a reviewer's finding may well ask for no more than a test.
    """
    task = attempt.task
    work = attempt.work
    if not _has_only_tests(work) or run.state.tasks[task.id].fixes:
        return []
    if any(matches(path, task.rewrites) for path in work.paths):
        return []
    # A folder that holds the changed tests may have been listed for their sake.
    untouched = [pattern for pattern in task.files if not any(matches(path, [pattern]) for path in work.paths)]
    existing = await run.git.files(work.tree)
    code = [pattern for pattern in untouched if _names_product_code(pattern, existing)]
    if not code:
        return []
    remedy = f"Make the change in {shorten(', '.join(code), 200)}, with a test that fails without it."
    return [Objection("only tests", "", TITLE, remedy)]


def _has_only_tests(work: Work) -> bool:
    """Whether it changes tests, and besides them only what is protected or is prose."""
    protected = {file.path: file.kind for file in work.guarded if not file.mixed}
    if {"test", "fixture"}.isdisjoint(protected.values()):
        return False
    return all(path in protected or is_prose(path) for path in work.paths)


def _names_product_code(pattern: str, existing: list[str]) -> bool:
    named = [path for path in existing if matches(path, [pattern])]
    return any(map(_is_product_code, named or [pattern]))


def _is_product_code(path: str) -> bool:
    if names.kind_of(path) or names.is_check_script(path, []):
        return False
    return files.is_source(path) or names.is_script(path)
