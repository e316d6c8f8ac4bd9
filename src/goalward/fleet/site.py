"""One goal's jobs on a node. `Local` runs them; this keeps orders and reports on disk, so that any worker can go on."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from goalward import agents
from goalward.agents.guard import settings_digest
from goalward.engine.machine import CallOrder, Local
from goalward.errors import UserError
from goalward.fleet import packs, wire
from goalward.fleet.host import has_program
from goalward.git.client import Git
from goalward.git.workspaces.pool import Pool
from goalward.jobs.access import access_for
from goalward.jobs.launcher import Jobs
from goalward.jobs.sandbox_trial import try_sandbox
from goalward.store.masking import mask_for
from goalward.store.settings import AgentSettings, Settings
from goalward.system.disk import content, remove, store


class Site:
    def __init__(self, root: Path, origin: wire.Origin, git: Git, opening: wire.Open) -> None:
        self.origin, self.git, self.opening = origin, git, opening
        self.folder = Path(wire.goal_folder(str(root), origin.token))
        self.orders = self.folder / "orders"
        self.orders.mkdir(exist_ok=True)
        settings = self._settings(opening.settings)
        reserved = [self._workspace(job) for job in os.listdir(self.orders) if not self._has(job, "report")]
        pool = Pool(git, git.repo.root.with_name("pool"), [path for path in reserved if path])
        access = access_for(git.repo, settings, root, [root / "goals"]) if opening.sandboxed else None
        jobs = Jobs(mask_for(git.repo.root, settings, opening.base))
        jobs.start()
        self.local = Local(git, pool, jobs, settings, self.folder / "jobs", access)
        self._agents = [name for name in agents.installed(settings) if self._has_agent(name)]
        self._families = [agents.family(name, settings.agents.get(name, AgentSettings())) for name in self._agents]
        self._guarded = settings_digest(self._families, os.environ)
        self._running: dict[str, asyncio.Task[None]] = {}

    async def open(self) -> wire.Opened:
        local, wanted = self.local, self.opening.wanted
        if local.access and (why := await try_sandbox(local.jobs, str(local.pool.folder))):
            raise UserError(f"there is no working sandbox on the node: {why}")
        for job in os.listdir(self.orders):
            if job not in wanted and not (self._has(job, "workspace") or self._has(job, "report")):
                self.release(job)
            elif self._has(job, "workspace"):
                await (self._begin(job) if job in wanted else self.cancel(job))
        return wire.Opened(self._agents, [job for job in os.listdir(self.orders) if job not in wanted])

    def submit(self, submitted: wire.Submit) -> None:
        store(self.orders / submitted.order.job / "order", wire.encode(submitted))

    async def run(self, job: str) -> None:
        await self._begin(job)
        if job in self._running:
            await asyncio.wait([self._running[job]])

    async def cancel(self, job: str) -> None:
        await self.local.cancel(job)
        await self._begin(job)  # which takes a snapshot of whatever there is, and reports

    def pull(self, job: str, sizes: dict[str, int]) -> wire.Progress:
        if (task := self._running.get(job)) and task.done():
            task.result()
        if not self._has(job, "order"):
            return wire.Progress(ended=wire.Ended())
        folder, report = self.local.folder / job, content(f"{self.orders}/{job}/report")
        files = [folder / "stdout", folder / "stderr"]
        files += [folder / wire.PACK, *folder.glob("artifacts/**/*")] if report else []
        chunks, room = {}, 4 * wire.CHUNK
        for file in filter(Path.is_file, files):
            if file.stat().st_size > sizes.get(name := str(file.relative_to(folder)), -1):
                with file.open("rb") as reader:
                    reader.seek(sizes.get(name, 0))
                    chunks[name] = reader.read(room)
                if not (room := room - len(chunks[name])):
                    return wire.Progress(chunks, more=True)
        return wire.Progress(chunks, ended=wire.decode(report, wire.Ended) if report else None)

    def release(self, job: str) -> None:
        self._running.pop(job, None)
        for folder in (self.orders / job, self.local.folder / job, self.local.shell.aside(job)):
            remove(str(folder))

    async def _begin(self, job: str) -> None:
        if job not in self._running and self._has(job, "order") and not self._has(job, "report"):
            self._running[job] = asyncio.create_task(self._carry_out(job))

    async def _carry_out(self, job: str) -> None:
        folder = self.orders / job
        order = wire.decode((folder / "order").read_bytes(), wire.Submit).order

        def placed(workspace: str, node: str) -> None:
            store(folder / "workspace", os.fsencode(workspace))

        if not isinstance(order, CallOrder):
            checked = await self.local.check(order, self._workspace(job), placed)
            store(folder / "report", wire.encode(wire.Ended(check=checked)))
            return
        order = replace(order, request=replace(order.request, settings=self._agent(order.request.settings)))
        async with self.local.call(order, self._workspace(job), placed) as report:
            if report.snapshot:
                pack = self.local.folder / job / wire.PACK
                await asyncio.to_thread(packs.write, self.git.plumbing, [report.snapshot.tree], [order.tree], pack)
            store(folder / "report", wire.encode(wire.Ended(report, commit=order.commit, hazard=self._hazard())))

    def _hazard(self) -> str:
        """Not every sandbox can make the agents' hook settings read-only."""
        now = settings_digest(self._families, os.environ)
        changed = [path for path, before in self._guarded.items() if now[path] != before]
        return f"{', '.join(changed)} changed during the run, and can run code in sessions there" if changed else ""

    def _has(self, job: str, name: str) -> bool:
        return (self.orders / job / name).exists()

    def _workspace(self, job: str) -> str:
        return os.fsdecode(content(f"{self.orders}/{job}/workspace"))

    def _has_agent(self, name: str) -> bool:
        files = self._here(self.opening.agent_files.get(name, ()))
        return has_program(name, self.local.settings) and all(map(os.path.exists, files))

    def _settings(self, settings: Settings) -> Settings:
        box = settings.sandbox
        sandbox = replace(box, writable=self._here(box.writable), readable=self._here(box.readable))
        return replace(
            settings, sandbox=sandbox, agents={name: self._agent(one) for name, one in settings.agents.items()}
        )

    def _agent(self, agent: AgentSettings) -> AgentSettings:
        return replace(agent, command=self._here(agent.command), jobs=None)  # the coordinator counts for all nodes

    def _here(self, words: Collection[str]) -> tuple[str, ...]:
        """Paths in the coordinator's checkout or home that do not exist on the node mean the node's own."""

        def moved(word: str) -> str:
            for theirs, ours in ((self.origin.checkout, self.git.repo.root), (self.origin.home, Path.home())):
                if word.startswith(f"{theirs}/") and not os.path.exists(word):
                    return f"{ours}{word.removeprefix(theirs)}"
            return word

        return tuple(map(moved, words))
