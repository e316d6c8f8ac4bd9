"""Which task a builder starts next, and on what."""

from collections.abc import Iterator

from goalward.plan.model import Task
from goalward.plan.paths import matches, overlap
from goalward.policy.events import CallStarted
from goalward.policy.records import HOST, Call, Choice
from goalward.policy.routing import call_id, choices, choose, choose_builder
from goalward.policy.state import Entry, State

QUEUE_LIMIT = 200  # past this, builders would only pile up work that conflicts


def start_builds(state: State, now: float) -> Iterator[CallStarted]:
    """Fill the free builders, the longest remaining chain first."""
    free = state.rules.jobs - sum(c.purpose == "build" and c.choice.agent != HOST for c in state.calls.values())
    index, position = state.index, 0
    if free <= 0 or not index.frontier or len(state.queue) >= QUEUE_LIMIT:
        return
    # Where thousands of tasks wait for one file, this spares comparing each of them with everything under way.
    busy = [call.task for call in _builds(state)] + [e.task for e in state.queue if not _worth_building_on(state, e)]
    taken = {pattern for task in busy for pattern in index.tasks[task].files}
    builders = tuple(choice for choice in choices(state, "build") if choice.agent != HOST)
    while free and (index.has_named_agents or choose(state, builders, now)):
        for at in range(position, len(index.frontier)):
            task = index.tasks[index.frontier[at][2]]
            if taken.isdisjoint(task.files) and (call := _start(state, task.id, now)):
                break
            if state.queue and not state.queue[-1].commit:
                return  # it may be able to start in a moment, so a lesser task must not take its builder
        else:
            return
        yield CallStarted(call)  # which takes it off the frontier
        taken.update(task.files)
        position, free = at, free - 1


def _start(state: State, task: str, now: float) -> Call | None:
    choice = None if by_hand(state, task) else choose_builder(state, task, now)
    return build_call(state, task, choice) if choice else None


def by_hand(state: State, task: str) -> bool:
    """Whether the task is left to a person or a host."""
    return state.specs[task].mode == "direct" or all(c.agent == HOST for c in choices(state, "build", task))


def build_call(state: State, name: str, choice: Choice) -> Call | None:
    """The call that would build this task, or None while it has to wait."""
    task = state.index.tasks[name]
    if any(_clash(task, state.index.tasks[call.task]) for call in _builds(state)):
        return None
    if any(_would_conflict_again(state, name, call.task) for call in _builds(state)):
        return None
    mates = _mates_beneath(state, name)
    needs = {need for member in (name, *mates) for need in state.index.tasks[member].after if need in state.unfinished}
    needs.difference_update(mates)
    ahead = [entry for entry in state.queue if entry.task in needs or _writes_into(state, entry, task)]
    if not needs <= {entry.task for entry in ahead}:
        return None
    if ahead and (group := state.specs[ahead[-1].task].group):  # between a group's tasks the build may be broken
        ahead += [entry for entry in state.queue if state.specs[entry.task].group == group][-1:]
    if not all(_worth_building_on(state, entry) for entry in ahead):
        return None
    commit, tree = (ahead[-1].commit, ahead[-1].tree) if ahead else (state.tip, state.tree)
    session = state.tasks[name].session
    return Call(
        call_id(state, "build", name),
        "build",
        "build",
        choice,
        commit,
        tree,
        name,
        upon=(*dict.fromkeys(entry.task for entry in ahead), *mates),
        session=session.id if session and session.agent == choice.agent else "",
    )


def _mates_beneath(state: State, name: str) -> list[str]:
    """The work of its group that a task is built on. Work whose own input is to be built again is left out."""
    group, mates = state.index.group(name), list[str]()
    built = [mate for mate in group if mate in state.held and not state.tasks[mate].fault]
    order = state.index.landing_order([*built, name])
    for mate in order[: order.index(name)]:
        if all(need in mates for need in state.index.tasks[mate].after if need in group):
            mates.append(mate)
    return mates


def takeable(state: State) -> Iterator[str]:
    """Tasks that wait for a person or a host, and could be started now."""
    for *_, task in state.index.frontier if state.plan else ():
        if by_hand(state, task) and build_call(state, task, Choice(HOST)):
            yield task


def _builds(state: State) -> Iterator[Call]:
    return (call for call in state.calls.values() if call.purpose == "build" and call.task in state.specs)


def _clash(one: Task, other: Task) -> bool:
    # Builders run their own checks, so two whose checks are exclusive would meet on the same port or database.
    exclusive = one.check and other.check and one.check.exclusive and other.check.exclusive
    return one.id == other.id or bool(exclusive) or overlap(one.files, other.files)


def _writes_into(state: State, entry: Entry, task: Task) -> bool:
    if overlap(task.files, state.specs[entry.task].files) or _would_conflict_again(state, task.id, entry.task):
        return True
    return any(matches(path, task.files) for path in state.work_of(entry.task).paths)


def _would_conflict_again(state: State, task: str, other: str) -> bool:
    """After a conflict, what a task wrote counts as listed. Otherwise only one of each round of retries could land."""
    refusal, theirs = state.tasks[task].refusal, state.tasks[other].work
    if not (refusal and refusal.kind == "conflict" and theirs):
        return False
    return not set(theirs.paths).isdisjoint(state.work_of(task).paths)


def _worth_building_on(state: State, entry: Entry) -> bool:
    """Starting on an unchecked candidate bets an agent call on it. Stop betting when candidates keep failing."""
    promising = state.work_of(entry.task).paths and not state.tasks[entry.task].failures
    return entry.passed or bool(entry.commit and promising and not entry.doubted and state.recent.count(False) < 3)
