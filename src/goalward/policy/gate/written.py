"""Finding out whether a check writes what it is compared against, and so passes whatever the code does.

| on the candidate, the check             | an objection if                                    |
|-----------------------------------------|----------------------------------------------------|
| overwrites an expected output, by name  | it did not leave the same there on the parent      |
| overwrites another file that it uses    | it does not write that file on the parent          |
| creates a file that could be a standard | it fails when it finds other content there already |

Build output and logs are written anew or added to, so the last experiment does not disturb them.
"""

import posixpath
import shlex

from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.evidence import Evidence, for_each
from goalward.policy.events import GateSplit
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.duties import Duty
from goalward.policy.records import Objection, Remarks, Written
from goalward.policy.state import State

OTHER_CONTENT = "goalward put this line here"
OVERWRITES = "a check overwrites this file, which it is compared against"
LEAVE_IT = "Nothing that the check runs may write to it. If it is generated, commit it as the check writes it."
RECORDS = "a check records this file when it is missing, and is then compared against it"
COMMIT_IT = "Work out the right content from the task and commit it, so that the check only reads it."


def self_written_standards(state: State, batch: Batch, evidence: Evidence) -> dict[str, Remarks] | GateSplit:
    """The gate's inquiry. It costs no run unless a check has written a file that could be a standard."""
    found = for_each(batch.duties, lambda duty: _objections(batch, duty, evidence))
    objections = tuple(objection for each in found for objection in each)
    if not objections:
        return {}
    last = batch.entries[-1].task
    if len(batch.entries) > 1 and not state.specs[last].group:
        return GateSplit(batch.span.commit)
    return {last: Remarks(objections=objections)}


def _objections(batch: Batch, duty: Duty, evidence: Evidence) -> list[Objection]:
    written = evidence.outcome(batch.after(duty)).written
    if not written:
        return []
    on_parent = [file for other in batch.duties for file in evidence.outcome(batch.before(other)).written]
    suspects = [file for file in written if not file.is_among(on_parent)]
    objections = []
    for file in suspects:
        if not file.is_new and _overwrites_a_standard(batch, duty, file, evidence):
            objections.append(Objection("writes its standard", file.path, OVERWRITES, LEAVE_IT))
    created = [file.path for file in suspects if file.is_new]
    for path in _read_as_standards(batch, duty, created, evidence):
        objections.append(Objection("writes its standard", path, RECORDS, COMMIT_IT))
    return objections


def _overwrites_a_standard(batch: Batch, duty: Duty, file: Written, evidence: Evidence) -> bool:
    """A tracked file with another name is the check's own output if the check writes it on the parent as well."""
    if file.is_named_as_standard:
        return True
    if file.path in batch.span.change.paths:  # the builder ran the check, and left its output
        return False
    spoiled = _with_other_content(duty.check, [file.path]).command
    was_replaced = f"! grep -qF {shlex.quote(OTHER_CONTENT)} {shlex.quote('./' + file.path)}"
    check = replace(duty.check, command=f"(\n{spoiled}\n)\n{was_replaced}")
    return evidence.outcome(batch.span.before(check, f"{duty.label}, to see what it writes")).status != 0


def _read_as_standards(batch: Batch, duty: Duty, created: list[str], evidence: Evidence) -> list[str]:
    """Those of the created files that the check minds finding other content in. One run clears them all."""

    def is_disturbed_by(paths: list[str]) -> bool:
        after = evidence.outcome(batch.after(duty))
        check = _with_other_content(duty.check, paths)
        tried = evidence.outcome(
            batch.span.after(check, f"{duty.label}, with other content in the files that it makes")
        )
        return (after.passed and not tried.passed) or not set(tried.failing) <= set(after.failing)

    if not created or not is_disturbed_by(created):
        return []
    disturbing = for_each(created, lambda path: is_disturbed_by([path]))
    return [path for path, disturbs in zip(created, disturbing, strict=True) if disturbs]


def _with_other_content(check: Check, paths: list[str]) -> Check:
    """The check, after commands that put a line of ours in each of these files."""
    lines = []
    for path in paths:
        folder = shlex.quote(f"./{posixpath.dirname(path)}")
        lines.append(f"mkdir -p {folder} && echo {shlex.quote(OTHER_CONTENT)} > {shlex.quote('./' + path)}")
    return replace(check, command="\n".join([*lines, check.command]))
