"""When something that the machine lacks stops the run, since no attempt could make up for it.

Only a lack on the goal's untouched start counts, so nothing that a builder writes can stop a run. One that a task may
mend, by adding the program or by changing the script that calls it, is that task's job.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from goalward.languages import globs
from goalward.plan.model import Check, Task
from goalward.plan.paths import matches
from goalward.plan.shell import is_program
from goalward.policy.checks.baseline import lacks_baseline
from goalward.policy.checks.state import check_key
from goalward.policy.records import Lack, Outcome
from goalward.policy.state import State


def stopping_lack(state: State) -> Lack | None:
    """The lack for which the run has to stop now, if there is one."""
    for task in state.failed:
        refusal = state.tasks[task].refusal
        if refusal and refusal.lack:
            return refusal.lack
    if not state.run.tries_machine:
        return None
    return next(_at_the_start(state), None) or next(_at_the_end(state), None)


def stopped_before_any_work(state: State) -> bool:
    """Whether a lack has stopped this run with no agent called and nothing landed, as bad settings would have."""
    is_untouched = state.calls.count == state.run.earlier_calls and state.branch.tip == state.branch.base
    return state.run.stopped_for is not None and is_untouched


def _at_the_start(state: State) -> Iterator[Lack]:
    return (lack for lack in known_lacks(state) if stops_before_work(state, lack))


def known_lacks(state: State) -> Iterator[Lack]:
    """What this run has found to be lacking on the goal's start."""
    yield from state.run.lacks
    for criterion in state.criteria:
        if criterion.check and (lack := _in_baseline(state, criterion.check)):
            yield attributed(lack, f"the check of {criterion.id}", criterion.check)


def stops_before_work(state: State, lack: Lack) -> bool:
    """Whether nothing has landed yet, and the lack is certain to stay, whatever the builders do."""
    if not state.run.tries_machine or state.branch.tip != state.branch.base:
        return False
    if lack.is_doubtful or _is_a_tasks_job(state, lack):
        return False
    if lack.in_set_up:
        return leaves_nothing_to_check(state)
    tasks = state.current.tasks
    if not tasks and lack.kind == "path" and lack.files:  # the project's own code wants it, which a plan may change
        return False
    may_be_installed = lack.installers and not (tasks and all(task.files for task in tasks))
    return not may_be_installed  # by a task that is not planned yet, or that does not say what it writes


def leaves_nothing_to_check(state: State) -> bool:
    """Whether the start is known, and no test passed there. A set-up that fails may have installed all that counts."""
    if lacks_baseline(state, slow_too=False):
        return False
    results = state.checks.baseline.results.values() if state.checks.baseline else ()
    return not any(result.tests > len(result.failing) for result in results)


def _at_the_end(state: State) -> Iterator[Lack]:
    proof = state.checks.proof
    if not proof or proof.tree != state.branch.tree or state.checks.proof_run != state.run.number:
        return
    for criterion in state.criteria:
        check = criterion.check
        if not check or check_key(check) not in proof.results:
            continue
        lack = lack_of(proof.results[check_key(check)].outcome)
        if lack and outlasts_work(state, check, lack, _in_baseline(state, check)):
            yield attributed(lack, f"the check of {criterion.id}", check)


def outlasts_work(state: State, check: Check, lack: Lack, at_the_start: Lack | None) -> bool:
    """Whether a lack that a check has after some work is the machine's, and neither the builders' fault nor job."""
    if not at_the_start or at_the_start.name != lack.name:
        return False
    if lack.is_doubtful and check.excepted:  # it may be that of a test which is allowed to fail
        return False
    return not _is_a_tasks_job(state, lack)


def _in_baseline(state: State, check: Check) -> Lack | None:
    baseline = state.checks.baseline
    if not baseline or check_key(check) not in state.checks.baseline_keys:
        return None
    return lack_of(baseline.results[check_key(check)].outcome)


def lack_of(outcome: Outcome) -> Lack | None:
    return None if outcome.passed else outcome.lack


def _is_a_tasks_job(state: State, lack: Lack) -> bool:
    return any(_may_mend(state, task, lack) for task in state.current.tasks)


def _may_mend(state: State, task: Task, lack: Lack) -> bool:
    """Whether the task writes a file that could mend the lack or speaks of a program that it could bring."""
    work = state.tasks[task.id].work if task.id in state.tasks else None
    written = task.files or (work.paths if work else ())
    files = (*lack.files, *lack.installers)
    if any(matches(file, written) for file in files):
        return True
    if any(globs.matches(path, " ".join(files)) for path in written):
        return True
    if not lack.installers or (task.files and is_program(lack.name)):  # "run pytest" promises no pytest
        return False
    words = " ".join((task.title, task.body, *written))
    return re.search(rf"(?i)(?<![\w-]){re.escape(lack.name)}(?![\w-])", words) is not None


def attributed(lack: Lack, label: str, check: Check) -> Lack:
    """The lack, with what it keeps from running. Nothing of a hidden check's output is passed on."""
    if lack.in_set_up:
        return lack
    if check.hidden:
        fix = "Its command may need a program, a full path, or a folder under `[sandbox] writable`."
        return replace(lack, stops=f"{label}, which is hidden,", cause="the machine lacks something", fix=fix, said="")
    return replace(lack, stops=label)
