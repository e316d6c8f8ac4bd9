"""Calls one agent as the engine would, with a scratch home, inside the sandbox."""

import asyncio
import os
import subprocess
from itertools import count

import pytest

from goalward.agents.call import call_agent
from goalward.agents.exchange import Request
from goalward.jobs.launcher import Jobs
from goalward.jobs.sandbox import Access, mechanism
from goalward.jobs.secrets import Mask
from goalward.store.settings import AgentSettings


class Bench:
    def __init__(self, root, agent, settings=None):
        self.root, self.agent, self.settings = root, agent, settings or AgentSettings()
        self.home, self.workspace, self.numbers = root / "home", self.new_workspace("workspace"), count(1)
        self.home.mkdir(exist_ok=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.sandboxed = mechanism() is not None

    def new_workspace(self, name):
        subprocess.run(["git", "init", "-q", self.root / name], check=True)
        return self.root / name

    def prepare(self, prompt="Go."):
        """Make the folder of the next call."""
        self.folder = self.root / f"call-{next(self.numbers)}"
        self.scratch = self.folder.with_suffix(".tmp")
        for folder in (self.folder, self.scratch):
            folder.mkdir()
        (self.folder / "prompt.md").write_text(prompt)

    async def start(self, jobs, role="build", timeout=120, unwanted=lambda: False, **request):
        access = Access((str(self.workspace), str(self.scratch)), (str(self.folder),)) if self.sandboxed else None
        request = Request(self.agent, self.settings, role, timeout=timeout, **request)
        env = self.env | {"TMPDIR": str(self.scratch)}
        return await call_agent(jobs, request, self.folder, self.workspace, env, access, unwanted)

    def call(self, prompt="Go.", **request):
        self.prepare(prompt)
        return self.adopt(**request)

    def adopt(self, **request):
        """Call again for the same folder, as a new coordinator."""
        return coordinate(lambda jobs: self.start(jobs, **request))

    def interrupt(self, when, *, cancel, prompt="Go.", **request):
        """Start a call. Once `when()` holds, cancel its job and return the reply, or walk away and leave it running."""

        async def work(jobs):
            call = asyncio.create_task(self.start(jobs, **request))
            while not when():
                assert not call.done(), call.result()
                await asyncio.sleep(0.02)
            if not cancel:
                return None
            await jobs.cancel(str(self.folder))
            return await call

        self.prepare(prompt)
        return coordinate(work)


def each(*names, soak=()):
    """Run a test with each of these CLIs. Those in `soak` are too slow for every run."""
    cases = [pytest.param(name, marks=pytest.mark.needs(name)) for name in names]
    cases += [pytest.param(name, marks=[pytest.mark.needs(name), pytest.mark.soak]) for name in soak]
    return pytest.mark.parametrize("cli", cases)


def coordinate(work):
    async def run():
        jobs = Jobs(Mask())
        try:
            return await work(jobs)
        finally:
            jobs.close()

    return asyncio.run(run())


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)
