"""The fleet as one machine: it places each job, and decides what becomes of it when its node goes away."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from goalward import agents
from goalward.agents.call import STOPPED, Reply
from goalward.engine.machine import CallOrder, CallReport, CheckOrder, CheckReport, Machine, Placed
from goalward.errors import UserError
from goalward.fleet import nodes, wire
from goalward.fleet.placement import PATIENCES, Need, Placement, Seat
from goalward.fleet.remote import Remote
from goalward.fleet.share import Share
from goalward.fleet.ssh import Unreachable
from goalward.jobs.capacity import agent_slot, note_rest
from goalward.policy.events import CallPlaced, CheckStarted
from goalward.policy.records import Failure
from goalward.policy.state import State
from goalward.system.disk import remove

NEEDS_OUR_LOGIN = r"\bgoalward\s+probe\s+github\b"


@asynccontextmanager
async def open_fleet(share: Share, state: State, local: Machine) -> AsyncIterator[Machine]:
    """No node is asked anything until there is a job."""
    remotes = {name: Remote(node, share) for name, node in nodes.recorded().items()}
    places: dict[str, CallPlaced | CheckStarted] = {**state.calls.places, **state.checks.running}
    adopted = {job: place.node for job, place in places.items() if place.node}
    for job, name in adopted.items():
        if name in remotes:
            remotes[name].jobs.add(job)
    placement = Placement(share, list(remotes.values()), state.flags, await share.obstacle())
    try:
        yield Fleet(placement, state, local, adopted, share)
    finally:
        finished = bool(state.plan) and not state.unfinished
        await asyncio.gather(*(remote.close(leave=finished) for remote in remotes.values()))


class Fleet:
    def __init__(
        self, placement: Placement, state: State, local: Machine, adopted: dict[str, str], share: Share
    ) -> None:
        self._placement, self._state, self._local, self._adopted, self._share = placement, state, local, adopted, share
        self._unwanted: set[str] = set()
        self._sessions: dict[str, str] = {}  # the machine that has each agent session

    async def cancel(self, job: str) -> None:
        self._unwanted.add(job)
        await self._local.cancel(job)

    @asynccontextmanager
    async def call(self, order: CallOrder, workspace: str, placed: Placed) -> AsyncIterator[CallReport]:
        request = order.request
        need = Need("call", request.agent, prefer=self._sessions.get(request.session, ""))
        if request.role == "build" and order.task in self._state.specs:
            check = self._state.check_of(order.task)
            need = replace(need, kind="build", command=check.command if check else "")
        async with AsyncExitStack() as held:
            if not (seat := await self._seat(order, need, workspace, placed, held)):
                report = CallReport(Reply(failure=self._why_nowhere(order, workspace)))
            elif not seat.remote:
                report = await held.enter_async_context(self._local.call(order, workspace, placed))
            elif (ended := await self._follow(seat, need, order.job)) and ended.call:
                report = ended.call
            else:
                lost = Failure("interrupted", f"the node {seat.name} went away")
                report = CallReport(Reply(failure=STOPPED if order.job in self._unwanted else lost))
            yield self._heed(seat, need, order, report) if seat else report
            if seat and seat.remote and order.job in seat.remote.jobs:  # only now is the work in the journal
                seat.remote.release(order.job)

    async def check(self, order: CheckOrder, workspace: str, placed: Placed) -> CheckReport:
        check = order.check
        here = check.hidden or check.exclusive or bool(re.search(NEEDS_OUR_LOGIN, check.command))
        need = Need("check", command=check.command, here=here)
        async with AsyncExitStack() as held:
            if not (seat := await self._seat(order, need, workspace, placed, held)):
                return CheckReport(None)
            if not (remote := seat.remote):
                return await self._local.check(order, workspace, placed)
            try:
                ended = await self._follow(seat, need, order.job)
            except asyncio.CancelledError:
                remote.abandon(order.job)
                raise
            if not (ended and ended.check):
                return CheckReport(None)
            remote.release(order.job)
        if not (outcome := ended.check.outcome):
            return ended.check
        report = replace(ended.check, outcome=(outcome := replace(outcome, node=seat.name)))
        if not outcome.could_not_run or self._placement.here not in self._placement.able(need):
            return report
        # A tool that the node lacks says nothing about the code.
        remove(str(self._share.job_folder(order.job)))
        with self._placement.here.taken("check"):
            again = await self._local.check(order, "", placed)
        if not again.outcome or again.outcome.could_not_run:
            return replace(report, outcome=replace(outcome, job="", artifacts={}))
        seat.unfit.add(check.command)
        self._share.note(f"A check cannot run on the node {seat.name}, and runs elsewhere: {outcome.reason}")
        return again

    async def _seat(
        self, order: CallOrder | CheckOrder, need: Need, workspace: str, placed: Placed, held: AsyncExitStack
    ) -> Seat | None:
        """The machine that has the job, now or since an earlier coordinator. It is taken until `held` ends."""
        placement, job = self._placement, order.job
        if workspace:
            if seat := placement.seats.get(self._adopted.get(job, nodes.HERE)):
                held.enter_context(seat.taken(need.kind))
            return seat
        while seat := await placement.choose(need, lambda: job in self._unwanted):
            async with AsyncExitStack() as trying:
                trying.enter_context(seat.taken(need.kind))
                await self._count_call(seat, order, trying)
                if not seat.remote or await self._submit(seat, seat.remote, need, order):
                    if seat.remote:
                        placed(f"{seat.remote.node.destination}:{seat.remote.node.root}", seat.name)
                    held.push_async_exit(trying.pop_all())
                    return seat
            await asyncio.sleep(0.01)
        if job not in self._unwanted:
            for name in self._state.flags.nodes:
                if (named := placement.seats.get(name)) and named.broken:
                    raise placement.trouble(named)
        return None

    async def _count_call(self, seat: Seat, order: CallOrder | CheckOrder, held: AsyncExitStack) -> None:
        """An account's limit is counted here, over all goals and all nodes."""
        if seat.remote and isinstance(order, CallOrder) and (settings := order.request.settings).jobs:
            account = agents.capacity_key(order.request.agent, settings)
            await held.enter_async_context(agent_slot(account, settings.jobs, heavy=False))

    async def _submit(self, seat: Seat, remote: Remote, need: Need, order: CallOrder | CheckOrder) -> bool:
        while remote.state == "connecting" and self._placement.answers(seat):
            await asyncio.sleep(0.01)
        if remote.state != "up" or seat not in self._placement.able(need) or order.job in self._unwanted:
            return False
        try:
            await remote.submit(order)
        except asyncio.CancelledError:
            remote.release(order.job)
            raise
        except Unreachable:
            return False
        except UserError as error:
            self._retire(seat, error)
            return False
        return True

    async def _follow(self, seat: Seat, need: Need, job: str) -> wire.Ended | None:
        """None if the job is given up, which fences out whatever it does from now on."""
        placement, remote = self._placement, seat.remote
        assert remote

        def give_up() -> bool:
            if remote.node.removed:
                return True
            stopping = need.agent and self._state.run.stopped and remote.state == "down"
            if stopping or seat.away() > PATIENCES * placement.patience:  # the call stays in the journal, to be adopted
                fix = f"`goalward run` takes up its work. If it is gone for good: goalward fleet remove {seat.name}"
                if stopping or not placement.stand_in(seat, need):
                    raise UserError(f"The node {seat.name} is away: {remote.trouble.cause}", fix, status=1)
            if job in self._unwanted:
                return remote.state == "down" and not self._state.run.stopped
            return seat.away() > placement.patience and placement.stand_in(seat, need)

        try:
            ended = await remote.follow(job, lambda: job in self._unwanted, give_up)
        except UserError as error:
            if remote.state != "up":
                raise
            self._retire(seat, error)
            ended = None
        if not ended:
            remote.abandon(job)
        elif ended.hazard:
            self._retire(seat, UserError(ended.hazard, "Look at it before you go on."))
        elif not (ended.call or ended.check):
            remote.release(job)
        return ended

    def _retire(self, seat: Seat, error: UserError) -> None:
        if not seat.broken:
            self._share.note(f"The node {seat.name} takes no more jobs in this run: {error.cause}")
        seat.broken = error

    def _heed(self, seat: Seat, need: Need, order: CallOrder, report: CallReport) -> CallReport:
        reply, failure = report.reply, report.reply.failure
        if reply.session:
            self._sessions[reply.session] = seat.name
        if failure and failure.until and seat.remote:
            note_rest(agents.capacity_key(need.agent, order.request.settings), failure.until, failure.message)
        if failure and failure.kind == "login" and any(other is not seat for other in self._placement.able(need)):
            seat.unfit.add(need.agent)  # a login is one machine's, and no reason to give up the agent on the others
            self._share.note(f"{need.agent} is logged out on {seat.name}: {failure.message}")
            return replace(report, reply=replace(reply, session="", failure=Failure("interrupted", failure.message)))
        return report

    def _why_nowhere(self, order: CallOrder, workspace: str) -> Failure:
        if order.job in self._unwanted:
            return STOPPED
        if workspace:
            return Failure("interrupted", "its node has been removed")
        if not self._placement.any_left():
            fix = "Name others: goalward run --node local"
            raise UserError("No machine of this goal is in the fleet any more.", fix, status=1)
        where = ", ".join(self._state.flags.nodes) or "any machine"
        cause = f"The agent {order.request.agent} is not installed on {where}"
        if order.request.has_fallback:
            return Failure("login", cause)
        raise UserError(f"{cause}.", "Install it there, correct its command, or choose another with --agent.")
