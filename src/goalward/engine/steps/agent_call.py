"""One agent call from its brief to its events, whatever the role."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress

from goalward import agents
from goalward.agents import briefs, replies
from goalward.agents.call import Reply, Request
from goalward.agents.withholding import granted_variables
from goalward.engine.context import Run
from goalward.engine.machine import CallOrder, CallReport
from goalward.engine.steps import build_attempt
from goalward.git.commit_hooks import installed
from goalward.jobs.capacity import rests
from goalward.jobs.launcher import started
from goalward.policy import events as on
from goalward.policy.calls.routing import choices
from goalward.policy.checks.evidence import CheckRun
from goalward.policy.planning.proposals import take_proposal
from goalward.policy.records import Call, Failure, Usage
from goalward.store.settings import AgentSettings
from goalward.system.disk import store

Conclusion = Callable[[Run, Call, build_attempt.Start, CallReport], Awaitable[None]]


async def perform(run: Run, call: Call, prompt: str = "", conclude: Conclusion | None = None) -> None:
    """Make the call, or adopt it. An errand brings its own prompt, and its own way to turn a report into events."""
    settings = run.settings.agents.get(call.choice.agent, AgentSettings())
    request, place = _request(run, call, settings), run.state.calls.places.get(call.id)
    if place and (place.node or started(str(run.goal.job_folder(call.id)))):
        start, workspace = build_attempt.Start(place.base, call.tree, place.conflicts), place.workspace
        order = CallOrder(call.id, request, start.base, start.tree, call.task)
    elif excuse := _reason_not_to_start(run, call, settings):
        return run.record(on.CallEnded(call.id, failure=excuse))
    else:
        start, workspace = await build_attempt.start_of(run, call), ""
        around = await surroundings(run, call, start.conflicts)
        write_prompt(run, call, prompt or brief(run, call, around))
        readable = (*around.artifacts, str(run.goal.plan_file.parent / "corpus"))
        order = CallOrder(call.id, request, start.base, start.tree, call.task, readable, _hidden_files(run))

    def placed(workspace: str, node: str) -> None:
        run.record(on.CallPlaced(call.id, workspace, start.base, node, start.conflicts))

    async with run.machine.call(order, workspace, placed) as report:
        return await (conclude or finish)(run, call, start, report)


async def finish(run: Run, call: Call, start: build_attempt.Start, report: CallReport) -> None:
    if call.purpose == "build":
        run.record(await build_attempt.finish(run, call, start, report))
    else:
        run.knowledge.keep_notes(call, report.reply)
        asked = _asked(run, call)
        run.goal.record_all(lambda: _conclusions(run, call, report.reply, asked))


def _conclusions(run: Run, call: Call, reply: Reply, asked: tuple[str, ...]) -> list[on.Event]:
    events: list[on.Event] = []
    unusable, agent = "", call.owner or call.choice.agent
    try:
        if reply.failure or call.purpose == "errand" or (call.task and call.task not in run.state.tasks):
            pass
        elif call.role == "plan":
            events = take_proposal(run.state, call, replies.closing_object(reply.text))
        elif call.role == "judge":
            events = [replies.judgement(reply.text, call.tree, agent)]
        elif call.purpose == "critique":
            events = [on.Critiqued(replies.findings(reply.text))]
        else:
            events = [on.Reviewed(call, replies.findings(reply.text), asked)]
    except ValueError as error:
        unusable = str(error)
    return [on.CallEnded(call.id, reply.usage, reply.seconds, failure=reply.failure, unusable=unusable), *events]


def _asked(run: Run, call: Call) -> tuple[str, ...]:
    """The gate's questions that were really in the reviewer's brief: the gate may have run again since."""
    questions = run.state.tasks[call.task].remarks.questions if call.task in run.state.tasks else ()
    prompt = (run.goal.job_folder(call.id) / "prompt.md").read_text(encoding="utf-8") if questions else ""
    return tuple(question for question in questions if run.mask.text(question) in prompt)


def _reason_not_to_start(run: Run, call: Call, settings: AgentSettings) -> Failure | None:
    if call.id in run.state.calls.unwanted:
        return Failure("interrupted", "it was stopped")
    if rest := rests().get(agents.capacity_key(call.choice.agent, settings)):  # another goal met its limit
        return Failure("limit", rest[1], rest[0])
    return None


def _request(run: Run, call: Call, settings: AgentSettings) -> Request:
    state, choice = run.state, call.choice
    progress, task = state.tasks.get(call.task), state.specs.get(call.task)
    used = progress.session.used if call.session and progress and progress.session else Usage()
    options = choices(state, call.role, call.task if task else "")
    return Request(
        choice.agent,
        settings,
        call.role,
        choice.model,
        choice.effort,
        call.session,
        used,
        web=bool(task and task.web and call.role == "build"),
        timeout=state.flags.agent_timeout or run.settings.limits.agent_timeout,
        has_fallback=any(other.agent != choice.agent for other in options),
        granted=granted_variables(run.goal.repo.root, run.settings.sandbox),
    )


async def surroundings(run: Run, call: Call, conflicts: tuple[str, ...] = ()) -> briefs.Surroundings:
    state = run.state
    if call.role == "review":
        changes = await run.git.changes(call.since, call.tree) if call.since else []
        changed = tuple(change.path for change in changes)
        notes = run.knowledge.notes_to_review(call)
        return briefs.Surroundings(changed=changed, artifacts=_artifacts(run, call), notes=notes)
    found = [name for name in briefs.INSTRUCTION_FILES if await run.git.read(call.tree, name) is not None]
    about = state.specs.get(call.task) or state.current
    words = f"{about.title} {about.body[:2000]} {' '.join(getattr(about, 'files', ()))}"
    background = ""
    if call.purpose == "draft":
        background = await asyncio.to_thread(run.knowledge.background, words)
    memory = run.knowledge.recall(words)
    checked = "commit-msg" in installed(run.goal.repo)
    return briefs.Surroundings(tuple(found), memory, conflicts, background=background, message_is_checked=checked)


def brief(run: Run, call: Call, around: briefs.Surroundings) -> str:
    if call.role == "build":
        return briefs.build(run.state, run.settings, call.task, around)
    if call.role == "review":
        return briefs.review(run.state, run.settings, call, around)
    return (briefs.plan if call.role == "plan" else briefs.judge)(run.state, call, around)


def write_prompt(run: Run, call: Call, prompt: str) -> None:
    store(run.goal.job_folder(call.id) / "prompt.md", run.mask.data(prompt.encode(errors="replace")))


def _artifacts(run: Run, call: Call) -> tuple[str, ...]:
    checks = [criterion.check for criterion in run.state.criteria]
    checks += [run.state.check_of(task) for task in ([call.task] if call.task else run.state.tasks)]
    found = []
    for check in checks:
        if check and not check.hidden and (evidence := run.checks.history(CheckRun(check, "", call.tree, ""))).runs:
            folder = run.goal.job_folder(evidence.outcome.job) / "artifacts"
            found += [str(folder / name) for name in evidence.outcome.artifacts]
    return tuple(sorted(set(found), key=lambda path: (not path.endswith(".png"), path))[:20])


def _hidden_files(run: Run) -> tuple[str, ...]:
    """The files that would give a hidden criterion away: where it is written down, and the files that it runs."""
    commands = [c.check.command for c in run.state.current.criteria if c.check and c.check.hidden]
    if not commands:
        return ()
    paths = [str(run.goal.repo.root / "goalward.toml"), run.state.planning.source]
    for command in commands:
        with suppress(ValueError):
            named = (word for word in shlex.split(command) if word.startswith("/"))
            paths += (word for word in named if os.path.isfile(word) and "/bin/" not in word and "/dev/" not in word)
    return tuple(path for path in paths if os.path.exists(path))
