"""Which of a goal's web pages no browser looks at, and why.

A goal that changes a page gets a browser proof or a stated reason. A missing proof never holds a goal up: it may be
that nothing can serve the page, or that the machine has no browser.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from goalward.languages import files
from goalward.plan.model import Check, Plan, Task
from goalward.plan.paths import matches
from goalward.plan.shell import runs_browser_probe
from goalward.policy.examples import results as examples
from goalward.policy.state import State
from goalward.policy.verdict import required_checks

PAGE = re.compile(
    r"(?i)(?:\.(?:x?html?|css|s[ac]ss|less|[jt]sx|vue|svelte|astro|ejs|hbs|njk|pug|twig|haml|slim|heex|cshtml|razor|jsp)"
    r"|\.html\.\w+|\.blade\.php)$"
)
AMONG_TESTS = ("**/{test,tests,__tests__,testdata,fixtures}/**",)
OWN_BROWSER_TESTS = re.compile(r"\bplaywright test\b|\bcypress run\b")
NO_REASON_GIVEN = "the plan has no `goalward probe browser` check"


class Unseen(Struct, frozen=True):
    """The pages of one task, in a goal that has no browser proof."""

    task: str
    pages: list[str]
    reason: str


def in_plan(plan: Plan) -> Iterator[Unseen]:
    """Before approval: by the files that the tasks list."""
    checks = [entry.check for entry in (*plan.entries, *plan.examples)]
    if not _has_browser(checks):
        yield from _unseen((task, task.files) for task in plan.tasks if not task.claimed_done)


def in_work(state: State) -> Iterator[Unseen]:
    """For the verdict: by the files that the landed tasks really changed, and the checks that really count."""
    checks = [check for *_, check in required_checks(state)] + [example.check for example in examples.binding(state)]
    if _has_browser(checks):
        return
    landed = (name for name, progress in state.tasks.items() if progress.phase == "landed" and progress.work)
    yield from _unseen((state.specs[name], state.work_of(name).paths) for name in landed if not state.is_merge(name))


def _has_browser(checks: Iterable[Check | None]) -> bool:
    commands = [check.command for check in checks if check]
    return any(runs_browser_probe(command) or OWN_BROWSER_TESTS.search(command) for command in commands)


def _unseen(written: Iterable[tuple[Task, tuple[str, ...]]]) -> Iterator[Unseen]:
    for task, paths in written:
        if pages := [path for path in paths if _is_page(path)]:
            yield Unseen(task.id, pages, NO_REASON_GIVEN if task.ui in ("", "yes") else task.ui)


def _is_page(path: str) -> bool:
    """Whether a path or a glob names markup, a style sheet or a component, outside the tests."""
    return bool(PAGE.search(path)) and not files.is_test(path) and not matches(path, AMONG_TESTS)
