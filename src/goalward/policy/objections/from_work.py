"""The objections that follow from a candidate's record and the plan, with nothing more to read or run."""

from goalward.policy.objections import placeholders
from goalward.policy.records import Hit, Objection, Work
from goalward.policy.state import State


def objections_to_work(state: State, task: str) -> list[Objection]:
    """What the scans and the finders have against the task's candidate."""
    work = state.work_of(task)
    from_scans = [_objection_to(state, task, hit) for hit in work.hits]
    return [*filter(None, from_scans), *work.objections]


def _objection_to(state: State, task: str, hit: Hit) -> Objection | None:
    match hit.kind:
        case "secret":
            return _secret(hit)
        case "conflict":
            return _conflict_marker(state.work_of(task), hit)
        case "huge":
            return Objection("huge", hit.path, hit.message, "Remove it, or have git ignore it.", lifted_by="ruling")
        case "placeholder" if not placeholders.heirs(state, task, hit.path):
            return placeholders.objection_to(hit)
    return None


def _secret(hit: Hit) -> Objection:
    """What only looks like a secret may have been made for a test. One of the user's own never was."""
    title = f"{hit.message} (fingerprint {hit.mark})"
    if hit.is_own:
        remedy = "Take it out, and read it from the environment."
        return Objection("secret", hit.path, title, remedy, hit.line, lifted_by="waiver")
    remedy = "Take it out: read it from the environment, or have a test make its own when it runs."
    return Objection("secret", hit.path, title, remedy, hit.line, lifted_by="ruling")


def _conflict_marker(work: Work, hit: Hit) -> Objection:
    """Only a test or a fixture can have a reason to hold one."""
    remedy = "Settle the conflict and remove its markers."
    fixtures = [file.path for file in work.guarded if file.kind in ("test", "fixture") and not file.mixed]
    if hit.path in fixtures and hit.path not in work.resolved:  # git itself has put markers in the resolved files
        return Objection("conflict", hit.path, hit.message, remedy, hit.line)
    return Objection("conflict", hit.path, hit.message, remedy, hit.line, lifted_by="waiver")
