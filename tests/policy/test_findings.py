"""A finding's identity follows its content."""

from hypothesis import given
from hypothesis import strategies as st

from goalward.policy.records import Finding, Rules
from goalward.policy.reviews.findings import take
from goalward.policy.state import State

TITLES = ["Leaks a file handle", "Off by one in the pager", "SQL built from a string"]
findings = st.builds(
    Finding, st.just("high"), st.sampled_from(TITLES), st.sampled_from(["a.py", "b.py"]), st.integers(1, 9)
)
reviews = st.lists(findings, max_size=6).map(tuple)


def goal():
    return State(rules=Rules(lenses=("correctness", "security")))


def content(found):
    return {(finding.file, finding.title) for finding in found}


def still_open(state):
    return content(tracked.finding for tracked in state.open_findings())


@given(reviews)
def test_ids_depend_on_neither_order_nor_line(found):
    moved = tuple(Finding("high", each.title.upper(), each.file, 500) for each in reversed(found))
    ids = set(take(goal(), found, "correctness", "tree"))
    assert ids == set(take(goal(), moved, "correctness", "tree")) and len(ids) == len(content(found))


@given(reviews, reviews, reviews)
def test_a_lens_closes_only_what_it_reported_and_reports_no_more(first, other, second):
    state = goal()
    take(state, first, "correctness", "old")
    take(state, other, "security", "old")
    take(state, second, "correctness", "new")
    assert still_open(state) == content(second) | (content(other) - content(first))


@given(findings, reviews)
def test_a_waiver_covers_its_own_finding_at_its_own_severity(waived, later):
    state = goal()
    (name,) = take(state, (waived,), "correctness", "old")
    state.reviews.findings[name].state = "waived"
    take(state, later, "correctness", "new")
    assert still_open(state) == content(later) - content([waived])
    take(state, (Finding("critical", waived.title, waived.file),), "correctness", "newer")
    assert still_open(state) == content([waived])
