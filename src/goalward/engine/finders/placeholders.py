"""Looks for the placeholders of earlier tasks that should be gone by now."""

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.evidence.scans import scan
from goalward.policy.objections import placeholders
from goalward.policy.records import Finding, Objection


async def inherited_placeholders(run: Run, attempt: Attempt) -> list[Objection]:
    """Object to a placeholder that an earlier task left for this one, if it is still there."""
    due = {(hit.path, hit.message) for hit in placeholders.due_from(run.state, attempt.task.id)}
    if not due:
        return []
    hits = await scan(run.git, await run.git.changes(run.state.branch.base, attempt.work.tree))
    return [placeholders.objection_to(hit) for hit in hits if (hit.path, hit.message) in due]


async def placeholders_at_the_end(run: Run, start: str, commit: str) -> list[Finding]:
    """The placeholders that no task replaced, as when the one that should have was cancelled."""
    if not placeholders.left_for_later(run.state):
        return []
    hits = await scan(run.git, await run.git.changes(start, commit))
    return placeholders.findings_at_the_end(run.state, hits)
