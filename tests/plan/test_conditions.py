import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.plan.closing import last_json_object
from goalward.plan.conditions import parse_condition, parse_expect, unmet

NAN, INFINITY = float("nan"), float("inf")
# A condition, values that meet it, and values that do not.
MEANINGS = [
    (">= 90%", [90, 93, "93%", "93.5 %", "93", "19/20"], [89.9, "89%", 0.5, True, None, NAN, INFINITY, "nan", [95]]),
    ("<= 5%", [0, 0.03, 4, "0.5%"], [0.5, 1, 6]),
    ("<= 110%", [95, 1.05], [1.5, 120]),
    (">= 0.9", [0.9, "93%"], ["50%", 0.89]),
    ("0 errors", [0, "0", "0 errors", "0 Errors", [], {"errors": 0}], [10, "10 errors", "0 warnings", False, [0], {}]),
    ("<= 2 errors", ["1 error", ["a", "b"]], [["a", "b", "c"], "0 errors, 5 crashes"]),
    ("100% pass", [100, "100%", "100% passed", "12/12 tests passed"], [99.9, "100% fail", True, 1, "0/0", "11/12"]),
    ("< 200ms", [150, "150ms", "0.15 s"], [200, "1s", "150 MB", "3 fortnights"]),
    ("< 200", [199], ["3s"]),
    ("<= 1.5 MB", ["1500 kB", "1 MiB"], ["1.5 MiB", "1 GB"]),
    ("at least 1,000", [1000, "1e3", 10**400], [999, "1,5"]),
    ("5", [5, 5.0, "5"], [6, "55"]),
    ("complete", ["complete", "complete\n"], ["incomplete", "not complete", "Complete", True, ["complete"]]),
    ("!= failed", ["ok"], ["failed", "FAILED", None, 3]),
    ("!= null", [7, 0, False, "Ada", {"name": "Ada"}, []], [None]),
    ("null", [None], [0, False, "", {}]),
    ("in progress", ["in progress"], ["done"]),
    ("12/12", ["12/12", "12/12 passed"], ["3/3", "12/13", 12, "100%"]),
    (">= 9/10", ["9/10", "19/20"], ["1/1", "9/20"]),
    ("0 failed tests", ["0 failed", "0 tests failed"], ["0 passed tests"]),
    ("100% pass", [], ["100% not passed"]),
    ('"1.10"', ["1.10"], ["1.1", 1.1]),
    ("1.2.3", ["1.2.3"], ["1.2"]),
    ("true", [True], [1, False, "yes"]),
]  # fmt: skip


@pytest.mark.parametrize(("text", "meeting", "failing"), MEANINGS, ids=[row[0] for row in MEANINGS])
def test_a_condition_means_what_its_writer_meant(text, meeting, failing):
    condition = parse_condition(text)
    assert [value for value in meeting if condition.objection(value, "x")] == []
    assert [value for value in failing if not condition.objection(value, "x")] == []


@pytest.mark.parametrize("value", [0.9, 0.93, 1])
def test_a_value_that_may_be_a_fraction_or_a_percentage_fails_and_says_so(value):
    assert "fraction or a percentage" in parse_condition(">= 90%").objection(value, "coverage")


def test_a_unit_in_the_keys_name_counts():
    printed = '{"p95_ms": 1500, "time_s": 3, "errorPercent": 0.5}'
    assert unmet("p95_ms < 2s, errorPercent < 1%, time_s < 200ms", printed) == ["time_s is 3; expected < 200ms"]


@pytest.mark.parametrize(
    "text",
    ["", ",", "good", ">= 90%", "a >=", "a => 9", "a >= ninety", "a = 90%%", "a > 5k", "a = 9 or more", "a > 1,5",
     "a = 1 b = 2", "a ~= 3", 'a = "open', "a > 1 or b > 1",
     "a != 5xx", "a = 2xx", "a != failed or cancelled", "a = ok or skipped", "a != failed|cancelled", "a != fail*",
     "a != failed/cancelled", "a != 500,502", "a != 500-599", "a != empty", "a: under 200ms", "a: not failed",
     "a >= 5 hundred", "a >= 5M", "a < 3wk", "a < 5 at least", "seconds < 5 MB", "seconds < 200 jiffies"],
)  # fmt: skip
def test_an_unreadable_condition_is_refused_up_front(text):
    with pytest.raises(ValueError, match=r"cannot read|no condition"):
        parse_expect(text)


@pytest.mark.parametrize(
    ("key", "met", "too_much"),
    [("seconds", 0.1, 3), ("seconds.p95", 0.1, 3), ("ms_per_request", 150, 250), ("elapsed_min", 0.001, 3)],
)
def test_a_unit_anywhere_in_the_key_counts(key, met, too_much):
    assert not unmet(f"{key} < 200ms", json.dumps({key: met}))
    assert unmet(f"{key} < 200ms", json.dumps({key: too_much}))


def test_a_stored_condition_that_is_no_longer_understood_is_unmet():
    assert "cannot read" in unmet("status != 5xx", '{"status": 200}')[0]


def test_expect_reads_paths_in_the_json_between_other_lines():
    printed = {"totals": {"runs": [{"n": 2}]}, "app.py": {"lines": 3}, "errors": 0, "note": "a, b and c"}
    output = f'{{"errors": 9}}\nworking {{\r\n{json.dumps(printed, indent=2)}\r\nDone in 0.3s\n'
    assert unmet('totals.runs[0].n = 2 and app.py.lines > 2; 0 errors, note = "a, b and c"', output) == []
    assert unmet("totals.gone >= 0, errors: 1", output) == [
        "totals.gone is missing; expected >= 0",
        "errors is 0; expected 1",
    ]


@pytest.mark.parametrize("output", ["", "errors = 0", '{"errors": 0}\n{"errors": oops}', '{"errors": 0}\n{"errors": 4'])
def test_expect_fails_unless_the_last_json_is_whole(output):
    assert unmet("errors = 0", output)


json_values = st.recursive(
    st.none() | st.integers() | st.text('{}[]"\\`\n aé'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('{}"\\a'), inner, max_size=3),
)


@given(st.text('{}"\\`\n a'), json_values, st.sampled_from(["{}", "```json\n{}\n```\r\n", "{}\x1b[0m\n"]))
def test_the_object_that_ends_a_text_is_found_whatever_precedes_it(before, value, form):
    assert last_json_object(before + form.format(json.dumps({"reply": value}))) == {"reply": value}


@pytest.mark.parametrize(
    "text", ['{"a": 1} and more', '[{"a": 1}]', '{"review": {"findings": []}', '[{"a": 1}, {"b": 2}']
)
def test_an_object_in_the_middle_or_in_a_cut_off_reply_is_not_the_last(text):
    assert last_json_object(text) is None


def test_prose_that_ends_in_a_quoted_word_may_introduce_the_object():
    assert last_json_object('My findings for "T1":\n{"findings": []}') == {"findings": []}


@pytest.mark.parametrize("piece", ["{", "}", '"}', '\\"', '{"a":', "[{]", "]"])
def test_four_megabytes_of_hostile_text_hold_no_reply(piece):
    assert last_json_object('{"a": ' + piece * (4_000_000 // len(piece)) + "x}") is None


@given(st.text("ab <>=!%,.;:\"'019e-/[]"), json_values)
def test_any_expect_is_refused_or_judged(expect, value):
    try:
        clauses = parse_expect(expect)
    except ValueError:
        return
    assert len(unmet(expect, json.dumps({"a": value}))) <= len(clauses)
