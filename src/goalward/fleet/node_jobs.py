"""One goal's jobs on a node. `Local` runs them; this keeps orders and reports on disk, so that any worker can go on."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from goalward import agents
from goalward.agents.guard import settings_digest
from goalward.engine.machine import CallOrder, Local, Placed
from goalward.errors import UserError
from goalward.fleet import messages, packs
from goalward.fleet.node_facts import has_program
from goalward.git.client import Git
from goalward.git.workspaces.pool import Pool
from goalward.jobs.access import access_for
from goalward.jobs.launcher import Jobs
from goalward.jobs.sandbox_trial import try_sandbox
from goalward.store.masking import mask_for
from goalward.store.settings import AgentSettings, Settings
from goalward.system.disk import content, remove, store

MOST_BYTES = 4 * messages.CHUNK  # of a job's files in one response


class NodeJobs:
    """The jobs of one goal on this node. `run` and `cancel` are what Temporal's tickets call."""

    def __init__(self, root: Path, origin: messages.Origin, git: Git, opening: messages.Open) -> None:
        self._origin = origin
        self._git = git
        self._opening = opening
        folder = Path(messages.goal_folder(str(root), origin.token))
        self._orders = folder / "orders"
        self._orders.mkdir(exist_ok=True)
        settings = self._own_settings(opening.settings)
        self._local = self._start_machine(root, folder / "jobs", settings)
        self._agents = [name for name in agents.installed(settings) if self._has_agent(name)]
        self._families = [agents.family(name, settings.agents.get(name, AgentSettings())) for name in self._agents]
        self._hook_settings = settings_digest(self._families, os.environ)
        self._running: dict[str, asyncio.Task[None]] = {}

    def _start_machine(self, root: Path, folder: Path, settings: Settings) -> Local:
        repo = self._git.repo
        in_use = [self._workspace(job) for job in self.names() if not self._has(job, "report")]
        pool = Pool(self._git, repo.root.with_name("pool"), [path for path in in_use if path])
        pool.offer_branch(self._opening.source_branch, self._opening.base)
        access = None
        if self._opening.sandboxed:
            access = access_for(repo, settings.sandbox, [root], [root / "goals"])
        jobs = Jobs(mask_for(repo.root, settings, self._opening.base))
        jobs.start()
        return Local(self._git, pool, jobs, settings, folder, access)

    def names(self) -> list[str]:
        """The jobs that have not been released."""
        return os.listdir(self._orders)

    async def open(self) -> messages.Opened:
        """Try the sandbox, and end the jobs that the coordinator has given up.

        The others are adopted when Temporal retries their tickets.
        """
        if self._local.access:
            problem = await try_sandbox(self._local.jobs, str(self._local.pool.folder))
            if problem:
                raise UserError(f"there is no working sandbox on the node: {problem}")
        for job in self._strays():
            if self._has(job, "workspace"):
                await self.cancel(job)
            elif not self._has(job, "report"):  # it never started
                self.release(job)
        return messages.Opened(self._agents, self._strays())

    def _strays(self) -> list[str]:
        return [job for job in self.names() if job not in self._opening.wanted]

    def submit(self, submitted: messages.Submit) -> None:
        store(self._orders / submitted.order.job / "order", messages.encode(submitted))

    async def run(self, job: str) -> None:
        """Start or adopt a job, and wait for its end. Asking twice does no harm."""
        self._begin(job)
        if job in self._running:
            await asyncio.wait([self._running[job]])

    async def cancel(self, job: str) -> None:
        await self._local.cancel(job)
        self._begin(job)  # which takes a snapshot of whatever there is, and reports

    def new_output(self, job: str, sizes: dict[str, int]) -> messages.JobOutput:
        """What a job's files hold beyond `sizes`. Its report comes with the last of that."""
        task = self._running.get(job)
        if task and task.done():
            task.result()  # raises what kept it from reporting
        if not self._has(job, "order"):
            return messages.JobOutput(ended=messages.Ended())
        report = content(f"{self._orders}/{job}/report")  # read first, so that the files are complete if there is one
        folder = self._local.folder / job
        files = [folder / "stdout", folder / "stderr"]
        if report:
            files += [folder / messages.PACK, *folder.glob("artifacts/**/*")]
        output = _read_new(folder, files, sizes)
        if output.more or not report:
            return output
        return replace(output, ended=messages.decode(report, messages.Ended))

    def release(self, job: str) -> None:
        """Remove a job's files."""
        self._running.pop(job, None)
        for folder in (self._orders / job, self._local.folder / job, self._local.shell.aside(job)):
            remove(str(folder))

    def _begin(self, job: str) -> None:
        if job not in self._running and self._has(job, "order") and not self._has(job, "report"):
            self._running[job] = asyncio.create_task(self._carry_out(job))

    async def _carry_out(self, job: str) -> None:
        folder = self._orders / job
        order = messages.decode((folder / "order").read_bytes(), messages.Submit).order

        def placed(workspace: str, node: str) -> None:
            store(folder / "workspace", os.fsencode(workspace))

        if isinstance(order, CallOrder):
            await self._call(order, placed)
        else:
            report = await self._local.check(order, self._workspace(job), placed)
            self._store_report(job, messages.Ended(check=report))

    async def _call(self, order: CallOrder, placed: Placed) -> None:
        """Make an agent call. Its workspace is given back only when the work is packed and the report is stored."""
        request = replace(order.request, settings=self._own_agent(order.request.settings))
        async with self._local.call(replace(order, request=request), self._workspace(order.job), placed) as report:
            if report.snapshot:
                work = [report.snapshot.tree, *report.snapshot.set_aside]
                pack = self._local.folder / order.job / messages.PACK
                await asyncio.to_thread(packs.write, self._git.plumbing, work, [order.commit, order.tree], pack)
            self._store_report(order.job, messages.Ended(report, commit=order.commit, hazard=self._hazard()))

    def _store_report(self, job: str, ended: messages.Ended) -> None:
        store(self._orders / job / "report", messages.encode(ended))

    def _hazard(self) -> str:
        """Names the agents' hook settings that have changed. Not every sandbox can make them read-only."""
        now = settings_digest(self._families, os.environ)
        changed = [path for path, before in self._hook_settings.items() if now[path] != before]
        if not changed:
            return ""
        return f"{', '.join(changed)} changed during the run, and can run code in sessions there"

    def _has(self, job: str, name: str) -> bool:
        return (self._orders / job / name).exists()

    def _workspace(self, job: str) -> str:
        return os.fsdecode(content(f"{self._orders}/{job}/workspace"))

    def _has_agent(self, name: str) -> bool:
        files = self._own_paths(self._opening.agent_files.get(name, ()))
        return has_program(name, self._local.settings) and all(map(os.path.exists, files))

    # The coordinator's settings, with this node's paths

    def _own_settings(self, settings: Settings) -> Settings:
        writable = self._own_paths(settings.sandbox.writable)
        readable = self._own_paths(settings.sandbox.readable)
        sandbox = replace(settings.sandbox, writable=writable, readable=readable)
        own_agents = {name: self._own_agent(agent) for name, agent in settings.agents.items()}
        return replace(settings, sandbox=sandbox, agents=own_agents)

    def _own_agent(self, agent: AgentSettings) -> AgentSettings:
        command = self._own_paths(agent.command)
        return replace(agent, command=command, jobs=None)  # the coordinator counts calls for all nodes

    def _own_paths(self, words: Collection[str]) -> tuple[str, ...]:
        return tuple(map(self._own_path, words))

    def _own_path(self, word: str) -> str:
        """A path in the coordinator's checkout or home that does not exist on the node means the node's own."""
        for theirs, ours in ((self._origin.checkout, self._git.repo.root), (self._origin.home, Path.home())):
            if word.startswith(f"{theirs}/") and not os.path.exists(word):
                return f"{ours}{word.removeprefix(theirs)}"
        return word


def _read_new(folder: Path, files: list[Path], sizes: dict[str, int]) -> messages.JobOutput:
    """What the files hold beyond `sizes`, as far as it fits into one response."""
    chunks = {}
    room = MOST_BYTES
    for file in filter(Path.is_file, files):
        name = str(file.relative_to(folder))
        if name in sizes and file.stat().st_size <= sizes[name]:
            continue
        with file.open("rb") as reader:
            reader.seek(sizes.get(name, 0))
            chunks[name] = reader.read(room)
        room -= len(chunks[name])
        if not room:
            return messages.JobOutput(chunks, more=True)
    return messages.JobOutput(chunks)
