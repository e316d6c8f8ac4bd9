"""Finders: each looks at the change that an attempt has left, and says what it objects to.

They read git's trees, or run a job of their own. What needs the outcomes of checks is an inquiry of the gate instead.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.engine.finders.left_out import listed_but_left_out
from goalward.engine.finders.local_paths import find_local_paths
from goalward.engine.finders.lock_files import find_stale_lock_files
from goalward.engine.finders.only_tests import only_tests
from goalward.engine.finders.placeholders import inherited_placeholders
from goalward.engine.finders.syntax_errors import find_syntax_errors
from goalward.engine.finders.undeclared_imports import find_undeclared_imports
from goalward.engine.finders.unused_functions import find_unused_functions
from goalward.policy.records import Objection

Finder = Callable[[Run, Attempt], Awaitable[Sequence[Objection]]]

FINDERS: list[Finder] = [
    inherited_placeholders,
    only_tests,
    listed_but_left_out,
    find_syntax_errors,
    find_unused_functions,
    find_stale_lock_files,
    find_undeclared_imports,
    find_local_paths,
]


async def find_objections(run: Run, attempt: Attempt) -> tuple[Objection, ...]:
    """What all the finders object to. A merge is left to its gate, since its change is other people's work."""
    if not attempt.changes or run.state.is_merge(attempt.task.id):
        return ()
    found = await asyncio.gather(*(finder(run, attempt) for finder in FINDERS))
    return tuple(objection for objections in found for objection in objections)
