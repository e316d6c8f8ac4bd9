import pytest
from planners import WORDS, draft, plan_of, replies, run, says, task

ABC = [task("A"), task("B"), task("C")]
QUESTION = {"question": "Which separator?", "default": "Commas", "tasks": ["A"]}


def test_a_plan_is_drafted_approved_and_run_in_three_steps(p):
    replies(p, [task("A")])
    assert draft(p).returncode == 0
    assert p.resume() == 3
    file = p.repo / ".goalward/g.md"
    file.write_text(file.read_text() + "\nMind the edges.\n")
    assert p.cli("plan", "add", "Write more", "--after", "a", "--id", "B").returncode == 0
    assert p.cli("plan", "approve").returncode == 0 and not p.calls()
    assert p.resume() == 0
    assert p.landed() == ["A", "B"] and len(p.calls("plan")) == 1 and "Mind the edges" in p.calls()[0].prompt


def test_criteria_alone_are_a_plan_whose_tasks_come_in_the_next_round(p):
    replies(p, {"criteria": [{"check": "test -f B.txt"}]}, [task("A")], [task("B")])
    assert run(p).returncode == 0 and p.landed() == ["A", "B"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ('{"tasks": [{"id": "A",}]}', "JSON object"),
        ({"tasks": [task("A", after=["B"]), task("B", after=["A"])]}, "cycle"),
        ({"tasks": [task("A"), task("a")]}, "duplicate id"),
        ({"tasks": [task("A", files={"a": 1})]}, "task A: files"),
    ],
)
def test_an_unusable_reply_is_asked_for_again_with_the_reason(p, reply, reason):
    replies(p, reply, [task("A")])
    assert draft(p).returncode == 0
    assert reason in p.calls("plan")[1].prompt.partition("could not be used")[2]


def test_github_is_asked_only_by_a_criterion_and_only_at_the_end(p):
    ci = "goalward probe github"
    replies(p, [task("A", check=ci)], {"tasks": [task("A")], "criteria": [{"check": ci}]})
    assert draft(p).returncode == 0
    assert "make this a criterion" in p.calls("plan")[1].prompt
    assert "when: final" in (p.repo / ".goalward/g.md").read_text()


def test_a_large_plan_is_revised_too(p):
    replies(p, {"areas": [{"name": "all", "scope": "Everything"}]}, ABC, {"drop": ["C"]})
    says(p, "review", {"findings": [{"severity": "high", "title": "C is not asked for"}]})
    assert draft(p, review="standard").returncode == 0
    assert [t["id"] for t in plan_of(p)["tasks"]] == ["A", "B"]


def test_a_planner_that_echoes_its_prompt_is_given_up(p):
    p.on("plan", 'cat "$call/prompt"')
    done = run(p)
    assert done.returncode == 1 and "no usable reply" in done.stdout
    assert len(p.calls("plan")) == 3 and not p.calls()


def test_a_plan_whose_checks_cannot_fail_is_sent_back(p):
    replies(p, [task("A", check="true")], [task("A")])
    assert p.cli("plan", "new", WORDS, "--agent", "first").returncode == 0
    assert "a check that can fail" in p.calls("plan")[1].prompt


def test_a_loosely_written_reply_is_understood_and_changes_none_of_the_users_criteria(p):
    tasks = [
        {"id": 1, "title": "One\nline", "size": "small", "mode": "normal", "covers": ["ac-1"], "done": True},
        {"id": None, "description": "Second", "depends_on": [1], "check": None},
        task("Last", after="t1", agent="unheard-of"),
    ]
    replies(p, {"tasks": tasks, "criteria": [{"id": "AC-1", "check": "test -f other"}], "questions": ["Why?", None]})
    assert draft(p).returncode == 0
    plan = plan_of(p)
    assert [(t["id"], t["after"]) for t in plan["tasks"]] == [("1", []), ("T1", ["1"]), ("Last", ["T1"])]
    assert [c["check"] for c in plan["criteria"]] == ["test -f A.txt", "test -f other"]
    assert "covers: AC-2" in (p.repo / ".goalward/g.md").read_text() and not plan["tasks"][0]["claimed_done"]


def test_a_second_agent_reviews_the_plan_and_the_planner_revises_it_once(p):
    replies(p, [task("A"), task("B", check=None), task("C")], {"tasks": [task("D")], "drop": ["C"]})
    says(p, "review", {"findings": [{"severity": "high", "file": "C", "title": "C is not asked for"}]})
    assert p.cli("plan", "new", WORDS, "-g", "g", "--review", "thorough").returncode == 0
    (review,) = p.calls("review")
    assert review.agent == "second" and "B has no check" in review.prompt
    assert "C is not asked for" in p.calls("plan")[1].prompt
    assert [t["id"] for t in plan_of(p)["tasks"]] == ["A", "B", "D"]


def test_a_finding_that_the_planner_ignores_is_shown_at_approval(p):
    replies(p, ABC)
    says(p, "review", {"findings": [{"severity": "high", "title": "C is not asked for"}]})
    assert "C is not asked for" in draft(p, review="thorough").stdout
    assert len(p.calls("plan")) == 2


def test_an_unanswered_question_is_an_assumption_and_a_later_answer_amends_the_work(p):
    replies(p, {"tasks": [task("A")], "questions": [QUESTION] * 5})
    assert run(p).returncode == 0
    assert "Which separator? Assumed: Commas" in p.calls()[0].prompt
    assert len(p.json("plan", "questions")["questions"]) == 4
    assert p.cli("answer", "Q1", "Semicolons").returncode == 0
    assert p.resume() == 0
    assert len(p.landed()) == 2 and "Semicolons" in p.calls()[1].prompt


def test_answers_before_approval_send_the_plan_back(p):
    replies(p, {"tasks": [task("A")], "questions": [QUESTION, {"question": "Quoted?", "default": False}]}, ABC)
    draft(p)
    p.cli("answer", "Q1", "Semicolons")
    p.cli("answer", "Q2", "Always")
    assert "revised" in p.cli("plan", "approve").stderr
    assert p.cli("plan", "new", "-g", "g").returncode == 0
    text = (p.repo / ".goalward/g.md").read_text()
    assert "Answer: Semicolons" in text and "Answer: Always" in text and "Assumed" not in text and "### C" in text


def test_no_prompt_holds_any_of_a_hidden_command(p):
    secret = "test -f A.txt -a -n " + "s3cret" * 20
    p.configure(f'checks = [{{check = "{secret}", hidden = true}}]')
    replies(p, [task("B"), task("C"), task("D")], [task("A")])
    assert run(p, check="test -f B.txt", review="thorough").returncode == 0
    assert not any("s3cret" in call.prompt for call in p.calls("*"))


def test_builders_hear_what_was_learnt_in_the_part_of_their_briefs_that_they_share(p):
    tasks = [task("A"), task("B", after=["A"]), task("C", after=["A"])]
    replies(p, {"tasks": tasks, "learnt": "Tests live in spec/."})
    p.on("build.A", """echo A > A.txt; echo '{"learnt": "Set TZ first."}'""")
    assert run(p, review="thorough").returncode == 0
    first, second, third = (p.calls(task=name)[0].prompt.partition("# Your task")[0] for name in "ABC")
    assert "Tests live in spec/." in first and "Set TZ first." in second
    assert second == third and second.startswith(first.partition("\n\nWhen all tasks")[0])
    reviews = [call.prompt.partition("# What to review")[0] for name in "ABC" for call in p.calls("review", name)]
    assert len(reviews) == 3 and len(set(reviews)) == 1
