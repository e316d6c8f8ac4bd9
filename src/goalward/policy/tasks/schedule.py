"""Which task a builder starts next, and on what."""

from collections.abc import Iterator
from itertools import takewhile

from goalward.plan.model import Task
from goalward.plan.paths import matches, overlap
from goalward.policy.calls.by_hand import PERSON, agent_calls, agents_among
from goalward.policy.calls.routing import call_id, choices, choose, choose_builder
from goalward.policy.events import CallStarted
from goalward.policy.planning import revisions
from goalward.policy.queue.state import Entry
from goalward.policy.records import Call, Choice, Role
from goalward.policy.run.limits import most_builders
from goalward.policy.state import State

QUEUE_LIMIT = 200  # past this, builders would only pile up work that conflicts
REFUSALS_THAT_END_BETTING = 3  # among the last few candidates


def start_builds(state: State, now: float) -> Iterator[CallStarted]:
    """Fill the free builders, the longest remaining chain first."""
    index = state.index
    at_work = sum(call.purpose == "build" for call in agent_calls(state))
    free = most_builders(state) - at_work
    if free <= 0 or not index.frontier or len(state.queue.entries) >= QUEUE_LIMIT:
        return
    taken = _files_in_use(state)
    position = 0
    while free and position < len(index.frontier) and _any_builder_is_free(state, now):
        task = index.tasks[index.frontier[position][2]]
        call = _next_build(state, task.id, now) if taken.isdisjoint(task.files) else None
        if call:
            yield CallStarted(call)  # which takes it off the frontier, so the next task is at this position
            taken.update(task.files)
            free -= 1
        elif state.queue.entries and not state.queue.entries[-1].commit:
            return  # it may be able to start once that is stacked, so a lesser task must not take its builder
        else:
            position += 1


def _files_in_use(state: State) -> set[str]:
    """What the work under way lists. It spares comparing thousands of tasks that wait for one file with all of that."""
    busy = [call.task for call in _builds(state)]
    busy += [entry.task for entry in state.queue.entries if not _is_worth_building_on(state, entry)]
    return {pattern for task in busy for pattern in state.index.tasks[task].files}


def _any_builder_is_free(state: State, now: float) -> bool:
    builders = agents_among(choices(state, "build"))
    return state.index.has_named_agents or choose(state, builders, now) is not None


def _next_build(state: State, task: str, now: float) -> Call | None:
    if by_hand(state, task) or _would_meet_another_goal(state, task):
        return None
    choice = choose_builder(state, task, now)
    return build_call(state, task, choice) if choice else None


def _would_meet_another_goal(state: State, task: str) -> bool:
    """Whether the task's check is exclusive, like that of a task that another goal of the night is building."""
    check = state.index.tasks[task].check
    return bool(check and check.exclusive and state.run.share and state.run.share.exclusive_is_taken)


def builders_to_expect(state: State) -> int:
    """How many builders may soon be at work at once."""
    if not state.plan:
        return most_builders(state) if state.flags.yes else 0
    unbuilt = [task for task in state.unfinished if state.tasks[task].phase in ("pending", "running")]
    return min(most_builders(state), len(unbuilt))


def needs_agents(state: State) -> bool:
    """Whether a planner or a builder of goalward's own is about to be called for the first time."""
    role: Role = "build" if state.current.tasks else "plan"
    is_by_hand = state.rules.roles.get(role) and not agents_among(choices(state, role))
    return not is_by_hand and not state.calls.open


def by_hand(state: State, task: str) -> bool:
    """Whether the task is left to a person or a host."""
    if state.specs[task].mode == "direct":
        return True
    return not agents_among(choices(state, "build", task))


def build_call(state: State, name: str, choice: Choice) -> Call | None:
    """The call that would build this task, or None while it has to wait."""
    if revisions.holds_back(state, name):
        return None
    if any(_cannot_run_together(state, name, call.task) for call in _builds(state)):
        return None
    mates = mates_beneath(state, name)
    beneath = _candidates_beneath(state, name, mates)
    if beneath is None:
        return None
    session = state.tasks[name].session
    start = _starting_point(state, beneath)
    return Call(
        id=call_id(state, "build", name),
        role="build",
        purpose="build",
        choice=choice,
        commit=start.top if start else state.branch.tip,
        tree=start.tree if start else state.branch.tree,
        task=name,
        upon=(*dict.fromkeys(entry.task for entry in beneath), *mates),
        session=session.id if session and session.agent == choice.agent else "",
    )


def _starting_point(state: State, beneath: list[Entry]) -> Entry | None:
    """The candidate that a builder starts on, if not the tip. Work that waits for a sweep is as good as landed."""
    passed = takewhile(lambda entry: entry.passed, state.queue.entries)
    unswept = [entry for entry in passed if entry.forecasts]
    return max(beneath[-1:] + unswept[-1:], key=state.queue.entries.index, default=None)


def mates_beneath(state: State, name: str) -> list[str]:
    """The work of its group that a task is built on. Work whose own input is to be built again is left out."""
    group = state.index.group(name)
    built = [mate for mate in group if mate in state.held and not state.tasks[mate].fault]
    order = state.index.landing_order([*built, name])
    mates: list[str] = []
    for mate in order[: order.index(name)]:
        if all(need in mates for need in state.index.tasks[mate].after if need in group):
            mates.append(mate)
    return mates


def needs_beyond(state: State, members: list[str]) -> list[str]:
    """The other unfinished tasks that these tasks need."""
    needs = (need for member in members for need in state.index.tasks[member].after)
    return [need for need in needs if need in state.unfinished and need not in members]


def _candidates_beneath(state: State, name: str, mates: list[str]) -> list[Entry] | None:
    """The queued candidates that a task has to be built on, or None if one is missing or not to be trusted."""
    needs = set(needs_beyond(state, [name, *mates]))
    task = state.index.tasks[name]
    beneath = [entry for entry in state.queue.entries if entry.task in needs or _writes_into(state, entry, task)]
    if not needs <= {entry.task for entry in beneath}:
        return None
    if beneath:
        beneath += _end_of_group(state, beneath[-1])
    if not all(_is_worth_building_on(state, entry) for entry in beneath):
        return None
    return beneath


def _end_of_group(state: State, entry: Entry) -> list[Entry]:
    """The last queued candidate of this one's group, if it has one. Between a group's tasks the build may be broken."""
    group = state.specs[entry.task].group
    if not group:
        return []
    return [other for other in state.queue.entries if state.specs[other.task].group == group][-1:]


def takeable(state: State) -> Iterator[str]:
    """The tasks that wait for a person or a host, and could be started now."""
    if not state.plan:
        return
    for *_, task in state.index.frontier:
        if by_hand(state, task) and build_call(state, task, PERSON):
            yield task


def _builds(state: State) -> Iterator[Call]:
    return (call for call in state.calls.open.values() if call.purpose == "build" and call.task in state.specs)


def _cannot_run_together(state: State, name: str, other_name: str) -> bool:
    task = state.index.tasks[name]
    other = state.index.tasks[other_name]
    if name == other_name or overlap(task.files, other.files):
        return True
    # Builders run their own checks, so two whose checks are exclusive would meet on the same port or database.
    if all(each.check and each.check.exclusive for each in (task, other)):
        return True
    return _would_conflict_again(state, name, other_name)


def _writes_into(state: State, entry: Entry, task: Task) -> bool:
    """Whether a queued candidate touches the task's files."""
    if overlap(task.files, state.specs[entry.task].files) or _would_conflict_again(state, task.id, entry.task):
        return True
    return any(matches(path, task.files) for path in state.work_of(entry.task).paths)


def _would_conflict_again(state: State, task: str, other: str) -> bool:
    """Whether a task that met a conflict wrote the same files as the other.

    They then take turns, or only one of each round of retries could land.
    """
    refusal = state.tasks[task].refusal
    theirs = state.tasks[other].work
    if not refusal or refusal.kind != "conflict" or not theirs:
        return False
    return not set(theirs.paths).isdisjoint(state.work_of(task).paths)


def _is_worth_building_on(state: State, entry: Entry) -> bool:
    """Whether to bet an agent call on a candidate. Betting on unchecked ones ends when candidates keep failing."""
    if entry.passed:
        return True
    if not entry.commit or entry.doubted or state.queue.recent.count(False) >= REFUSALS_THAT_END_BETTING:
        return False
    return bool(state.work_of(entry.task).paths) and not state.tasks[entry.task].failures
