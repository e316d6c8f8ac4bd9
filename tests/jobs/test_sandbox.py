import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from running_jobs import Bench, gone
from sandboxes import mechanism as mechanism

from goalward.agents import load_driver
from goalward.agents.homes import house
from goalward.errors import UserError
from goalward.jobs import landlock, sandbox
from goalward.jobs.places import caches, credentials
from goalward.jobs.private_tmp import with_private_tmp
from goalward.jobs.sandbox import Access, explain_denial
from goalward.jobs.sandbox_trial import try_sandbox


@pytest.fixture
def bench(request):
    with tempfile.TemporaryDirectory(dir=getattr(request, "param", "/var/tmp")) as root:
        make(Path(root), "home/.ssh/id", "home/.bashrc", "my repo/file", "my repo/.git/goalward/journal", "other/file")
        with Bench(Path(root).resolve()) as bench:
            yield bench


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text\n")


def access(bench, **more):
    usual = {"writable": ["work"], "unreadable": ["home/.ssh", "my repo/.git/goalward"], "guarded": ["home", "my repo"]}
    names = {kind: usual.get(kind, []) + more.get(kind, []) for kind in usual | more}
    return Access(**{kind: tuple(str(bench.root / name) for name in names[kind]) for kind in names})


def allowed(bench, commands, **more):
    """Those of the commands that succeed in the sandbox."""
    return [each for each in commands if bench.run(each, access=access(bench, **more)).status == 0]


@pytest.mark.parametrize("bench", ["/var/tmp", "/tmp"], indirect=True)
def test_a_job_changes_nothing_outside_its_writable_folders(bench, mechanism):
    strays = [
        "echo x >> ../home/.bashrc",
        "touch ../home/new",
        "rm '../my repo/file'",
        "mv '../my repo' ../moved",
        "mkdir ../other/new",
        "echo x > '../my repo/.git/goalward/journal'",
        "ln -s ../other/file link && echo x > link",
        "ln ../other/file hard && echo x > hard",
        f"'{sys.executable}' -Sc 'import os; os.truncate(\"../other/file\", 0)'",
    ]
    assert allowed(bench, strays) == []


def test_ordinary_work_is_allowed(bench, mechanism):
    python = f"'{sys.executable}' -Sc"
    work = [
        "mkdir -p a/b && echo x > a/b/c && mv a/b/c a && ln a/c d && ln -s d e && mkfifo f && : > d && rm -r a",
        "echo x > /dev/null && echo x > /dev/stderr && head -c 1 /dev/urandom",
        "cat ../home/.bashrc '../my repo/file' && ls / ../home",
        "f=$(mktemp /tmp/goalward.XXXXXX) && mv $f here",
        f"{python} 'import os, multiprocessing; os.openpty(); multiprocessing.Lock()'",
        f'{python} \'import os; open("g", "w"); os.mkdir("h"); os.rename("g", "h/g")\'',
        "git init -q . && git add -A",
    ]
    assert allowed(bench, work) == work


def test_unreadable_paths_cannot_be_read_by_any_name(bench, mechanism):
    (bench.root / "home/keys").symlink_to(".ssh")
    make(bench.root, "dotfiles/aws/key", "other/token")
    (bench.root / "home/.aws").symlink_to("../dotfiles/aws")
    paths = ["home/.ssh/id", "home/keys/id", "my repo/.git/goalward/journal", "dotfiles/aws/key", "other/token"]
    reads = [f"grep text '../{path}'" for path in paths] + ["ln ../home/.ssh/id mine && grep text mine"]
    assert allowed(bench, reads, unreadable=["home/.aws", "other/token", "missing", "work/missing"]) == []


def test_the_innermost_rule_decides(bench, mechanism):
    state = "my repo/.git/goalward"
    make(bench.root, f"{state}/artifacts/old", f"{state}/brief", "home/cache/old", "home/cache/token")
    more = {"writable": [f"{state}/artifacts", "home/cache"], "readonly": [f"{state}/brief"]}
    fine = [f"cd '../{state}/artifacts' && echo x > new && cat new old ../brief", "echo x > ../home/cache/old"]
    denied = [f"echo x > '../{state}/brief'", f"grep text '../{state}/journal'", "grep text ../home/cache/token"]
    assert allowed(bench, fine + denied, unreadable=["home/cache/token"], **more) == fine


def test_a_guarded_path_stays_closed_inside_or_as_a_writable_one(bench, mechanism):
    writes = ["touch ../other/new", "touch ../home/new", "echo x > '../my repo/file'"]
    assert allowed(bench, writes, writable=[".", "home"]) == writes[:1]


def test_with_mounts_a_frozen_folder_keeps_its_modes_and_hard_links_still_work(bench, mechanism):
    make(bench.root, "home/cache/package")
    commands = ["chmod -R 700 '../my repo'", "chmod 777 ../home/.ssh/id", "ln ../home/cache/package linked"]
    done = allowed(bench, commands, frozen=["my repo"], writable=["home/cache"])
    expected = {"landlock": commands[2:], "landlock alone": commands, "bubblewrap": [], "seatbelt": commands[2:]}
    assert done == expected[mechanism]


def test_a_job_is_the_same_user_and_owns_what_it_makes(bench, mechanism):
    bench.run("touch made; id -u; id -g; ls -n made ../home/.bashrc | awk '{print $3}'", access=access(bench))
    assert list(map(int, bench.out.split())) == [os.geteuid(), os.getegid(), os.geteuid(), os.geteuid()]


def test_a_prompt_in_an_unreadable_folder_arrives_on_standard_input(bench, mechanism):
    bench.run("cat /dev/stdin", stdin=str(bench.root / "my repo/.git/goalward/journal"), access=access(bench))
    assert bench.out == "text\n"


def test_loopback_and_unix_sockets_work(bench, mechanism):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(bench.root / "other/database"))
        unix.listen()
        code = f"""from socket import *
create_connection({tcp.getsockname()}); socket(AF_UNIX).connect({unix.getsockname()!r}); socket(AF_UNIX).bind("own")"""
        assert bench.run([sys.executable, "-Sc", code], access=access(bench)).status == 0, bench.err


def test_a_sandboxed_job_is_ended_like_any_other(bench, mechanism):
    folder = bench.start("sleep 300 & echo $! > pid; wait", access=access(bench))
    child = bench.process("pid")
    bench.wait(bench.jobs.cancel(folder))
    assert gone(child) and bench.run(["no-such-program"], access=access(bench)).status == 127
    assert bench.run("touch ../other/new").status == 0  # the same supervisor is not confined itself


@pytest.mark.skipif(sys.platform != "linux" or landlock.abi() < 6, reason="needs Landlock's scopes")
def test_a_job_signals_its_own_processes_only(bench):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outsider:
        signals = ["sleep 9 & kill $!", f"kill {outsider.pid}", "kill -0 $PPID"]
        assert allowed(bench, signals) == signals[:1]


@pytest.mark.linux
def test_root_gives_up_the_powers_that_reach_around_the_sandbox(bench, mechanism):
    bench.run("grep CapPrm /proc/self/status", access=access(bench))
    assert int(bench.out.split()[1], 16) & ~sum(1 << bit for bit in landlock.CAPABILITIES.values()) == 0


def test_the_trial_passes_and_leaves_nothing(bench, mechanism):
    assert bench.wait(try_sandbox(bench.jobs, str(bench.work))) is None and not os.listdir(bench.work)


def test_without_a_mechanism_nothing_runs_unconfined(bench, monkeypatch):
    monkeypatch.setattr(sandbox, "mechanism", lambda: None)
    assert "bubblewrap" in bench.wait(try_sandbox(bench.jobs, str(bench.work)))
    with pytest.raises(UserError, match="no sandbox"):
        bench.start("true", access=Access())


@pytest.fixture
def seatbelt(bench, monkeypatch):
    """A stand-in for sandbox-exec, which records its arguments and confines nothing."""
    program = bench.root / "sandbox-exec"
    log = shlex.quote(f"{program}.log")
    program.write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$@" > {log}\nwhile [ "$1" = -p -o "$1" = -D ]; do shift 2; done; "$@"'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(bench.root), prepend=os.pathsep)
    monkeypatch.setattr(sandbox, "mechanism", lambda: "seatbelt")
    return program


def test_the_trial_notices_a_sandbox_that_confines_nothing_or_runs_nothing(bench, seatbelt):
    assert "should have denied" in bench.wait(try_sandbox(bench.jobs, str(bench.work)))
    seatbelt.write_text("#!/bin/sh\necho not permitted here >&2; exit 1")
    assert "not permitted here" in bench.wait(try_sandbox(bench.jobs, str(bench.work)))


def test_seatbelt_gets_paths_as_parameters_and_inner_rules_last(bench, seatbelt):
    odd = 'my repo/.git/goalward/") (allow default'
    assert allowed(bench, ["true"], writable=[odd])
    lines = Path(f"{seatbelt}.log").read_text().splitlines()
    names = {line.partition("=")[2]: line.partition("=")[0] for line in lines if line.startswith("P")}
    outer, inner = (
        next(line for line in lines if f'"{names[str(bench.root / path)]}"' in line)
        for path in ("my repo/.git/goalward", odd)
    )
    assert outer.startswith("(deny file-read-data") and inner.startswith("(allow file-read-data file-write*")
    assert lines.index(outer) < lines.index(inner)


def test_seatbelt_keeps_an_agents_instructions_and_the_users_files_in_tmp(bench, seatbelt):
    make(bench.root, "home/.claude/statusline.sh", "home/.claude/projects/old.jsonl")
    env = {"HOME": str(bench.root / "home")}
    with tempfile.NamedTemporaryFile(dir="/tmp") as mine:
        confined = with_private_tmp(house(load_driver("claude").homes, "build", Access(), env).access, env, [])
    own = bench.root / "home/.claude"
    assert {f"{own}/CLAUDE.md", f"{own}/statusline.sh"} <= set(confined.readonly)
    assert os.path.realpath(mine.name) in confined.readonly or confined.closed
    assert f"{own}/projects" not in confined.readonly and confined.archives == (str(own),)
    assert set(confined.writable) == {str(own), f"{own.parent}/Library/Keychains"}


@pytest.mark.parametrize(
    "command", ["echo x > '{}'", "touch '{}'", "mkdir '{}'", f"'{sys.executable}' -Sc 'open(\"{{}}\", \"w\")'"]
)
def test_a_denied_write_is_explained(bench, mechanism, command):
    path = bench.root / "my repo/new"
    bench.run(command.format(path), access=access(bench))
    explanation = explain_denial(bench.err, access(bench))
    assert f"{path}. " in explanation and "[sandbox] writable" in explanation


def test_other_errors_are_not_blamed_on_the_sandbox(bench):
    innocent = f"""/bin/sh: 1: ./script: Permission denied
git@host: Permission denied (publickey).
cat: {bench.work}/locked: Permission denied
cat: /etc/missing: No such file or directory"""
    assert explain_denial(innocent, access(bench)) is None
    assert "[sandbox] readable" in explain_denial(f"cat: {bench.root}/home/.ssh/id: Permission denied", access(bench))


def test_credentials_leave_out_what_installs_and_logins_need(tmp_path):
    make(tmp_path, ".ssh/id", ".aws/credentials", ".pypirc", ".npmrc", ".claude/.credentials.json", "xdg/gh/x", "kube")
    env = {"XDG_CONFIG_HOME": f"{tmp_path}/xdg", "KUBECONFIG": f"{tmp_path}/kube"}
    hidden = {os.path.relpath(path, tmp_path) for path in credentials(tmp_path, env)}
    assert hidden == {".ssh", ".aws", ".pypirc", "xdg/gh", "kube"}
    assert f"{tmp_path}/.aws" not in credentials(tmp_path, {"CLAUDE_CODE_USE_BEDROCK": "1"})


def test_caches_are_made_for_installed_tools_and_are_never_too_wide(tmp_path):
    home = tmp_path.resolve()
    make(home, *(programs := [".cargo/bin/cargo", "bin/uv", "bin/go", "bin/pip"]), ".npm/_npx/bin/x", ".npm/_cacache/x")
    for program in programs:
        (home / program).chmod(0o755)
    env = {"HOME": str(home), "PATH": f"{home}/.cargo/bin:{home}/bin:{home}/.npm/_npx/bin"}
    env |= {"UV_CACHE_DIR": f"{home}/moved", "GOCACHE": "off", "PIP_CACHE_DIR": f"{home}/.cache"}
    found = {os.path.relpath(path, home) for path in caches(env)}
    assert found == {".cargo/registry", ".cargo/git", "moved", "go/pkg", ".npm/_cacache"}
