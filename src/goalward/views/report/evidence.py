"""The evidence in the report: each criterion before and after, and the screenshots that checks left."""

from binascii import b2a_base64

from goalward.policy.records import Result
from goalward.policy.redaction import redacted
from goalward.policy.state import State, check_key
from goalward.system.goals import Goal
from goalward.system.secrets import Mask
from goalward.text import count, duration
from goalward.views.report.markup import Content, Markup, mark, tag
from goalward.views.style import brief, on_node
from goalward.views.verdict import CriterionRow

IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
IMAGE_BYTES, MOST_IMAGES = 6_000_000, 24


def criterion_block(state: State, row: CriterionRow, mask: Mask) -> Markup:
    criterion, check = row.criterion, row.criterion.check
    evidence: list[Content] = []
    if not check:
        if row.state == "judged" and state.judgement:
            evidence.append(tag("p.meta", f"“{state.judgement.reason}”"))
        change: Content = tag(f"span.chip.{row.state}", brief(row.words, 200))
    else:
        change = (_result(row.before, "before"), " → ", _result(row.after, "after"))
        if check.hidden:
            evidence.append(tag("p.meta", "A hidden check: its command and output are left out."))
        else:
            command = mask.text(check.command) + (check.expect and f"\n# expect {check.expect}")
            evidence.append(tag("pre.command", command) if command != criterion.title else None)
            evidence += (_output(result, when) for result, when in ((row.before, "Before"), (row.after, "After")))
    title = tag("span.grow", tag("b", criterion.id), " ", mask.text(criterion.title))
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
    state = redacted(goal.state)
    room = IMAGE_BYTES
    shown: list[Markup] = []
    results = state.proof.results if state.proof else {}
    checks = [(criterion.id, criterion.check) for criterion in state.criteria]
    checks += [(task, state.check_of(task)) for task in state.tasks]
    for key, name in {check_key(check): name for name, check in reversed(checks) if check}.items():
        for artifact in results[key].outcome.artifacts if key in results else ():
            file = goal.job_folder(results[key].outcome.job) / "artifacts" / artifact
            kind = IMAGES.get(file.suffix.lower())
            if kind and len(shown) < MOST_IMAGES and file.is_file() and file.stat().st_size <= room:
                room -= len(data := file.read_bytes())
                source = f"data:{kind};base64,{b2a_base64(data, newline=False).decode()}"
                image = tag("img", src=source, alt=artifact)
                shown.append(tag("figure", image, tag("figcaption", f"{name}: {artifact}")))
    return tag("div.shots", shown) if shown else None
