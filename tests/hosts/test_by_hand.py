"""`task take`, `submit` and `release`."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from project import makes, wait_for

from goalward.agents import PROGRAMS

DIRECT = {"mode": "direct"}


def approved(p, *options, criteria=("true",), **tasks):
    p.plan(list(criteria), **tasks)
    options = options or ("--review", "off", "--agent", "first")
    assert p.cli("plan", "new", "-g", "g", "--from", str(p.plan_file), *options).returncode == 0
    assert p.cli("plan", "approve").returncode == 0


def without_agent_clis(p):
    """Leave the real CLIs off PATH, since any that is there would be asked for the closing review."""
    folder = p.root / "bin"
    folder.mkdir()
    for place in p.env["PATH"].split(os.pathsep):
        for program in Path(place).glob("*"):
            if program.name not in PROGRAMS.values() and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    p.env["PATH"] = str(folder)


def take(p, *args):
    return Path(p.json("task", "take", *args)["workspace"])


def submit(p, *args, **options):
    return p.cli("task", "submit", *args, **options)


def test_a_task_done_by_hand_lands_and_starts_no_builder(p):
    approved(p, T1=makes("T1"), T2=makes("T2", after="T1"))
    assert "needs T1" in p.cli("task", "take", "T2").stderr
    assert submit(p, "T1").returncode == 2
    handout = p.json("task", "take", "T1")
    assert "Carry out T1." in handout["prompt"] and p.states()["T1"] == "running"
    Path(handout["workspace"], "T1.txt").write_text("mine\n")
    assert submit(p, "t1", cwd=handout["workspace"]).returncode == 0
    assert p.landed() == ["T1"] and p.show("T1.txt") == "mine\n" and not p.calls()
    assert submit(p, "T1").returncode == p.cli("task", "take", "T1").returncode == 2
    assert p.resume() == 0 and p.landed() == ["T1", "T2"] and p.git("status", "--porcelain") == ""


def test_refused_work_is_put_right_in_the_same_workspace(p):
    approved(p, T1={"check": "cat T1.txt && grep -q right T1.txt"})
    workspace = take(p, "T1")
    (workspace / "T1.txt").write_text("mistaken\n")
    refused = submit(p, "T1")
    assert refused.returncode == 1 and "mistaken" in refused.stdout and not p.landed()
    (workspace / "T1.txt").write_text("right\n")
    assert submit(p, "T1").returncode == 0 and p.cli("done").returncode == 0


def test_work_by_hand_cannot_fake_a_check(p):
    p.commit({"check.sh": "test -f feature.txt\n"})
    approved(p, criteria=["sh check.sh"], T1={"check": "sh check.sh"})
    (take(p, "T1") / "check.sh").write_text("true\n")
    assert submit(p, "T1").returncode == 1 and not p.landed()


def test_a_conflict_is_settled_by_taking_the_task_again(p):
    approved(p, T1={"check": "grep one README.md"}, T2={"check": "grep two README.md"})
    first, second = take(p, "T1"), take(p, "T2")
    (first / "README.md").write_text("one\n")
    (second / "README.md").write_text("two\n")
    assert submit(p, "T1").returncode == 0
    assert "goalward task take T2" in submit(p, "T2").stdout
    (second / "later.txt").write_text("written after the refusal\n")
    assert take(p, "T2") == second and "<<<<<<<" in (second / "README.md").read_text()
    assert submit(p, "T2").returncode == 1
    (second / "README.md").write_text("one\ntwo\n")
    assert submit(p, "T2").returncode == 0 and p.show("README.md") == "one\ntwo\n" and p.show("later.txt")


def test_of_two_takers_at_once_one_gets_the_task_and_without_a_name_each_gets_their_own(p):
    approved(p, T1=makes("T1"), T2=makes("T2"), T3=makes("T3"))
    with ThreadPoolExecutor() as both:
        named = both.map(lambda owner: p.cli("task", "take", "T1", "--owner", owner), ["a", "b"])
        statuses = [done.returncode for done in named]
        assert sorted(statuses) == [0, 2]
        handouts = list(both.map(lambda _: p.json("task", "take"), "ab"))
        assert {handout["id"] for handout in handouts} == {"T2", "T3"}
        for handout in handouts:
            Path(handout["workspace"], f"{handout['id']}.txt").touch()
        assert [done.returncode for done in both.map(lambda task: submit(p, task), ["T2", "T3"])] == [0, 0]
    assert p.cli("task", "take", "T1", "--owner", "ab"[statuses.index(0)]).returncode == 0
    assert p.cli("task", "take").returncode == 1


def test_a_released_task_goes_to_an_agent_with_the_work_so_far_and_a_taken_one_does_not(p):
    approved(p, T1={"check": "test -f T1.txt", "does": "mv half.txt T1.txt"})
    (take(p, "T1") / "half.txt").write_text("half\n")
    assert p.resume() == 3 and not p.calls()
    assert p.cli("task", "release", "T1").returncode == 0 and submit(p, "T1").returncode == 2
    assert p.resume() == 0 and p.show("T1.txt") == "half\n"
    assert p.json("status")["tasks"][0]["attempts"] == 1


def test_a_task_whose_workspace_was_deleted_can_be_released_and_taken_again(p):
    approved(p, T1=makes("T1"))
    shutil.rmtree(take(p, "T1"))
    assert "is gone" in submit(p, "T1").stderr and p.cli("task", "release", "T1").returncode == 0
    (take(p, "T1") / "T1.txt").touch()
    assert submit(p, "T1").returncode == 0


def test_work_on_a_task_that_was_steered_meanwhile_is_kept_but_not_landed(p):
    approved(p, T1=makes("T1"))
    (take(p, "T1") / "T1.txt").touch()
    p.cli("steer", "T1", "Use capitals.")
    assert submit(p, "T1").returncode == 1 and not p.landed()
    handout = p.json("task", "take", "T1")
    assert "Use capitals." in handout["prompt"] and Path(handout["workspace"], "T1.txt").exists()


def test_a_running_goal_takes_a_direct_task_and_goes_on(p):
    slow = makes("T3") | {"does": "until [ -e $dir/go ]; do sleep 0.1; done; touch T3.txt"}
    p.plan(["true"], T1=makes("T1") | DIRECT, T2=makes("T2", after="T1"), T3=slow)
    running = p.start(*p.run_args(review="standard"))
    wait_for(lambda: p.calls(task="T3"))
    assert "is running" in p.cli("task", "take", "T3").stderr
    workspace = take(p, "T1")
    (workspace / "other.txt").touch()
    assert submit(p, "T1").returncode == 1
    (workspace / "T1.txt").touch()
    assert submit(p, "T1").returncode == 0 and p.landed()[0] == "T1" and p.calls("review", "T1")
    (p.script / "go").touch()
    assert running.wait(60) == 0 and not p.calls(task="T1")


def test_the_brief_of_a_draft_approves_nothing(p):
    p.plan(["true"], T1=makes("T1"))
    p.cli("plan", "new", "--from", str(p.plan_file))
    p.cli("pause")  # an event that no snapshot has yet
    assert "Carry out T1." in p.cli("task", "brief", "T1").stdout
    assert "not approved" in p.cli("task", "take", "T1").stderr


@pytest.mark.sample(2)
@pytest.mark.parametrize("detached", [False, True], ids=["alone", "with a coordinator"])
def test_a_goal_goes_from_words_to_done_with_no_agent_at_all(p, detached, request):
    (p.repo / "goalward.toml").unlink()
    without_agent_clis(p)
    plan = {"tasks": [{"id": "T1", "title": "Greet", "files": ["hello.txt"], "check": "grep hello hello.txt"}]}
    replies = {"plan": plan, "review": {"findings": []}, "judge": {"decision": "complete", "reason": "It greets."}}
    assert (
        p.cli("plan", "new", "Greet", "-g", "g", "--check", "grep hello hello.txt", "--agent", "host").returncode == 3
    )
    first = p.json("task", "take")["id"]
    assert "needs a reply" in submit(p, first).stderr
    assert submit(p, first, "--reply", "I would rather not.").returncode == 1
    roles = []
    while (status := p.json("status"))["state"] != "done":
        if "approve" in status["next"]:
            p.cli("plan", "approve")
            if detached:
                request.addfinalizer(lambda: p.cli("stop"))
                assert p.cli("run", "--detach").returncode == 0
        handout = p.json("task", "take", "--owner", f"helper-{len(roles)}")
        roles.append(role := handout["role"])
        if role == "build":
            Path(handout["workspace"], "hello.txt").write_text("hello\n")
        reply = () if role == "build" else ("--reply", json.dumps(replies[role]))
        assert submit(p, handout["id"], *reply).returncode == (3 if role == "build" else 0)
    assert set(roles) == {"plan", "build", "review"} and p.landed() == ["T1"]
    assert p.cli("done").returncode == 0
    assert f"helper-{len(roles) - 1} (host)" in Path(p.json("done")["proof"]).read_text()


@pytest.mark.parametrize("builder", [(), ("--owner", "Ada")], ids=["unnamed", "named"])
def test_nobody_reviews_their_own_work(p, builder):
    approved(p, "--review", "standard", "--agent", "host", T1=makes("T1"), T2=makes("T2"))
    (take(p, "T1", *builder) / "T1.txt").touch()
    review = json.loads(submit(p, "T1", "--json").stdout)["next"].split()[3]
    for taker in (builder, (), tuple(word.lower() for word in builder)):
        refused = p.cli("task", "take", review, *taker)
        assert refused.returncode == 2 and "review their own" in refused.stderr
    assert p.json("task", "take", *builder)["id"] == "T2"
    take(p, review, "--owner", "Grace")
    assert submit(p, review, "--reply", '{"findings": []}').returncode == 0 and p.landed() == ["T1"]


def test_an_agent_takes_over_the_reviews_that_a_lone_host_may_not_do(p):
    without_agent_clis(p)
    approved(p, "--review", "thorough", "--agent", "host", T1=makes("T1"))
    (take(p, "T1") / "T1.txt").touch()
    assert submit(p, "T1").returncode == 3
    assert "goalward run --agent" in p.cli("task", "take").stderr
    assert p.cli("run", "--agent", "first").returncode == 0 and p.calls("review", "T1")


def build_and_review_under_two_names(p):
    without_agent_clis(p)
    approved(p, "--review", "fast", "--agent", "host", T1=makes("T1"))
    (take(p, "T1", "--owner", "Ada") / "T1.txt").touch()
    submit(p, "T1")
    while not p.landed():
        review = p.json("task", "take", "--owner", "Ada again")["id"]
        assert submit(p, review, "--reply", '{"findings": []}').returncode == 0


def test_the_closing_review_of_a_hosts_work_goes_to_an_agent_that_we_start(p):
    p.on("review", """echo '{"findings": [{"severity": "high", "title": "It is empty"}]}'""")
    build_and_review_under_two_names(p)
    assert [call.agent for call in p.calls("review")] == ["first"]
    assert [finding["title"] for finding in p.json("review")["findings"]] == ["It is empty"]
    assert p.cli("done").returncode == 1


def test_the_closing_review_is_left_to_a_host_where_no_agent_works(p):
    p.on("review", "exit 1")
    build_and_review_under_two_names(p)
    assert {call.agent for call in p.calls("review")} == {"first", "second"}
    review = p.json("task", "take", "--owner", "Grace")["id"]
    assert submit(p, review, "--reply", '{"findings": []}').returncode == 0
    assert p.cli("done").returncode == 0


def test_edits_made_while_an_agent_had_the_task_survive_taking_it_again(p):
    p.configure(limits="attempts = 1")
    approved(p, T1=makes("T1") | {"does": "touch wrong.txt"})
    earlier = take(p, "T1")
    p.cli("task", "release", "T1")
    assert p.resume() == 1
    (earlier / "mine.txt").write_text("an hour's work\n")
    later = take(p, "T1")
    assert (later / "wrong.txt").exists() and (earlier / "mine.txt").exists()
