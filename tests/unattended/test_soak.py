"""Long runs. With `-s`, each prints its figures."""

import os
import random
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest
from interference import kill_all, processes_of
from project import Project, wait_for

pytestmark = [pytest.mark.soak, pytest.mark.timeout(3600)]

# Each call adds a line to the task's file, and only then admits to it: no admitted line may be missing at the end.
BUILDER = "echo $n >> $task.txt; echo $n >> $dir/wrote-$task; sleep 0.$((n % 3 + 1))"


def test_500_kills_at_random_moments_lose_no_work_land_nothing_twice_and_leave_no_process(request):
    dice, kills, goals, stops = random.Random(1), Counter(), 0, 0
    while kills.total() < 500:
        p, names = Project(), [f"T{number}" for number in range(30)]
        request.addfinalizer(p.close)
        after = {name: dice.sample(names[:at], min(at, dice.randint(0, 2))) for at, name in enumerate(names)}
        checks = {name: "; ".join(f"test -f {other}.txt || exit 1" for other in (name, *after[name])) for name in names}
        p.configure(limits="attempts = 1")
        p.plan(["sleep 0.1"], **{n: {"after": ", ".join(after[n]), "check": checks[n]} for n in names})
        p.on("build", BUILDER)
        arguments = p.run_args(review=dice.choice(("off", "standard", "thorough")))
        run, goals = p.start(*arguments), goals + 1
        while run.poll() != 0:
            time.sleep(dice.uniform(0, 0.8))
            if run.poll() is None:
                kills[kill_something(p, run, dice)] += 1
                del kills[None]
            if run.poll():  # where one of its own gits is killed, the coordinator stops and says so
                assert run.returncode == -9 or not p.calls() or "failed" not in p.states().values()
                stops += run.returncode > 0
                run = p.start(*arguments)
        assert sorted(p.landed()) == sorted(names) and p.cli("done").returncode == 0
        for name in names:
            assert set((p.script / f"wrote-{name}").read_text().split()) <= set(p.show(f"{name}.txt").split()), name
        assert not p.git("fsck", "--no-dangling") and not p.git("status", "--porcelain")
        wait_for(lambda p=p: not processes_of(p), 10)
    print(f"\nfigures: {goals} goals of 30 tasks, {dict(kills)}, {stops} runs stopped")


def kill_something(p, run, dice):
    victim = dice.choice(("coordinator", "coordinator", "everything", "job", "job", "supervisor", "git"))
    if victim == "coordinator":
        p.crash(run)
    elif victim == "everything":
        kill_all(p, run)
    else:
        with suppress(psutil.Error, IndexError):
            dice.choice([process for process in processes_of(p) if kind_of(process) == victim]).kill()
            return victim
        return None
    return victim


def kind_of(process):
    with suppress(psutil.Error, ProcessLookupError):
        if "GOALWARD_JOB" in process.environ():
            return "job" if os.getsid(process.pid) == process.pid else None
        return (
            "git" if process.name() == "git" else "supervisor" if "supervisor" in " ".join(process.cmdline()) else None
        )


def test_2000_tasks_keep_the_coordinator_under_200_mb_with_no_growth_in_open_files(p):
    dice, names = random.Random(1), [f"T{number}" for number in range(2000)]
    tasks = {name: {"files": f"{name}.txt", "check": f"test -f {name}.txt"} for name in names}
    for at in range(50, len(names), 2):
        tasks[names[at]]["after"] = dice.choice(names[at - 50 : at])
    p.plan(["test -f README.md"], **tasks)
    p.on("build", "echo $task > $task.txt")
    began, run, samples = time.monotonic(), p.start(), []
    coordinator = psutil.Process(run.pid)
    while run.poll() is None:
        with suppress(psutil.Error):
            samples.append((coordinator.memory_info().rss, coordinator.num_fds(), sum(coordinator.cpu_times()[:2])))
        time.sleep(0.2)
    seconds = time.monotonic() - began
    memory, files, cpu = zip(*samples, strict=True)
    quarters = [max(files[len(files) * part // 4 : len(files) * (part + 1) // 4]) for part in range(4)]
    print(f"\nfigures: {seconds:.0f} s, {max(cpu):.0f} s of CPU, {max(memory) / 1e6:.0f} MB, open files {quarters}")
    assert run.returncode == 0 and sorted(p.landed()) == sorted(names)
    assert max(memory) < 200e6 and quarters[-1] <= quarters[0] + 30  # the jobs of the moment come and go
