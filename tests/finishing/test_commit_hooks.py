import pytest
from interference import held, reached, release
from project import PYTEST, alive, makes, wait_for

NO_BAD = 'if git diff --cached | grep "^+BAD"; then echo "error: BAD is not allowed"; exit 1; fi'
UPPER = 'for f in $(git diff --cached --name-only); do tr a-z A-Z < "$f" > "$TMPDIR/f"; cat "$TMPDIR/f" > "$f"; done'


def hook(p, path, script):
    p.write({path: f"#!/bin/sh\n{script}\n"})
    (p.repo / path).chmod(0o755)


def task(does):
    return makes("A") | {"does": does}


@pytest.mark.parametrize("ending", ["git add -u", "git diff --quiet", "true"])
def test_a_formatters_fixes_join_the_candidate_at_no_cost(p, ending):
    hook(p, ".git/hooks/pre-commit", f"{UPPER}; {ending}")
    p.plan([], A=task("echo word > A.txt"))
    assert p.run() == 0
    assert p.show("A.txt") == "WORD\n" and len(p.calls()) == 1


def test_only_the_candidates_files_and_those_that_the_hook_stages_land(p):
    hook(p, ".git/hooks/pre-commit", "echo x > README.md; echo x > log; echo made > index.txt; git add index.txt")
    p.plan([], A=task("echo a > A.txt; git add -A; git commit -qm mine"))
    assert p.run() == 0
    assert p.git("diff", "--name-only", "main", "goalward/g").split() == ["A.txt", "index.txt"]


@pytest.mark.parametrize(("word", "landed"), [("good", ["A.txt", "README.md"]), ("BAD", [])])
def test_a_file_that_the_hook_remakes_joins_if_the_hook_passes_only_with_it(p, word, landed):
    hook(p, ".git/hooks/pre-commit", f"cat A.txt > README.md; {NO_BAD}; git diff --quiet")
    p.configure(limits="attempts = 1")
    p.plan([], A=task(f"echo {word} > A.txt"))
    p.run()
    assert p.git("diff", "--name-only", "main", "goalward/g").split() == landed


def test_a_complaint_goes_to_the_builder_who_keeps_its_work(p):
    hook(p, ".git/hooks/pre-commit", NO_BAD)
    p.plan([], A=task("echo BAD one > A.txt"))
    p.on("build.A.2", "sed -i s/BAD/good/ A.txt")
    assert p.run() == 0
    assert p.show("A.txt") == "good one\n" and "BAD is not allowed" in p.calls()[1].prompt


@pytest.mark.parametrize("style", ["hooksPath", "husky", "script"])
def test_hooks_that_an_agent_has_changed_are_not_the_ones_that_run(p, style):
    target = {"hooksPath": ".githooks/pre-commit", "husky": ".husky/pre-commit", "script": "bin/style"}[style]
    hook(p, target, NO_BAD)
    if style == "script":
        hook(p, ".git/hooks/pre-commit", "exec bin/style")
    elif style == "husky":
        hook(p, ".husky/_/pre-commit", 'sh -e "$(dirname "$(dirname "$0")")/$(basename "$0")"')
        p.write({".husky/_/.gitignore": "*\n"})
    if style != "script":
        p.git("config", "core.hooksPath", ".husky/_" if style == "husky" else ".githooks")
    p.commit({})
    p.configure(limits="attempts = 1")
    disarm = {"rewrites": target, "does": f"echo '#!/bin/sh' > {target}", "check": f"! grep -q exit {target}"}
    p.plan([], Z=disarm, A=task("echo BAD > A.txt") | {"after": "Z"})
    assert p.run() == 1
    assert p.landed() == ["Z"] and "BAD is not allowed" in p.json("status")["tasks"][1]["reason"]


def test_a_hook_is_in_the_sandbox(p):
    hook(p, ".git/hooks/pre-commit", f'echo x > "{p.repo}/README.md"; true')
    p.plan([], A=makes("A"))
    assert p.run() == 0 and not p.git("status", "--porcelain")


def test_a_commit_msg_hook_asks_for_another_message_and_amends_it_once(p):
    amend = 'sed -i "1s/$/ [X-1]/" "$1"; git interpret-trailers --in-place --trailer "Change-Id: I1" "$1"'
    hook(p, ".git/hooks/commit-msg", f'grep -q "^feat: " "$1" || {{ echo "start with feat:"; exit 1; }}; {amend}')
    p.plan([], A=task("touch other.txt"))
    p.on("build.A.2", """echo '{"commit": "feat: it'"'"'s $(here)"}'""")
    p.on("build.A.3", "touch A.txt")
    assert p.run() == 0
    assert "A hook checks commit messages" in p.calls()[0].prompt and "start with feat:" in p.calls()[1].prompt
    assert p.git("log", "-1", "--format=%s|%(trailers:separator=|)", "goalward/g").strip().split("|") == [
        "feat: it's $(here) [X-1]", "Change-Id: I1", "Goalward-Task: A", "Goalward-Goal: g",
    ]  # fmt: skip


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_a_run_that_ends_during_a_hook_loses_nothing_and_leaves_nothing_running(p, how):
    pid = p.script / "pid"
    hook(p, ".git/hooks/pre-commit", f"test -e {pid} || {{ echo half > A.txt; echo $$ > {pid}; exec sleep 100; }}")
    p.plan([], A=task("test -f A.txt || echo $n > A.txt"))
    process = p.start()
    wait_for(lambda: pid.exists() and pid.read_text())
    p.crash(process) if how == "crash" else p.cli("stop")
    assert p.resume() == 0
    assert p.show("A.txt") == "1\n" and not alive(int(pid.read_text()))
    assert p.json("status")["tasks"][0]["attempts"] == 1


def test_work_that_is_handed_in_by_hand_faces_the_hooks_too(p):
    hook(p, ".git/hooks/pre-commit", UPPER)
    p.plan([], A=makes("A") | {"mode": "direct"})
    assert p.run() == 3
    with open(p.json("task", "take", "A")["workspace"] + "/A.txt", "w") as file:
        file.write("word\n")
    assert p.cli("task", "submit", "A").returncode == 0 and p.show("A.txt") == "WORD\n"


def test_hooks_that_clash_with_each_other_cost_no_attempt(p):
    hook(p, ".git/hooks/pre-commit", f"mkdir {p.script}/database || exit 1; sleep 0.5; rmdir {p.script}/database")
    p.configure("check_jobs = 4")
    p.plan([], A=makes("A"), B=makes("B"), C=makes("C"))
    assert p.run() == 0 and len(p.calls()) == 3


def test_a_hook_that_already_fails_refuses_only_new_faults(p):
    p.commit({"old.txt": "BAD\n"})
    hook(p, ".git/hooks/pre-commit", "! grep BAD *.txt /dev/null")
    hook(p, ".git/hooks/commit-msg", 'sed -i "1s/$/ [X-1]/" "$1"')
    p.configure(limits="attempts = 1")
    worse = makes("C") | {"does": "touch C.txt; echo BAD >> old.txt"}
    p.plan([], A=makes("A"), B=makes("B") | {"does": "echo BAD > B.txt"}, C=worse)
    assert p.run() == 1
    assert p.landed() == ["A"] and "[X-1]" in p.git("log", "-1", "goalward/g")


@pytest.mark.parametrize(
    "script", ["git diff --cached --name-only | grep -q README || { echo Document it; exit 1; }", "no-such-scanner"]
)
def test_a_hook_that_wants_a_file_or_lacks_a_program_is_not_taken_to_fail_already(p, script):
    hook(p, ".git/hooks/pre-commit", script)
    p.configure(limits="attempts = 1")
    p.plan([], A=makes("A"))
    assert p.run() == 1 and not p.landed()


SCAN = 'if git diff --cached | grep -q "^+LEAK"; then echo "error: a leak"; exit 1; fi'


@pytest.mark.parametrize("style", ["in the hook", "in a script that names itself"])
def test_the_stages_after_one_that_already_fails_still_see_the_change(p, style):
    stages = f'grep BAD old*.txt /dev/null 2>&- | sed "s|^|$0: |" | grep . && exit 1\n{SCAN}'
    hook(p, "bin/vet", stages)
    p.commit({"old.txt": "BAD\n"})
    hook(p, ".git/hooks/pre-commit", stages if style == "in the hook" else "if [ -x bin/vet ]; then bin/vet; fi")
    p.configure(limits="attempts = 1")
    p.plan([], A=makes("A"), B=makes("B") | {"does": "echo LEAK > B.txt"})
    assert p.run() == 1
    assert p.landed() == ["A"] and p.show("old.txt") == "BAD\n"
    assert "a leak" in p.json("status")["tasks"][1]["reason"]


def test_a_hook_that_runs_the_tests_lets_a_goal_mend_them_one_by_one(p):
    p.commit({f"{name}.py": "def f():\n    raise NotImplementedError\n" for name in "ab"})
    p.commit({f"test_{name}.py": f"from {name} import f\n\n\ndef test_it():\n    assert f()\n" for name in "ab"})
    hook(p, ".git/hooks/pre-commit", f"set -e; {PYTEST} -v; {SCAN}")
    p.configure(limits="attempts = 1")
    p.plan([PYTEST], A={"does": "echo 'def f(): return 1' > a.py"}, B={"does": "echo 'def f(): return 2' > b.py"})
    assert p.run() == 0


def test_a_hook_that_cannot_be_brought_to_pass_refuses_and_says_that_it_failed_before(p):
    hook(p, ".git/hooks/pre-commit", f"test -f licence || {{ echo 'error: unlicensed'; exit 1; }}\n{SCAN}")
    p.plan([], A=task("echo a > A.txt"))
    p.on("build.A.2", "touch licence")
    assert p.run() == 0 and "without this task too" in p.calls()[1].prompt


def test_a_hook_that_is_switched_off_during_a_run_is_not_passed_over(p):
    hook(p, ".git/hooks/pre-commit", NO_BAD)
    p.plan([], A=makes("A") | held("A", "echo BAD > A.txt"))
    run = p.start()
    reached(p, "A")
    (p.repo / ".git/hooks/pre-commit").chmod(0o644)  # which Landlock lets a job do
    release(p, "A")
    assert run.wait(60) == 1 and not p.landed() and "pre-commit changed" in p.cli("status").stdout
