"""What a verdict rests on that no check has shown, and so deserves a person's look first."""

from collections.abc import Iterator

from msgspec import Struct

from goalward.plan.shell import OLD_FINDINGS, spares_old_findings
from goalward.policy.redaction import redacted
from goalward.policy.state import State
from goalward.policy.verdict import required_checks
from goalward.views.style import brief, listed


class Point(Struct, frozen=True):
    kind: str
    text: str
    task: str = ""


def points(state: State) -> Iterator[Point]:
    landed = {task: progress for task, progress in state.tasks.items() if progress.phase == "landed"}
    for task, progress in landed.items():
        guarded = progress.work.guarded if progress.work else ()
        changed = [file for file in guarded if file.change == "deleted" or file.loses or file.kind != "test"]
        if paths := [f"{file.path} ({file.change})" for file in changed if file.change != "added"]:
            ruled = f", on the ruling of {progress.reviewer}" if progress.ruled else ""
            allowed = ruled or (", under the plan's `rewrites`" if state.specs[task].rewrites else "")
            yield Point("changed tests", f"{listed(paths)}{allowed}", task)
    if ids := [name for _, name, check in required_checks(state) if spares_old_findings(check.command)]:
        yield Point("old findings", f"{listed(ids)}: {OLD_FINDINGS}, since it has no --all")
    for name, tracked in state.findings.items():
        if tracked.state == "waived":
            yield Point("waived", f"{name} {brief(tracked.finding.title)}: {brief(tracked.waiver, 300)}")
    for criterion in state.current.criteria:
        if not criterion.check:
            yield Point("judged", f"{criterion.id} {brief(criterion.title)}: no check, only an agent's word")
        elif criterion.check.excepted:
            yield Point("excepted", f"{criterion.id} may leave failing: {listed(criterion.check.excepted)}")
    flaky = [test for progress in state.tasks.values() for test in progress.remarks.flaky]
    if proof := redacted(state).proof:
        flaky += [test for result in proof.results.values() for test in result.outcome.flaky]
    if flaky:
        yield Point("flaky", listed(dict.fromkeys(flaky), 10))
    for task, progress in state.tasks.items():
        if progress.phase == "cancelled" and not progress.replacements and not progress.fixes:
            yield Point("cancelled", f"{brief(state.specs[task].title)}: {brief(progress.reason)}", task)
    for question in state.questions.values():
        if not question.answer:
            yield Point("assumed", f"{question.id} {brief(question.question, 200)} {brief(question.default, 200)}")
    if state.amended_from:
        yield Point("amended", f"the branch was changed from outside after {state.amended_from[:7]}")
    if landed and state.rules.review == "off":
        yield Point("unreviewed", "review was off, so no second agent has read these changes")
    for task, progress in landed.items():
        yield from (Point("note", brief(note, 300), task) for note in progress.remarks.notes)
