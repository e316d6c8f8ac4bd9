"""The evidence in the report: each criterion before and after, and the screenshots that checks left."""

from binascii import b2a_base64
from collections.abc import Iterator
from pathlib import Path

from goalward.policy.checks.state import check_key
from goalward.policy.records import Result
from goalward.policy.redaction import redacted
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.text import count, duration
from goalward.views.report.markup import Content, Markup, mark, tag
from goalward.views.style import brief, on_node
from goalward.views.verdict import CriterionRow

IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
IMAGE_BYTES = 6_000_000
MOST_IMAGES = 24


def criterion_block(state: State, row: CriterionRow) -> Markup:
    """One criterion, with its results before and after and the output of those that failed."""
    criterion = row.criterion
    check = row.criterion.check
    evidence: list[Content] = []
    if not check:
        if row.state == "judged" and state.reviews.judgement:
            evidence.append(tag("p.meta", f"“{state.reviews.judgement.reason}”"))
        change: Content = tag(f"span.chip.{row.state}", brief(row.words, 200))
    else:
        change = (_result(row.before, "before"), " → ", _result(row.after, "after"))
        if check.hidden:
            evidence.append(tag("p.meta", "A hidden check: its command and output are left out."))
        else:
            command = check.command + (check.expect and f"\n# expect {check.expect}")
            evidence.append(tag("pre.command", command) if command != criterion.title else None)
            evidence += (_output(result, when) for result, when in ((row.before, "Before"), (row.after, "After")))
    title = tag("span.grow", tag("b", criterion.id), " ", criterion.title)
    return tag("div.criterion", tag("div.line", mark(row.state), title, tag("span.change", change)), evidence)


def _result(result: Result | None, when: str) -> Markup:
    if not result:
        return tag("span.chip", f"{when}: not run")
    outcome = result.outcome
    if outcome.passed:
        words = f"{count(result.tests - len(result.failing), 'test')} passed" if result.tests else "passed"
    else:
        words = f"{len(result.failing):,} of {count(result.tests, 'test')} failed" if result.failing else "failed"
    about = duration(outcome.seconds) + on_node(outcome.node)
    return tag(f"span.chip.{'passed' if outcome.passed else 'failed'}", f"{when}: {words}", title=about)


def _output(result: Result | None, when: str) -> Markup | None:
    if not result or result.outcome.passed:
        return None
    summary = tag("summary.meta", f"{when}: {brief(result.outcome.reason, 160)}")
    return tag("details", summary, tag("pre", result.outcome.output or "It printed nothing."))


def screenshots(goal: Goal) -> Markup | None:
    """The images that the proof's checks left, embedded in the page as far as there is room."""
    room = IMAGE_BYTES
    shown: list[Markup] = []
    for name, artifact, file in _artifacts(goal):
        kind = IMAGES.get(file.suffix.lower())
        if kind and len(shown) < MOST_IMAGES and file.is_file() and file.stat().st_size <= room:
            data = file.read_bytes()
            room -= len(data)
            source = f"data:{kind};base64,{b2a_base64(data, newline=False).decode()}"
            image = tag("img", src=source, alt=artifact)
            shown.append(tag("figure", image, tag("figcaption", f"{name}: {artifact}")))
    if not shown:
        return None
    return tag("div.shots", shown)


def _artifacts(goal: Goal) -> Iterator[tuple[str, str, Path]]:
    """Yields each artifact of the proof: the first criterion or task with that check, its name, and its file."""
    state = redacted(goal.state)
    if not state.checks.proof:
        return
    checks = [(criterion.id, criterion.check) for criterion in state.criteria]
    checks += [(task, state.check_of(task)) for task in state.tasks]
    names = {check_key(check): name for name, check in reversed(checks) if check}
    for key, name in names.items():
        result = state.checks.proof.results.get(key)
        if not result:
            continue
        for artifact in result.outcome.artifacts:
            yield name, artifact, goal.job_folder(result.outcome.job) / "artifacts" / artifact
