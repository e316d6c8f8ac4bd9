"""What reaches the branch, and what builders, reviewers and the user are told about each other's work."""

import json
import re
from pathlib import Path

import pytest
from project import makes, wait_for

CLEAN = """echo '{"findings": []}'"""
UNCHANGED = """echo '{"unchanged": "The suite passes as it is."}'"""


def finds(severity, title, file="A.txt"):
    return f"echo '{json.dumps({'findings': [{'severity': severity, 'file': file, 'title': title}]})}'"


def files_on_branch(p):
    return set(p.git("ls-tree", "-r", "--name-only", "goalward/g").split()) - {".gitignore", "README.md"}


@pytest.mark.parametrize(
    ("review", "reply"), [("standard", "echo The suite passes as it is."), ("fast", UNCHANGED), ("off", UNCHANGED)]
)
def test_a_task_that_needs_no_change_lands_without_a_commit(p, review, reply):
    idle = {"after": "A", "check": "test -f README.md", "does": reply}
    p.plan(["test -f C.txt"], A=makes("A"), B=idle, C=makes("C") | {"after": "B"}, D=idle | {"after": "C"})
    assert p.run(review=review) == 0
    assert p.landed() == ["A", "C"] and p.git("rev-list", "--count", "main..goalward/g") == "2\n"
    task = p.json("status")["tasks"][1]
    assert (task["state"], task["commit"], task["attempts"]) == ("landed", None, 1)
    rulings = [call.prompt for call in p.calls("review", "B")]
    assert len(rulings) == (review != "off")
    assert all("changed nothing" in prompt and "The suite passes as it is." in prompt for prompt in rulings)
    status = p.cli("status").stdout
    assert "The suite passes as it is." in status and "proves nothing" not in status
    assert p.cli("report", "-o", str(p.root / "report.html")).returncode == 0
    assert p.cli("merge").returncode == 0


@pytest.mark.parametrize(
    ("review", "reply", "ruling"),
    [
        ("standard", "true", CLEAN),
        ("off", "echo I could not edit the files.", CLEAN),
        ("standard", "echo \"touch: cannot touch '/usr/local/x': Read-only file system\"", CLEAN),
        ("fast", UNCHANGED, finds("high", "Nothing was done")),
    ],
    ids=["silent", "no reviewer", "denied", "overruled"],
)
def test_a_builder_that_merely_did_nothing_is_not_done(p, review, reply, ruling):
    p.configure(limits="attempts = 1")
    p.plan(["test -f README.md"], A={"does": reply})
    p.on("review", ruling)
    assert p.run(review=review) == 1
    assert p.states() == {"A": "failed"}


def test_work_that_another_task_has_landed_already_leaves_no_empty_commit(p):
    same = {"check": "test -f same.txt", "does": "echo same > same.txt"}
    p.plan(["test -f same.txt"], A=same, B=same)
    assert p.run() == 0
    assert len(p.landed()) == 1 and set(p.states().values()) == {"landed"}


def test_by_products_stay_out_and_assets_land(p):
    p.commit({"logs/old.log": "kept\n"})
    strays = "cp /bin/sh server; cp /bin/sh src/tool; for f in nohup.out src/a.c.orig run.log; do echo x > $f; done"
    assets = (
        "printf '\\211PNG\\0' > logo.png; cp /bin/sh listed; cp /bin/sh asked; cp /bin/sh testdata/elf; "
        "echo x > logs/new.log; printf '#!/bin/sh\\n' > run; chmod +x run"
    )
    does = f"""mkdir src testdata; {strays}; {assets}; echo '{{"keep": ["asked"]}}'"""
    p.plan(["test -f listed"], A={"files": "src/**, listed", "does": does})
    assert p.run() == 0
    assert files_on_branch(p) == {"logo.png", "listed", "asked", "testdata/elf", "logs/old.log", "logs/new.log", "run"}
    kept = re.search(r"left out as by-products: .*git show (\w+)", p.cli("status").stdout)[1]
    assert len(p.git("show", "--name-only", "--format=", kept).split()) == 5


def test_code_that_git_ignores_is_not_dropped_in_silence(p):
    p.commit({".gitignore": "goalward.toml\nlib/\nbuild/\n"})
    write = "mkdir -p lib build; echo A > A.txt; for f in $files; do echo true > $f; done"
    p.plan(["test -f A.txt"], A={"files": "A.txt, lib/listed.sh"})
    p.on("build.A.1", f"files=lib/listed.sh; {write}")
    p.on("build.A.2", f"files='moved.sh lib/other.sh build/made.sh'; {write}")
    assert p.run() == 0
    assert "the task lists this file, but it would not land" in p.calls()[1].prompt
    assert files_on_branch(p) == {"A.txt", "moved.sh"}
    assert re.search(r"left out: .* not on the branch: lib/other.sh$", p.cli("status").stdout, re.MULTILINE)


def test_the_users_branch_shows_the_goals_work_in_a_workspace(p):
    p.git("branch", "-m", "team/trunk")
    second = makes("B", after="A") | {"does": "git diff --name-only team/trunk...HEAD > B.txt"}
    p.plan(["test -f B.txt"], A=makes("A"), B=second)
    assert p.run() == 0
    assert p.show("B.txt") == "A.txt\n"


def test_the_trunk_can_be_compared_with_from_another_branch_and_its_later_commits_stay_out(p):
    p.git("switch", "-qc", "feature")
    p.commit({"feature.txt": ""})
    p.git("switch", "-q", "main")
    p.commit({"later.txt": ""})
    p.git("update-ref", "refs/remotes/origin/main", "main~")
    p.git("switch", "-q", "feature")
    compares = "for trunk in main origin/main; do git diff --name-only $trunk...HEAD; done > A.txt"
    p.plan(["test -f A.txt"], A=makes("A") | {"does": f"{compares}; until test -f $dir/go; do sleep 0.05; done"})
    run = p.start()
    wait_for(p.calls)
    p.git("branch", "-f", "main", "main~")
    (p.script / "go").touch()
    assert run.wait(60) == 0
    assert p.show("A.txt") == "feature.txt\n" * 2 and files_on_branch(p) == {"A.txt", "feature.txt"}


def test_what_a_first_attempt_said_and_left_out_outlasts_its_retry(p):
    p.plan(["test -f A.txt"], A=makes("A"))
    p.on("build.A.1", "echo x > other.txt; echo x > nohup.out; echo See $PWD/other.txt for prices.")
    p.on("build.A.2", "echo A > A.txt; echo Added the missing file.")
    assert p.run() == 0
    status = p.cli("status").stdout
    assert "See other.txt for prices. In a later attempt: Added the missing file." in status
    assert "left out as by-products: nohup.out" in status


@pytest.mark.parametrize(
    ("retry", "subject"),
    [("Answer malformed JSON", "Add the API"), ("Add the API, with validation", "Add the API, with validation")],
)
def test_the_commit_of_a_retry_names_the_whole_task(p, retry, subject):
    p.plan(["test -f A.txt"], A=makes("A"))
    p.on("build.A.1", """echo x > other.txt; echo '{"commit": "Add the API"}'""")
    p.on("build.A.2", f"""echo A > A.txt; echo '{{"commit": "{retry}"}}'""")
    assert p.run() == 0
    assert p.git("log", "-1", "--format=%s", "goalward/g").strip() == subject
    assert "Add the API" in p.calls("build", "A")[1].prompt


def test_a_second_review_is_shown_only_the_tasks_own_news(p):
    p.plan(["test -f A.txt"], A=makes("A"), B=makes("B"))
    p.on("review.A.1", f"touch $dir/reviewed; {finds('medium', 'Too short')}")
    p.on("build.B", "until test -f $dir/reviewed; do sleep 0.05; done; echo B > B.txt")
    p.on("review.B", f"touch $dir/queued; {CLEAN}")
    p.on("build.A.2", "until test -f $dir/queued; do sleep 0.05; done; echo more > more.txt")
    news = "$(sed -n 's/.*new since: //p' $call/prompt) --name-only > $dir/news"
    p.on("review.A.2", f"{news}; {CLEAN}")
    assert p.run(review="thorough") == 0
    assert (p.script / "news").read_text() == "more.txt\n"


def test_words_and_low_findings_travel_and_logs_of_unmet_criteria_do_not(p):
    criterion = "echo x > $GOALWARD_ARTIFACTS/server.txt; test -f C.txt"
    first = makes("A") | {"milestone": "yes", "does": "echo A > A.txt; echo Prices are in cents."}
    second = {"files": "A.txt", "after": "A", "does": "until test -f $dir/seen; do sleep 0.05; done; echo B >> A.txt"}
    p.plan([criterion], A=first, B=second, C=makes("C") | {"after": "B"})
    p.on("review.A", finds("low", "A vague name", file="'$PWD'/A.txt:1"))
    p.on("review.-", f"touch $dir/seen; {CLEAN}")
    p.on("build.B.1", "until test -f $dir/seen; do sleep 0.05; done; exit 1")
    assert p.run(review="thorough") == 0
    first_review = p.calls("review", "A")[0].prompt
    builder = p.calls("build", "B")[1].prompt
    milestone = p.calls("review", "-")[0].prompt
    status = p.cli("status").stdout
    assert all("Prices are in cents." in text for text in (first_review, builder, status))
    assert all("A vague name" in text for text in (builder, milestone, p.calls("review", "B")[0].prompt, status))
    assert "still to come" in milestone and "C: Do C" in milestone
    assert "artifacts/server.txt" not in first_review + milestone
    assert "artifacts/server.txt" in p.calls("review", "C")[0].prompt


def test_clear_names_a_commit_with_the_work_that_was_never_submitted(p):
    p.plan(["test -f A.txt"], A=makes("A"), B=makes("B") | {"mode": "direct"})
    assert p.run() == 3
    workspace = Path(p.json("task", "take", "B")["workspace"])
    (workspace / "B.txt").write_text("by hand\n")
    unlanded = p.json("clear")["unlanded"]
    assert list(unlanded) == ["B"] and not workspace.exists()
    assert p.git("show", f"{unlanded['B']}:B.txt") == "by hand\n"
