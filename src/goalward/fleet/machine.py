"""The fleet as one machine: it places each job, and decides what becomes of it when its node goes away."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from goalward import agents
from goalward.agents.call import share_rest
from goalward.agents.exchange import STOPPED, Reply
from goalward.engine.machine import CallOrder, CallReport, CheckOrder, CheckReport, Machine, Placed
from goalward.errors import UserError
from goalward.fleet import messages, nodes
from goalward.fleet.placement import Member, Need, Placement
from goalward.fleet.remote_jobs import Remote
from goalward.fleet.shared_goal import SharedGoal
from goalward.fleet.ssh import Unreachable
from goalward.jobs.capacity import agent_slot
from goalward.policy.events import CallPlaced, CheckStarted
from goalward.policy.records import Failure, Outcome
from goalward.policy.state import State
from goalward.system.disk import remove

NEEDS_OUR_LOGIN = r"\bgoalward\s+probe\s+github\b"

Order = CallOrder | CheckOrder


@asynccontextmanager
async def open_fleet(goal: SharedGoal, state: State, local: Machine) -> AsyncIterator[Machine]:
    """This machine and the nodes, as one. No node is asked anything until there is a job."""
    remotes = {name: Remote(node, goal) for name, node in nodes.recorded().items()}
    places: dict[str, CallPlaced | CheckStarted] = {**state.calls.places, **state.checks.running}
    adopted = {job: place.node for job, place in places.items() if place.node}
    for job, name in adopted.items():
        if name in remotes:
            remotes[name].jobs.add(job)
    placement = Placement(goal, list(remotes.values()), state.flags, await goal.obstacle())
    try:
        yield Fleet(placement, state, local, adopted, goal)
    finally:
        finished = bool(state.plan) and not state.unfinished
        await asyncio.gather(*(remote.close(leave=finished) for remote in remotes.values()))


class Fleet:
    """A `Machine` of many. `adopted` names the node of each job that an earlier coordinator left on one."""

    def __init__(
        self, placement: Placement, state: State, local: Machine, adopted: dict[str, str], goal: SharedGoal
    ) -> None:
        self._placement = placement
        self._state = state
        self._local = local
        self._adopted = adopted
        self._goal = goal
        self._unwanted: set[str] = set()
        self._sessions: dict[str, str] = {}  # the machine that has each agent session

    async def cancel(self, job: str) -> None:
        self._unwanted.add(job)
        await self._local.cancel(job)

    # Agent calls

    @asynccontextmanager
    async def call(self, order: CallOrder, workspace: str, placed: Placed) -> AsyncIterator[CallReport]:
        need = self._need_of_call(order)
        async with AsyncExitStack() as held:
            member = await self._place(order, need, workspace, placed, held)
            if not member:
                yield CallReport(Reply(failure=self._why_nowhere(order, workspace)))
                return
            if member.remote:
                report = await self._call_on_node(member, need, order.job)
            else:
                report = await held.enter_async_context(self._local.call(order, workspace, placed))
            yield self._learn_from(member, need, order, report)
            if member.remote and order.job in member.remote.jobs:  # only now is the work in the journal
                member.remote.release(order.job)

    def _need_of_call(self, order: CallOrder) -> Need:
        request = order.request
        prefer = self._sessions.get(request.session, "")
        if request.role != "build" or order.task not in self._state.specs:
            return Need("call", request.agent, prefer=prefer)
        check = self._state.check_of(order.task)
        return Need("build", request.agent, check.command if check else "", prefer=prefer)

    async def _call_on_node(self, member: Member, need: Need, job: str) -> CallReport:
        ended = await self._follow(member, need, job)
        if ended and ended.call:
            return ended.call
        if job in self._unwanted:
            return CallReport(Reply(failure=STOPPED))
        return CallReport(Reply(failure=Failure("interrupted", f"the node {member.name} went away")))

    def _learn_from(self, member: Member, need: Need, order: CallOrder, report: CallReport) -> CallReport:
        """Note a call's session, rate limit or expired login, and return the report that the engine should see.

        A login is one machine's. While others can take the agent's calls, the call only counts as interrupted.
        """
        reply = report.reply
        if reply.session:
            self._sessions[reply.session] = member.name
        failure = reply.failure
        if not failure:
            return report
        if member.remote:
            share_rest(order.request, failure)
        if failure.kind == "login" and any(other is not member for other in self._placement.able(need)):
            member.unfit.add(need.agent)
            self._goal.note(f"{need.agent} is logged out on {member.name}: {failure.message}")
            return replace(report, reply=replace(reply, session="", failure=Failure("interrupted", failure.message)))
        return report

    def _why_nowhere(self, order: CallOrder, workspace: str) -> Failure:
        """The failure of a call that no machine took. Raises UserError if the run cannot go on."""
        if order.job in self._unwanted:
            return STOPPED
        if workspace:
            return Failure("interrupted", "its node has been removed")
        if not self._placement.any_left():
            fix = "Choose other machines, or this one: goalward run --node local"
            raise UserError("No machine of this goal is in the fleet any more.", fix, status=1)
        where = ", ".join(self._state.flags.nodes) or "any machine"
        cause = f"The agent {order.request.agent} is not installed on {where}"
        if order.request.has_fallback:
            return Failure("login", cause)
        raise UserError(f"{cause}.", "Install it there, correct its command, or choose another with --agent.")

    # Checks

    async def check(self, order: CheckOrder, workspace: str, placed: Placed) -> CheckReport:
        check = order.check
        here = check.hidden or check.exclusive or bool(re.search(NEEDS_OUR_LOGIN, check.command))
        need = Need("check", command=check.command, here=here)
        async with AsyncExitStack() as held:
            member = await self._place(order, need, workspace, placed, held)
            if not member:
                return CheckReport(None)
            if not member.remote:
                return await self._local.check(order, workspace, placed)
            report = await self._check_on_node(member, need, order.job)
        if not report.outcome:
            return report
        outcome = replace(report.outcome, node=member.name)
        if outcome.could_not_run and self._placement.here in self._placement.able(need):
            again = await self._check_again_here(member, order, outcome, placed)
            if again:
                return again
            outcome = replace(outcome, job="", artifacts={})  # its files made way for the second run
        return replace(report, outcome=outcome)

    async def _check_on_node(self, member: Member, need: Need, job: str) -> CheckReport:
        assert member.remote
        try:
            ended = await self._follow(member, need, job)
        except asyncio.CancelledError:
            member.remote.abandon(job)
            raise
        if not ended or not ended.check:
            return CheckReport(None)
        member.remote.release(job)
        return ended.check

    async def _check_again_here(
        self, member: Member, order: CheckOrder, failed: Outcome, placed: Placed
    ) -> CheckReport | None:
        """Repeat a check that could not run on a node. None if it cannot run here either.

        A tool that the node lacks says nothing about the code.
        """
        remove(str(self._goal.job_folder(order.job)))
        with self._placement.here.taken("check"):
            again = await self._local.check(order, "", placed)
        if not again.outcome or again.outcome.could_not_run:
            return None
        member.unfit.add(order.check.command)
        self._goal.note(f"A check cannot run on the node {member.name}, and runs elsewhere: {failed.reason}")
        return again

    # Giving a job to a machine

    async def _place(
        self, order: Order, need: Need, workspace: str, placed: Placed, held: AsyncExitStack
    ) -> Member | None:
        """The machine that has the job, now or since an earlier coordinator. It is taken until `held` ends."""
        if not workspace:
            return await self._place_anew(order, need, placed, held)
        member = self._placement.members.get(self._adopted.get(order.job, nodes.HERE))
        if member:
            held.enter_context(member.taken(need.kind))
        return member

    async def _place_anew(self, order: Order, need: Need, placed: Placed, held: AsyncExitStack) -> Member | None:
        while member := await self._placement.choose(need, lambda: order.job in self._unwanted):
            async with AsyncExitStack() as trying:
                trying.enter_context(member.taken(need.kind))
                if not member.remote or await self._submit(member, need, order, placed, trying):
                    held.push_async_exit(trying.pop_all())
                    return member
            await asyncio.sleep(0.01)
        if order.job not in self._unwanted:
            self._require_named_nodes()
        return None

    def _require_named_nodes(self) -> None:
        """Raise UserError if a node that `--node` names takes no jobs."""
        for name in self._state.flags.nodes:
            member = self._placement.members.get(name)
            if member and member.broken:
                raise self._placement.why_unusable(member)

    async def _submit(self, member: Member, need: Need, order: Order, placed: Placed, held: AsyncExitStack) -> bool:
        """Send a job to a node. Returns False if the node turns out not to take it."""
        remote = member.remote
        assert remote
        await _count_call(order, held)
        while remote.state == "connecting" and self._placement.answers(member):
            await asyncio.sleep(0.01)
        if remote.state != "up" or member not in self._placement.able(need) or order.job in self._unwanted:
            return False
        try:
            await remote.submit(order)
        except asyncio.CancelledError:
            remote.release(order.job)
            raise
        except Unreachable:
            return False
        except UserError as error:
            self._retire(member, error)
            return False
        placed(f"{remote.node.destination}:{remote.node.root}", member.name)
        return True

    # Following it on a node

    async def _follow(self, member: Member, need: Need, job: str) -> messages.Ended | None:
        """Wait for a job's end. None if it is given up, after which nothing that it does counts."""
        remote = member.remote
        assert remote
        try:
            ended = await remote.follow(job, lambda: job in self._unwanted, lambda: self._gives_up(member, need, job))
        except UserError as error:
            if remote.state != "up":
                raise
            self._retire(member, error)
            ended = None
        if not ended:
            remote.abandon(job)
        elif ended.hazard:
            self._retire(member, UserError(ended.hazard, "Look at it before you go on."))
        elif ended.is_lost:
            remote.release(job)
        return ended

    def _gives_up(self, member: Member, need: Need, job: str) -> bool:
        """Whether to give up a job whose node is away.

        Raises UserError if the run should end instead. The job then stays in the journal, for the next run to adopt.
        """
        remote = member.remote
        assert remote
        if remote.node.removed:
            return True
        is_down = remote.state == "down"
        is_stopping = bool(self._state.run.stopped)
        if need.agent and is_stopping and is_down:
            raise _node_away(remote)
        if self._placement.is_long_gone(member) and not self._placement.has_stand_in(member, need):
            raise _node_away(remote)
        if job in self._unwanted:
            return is_down and not is_stopping
        return member.seconds_away() > self._placement.patience and self._placement.has_stand_in(member, need)

    def _retire(self, member: Member, error: UserError) -> None:
        if not member.broken:
            self._goal.note(f"The node {member.name} takes no more jobs in this run: {error.cause}")
        member.broken = error


async def _count_call(order: Order, held: AsyncExitStack) -> None:
    """Wait for room under the agent's `jobs` cap. That is counted on this machine, over all goals and nodes."""
    if not isinstance(order, CallOrder):
        return
    settings = order.request.settings
    if settings.jobs:
        account = agents.capacity_key(order.request.agent, settings)
        await held.enter_async_context(agent_slot(account, settings.jobs, heavy=False))


def _node_away(remote: Remote) -> UserError:
    name = remote.node.name
    fix = f"`goalward run` takes up its work. If it is gone for good: goalward fleet remove {name}"
    return UserError(f"The node {name} is away: {remote.trouble.cause}", fix, status=1)
