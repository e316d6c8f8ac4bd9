"""What every step works with while this process is a goal's coordinator."""

from typing import Protocol

from goalward.agents.exchange import Reply
from goalward.agents.notes import Note
from goalward.agents.withholding import Granted
from goalward.engine.checks import Checks
from goalward.engine.company import Company
from goalward.engine.credentials import granted_to_jobs
from goalward.engine.machine import Local, Machine
from goalward.git.client import Git
from goalward.policy.events import Event
from goalward.policy.records import Call
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.system.bell import Bell


class Knowledge(Protocol):
    """What briefs draw on besides the plan and the code. It is handed in, so that the engine imports no add-on."""

    def recall(self, words: str) -> tuple[str, ...]:
        """The lessons, and the pointers to notes, that match a task's words."""

    def background(self, words: str) -> str:
        """What the first planner should read about the things that a goal names, such as a failing CI run's logs."""

    def notes_to_review(self, call: Call) -> tuple[Note, ...]:
        """The notes that a reviewer is to check besides its subject."""

    def keep_notes(self, call: Call, reply: Reply) -> None:
        """Keep the notes that a planner's reply offers, or that a reviewer's reply lets pass."""


class Run:
    """A goal, with the means to work on it: git, the machine that runs its jobs, and its checks."""

    def __init__(
        self,
        goal: Goal,
        settings: Settings,
        git: Git,
        local: Local,
        machine: Machine,
        knowledge: Knowledge,
        company: Company | None = None,
    ) -> None:
        self.goal = goal
        self.state = goal.state
        self.settings = settings
        self.git = git
        self.knowledge = knowledge
        self.mask = local.jobs.mask
        self.local = local
        self.machine = machine  # the fleet where there is one, and else `local`
        self.coordinating = False  # whether the loop is running
        self.changed = Bell()  # rings for every event, and whenever a step ends
        self.company = company  # in a night
        self.checks = Checks(goal, settings, git, machine, self.changed, company)
        goal.listeners.append(self.changed.ring)

    @property
    def granted(self) -> Granted:
        """The credentials that a set-up or a hook gets now."""
        return granted_to_jobs(self.goal, self.settings)

    def record(self, *events: Event) -> None:
        self.goal.record(*events)
