"""Gathers what a call's brief needs from git, the checks and the add-ons, and writes the prompt."""

import asyncio
import os
import shlex
from contextlib import suppress

from goalward.agents import briefs
from goalward.engine.context import Run
from goalward.evidence.reading import readable_diff
from goalward.git.commit_hooks import installed
from goalward.policy.checks.evidence import CheckRun
from goalward.policy.records import Call, Candidate
from goalward.policy.redaction import hidden_check, shown_checks
from goalward.policy.reviews.lenses import lens_of
from goalward.policy.state import State
from goalward.system.disk import store

MOST_ARTIFACTS = 20
MOST_DIFF = 48_000  # bytes in one brief: about twice what a full shared review reads


async def surroundings(run: Run, call: Call, conflicts: tuple[str, ...] = ()) -> briefs.Surroundings:
    """What the brief says besides the state. `conflicts` are the files in which a builder will find markers."""
    if call.role == "review":
        return await _for_reviewer(run, call)
    instructions = [name for name in briefs.INSTRUCTION_FILES if await run.git.read(call.tree, name) is not None]
    words = _search_words(run.state, call)
    background = ""
    if call.purpose == "draft":
        background = await asyncio.to_thread(run.knowledge.background, words)
    return briefs.Surroundings(
        tuple(instructions),
        run.knowledge.recall(words),
        conflicts,
        background=background,
        message_is_checked="commit-msg" in installed(run.goal.repo),
    )


async def _for_reviewer(run: Run, call: Call) -> briefs.Surroundings:
    changes = await run.git.changes(call.since, call.tree) if call.since else []
    if lens_of(call) and call.commit not in run.state.branch.commits:  # its next review starts from here
        await run.git.update_ref(run.goal.ref(f"attempts/{call.id}"), call.commit)
    return briefs.Surroundings(
        changed=tuple(change.path for change in changes),
        artifacts=_artifacts(run, call),
        notes=run.knowledge.notes_to_review(call),
        diffs=await _diffs(run, call),
        last_reviewed={candidate.task: await _last_reviewed(run, call, candidate) for candidate in call.candidates},
    )


async def _diffs(run: Run, call: Call) -> dict[str, str]:
    """The changes under review, each one whole or not at all. The candidates have the first claim on the room."""
    spans = {candidate.task: (candidate.onto, candidate.commit) for candidate in call.candidates}
    if call.purpose in ("milestone", "final"):
        spans[""] = (call.since, call.commit)
    elif call.closes and call.since == run.state.branch.fork:
        spans[""] = (call.since, call.reads[0].onto)
    room = MOST_DIFF
    diffs = {}
    for name, (old, new) in spans.items():
        diff = await readable_diff(run.git, old, new, room)
        diffs[name] = diff
        room -= len(diff)
    return diffs


async def _last_reviewed(run: Run, call: Call, candidate: Candidate) -> str:
    """The task's last reviewed work on its present parent, so that the difference to it holds no other task's work."""
    task = candidate.task
    progress = run.state.tasks.get(task)
    if not progress or progress.reviewed in ("", candidate.snapshot):
        return ""
    if run.state.is_merge(task):
        return progress.reviewed
    moved = await run.git.combine(f"{progress.reviewed}^", candidate.onto, progress.reviewed)
    if moved.conflicts:
        return ""
    commit = await run.git.commit(moved.tree, [candidate.onto], f"{task}, as it was last reviewed")
    number = call.candidates.index(candidate)
    await run.git.update_ref(run.goal.ref(f"attempts/{call.id}-{number}"), commit)  # or `git gc` could take it away
    return commit


def _search_words(state: State, call: Call) -> str:
    """What the call is about, for finding the lessons and notes that bear on it."""
    if task := state.specs.get(call.task):
        return f"{task.title} {task.body[:2000]} {' '.join(task.files)}"
    return f"{state.current.title} {state.current.body[:2000]}"


def _artifacts(run: Run, call: Call) -> tuple[str, ...]:
    """The files that checks left on the tree under review, screenshots first.

    While tasks are left, a check that fails is one that cannot pass yet, and its logs would only mislead.
    """
    tasks = list(run.state.tasks) if lens_of(call) or not call.tasks else call.tasks
    own = [run.state.check_of(task) for task in tasks if task in run.state.specs]
    checks = [criterion.check for criterion in run.state.criteria] + own
    paths: set[str] = set()
    for check in shown_checks(checks):
        history = run.checks.history(CheckRun(check, "", call.tree, ""))
        if history.runs and (history.outcome.passed or not run.state.unfinished):
            folder = run.goal.job_folder(history.outcome.job) / "artifacts"
            paths.update(str(folder / name) for name in history.outcome.artifacts)
    return tuple(sorted(paths, key=lambda path: (not path.endswith(".png"), path))[:MOST_ARTIFACTS])


def brief(run: Run, call: Call, around: briefs.Surroundings) -> str:
    """The call's prompt."""
    match call.role:
        case "build":
            return briefs.build(run.state, run.settings, call.task, around)
        case "review":
            return briefs.review(run.state, run.settings, call, around)
        case "plan":
            return briefs.plan(run.state, call, around)
        case "judge":
            return briefs.judge(run.state, call, around)


def write_prompt(run: Run, call: Call, prompt: str) -> None:
    store(run.goal.job_folder(call.id) / "prompt.md", run.mask.data(prompt.encode(errors="replace")))


def hidden_files(run: Run) -> tuple[str, ...]:
    """The files that would give a hidden check away: where it is written down, and the files that it runs."""
    plan = run.state.current
    commands = [check.command for check in filter(None, map(hidden_check, plan.criteria))]
    paths = []
    if commands:
        paths.append(str(run.goal.repo.root / "goalward.toml"))
    if commands or plan.examples:
        paths.append(run.state.planning.source)
    for command in commands:
        with suppress(ValueError):  # quotes that only a real shell can read
            paths += filter(_is_outside_script, shlex.split(command))
    return tuple(path for path in paths if os.path.exists(path))


def _is_outside_script(word: str) -> bool:
    """Whether a word of a command names a file outside the tree that is neither a program nor a device."""
    return word.startswith("/") and os.path.isfile(word) and "/bin/" not in word and "/dev/" not in word
