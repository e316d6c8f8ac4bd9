"""`corpus build` and `corpus refresh`: agents write notes side by side, and another checks each against the code."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from goalward.agents import replies
from goalward.agents.briefs import surveying as briefs
from goalward.agents.notes import BUDGETS, Kind, Note
from goalward.commands.coordinator import drive
from goalward.commands.rules import rules_for
from goalward.commands.scratch_goal import scratch_goal
from goalward.engine.context import Run
from goalward.engine.loop import Agenda, Loop
from goalward.engine.machine import CallReport
from goalward.engine.steps import agent_call
from goalward.engine.steps.build_attempt import Start
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.memory import corpus
from goalward.plan.model import Plan
from goalward.policy import events as on
from goalward.policy.calls.by_hand import is_by_hand
from goalward.policy.calls.routing import ask, gave_up
from goalward.policy.decide import Step
from goalward.policy.records import Call, Finding, Flags
from goalward.policy.state import State
from goalward.store.settings_file import load_settings
from goalward.text import count

DRAFTS = 2  # a note that its reviewer faults twice is not kept


def update_corpus(repo: Repo, flags: Flags, missing: bool, tell: Callable[[str], None]) -> list[str]:
    """Refresh the stale notes and, with `missing`, write each kind that has none. Returns what went wrong."""
    head = repo.resolve("HEAD")
    if not head:
        raise UserError("The repository has no commit, so there is nothing to take notes on.", "Commit first.")
    topics = _topics(repo, missing)
    if not topics:
        return []
    settings = load_settings(repo.root)
    rules = rules_for(settings, flags)
    agenda = NoteTaking(repo.root, topics, tell)
    with scratch_goal(repo, "corpus") as goal:
        goal.record(on.Opened(goal.name, Plan("Notes"), *head), on.Configured(flags, rules))
        tell(f"Writing notes: {', '.join(topic.kind for topic in topics)}")
        drive(goal, settings, lambda run: Loop(run, agenda).run_to_the_end())
        return list(agenda.problems(goal.state))


@dataclass
class Topic:
    """The notes of one kind, on their way from a writer to a reviewer and perhaps back."""

    kind: Kind
    to_revise: Sequence[Note]  # at first the stale ones, then those that the reviewer faulted
    to_review: Sequence[Note] = ()
    findings: Sequence[Finding] = ()
    draft: int = 0
    finished: bool = False

    @property
    def subject(self) -> str:
        """The subject of the call that it needs next."""
        if self.to_review:
            return f"{self.kind}-{self.draft}-review"
        return f"{self.kind}-{self.draft}"


def _topics(repo: Repo, missing: bool) -> list[Topic]:
    notes = corpus.load_notes(repo.root)
    topics = []
    for kind in BUDGETS:
        own = [note for note in notes if note.kind == kind]
        stale = [note for note in own if corpus.stale(repo, note)]
        if stale or (missing and not own):
            topics.append(Topic(kind, stale))
    return topics


class NoteTaking(Agenda):
    """The loop's agenda for a corpus: one call at a time for each topic, until all topics are finished."""

    def __init__(self, root: Path, topics: list[Topic], tell: Callable[[str], None]) -> None:
        super().__init__()
        self._root = root
        self._topics = topics
        self._tell = tell

    def decide(self, state: State, now: float) -> Iterator[on.Event]:
        for topic in self._topics:
            if state.run.stopped or topic.finished or len(state.calls.open) >= state.rules.jobs:
                continue
            started = _next_call(state, now, topic)
            if started and not is_by_hand(started.call):
                yield started

    def steps(self, state: State) -> Iterator[Step]:
        for call in state.calls.open:
            yield Step("call", call)
            if call in state.calls.unwanted:
                yield Step("cancel", call)

    def wake_time(self, state: State, now: float) -> None:
        """Notes are not worth waiting for an agent that rests."""

    async def perform_call(self, run: Run, call: Call) -> None:
        prompt = briefs.again(run.state, call, _prompt(self._topic_of(call)))
        await agent_call.perform(run, call, prompt, self._conclude)

    def problems(self, state: State) -> Iterator[str]:
        """Why notes were not had, once the loop has ended."""
        for topic in self._topics:
            if not topic.finished:
                yield f"{topic.kind}: no usable reply came: {_why_unanswered(state, topic)}"
                continue
            for finding in topic.findings:
                yield f"{topic.kind}: a note was not kept, because its reviewer found: {finding.title}"

    def _topic_of(self, call: Call) -> Topic:
        return next(topic for topic in self._topics if topic.subject == call.subject)

    async def _conclude(self, run: Run, call: Call, start: Start, report: CallReport) -> None:
        """End a call. If its reply cannot be used, the same call is decided on again, and is told why."""
        reply = report.reply
        unusable = ""
        try:
            if not reply.failure:
                self._take_reply(call, reply.text)
        except ValueError as error:
            unusable = str(error)
        run.record(on.CallEnded(call.id, reply.usage, reply.seconds, failure=reply.failure, unusable=unusable))

    def _take_reply(self, call: Call, text: str) -> None:
        topic = self._topic_of(call)
        if topic.to_review:
            self._take_review(topic, replies.findings(text))
        else:
            self._take_notes(topic, replies.notes(text, commit=call.commit, kind=topic.kind))

    def _take_notes(self, topic: Topic, written: Sequence[Note]) -> None:
        renewed = {note.id for note in written}
        for note in topic.to_revise:
            if topic.draft == 0 and note.id not in renewed:
                path = corpus.note_path(self._root, note)
                self._tell(f"{note.id} was not brought up to date. If it no longer applies, delete {path}")
        topic.to_review = written
        topic.finished = not written

    def _take_review(self, topic: Topic, reported: Sequence[Finding]) -> None:
        topic.findings = [finding for finding in reported if finding.blocks]
        topic.to_revise = _faulted(topic.to_review, topic.findings)
        sound = [note for note in topic.to_review if note not in topic.to_revise]
        for note in sound:
            corpus.save_note(self._root, note)
        faulted = f", {len(topic.to_revise)} found wrong" if topic.to_revise else ""
        self._tell(f"{topic.kind}: {count(len(sound), 'note')} checked{faulted}")
        topic.to_review = ()
        topic.draft += 1
        topic.finished = not topic.to_revise or topic.draft == DRAFTS


def _next_call(state: State, now: float, topic: Topic) -> on.CallStarted | None:
    head = (state.branch.tip, state.branch.tree)
    if not topic.to_review:
        return ask(state, now, "plan", "errand", head, subject=topic.subject)
    writer = state.rules.roles["plan"][0].agent
    return ask(state, now, "review", "errand", head, subject=topic.subject, avoid=[writer])


def _prompt(topic: Topic) -> str:
    if topic.to_review:
        return briefs.notes_review(topic.to_review)
    return briefs.notes(topic.kind, topic.to_revise, topic.findings)


def _faulted(notes: Sequence[Note], findings: Sequence[Finding]) -> Sequence[Note]:
    """The notes that the findings are about. A finding that names no note may be about any of them."""
    if not findings:
        return ()
    return corpus.faulted(notes, findings) or notes


def _why_unanswered(state: State, topic: Topic) -> str:
    excuses = (f"{agent}: {health.reason}" for agent, health in state.calls.health.items() if health.reason)
    return state.run.stopped or gave_up(state, "errand", subject=topic.subject) or next(excuses, "no agent is free")
