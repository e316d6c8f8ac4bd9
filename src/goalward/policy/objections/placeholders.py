"""Placeholders: a task may leave one for a later task to replace, and none may be left at the end."""

from collections.abc import Iterable

from goalward.plan.paths import matches
from goalward.policy.records import Finding, Hit, Objection
from goalward.policy.reviews.findings import identify, is_waived
from goalward.policy.state import State

REMEDY = "Write the real code. No later task in the plan replaces it."


def objection_to(hit: Hit) -> Objection:
    return Objection("placeholder", hit.path, hit.message, REMEDY, hit.line, lifted_by="ruling")


def heirs(state: State, author: str, path: str) -> list[str]:
    """The unfinished tasks that may yet replace the author's placeholder in this file."""
    return [task for task in state.unfinished if _may_replace(state, task, author, path)]


def _may_replace(state: State, task: str, author: str, path: str) -> bool:
    if task == author or state.index.graph.needs(author, task):
        return False
    if task in state.index.group(author) or state.index.graph.needs(task, author):
        return True
    return matches(path, state.specs[task].files)


def left_for_later(state: State) -> list[tuple[str, Hit]]:
    """The placeholders that landed or queued tasks have left, each with its author, unless they were allowed."""
    left = []
    for task, progress in state.tasks.items():
        if progress.work and progress.phase in ("landed", "queued", "held"):
            left += [(task, hit) for hit in progress.work.hits if hit.kind == "placeholder"]
    return [(task, hit) for task, hit in left if not _is_allowed(state, hit)]


def due_from(state: State, task: str) -> list[Hit]:
    """The placeholders of earlier tasks that this one is the last chance to replace."""
    due = []
    for author, hit in left_for_later(state):
        others = set(heirs(state, author, hit.path))
        if task not in others:
            continue
        others.remove(task)
        if all(state.index.graph.needs(task, other) for other in others):
            due.append(hit)
    return due


def findings_at_the_end(state: State, on_the_branch: Iterable[Hit]) -> list[Finding]:
    """A finding for each placeholder that was left for later and is still there, even if it has moved."""
    kinds_left = {hit.message for _, hit in left_for_later(state)}
    findings = []
    for hit in on_the_branch:
        if hit.kind == "placeholder" and hit.message in kinds_left and not _is_allowed(state, hit):
            findings.append(_as_finding(hit))
    return findings


def _is_allowed(state: State, hit: Hit) -> bool:
    """Whether a task has landed with a dispute of it, or the user has waived it."""
    name = objection_to(hit).id
    for progress in state.tasks.values():
        if progress.phase == "landed" and any(dispute.objection.id == name for dispute in progress.disputes):
            return True
    return is_waived(state, identify(state, _as_finding(hit)))


def _as_finding(hit: Hit) -> Finding:
    return Finding("high", hit.message, hit.path, hit.line, REMEDY)
