"""The objections that follow from a candidate's record and the plan, with nothing more to read or run."""

from collections.abc import Iterator

from goalward.policy.records import Hit, Objection
from goalward.policy.state import State


def objections_to_work(state: State, task: str) -> list[Objection]:
    """What the finders, the scans and the plan have against the task's candidate."""
    return [*_from_scans(state, task), *state.work_of(task).objections]


def _from_scans(state: State, task: str) -> Iterator[Objection]:
    for hit in state.work_of(task).hits:
        if objection := _objection_to(state, task, hit):
            yield objection


def _objection_to(state: State, task: str, hit: Hit) -> Objection | None:
    match hit.kind:
        case "secret":
            title = f"{hit.message} (fingerprint {hit.mark})"
            remedy = "Take it out, and read it from the environment or make one when the test runs."
            return Objection("secret", hit.path, title, remedy, hit.line, lifted_by="ruling")
        case "conflict":
            remedy = "Settle the conflict and remove its markers."
            return Objection("conflict", hit.path, hit.message, remedy, hit.line, lifted_by="waiver")
        case "huge":
            remedy = "Remove it, or have git ignore it."
            return Objection("huge", hit.path, hit.message, remedy, lifted_by="ruling")
        case "placeholder" if state.rules.review == "off" and not state.index.graph.dependents[task]:
            return Objection("placeholder", hit.path, hit.message, "Write the real code.", hit.line, lifted_by="ruling")
    return None
