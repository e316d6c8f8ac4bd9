"""The records of a plan. Journals store them, so a field may be added with a default but never renamed."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from goalward.plan.github import asks_github


class Check(Struct, frozen=True, omit_defaults=True):
    """A shell command, run at the root of a clean copy. It passes when it exits 0 and `expect` holds."""

    command: str
    expect: str = ""
    timeout: float | None = None
    exclusive: bool = False
    excepted: tuple[str, ...] = ()
    hidden: bool = False


class Criterion(Struct, frozen=True, omit_defaults=True):
    """Something that must hold when the goal is done."""

    id: str
    title: str
    body: str = ""
    check: Check | None = None  # without one, a judge decides
    final: bool = False

    def __post_init__(self) -> None:
        if self.check and asks_github(self.check.command):  # no candidate has been pushed, so none could pass it
            force_setattr(self, "final", True)

    @property
    def is_titled_by_its_command(self) -> bool:
        """Whether it was given as a bare command, which then is its title too, perhaps cut short."""
        if not self.check:
            return False
        return self.title.removesuffix("…") in " ".join(self.check.command.split())


class Task(Struct, frozen=True, omit_defaults=True):
    """A piece of work that one builder does and that lands as one commit. docs/plans.md explains the fields."""

    id: str
    title: str
    body: str = ""
    check: Check | None = None
    files: tuple[str, ...] = ()
    rewrites: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    covers: tuple[str, ...] = ()
    group: str = ""
    size: float = 1
    agent: str = ""
    mode: Literal["", "one-shot", "loop", "direct"] = ""
    web: bool = False
    milestone: bool = False
    ui: str = ""  # "yes" asks for a browser check; any other text is the reason for going without one
    claimed_done: bool = False


class Example(Struct, frozen=True, omit_defaults=True):
    """A check with other inputs than the tasks name. Builders never see it, so they cannot build to fit it."""

    id: str
    title: str
    check: Check  # always hidden
    body: str = ""
    after: tuple[str, ...] = ()  # the tasks whose work it tries


class Plan(Struct, frozen=True, omit_defaults=True):
    """A goal in prose, with its criteria, tasks and hidden examples."""

    title: str
    body: str = ""
    criteria: tuple[Criterion, ...] = ()
    tasks: tuple[Task, ...] = ()
    examples: tuple[Example, ...] = ()

    @property
    def entries(self) -> tuple[Criterion | Task, ...]:
        """The criteria and then the tasks."""
        return (*self.criteria, *self.tasks)


Place = tuple[str, int, str]  # "task", "criterion" or "example", its index, and a field or "" for the heading


class Problem(Struct, frozen=True):
    """Something that is wrong with a plan. An error stops the run; a warning is advice."""

    severity: Literal["error", "warning"]
    line: int | None
    message: str


class Reading(Struct, frozen=True):
    """A plan as it was read, with everything that is wrong with it."""

    plan: Plan
    of_text: tuple[Problem, ...] = ()  # problems in how the file is written
    format: str = "goalward"
    unwanted: tuple[str, ...] = ()  # tasks that the file marks as cancelled or put off, which a goal leaves out
    places: dict[Place, int] = {}  # the line of each entry and field
    partial: bool = False  # reading stopped before the end
    of_plan: tuple[Problem, ...] = ()  # problems in what it says, such as a cycle
    assumed_order: dict[str, tuple[str, ...]] = {}  # by task: the part of `after` that only its place in the file gave

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Errors, then warnings, each in the order of the file."""
        return tuple(sorted(self.of_text + self.of_plan, key=lambda problem: (problem.severity, problem.line or 0)))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]
