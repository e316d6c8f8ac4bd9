"""Where jobs run: a workspace, its set-up, the sandbox, and what the job leaves behind."""

import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.call import Reply, Request, call_agent
from goalward.engine.preparing import Preparer
from goalward.engine.shell import Shell, gist
from goalward.evidence import outcomes
from goalward.evidence.commands import keep_hooks
from goalward.evidence.runners import instrument
from goalward.plan.model import Check
from goalward.policy.records import Failure, Outcome
from goalward.system.git import Git
from goalward.system.jobs import Jobs, started
from goalward.system.output import tail
from goalward.system.pool import Kind, Pool
from goalward.system.sandbox import Access, explain_denial
from goalward.system.settings import Settings
from goalward.system.snapshot import Snapshot
from goalward.system.workspace import Workspace

MEND_SET_UP = "If the task needs that set-up, put it right first."
WITHOUT_SET_UP = "So this copy may lack dependencies. Do not spend your time on installing them."

Placed = Callable[[str, str], None]  # is told the workspace and the node before the job starts, to record them


class CallOrder(Struct, frozen=True):
    job: str
    request: Request
    commit: str
    tree: str
    task: str = ""
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()


class CallReport(Struct, frozen=True):
    reply: Reply
    snapshot: Snapshot | None = None  # of a builder's workspace
    denial: str = ""


class CheckOrder(Struct, frozen=True):
    job: str
    check: Check
    commit: str
    tree: str
    timeout: float
    only: tuple[str, ...] = ()
    env: dict[str, str] = {}


class CheckReport(Struct, frozen=True):
    outcome: Outcome | None  # None if the job was cancelled or lost, which shows nothing
    cpu: float = 0
    memory: int = 0


class Machine(Protocol):
    """`workspace` is where an earlier coordinator placed the same job, which is then adopted and not started again."""

    def call(self, order: CallOrder, workspace: str, placed: Placed) -> AbstractAsyncContextManager[CallReport]: ...

    async def check(self, order: CheckOrder, workspace: str, placed: Placed) -> CheckReport: ...

    async def cancel(self, job: str) -> None: ...


class Local:
    def __init__(
        self,
        git: Git,
        pool: Pool,
        jobs: Jobs,
        settings: Settings,
        folder: Path,
        access: Access | None,
        tell: Callable[[str], None] = lambda text: None,
    ) -> None:
        """`folder` holds a folder for each job, and `access` is what every job may do outside its workspace."""
        self.git, self.pool, self.jobs = git, pool, jobs
        self.settings, self.folder, self.access = settings, folder, access
        self.shell = Shell(jobs, git.repo.root, folder, access)
        self.prepare = Preparer(git, self.shell, settings, tell).prepare
        self._homes: dict[str, Path] = {}  # by task

    @asynccontextmanager
    async def call(self, order: CallOrder, workspace: str, placed: Placed) -> AsyncIterator[CallReport]:
        """The workspace is the call's until the block ends, and for good if it ends in an error: work may be in it."""
        folder, building, shell = self.folder / order.job, order.request.role == "build", self.shell
        place = await self._place("agent", order, workspace, placed)
        if not started(str(folder)) and (problem := await self.prepare(place, order.job)):
            with (folder / "prompt.md").open("a", encoding="utf-8") as prompt:
                prompt.write(f"\n{problem}\n\n{MEND_SET_UP if building else WITHOUT_SET_UP}\n")
        access = shell.access(place, order.readable, order.hidden)

        def unwanted() -> bool:
            return order.job in shell.cancelled

        if unwanted() and not started(str(folder)):
            reply = Reply(failure=Failure("interrupted", "it was stopped"))
        else:
            with shell.environment(place, {"GOALWARD_TASK": order.task} if order.task else {}) as env:
                reply = await call_agent(self.jobs, order.request, folder, place.path, env, access, unwanted)
        snapshot = await place.snapshot() if building else None
        denial = explain_denial(f"{reply.text[-4000:]}\n{tail(f'{folder}/stderr', 4000)}", access) if building else None
        yield CallReport(reply, snapshot, denial=denial or "")
        self.pool.release(place)

    async def check(self, order: CheckOrder, workspace: str, placed: Placed) -> CheckReport:
        folder, check, shell = self.folder / order.job, order.check, self.shell
        place = await self._place("check", order, workspace, placed)
        try:
            problem, private = "", place.tmp / "check"
            if not started(str(folder)):
                problem = await self.prepare(place, order.job)
                if order.job in shell.cancelled:
                    return CheckReport(None)
                if problem and self.settings.setup:
                    return CheckReport(Outcome(False, 1, _blame(problem), None, problem, True, unprepared=True))
                os.makedirs(private / "artifacts", exist_ok=True)
            with shell.environment(place, order.env | {"GOALWARD_ARTIFACTS": f"{private}/artifacts"}) as env:
                env = instrument(env, private, place.path, only=order.only, excused=check.excepted)
                result = await shell.run(folder, keep_hooks(check.command), place, env, order.timeout)
            if result.end in ("cancelled", "lost") or (result.end, result.status) == ("exited", -signal.SIGKILL):
                return CheckReport(None)
            outcome = outcomes.read(check, result, folder, private, place, self.jobs.mask)
            if not outcome.passed:
                hints = (outcome.output, problem, explain_denial(outcome.output, shell.access(place)))
                advice = "mend that, or set `setup` in goalward.toml"
                reason = f"{outcome.reason}; {_blame(problem)}; {advice}" if problem else outcome.reason
                output, unprepared = "\n\n".join(filter(None, hints)), bool(problem) and outcome.could_not_run
                outcome = replace(outcome, reason=reason, output=output, unprepared=unprepared and not outcome.tests)
            return CheckReport(outcome, result.cpu, result.memory)
        finally:
            self.pool.release(place)

    async def cancel(self, job: str) -> None:
        await self.shell.cancel(job)

    async def _place(self, kind: Kind, order: CallOrder | CheckOrder, workspace: str, placed: Placed) -> Workspace:
        await self.shell.end_aside(order.job)
        if workspace and started(str(self.folder / order.job)):
            return self.pool.adopt(workspace)
        # Some agents resume a session only in the folder where it began.
        task = order.task if isinstance(order, CallOrder) and order.request.role == "build" else ""
        place = await self.pool.acquire(kind, order.commit, order.tree, prefer=self._homes.get(task))
        if task:
            self._homes[task] = place.path
        placed(str(place.path), "")
        return place


def _blame(problem: str) -> str:
    return "the set-up failed: " + gist(problem.partition("\n")[2]).rstrip(".")
