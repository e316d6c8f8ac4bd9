"""goalward's paths for macOS, run on Linux."""

import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from agent_bench import script
from project import makes, wait_for
from running_jobs import gone, until

from goalward.agents import load_driver
from goalward.agents.homes import house
from goalward.git.command import signal_git, start_git
from goalward.jobs import capacity, processes, seatbelt
from goalward.jobs.places import credentials
from goalward.jobs.private_tmp import with_private_tmp
from goalward.jobs.sandbox import Access, explain_denial


def test_the_demo_ends_done(mac):
    done = mac.cli("demo", "--keep", f"{mac.env['TMPDIR']}tally", cwd=mac.root)
    assert done.returncode == 0 and "test_a_refund_is_negative" in done.stdout
    assert (mac.home / "Library/Application Support/goalward/capacity").is_dir()
    (pool,) = mac.home.glob("goalward-workspaces/repo*")
    assert " " not in str(pool.relative_to(mac.home))


def test_a_goal_whose_workspaces_are_in_application_support_goes_on_there(mac):
    old = mac.home / "Library/Application Support"
    waits = 'echo early > early.txt; touch "$dir/began"; until [ -e "$dir/go" ]; do sleep 0.05; done; echo A > A.txt'
    mac.plan(["test -f A.txt"], A=makes("A") | {"does": waits, "files": "A.txt, early.txt"})
    mac.env["XDG_STATE_HOME"] = str(old)
    first = mac.start()
    wait_for((mac.script / "began").exists)
    mac.crash(first)
    del mac.env["XDG_STATE_HOME"]
    (mac.repo / ".git/goalward/g/pool").unlink()  # the first release did not note its pool
    (mac.script / "go").touch()
    assert mac.resume() == 0 and mac.show("early.txt") == "early\n" and len(mac.calls()) == 1
    assert not list(mac.home.glob("goalward-workspaces/*"))


def test_what_a_job_leaves_running_is_ended_although_its_variables_are_hidden(bench):
    assert bench.run("sleep 300 & echo $! > pid").status == 0
    pid = int((bench.work / "pid").read_text())
    assert not psutil.pid_exists(pid) or gone(psutil.Process(pid))


def test_a_process_that_was_seen_once_is_still_found_when_it_has_left_the_family(bench):
    command = ["sh", "-c", "setsid sleep 300 & echo $! > pid; read _"]
    with subprocess.Popen(command, cwd=bench.work, stdin=subprocess.PIPE, start_new_session=True) as leader:
        family = processes.Family("MARK=1", leader.pid, psutil.Process(leader.pid).create_time())
        daemon = bench.process("pid")
        until(lambda: os.getsid(daemon.pid) == daemon.pid)
        assert daemon in family.members()
    found = family.members()
    daemon.kill()
    assert found == [daemon]


def test_a_lost_job_does_not_claim_a_session_by_its_number_alone(bench):
    stranger = subprocess.Popen(["sh", "-c", "sleep 300 & echo $! > pid"], cwd=bench.work, start_new_session=True)
    stranger.wait()
    found = processes.Family("MARK=1", stranger.pid, 0, is_lost=True).members()
    bench.process("pid").kill()
    assert found == []


def test_processes_that_cannot_be_read_or_have_just_ended_are_passed_over(bench):
    assert "absent" not in capacity.running_agents()
    with start_git(["version"], bench.work) as git:
        until(lambda: gone(psutil.Process(git.pid)))
        signal_git(git, signal.SIGKILL)
    assert git.returncode == 0


def test_a_job_writes_the_users_temporary_folder_but_not_a_checkout_in_it(bench):
    temporary = Path(os.environ["TMPDIR"])
    (temporary / "demo/repo").mkdir(parents=True)
    access = Access(writable=(str(bench.work),), frozen=(str(temporary / "demo/repo"),))
    bench.run(f"touch {temporary}/new {temporary}/demo/new {temporary}/demo/repo/new ../new", access=access)
    assert list(bench.root.rglob("new")) == [temporary.resolve() / "new"]


def test_an_agent_may_replace_the_login_keychain_and_nothing_else_in_the_library(bench):
    library = bench.root / "home/Library"
    (library / "Keychains/icloud").mkdir(parents=True)
    access = house(load_driver("claude").homes, "review", Access(), {"HOME": str(library.parent)}).access
    renew = "touch Keychains/draft && mv Keychains/draft Keychains/login.keychain-db"
    bench.run(f"{renew}; touch Keychains/icloud/new new", cwd=str(library), access=access)
    assert [file.name for file in library.rglob("*") if file.is_file()] == ["login.keychain-db"]


def test_an_agent_is_kept_from_the_socket_of_tmux(bench):
    with tempfile.TemporaryDirectory(prefix="tmux-", dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/default")
        server.close()  # so that Linux no longer lists it
        assert f"{folder}/default" in with_private_tmp(Access(), {}, []).sockets


def test_apples_tools_are_told_to_make_no_sandbox_inside_ours(bench):
    for name in ("swift", "xcodebuild"):
        script(bench.root / "bin" / name, 'echo "$@"; cat "${XCODE_XCCONFIG_FILE:-/dev/null}"')
    bench.run("swift test --filter 'a b'; swift --version; xcodebuild test", access=Access())
    tests, version, build, *settings = bench.out.splitlines()
    assert (tests, version) == ("test --disable-sandbox --filter a b", "--version")
    assert "-IDEPackageSupportDisableManifestSandbox=1" in build and "ENABLE_USER_SCRIPT_SANDBOXING = NO" in settings
    bench.run("swift test")
    assert bench.out == "test\n"


@pytest.mark.parametrize(
    ("line", "explanation"),
    [
        ("touch: /Users/me/my repo/new: Operation not permitted", "a write to /Users/me/my repo/new."),
        ("zsh:1: operation not permitted: /Users/me/new", "a write to /Users/me/new."),
        ("/bin/bash: /Users/me/new: Operation not permitted", "a write to /Users/me/new."),
        ("open /Users/me/.aws/config: operation not permitted", "hides /Users/me/.aws/config."),
        ("sandbox-exec: sandbox_apply: Operation not permitted", "a sandbox inside goalward's"),
    ],
)
def test_a_macs_denials_are_explained(line, explanation):
    assert explanation in explain_denial(line, Access(unreadable=("/Users/me/.aws",)))


def test_the_folders_that_lead_to_a_rule_cannot_be_moved_away(tmp_path):
    _, _, profile, *parameters = seatbelt.wrapper({str(tmp_path): "write", f"{tmp_path}/a/b/key": "hide"}, ())
    paths = dict(parameter.split("=", 1) for parameter in parameters[1::2])
    pinned = {path for name, path in paths.items() if f'(deny file-write-unlink (literal (param "{name}")))' in profile}
    assert pinned == {str(tmp_path), f"{tmp_path}/a", f"{tmp_path}/a/b"}


def test_a_rule_spells_its_path_as_the_disk_does(tmp_path, monkeypatch):
    (tmp_path / "Yarn").mkdir()
    lstat = os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **more: lstat(str(path).replace("/yarn", "/Yarn"), **more))
    assert seatbelt.wrapper({f"{tmp_path}/yarn/absent": "read"}, ())[-1] == f"P0={tmp_path}/Yarn/absent"


def test_a_macs_browser_profiles_are_credentials(tmp_path):
    profile = tmp_path / "Library/Application Support/Google/Chrome"
    profile.mkdir(parents=True)
    assert credentials(tmp_path, {}) == (str(profile),)


def test_no_two_goals_have_names_that_differ_only_in_case(p):
    (p.repo / ".git/goalward/G").mkdir(parents=True)
    (p.repo / ".git/goalward/G/journal.db").touch()
    p.plan(["test -f A.txt"], A=makes("A"))
    done = p.cli(*p.run_args())
    assert done.returncode == 2 and "only in case" in done.stderr
