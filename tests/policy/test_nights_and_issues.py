"""What the goals of a night leave each other, and how far an issue's text is trusted."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.commands.issue_input import mentions
from goalward.github.issues import cut
from goalward.github.visible import visible_text
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy import reasons as why
from goalward.policy.checks.trust import gets_credentials, is_users
from goalward.policy.decide import decide
from goalward.policy.fold import apply
from goalward.policy.issues import CLOSING, closing_lines, closing_no_other, joined
from goalward.policy.records import Choice, Failure, Flags, Issue, Rules, SharedLimits, Usage, Used
from goalward.policy.run import sharing
from goalward.policy.run.waiting import waits_for_builder
from goalward.policy.state import State
from goalward.policy.status import standing
from goalward.policy.verdict import unmet

ISSUE = Issue("github.com", "acme/shop", 1, "It crashes")


def after(state, *events):
    for event in events:
        apply(state, event, at=0)
    return state


def plan_of(*commands, exclusive=False):
    tasks = [Task(f"T{n}", "Do it", check=Check(command, exclusive=exclusive)) for n, command in enumerate(commands)]
    return Plan("Goal", tasks=tuple(tasks))


def approved(plan):
    rules = Rules(roles={"build": (Choice("first"),)}, jobs=8, review="off")
    opened = on.Opened("g", Plan("Goal"), "base", "tree")
    return after(State(), opened, on.Configured(Flags(), rules), on.Drafted(plan), on.Approved())


def start_builders(state, others, limits, besides=Used()):  # noqa: B008
    after(state, on.Shared(sharing.share_for(others, limits, besides)), *sharing.rests_to_learn(state, others, 0))
    for event in decide(state, 0):
        after(state, event)
    return len(state.calls.open)


def reason(state):
    return standing(state, unmet(state, "tree", False), running=True).why


def test_a_goal_in_line_for_its_planner_needs_nobody():
    share = sharing.share_for([], SharedLimits(1), Used(), is_in_line=True)
    goal = after(State(), on.Opened("g", Plan("Goal"), "base", "tree"), on.Shared(share))
    assert reason(goal) == why.WaitsForTurn()
    assert reason(after(goal, on.Drafted(plan_of("a")))) == why.NeedsApproval(was_approved_before=False)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6), st.integers(1, 8))
def test_all_builders_are_used_and_no_more(sizes, jobs):
    goals = [approved(plan_of(*"abcd"[:size])) for size in sizes]
    started = [start_builders(goal, [each for each in goals if each is not goal], SharedLimits(jobs)) for goal in goals]
    assert sum(started) == min(jobs, sum(sizes))
    assert all(waits_for_builder(goal) and reason(goal) == why.WaitsForTurn() for goal in goals if not goal.calls.open)


def test_builders_with_exclusive_checks_take_turns_across_goals():
    one, other = (approved(plan_of("a", exclusive=True)) for _ in range(2))
    assert (start_builders(one, [other], SharedLimits(4)), start_builders(other, [one], SharedLimits(4))) == (1, 0)
    assert waits_for_builder(other)


def test_a_limit_that_one_goal_has_met_holds_for_the_other():
    one, other = approved(plan_of("a")), approved(plan_of("a"))
    start_builders(one, [], SharedLimits(4))
    after(one, on.CallEnded(*one.calls.open, Usage(), failure=Failure("limit", "slow down")))
    assert start_builders(other, [one], SharedLimits(4)) == 0
    assert not list(sharing.rests_to_learn(other, [one], 0))

    third = approved(plan_of("a"))
    assert not sharing.has_room_for(third, [one, other], jobs=1, now=0)
    after(third, on.Configured(Flags(), Rules(roles={"build": (Choice("second"),)})))
    assert sharing.has_room_for(third, [one, other], jobs=1, now=0)


@pytest.mark.parametrize(("limit", "flag"), [({"cost": 5}, "--cost"), ({"tokens": 5}, "--tokens")])
def test_what_the_others_have_spent_counts(limit, flag):
    assert start_builders(approved(plan_of("a")), [], SharedLimits(4, **limit), Used(cost=4, tokens=4)) == 1
    goal = approved(plan_of("a"))
    assert start_builders(goal, [], SharedLimits(4, **limit), Used(cost=5, tokens=5)) == 0
    assert sharing.needs_no_turn(goal)
    assert standing(goal, unmet(goal, "tree", False), running=False).next == f"goalward run --all {flag} N"


@pytest.mark.parametrize(
    ("command", "gets_them"),
    [
        ("goalward probe github", True),
        ("goalward probe github 12 --require 'unit tests' --require \"a (b)\" --wait=15m", True),
        ("make test", False),
        ("make && goalward probe github", False),
        ("goalward probe github; make", False),
        ("goalward probe github\nmake", False),
        ('goalward probe github --require "$(make name)"', False),
        ("goalward probe github `make name`", False),
    ],
)
def test_after_an_issue_only_the_users_bare_probe_of_github_gets_credentials(command, gets_them):
    outline = Plan("Goal", criteria=(Criterion("AC-1", "Given", check=Check(command)),))
    state = after(State(), on.Opened("g", outline, "base", "tree", issues=(ISSUE,)))
    assert gets_credentials(state, Check(command)) == gets_them
    assert not gets_credentials(state, Check("goalward probe github --repo the/planners"))
    assert gets_credentials(approved(plan_of(command)), Check(command))


def test_the_users_commands_are_told_from_the_planners():
    outline = Plan("Goal", criteria=(Criterion("AC-1", "Given", check=Check("given")),))
    state = after(
        State(),
        on.Opened("g", outline, "base", "tree", issues=(ISSUE,)),
        on.Drafted(plan_of("outdated")),
        on.Drafted(plan_of("planned")),
        on.Drafted(plan_of("planned ", "outdated", "edited"), by_user=True),
        on.Approved(),
        on.Extended((Task("A", "Added", check=Check("added")),)),
        on.Extended((Task("R", "Replanned", check=Check("replanned")),), by="planner"),
        on.RevisionAsked("More", (Criterion("AC-2", "Typed", check=Check("typed")),)),
        on.RevisionPlanned(plan_of("planned", "revised")),
        on.Drafted(plan_of("planned", "revised", "replanned"), by_user=True),
    )
    assert all(is_users(state, Check(command)) for command in ("given", "edited", "added", "typed"))
    for command in ("outdated", "planned", "planned ", "replanned", "revised", "unknown"):
        assert not is_users(state, Check(command))
    assert is_users(approved(plan_of("planned")), Check("planned"))


PIECES = ["Fixes", "closed", "resolve", ":", " ", "\n", "#1", "#12", "a/b#1", "GH-3", "https://github.com/a/b/issues/4"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_closes_another_issue(text):
    safe = closing_no_other(text, [ISSUE])
    assert {found["reference"] for found in re.finditer(CLOSING, safe)} <= {"#1"}
    assert closing_no_other(safe, [ISSUE]) == safe and closing_no_other(text, []) == text


def test_an_issue_that_is_read_again_is_still_to_be_closed():
    mentioned = Issue("github.com", "Acme/Shop", 1, "It still crashes", is_to_be_closed=False)
    (issue,) = joined([ISSUE], [mentioned])
    assert issue.title == "It still crashes" and issue.is_to_be_closed


def test_a_pull_request_elsewhere_names_the_issues_repository():
    assert closing_lines([ISSUE], "github.com", "me/fork") == ["Closes acme/shop#1"]
    assert closing_lines([ISSUE], "other.test", "acme/shop") == []


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("\ufeffa<!-- x\r\ny -->b\u200b\U000e0041\x1b[8m", "ab"),
        ("a\n\n<!-- never closed\n\nb", "a"),
        ("It chokes on <!-- alone.", "It chokes on <!-- alone."),
        ("```html\n<!-- shown -->\n```\n<!-- x -->", "```html\n<!-- shown -->\n```"),
        ("`<!-- shown -->` \\`<!-- x -->`", "`<!-- shown -->` \\``"),
        ("<div>\n`<!-- x -->`\n</div>", "<div>\n``\n</div>"),
    ],
)
def test_an_agent_gets_only_what_a_reader_sees(text, seen):
    assert visible_text(text) == seen


@given(st.text("ab\n", min_size=1, max_size=20), st.integers(1, 300))
def test_a_text_is_bounded_as_it_is_quoted(piece, times):
    shown = cut(piece * times, 200)
    assert len(shown) + 4 * shown.count("\n") <= 250


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("#12", {12: True}),
        ("Please fix issues #1, #2 and a/b#3, as in #4", {1: True, 2: True, 3: True, 4: False}),
        ("Implement https://github.com/a/b/issues/5#issuecomment-6", {5: True}),
        ("Fix PR #7, C#8, `#9`, #00ff00, &#10; and a.html#11", {}),
    ],
)
def test_a_goals_words_say_which_issues_it_settles(words, named):
    assert {int(found["number"]): is_settled for found, is_settled in mentions(words)} == named
