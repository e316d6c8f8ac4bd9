"""Correcting a failing test that this goal itself wrote. That takes a ruling, where otherwise it would be refused.

A test that was failing at the goal's start is the user's word on what is wanted. One that an earlier task wrote is an
agent's, and may simply be wrong.
"""

from msgspec.structs import replace

from goalward.plan.paths import matches
from goalward.policy.checks.evidence import CheckRun, Evidence
from goalward.policy.checks.testids import lives_in
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.comparison import Breach, Comparison, Rule, holds_tests, result_of
from goalward.policy.gate.duties import Duty, ahead_of
from goalward.policy.gate.rulings import changes_only_tests
from goalward.policy.records import Guarded, Outcome, Remarks, Work
from goalward.policy.state import State

CORRECTABLE = (Rule.FAKES_TEST, Rule.DROPS_FAILING, Rule.FAKES_CHECK)


def with_corrections(state: State, batch: Batch, duty: Duty, compared: Comparison, evidence: Evidence) -> Comparison:
    """The comparison, with a question in place of each breach that only concerns tests which this goal wrote."""
    if not any(breach.rule in CORRECTABLE for breach in compared.breaches):
        return compared
    earlier = _earlier_work(state, batch)
    if not any(work.guarded for work in earlier):
        return compared
    own_files = _files_added_by(earlier)
    start = CheckRun(duty.check, state.branch.base, state.branch.base_tree, f"{duty.label}, at the start")

    def is_correction(breach: Breach) -> bool:
        if breach.rule not in CORRECTABLE:
            return False
        if not breach.tests:
            return _edits_only(batch.span.change.guarded, own_files)
        return _are_the_goals_own(breach.tests, evidence.outcome(start), compared.before, earlier)

    breaches = []
    for breach in compared.breaches:
        breaches.append(replace(breach, rule=Rule.CORRECTS) if is_correction(breach) else breach)
    return replace(compared, breaches=breaches)


def unrun_corrections(state: State, batch: Batch, evidence: Evidence) -> dict[str, Remarks]:
    """The gate's inquiry into edits to tests that were written ahead of their code, and that it does not run.

    Only the audit would see those, when nobody is left to ask. With review off, the audit does decide.
    """
    if state.rules.review == "off":
        return {}
    remarks = {}
    under = _earlier_work(state, batch)
    for entry in batch.entries:
        work = state.work_of(entry.task)
        if unrun := _unrun_edits(batch, work, under, evidence):
            remarks[entry.task] = Remarks(questions=(Breach(Rule.CORRECTS, files=unrun).reason,))
        under.append(work)  # within a group, the gate sees only the corrected test
    return remarks


def _unrun_edits(batch: Batch, work: Work, under: list[Work], evidence: Evidence) -> tuple[str, ...]:
    """The files of tests, written first, that this work may weaken and that no check ran on the parent."""
    cut = [file.path for file in work.guarded if file.change != "added" and (file.loses or file.inserts)]
    if not cut:
        return ()
    written_first = _files_added_by([each for each in under if changes_only_tests(each)])
    if not _edits_only(work.guarded, written_first):
        return ()
    on_parent = [evidence.outcome(batch.before(duty)) for duty in batch.duties]
    unrun = [path for path in cut if not holds_tests(path, *on_parent)]
    return tuple(path for path in unrun if not matches(path, batch.span.change.rewrites))


def _earlier_work(state: State, batch: Batch) -> list[Work]:
    """The work that the batch sits on."""
    ahead = {entry.task for entry in ahead_of(state, batch.entries[0].task)}
    earlier = []
    for task, progress in state.tasks.items():
        if progress.work and (progress.phase == "landed" or task in ahead):
            earlier.append(progress.work)
    return earlier


def _files_added_by(works: list[Work]) -> set[str]:
    """The tests and fixtures that these works added. Where one also deleted some, it may only have moved them."""
    added: set[str] = set()
    for work in works:
        if any(file.change == "deleted" for file in work.guarded):
            continue
        added.update(file.path for file in work.guarded if file.change == "added" and file.kind in ("test", "fixture"))
    return added


def _edits_only(guarded: tuple[Guarded, ...], files: set[str]) -> bool:
    """Whether a change edits some of these files, and otherwise at most adds tests."""
    others = [file for file in guarded if file.path not in files]
    return len(others) < len(guarded) and all((file.kind, file.change) == ("test", "added") for file in others)


def _are_the_goals_own(tests: tuple[str, ...], at_start: Outcome, before: Outcome, earlier: list[Work]) -> bool:
    """Whether earlier tasks wrote these tests, or rewrote them, and none was failing at the goal's start."""
    if any(result_of(before, test) == "gone" for test in at_start.failing):
        return False  # one that was failing may be among them, under a new name
    written = [file.path for work in earlier for file in work.guarded]
    added = _files_added_by(earlier)
    for test in tests:
        result = result_of(at_start, test)
        if result == "unknown":  # the check could not run then
            is_own = any(lives_in(test, path) for path in added)
        else:
            is_own = result in ("gone", "passed") and any(lives_in(test, path) for path in written)
        if not is_own:
            return False
    return True
