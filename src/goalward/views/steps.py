"""The commands that a view ends with."""

from goalward.hints import name_goal, name_goal_in_view
from goalward.policy.wording import Standing
from goalward.store.goal_folders import names
from goalward.store.goals import Goal
from goalward.views.merged import is_ahead_of_its_pull_request, merged_into


def aimed(goal: Goal, hint: str) -> str:
    """The hint as it has to be typed. Among several goals it names its own, since the default changes with each run."""
    if _is_alone(goal):
        return hint
    return name_goal(hint, goal.name)


def aimed_view(goal: Goal, view: str) -> str:
    """A whole view, with each of its hints as it has to be typed."""
    if "goalward " not in view or _is_alone(goal):
        return view
    return name_goal_in_view(view, goal.name)


def _is_alone(goal: Goal) -> bool:
    return names(goal.repo) == [goal.name]


def steps(goal: Goal, *labelled: tuple[str, str]) -> list[str]:
    """A line for each pair of a label and a command."""
    return [f"  {label + ':':<11} {aimed(goal, command)}" for label, command in labelled]


def next_steps(goal: Goal, standing: Standing) -> list[str]:
    """The lines that say what to do next."""
    if standing.state != "done":
        return steps(goal, ("Next", standing.next))
    if goal.state.branch.tip == goal.state.branch.base:
        return ["  It changed nothing, so there is nothing to merge.", *steps(goal, ("Tidy up", "goalward clear"))]
    into = merged_into(goal)
    if into:
        return [f"  It is merged into {into}.", *steps(goal, ("Tidy up", "goalward clear"))]
    if is_ahead_of_its_pull_request(goal):
        return ["  Its pull request lacks the latest work.", *steps(goal, ("Next", "goalward pr"))]
    link = goal.state.pull.link
    where = [f"  Its pull request is {link.url}"] if link else []
    command = "goalward pr --follow" if link else "goalward merge"
    return [*where, *steps(goal, ("Look at it", "goalward report"), ("Next", command))]
