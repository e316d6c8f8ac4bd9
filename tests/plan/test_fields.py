import pytest

from goalward.plan.fields import criterion_from_fields, task_from_fields
from goalward.plan.model import Check, Criterion, Task
from goalward.plan.values import parse_duration


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), (1.5, 1.5), ("10M", 600), ("1h 30m", 5400), ("2 mins", 120)])
def test_a_duration_is_read_in_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5m", "0", "nan", "inf", "5 parsecs", "1h30", "1,5h", True])
def test_anything_else_is_no_duration(text):
    with pytest.raises(ValueError, match="length of time"):
        parse_duration(text)


def test_strings_and_typed_values_give_the_same_record():
    typed = {"id": "AC-1", "check": "make", "timeout": 60, "hidden": True, "except": ["t[a, b]", "u"], "when": "final"}
    written = typed | {"check": "`make`", "timeout": "1m", "hidden": "Yes", "except": "t[a, b], u"}
    expected = Criterion("AC-1", "make", "", Check("make", "", 60, False, ("t[a, b]", "u"), True), final=True)
    assert criterion_from_fields(typed) == criterion_from_fields(written) == expected


def test_an_agents_reply_may_hold_strays_but_cannot_claim_done():
    reply = {"id": 2, "title": "a\nb", "depends_on": [1], "check": None, "timeout": 5, "risk": "low", "done": True}
    assert task_from_fields(reply, lenient=True) == Task("2", "a b", after=("1",))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"id": "a b"}, "cannot be an id"),
        ({"id": "a..b"}, "cannot be an id"),
        ({"check": True}, "check: expected text"),
        ({"files": ["a\n- rewrites: **"]}, "one line"),
        ({"files": [{"path": "a"}]}, "files: expected text"),
        ({"size": "nan"}, "above 0"),
        ({"size": 10**400}, "above 0"),
        ({"mode": "fast"}, "one-shot or loop or direct"),
        ({"web": "maybe"}, "yes or no"),
        ({"forbids": "a"}, "did you mean `forbid`"),
    ],
)
def test_a_bad_value_is_refused_by_name(fields, words):
    with pytest.raises(ValueError, match=words):
        task_from_fields({"id": "T1"} | fields)
