"""The life of a call that is left to a person: it gets an owner and a workspace, and ends when they hand it in."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.exchange import Reply
from goalward.commands.control import find_task
from goalward.engine.context import Run
from goalward.engine.machine import CallReport
from goalward.engine.steps import agent_call, briefing, build_attempt, landing
from goalward.errors import UserError
from goalward.git.workspaces.workspace import Workspace
from goalward.policy import events as on
from goalward.policy.calls.by_hand import PERSON, calls_by_hand, is_person, name_to_take
from goalward.policy.records import Call, Failure
from goalward.policy.state import State
from goalward.policy.tasks.schedule import build_call, takeable
from goalward.policy.tasks.status import task_state
from goalward.store.goal_folders import mark_origin
from goalward.store.goals import Goal
from goalward.system import locks
from goalward.system.digest import digest

FREE = ("pending", "failed", "blocked")  # the phases in which a task can be taken
CALL_ID = r"\d{4,}-"


class Assignment(Struct, frozen=True):
    """What `task take` prints."""

    id: str  # what to submit
    role: str
    workspace: str
    prompt: str


def next_free(goal: Goal, owner: str | None) -> str | None:
    """What `task take` gives when no name is given, if anything waits."""
    return next(_waiting(goal, owner), None)


def _waiting(goal: Goal, owner: str | None) -> Iterator[str]:
    state = goal.state
    untaken = [call for call in calls_by_hand(state) if call.id not in state.calls.places]
    yield from (call.id for call in untaken if not _is_own_work(goal, call, owner))
    if state.plan:
        yield from takeable(state)
        yield from (task for *_, task in state.index.frontier if build_call(state, task, PERSON))
    yield from (call.id for call in untaken)  # those that this owner may not take: asking for one tells them why


async def take(run: Run, name: str | None, owner: str | None) -> Assignment:
    """Give a task or a call to its owner, with a prepared workspace and the prompt."""
    goal = run.goal
    with goal.locked(patience=0.05) as held:
        if held and run.state.plan:
            await landing.follow_branch(run)
    with _one_taker_at_a_time(goal):
        name = name or next_free(goal, owner)
        if not name:
            raise UserError("There is nothing to take now.", "`goalward status` says what comes next.", status=1)
        call = await _assign(run, name, owner)
        placed = run.state.calls.places[call.id]
        workspace = run.local.pool.adopt(placed.workspace, placed.base)
        if workspace.is_lost:
            raise UserError(f"The workspace {placed.workspace} is gone.", f"Free it: goalward task release {name}")
    set_up_problem = await run.local.prepare(workspace, call.id, run.granted)
    prompt = (goal.job_folder(call.id) / "prompt.md").read_text(encoding="utf-8")
    return Assignment(name_to_take(call), call.role, str(workspace.path), f"{set_up_problem}\n\n{prompt}".lstrip())


async def _assign(run: Run, name: str, owner: str | None) -> Call:
    state = run.state
    call = _open_call(state, name)
    if not call:
        return await _assign_task(run, find_task(state, name), _signature(owner))
    if call.id not in state.calls.places:
        _refuse_own_work(run.goal, call, owner)
        await _place(run, call, _signature(owner), _unused_folder(run, call))
    elif not owner or call.owner != _signature(owner):
        fix = f"Hand it in with `goalward task submit {name}`, or free it with `goalward task release {name}`."
        raise UserError(
            f"{call.owner} has taken {name}; its workspace is {state.calls.places[call.id].workspace}.", fix
        )
    return call


async def _assign_task(run: Run, task: str, owner: str) -> Call:
    """Start a build. A person's earlier workspace is written over only once its files are saved as the task's work."""
    earlier = _workspace_with_latest_work(run, task)
    if earlier:  # it may have been edited since it was last handed in
        retaken = Reply(failure=Failure("interrupted", "it was retaken"))
        await _finish(run, _resume_in(run, earlier, task, owner), retaken)
    call = _start_build(run, task, owner)
    await _place(run, call, owner, Path(earlier.path) if earlier else _unused_folder(run, call))
    return call


async def hand_in(run: Run, name: str, reply: Reply) -> Call:
    """End a call that was taken. Work that was refused can be handed in again without being taken again."""
    with _one_taker_at_a_time(run.goal):
        call = _open_call(run.state, name) or _resume_refused(run, name)
        if call.id not in run.state.calls.places:
            raise UserError(f"{name} is not taken.", f"Take it first: goalward task take {name}")
        if call.role != "build" and not (reply.failure or reply.text.strip()):
            fix = f"Give the JSON object that its prompt asks for: goalward task submit {name} --reply '{{...}}'"
            raise UserError(f"The {call.role} call {name} needs a reply.", fix)
        await _finish(run, call, replace(reply, text=run.mask.text(reply.text)))
    return call


def _resume_refused(run: Run, name: str) -> Call:
    state = run.state
    if re.match(CALL_ID, name) and name not in state.tasks:
        raise UserError(f"The call {name} has ended.", "`goalward task take` gives the next.")
    task = find_task(state, name)
    workspace = _workspace_with_latest_work(run, task)
    if not workspace or not state.tasks[task].refusal:
        cause = f"{task} is not taken; it is {task_state(state, task)}."
        raise UserError(cause, f"Take it first: goalward task take {task}")
    return _resume_in(run, workspace, task, _signature(None))


@contextmanager
def _one_taker_at_a_time(goal: Goal) -> Iterator[None]:
    """So a call that has an owner and no workspace was left by a taker who died."""
    with locks.locked(goal.folder / "taking.lock"):
        goal.refresh()
        yield


def _open_call(state: State, name: str) -> Call | None:
    """The call that is left to a person and has this id, or builds this task."""
    for call in calls_by_hand(state):
        if name.casefold() in (call.id.casefold(), name_to_take(call).casefold()):
            return call
    return None


def _signature(owner: str | None) -> str:
    """The owner as the proof names them, who must never be taken for an agent that goalward itself called."""
    with suppress(KeyError, OSError):  # a user id that has no name
        owner = owner or getpass.getuser()
    return f"{owner or 'the user'} (host)"


def _refuse_own_work(goal: Goal, call: Call, owner: str | None) -> None:
    if not _is_own_work(goal, call, owner):
        return
    who = (
        f"{owner} has built some of this work"
        if owner
        else "This was built from a conversation, and no --owner says who you are"
    )
    fix = (
        f"Have a subagent or a person who took no part run: goalward task take {call.id} --owner THEIR-NAME\n"
        "  If there is none, ask the user for an agent: goalward run --agent NAME"
    )
    raise UserError(f"{who}. Nobody may {call.role} their own work.", fix)


def _is_own_work(goal: Goal, call: Call, owner: str | None) -> bool:
    """Whether the owner would review or judge work of their own. One who gives no name could be any builder."""
    if call.role not in ("review", "judge") or call.purpose == "critique":
        return False
    builders = _builders_by_hand(goal, "" if call.closes else call.task)
    if not owner:
        return bool(builders)
    return _signature(owner).casefold() in builders


def _builders_by_hand(goal: Goal, task: str) -> set[str]:
    """Everybody who ever took this task or, with no task, any task."""
    builds = set()
    builders = set()
    for *_, event in goal.journal.read():
        if isinstance(event, on.CallStarted) and event.call.role == "build" and task in ("", event.call.task):
            builds.add(event.call.id)
        elif isinstance(event, on.CallTaken) and event.call in builds:
            builders.add(event.owner.casefold())
    return builders


def _start_build(run: Run, task: str, owner: str) -> Call:
    state = run.state

    def events() -> Iterator[on.Event]:
        phase = state.tasks[task].phase
        call = build_call(state, task, PERSON) if phase in FREE else None
        if not call:
            cause = f"{task} cannot be taken: it {_why_not_free(state, task)}."
            raise UserError(cause, "`goalward task take` picks one that can.")
        if phase != "pending":
            yield on.Steered(task)
        yield on.CallStarted(replace(call, owner=owner))

    run.goal.record_all(events)  # in one transaction, or a coordinator could give the task to an agent too
    return state.calls.open[state.tasks[task].call]


def _why_not_free(state: State, task: str) -> str:
    if state.tasks[task].phase != "pending":
        return f"is {task_state(state, task)}"
    needs = [need for need in state.specs[task].after if need in state.unfinished]
    if needs:
        return f"needs {', '.join(needs[:5])}"
    return "waits for a task with the same files"


def _resume_in(run: Run, workspace: Workspace, task: str, owner: str) -> Call:
    """Start a build in a workspace as it is."""
    call = _start_build(run, task, owner)
    run.record(on.CallPlaced(call.id, str(workspace.path), workspace.commit))
    return call


async def _place(run: Run, call: Call, owner: str, folder: Path) -> None:
    """Make a call's workspace in the folder, write its prompt, and record its owner."""
    goal = run.goal
    start = await build_attempt.start_of(run, call)
    workspace = await run.local.pool.fresh(folder, start.base, start.tree)
    mark_origin(goal.repo, goal.name)
    surroundings = await briefing.surroundings(run, call, start.conflicts)
    briefing.write_prompt(run, call, briefing.brief(run, call, surroundings))
    placed = on.CallPlaced(call.id, str(workspace.path), start.base, conflicts=start.conflicts)
    goal.tell(on.CallTaken(call.id, owner), placed)


def _unused_folder(run: Run, call: Call) -> Path:
    """For a builder, a folder that does not exist yet. For a reader, one that no open call has."""
    if call.role == "build":
        return _task_folder(run, call.task, call.id)
    in_use = {Path(place.workspace) for place in run.state.calls.places.values()}
    folders = (run.goal.pool_folder / f"reading-{number}" for number in count(1))
    return next(folder for folder in folders if folder not in in_use)


def _task_folder(run: Run, task: str, call: str) -> Path:
    first = run.goal.pool_folder / f"taken-{digest(task)[:8]}"
    if first.exists():  # it may hold edits that were made while an agent had the task
        return first.with_name(f"{first.name}-{digest(call)[:4]}")
    return first


def _workspace_with_latest_work(run: Run, task: str) -> Workspace | None:
    """The workspace of a free task, if the latest work on it was done there and not by an agent."""
    progress = run.state.tasks[task]
    if not is_person(progress.agent) or not progress.work or progress.phase not in FREE:
        return None
    for *_, event in run.goal.journal.read():
        if isinstance(event, on.CallPlaced) and event.call == progress.call and os.path.isdir(event.workspace):
            return run.local.pool.adopt(event.workspace, event.base)
    return None


async def _finish(run: Run, call: Call, reply: Reply) -> None:
    """End a call. With a failure for its reply, a builder's files are kept and not judged."""
    placed = run.state.calls.places[call.id]
    snapshot = None
    if call.role == "build" and os.path.isdir(placed.workspace):
        snapshot = await run.local.pool.adopt(placed.workspace, placed.base).snapshot()
    elif call.role == "build" and not reply.failure:
        raise UserError(f"The workspace {placed.workspace} is gone.", f"Free it: goalward task release {call.task}")
    job_folder = run.goal.job_folder(call.id)
    job_folder.mkdir(0o700, parents=True, exist_ok=True)
    (job_folder / "stdout").write_text(reply.text, encoding="utf-8")
    if reply.failure:
        run.record(on.CallReleased(call.id))
    start = build_attempt.Start(placed.base, call.tree, placed.conflicts)
    await agent_call.finish(run, call, start, CallReport(reply, snapshot))
    run.goal.tell()
