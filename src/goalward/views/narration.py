"""Each event that a person would want to hear of, in one line."""

from collections.abc import Iterable, Iterator

from goalward.policy import events as on
from goalward.policy.branch.fold import is_our_merge
from goalward.policy.calls import health
from goalward.policy.calls.by_hand import is_by_hand
from goalward.policy.checks.state import check_key
from goalward.policy.records import Call, Failure, Finding, Refusal
from goalward.policy.redaction import redacted, redacted_proof
from goalward.policy.reviews.lenses import CLOSING, lens_of
from goalward.policy.state import State
from goalward.text import count
from goalward.views.style import brief, clock, listed, on_node, quoted

DOING = {
    "build": "building",
    "draft": "planning",
    "area": "planning an area",
    "critique": "reviewing the plan",
    "revise": "revising the plan",
    "change": "planning the change",
    "fill": "filling in the plan",
    "progress": "replanning",
    "rescue": "replanning",
    "unmet": "replanning",
    "task": "reviewing",
    "milestone": "reviewing a milestone",
    "final": "final review",
    "examples": "reviewing hidden examples",
    "judge": "judging",
}


def doing(call: Call) -> str:
    """What a call is for, such as "building" or "planning an area (storage)"."""
    if lens_of(call) == CLOSING:
        return "closing review"
    words = DOING.get(call.purpose, call.purpose)
    if call.purpose in ("area", "final"):
        return f"{words} ({brief(call.subject, 40)})"
    return words


def subject(call: Call) -> str:
    """What a call is for, with its task, such as "reviewing T2"."""
    if call.closes:
        return f"{doing(call)} of {listed(call.tasks)} and the whole goal"
    return f"{doing(call)} {listed(call.tasks)}".rstrip()


def titled(state: State, task: str) -> str:
    """A task's id, followed by its title if the plan has the task."""
    if task not in state.specs:
        return task
    return f"{task} {brief(state.specs[task].title, 72)}"


def _attempt(state: State, task: str, number: int) -> str:
    allowed = 1 if state.specs[task].mode == "one-shot" else state.rules.attempts
    return f"attempt {number} of {state.tasks[task].forgiven + allowed}"


def cost_of(state: State, task: str, refusal: Refusal | None) -> str:
    """Says which attempt a refusal used up, if any."""
    failures = state.tasks[task].failures
    if not failures or (refusal and _is_free(state, task, refusal)):
        return "costs no attempt"
    return _attempt(state, task, failures)


def _is_free(state: State, task: str, refusal: Refusal) -> bool:
    if refusal.kind == "objection":
        return state.tasks[task].objected == 1
    return refusal.kind == "conflict" or refusal.awaits_others


def in_reserve(state: State, agent: str) -> str:
    """Says that an agent rests for the sake of `--reserve`."""
    until = clock(state.calls.health[agent].reserved_until)
    return f"‖ {agent} rests until {until}, to leave you {state.flags.reserve:g}% of its subscription"


def located(finding: Finding) -> str:
    """A finding's title, with its file and line where they are known."""
    title = brief(finding.title, 200)
    if not finding.file:
        return title
    place = finding.file
    if finding.line:
        place += f":{finding.line}"
    return f"{title} ({brief(place)})"


def _plan_lines(state: State, event: on.Event) -> Iterator[str]:
    """Tells of changes to the plan, and of its review."""
    match event:
        case on.Critiqued(findings) if findings:
            yield f"! the plan's reviewer has {count(len(findings), 'finding')}"
        case on.GuessDropped(criterion):
            yield f"· {criterion.id} is left out: it was a guess, and it fails before any work ({criterion.title})"
        case on.Extended(tasks, replaces, fixes):
            why = ""
            if replaces:
                why = f" in place of {replaces}"
            elif fixes:
                why = f" to fix {fixes}"
            yield f"+ added{why}: {listed([titled(state, task.id) for task in tasks], 3)}"
        case on.RevisionAsked(text):
            yield f"· a change is asked for: {brief(text, 200)}"
        case on.RevisionWithdrawn():
            yield "- the change is withdrawn"
        case on.Replanned(added=added, questions=questions):
            if not added:
                yield "· the planner has nothing to add"
            for question in questions:
                answer = f'goalward answer {question.id} "..."'
                yield f"? the planner asks, without waiting:\n{quoted(question.line[2:])}\n  Answer:  {answer}"


def _review_lines(event: on.Event) -> Iterator[str]:
    """Tells what reviewers and the judge said."""
    match event:
        case on.Reviewed(call, ()) if call.closes or not call.tasks:
            yield f"✓ {doing(call)}: no findings"
        case on.Reviewed(call, findings):
            for finding in findings:
                yield f"! {finding.task or call.task or 'review'}: {finding.severity}: {located(finding)}"
        case on.ExamplesReviewed(call, struck):
            for name in call.subject.split():
                ruling = "wrong, so it is struck" if name.casefold() in map(str.casefold, struck) else "right"
                yield f"! the hidden example {name} fails, and the reviewer finds the example {ruling}"
        case on.Judged(decision="complete", reason=reason):
            yield f"≈ the judge finds the goal met: {brief(reason, 400)}"
        case on.Judged(decision=decision, reason=reason):
            verdict = "ends the run" if decision == "abort" else "asks for more work"
            yield f"! the judge {verdict}: {brief(reason, 400)}"


def _user_lines(state: State, event: on.Event) -> Iterator[str]:
    """Tells what came of the user's requests."""
    match event:
        case on.Claimed(task, holds) if holds:
            yield f"✓ {titled(state, task)}: the plan marks it as done, so it is not built"
        case on.Claimed(task):
            yield f"! {titled(state, task)}: the plan marks it as done, but it is not, so it will be built"
        case on.Steered(task, text) if text:
            yield f"· {task} is told: {brief(text, 200)}"
        case on.Steered(task):
            yield f"· {task} is tried again"
        case on.Cancelled(task, reason):
            yield f"- {titled(state, task)}: {brief(reason)}"
        case on.ExampleStruck(example, reason):
            yield f"- {example} is struck: {brief(reason, 200)}"
        case on.Waived(finding, reason):
            yield f"- {finding} is waived: {brief(reason, 200)}"


def _run_lines(state: State, event: on.Event) -> Iterator[str]:
    """Tells what happened to the run as a whole."""
    match event:
        case on.Moved(commit) if is_our_merge(state, event):
            yield f"✓ {state.branch.name} has the base merged in, at {commit[:7]}"
        case on.Moved(commit) if commit != state.branch.base:
            yield f"! {state.branch.name} was moved to {commit[:7]} outside goalward"
        case on.Noted("fleet" | "hook" | "sandbox", text) | on.ToolRefused(_, text):
            yield f"! {brief(text, 400)}"
        case on.Noted("set-up", text):
            yield f"· {brief(text, 400)}"
        case on.Paused():
            yield "‖ paused: nothing new is started"
        case on.Stopped(lack=lack) if lack:
            yield f"! {brief(lack.summary, 400)}"
        case on.Stopped(reason) | on.Obstructed(reason) if reason:
            yield f"! {brief(reason, 400)}"


class Narrator:
    """Puts events into words. Give it each event just after the state has taken that event in."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._calls = dict(state.calls.open)
        self._told: set[str] = set()
        self._stopped = state.run.stopped

    def lines(self, event: on.Event) -> Iterator[str]:
        """The lines to show for an event. Most events have none."""
        yield from self._call_lines(event)
        yield from self._gate_lines(event)
        yield from _plan_lines(self.state, event)
        yield from _review_lines(event)
        yield from _user_lines(self.state, event)
        is_repeated_stop = isinstance(event, on.Stopped) and event.reason == self._stopped
        self._stopped = self.state.run.stopped
        if not is_repeated_stop:  # `stop` keeps asking until the run has ended
            yield from _run_lines(self.state, event)

    def _call_lines(self, event: on.Event) -> Iterator[str]:
        match event:
            case on.CallStarted(call):
                self._calls[call.id] = call
                yield self._started(call)
            case on.CallPlaced(call=name, node=node) if node and name in self._calls:
                yield f"▶ {subject(self._calls[name])}{on_node(node)}"
            case on.UseReported(agent) if self.state.calls.health[agent].reserved_until:
                yield from self._once(in_reserve(self.state, agent), "")
            case on.CallEnded() if event.call in self._calls:
                yield from self._ended(self._calls.pop(event.call), event)

    def _gate_lines(self, event: on.Event) -> Iterator[str]:
        state = self.state
        match event:
            case on.Landed(commits, unchanged=unchanged):
                total = len(state.tasks)
                before = total - len(state.unfinished) - len(commits)
                for number, (task, commit) in enumerate(commits.items(), before + 1):
                    how = "with no change" if task in unchanged else f"as {commit[:7]}"
                    yield f"✓ {titled(state, task)}: landed {how} ({number}/{total})"
            case on.Refused(task, refusal, is_early):
                cost = "costs no attempt" if is_early else cost_of(state, task, refusal)
                yield f"✗ {titled(state, task)}: {brief(refusal.reason, 400)} ({cost})"
            case on.GatePassed(commit, by_task):
                for entry in state.queue.at_gate(commit):
                    if entry.forecasts:
                        yield f"· {titled(state, entry.task)}: its related tests pass; it lands after the whole suite"
                for remarks in by_task.values():
                    yield from self._flaky(remarks.flaky)
            case on.SweepOpened():
                yield f"▶ running the whole suite for {count(len(state.queue.in_sweep()), 'task')}"
            case on.Swept(holds=False):
                yield "· the whole suite did not go as the related tests suggested, so those tasks are checked again"
            case on.Swept(flaky=flaky):
                yield from self._flaky(flaky)
            case on.Proved():
                yield from self._proved(event)

    def _started(self, call: Call) -> str:
        who = "left to you" if is_by_hand(call) else health.name_of(health.model_key(call.choice))
        if call.purpose != "build":
            return f"▶ {subject(call)} ({who})"
        number = self.state.tasks[call.task].attempts
        if number > 1:
            who += f", {_attempt(self.state, call.task, number)}"
        return f"▶ {titled(self.state, call.task)} ({who})"

    def _ended(self, call: Call, event: on.CallEnded) -> Iterator[str]:
        agent = call.choice.agent
        failure = event.failure
        if event.question:
            answer = f'goalward answer {call.task} "..."'
            yield f"? {titled(self.state, call.task)} asks:\n{quoted(event.question)}\n  Answer:  {answer}"
        elif event.unusable:
            yield f"! {agent} gave no usable reply: {brief(event.unusable, 300)}\n  See it:  goalward log {call.id}"
        elif failure and failure.kind != "interrupted":
            yield from self._failed(call, failure)

    def _failed(self, call: Call, failure: Failure) -> Iterator[str]:
        key = health.key_for(call.choice, failure)
        name = health.name_of(key)
        known = self.state.calls.health.get(key, health.WELL)
        if failure.kind in ("limit", "quota", "outage") and known.reserved_until > known.until:
            yield from self._once(in_reserve(self.state, key), "")
        elif failure.kind in ("limit", "quota", "outage"):
            yield from self._once(f"‖ {name} rests until {clock(known.until)}", failure.message)
        elif failure.kind == "login" and known.logged_out:
            yield from self._once(f"! {name} is not logged in", failure.message)
        elif failure.kind == "login":
            yield from self._once(f"‖ {name}'s login was refused, and will be tried once more", failure.message)
        elif health.is_false_start(failure) and health.is_taken_out(self.state, call.choice):
            yield from self._once(f"! {name} cannot work, and is left out of this run", failure.message)
        else:
            yield f"! {call.task or doing(call)}: {name} failed ({failure.kind}): {brief(failure.message, 300)}"

    def _proved(self, event: on.Proved) -> Iterator[str]:
        event = redacted_proof(self.state, event)
        for criterion in redacted(self.state).criteria:
            if not criterion.check:
                continue
            result = event.results.get(check_key(criterion.check))
            if not result or result.outcome.passed:
                continue
            why = brief(result.outcome.reason, 300)
            if event.stage != "base":
                yield f"✗ {criterion.id} {brief(criterion.title, 72)}: {why}"
            elif not self.state.pull.link:  # in a pull request's round, it would read as if that had broken it
                yield from self._once(f"· {criterion.id} fails at the start", why)
        for result in event.results.values():
            yield from self._flaky(result.outcome.flaky)
        for finding in event.findings:
            yield f"! {finding.severity}: {located(finding)}"

    def _flaky(self, tests: Iterable[str]) -> Iterator[str]:
        for test in tests:
            yield from self._once(f"! {brief(test, 200)} is flaky", "it failed, then passed on the same tree")

    def _once(self, news: str, detail: str) -> Iterator[str]:
        """Yields a line unless the same news has been told before."""
        if news not in self._told:
            self._told.add(news)
            yield f"{news}: {brief(detail, 300)}" if detail else news
