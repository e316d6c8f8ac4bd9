"""The proof in a few lines, for people who may not see hidden checks."""

from collections.abc import Iterator

from goalward.evidence.proof import Checked, Proof
from goalward.evidence.strength_words import strength_words
from goalward.policy.redaction import unless_hidden
from goalward.policy.wording import JUDGED
from goalward.text import count, shorten

LONGEST_LINE = 300


def summary(proof: Proof) -> Iterator[str]:
    """The summary's lines. What calls for a second look comes first, since a long summary is cut short."""
    yield f"{proof.plan.title}\n\n{_verdict(proof)}"
    reviews = ", ".join(f"{review.lens} by {review.by}" for review in proof.reviews if review.tree == proof.tree)
    yield f"Reviews of this tree: {reviews or 'none'}."
    sections = {
        "Judged, not checked": _judged(proof),
        "Waived": _waived(proof),
        "Hidden examples that were struck": [f"{example.id}, by {example.by}" for example in proof.struck],
        "Tasks that no test or hidden example is known to depend on": _without_evidence(proof),
        "Protected files": [f"{file.path} {file.change}; allowed by {file.allowed_by}" for file in proof.protected],
        "Notes": _notes(proof),
        "Checks": [_check(one) for one in proof.checks],
        "Tasks": _tasks(proof),
    }
    for title, lines in sections.items():
        if not lines:
            continue
        yield f"\n{title}"
        for line in lines:
            yield f"  {shorten(line, LONGEST_LINE)}"


def _verdict(proof: Proof) -> str:
    subject = f"tree {proof.tree} (commit {proof.commit[:12]})"
    if proof.verdict == "judged":
        return f"The {subject} is {JUDGED}."
    return f"The checks passed on {subject}."


def _without_evidence(proof: Proof) -> list[str]:
    weak = [task.id for task in proof.tasks if task.commit and not task.evidence.has_evidence]
    return [", ".join(weak)] if weak else []


def _judged(proof: Proof) -> list[str]:
    if not proof.judged:
        return []
    titles = {criterion.id: criterion.title for criterion in proof.plan.criteria}
    return [f"{name} {titles[name]}, by {proof.judged.by}" for name in proof.judged.criteria]


def _waived(proof: Proof) -> list[str]:
    lines = []
    for waiver in proof.waivers:
        finding = waiver.finding
        lines.append(f"{finding.id} ({finding.severity}) {finding.title}: {waiver.reason}")
    return lines


def _notes(proof: Proof) -> list[str]:
    lines = []
    for task in proof.tasks:
        lines += [f"{task.id}: {note}" for note in task.notes]
        lines += [f"{task.id}: flaky: {test}" for test in task.flaky]
    for one in proof.checks:
        if one.after:
            lines += [f"{one.id}: flaky: {test}" for test in unless_hidden(one.check, one.after.flaky, instead=())]
    return lines


def _check(one: Checked) -> str:
    line = f"{one.id} passes"
    if one.after and one.after.tests:
        line += f" ({count(one.after.tests, 'test')})"
    if one.before and one.before.passed:
        line += ", as it did before"
    elif one.before:
        line += ", and failed before"
    return unless_hidden(one.check, f"{line}: {one.check.command}", instead=f"{one.id}: a hidden check passes")


def _tasks(proof: Proof) -> list[str]:
    titles = {task.id: task.title for task in proof.plan.tasks}
    lines = []
    for task in proof.tasks:
        fate = task.reason or task.state
        if task.commit:
            fate = task.commit[:12]
        if strength := strength_words(task.evidence):
            fate += f", {strength}"
        lines.append(f"{task.id} {titles[task.id]}: {fate}")
    return lines
