"""The life of a call that is left to a person: it gets an owner and a workspace, and ends when they hand it back."""

import fcntl
import getpass
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.call import Reply
from goalward.commands.control import find_task
from goalward.engine import building, calls, landing
from goalward.engine.context import Run
from goalward.engine.machine import CallReport
from goalward.errors import UserError
from goalward.policy import events as on
from goalward.policy.records import HOST, Call, Choice, Failure
from goalward.policy.schedule import build_call, takeable
from goalward.policy.state import State
from goalward.policy.status import task_state
from goalward.policy.verdict import task_reason
from goalward.system.goals import ORIGIN, Goal, digest
from goalward.system.workspace import Workspace

FREE = ("pending", "failed", "blocked")


class Handout(Struct, frozen=True):
    id: str  # what to submit
    role: str
    workspace: str
    prompt: str


def next_free(goal: Goal, owner: str | None) -> str | None:
    """A call that this owner may not take comes last, so that asking for it tells them why."""
    state = goal.state
    left = [call for call in state.calls.values() if call.choice.agent == HOST and call.id not in state.places]
    allowed = (call.id for call in left if not _is_own_work(goal, call, owner))
    ready = (task for *_, task in state.index.frontier if build_call(state, task, Choice(HOST)))
    tasks = chain(takeable(state), ready) if state.plan else ()
    return next(chain(allowed, tasks, (call.id for call in left)), None)


async def take(run: Run, name: str | None, owner: str | None) -> Handout:
    goal, state = run.goal, run.state
    with goal.locked(patience=0.05) as held:
        if held and state.plan:
            await landing.follow_branch(run)
    with _alone(goal):
        if not (name := name or next_free(goal, owner)):
            raise UserError("There is nothing to take now.", "`goalward status` says what comes next.", status=1)
        call = _open_call(state, name) or await _start_build(run, find_task(state, name), _signed(owner))
        if call.id not in state.places:
            _require_fresh_eyes(goal, call, owner)
            await _hand_out(run, call, _signed(owner))
        elif not (owner and call.owner == _signed(owner)):
            fix = f"Hand it in with `goalward task submit {name}`, or free it with `goalward task release {name}`."
            raise UserError(f"{call.owner} has taken {name}; its workspace is {state.places[call.id].workspace}.", fix)
        place = run.local.pool.adopt(state.places[call.id].workspace)
    problem = await run.local.prepare(place, call.id)
    prompt = (goal.job_folder(call.id) / "prompt.md").read_text(encoding="utf-8")
    return Handout(_name(call), call.role, str(place.path), f"{problem}\n\n{prompt}".lstrip())


async def give_back(run: Run, name: str, reply: Reply) -> Call:
    state = run.state
    with _alone(run.goal):
        if not (call := _open_call(state, name)):
            if re.match(r"\d{4,}-", name) and name not in state.tasks:
                raise UserError(f"The call {name} has ended.", "`goalward task take` gives the next.")
            task = find_task(state, name)
            if not (state.tasks[task].refusal and (left := _left_behind(run, task))):
                cause = f"{task} is not taken; it is {task_state(state, task)}."
                raise UserError(cause, f"Take it first: goalward task take {task}")
            call = _reopen(run, task, left, _signed(None))
        if call.id not in state.places:
            raise UserError(f"{name} is not taken.", f"Take it first: goalward task take {name}")
        if call.role != "build" and not (reply.failure or reply.text.strip()):
            fix = f"Give the JSON object that its prompt asks for: goalward task submit {name} --reply '{{...}}'"
            raise UserError(f"The {call.role} call {name} needs a reply.", fix)
        await _finish(run, call, replace(reply, text=run.mask.text(reply.text)))
    return call


@contextmanager
def _alone(goal: Goal) -> Iterator[None]:
    """One taker at a time, so a call that has an owner and no workspace was left by one who died."""
    with (goal.folder / "taking.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        goal.refresh()
        yield


def _open_call(state: State, name: str) -> Call | None:
    """The call left to a host that has this id, or builds this task."""
    ours = (call for call in state.calls.values() if call.choice.agent == HOST)
    return next((call for call in ours if name.casefold() in (call.id.casefold(), _name(call).casefold())), None)


def _name(call: Call) -> str:
    return call.task if call.role == "build" else call.id


def _signed(owner: str | None) -> str:
    """As the proof will name them: never to be taken for an agent that goalward itself called."""
    with suppress(KeyError, OSError):  # a user id that has no name
        owner = owner or getpass.getuser()
    return f"{owner or 'the user'} (host)"


def _is_own_work(goal: Goal, call: Call, owner: str | None) -> bool:
    """Whether they would review or judge what they have had a hand in. One who gives no name could be the builder."""
    if call.role not in ("review", "judge") or call.purpose == "critique":
        return False
    events = [event for *_, event in goal.journal.read() if isinstance(event, on.CallStarted | on.CallTaken)]
    started = (event.call for event in events if isinstance(event, on.CallStarted))
    builds = {each.id for each in started if each.role == "build" and call.task in ("", each.task)}
    builders = {event.owner.casefold() for event in events if isinstance(event, on.CallTaken) and event.call in builds}
    return _signed(owner).casefold() in builders if owner else bool(builders)


def _require_fresh_eyes(goal: Goal, call: Call, owner: str | None) -> None:
    if _is_own_work(goal, call, owner):
        who = f"{owner} has built some of this work" if owner else "A host built this, and no --owner is given"
        fix = (
            f"Have a subagent or a person who took no part run: goalward task take {call.id} --owner THEIR-NAME\n"
            "  If there is none, ask the user for an agent: goalward run --agent NAME"
        )
        raise UserError(f"{who}. Nobody may {call.role} their own.", fix)


async def _start_build(run: Run, task: str, owner: str) -> Call:
    if left := _left_behind(run, task):  # it may have been edited since it was last handed in
        await _finish(run, _reopen(run, task, left, owner), Reply(failure=Failure("interrupted", "it was retaken")))
    return _begin(run, task, owner)


def _begin(run: Run, task: str, owner: str) -> Call:
    state = run.state

    def events() -> Iterator[on.Event]:  # in one transaction, or a coordinator could give the task to an agent too
        phase = state.tasks[task].phase
        if phase not in FREE or not (call := build_call(state, task, Choice(HOST))):
            cause = f"{task} cannot be taken: it {_why_not_free(state, task)}."
            raise UserError(cause, "`goalward task take` picks one that can.")
        if phase != "pending":
            yield on.Steered(task)
        yield on.CallStarted(replace(call, owner=owner))

    run.goal.record_all(events)
    return state.calls[state.tasks[task].call]


def _why_not_free(state: State, task: str) -> str:
    if state.tasks[task].phase != "pending":
        return f"is {task_state(state, task)}"
    reason = task_reason(state, task)
    return reason if reason.startswith("needs ") else "waits for a task with the same files"


async def _hand_out(run: Run, call: Call, owner: str) -> None:
    goal, start = run.goal, await building.start_of(run, call)
    in_use = {Path(place.workspace).name for place in run.state.places.values()}
    reading = next(f"reading-{number}" for number in count(1) if f"reading-{number}" not in in_use)
    folder = _folder(run, call.task) if call.role == "build" else goal.pool_folder / reading
    place = await run.local.pool.fresh(folder, start.base, start.tree)
    (goal.pool_folder / ORIGIN).write_bytes(msgspec.json.encode((os.fsencode(goal.repo.root), goal.name)))
    calls.write_prompt(run, call, calls.brief(run, call, await calls.surroundings(run, call, start.conflicts)))
    placed = on.CallPlaced(call.id, str(place.path), start.base, conflicts=start.conflicts)
    goal.tell(on.CallTaken(call.id, owner), placed)


def _folder(run: Run, task: str) -> Path:
    return run.goal.pool_folder / f"taken-{digest(task)[:8]}"


def _left_behind(run: Run, task: str) -> Workspace | None:
    """The workspace of a free task, if the latest work on it was done there."""
    progress, folder = run.state.tasks[task], _folder(run, task)
    is_latest = progress.agent == HOST and progress.work and progress.phase in FREE
    return run.local.pool.adopt(folder) if is_latest and folder.exists() else None


def _reopen(run: Run, task: str, place: Workspace, owner: str) -> Call:
    call = _begin(run, task, owner)
    run.record(on.CallPlaced(call.id, str(place.path), place.commit))
    return call


async def _finish(run: Run, call: Call, reply: Reply) -> None:
    """End a call. With a failure for its reply, a builder's files are kept and not judged."""
    placed, folder = run.state.places[call.id], run.goal.job_folder(call.id)
    snapshot = None
    if call.role == "build" and os.path.isdir(placed.workspace):
        snapshot = await run.local.pool.adopt(placed.workspace).snapshot()
    elif call.role == "build" and not reply.failure:
        raise UserError(f"The workspace {placed.workspace} is gone.", f"Free it: goalward task release {call.task}")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / "stdout").write_text(reply.text, encoding="utf-8")
    if reply.failure:
        run.goal.record(on.CallReleased(call.id))
    await calls.finish(run, call, building.Start(placed.base, call.tree, placed.conflicts), CallReport(reply, snapshot))
    run.goal.tell()
