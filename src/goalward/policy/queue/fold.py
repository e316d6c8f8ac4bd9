"""How candidates enter the landing queue, pass its gates, and leave it."""

from msgspec.structs import replace

from goalward.policy import events as on
from goalward.policy.checks.state import Forecasts
from goalward.policy.queue.state import Entry
from goalward.policy.records import Remarks
from goalward.policy.state import State
from goalward.policy.tasks.state import Phase


def queued(state: State, event: on.Queued) -> None:
    for task in event.tasks:
        state.queue.entries.append(Entry(task))
        state.move(task, "queued")


def stacked(state: State, event: on.Stacked) -> None:
    """Give the first unstacked candidate its commit, unless the queue has changed since that was made."""
    onto = state.branch.tip
    for entry in state.queue.entries:
        if entry.commit:
            onto = entry.top
            continue
        if entry.task == event.task and onto == event.onto and state.work_of(entry.task).commit == event.work:
            entry.onto = onto
            entry.commit = event.commit
            entry.tree = event.tree
            entry.is_empty = event.is_empty
        return


def gate_opened(state: State, event: on.GateOpened) -> None:
    tasks = set(event.tasks)
    batch = [entry for entry in state.queue.entries if entry.task in tasks]
    for entry in batch:
        entry.gate = batch[-1].commit


def gate_doubted(state: State, event: on.GateDoubted) -> None:
    for entry in state.queue.at_gate(event.commit):
        entry.doubted = True


def gate_passed(state: State, event: on.GatePassed) -> None:
    if event.forecasts and (batch := state.queue.at_gate(event.commit)):
        state.checks.forecasts[batch[-1].tree] = Forecasts(state.tree_beneath(batch[0]), event.forecasts)
    for entry in state.queue.at_gate(event.commit):
        entry.passed = True
        entry.doubted = False
        entry.forecasts = event.forecasts
        entry.forecast_at = state.run.elapsed
        state.queue.green = event.green
        state.tasks[entry.task].remarks = event.remarks.get(entry.task, Remarks())


def gate_split(state: State, event: on.GateSplit) -> None:
    batch = state.queue.at_gate(event.commit)
    for entry in batch:
        entry.forget_gate()
        entry.batch_limit = (len(batch) + 1) // 2


def gate_forecast(state: State, event: on.GateForecast) -> None:
    for entry in state.queue.at_gate(event.commit):
        entry.forecasts = event.forecasts
        entry.forecast_at = state.run.elapsed


def gate_widened(state: State, event: on.GateWidened) -> None:
    for entry in state.queue.at_gate(event.commit):
        entry.is_widened = True
        entry.doubted = False
        entry.forecasts = {}
        entry.ends_sweep = False


def sweep_opened(state: State, event: on.SweepOpened) -> None:
    for entry in state.queue.entries:
        entry.ends_sweep = entry.commit == event.commit


def swept(state: State, event: on.Swept) -> None:
    """Make the candidates one batch that has passed, or else send them back to gates that run everything."""
    batch = state.queue.in_sweep()
    if not batch or batch[-1].commit != event.commit:
        return
    for entry in batch:
        if event.holds:
            entry.gate = event.commit
            entry.forecasts = {}
            entry.ends_sweep = False
        else:
            entry.forget_gate()
            entry.is_widened = True
            entry.batch_limit = (len(batch) + 1) // 2
    last = state.tasks[batch[-1].task]
    last.remarks = replace(last.remarks, flaky=last.remarks.flaky + event.flaky)


def faulted(state: State, event: on.Faulted) -> None:
    progress = state.tasks.get(event.task)
    if not progress or progress.phase != "queued" or state.work_of(event.task).commit != event.work:
        return
    withdraw(state, event.task, "held")
    progress.fault = (event.onto, event.refusal)
    if all(state.queue.recent):  # one fault accounts for the batches that were halved, so the rest may share a gate
        state.queue.entries = [entry if entry.commit else Entry(entry.task) for entry in state.queue.entries]


def withdraw(state: State, task: str, phase: Phase) -> None:
    """Take a task out of whatever it is in. Its group, and candidates that need it or were built on it, leave too."""
    state.tasks[task].fault = None
    if phase != "held":
        state.calls.unwanted.update(call.id for call in state.calls.open.values() if call.task == task)
    entries = state.queue.entries
    leaving = _leaving_with(state, task)
    for follower in leaving.difference(state.index.group(task), [task]):
        _doubt_reviews(state, follower)
    positions = [position for position, entry in enumerate(entries) if entry.task in leaving]
    if positions:
        unstack(state, positions[0])
    for position in positions:
        state.move(entries[position].task, "held")
    state.queue.entries = [entry for entry in entries if entry.task not in leaving]
    state.move(task, phase)


def _doubt_reviews(state: State, task: str) -> None:
    """Have a candidate read again before it is blamed. Its reviewer saw it on work that is now going back."""
    if not state.rules.reviews_every_change:
        return
    progress = state.tasks[task]
    progress.outdated_reviews = tuple(sorted(call.id for call in state.calls.open.values() if task in call.tasks))
    if progress.reviewed == state.work_of(task).commit and state.open_findings(progress.findings):
        progress.reviewed = ""


def _leaving_with(state: State, task: str) -> set[str]:
    leaving = {task, *state.index.group(task)}
    for entry in state.queue.entries:
        inputs = (*state.index.tasks[entry.task].after, *state.tasks[entry.task].upon)
        if entry.task not in leaving and not leaving.isdisjoint(inputs):
            leaving.update(state.index.group(entry.task))
    return leaving


def unstack(state: State, first: int) -> None:
    """Void the commits of the queue from this position on, and every gate that has seen one of them."""
    voided = state.queue.entries[first:]
    if not voided:
        return
    for entry in state.queue.at_gate(voided[0].gate) + voided:
        entry.forget_gate()
    for entry in voided:
        entry.is_widened = False
        entry.onto = ""
        entry.commit = ""
        entry.tree = ""
        entry.is_empty = False
