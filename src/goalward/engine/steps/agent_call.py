"""The step of an agent call, from its start to the events that tell how it ended, whatever the role."""

from collections.abc import Awaitable, Callable

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents import replies
from goalward.agents.briefs.work import goal_condition
from goalward.agents.call import shared_rest
from goalward.agents.exchange import Reply, Request
from goalward.agents.subscriptions import share_use, shared_use
from goalward.agents.toolsets import names_a_skill
from goalward.agents.withholding import granted_variables
from goalward.engine.context import Run
from goalward.engine.machine import CallOrder, CallReport
from goalward.engine.steps import briefing, build_attempt
from goalward.engine.steps.build_attempt import Start
from goalward.jobs.launcher import started
from goalward.policy import events as on
from goalward.policy.calls.health import model_key
from goalward.policy.calls.reserve import reserved_until
from goalward.policy.calls.routing import choices
from goalward.policy.checks.trust import trusted_text
from goalward.policy.objections.disputes import awaiting_ruling
from goalward.policy.planning.filling import take_filling
from goalward.policy.planning.proposals import take_proposal
from goalward.policy.records import Call, Failure, Usage
from goalward.policy.reviews import scale
from goalward.policy.reviews.lenses import CLOSING, lens_of
from goalward.policy.state import State
from goalward.policy.tasks.forks import is_fork
from goalward.store.settings import AgentSettings

Conclusion = Callable[[Run, Call, Start, CallReport], Awaitable[None]]


class Asked(Struct, frozen=True):
    """What a reviewer was asked to rule on."""

    questions: tuple[str, ...] = ()
    disputes: tuple[str, ...] = ()  # by the ids of their objections


async def perform(run: Run, call: Call, prompt: str = "", conclude: Conclusion | None = None) -> None:
    """Make the call, or adopt it. An errand brings its own prompt, and its own way to turn a report into events."""
    settings = run.settings.agents.get(call.choice.agent, AgentSettings())
    request = _request(run, call, settings)
    place = run.state.calls.places.get(call.id)
    if place and (place.node or started(str(run.goal.job_folder(call.id)))):
        start = Start(place.base, call.tree, place.conflicts)
        order = CallOrder(call.id, request, start.base, start.tree, call.task, granted=run.granted)
        adopted_workspace = place.workspace
    elif failure := _reason_not_to_start(run, call, request):
        run.record(on.CallEnded(call.id, failure=failure))
        return
    else:
        start = await build_attempt.start_of(run, call)
        order = await _new_order(run, call, request, start, prompt)
        adopted_workspace = ""

    def placed(workspace: str, node: str) -> None:
        run.record(on.CallPlaced(call.id, workspace, start.base, node, start.conflicts))

    async with run.machine.call(order, adopted_workspace, placed) as report:
        _name_refused_tools(run, call, report.reply)
        if report.reply.windows:
            share_use(request.agent, settings, report.reply.windows)
            run.record(on.UseReported(request.agent, report.reply.windows))
        await (conclude or finish)(run, call, start, report)


def _name_refused_tools(run: Run, call: Call, reply: Reply) -> None:
    for tool, remedy in reply.denied.items():
        if tool not in run.state.calls.refused_tools:
            run.record(on.ToolRefused(tool, f"{call.choice.agent} was refused the tool {tool}. To allow it, {remedy}"))


async def _new_order(run: Run, call: Call, request: Request, start: Start, prompt: str) -> CallOrder:
    """Write the call's prompt, and say what its job may and may not read."""
    around = await briefing.surroundings(run, call, start.conflicts)
    briefing.write_prompt(run, call, prompt or briefing.brief(run, call, around))
    readable = (*around.artifacts, str(run.goal.plan_file.parent / "corpus"))
    hidden = briefing.hidden_files(run)
    return CallOrder(call.id, request, start.base, start.tree, call.task, readable, hidden, run.granted)


async def finish(run: Run, call: Call, start: Start, report: CallReport) -> None:
    """Record how the call ended, and what its work or its reply leads to."""
    place = run.state.calls.places.get(call.id)
    if place and call.role != "plan":  # a plan's commands must stay as they were written
        text = replies.with_relative_paths(report.reply.text, place.workspace)
        report = replace(report, reply=replace(report.reply, text=text))
    if call.purpose == "build":
        run.record(await build_attempt.finish(run, call, start, report))
        return
    run.knowledge.keep_notes(call, report.reply)
    asked = _asked(run, call)
    run.goal.record_all(lambda: _conclusions(run.state, call, report.reply, asked))


def _conclusions(state: State, call: Call, reply: Reply, asked: Asked) -> list[on.Event]:
    ended = on.CallEnded(call.id, reply.usage, reply.seconds, failure=reply.failure)
    task_is_gone = call.task and call.task not in state.tasks
    if reply.failure or call.purpose == "errand" or task_is_gone:
        return [ended]
    try:
        return [ended, *_read_reply(state, call, reply.text, asked)]
    except ValueError as error:
        return [replace(ended, unusable=str(error))]


def _read_reply(state: State, call: Call, text: str, asked: Asked) -> list[on.Event]:
    """The events that a reply leads to. Raises ValueError if it cannot be used."""
    if call.purpose == "fill":
        return take_filling(state, call, replies.closing_object(text))
    if call.role == "plan":
        return take_proposal(state, call, replies.closing_object(text))
    if call.role == "judge":
        return [replies.judgement(text, call.tree, call.owner or call.choice.agent)]
    if call.purpose == "examples":
        return [on.ExamplesReviewed(call, replies.strikes(text))]
    if call.purpose == "critique":
        return [on.Critiqued(replies.findings(text))]
    specialists = replies.specialists(text) if lens_of(call) == CLOSING else ()
    return [on.Reviewed(call, replies.findings(text), asked.questions, asked.disputes, specialists)]


def _asked(run: Run, call: Call) -> Asked:
    """What a reviewer's brief really asked for a ruling on: the gate may have run again since."""
    progress = run.state.tasks.get(call.task)
    if call.purpose != "task" or not progress or not progress.work:
        return Asked()
    questions = progress.remarks.questions
    disputed = [dispute.objection.id for dispute in awaiting_ruling(run.state, call.task)]
    if not questions and not disputed:
        return Asked()
    prompt = (run.goal.job_folder(call.id) / "prompt.md").read_text(encoding="utf-8")
    return Asked(
        questions=tuple(question for question in questions if run.mask.text(question) in prompt),
        disputes=tuple(name for name in disputed if name in prompt),
    )


def _reason_not_to_start(run: Run, call: Call, request: Request) -> Failure | None:
    if call.id in run.state.calls.unwanted:
        return Failure("interrupted", "it was stopped")
    return shared_rest(request) or _reserve_reached(run, request)


def _reserve_reached(run: Run, request: Request) -> Failure | None:
    """Take up what any goal has last heard of the agent's subscription, if that leaves only the reserve."""
    if not run.state.flags.reserve:
        return None
    windows = shared_use(request.agent, request.settings)
    if not reserved_until(windows, run.state.flags.reserve):
        return None
    run.record(on.UseReported(request.agent, windows))
    return Failure("limit", "only the share that --reserve keeps for you is left", until=run.state.run.updated_at)


def _request(run: Run, call: Call, settings: AgentSettings) -> Request:
    state = run.state
    task = state.specs.get(call.task)
    options = choices(state, call.role, task.id if task else "")
    return Request(
        call.choice.agent,
        settings,
        call.role,
        call.choice.model,
        call.choice.effort,
        call.session,
        fork=str(run.goal.conversation_file(call.task)) if is_fork(state, call) else "",
        used=_used_in_session(state, call),
        web=bool(task and task.web and call.role == "build"),
        timeout=state.flags.agent_timeout or run.settings.limits.agent_timeout,
        has_fallback=any(model_key(other) != model_key(call.choice) for other in options),
        granted=granted_variables(run.goal.repo.root, run.settings.sandbox),
        names_a_skill=names_a_skill(_users_words(run, call)),
        goal=goal_condition(state, task.id) if task and call.purpose == "build" else "",
        trusted_text=trusted_text(state),
    )


def _users_words(run: Run, call: Call) -> list[str]:
    """The texts in which the user may tell this call how to work. They stay the same when a session is resumed."""
    state = run.state
    if focus := run.settings.lenses.get(lens_of(call)):
        return [focus]
    if call.purpose == "task" and scale.lenses_read_each_task(state):
        return list(run.settings.lenses.values())
    if call.role == "build" and call.task in state.specs:
        return [state.current.body, state.specs[call.task].body, *(run.settings.self_review or ())]
    return [state.current.body] if call.role == "plan" else []


def _used_in_session(state: State, call: Call) -> Usage:
    """What a resumed session had used before. Some CLIs report only a session's total."""
    progress = state.tasks.get(call.task)
    if call.session and progress and progress.session:
        return progress.session.used
    return Usage()
