import pytest
from interference import held, reached, release
from project import alive, makes, wait_for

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
    hangs = f"echo half > A.txt; echo $$ > {pid}; exec sleep 100"
    hook(p, ".git/hooks/pre-commit", f"test ! -e A.txt || test -e {pid} || {{ {hangs}; }}")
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


@pytest.mark.parametrize("script", ["! grep BAD *.txt /dev/null", "no-such-scanner"])
@pytest.mark.parametrize("in_words", [False, True])
def test_a_hook_that_fails_already_is_named_before_any_agent_is_called(p, script, in_words):
    p.commit({"old.txt": "BAD\n"})
    hook(p, ".git/hooks/pre-commit", script)
    p.plan([], A=makes("A"))
    args = ["run", "Write A", "--check", "true", "--yes", "--agent", "first"] if in_words else p.run_args()
    refused = p.cli(*args)
    assert refused.returncode == 2 and not p.calls("*")
    assert "pre-commit hook fails already" in refused.stderr
    assert ("old.txt:BAD" if "grep" in script else "no-such-scanner") in refused.stderr


def test_the_same_command_goes_on_once_the_hook_is_mended(p):
    p.commit({"old.txt": "BAD\n"})
    hook(p, ".git/hooks/pre-commit", "! grep BAD *.txt /dev/null")
    p.plan([], A=makes("A"))
    assert p.run() == 2
    p.commit({"old.txt": "good\n"})
    assert p.run() == 0


def test_a_hook_that_fails_only_with_nothing_staged_is_not_taken_to_fail_already(p):
    p.commit({"old.txt": "good\n"})
    hook(p, ".git/hooks/pre-commit", "git diff --cached --name-only | grep txt")
    p.plan([], A=makes("A"))
    assert p.run() == 0


@pytest.mark.parametrize(
    ("command", "file", "text", "disarmed"),
    [
        ("sh house/rules", "house/rules", NO_BAD, "true"),
        ("python rules.py", "rules.py", "exit('BAD' in open('A.txt').read())\n", "pass"),
        ("make -s lint", "Makefile", "lint:\n\t@! grep BAD A.txt\n", r"lint:\n\t@true"),
    ],
)
def test_a_builder_cannot_disarm_what_the_hook_calls(p, command, file, text, disarmed):
    p.commit({file: text, "A.txt": "old\n"})
    hook(p, ".git/hooks/pre-commit", command)
    p.configure(limits="attempts = 1")
    p.plan([], A=task(f"echo BAD > A.txt; printf '{disarmed}\\n' > {file}"))
    assert p.run() == 1 and "pre-commit hook refuses" in p.json("status")["tasks"][0]["reason"]


def test_a_program_that_the_hook_only_tests_may_change_with_its_test(p):
    hook(p, "greet", "echo hello")
    p.commit({"A.txt": "hello\n"})
    hook(p, ".git/hooks/pre-commit", "./greet | cmp - A.txt")
    p.plan([], A=task("sed -i s/hello/welcome/ greet A.txt"))
    assert p.run() == 0 and len(p.calls()) == 1


def test_a_caller_that_the_hook_only_reads_may_change_with_what_it_calls(p):
    p.commit({"A.txt": "old\n", "main.py": "old()\n"})
    hook(p, ".git/hooks/pre-commit", "! grep -q old main.py || grep -q old A.txt")
    p.plan([], A=task("sed -i s/old/new/ main.py A.txt"))
    assert p.run() == 0 and len(p.calls()) == 1


def test_a_hook_that_is_switched_off_during_a_run_is_not_passed_over(p):
    hook(p, ".git/hooks/pre-commit", NO_BAD)
    p.plan([], A=makes("A") | held("A", "echo BAD > A.txt"))
    run = p.start()
    reached(p, "A")
    (p.repo / ".git/hooks/pre-commit").chmod(0o644)  # which Landlock lets a job do
    release(p, "A")
    assert run.wait(60) == 1 and not p.landed() and "pre-commit changed" in p.cli("status").stdout
