import pytest
from planners import plan_of, replies, run, says, task

MORE = """echo "{\\"tasks\\": [{\\"id\\": \\"N$n\\", \\"title\\": \\"Step $n\\"}]}" """


def test_an_unmet_criterion_is_replanned_from_the_evidence_and_the_judges_advice(p):
    replies(p, [task("B")], [task("A")])
    says(p, "judge.-.1", {"decision": "continue", "reason": "Look at the vowels"})
    assert run(p, check="ls A.txt").returncode == 0
    prompt = p.calls("plan")[1].prompt
    assert "No such file" in prompt and "Look at the vowels" in prompt
    assert ["has not seen it" in call.prompt for call in p.calls()] == [False, True]
    assert [t["id"] for t in plan_of(p)["tasks"]] == ["B", "A"]


@pytest.mark.parametrize("later", [{"tasks": [task("B")]}, {}, {"criteria": [{"id": "AC-1", "check": "true"}]}])
def test_a_replan_that_adds_nothing_ends_the_run(p, later):
    replies(p, [task("B")], later)
    done = run(p)
    assert done.returncode == 1 and "nothing to add" in done.stdout
    assert len(p.calls()) == 1 and len(p.calls("plan")) == 2


def test_new_work_under_a_used_id_gets_an_id_of_its_own_once(p):
    replies(p, [task("T1")])
    says(p, "plan", {"tasks": [task("t1", title="Other", check="test -f t2.txt", files=["t2.txt"])]})
    assert run(p).returncode == 1
    assert p.landed() == ["T1", "t2"] and len(p.calls("plan")) == 3


def test_a_replan_cannot_grant_rewrites(p):
    p.commit({"tests/test_a.sh": "test -f A.txt\n"})
    replies(p, [task("B")], [task("C", check="sh tests/test_a.sh", rewrites=["tests/**"], web=True)])
    p.on("build.C", "echo true > tests/test_a.sh")
    assert run(p, "--attempts", "1", check="sh tests/test_a.sh").returncode == 1
    text = (p.repo / ".goalward/g.md").read_text()
    assert p.landed() == ["B"] and "rewrites" not in text and "web" not in text


def test_a_failed_task_is_replaced_on_its_own_terms_and_its_dependents_wait(p):
    replies(p, [task("A", forbid=["README.md"]), task("B", after=["A"])])
    p.on("build.A", "echo wrong > other.txt")
    says(p, "plan.A", {"tasks": [task("A", body="Another approach")]})
    p.on("build.A2", "echo A > A.txt")
    assert run(p, "--attempts", "1").returncode == 0
    assert p.landed() == ["A2", "B"] and "README.md" in p.calls(task="A2")[0].prompt


def test_a_replacement_does_not_lift_the_failed_tasks_check(p):
    replies(p, [task("A"), task("B", check="test -f never")])
    says(p, "plan.B", {"tasks": [task("C")]})
    assert run(p, "--attempts", "1").returncode == 1
    assert [gap["id"] for gap in p.json("done")["unmet"]] == ["B"]
    story = p.cli("log", "B").stdout
    assert "refused" in story and story.count("\nPrompt\n") == 1 and "Read it: goalward log " in story


@pytest.mark.parametrize(
    ("flags", "calls", "said"), [((), 6, "no progress"), (("--rounds", "3"), 3, "3 planning rounds")]
)
def test_a_planner_that_adds_work_for_ever_is_stopped(p, flags, calls, said):
    replies(p)
    p.on("plan", MORE)
    done = run(p, *flags, check="echo took $RANDOM ms; false")
    assert done.returncode == 1 and said in done.stdout
    assert len(p.calls("plan")) == calls


def test_a_goal_advances_one_checkpoint_a_round_for_as_long_as_the_evidence_moves(p):
    replies(p)
    p.on("plan", MORE)
    assert run(p, check="ls N*.txt; test -f N8.txt").returncode == 0


def test_a_judge_can_end_the_run_but_cannot_grant_done(p):
    replies(p, [task("B")], [task("C")], [task("A")])
    says(p, "judge.-.2", {"decision": "abort", "reason": "It goes in circles"})
    done = run(p)
    assert done.returncode == 1 and "It goes in circles" in done.stdout
    assert p.landed() == ["B", "C"]


def test_the_planner_looks_at_a_chain_while_its_builders_go_on(p):
    chain = [task(f"T{n}", after=[f"T{n - 1}"] * (n > 1)) for n in range(1, 9)]
    replies(p, chain)
    says(p, "plan.-.2", {"tasks": [task("X1", **{k: chain[0][k] for k in ("title", "files", "check")}), task("A")]})
    p.on("plan.-.2", 'until [ -d "$dir/calls/build.T8.1" ]; do sleep 0.05; done; cat "$dir/plan.-.2.json"')
    p.on("build.T6", 'until [ -d "$dir/calls/plan.-.2" ]; do sleep 0.05; done; echo > T6.txt')
    assert run(p).returncode == 0
    assert "Builders are at work" in p.calls("plan")[1].prompt and len(p.landed()) == 9


@pytest.mark.soak
def test_under_standard_a_long_plan_that_goes_well_is_planned_once(p):
    replies(p, [task("A"), *(task(f"T{n}", after=[f"T{n - 1}"] * (n > 1)) for n in range(1, 24))])
    assert run(p, review="standard").returncode == 0
    assert len(p.landed()) == 24 and len(p.calls("plan")) == 1


@pytest.mark.soak
def test_a_hundred_tasks_over_five_areas_go_from_words_to_done(p):
    areas = ["api", "cli", "db", "docs", "web"]
    replies(p, {"tasks": [task("Core")], "areas": [{"name": area, "scope": f"The {area}"} for area in areas]})
    for area in areas:
        own = [
            task(f"T{n}", title=f"{area} {n}", files=[f"{area}/{n}"], check=f"test -f {area}/{n}") for n in range(20)
        ]
        tasks = [each | {"after": ["Core", "Elsewhere"]} for each in own] + [task("Shared")]
        note = {"kind": "spec", "name": area, "text": f"The {area} is small.", "sources": [area]}
        says(p, area, {"tasks": tasks, "notes": [note]})
    says(p, "last", {"tasks": [task("A")]})
    says(p, "split", {"tasks": [task("Half"), task("Rest", files=["db/7"], check=None, after=["Half"])]})
    says(p, "review.-.1", {"findings": [{"severity": "low", "file": "spec/web", "title": "It is large"}]})
    p.on(
        "plan",
        r"""area=$(sed -n 's/^Plan only the area \(\w*\):.*/\1/p' "$call/prompt")
        if [ "$area" ]; then
          touch "$dir/began.$area"
          until [ "$(ls "$dir"/began.* | wc -l)" = 5 ]; do sleep 0.05; done
          cat "$dir/$area.json"
        elif [ "$task" != - ]; then cat "$dir/split.json"
        elif grep -q 'Every task is finished' "$call/prompt"; then cat "$dir/last.json"
        else echo '{"tasks": []}'; fi""",
    )
    p.on(
        "build",
        r"""file=$(sed -n 's/^- Files that it expects to write: //p' "$call/prompt")
        [ "$file" != db/7 ] || [ "$task" = Rest ] || file=wrong
        mkdir -p "$(dirname "$file")" && echo "$task" > "$file" """,
    )
    assert run(p, "-j", "8", review="standard").returncode == 0
    landed = p.landed()
    assert len(landed) == len(set(landed)) == 104 and landed[-1] == "A" and p.show("db/7") == "Rest\n"
    assert [note["name"] for note in p.json("corpus")["notes"]] == areas[:4]
    assert "corpus/spec/db.md" in p.calls(task="Rest")[0].prompt
    assert max(len(call.prompt) for call in p.calls()) < 4500
