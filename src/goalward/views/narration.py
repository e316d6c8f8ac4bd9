"""Each event that a person would want to hear of, in one line."""

from collections.abc import Iterator

from goalward.policy import events as on
from goalward.policy.by_hand import is_by_hand
from goalward.policy.records import Call, Finding, Refusal
from goalward.policy.redaction import redacted, redacted_proof
from goalward.policy.state import State, check_key
from goalward.text import count
from goalward.views.style import brief, clock, listed, on_node, quoted

DOING = {
    "build": "building",
    "draft": "planning",
    "area": "planning an area",
    "critique": "reviewing the plan",
    "revise": "revising the plan",
    "progress": "replanning",
    "rescue": "replanning",
    "unmet": "replanning",
    "task": "reviewing",
    "milestone": "reviewing a milestone",
    "final": "final review",
    "judge": "judging",
}


def doing(call: Call) -> str:
    words = DOING.get(call.purpose, call.purpose)
    return f"{words} ({brief(call.subject, 40)})" if call.purpose in ("area", "final") else words


def subject(call: Call) -> str:
    return f"{doing(call)} {call.task}".rstrip()


def titled(state: State, task: str) -> str:
    return f"{task} {brief(state.specs[task].title, 72)}" if task in state.specs else task


def _attempt(state: State, task: str, number: int) -> str:
    allowed = 1 if state.specs[task].mode == "one-shot" else state.rules.attempts
    return f"attempt {number} of {state.tasks[task].forgiven + allowed}"


def cost_of(state: State, task: str, refusal: Refusal | None) -> str:
    failures = state.tasks[task].failures
    is_free = not failures or (refusal and refusal.kind in ("conflict", "unreviewed"))
    return "costs no attempt" if is_free else _attempt(state, task, failures)


def located(finding: Finding) -> str:
    place = finding.file + (f":{finding.line}" if finding.line else "")
    return brief(finding.title, 200) + (f" ({brief(place)})" if finding.file else "")


class Narrator:
    """Hears each event just after the state has taken it in."""

    def __init__(self, state: State) -> None:
        self.state, self._calls = state, dict(state.calls)
        self._told: set[str] = set()

    def lines(self, event: on.Event) -> Iterator[str]:
        state = self.state
        match event:
            case on.CallStarted(call):
                self._calls[call.id] = call
                yield self._started(call)
            case on.CallPlaced(call=name, node=node) if node and name in self._calls:
                yield f"▶ {subject(self._calls[name])}{on_node(node)}"
            case on.CallEnded() if event.call in self._calls:
                yield from self._ended(self._calls.pop(event.call), event)
            case on.Landed(commits):
                total = len(state.tasks)
                before = total - len(state.unfinished) - len(commits)
                for number, (task, commit) in enumerate(commits.items(), before + 1):
                    yield f"✓ {titled(state, task)}: landed as {commit[:7]} ({number}/{total})"
            case on.Refused(task, refusal):
                yield f"✗ {titled(state, task)}: {brief(refusal.reason, 400)} ({cost_of(state, task, refusal)})"
            case on.GatePassed(remarks=remarks):
                yield from self._flaky([test for said in remarks.values() for test in said.flaky])
            case on.Proved():
                yield from self._proved(event)
            case on.Reviewed(call, ()) if not call.task:
                yield f"✓ {doing(call)}: no findings"
            case on.Reviewed(call, findings):
                yield from (f"! {call.task or 'review'}: {found.severity}: {located(found)}" for found in findings)
            case on.Critiqued(findings) if findings:
                yield f"! the review of the plan has {count(len(findings), 'finding')}"
            case on.Extended(tasks, replaces, fixes):
                why = f" in place of {replaces}" if replaces else f" to fix {fixes}" if fixes else ""
                yield f"+ added{why}: {listed([titled(state, task.id) for task in tasks], 3)}"
            case on.Replanned(added=0):
                yield "· the planner has nothing to add"
            case on.Judged(decision=decision, reason=reason):
                yield f"{'≈' if decision == 'complete' else '!'} the judge says {decision}: {brief(reason, 400)}"
            case on.Claimed(task, holds):
                yield f"{'✓' if holds else '!'} {titled(state, task)}: marked as done{'' if holds else ', but is not'}"
            case on.Steered(task, text):
                yield f"· {task} is told: {brief(text, 200)}" if text else f"· {task} is tried again"
            case on.Cancelled(task, reason):
                yield f"- {titled(state, task)}: {brief(reason)}"
            case on.Waived(finding, reason):
                yield f"- {finding} is waived: {brief(reason, 200)}"
            case on.Moved(commit) if commit != state.base:
                yield f"! {state.branch} was moved to {commit[:7]} from outside"
            case on.Noted("fleet" | "hook" | "sandbox", text):
                yield f"! {brief(text, 400)}"
            case on.Noted("set-up", text):
                yield f"· {brief(text, 400)}"
            case on.Paused():
                yield "‖ paused: nothing new is started"
            case on.Stopped(reason) | on.Obstructed(reason) if reason:
                yield f"! {brief(reason, 400)}"

    def _started(self, call: Call) -> str:
        who = "left to you" if is_by_hand(call) else call.choice.agent
        if call.purpose != "build":
            return f"▶ {subject(call)} ({who})"
        number = self.state.tasks[call.task].attempts
        again = f", {_attempt(self.state, call.task, number)}" if number > 1 else ""
        return f"▶ {titled(self.state, call.task)} ({who}{again})"

    def _ended(self, call: Call, event: on.CallEnded) -> Iterator[str]:
        agent, failure = call.choice.agent, event.failure
        if event.question:
            answer = f'goalward answer {call.task} "..."'
            yield f"? {titled(self.state, call.task)} asks:\n{quoted(event.question)}\n  Answer:  {answer}"
        elif event.unusable:
            yield f"! {agent} gave no usable reply: {brief(event.unusable, 300)}\n  See it:  goalward log {call.id}"
        elif failure and failure.kind in ("limit", "quota"):
            yield from self._once(f"‖ {agent} rests until {clock(self.state.health[agent].until)}", failure.message)
        elif failure and failure.kind == "login":
            yield from self._once(f"! {agent} is not logged in", failure.message)
        elif failure and failure.kind != "interrupted":
            yield f"! {call.task or doing(call)}: {agent} failed ({failure.kind}): {brief(failure.message, 300)}"

    def _proved(self, event: on.Proved) -> Iterator[str]:
        event = redacted_proof(self.state, event)
        for criterion in redacted(self.state).criteria:
            if criterion.check and (result := event.results.get(check_key(criterion.check))):
                why = brief(result.outcome.reason, 300)
                if event.stage == "base" and not result.outcome.passed:
                    yield from self._once(f"· {criterion.id} fails at the start", why)
                elif not result.outcome.passed:
                    yield f"✗ {criterion.id} {brief(criterion.title, 72)}: {why}"
        yield from self._flaky([test for result in event.results.values() for test in result.outcome.flaky])
        yield from (f"! {finding.severity}: {located(finding)}" for finding in event.findings)

    def _flaky(self, tests: list[str]) -> Iterator[str]:
        for test in tests:
            yield from self._once(f"! {brief(test, 200)} is flaky", "it failed, then passed on the same tree")

    def _once(self, news: str, detail: str) -> Iterator[str]:
        if news not in self._told:
            self._told.add(news)
            yield f"{news}: {brief(detail, 300)}" if detail else news
