"""Goals whose agents, checks and reviews are sleeps, and what an ideal coordinator would take for them."""

import contextlib
import heapq
import io
import os
import random
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from project import Project, makes


@dataclass(frozen=True)
class Workload:
    tasks: tuple  # of (id, seconds, the ids that it needs)
    check: float = 0  # seconds that the goal's check takes
    review: float = 0  # seconds that each review takes; 0 turns review off
    files: int = 0  # already in the repository
    jobs: int = 4


def independent(seconds):
    return tuple((f"T{number}", duration, ()) for number, duration in enumerate(seconds, 1))


def chains(count, length):
    return tuple(
        (f"C{chain}S{step}", 4 if (step + chain) % 4 == 0 else 1, (f"C{chain}S{step - 1}",) if step else ())
        for step in range(length)
        for chain in range(count)
    )


def random_graph(size, seed):
    """Each task takes 0.5 to 3 s and needs up to two of the twenty before it."""
    chance = random.Random(seed)
    return tuple(
        (
            f"T{n}",
            round(chance.uniform(0.5, 3), 2),
            tuple(f"T{m}" for m in chance.sample(range(max(0, n - 20), n), min(n, chance.randint(0, 2)))),
        )
        for n in range(size)
    )


WORKLOADS = {
    "overhead": Workload(independent([0] * 40)),
    "overhead-10x": Workload(independent([0] * 400)),
    "big-repo": Workload(independent([0] * 40), files=20_000),
    "skew": Workload(independent([1, 1, 1, 6] * 6)),
    "chains": Workload(chains(4, 6)),
    "slow-check": Workload(independent([2] * 24), check=3),
    "reviewed": Workload(chains(4, 6), check=1, review=1),
    "random-40": Workload(random_graph(40, 1), check=1, review=1),
    "random-200": Workload(random_graph(200, 2), check=1, review=1),
}


def ideal(work):
    """It costs nothing and leaves no builder idle: longest chain first, then the last check and two reviews."""

    @cache
    def chain_length(name):
        return 1 + max((chain_length(other) for other, _, needs in work.tasks if name in needs), default=0)

    waiting = sorted(work.tasks, key=lambda task: -chain_length(task[0]))
    running, finished, now = [], set(), 0.0
    while waiting or running:
        for task in [task for task in waiting if finished.issuperset(task[2])][: work.jobs - len(running)]:
            waiting.remove(task)
            heapq.heappush(running, (now + task[1], task[0]))
        now, name = heapq.heappop(running)
        finished.add(name)
    return now + work.check + 2 * work.review


@contextlib.contextmanager
def scratch():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.closing(Project()) as project:
        yield project


def prepare(project, work):
    """Returns the arguments of the run."""
    if work.files:
        project.git("config", "gc.auto", "0")
        project.commit({f"src/{n // 100}/{n}.txt": f"{n}\n" * 50 for n in range(work.files)})
        project.git("gc", "-q")
    tasks = {name: makes(name, seconds, ",".join(needs)) for name, seconds, needs in work.tasks}
    project.plan([f"sleep {work.check} && test -f README.md"], **tasks)
    project.on("review", f"sleep {work.review}; " + """echo '{"findings": []}'""")
    return project.run_args(review="standard" if work.review else "off", jobs=work.jobs)


def timed_run(project, arguments, work):
    """The seconds that the run takes."""
    os.sync()
    started = time.monotonic()
    process = project.start(*arguments)
    status = process.wait()
    seconds = time.monotonic() - started
    project.started.clear()
    assert status == 0 and sorted(project.landed()) == sorted(name for name, *_ in work.tasks)
    return seconds


def measure(work):
    with scratch() as project:
        return timed_run(project, prepare(project, work), work)
