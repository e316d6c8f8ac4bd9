"""The commands that a view ends with."""

from goalward.policy.status import Standing
from goalward.system.goals import Goal, names
from goalward.views.merged import merged_into


def aimed(goal: Goal, command: str) -> str:
    """The command as it has to be typed: without `-g` it would act on the latest goal."""
    if names(goal.repo)[-1:] == [goal.name]:
        return command
    return " && ".join(
        part if part == "goalward doctor" else f"{part} -g {goal.name}" for part in command.split(" && ")
    )


def steps(goal: Goal, *labelled: tuple[str, str]) -> list[str]:
    return [f"  {label + ':':<11} {aimed(goal, command)}" for label, command in labelled]


def next_steps(goal: Goal, standing: Standing) -> list[str]:
    if standing.state != "done":
        return steps(goal, ("Next", standing.next))
    if into := merged_into(goal):
        return [f"  It is merged into {into}.", *steps(goal, ("Tidy up", "goalward clear"))]
    return steps(goal, ("Look at it", "goalward report"), ("Next", "goalward merge"))
