"""The "Look first" list: what a verdict rests on that no check has shown."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from msgspec import Struct

from goalward.languages import files
from goalward.policy import web_pages
from goalward.policy.examples import results as examples
from goalward.policy.records import Noticing
from goalward.policy.redaction import redacted, topic_of
from goalward.policy.state import State
from goalward.policy.strength import noticing_by_task, strengths
from goalward.policy.tasks.state import Progress
from goalward.views.style import brief, listed
from goalward.views.unseen_pages import unseen_pages


class Point(Struct, frozen=True):
    """One thing for a person to look at."""

    kind: str
    text: str
    task: str = ""


def points(state: State) -> Iterator[Point]:
    """Everything that a person should look at, in the order in which it is shown."""
    landed = {task: progress for task, progress in state.tasks.items() if progress.phase == "landed"}
    for line in unseen_pages(web_pages.in_work(state)):
        yield Point("no browser proof", line)
    for task, progress in landed.items():
        yield from _disputes(task, progress)
        yield from _changed_tests(state, task, progress)
    yield from _code_left_out(landed)
    yield from _struck_examples(state)
    yield from _waived_findings(state)
    yield from _partly_checked_criteria(state)
    yield from _flaky_tests(state)
    yield from _cancelled_tasks(state)
    yield from _unanswered_questions(state)
    if state.branch.amended_from:
        yield Point("amended", f"somebody changed the branch outside goalward after {state.branch.amended_from[:7]}")
    if landed and state.rules.review == "off":
        yield Point("unreviewed", "review was off, so no second agent has read these changes")
    for task, noticing in noticing_by_task(state).items():
        yield from _untested_functions(task, noticing)
    yield from _tasks_without_evidence(state)
    for task, progress in landed.items():
        for note in progress.remarks.notes:
            yield Point("note", brief(note, 300), task)


def _disputes(task: str, progress: Progress) -> Iterator[Point]:
    """The objections that a task landed in spite of, with its builder's reasons."""
    for dispute in progress.disputes:
        ruling = "No reviewer has ruled"
        if dispute.objection.id in progress.disputes_heard:
            ruling = f"The reviewer {progress.reviewer} agreed with the builder"
        objection = brief(dispute.objection.summary, 200)
        yield Point("disputed", f'{objection}. The builder: "{brief(dispute.reason, 300)}". {ruling}', task)


def _changed_tests(state: State, task: str, progress: Progress) -> Iterator[Point]:
    """The protected files that a task changed. New files, and tests that only grew, are left out."""
    if not progress.work:
        return
    paths = []
    for file in progress.work.guarded:
        may_be_weaker = file.change == "deleted" or file.loses or file.kind != "test"
        if may_be_weaker and file.change != "added":
            paths.append(f"{file.path} ({file.change})")
    if not paths:
        return
    text = listed(paths)
    if progress.ruled:
        text += f", which the reviewer {progress.reviewer} allowed"
    elif state.specs[task].rewrites:
        text += ", which `rewrites` in the plan allows"
    yield Point("changed tests", text, task)


def _code_left_out(landed: dict[str, Progress]) -> Iterator[Point]:
    """The source files that builders wrote, and that no commit could hold."""
    paths: set[str] = set()
    for progress in landed.values():
        if progress.work:
            paths.update(filter(_looks_handwritten, progress.work.ignored))
    if paths:
        yield Point("left out", f"ignored by git or inside a submodule, so not on the branch: {listed(sorted(paths))}")


def _looks_handwritten(path: str) -> bool:
    is_built = any(files.holds_build(folder.name) for folder in PurePosixPath(path).parents)
    return files.is_source(path) and not files.is_generated(path) and not is_built


def _struck_examples(state: State) -> Iterator[Point]:
    for example, strike in examples.struck(state):
        text = f"{example.id} {brief(topic_of(example))}: {strike.by} dropped this hidden example as wrong"
        if strike.reason:
            text += f": {brief(strike.reason, 300)}"
        yield Point("struck", text)


def _untested_functions(task: str, noticing: Noticing) -> Iterator[Point]:
    if noticing.unnoticed:
        yield Point("untested", f"no test would notice if {listed(noticing.unnoticed)} did nothing", task)
    if noticing.not_tried:
        text = f"nothing shows that a test would fail if {listed(noticing.not_tried)} did nothing"
        yield Point("may be untested", text, task)


def _tasks_without_evidence(state: State) -> Iterator[Point]:
    """The tasks that changed files, and for which only their checks speak."""
    weak = []
    for task, strength in strengths(state).items():
        if state.tasks[task].commit and not strength.has_evidence:
            weak.append(task)
    if weak:
        text = f"no test or hidden example is known to depend on what {listed(weak)} changed; read that yourself"
        yield Point("thin evidence", text)


def _waived_findings(state: State) -> Iterator[Point]:
    for name, tracked in state.reviews.findings.items():
        if tracked.state == "waived":
            yield Point("waived", f"{name} {brief(tracked.finding.title)}: {brief(tracked.waiver, 300)}")


def _partly_checked_criteria(state: State) -> Iterator[Point]:
    for criterion in state.current.criteria:
        if not criterion.check:
            yield Point("judged", f"{criterion.id} {brief(criterion.title)}: no check, only an agent's word")
        elif criterion.check.excepted:
            yield Point(
                "excepted", f"{criterion.id} passes even if these tests fail: {listed(criterion.check.excepted)}"
            )
    for criterion in state.planning.failed_guesses:
        yield Point("left out", f"{brief(criterion.title)} was detected as a check, but failed before any work")


def _flaky_tests(state: State) -> Iterator[Point]:
    flaky: list[str] = []
    for progress in state.tasks.values():
        flaky += progress.remarks.flaky
    proof = redacted(state).checks.proof
    if proof:
        for result in proof.results.values():
            flaky += result.outcome.flaky
    if flaky:
        yield Point("flaky", f"{listed(dict.fromkeys(flaky), 10)} both passed and failed on the same code")


def _cancelled_tasks(state: State) -> Iterator[Point]:
    for task, progress in state.tasks.items():
        if progress.phase == "cancelled" and not progress.replacements and not progress.fixes:
            yield Point("cancelled", f"{brief(state.specs[task].title)}: {brief(progress.reason)}", task)


def _unanswered_questions(state: State) -> Iterator[Point]:
    for question in state.planning.questions.values():
        if not question.answer:
            yield Point("assumed", f"{question.id} {brief(question.question, 200)} {brief(question.default, 200)}")
