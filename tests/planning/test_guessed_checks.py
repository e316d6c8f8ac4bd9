"""A planner may correct a detected check, and none that the user gave."""

import pytest
from planners import WORDS, plan_of, replies, says, task
from project import DEFAULT_REPLIES

MAKEFILE = "test:\n\tsh tests/gone.sh\nlint:\n\tfalse\n"


def plan(p, corrections, *options):
    p.commit({"Makefile": MAKEFILE})
    replies(p, {"tasks": [task("A")], "corrections": corrections}, [task("A")])
    assert p.cli("plan", "new", WORDS, "-g", "g", "--agent", "first", "--review", "off", *options).returncode == 0
    return [criterion["check"] for criterion in plan_of(p)["criteria"]]


def test_a_guess_is_replaced_or_dropped_and_the_goal_is_done_without_it(p):
    assert plan(p, [{"id": "AC-1", "check": "test -f README.md"}, {"id": "AC-2"}]) == ["test -f README.md"]
    assert "guessed from the project's files: AC-1, AC-2" in p.calls("plan")[0].prompt
    assert "in place of the detected make test" in (p.repo / ".goalward/g.md").read_text()
    assert p.cli("run", "--yes").returncode == 0


@pytest.mark.parametrize(
    ("check", "options", "reason"),
    [
        ("test -f README.md", ["--check", "make test"], "is no guess"),
        (None, [], "may be replaced but not dropped"),
        ("make test || true", [], "cannot fail"),
    ],
)
def test_other_corrections_are_refused(p, check, options, reason):
    assert plan(p, [{"id": "AC-1", "check": check}], *options)[0] == "make test"
    assert reason in p.calls("plan")[1].prompt


@pytest.mark.parametrize(
    ("fields", "options", "status"), [({}, [], 0), ({"covers": ["AC-2"]}, [], 1), ({}, ["--check", "make lint"], 1)]
)
def test_a_linter_that_fails_at_the_start_binds_only_if_somebody_asked_for_it(p, fields, options, status):
    p.commit({"Makefile": "test:\n\ttest -f README.md\nlint:\n\tfalse\n"})
    replies(p, [task("A") | fields], [])
    done = p.cli("run", WORDS, "-g", "g", "--agent", "first", "--review", "off", "--yes", *options)
    assert done.returncode == status
    is_left_out = status == 0
    assert ("failed before any work" in p.cli("status").stdout) == is_left_out
    assert ("make lint" in (p.repo / ".goalward/g.md").read_text()) != is_left_out


LINT = "test:\n\ttest -f README.md\nlint:\n\ttest -f clean\n"
LEFT_OUT = "failed before any work"


@pytest.mark.parametrize(
    ("review", "role", "reply"),
    [
        ("off", "judge", {"decision": "abort", "reason": "The lint still fails"}),
        ("standard", "review", {"findings": [{"severity": "high", "task": "goal", "title": "The lint still fails"}]}),
    ],
)
def test_whoever_reads_the_result_last_is_asked_about_a_linter_that_was_left_out(p, review, role, reply):
    p.commit({"Makefile": LINT})
    p.configure(limits="attempts = 1")
    replies(p, [task("A")], [])
    says(p, "objection", reply)
    asked = f'grep -A9 "{LEFT_OUT}" "$call/prompt" | grep -q "^- .make lint"'
    p.on(role, f'if {asked}; then cat "$dir/objection.json"; else {DEFAULT_REPLIES[role]}; fi')
    done = p.cli("run", "Mend what the linter finds", "-g", "g", "--agent", "first", "--review", review, "--yes")
    assert done.returncode == 1 and "The lint still fails" in done.stdout


def test_a_plan_of_the_users_gets_a_judge_if_a_linter_was_left_out_and_no_reviewer_closes_it(p):
    p.commit({"Makefile": LINT.replace("README.md", "A.txt")})
    p.plan([], A={"does": "touch A.txt"})
    assert p.run() == 0
    assert [LEFT_OUT in call.prompt for call in p.calls("judge")] == [True]
