"""What costs a task one of its attempts. Whatever is free is bounded in another way, so that every run ends."""

from goalward.policy.calls.health import usable
from goalward.policy.calls.routing import choices
from goalward.policy.records import Call, Failure, Refusal
from goalward.policy.state import State

FREE_SETBACKS = 10  # per task: kills from outside, wedged agents, overflows, conflicts, and turns of a loop


def has_attempts(state: State, task: str) -> bool:
    """Whether the task may be built once more."""
    return state.tasks[task].strikes < _allowed(state, task)


def is_last_attempt(state: State, task: str) -> bool:
    """Whether the task fails for good if this attempt does."""
    return state.tasks[task].strikes + 1 >= _allowed(state, task)


def _allowed(state: State, task: str) -> int:
    return 1 if state.specs[task].mode == "one-shot" else state.rules.attempts


def forgive_failure(state: State, call: Call, failure: Failure) -> bool:
    """Let a failed call cost no attempt, if it says more about the agent or the machine than about the task."""
    progress = state.tasks[call.task]
    if failure.kind == "interrupted" and progress.run != state.run.number:  # it went down with its coordinator
        return True
    if failure.kind == "session" and call.session:  # the next call starts a new one
        return True
    if failure.kind == "timeout" and not failure.idle:  # a model that never answered has stalled
        return False
    if failure.kind == "crash":
        if call.choice.agent not in progress.crashed:
            progress.crashed += (call.choice.agent,)
        if _crashes_every_builder(state, call.task):
            return False
    return _take_setback(state, call.task)


def _crashes_every_builder(state: State, task: str) -> bool:
    builders = [choice.agent for choice in choices(state, "build", task) if usable(state, choice)]
    return all(agent in state.tasks[task].crashed for agent in builders)


def forgive_refusal(state: State, task: str, refusal: Refusal) -> bool:
    """Let a refusal cost no attempt, if the builder could not have known better.

    That holds for its first objections, for what other work caused, and while a `mode: loop` task is getting somewhere.
    """
    progress = state.tasks[task]
    if refusal.kind == "objection":
        progress.objected += 1
        if progress.objected == 1:
            return True
    if refusal.kind == "conflict" and progress.conflicted_at != state.branch.tip:
        progress.conflicted_at = state.branch.tip
        return True
    is_looping = state.specs[task].mode == "loop" and refusal.kind == "check" and progress.advanced
    built_on = progress.upon | progress.unswept if refusal.kind == "check" else progress.upon
    if is_looping or refusal.kind == "conflict" or _was_misled(state, task, built_on):
        return _take_setback(state, task)
    return False


def _was_misled(state: State, task: str, built_on: dict[str, str]) -> bool:
    """Whether one of the candidates that the task was built on has since been changed or taken away."""
    group = state.index.group(task)
    for other, snapshot in built_on.items():
        if other not in state.tasks:
            return True
        if state.tasks[other].phase not in ("landed", "queued") and other not in group:
            return True
        if state.work_of(other).commit != snapshot:
            return True
    return False


def _take_setback(state: State, task: str) -> bool:
    """Count a loss that costs no attempt. Returns whether the task had any of those left."""
    state.tasks[task].setbacks += 1
    return state.tasks[task].setbacks <= FREE_SETBACKS
