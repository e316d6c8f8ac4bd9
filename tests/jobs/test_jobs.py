import asyncio
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import psutil
import pytest
from running_jobs import Bench, gone, until

from goalward.jobs.launcher import keep_awake, running, started
from goalward.jobs.output import LONGEST_LINE, tail
from goalward.jobs.secrets import Mask

# A process that leaves its group, its session and its parent, and ignores TERM.
DAEMON = f"""'{sys.executable}' -Sc '
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.setsid()
if not os.fork():
    print(os.getpid(), file=open("daemon", "w"), flush=True)
    time.sleep(300)' & until test -s daemon; do sleep 0.02; done
"""
WAIT = "until test -e go; do sleep 0.02; done"
COORDINATOR = """
import asyncio, os, resource, signal, sys, msgspec
from goalward.jobs.launcher import Jobs, JobSpec, Mask
async def main():
    jobs, specs = Jobs(Mask()), msgspec.json.decode(sys.argv[1], type=list[JobSpec])
    jobs.start()
    print(flush=True)
    for spec in specs:
        await jobs.ensure(spec)
    for spec in specs:
        print((await jobs.result(spec.folder)).end, flush=True)
{}
asyncio.run(main())
"""


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        yield bench


def coordinator(*specs, first=""):
    argv = [sys.executable, "-c", COORDINATOR.format(first), msgspec.json.encode(specs)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, start_new_session=True)


def supervisor(folder):
    return psutil.Process(int(Path(folder, "lock").read_text().split()[0]))


def lines(bench, folder):
    async def read():
        return [event async for event in bench.jobs.events(folder)]

    return bench.wait(read())


def test_a_job_gets_its_input_folder_and_environment_and_leaves_its_output(bench):
    (bench.root / "prompt").write_text("asked\n")
    env = {"PATH": os.environ["PATH"], "WORD": "é" * 50_000}
    result = bench.run('cat; pwd -P; echo "$WORD$HOME" >&2; exit 3', stdin=str(bench.root / "prompt"), env=env)
    assert (result.end, result.status) == ("exited", 3)
    assert bench.out == f"asked\n{bench.work.resolve()}\n" and bench.err == env["WORD"] + "\n"


def test_a_signal_is_a_negative_status_and_kill_0_spares_the_supervisor(bench):
    result = bench.run("kill -9 0")
    assert (result.end, result.status) == ("exited", -9)


@pytest.mark.parametrize(
    "fields", [{"argv": ("no-such-program",)}, {"cwd": "/no/such"}, {"stdin": "/no/such"}, {"argv": ("echo", "\0")}]
)
def test_a_job_that_cannot_start_says_why(bench, fields):
    assert bench.run("true", **fields).status == 127 and "cannot start" in bench.err
    assert bench.run("true").status == 0


def test_ensure_starts_a_job_once_whoever_asks(bench):
    spec = bench.spec(f"echo ran >> log; {WAIT}")
    assert not started(spec.folder)
    with Bench(bench.root) as other:
        for each in (bench, other, bench):
            each.wait(each.jobs.ensure(spec))
        assert started(spec.folder) and running(spec.folder)
        (bench.work / "go").touch()
        assert other.result(spec.folder) == bench.result(spec.folder)
    bench.wait(bench.jobs.ensure(spec))
    assert started(spec.folder) and not running(spec.folder) and (bench.work / "log").read_text() == "ran\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP, signal.SIGINT])
def test_a_job_outlives_its_coordinator_and_is_adopted_and_then_nothing_is_left(bench, number):
    spec = bench.spec(f"echo $$ > pid; echo one; {WAIT}; echo two")
    with coordinator(spec, bench.spec("true")) as first:
        bench.process("pid")
        ours = psutil.Process(first.pid).children(recursive=True)
        os.killpg(first.pid, number)
    bench.wait(bench.jobs.ensure(spec))
    (bench.work / "go").touch()
    assert lines(bench, spec.folder) == [("stdout", b"one"), ("stdout", b"two")]
    assert bench.result(spec.folder).status == 0
    until(lambda: all(map(gone, ours)))


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.soak)])
def test_each_job_runs_exactly_once_whenever_the_coordinator_is_killed(bench, kills):
    chance = random.Random(kills)
    for turn in range(kills):
        specs = [bench.spec(f"echo {number} >> log{turn}") for number in range(8)]
        with coordinator(*specs) as first:
            first.stdout.readline()
            time.sleep(chance.uniform(0.01, 0.07))
            first.kill()
        for spec in specs:
            bench.wait(bench.jobs.ensure(spec))
        assert {bench.result(spec.folder).status for spec in specs} == {0}
        assert sorted((bench.work / f"log{turn}").read_text().split()) == list("01234567")


def test_a_deadline_holds_without_a_coordinator(bench):
    spec = bench.spec("trap 'exit 0' TERM; sleep 300 & wait", timeout=1)
    with coordinator(spec) as first:
        until(lambda: started(spec.folder) and Path(spec.folder, "stdout").exists())
        first.kill()
    result = bench.result(spec.folder)
    assert result.end == "timeout" and result.status != 0 and result.seconds >= 1


def test_when_the_leader_exits_a_daemon_that_holds_the_output_is_ended(bench):
    folder = bench.start(f"{DAEMON}{WAIT}; echo done")
    daemon = bench.process("daemon")
    (bench.work / "go").touch()
    assert bench.result(folder).status == 0 and bench.out == "done\n" and gone(daemon)


@pytest.mark.parametrize("adopted", [False, True])
def test_cancel_asks_first_and_returns_when_the_whole_tree_is_gone(bench, adopted):
    folder = bench.start(f"trap 'echo asked; exit' TERM; {DAEMON}echo $$ > pid; while :; do sleep 1 & wait; done")
    tree = [bench.process("daemon"), bench.process("pid")]
    if adopted:
        bench.jobs.close()
    bench.wait(bench.jobs.cancel(folder))
    assert all(map(gone, tree)) and bench.result(folder).end == "cancelled" and bench.out == "asked\n"


def test_a_late_cancel_does_not_hit_the_next_job(bench):
    folder = bench.start("true")
    until(Path(folder, "result").exists)
    bench.wait(bench.jobs.cancel(folder))
    assert bench.result(folder).end == "exited" and bench.run("sleep 0.1").end == "exited"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_whose_supervisor_is_killed_is_lost_and_its_tree_is_ended(bench, number):
    folder = bench.start(f"{DAEMON}env -i sleep 300 & echo $! > bare; echo $$ > pid; exec env -i sleep 300")
    tree = [bench.process(name) for name in ("daemon", "bare", "pid")]
    supervisor(folder).send_signal(number)
    assert bench.result(folder).end == "lost" and all(map(gone, tree))
    assert bench.run("true").status == 0


def test_after_a_reboot_a_job_is_lost_and_whoever_has_its_pids_is_left_alone(bench):
    folder = bench.root / "old"
    folder.mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        (folder / "lock").write_text(f"{stranger.pid} GOALWARD_JOB=old {stranger.pid} {time.time() - 600}\n")
        (folder / "result").write_text("")
        bench.wait(bench.jobs.cancel(str(folder)))
        assert bench.wait(bench.jobs.result(str(folder))).end == "lost" and stranger.poll() is None


def test_a_result_whose_output_never_reached_the_disk_is_lost(bench):
    bench.run("echo evidence")
    Path(bench.folders[0], "stdout").write_text("")
    assert bench.result(bench.folders[0]).end == "lost"


def test_a_killed_server_and_killed_idle_supervisors_are_replaced(bench):
    bench.run("true")
    idle = supervisor(bench.folders[0])
    for process in (idle.parent(), idle):
        process.kill()
        until(lambda process=process: gone(process))
    assert bench.run("true").status == 0


@pytest.mark.parametrize("room", [0, 4096])
def test_output_that_cannot_be_stored_is_neither_a_success_nor_a_hang(bench, room):
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    with coordinator(bench.spec("yes | head -n 5000"), bench.spec("yes"), first=limit) as process:
        assert process.stdout.read().split() == ["lost", "lost"]


def test_giving_up_on_a_result_leaves_the_job_running(bench):
    folder = bench.start(WAIT)
    with pytest.raises(TimeoutError):
        bench.wait(asyncio.wait_for(bench.jobs.result(folder), 0.05))
    (bench.work / "go").touch()
    assert bench.result(folder).status == 0


def test_events_follow_a_running_job(bench):
    async def talk(folder):
        async for event in bench.jobs.events(folder):
            (bench.work / "go").touch()
            yield event

    async def collect(folder):
        return [event async for event in talk(folder)]

    folder = bench.start(rf"echo ready >&2; {WAIT}; printf 'a\0\377\n\nlast'")
    expected = [("stderr", b"ready"), ("stdout", b"a\0\xff"), ("stdout", b""), ("stdout", b"last")]
    assert bench.wait(collect(folder)) == expected


def test_a_huge_line_is_cut_and_the_next_is_whole(bench):
    found = lines(bench, bench.start("head -c 9000000 /dev/zero; echo; echo next"))
    assert [len(line) for _, line in found] == [LONGEST_LINE, 4]


def test_output_past_the_limit_keeps_its_start_and_its_end(bench, monkeypatch):
    monkeypatch.setattr("goalward.jobs.launcher.STREAM_LIMIT", 100_000)
    assert bench.run("echo first; yes | head -n 2000000; echo last").status == 0
    assert len(bench.out) < 1_000_000 and bench.out.startswith("first\n") and "left out" in bench.out
    assert tail(f"{bench.folders[0]}/stdout", 7) == "y\nlast\n" and tail(bench.root / "missing", 7) == ""


def test_secrets_and_the_environment_never_reach_the_disk(bench):
    bench.jobs.mask = Mask(["hunter2-hunter3"])
    bench.run("printf hunter2-; sleep 0.05; echo hunter3; printf $A >&2", env={"A": "hunter2-hunter3", "B": "quiet"})
    stored = "".join(path.read_text() for path in Path(bench.folders[0]).iterdir())
    assert (bench.out, bench.err) == ("[masked]\n", "[masked]") and "hunter" not in stored and "quiet" not in stored


def test_a_job_inherits_the_umask_but_no_descriptors_or_ignored_signals(bench):
    look = "import os, signal; print([fd for fd in range(3, 64) if os.path.exists(f'/dev/fd/{fd}')])"
    specs = [bench.spec(f"touch made; '{sys.executable}' -Sc \"{look}\"")]
    specs += [bench.spec(f"kill -{name} $$") for name in ("INT", "HUP", "PIPE", "TERM")]
    first = """
os.umask(0o002); os.dup2(1, 9); signal.signal(1, signal.SIG_IGN); signal.signal(2, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [15])"""
    coordinator(*specs, first=first).communicate()
    assert [bench.result(spec.folder).status for spec in reversed(specs)] == [-15, -13, -1, -2, 0]
    assert bench.out == "[]\n" and (bench.work / "made").stat().st_mode & 0o777 == 0o664
    assert not any(path.stat().st_mode & 0o77 for path in [Path(specs[0].folder), *Path(specs[0].folder).iterdir()])


def test_the_result_measures_the_whole_tree(bench):
    work = "import time; big = b'x' * 80_000_000\nwhile time.process_time() < 0.2: pass"
    result = bench.run(f"('{sys.executable}' -Sc \"{work}\"; true); true")
    assert result.cpu >= 0.19 and result.memory > 80_000_000


def test_only_a_job_with_no_output_no_cpu_and_no_tool_call_is_wedged(bench):
    think = "import time\nwhile True: sum(range(400_000)); time.sleep(0.03)"
    commands = {
        "exec sleep 300": "wedged",
        "sleep 300 & sleep 0.3; echo its helper started before this; wait": "wedged",
        "while :; do echo; sleep 0.1; done": "timeout",
        f"exec '{sys.executable}' -Sc '{think}'": "timeout",
        "echo calling a tool; sleep 3; sleep 300; true": "timeout",
    }
    folders = [bench.start(each, quiet=3, timeout=7 if end == "timeout" else 99) for each, end in commands.items()]
    assert [bench.result(folder).end for folder in folders] == list(commands.values())


def test_many_jobs_run_at_once_and_open_files_do_not_grow(bench):
    os.mkfifo(gate := bench.root / "gate")

    def wave():
        with open(gate, "r+b", buffering=0):
            folders = [bench.start(f"echo {number}; read line", stdin=str(gate)) for number in range(70)]
            until(lambda: all(tail(f"{folder}/stdout", 1) for folder in folders))
        assert [lines(bench, folder) for folder in folders] == [[("stdout", b"%d" % number)] for number in range(70)]
        return psutil.Process().num_fds() + sum(supervisor(folder).num_fds() for folder in folders)

    assert wave() >= wave()


def test_a_mac_is_kept_awake_for_as_long_as_asked(bench, monkeypatch):
    (bench.root / "caffeinate").write_text(
        f"#!/bin/sh\ncd '{bench.work}'; echo $@ > args; echo $$ > pid; exec sleep 300"
    )
    (bench.root / "caffeinate").chmod(0o755)
    monkeypatch.setenv("PATH", str(bench.root), prepend=os.pathsep)
    monkeypatch.setattr(sys, "platform", "darwin")
    with keep_awake():
        caffeinate = bench.process("pid")
    assert gone(caffeinate) and (bench.work / "args").read_text() == f"-i -w {os.getpid()}\n"
