"""Where a goal stands: the sum of its events. Only `fold.py` changes it.

Each part has a package of its own, with its fields in `state.py`, its handlers in `fold.py`, and the decisions that
read it.
"""

from functools import cached_property

from msgspec import Struct, field

from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy.branch.state import Branch
from goalward.policy.calls.state import Calls
from goalward.policy.checks.state import CheckState
from goalward.policy.examples.state import Examples
from goalward.policy.planning.state import Planning
from goalward.policy.pulls.state import PullState
from goalward.policy.queue.state import Entry, Queue
from goalward.policy.records import Flags, Issue, Rules, Work
from goalward.policy.reviews.state import Reviews, Tracked
from goalward.policy.run.state import RunState
from goalward.policy.tasks.index import Index
from goalward.policy.tasks.state import Phase, Progress


class State(Struct, dict=True, forbid_unknown_fields=True):
    """One goal."""

    name: str = ""
    checkout: str = ""  # the user's, relative to the git folder
    outline: Plan = Plan("")  # the goal's words, and the criteria that the user gave
    issues: tuple[Issue, ...] = ()
    plan: Plan | None = None  # the approved one
    flags: Flags = Flags()
    rules: Rules = Rules()

    run: RunState = field(default_factory=RunState)
    planning: Planning = field(default_factory=Planning)
    calls: Calls = field(default_factory=Calls)
    queue: Queue = field(default_factory=Queue)
    checks: CheckState = field(default_factory=CheckState)
    reviews: Reviews = field(default_factory=Reviews)
    examples: Examples = field(default_factory=Examples)
    branch: Branch = field(default_factory=Branch)
    pull: PullState = field(default_factory=PullState)

    tasks: dict[str, Progress] = {}
    unfinished: set[str] = set()  # neither landed nor cancelled
    held: dict[str, None] = {}  # this and `failed` are sets that keep their order
    failed: dict[str, None] = {}
    turns: int = 0  # how many tasks have had a candidate

    @property
    def current(self) -> Plan:
        """The plan as far as there is one."""
        return self.plan or self.planning.draft or self.outline

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """The criteria whose checks may run: until approval, only the user's own."""
        return (self.plan or self.outline).criteria

    @cached_property
    def specs(self) -> dict[str, Task]:
        """By id, the approved tasks and the merge task."""
        specs = {task.id: task for task in self.plan.tasks} if self.plan else {}
        if merge := self.branch.merge:
            specs[merge.task.id] = merge.task
        return specs

    @cached_property
    def index(self) -> Index:
        return Index(self.specs, self.tasks)

    def is_merge(self, task: str) -> bool:
        return bool(self.branch.merge and self.branch.merge.task.id == task)

    def check_of(self, task: str) -> Check | None:
        """A task's check. One that repeats a criterion's is that criterion's, so that it runs once."""
        own = self.specs[task].check
        if not own:
            return None
        for criterion in self.criteria:
            if criterion.check and _can_stand_for(criterion.check, own):
                return criterion.check
        return own

    def work_of(self, task: str) -> Work:
        work = self.tasks[task].work
        assert work, f"{task} has no work"
        return work

    def tree_beneath(self, entry: Entry) -> str:
        """The tree that a queued candidate is stacked on."""
        trees = {other.commit: other.tree for other in self.queue.entries}
        return trees.get(entry.onto, self.branch.tree)

    def open_findings(self, ids: tuple[str, ...] | None = None) -> list[Tracked]:
        """The findings that block, among `ids` or among all."""
        findings = self.reviews.findings
        chosen = findings.values() if ids is None else [findings[name] for name in ids]
        return [tracked for tracked in chosen if tracked.state == "open" and tracked.finding.blocks]

    def move(self, task: str, phase: Phase) -> None:
        """Change a task's phase, and every collection that follows from it."""
        self.tasks[task].phase = phase
        if phase in ("landed", "cancelled"):
            self.unfinished.discard(task)
        else:
            self.unfinished.add(task)
        _set_member(self.held, task, phase == "held")
        _set_member(self.failed, task, phase == "failed")
        if "index" in vars(self):  # until a decision needs it, folding need not keep it up
            self.index.update(task)

    def set_plan(self, plan: Plan) -> None:
        self.plan = plan
        self.forget_lookups()

    def forget_lookups(self) -> None:
        """Have `specs` and `index` made anew, since the tasks have changed."""
        vars(self).clear()


def _can_stand_for(criterion: Check, own: Check) -> bool:
    if own.timeout or criterion.hidden or (own.exclusive and not criterion.exclusive):
        return False
    return (criterion.command, criterion.expect) == (own.command, own.expect)


def _set_member(members: dict[str, None], task: str, is_member: bool) -> None:
    if is_member:
        members[task] = None
    else:
        members.pop(task, None)
