"""What can be said about a candidate from its changes alone, before any check runs."""

from goalward.plan.paths import matches
from goalward.policy.objections.disputes import refusal_before_checks
from goalward.policy.records import Hit, Refusal
from goalward.policy.state import State
from goalward.policy.tasks import no_change
from goalward.text import listed, shorten

MOST_SHOWN = 20


def screen(state: State, task: str) -> Refusal | None:
    """The refusal of a candidate that changes a forbidden path, or has an objection that no dispute can lift."""
    forbidden = [path for path in state.work_of(task).paths if matches(path, state.specs[task].forbid)]
    if forbidden:
        return Refusal("scope", f"changed {listed(forbidden)}, which the plan forbids", "Undo those changes.")
    return refusal_before_checks(state, task)


def is_remark(hit: Hit) -> bool:
    """Whether a hit only informs, and no rule goes by it."""
    return hit.kind == "todo" or (hit.kind == "suppression" and not hit.silences)


def notes(state: State, task: str) -> list[str]:
    """What a reviewer, and a reader of the proof, should know about the candidate."""
    spec = state.specs[task]
    work = state.work_of(task)
    hits = sorted(work.hits, key=is_remark)
    said = [f"{hit.path}:{hit.line}: {hit.message}" for hit in hits[:MOST_SHOWN]]
    if len(hits) > MOST_SHOWN:
        said.append(f"{len(hits) - MOST_SHOWN} more such lines are not shown")
    if spec.files and (outside := [path for path in work.paths if not matches(path, spec.files + spec.rewrites)]):
        said.append(f"wrote outside its listed files: {listed(outside, MOST_SHOWN)}")
    if cut := [file.path for file in work.guarded if file.loses and not matches(file.path, spec.rewrites)]:
        said.append(f"changed or removed lines of protected files: {listed(cut, MOST_SHOWN)}")
    said += work.weakened
    if work.uncalled:
        said.append(f"adds code that only tests call, so it may not be wired in: {listed(work.uncalled, 5)}")
    if work.resolved:
        said.append(f"settled a conflict with landed work in {listed(work.resolved, MOST_SHOWN)}")
    if work.strays:
        strays = listed(work.strays, 5)
        said.append(f"left out as by-products: {strays} (git show {work.with_strays[:12]})")
    if not work.paths:
        said.insert(0, f"changed nothing: {shorten(no_change.reason(work), 300) or 'its builder gave no reason'}")
    return said
