"""Where jobs run: a workspace, its set-up, the sandbox, and what the job leaves behind."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.call import call_agent
from goalward.agents.exchange import Reply, Request
from goalward.agents.local_files import local_files
from goalward.agents.withholding import Granted, explain_withheld, without_credentials
from goalward.engine.set_up import Named, Preparer
from goalward.engine.shell import Shell, gist
from goalward.evidence import outcomes
from goalward.evidence.lacks import find_lack, is_in_doubt, stated_lack
from goalward.evidence.runners import instrument
from goalward.evidence.runners.commands import keep_hooks
from goalward.evidence.written import written_by
from goalward.git.client import Git
from goalward.git.workspaces.pool import Kind, Pool
from goalward.git.workspaces.snapshot import Snapshot
from goalward.git.workspaces.workspace import Workspace
from goalward.jobs.environment import without_workspaces_programs
from goalward.jobs.launcher import Jobs, started
from goalward.jobs.output import tail
from goalward.jobs.sandbox import Access, explain_denial
from goalward.languages import LANGUAGES
from goalward.plan.model import Check
from goalward.policy.gate.unprepared import ran_a_test
from goalward.policy.records import Failure, Lack, Outcome
from goalward.store.settings import Settings

MEND_SET_UP = "If the task needs that set-up, put it right first."
SET_SETUP = "or set `setup` in goalward.toml"
WITHOUT_SET_UP = "So this copy may lack dependencies. Do not spend your time on installing them."
WORKSPACE_LOST = Failure("interrupted", "its workspace was removed")

Placed = Callable[[str, str], None]  # is told the workspace and the node before the job starts, to record them


class CallOrder(Struct, frozen=True):
    """An agent call to make, on the files of `tree` with HEAD at `commit`."""

    job: str
    request: Request
    commit: str
    tree: str
    task: str = ""
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    granted: Granted = None  # to its set-up


class CallReport(Struct, frozen=True):
    reply: Reply
    snapshot: Snapshot | None = None  # of a builder's workspace
    denial: str = ""


class CheckOrder(Struct, frozen=True):
    """A check to run, on the files of `tree` with HEAD at `commit`."""

    job: str
    check: Check
    commit: str
    tree: str
    timeout: float
    only: tuple[str, ...] = ()
    env: dict[str, str] = {}
    hasty: bool = False  # the runner may stop at the first failure
    granted: Granted = None  # to the check and its set-up
    is_exempt: bool = False  # from `granted`, since the check itself runs none of the project's code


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
    """This machine."""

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
        self.git = git
        self.pool = pool
        self.jobs = jobs
        self.settings = settings
        self.folder = folder
        self.access = access
        self.shell = Shell(jobs, git.repo.root, folder, access)
        self.preparer = Preparer(git, self.shell, settings, tell)
        self.prepare = self.preparer.prepare
        self._homes: dict[str, Path] = {}  # by task
        self._have_worked: set[tuple[str, str]] = set()  # agents, each with a model
        self._local_files: asyncio.Task[list[str]] | None = None

    @asynccontextmanager
    async def call(self, order: CallOrder, workspace: str, placed: Placed) -> AsyncIterator[CallReport]:
        """The workspace is the call's until the block ends, and for good if it ends in an error: work may be in it."""
        place = await self._place("agent", order, workspace, placed)
        yield self._telling_false_start(order, await self._call_in(place, order))
        self.pool.release(place)

    def _telling_false_start(self, order: CallOrder, report: CallReport) -> CallReport:
        """The report, with a text agent's failure marked as idle if its command is to blame, and not the task.

        It sends no events to tell that by. So it must have failed early, changed no file, and not yet worked here.
        A write that the sandbox denied is another cause, with a mend of its own.
        """
        reply = report.reply
        choice = (order.request.agent, order.request.model)
        if not reply.failure:
            self._have_worked.add(choice)
            return report
        has_written = report.snapshot is not None and report.snapshot.tree != order.tree
        if not reply.failed_early or has_written or report.denial or choice in self._have_worked:
            return report
        return replace(report, reply=replace(reply, failure=replace(reply.failure, idle=True)))

    async def _call_in(self, place: Workspace, order: CallOrder) -> CallReport:
        folder = self.folder / order.job
        building = order.request.role == "build"
        shell = self.shell
        if place.is_lost:
            await shell.cancel(order.job)
            return CallReport(Reply(failure=WORKSPACE_LOST))
        if not started(str(folder)) and (problem := await self.prepare(place, order.job, order.granted)):
            with (folder / "prompt.md").open("a", encoding="utf-8") as prompt:
                prompt.write(f"\n{problem}\n\n{MEND_SET_UP if building else WITHOUT_SET_UP}\n")
        if not started(str(folder)):
            await self._lend_local_files(place)
            if building:
                await place.give_builds()
        access = shell.access(place, order.readable, order.hidden)

        def unwanted() -> bool:
            return order.job in shell.cancelled

        if unwanted() and not started(str(folder)):
            reply = Reply(failure=Failure("interrupted", "it was stopped"))
        else:
            with shell.environment(place, {"GOALWARD_TASK": order.task} if order.task else {}) as env:
                reply = await call_agent(self.jobs, order.request, folder, place.path, env, access, unwanted)
        if place.is_lost:  # whatever the agent says now is about files that are gone
            return CallReport(Reply(usage=reply.usage, seconds=reply.seconds, failure=WORKSPACE_LOST))
        if building:
            place.note_copies(self.git.repo.root, self.settings.copy)
            last_words = reply.text[-4000:] + "\n" + tail(f"{folder}/stderr", 4000)
            return CallReport(reply, await place.snapshot(), explain_denial(last_words, access) or "")
        return CallReport(reply)

    async def _lend_local_files(self, place: Workspace) -> None:
        """Give an agent the instructions and skills that the user keeps out of git. They are looked for once a run."""
        root = self.git.repo.root
        if not self._local_files:
            self._local_files = asyncio.create_task(asyncio.to_thread(local_files, root))
        place.lend(root, await asyncio.shield(self._local_files))

    async def check(self, order: CheckOrder, workspace: str, placed: Placed) -> CheckReport:
        place = await self._place("check", order, workspace, placed)
        try:
            report = await self._check_in(place, order)
        finally:
            self.pool.release(place)
        if not report.outcome or report.outcome.passed or order.is_exempt:
            return report
        return replace(report, outcome=self._naming_withheld(report.outcome, order))

    def _naming_withheld(self, failed: Outcome, order: CheckOrder) -> Outcome:
        """The outcome with the variables that the check did not get. Its reason has those that it speaks of."""
        every = explain_withheld(self.shell.environ, order.granted)
        if not every:
            return failed
        named = explain_withheld(self.shell.environ, order.granted, f"{order.check.command}\n{failed.output}")
        reason = f"{failed.reason}; {named}" if named else failed.reason
        return replace(failed, reason=reason, output=f"{failed.output}\n\n{every}.".lstrip("\n"))

    async def _check_in(self, place: Workspace, order: CheckOrder) -> CheckReport:
        folder = self.folder / order.job
        private = place.tmp / "check"
        problem = ""
        if started(str(folder)) and (place.is_lost or not private.exists()):  # and with that, its tests' results
            await self.shell.cancel(order.job)
            return CheckReport(None)
        if not started(str(folder)):
            problem = await self.prepare(place, order.job, order.granted)
            if order.job in self.shell.cancelled:
                return CheckReport(None)
            if problem and self.settings.setup:
                lack = self.preparer.lack_behind(problem)
                return CheckReport(Outcome(False, 1, _blame(problem), None, problem, True, unprepared=True, lack=lack))
            os.makedirs(private / "artifacts", exist_ok=True)
        with self.shell.environment(place, order.env | {"GOALWARD_ARTIFACTS": f"{private}/artifacts"}) as env:
            env, closed = without_credentials(env, None if order.is_exempt else order.granted)
            if order.is_exempt:
                env = without_workspaces_programs(env, place.path)
            env = instrument(env, private, place.path, only=order.only, excused=order.check.excepted, hasty=order.hasty)
            result = await self.shell.run(folder, keep_hooks(order.check.command), place, env, order.timeout, closed)
        was_killed = (result.end, result.status) == ("exited", -signal.SIGKILL)
        if result.end in ("cancelled", "lost") or was_killed or place.is_lost:
            return CheckReport(None)
        stated = stated_lack(private / "artifacts")
        outcome = outcomes.read(order.check, result, folder, private, place, self.jobs.mask)
        if not outcome.passed:
            lack = stated or self._find_lack(order.check, outcome, problem, place)
            outcome = await self._explained(replace(outcome, lack=lack), problem, place)
        if not order.hasty:
            outcome = replace(outcome, written=await written_by(order.check, place))
        return CheckReport(outcome, result.cpu, result.memory)

    def _find_lack(self, check: Check, failed: Outcome, problem: str, place: Workspace) -> Lack | None:
        """What a failed check lacked. After a failed set-up, a missing program is only a symptom."""
        job = self.shell.failed_job(check.command, failed.status, failed.output, place, self.settings.sandbox)
        lack = find_lack(replace(job, ran_tests=ran_a_test(failed)))
        if problem and failed.output and not ran_a_test(failed) and (not lack or lack.kind == "program"):
            return self.preparer.lack_behind(problem)
        return lack and replace(lack, is_doubtful=is_in_doubt(lack, failed, check))

    async def _explained(self, failed: Outcome, problem: str, place: Workspace) -> Outcome:
        """A failed outcome, with what the workspace lacked. `problem` is what its set-up said in failing."""
        hints = (failed.output, problem, explain_denial(failed.output, self.shell.access(place)))
        outcome = replace(failed, output="\n\n".join(filter(None, hints)))
        if problem:
            outcome = replace(outcome, reason=f"{outcome.reason}; {_blame(problem)}; mend that, {SET_SETUP}")
        if ran_a_test(outcome):
            return outcome
        if problem:
            # A tool that lacks its dependencies says so. A silent failure, as of `test -f`, is the check's own.
            return replace(outcome, unprepared=True, could_not_run=outcome.could_not_run or bool(failed.output))
        if outcome.could_not_run and outcomes.missing_runner(failed) and await self._has_tests(place.tree):
            return replace(outcome, reason=f"{outcome.reason}; install it, {SET_SETUP}", unprepared=True)
        return outcome

    async def _has_tests(self, tree: str) -> bool:
        """Whether there are tests for a runner to run. Where there are none, a task may yet bring both."""
        return bool(await self.git.find(tree, Named(" ".join(language.names.tests for language in LANGUAGES))))

    async def cancel(self, job: str) -> None:
        await self.shell.cancel(job)

    async def _place(self, kind: Kind, order: CallOrder | CheckOrder, workspace: str, placed: Placed) -> Workspace:
        await self.shell.end_aside(order.job)
        if workspace and started(str(self.folder / order.job)):
            return self.pool.adopt(workspace, order.commit)
        # Some agents resume a session only in the folder where it began.
        task = order.task if isinstance(order, CallOrder) and order.request.role == "build" else ""
        place = await self.pool.acquire(kind, order.commit, order.tree, prefer=self._homes.get(task), builds=bool(task))
        if task:
            self._homes[task] = place.path
        placed(str(place.path), "")
        return place


def _blame(problem: str) -> str:
    return "the set-up failed: " + gist(problem.partition("\n")[2]).rstrip(".")
