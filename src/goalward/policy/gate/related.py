"""A gate that runs only the related tests of a slow suite, and leaves the rest to a sweep (`sweep.py`).

The other tests are assumed to do as they did, so the gate's rules read whole outcomes as always. Nothing lands on such
an assumption, and nobody is blamed on one: where it matters, the gate is widened to the whole suite.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from itertools import takewhile

from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks import durations, forecasts
from goalward.policy.checks.evidence import CheckRun, Evidence, Needed, for_each
from goalward.policy.checks.state import SLOW, check_key
from goalward.policy.checks.testids import language_of, lives_in, selector
from goalward.policy.events import GatePassed
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.duties import ahead_of
from goalward.policy.gate.rulings import Blame, lacks_its_start
from goalward.policy.gate.span import Narrowing
from goalward.policy.queue.state import Entry
from goalward.policy.records import Forecast, Outcome
from goalward.policy.reviews.milestones import more_to_build
from goalward.policy.state import State

FEWEST_TESTS = 10  # with fewer, the time is the runner's or a compiler's
NEAR_SHARE = 0.1  # of the suite's tests, for each candidate
NEAR_SECONDS = 30  # and at most about this long
NEAR_TIME = 0.03  # of the suite's time, where the runner tells that of each test
LEAST_NEAR_SECONDS = 1


def is_worth_narrowing(check: Check, outcome: Outcome) -> bool:
    """Whether a check with this outcome is a slow suite, and its tests' results tell all that there is to tell."""
    if check.hidden or check.expect or outcome.seconds < SLOW:
        return False
    can_be_named = sum(language_of(test) is not None for test in outcome.tests)
    return can_be_named >= max(FEWEST_TESTS, len(outcome.tests) / 2) and _tests_tell_all(outcome)


def _tests_tell_all(outcome: Outcome) -> bool:
    return bool(outcome.report and outcome.report.complete and (outcome.passed or outcome.failing))


def expected(gates: list[Entry], start: CheckRun, evidence: Evidence) -> Outcome:
    """The suite's outcome in the run `start`, with the forecasts of these candidates."""
    outcome = evidence.outcome(start)
    if not outcome.passed:
        outcome = evidence.on_parent(start)
    for entry in gates:
        if entry.commit == entry.gate and (forecast := entry.forecasts.get(check_key(start.check))):
            outcome = forecasts.applied(outcome, forecast)
    return replace(outcome, is_borrowed=False)


def run_beneath(state: State, entry: Entry, check: Check, label: str) -> CheckRun:
    """The whole check on the candidate's parent."""
    return CheckRun(check, entry.onto, state.tree_beneath(entry), f"{label}, before")


def as_forecast(state: State, run: CheckRun, evidence: Evidence) -> Outcome | None:
    """The outcome that the gates forecast for a whole run which was never made, if they did."""
    on_the_way: dict[str, Forecast] = {}  # by tree, the newest first
    while not evidence.has(run):
        known = state.checks.forecasts.get(run.tree)
        if not known or check_key(run.check) not in known.by_key or run.tree in on_the_way:
            return None
        on_the_way[run.tree] = known.by_key[check_key(run.check)]
        run = replace(run, tree=known.parent_tree)
    if not on_the_way:
        return None
    return reduce(forecasts.applied, reversed(on_the_way.values()), replace(evidence.outcome(run), is_borrowed=False))


def await_the_start(state: State, batch: Batch, evidence: Evidence) -> None:
    """Run only the tasks' own checks, until one fails or the goal's start has shown which suites are slow.

    The last candidates do not wait: their whole run is needed anyway, and can go beside that of the start.
    """
    if not lacks_its_start(state) or not more_to_build(state) or state.branch.merge:
        return
    own = [batch.after(duty) for duty in batch.duties if duty.owners]
    if all(outcome.passed for outcome in for_each(own, evidence.outcome)):
        raise Needed  # nothing: the start has a step of its own


def narrowed(state: State, batch: Batch, evidence: Evidence) -> Batch:
    """The batch, with its slow suites cut down to the related tests. Either all of them are, or none is."""
    if not batch.related or any(entry.is_widened for entry in state.queue.at_gate(batch.span.commit)):
        return batch
    ahead = ahead_of(state, batch.entries[0].task)
    if ahead and not (ahead[-1].passed or ahead[-1].forecasts):
        raise Needed  # nothing: the gate ahead tells what to expect
    unswept = list(takewhile(lambda entry: entry.forecasts, reversed(ahead)))[::-1]
    first = (unswept or batch.entries)[0]
    narrowings = {}
    for duty in batch.duties:
        is_slow = check_key(duty.check) in first.forecasts if unswept else duty.check in batch.related.suites
        if not is_slow:
            continue
        start = run_beneath(state, first, duty.check, duty.label)
        outcome = expected(unswept, start, evidence)
        if not _tests_tell_all(outcome) or not outcome.tests:
            return batch
        narrowings[duty.check] = Narrowing(_related_tests(batch, outcome, evidence.outcome(start)), outcome, start)
    return replace(batch, span=replace(batch.span, narrowings=narrowings))


def _related_tests(batch: Batch, on_parent: Outcome, last_in_full: Outcome) -> tuple[str, ...]:
    """The tests that the change touches, those that fail, and as many of the nearest as take little time."""
    assert batch.related
    by_language = defaultdict(list)
    for test, result in on_parent.tests.items():
        if result == "passed":
            by_language[language_of(test)].append(selector(test))
    chosen = {*batch.related.touched, *map(selector, on_parent.failing)}
    for test in on_parent.tests.keys() - last_in_full.tests.keys():  # a sweep has no old version of these to run
        if any(lives_in(test, file.path) for file in batch.span.change.edited):
            chosen.add(selector(test))
    passing = {name for names in by_language.values() for name in names}
    share = min(NEAR_SHARE, NEAR_SECONDS / max(on_parent.seconds, 1)) * len(batch.entries)
    room = max(NEAR_TIME * on_parent.seconds, LEAST_NEAR_SECONDS) * len(batch.entries)
    took = durations.by_selector(on_parent)
    near = [name for name in batch.related.near if name in passing]
    chosen.update(_that_fit(near, took, room)[: max(int(share * len(passing)), 1)])
    for language, names in by_language.items():
        if language and not any(language_of(name) is language for name in chosen):
            chosen.add(min(names, key=took.__getitem__))  # a runner that is asked for no test runs them all
    return tuple(sorted(chosen or [selector(next(iter(on_parent.tests)))]))


def _that_fit(names: list[str], took: Mapping[str, float], room: float) -> list[str]:
    """The first tests that fit into so many seconds together. Those that do not are passed over."""
    fitting = []
    for name in names:
        if took[name] <= room:
            fitting.append(name)
            room -= took[name]
    return fitting or sorted(names, key=took.__getitem__)[:1]


def forecasts_of(batch: Batch, evidence: Evidence) -> dict[str, Forecast]:
    """What the related tests say about each narrowed suite, by its key."""
    found = {}
    for duty in batch.duties:
        if narrowing := batch.span.narrowings.get(duty.check):
            forecast = forecasts.difference(narrowing.expected, evidence.outcome(batch.after(duty)))
            found[check_key(duty.check)] = replace(forecast, is_stripped=batch.span.strips_all)
    return found


def looks_sound(batch: Batch, evidence: Evidence) -> bool:
    """Whether the related tests and the tasks' own checks have run, with no new failure."""
    for duty in batch.duties:
        narrowing = batch.span.narrowings.get(duty.check)
        if not narrowing and not duty.owners:
            continue
        if not evidence.has(batch.after(duty)):
            return False
        after = evidence.outcome(batch.after(duty))
        may_fail = set(narrowing.expected.failing) if narrowing and not duty.owners else set()
        if not after.passed and not (after.failing and may_fail.issuperset(after.failing)):
            return False
    return tell_all(batch, evidence)


def tell_all(batch: Batch, evidence: Evidence) -> bool:
    """Whether the narrowed runs did nothing that their tests' results leave out, such as to write a standard."""
    for duty in batch.duties:
        if narrowing := batch.span.narrowings.get(duty.check):
            after = evidence.outcome(batch.after(duty))
            if not _tests_tell_all(after) or writes_more(after, narrowing.expected):
                return False
    return True


def objects_amid_failures(batch: Batch, passed: GatePassed, evidence: Evidence) -> bool:
    """Whether there is an objection, and the whole suite has a new failure. That test might have noticed a blank."""
    if not any(remarks.objections for remarks in passed.remarks.values()):
        return False
    for check, narrowing in batch.span.narrowings.items():
        in_full = CheckRun(check, batch.span.commit, batch.span.tree, "")
        if evidence.has(in_full) and not set(evidence.outcome(in_full).failing) <= set(narrowing.expected.failing):
            return True
    return False


def writes_more(after: Outcome, before: Outcome) -> bool:
    """Whether a check wrote a file that could be its standard, and did not do the same before."""
    return not all(file.is_among(before.written) for file in after.written)


def rests_on_no_assumption(batch: Batch, blame: Blame, evidence: Evidence) -> bool:
    """Whether a refusal comes from a check that ran in full, or from related tests that really pass on the parent.

    A test may fail because of work ahead that no sweep has seen, or because it needs the tests that were left out.
    """
    if not batch.span.narrowings:
        return True
    if not blame.duty:
        return False
    narrowing = batch.span.narrowings.get(blame.duty.check)
    if not narrowing:
        return True
    if blame.refusal.kind != "check":
        return False
    on_parent = evidence.outcome(replace(batch.before(blame.duty), only=narrowing.only, assumed=None))
    if not blame.refusal.failing:
        return on_parent.passed
    return any(on_parent.tests.get(test) == "passed" for test in blame.refusal.failing)
