"""What a brief says about other tasks: what their builders said, what reviewers noted, and what is still to come.

Each list is cut to a fixed length, so that a brief does not grow with the plan.
"""

from collections.abc import Sequence

from goalward.plan.model import Task
from goalward.plan.paths import matches
from goalward.policy.records import Call, Finding
from goalward.policy.reviews.findings import low_findings
from goalward.policy.state import State

MOST_HANDOVERS = 4
MOST_LEARNT = 4
MOST_LOW_FINDINGS = 10
MOST_LOW_FINDINGS_OF_BRANCH = 30


def handovers(state: State, task: str) -> list[tuple[str, str]]:
    """The closing words of the tasks that this one needs or is built on, by task, the latest last."""
    earlier = dict.fromkeys((*state.index.tasks[task].after, *state.tasks[task].upon, *_last_writers(state, task)))
    said = []
    for other in sorted(earlier.keys() & state.tasks.keys(), key=lambda other: (state.tasks[other].turn, other)):
        work = state.tasks[other].work
        if other != task and work and work.closing_words:
            said.append((other, work.closing_words))
    return said[-MOST_HANDOVERS:]


def learnt(state: State) -> list[str]:
    """What the planner and the first few builders learnt of the repository.

    The list only grows, at its end, so that it stays in the part of a brief that providers cache.
    """
    built = [progress for progress in state.tasks.values() if progress.phase in ("queued", "landed")]
    in_order = sorted(built, key=lambda progress: progress.turn)
    said = dict.fromkeys(progress.work.learnt for progress in in_order if progress.work and progress.work.learnt)
    return [words for words in (state.planning.learnt, *list(said)[:MOST_LEARNT]) if words]


def _last_writers(state: State, task: str) -> list[str]:
    """The landed tasks that wrote a file which this one lists."""
    files = state.specs[task].files
    if not files:
        return []
    writers = []
    for other, progress in state.tasks.items():
        work = progress.work
        if progress.phase != "landed" or not work or not work.closing_words:
            continue
        if any(matches(path, files) for path in work.paths):
            writers.append(other)
    return writers


def low_findings_for_builder(state: State, task: str) -> list[Finding]:
    """The low findings about the task's own last attempt, and those in the files that it is likely to work in."""
    progress = state.tasks[task]
    own = [state.reviews.findings[name] for name in progress.findings]
    found = [tracked.finding for tracked in own if tracked.state == "open" and not tracked.finding.blocks]
    others = [tracked.finding for tracked in low_findings(state) if tracked.task != task]
    if others:
        spec = state.specs[task]
        files = _likely_files(state, task)
        found += [finding for finding in others if _is_in(finding, files) or _is_mentioned(finding, spec)]
    return found[:MOST_LOW_FINDINGS]


def _likely_files(state: State, task: str) -> list[str]:
    """What the task lists or has written. One that lists nothing probably goes on with what its needs wrote."""
    spec = state.specs[task]
    files = list(spec.files)
    sources = [task] if spec.files else [task, *state.index.tasks[task].after]
    for source in sources:
        if work := state.tasks[source].work:
            files += work.paths
    return files


def _is_in(finding: Finding, files: Sequence[str]) -> bool:
    return bool(finding.file) and matches(finding.file, files)


def _is_mentioned(finding: Finding, task: Task) -> bool:
    return bool(finding.file) and finding.file in f"{task.title} {task.body}"


def low_findings_for_reviewer(state: State, changed: Sequence[str] | None, shown: list[Finding]) -> list[Finding]:
    """The low findings that a review is not `shown` anyway. That of candidates gets those in the `changed` files."""
    found = [tracked.finding for tracked in low_findings(state) if tracked.finding not in shown]
    if changed is None:
        return found[-MOST_LOW_FINDINGS_OF_BRANCH:]
    return [finding for finding in found if finding.file in changed][-MOST_LOW_FINDINGS:]


def still_to_come(state: State, call: Call) -> list[Task]:
    """The tasks whose work is not in what a reviewer sees. Those that need its candidates come first."""
    if state.is_merge(call.task):
        return []
    included = set(call.tasks)
    commits = [entry.commit for entry in state.queue.entries]
    if call.commit in commits:
        included.update(entry.task for entry in state.queue.entries[: commits.index(call.commit) + 1])
    dependents = [other for task in call.tasks for other in state.index.graph.dependents.get(task, ())]
    names = dict.fromkeys((*dependents, *state.specs))
    return [state.specs[name] for name in names if name in state.unfinished and name not in included]
