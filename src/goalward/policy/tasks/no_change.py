"""When a task may land although its builder changed nothing, and no check shows that its job was done.

"Verify that..." and "fix whatever fails" are rightly over with no change. A builder that could not write, or did not
try, leaves just the same files. So the builder has to say why, and a reviewer rules.
"""

from goalward.policy.records import Refusal, Work
from goalward.policy.state import State

SAY_WHY = (
    "The attempt left the files as they were, so the task is not done. If you have made sure that it needs no change, "
    'end your reply with `{"unchanged": "why, and how you know"}`.'
)
CHANGED_NOTHING = Refusal("check", "changed nothing", SAY_WHY)
FINDING_STANDS = Refusal(
    "check",
    "changed nothing",
    "The attempt left the files as they were, so the finding stands. If it is wrong, reply with `blocked` and say why.",
)


def needs_no_reason(state: State, task: str) -> bool:
    """Whether it is a manual step, a bare checkpoint, or a fix that another change may have made since its review."""
    spec = state.specs[task]
    if state.work_of(task).denial:
        return False
    if spec.mode == "direct" or (spec.milestone and not spec.files):
        return True
    tracked = state.reviews.findings.get(state.tasks[task].fixes)
    return tracked is not None and not tracked.seen.startswith(state.branch.tree)


def refusal(state: State, task: str) -> Refusal | None:
    """The refusal of a candidate with no change, unless its builder's reason may go to a reviewer or may stand.

    With review off, only a reason that was given as one stands, and only if the builder was denied nothing.
    """
    work = state.work_of(task)
    tracked = state.reviews.findings.get(state.tasks[task].fixes)
    if tracked and tracked.seen.startswith(state.branch.tree):  # no later review would close it
        return FINDING_STANDS
    has_reviewer = state.rules.review != "off"
    if work.unchanged and (has_reviewer or not work.denial):
        return None
    if work.closing_words and has_reviewer and not work.denial:
        return None
    return CHANGED_NOTHING


def needs_ruling(state: State, task: str) -> bool:
    """Whether a reviewer has to see that the candidate changes nothing, even with `review = "fast"`."""
    if state.rules.review == "off" or state.work_of(task).paths:
        return False
    return not needs_no_reason(state, task)


def reason(work: Work) -> str:
    """Why the work is empty, in its builder's words."""
    return work.unchanged or work.closing_words
