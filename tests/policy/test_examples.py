"""Which examples a plan takes, and what a builder may hear of one."""

import pytest

from goalward.plan.markdown import parse, render
from goalward.plan.model import Check, Example, Plan, Task
from goalward.policy.examples.proposed import with_examples
from goalward.policy.redaction import topic_of

PLAN = Plan("Goal", "## Examples\n\nProse.\n\n## Hidden examples", tasks=(Task("T1", "Do", check=Check("make a")),))


@pytest.mark.parametrize("listed", [None, "none", 3, {"check": "make b"}, [[]], [None, "make b", {"title": "x"}]])
def test_what_is_no_list_of_examples_is_passed_over(listed):
    assert with_examples(PLAN, listed) == PLAN


def test_only_usable_examples_get_ids():
    useless = [{"check": "true"}, {"check": "make a"}, {"check": "make c", "timeout": "soon"}, {"check": {"a": 1}}]
    listed = [*useless, {"id": "T1", "check": "make b", "after": ["t1", "T9"]}, {"check": "make b"}]
    assert with_examples(PLAN, listed).examples == (
        Example("EX-1", "make b", Check("make b", hidden=True), "", ("T1",)),
    )


def test_examples_round_trip_through_the_plan_file():
    listed = [{"title": "## Two lines", "check": "set -e\ntest `a` = 1\nb", "body": "- check: `c`", "after": "T1"}]
    plan = with_examples(PLAN, [*listed, {"check": "score", "expect": "n >= 2", "timeout": 90}])
    reading = parse(render(plan))
    assert len(plan.examples) == 2 and reading.plan == plan and not reading.errors


@pytest.mark.parametrize(
    "entry, message",
    [
        ("### EX-1: One\n", "has no `check`"),
        ("### T2: One\n- check: `a`\n", "would be read as a hidden example"),
        ("### EX-1: One\n- check: `a`\n- files: a.py\n", "not a field of an example"),
        ("### EX-1: One\n- check: `a`\n### EX-1: Two\n- check: `b`\n", "duplicate id EX-1"),
    ],
)
def test_a_slip_in_a_written_example_is_named(entry, message):
    (error,) = parse(f"# Goal\n## Tasks\n### T1: Do\n## Hidden examples\n{entry}").errors
    assert message in error.message


@pytest.mark.parametrize(
    "title, topic",
    [
        ("Accents in a user's name", "Accents in a user's name"),
        ("4321 is doubled", "… is doubled"),
        ("The slug of 'Crème brûlée'", "The slug of …"),
        ("test $(slug 'Crème brûlée' 4321)…", "other inputs"),
        ("4321", "other inputs"),
    ],
)
def test_a_topic_gives_no_value_away(title, topic):
    assert topic_of(Example("EX-1", title, Check("test $(slug 'Crème brûlée' 4321) = creme-brulee"))) == topic
