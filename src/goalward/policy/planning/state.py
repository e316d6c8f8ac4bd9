"""The part of the state that says how the plan is coming along."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from goalward.plan.model import Criterion, Plan, Task
from goalward.policy.records import Finding, Issue, Question, Restart, Supplied


class Drafting(Struct):
    """The plan while planners are at work on it."""

    plan: Plan | None = None
    areas: dict[str, str] = {}  # by name: the scope of each area that is left to a sub-planner
    parts: dict[str, Plan] = {}  # by area
    critique: tuple[Finding, ...] | None = None  # None until it has been reviewed
    revise: bool = False


class Revision(Struct):
    """A change of the goal that the user has asked for, until it is approved or withdrawn."""

    changes: tuple[str, ...] = ()  # in the user's words
    criteria: tuple[Criterion, ...] = ()
    says_yes: bool = False
    restart: Restart | None = None
    issues: tuple[Issue, ...] = ()  # that the words name

    is_planned: bool = False  # then it is the draft
    first_draft: Plan | None = None  # what that has replaced, if no plan was approved yet
    dropped: tuple[Criterion, ...] = ()
    outdated_tasks: set[str] = set()  # the unfinished ones that it drops or alters


class Filling(Struct, frozen=True):
    """The call that fills in an imported plan."""

    is_wanted: bool = False
    assumed_order: dict[str, tuple[str, ...]] = {}  # while it is wanted
    supplied: tuple[Supplied, ...] = ()
    reason: str = ""  # why it was of no use


class Planning(Struct):
    """Everything about the plan except the approved plan itself."""

    from_words: bool = False  # a planner wrote the tasks
    imported: bool = False  # the tasks come from another tool's file
    judged_unless_shown: bool = False  # where no check tells the end from the start, a judge has to agree
    guesses: dict[str, Literal["test", "lint"]] = {}  # the criteria that were detected and not given, by id
    failed_guesses: tuple[Criterion, ...] = ()  # the linters among them that were dropped for failing at the start
    drafting: Drafting = field(default_factory=Drafting)
    filling: Filling = field(default_factory=Filling)
    questions: dict[str, Question] = {}
    chosen_agents: dict[str, str] = {}  # by a task's title, which outlasts its id: the agent that a planner chose
    learnt: str = ""  # what the first planner wants builders to know of the repository
    draft: Plan | None = None  # waits for approval

    revision: Revision | None = None
    changes_asked: int = 0  # tells a planner's reply to the latest request from one to an earlier
    changes: tuple[str, ...] = ()  # the words of the approved revisions
    dropped: tuple[Criterion, ...] = ()  # by those

    source: str = ""  # the file that the plan was read from
    source_digest: str = ""
    plan_digests: list[str] = []  # of the texts that we have saved as the goal's own plan file
    unsaved: list[str] = []  # the tasks added since that was last written

    users_commands: set[str] = set()  # of checks, besides those of the outline; see `checks/trust.py`
    agents_commands: set[str] = set()
    quotes_pull_request: bool = False  # a task holds comments or CI's logs

    rounds: int = 0
    landings_unplanned: int = 0  # since a planner last looked
    replans: list[tuple[str, str]] = []  # the tree and a mark of the gaps, each time that all tasks were finished
    exhausted: str = ""  # the tree for which the planner had nothing to add

    def note_agents(self, planners_tasks: Iterable[Task]) -> None:
        self.chosen_agents |= {task.title: task.agent for task in planners_tasks if task.agent}
