import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from project import PYTEST, alive, makes, wait_for

TESTS = "from shop import value\n\n\ndef test_one():\n    assert value(1) == 1\n"


@pytest.fixture
def done(p):
    p.plan(["test -f A.txt", "! test -f A.txt || ! test -f clash.txt"], A=makes("A"), B=makes("B", after="A"))
    assert p.run() == 0
    return p


@pytest.fixture
def conflict(done):
    done.commit({"A.txt": "mine\n"})
    return done


def attempts(p, *scripts):
    """Script the builder of the merge task, whose id depends on the two commits."""
    cases = "".join(f"{number}) {script} ;;\n" for number, script in enumerate(scripts, 1))
    p.on("build", f"case $n in\n{cases}esac")


def merge_calls(p, role="build"):
    return p.calls(role, task="MERGE-*")


def heads(p):
    return p.git("rev-parse", "HEAD", "goalward/g").split()


def test_a_branch_that_has_not_moved_is_fast_forwarded_once_and_keeps_other_edits(done):
    done.write({"README.md": "edited\n", "notes.txt": "mine\n"})
    assert done.json("merge")["commit"] == heads(done)[0] == heads(done)[1]
    assert done.git("status", "--porcelain") == " M README.md\n?? notes.txt\n"
    again = done.cli("merge")
    assert again.returncode == 0 and "already" in again.stdout


def test_a_combination_that_fails_changes_neither_branch_and_one_that_passes_is_merged(done):
    done.commit({"clash.txt": "x\n"})
    before, refused = heads(done), done.cli("merge")
    assert refused.returncode == 1 and "AC-2 fails" in refused.stderr
    assert heads(done) == before and not done.git("status", "--porcelain")
    done.git("mv", "clash.txt", "other.txt")
    done.commit({})
    before = heads(done)
    assert done.cli("merge").returncode == 0
    assert done.git("log", "-1", "--format=%P").split() == before
    assert (done.repo / "B.txt").exists() and done.json("done")["done"]


def test_a_task_check_has_to_pass_on_the_combination_too(p):
    p.plan(["test -f A.txt"], A=makes("A") | {"check": "cat A.txt && grep scratch README.md"})
    assert p.run() == 0
    p.commit({"README.md": "other\n"})
    assert "A's check fails" in p.cli("merge").stderr


def test_only_a_goal_that_is_done_is_merged(done):
    done.git("switch", "-q", "goalward/g")
    assert done.cli("merge").returncode == 2
    done.commit({"clash.txt": "x\n"})
    done.git("switch", "-q", "main")
    refused = done.cli("merge")
    assert refused.returncode == 1 and "not done" in refused.stderr and not (done.repo / "A.txt").exists()


@pytest.mark.parametrize("moved", [False, True])
def test_no_untracked_ignored_or_staged_file_is_overwritten(done, moved):
    if moved:
        done.commit({"other.txt": "x\n"})
    before = heads(done)
    done.write({"A.txt": "precious\n"})
    for arrange in (
        lambda: 0,
        lambda: done.write({".git/info/exclude": "A.txt\n"}),
        lambda: done.git("add", "-f", "A.txt"),
    ):
        arrange()
        done.git("config", "merge.autoStash", "true")
        refused = done.cli("merge")
        assert refused.returncode == 1 and "A.txt" in refused.stderr
        assert (done.repo / "A.txt").read_text() == "precious\n" and heads(done) == before


def test_an_ignored_folder_is_not_replaced_by_a_file(done):
    done.write({".git/info/exclude": "A.txt\n", "A.txt/data": "precious\n"})
    assert done.cli("merge").returncode == 1 and (done.repo / "A.txt/data").exists()


def test_a_detached_head_moves_and_the_branch_stays(done):
    main = done.git("rev-parse", "main")
    done.git("switch", "-q", "--detach")
    assert done.cli("merge").returncode == 0
    assert heads(done)[0] == heads(done)[1] and done.git("rev-parse", "main") == main


@pytest.mark.parametrize("first_commit", [False, True])
def test_a_goal_that_began_before_the_first_commit_is_merged(p, first_commit):
    shutil.rmtree(p.repo / ".git")
    p.git("init", "-q")
    p.plan(["test -f A.txt"], A=makes("A"))
    assert p.run() == 0
    if first_commit:
        p.commit({})
    p.write({".git/info/exclude": "A.txt\n", "A.txt": "precious\n"})
    assert p.cli("merge").returncode == 1
    (p.repo / "A.txt").unlink()
    assert p.cli("merge").returncode == 0
    assert p.git("show", "main:A.txt") == (p.repo / "A.txt").read_text() and (p.repo / "README.md").exists()
    assert p.git("branch", "--show-current") == "main\n"


def test_commits_that_the_user_has_amended_away_do_not_come_back(done):
    old = heads(done)[0]
    done.write({"README.md": "without the password\n"})
    done.git("commit", "-qa", "--amend", "--no-edit")
    assert done.cli("merge").returncode == 0
    assert old not in done.git("rev-list", "HEAD") and done.git("show", "HEAD:README.md") == "without the password\n"
    assert done.git("log", "--format=%s").splitlines() == ["Do B", "Do A", "Prepare"]
    assert "already" in done.cli("merge").stdout


def test_a_branch_that_was_squashed_in_needs_no_merge(done):
    done.git("merge", "-q", "--squash", "goalward/g")
    done.commit({})
    before = heads(done)
    assert "already" in done.cli("merge").stdout and heads(done) == before


def test_it_is_refused_in_the_middle_of_a_rebase(done):
    done.commit({"other.txt": "x\n"})
    done.git("-c", "sequence.editor=echo break >", "rebase", "-qi", "HEAD^")
    refused = done.cli("merge")
    assert refused.returncode == 2 and "git rebase --abort" in refused.stderr


def test_it_is_refused_while_the_goal_runs(p):
    p.plan(["test -f A.txt"], A=makes("A", seconds=100))
    p.start()
    wait_for(p.calls)
    assert "already running" in p.cli("merge").stderr


def test_a_builder_settles_a_conflict_and_hears_why_it_was_refused(conflict):
    attempts(conflict, "echo more >> A.txt", "printf 'mine\\nA\\n' > A.txt; touch clash.txt", "rm clash.txt")
    assert conflict.json("merge")["resolved"] == ["A.txt"]
    first, second, third = (call.prompt for call in merge_calls(conflict))
    assert "- A.txt" in first and "conflict marker" in second.partition("refused:")[2] and "AC-2 fails" in third
    assert (conflict.repo / "A.txt").read_text() == "mine\nA\n" and not conflict.git("status", "--porcelain")


@pytest.mark.parametrize(("does", "status"), [("true", 1), ("exit 1", 1), ("""echo '{"blocked": "Whose?"}'""", 3)])
def test_a_conflict_that_is_not_settled_changes_nothing(conflict, does, status):
    conflict.on("build", does)
    before = heads(conflict)
    assert conflict.cli("merge").returncode == status
    assert heads(conflict) == before and not conflict.git("status", "--porcelain")


def test_an_interrupted_merge_leaves_no_builder_and_can_be_repeated(conflict):
    attempts(conflict, "exec sleep 100", "echo both > A.txt")
    process = conflict.start("merge")
    wait_for(lambda: merge_calls(conflict))
    process.send_signal(2)
    assert process.wait(60) == 130 and not alive(merge_calls(conflict)[0].pid)
    assert conflict.cli("merge").returncode == 0


def test_a_builder_may_not_drop_either_sides_test_to_settle_a_conflict(p):
    p.commit({"shop.py": "def value(x):\n    return x\n", "test_shop.py": TESTS})
    theirs, mine = (f"\n\ndef test_{name}():\n    assert value('{name}') == '{name}'\n" for name in ("theirs", "mine"))
    (p.script / "theirs").write_text(theirs)
    (p.script / "both").write_text(TESTS + mine + theirs)
    p.plan([PYTEST], A={"does": 'cat "$dir/theirs" >> test_shop.py'})
    assert p.run() == 0
    p.commit({"test_shop.py": TESTS + mine})
    attempts(p, 'git show HEAD^:test_shop.py | cat - "$dir/theirs" > test_shop.py', 'cp "$dir/both" test_shop.py')
    assert p.cli("merge").returncode == 0
    assert "removes test_shop.py::test_mine" in merge_calls(p)[1].prompt
    assert (p.repo / "test_shop.py").read_text() == TESTS + mine + theirs


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "own", ["def test_one():\n    assert value(1) == 2\n", "def test_other():\n    assert value(2)\n"]
)
def test_what_the_user_did_to_a_test_in_a_conflicting_file_is_not_held_against_the_builder(p, own):
    p.commit({"shop.py": "def value(x):\n    return x\n", "test_shop.py": TESTS})
    mine, theirs = f"from shop import value\n\n\n{own}", "\n\ndef test_theirs():\n    assert value(0) == 0\n"
    (p.script / "theirs").write_text(theirs)
    p.plan([PYTEST], A={"does": 'cat "$dir/theirs" >> test_shop.py'})
    assert p.run() == 0
    p.commit({"shop.py": "def value(x):\n    return 2 * x\n", "test_shop.py": mine})
    attempts(p, "git show HEAD:test_shop.py > test_shop.py", 'cat "$dir/theirs" >> test_shop.py')
    assert p.cli("merge").returncode == 0
    assert "removes test_shop.py::test_theirs, which" in merge_calls(p)[1].prompt
    assert (p.repo / "test_shop.py").read_text() == mine + theirs


def test_a_resolution_faces_the_pre_commit_hook_and_a_reviewer(p):
    p.plan(["test -f A.txt"], A=makes("A"))
    assert p.run(review="fast") == 0
    p.commit({"A.txt": "mine\n"})
    p.write({".git/hooks/pre-commit": "#!/bin/sh\n! git diff --cached | grep ^+LEAK\n"})
    (p.repo / ".git/hooks/pre-commit").chmod(0o755)
    attempts(p, "echo LEAK > A.txt", "echo A > A.txt", "printf 'mine\\nA\\n' > A.txt")
    drops = """git diff HEAD^ | grep -q ^-mine && f='{"severity": "high", "title": "Drops mine"}'"""
    p.on("review", f"""f=; {drops}; echo '{{"findings": ['"$f"']}}'""")
    assert p.cli("merge").returncode == 0 and (p.repo / "A.txt").read_text() == "mine\nA\n"
    _, second, third = (call.prompt for call in merge_calls(p))
    assert "pre-commit hook refuses" in second and "Drops mine" in third


def test_a_resolution_without_its_review_is_kept_and_not_merged(p):
    p.plan(["test -f A.txt"], A=makes("A"))
    assert p.run(review="fast") == 0
    p.commit({"A.txt": "mine\n"})
    p.on("build", "echo both > A.txt")
    p.on("review", "echo Looks fine.")
    before = heads(p)
    assert "no review" in p.cli("merge").stderr and heads(p) == before
    p.on("review", """echo '{"findings": []}'""")
    assert p.cli("merge").returncode == 0 and len(merge_calls(p)) == 1


def test_a_change_to_an_agents_hook_settings_stops_the_merge(conflict):
    claude, settings = conflict.script / "claude", conflict.home / ".claude/settings.json"
    claude.write_text(f"#!/bin/sh\necho both > A.txt; touch {conflict.script}/began; sleep 100\n")
    claude.chmod(0o755)
    conflict.configure(f'[agents.claude]\ncommand = ["{claude}"]')
    assert conflict.cli("run", "--agent", "claude").returncode == 0
    before = heads(conflict)
    with ThreadPoolExecutor() as aside:
        merging = aside.submit(conflict.cli, "merge")
        wait_for((conflict.script / "began").exists)
        settings.write_text('{"hooks": {"Stop": []}}')
        conflict.cli("stop")
    assert "settings.json changed" in merging.result().stderr and heads(conflict) == before


def test_a_run_can_end_with_the_merge(p):
    p.plan([], A=makes("A"))
    assert p.json(*p.run_args(), "--merge")["state"] == "done" and (p.repo / "A.txt").exists()


def test_a_run_does_not_merge_into_a_branch_that_the_user_went_to_meanwhile(done):
    done.git("switch", "-qc", "other")
    refused = done.cli("run", "--merge")
    assert refused.returncode == 1 and "git switch main" in refused.stdout and not (done.repo / "A.txt").exists()


def test_a_combination_that_fails_can_be_given_to_the_goal(done):
    done.commit({"clash.txt": "x\n"})
    for command in ("switch -q goalward/g", "merge -q --no-edit main", "switch -q main"):
        done.git(*command.split())
    done.on("plan", """echo '{"tasks": [{"id": "C", "title": "Remove the clash", "check": "test ! -f clash.txt"}]}'""")
    done.on("build.C", "rm clash.txt")
    assert done.cli("run", "--review", "fast").returncode == 0  # a reviewer rules, since no list names the file
    assert done.cli("merge").returncode == 0
    assert heads(done)[0] == heads(done)[1] and not (done.repo / "clash.txt").exists()


def test_a_refusal_quotes_an_open_question_as_it_was_asked(p):
    p.plan(["true"], A={"does": """echo '{"blocked": "Which version?"}'"""})
    assert p.run() == 3
    assert "A: Which version?\n" in p.cli("merge").stderr


def test_a_rate_limit_costs_the_merge_no_attempt(conflict):
    conflict.configure(limits="attempts = 1")
    assert conflict.resume() == 0
    attempts(conflict, "echo 'retry after 1 s' >&2; exit 75", "echo both > A.txt")
    assert conflict.cli("merge").returncode == 0 and (conflict.repo / "A.txt").read_text() == "both\n"


def test_a_killed_merge_leaves_the_goal_done_and_its_builders_work_to_the_next(conflict):
    attempts(conflict, "echo both > A.txt; touch $dir/wrote; exec sleep 100", "true")
    process = conflict.start("merge")
    wait_for((conflict.script / "wrote").exists)
    conflict.crash(process)
    assert conflict.json("status")["state"] == "done"
    assert conflict.cli("merge").returncode == 0 and (conflict.repo / "A.txt").read_text() == "both\n"
    assert not alive(merge_calls(conflict)[0].pid) and list(conflict.states()) == ["A", "B"]
    assert conflict.cli("log").returncode == 0 and conflict.cli("report").returncode == 0
