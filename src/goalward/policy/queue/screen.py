"""What can be said about a candidate from its changes alone, before any check runs."""

from goalward.plan.paths import matches
from goalward.policy.records import Finding, Hit, Refusal
from goalward.policy.reviews.findings import identify, is_waived
from goalward.policy.state import State

MOST_SHOWN = 20


def screen(state: State, task: str) -> Refusal | None:
    """The refusal of a candidate that changes a forbidden path, or has a blocking hit that nobody has waived."""
    forbidden = [path for path in state.work_of(task).paths if matches(path, state.specs[task].forbid)]
    if forbidden:
        return Refusal("scope", f"changed {listed(forbidden)}, which the plan forbids", "Undo those changes.")
    blocking = []
    for hit in _blocking_hits(state, task):
        finding = identify(state, Finding("high", _title(hit), hit.path, hit.line))
        if not is_waived(state, finding):
            blocking.append(finding)
    if not blocking:
        return None
    first = blocking[0]
    return Refusal("findings", f"{first.file}:{first.line}: {first.title}", findings=tuple(blocking[:MOST_SHOWN]))


def _blocking_hits(state: State, task: str) -> list[Hit]:
    kinds = ["secret", "conflict", "huge"]
    # With no reviewer to tell a stub from an interface, a placeholder passes only where later tasks can fill it.
    if state.rules.review == "off" and not state.index.graph.dependents[task]:
        kinds.append("placeholder")
    return [hit for hit in state.work_of(task).hits if hit.kind in kinds]


def is_remark(hit: Hit) -> bool:
    """Whether a hit only informs, and no rule goes by it."""
    return hit.kind == "todo" or (hit.kind == "suppression" and not hit.silences)


def _title(hit: Hit) -> str:
    return f"{hit.message} (fingerprint {hit.mark})" if hit.mark else hit.message


def notes(state: State, task: str) -> list[str]:
    """What a reviewer, and a reader of the proof, should know about the candidate."""
    spec = state.specs[task]
    work = state.work_of(task)
    hits = sorted(work.hits, key=is_remark)
    said = [f"{hit.path}:{hit.line}: {hit.message}" for hit in hits[:MOST_SHOWN]]
    if len(hits) > MOST_SHOWN:
        said.append(f"the scans found {len(hits) - MOST_SHOWN} more")
    if spec.files and (outside := [path for path in work.paths if not matches(path, spec.files + spec.rewrites)]):
        said.append(f"wrote outside its listed files: {listed(outside, MOST_SHOWN)}")
    if cut := [file.path for file in work.guarded if file.loses and not matches(file.path, spec.rewrites)]:
        said.append(f"changed or removed lines of protected files: {listed(cut, MOST_SHOWN)}")
    if work.resolved:
        said.append(f"settled a conflict with landed work in {listed(list(work.resolved), MOST_SHOWN)}")
    return said


def listed(items: list[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
