"""Real jobs, driven from synchronous tests."""

import asyncio
import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from goalward.jobs.launcher import Jobs, JobSpec
from goalward.jobs.secrets import Mask


class Bench:
    """A coordinator with its own event loop, whose jobs work in `root/work`."""

    def __init__(self, root):
        self.root, self.work = root, root / "work"
        self.work.mkdir(exist_ok=True)
        self.jobs, self.loop, self.numbers, self.folders = Jobs(Mask()), asyncio.Runner(), count(), []
        self.wait = self.loop.run

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for folder in self.folders:
            self.wait(self.jobs.cancel(folder))
        self.jobs.close()
        self.loop.close()

    def spec(self, command, **fields):
        usual = {
            "folder": str(self.root / "jobs" / str(next(self.numbers))),
            "argv": ("sh", "-c", command) if isinstance(command, str) else tuple(command),
            "cwd": str(self.work),
            "env": {"PATH": os.environ["PATH"]},
            "timeout": 120,
            "access": None,
        }
        spec = JobSpec(**usual | fields)
        self.folders.append(spec.folder)
        return spec

    def start(self, command, **fields):
        spec = self.spec(command, **fields)
        self.wait(self.jobs.ensure(spec))
        return spec.folder

    def result(self, folder):
        result = self.wait(self.jobs.result(folder))
        self.out, self.err = (Path(folder, name).read_text(errors="replace") for name in ("stdout", "stderr"))
        return result

    def run(self, command, **fields):
        return self.result(self.start(command, **fields))

    def process(self, name):
        """The process whose pid a job writes to this file."""
        until(lambda: (self.work / name).exists() and (self.work / name).read_text().endswith("\n"))
        return psutil.Process(int((self.work / name).read_text()))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
