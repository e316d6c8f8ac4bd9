"""The ratchet once more, over the whole goal: a test as it was first written has to pass on the final code.

A gate sees one change and the checks that it faces. It does not see a test weakened by one task and broken by the
next, a new test that disturbs an old one, a test that only a final check runs, or a commit made by hand.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.plan.paths import matches
from goalward.policy.checks.evidence import Evidence, for_each
from goalward.policy.checks.testids import lives_in, selector
from goalward.policy.gate.comparison import Breach, Change, Comparison, Rule, holds_tests, result_of
from goalward.policy.gate.noticing.suites import held_by
from goalward.policy.gate.ratchet import ran_nothing
from goalward.policy.gate.related import as_forecast, is_worth_narrowing
from goalward.policy.gate.rulings import bears_on_tests, changes_only_tests
from goalward.policy.gate.scope import approved_files
from goalward.policy.gate.span import Span, compare, is_answered
from goalward.policy.records import FAILING, Finding, Guarded, Outcome, Record, Work
from goalward.policy.redaction import unless_hidden
from goalward.policy.state import State

# A gate asks about these on every check that it runs.
ASKED_AT_GATES = (Rule.SUPPLIES_TEST, Rule.SUPPLIES_CHECK, Rule.UNCOMPILED)
MOST_NARROWED = 0.9  # a run of a greater share of a suite is not worth narrowing


class Standard(Record, frozen=True):
    """A commit whose protected files the final code is held to."""

    commit: str
    later: list[str]  # the tasks that came after it
    checks: list[Check | None] | None = None  # those that could be affected, if not all
    is_start: bool = False  # the goal's work sits on it
    reaching: set[str] | None = None  # its test files that may reach the change, unless all may


def may_have_later_standards(state: State) -> bool:
    """Whether anything could have weakened a test that the goal itself wrote."""
    works = _works(state).values()
    return bool(state.branch.amended_from) or any(file.could_weaken for work in works for file in work.guarded)


def later_standards(state: State, history: Sequence[tuple[str, str]]) -> list[Standard]:
    """What the goal itself wrote is a standard from just before the first change that could weaken it.

    `history` has each commit of the branch, oldest first, with its task or "".
    """
    works = _works(state)
    standards = []
    parent = state.branch.base
    written: set[str] = set()  # protected files, since the last standard
    authors: list[str] = []
    for position, (commit, task) in enumerate(history):
        guarded = works[task].guarded if task in works else ()
        is_amended = parent == state.branch.amended_from != state.branch.base
        affects_all = is_amended or (bool(written) and any(file.kind == "runner" for file in guarded))
        if affects_all or any(_may_weaken(file) for file in guarded if file.path in written):
            later = [name for _, name in history[position:] if name in state.tasks]
            checks = None if affects_all else _checks_of(state, authors)
            standards.append(Standard(parent, later, checks))
            written = set()
            authors = []
        written.update(file.path for file in guarded if file.change != "deleted")
        if guarded:
            authors.append(task)
        parent = commit
    return standards


def _may_weaken(file: Guarded) -> bool:
    return file.loses or file.inserts or file.kind != "test"


def _checks_of(state: State, authors: list[str]) -> list[Check | None] | None:
    """The checks that may run these tasks' tests. A test that was written before its code may be run by any."""
    if any(changes_only_tests(state.work_of(author)) for author in authors):
        return None
    return [*map(state.check_of, authors), *(criterion.check for criterion in state.criteria)]


def _works(state: State) -> dict[str, Work]:
    return {task: progress.work for task, progress in state.tasks.items() if progress.work}


def vouched_for(state: State, tasks: Iterable[str]) -> list[str]:
    """The protected files that these tasks changed by leave of the plan or of a reviewer's ruling."""
    allowed: list[str] = []
    for task in tasks:
        progress = state.tasks[task]
        rewrites = state.specs[task].rewrites
        if progress.phase not in ("landed", "queued"):
            continue
        if not progress.work:  # somebody committed it by hand
            allowed += rewrites
            continue
        allowed += [path for path in progress.work.paths if matches(path, rewrites)]
        if bears_on_tests(progress.remarks, progress.work.guarded):
            allowed += [file.path for file in progress.work.guarded]
        else:
            allowed += ruled_on_beside_tests(state, task)
    return allowed


def ruled_on_beside_tests(state: State, task: str) -> list[str]:
    """The protected files, other than tests, of a task that needed a ruling."""
    if not state.tasks[task].remarks.questions:
        return []
    return [file.path for file in state.work_of(task).guarded if file.kind != "test"]


def known_product(state: State) -> list[str]:
    """The files that need no experiment: an approved task lists them, or a reviewer has ruled on their change."""
    product = list(approved_files(state))
    for task, work in _works(state).items():
        if state.tasks[task].remarks.questions:
            product += work.paths
    return product


def is_reviewed(state: State) -> bool:
    """Whether a reviewer saw every change, so that what would take a ruling is left to them."""
    return state.rules.reviews_every_change or bool(state.branch.amended_from and state.rules.lenses)


def findings(
    state: State, standard: Standard, span: Span, checks: Mapping[Check, str], evidence: Evidence
) -> list[Finding]:
    """What is wrong with the branch, held against one standard. `checks` pass on it, and come with their labels."""
    if not span.change.guarded and not span.change.unknown:
        return []
    outcomes = for_each(checks, lambda check: evidence.outcome(span.after(check, checks[check])))
    detail = f"Restore the files that it names as commit {standard.commit[:12]} has them, and fix the code itself."
    concerned = [
        check for check, after in zip(checks, outcomes, strict=True) if _concerns(state, standard, span, check, after)
    ]

    def findings_of(check: Check) -> list[Finding]:
        breaches = _breaches(state, standard, span, check, checks[check], evidence)
        reasons = [_reason(each, check, checks[check]) for each in breaches if not is_answered(each, outcomes)]
        return [Finding("high", f"The branch {reason}", detail=detail) for reason in reasons]

    return [finding for found in for_each(concerned, findings_of) for finding in found]


def begin(state: State, standard: Standard, span: Span, checks: Mapping[Check, str], evidence: Evidence) -> None:
    """Ask for the runs of slow suites that `findings` will need if the checks pass."""

    def run_old_tests(check: Check) -> None:
        before = evidence.outcome(span.before(check, checks[check]))
        if not is_worth_narrowing(check, before) or not _runs_whole(state, standard, span, check, before):
            return
        if not _is_left_to_reviewers(state, span, before, whole=True):
            only = _old_tests(standard, span, check, before)
            evidence.outcome(span.on_tree(span.stripped[()], check, f"{checks[check]}, with the old tests", only))

    if span.stripped:
        for_each([criterion.check for criterion in state.criteria if criterion.check], run_old_tests)


def _old_tests(standard: Standard, span: Span, check: Check, before: Outcome) -> tuple[str, ...]:
    """Those that may reach the change or were failing, where the suite is slow and only tests are stripped. Or ()."""
    if standard.reaching is None or not is_worth_narrowing(check, before):
        return ()
    if any(file.kind != "test" for file in span.change.guarded):
        return ()
    if not all(holds_tests(file.path, before) for file in span.change.edited):
        return ()  # it may be a helper of any test
    tests = held_by(before.tests, standard.reaching).union(before.failing)
    if len(tests) > MOST_NARROWED * len(before.tests):
        return ()
    return tuple(sorted(set(map(selector, tests))))


def _is_left_to_reviewers(state: State, span: Span, before: Outcome, whole: bool) -> bool:
    may_be_disturbed = whole and _edits_only_tests(span.change)
    return is_reviewed(state) and before.passed and not may_be_disturbed


def _reason(breach: Breach, check: Check, label: str) -> str:
    return unless_hidden(check, breach.reason, instead=f"tampers with {label}, a hidden check")


def _concerns(state: State, standard: Standard, span: Span, check: Check, after: Outcome) -> bool:
    """Whether the check is worth running against this standard."""
    if standard.checks is not None and check not in standard.checks:
        return False
    if span.change.unknown or _runs_whole(state, standard, span, check, after):
        return True
    for file in span.change.guarded:
        is_edited_test = (file.kind, file.change) == ("test", "modified")
        if file.could_weaken and (not is_edited_test or not after.tests or holds_tests(file.path, after)):
            return True
    return False


def _runs_whole(state: State, standard: Standard, span: Span, check: Check, after: Outcome) -> bool:
    """Whether a check's old tests are run without the new ones, which may have hidden a regression from them.

    That is at most one run of each criterion's suite for the whole goal, and none if the goal left all old code alone.
    """
    if not (standard.is_start and after.tests and span.change.alters_code):
        return False
    suites = [criterion.check for criterion in state.criteria if criterion.check]
    return check in suites or not suites


def _breaches(
    state: State, standard: Standard, span: Span, check: Check, label: str, evidence: Evidence
) -> list[Breach]:
    """The breaches from one check that neither a gate nor a reviewer has dealt with."""
    span = replace(span, forecast=as_forecast(state, span.before(check, label), evidence))
    before = evidence.outcome(span.before(check, label))
    is_gated = _is_gated(state, check)
    if ran_nothing(before) and is_gated:
        return []  # there was nothing to weaken, and a gate has ruled on what was supplied
    whole = _runs_whole(state, standard, span, check, evidence.outcome(span.after(check, label)))
    reviewed = is_reviewed(state)
    if _is_left_to_reviewers(state, span, before, whole):
        return []
    old_tests = _old_tests(standard, span, check, before) if whole else None
    compared = compare(span, check, label, evidence, sure=True, old_tests=old_tests)

    def stands(breach: Breach) -> bool:
        if not _does_harm(breach, compared):
            return False
        if reviewed:
            return _escapes_reviewers(breach, compared, span.change)
        return not (is_gated and breach.rule in ASKED_AT_GATES)

    return list(filter(stands, compared.breaches))


def _is_gated(state: State, check: Check) -> bool:
    return not any(criterion.final and criterion.check == check for criterion in state.criteria)


def _does_harm(breach: Breach, compared: Comparison) -> bool:
    if breach.kind == "regression":
        return False  # the verdict has the check's own result
    if breach.rule in (Rule.MENDS_ALONE, Rule.MOVES_STANDARD):
        return True
    if breach.rule is Rule.OUTDATES_CHECK and not compared.before.passed:
        return False  # it only added tests
    if not breach.tests:
        return True
    # A test that has gone does no harm as long as it would pass.
    stripped = compared.stripped
    return stripped is not None and any(result_of(stripped, test) in FAILING for test in breach.tests)


def _escapes_reviewers(breach: Breach, compared: Comparison, change: Change) -> bool:
    """Whether no ruling could allow it, or it is about a test that no reviewer saw change."""
    if breach.kind == "faked":
        return not compared.before.passed
    if breach.rule is not Rule.OUTDATES_TEST or not compared.stripped or not _edits_only_tests(change):
        return False
    untouched = (test for test in breach.tests if not any(lives_in(test, file.path) for file in change.edited))
    return any(compared.stripped.tests.get(test) == "failed" for test in untouched)


def _edits_only_tests(change: Change) -> bool:
    return all(file.kind == "test" for file in change.edited)
