"""Which reviews of the whole a goal needs, and on which tree they are made.

A *lens* is one way of looking at the whole. `thorough` has a reviewer for each of the three specialists' lenses.
`standard` has one closing review that covers them all, and that may ask for a specialist.
"""

from goalward.policy.records import Call
from goalward.policy.state import State

CLOSING = "closing"
SPECIALISTS = ("correctness", "security", "architecture")
BY_MODE = {"thorough": SPECIALISTS, "standard": (CLOSING,), "fast": ("correctness",), "off": ()}


def lens_of(call: Call) -> str:
    """The lens through which a call looks at the whole, if it does."""
    if call.closes:
        return CLOSING
    return call.subject if call.purpose == "final" else ""


def missing(state: State, tree: str) -> list[str]:
    """The lenses that have still to look at this tree."""
    unseen = [lens for lens in state.rules.lenses if not is_covered(state, lens, tree)]
    asked_for = state.reviews.specialists if CLOSING in state.rules.lenses else ()
    return list(dict.fromkeys((*unseen, *asked_for)))


def is_covered(state: State, lens: str, tree: str) -> bool:
    """Whether the tree has had this review, or a stronger mode's in its place."""
    seen_by = {name for name, call in state.reviews.by_lens.items() if call.tree == tree}
    if lens in seen_by:
        return True
    if lens == CLOSING:
        return seen_by.issuperset(SPECIALISTS)
    return state.rules.review == "fast" and lens in SPECIALISTS and CLOSING in seen_by


def is_under_way(state: State, lens: str) -> bool:
    return any(lens_of(call) == lens for call in state.calls.open.values())


def since(state: State, lens: str) -> str:
    """The commit from which this lens has to read: what it has seen before, it does not read again."""
    last = state.reviews.by_lens.get(lens)
    return last.commit if last else state.branch.fork


def result_in_queue(state: State) -> tuple[str, str] | None:
    """The commit and the tree that the goal ends on if the queue lands, once all that is left has passed its gate.

    The closing review starts on that, so that it runs beside the last checks.
    """
    entries = state.queue.entries
    if CLOSING not in state.rules.lenses or state.branch.merge or not entries:
        return None
    failed_fixes = sum(bool(state.tasks[task].fixes) for task in state.failed)
    if len(state.unfinished) > len(entries) + failed_fixes or not all(entry.passed for entry in entries):
        return None
    return entries[-1].commit, entries[-1].tree
