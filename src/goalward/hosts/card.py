"""The operating card: all that an agent needs to go on with a goal, so that nothing rests on its memory."""

from collections import Counter

from goalward.hints import name_goal
from goalward.policy import reasons as why
from goalward.policy.state import State
from goalward.policy.status import standing, waits_for_person
from goalward.policy.tasks.status import task_state
from goalward.policy.verdict import Gap
from goalward.policy.wording import Standing, standing_for
from goalward.store.goals import Goal
from goalward.text import printable, shorten
from goalward.views.merged import unless_merged
from goalward.views.steps import aimed

WIDTH = 200
GAPS_LISTED = 4
RULE = "Only `goalward done` says that the goal is done. Never commit to its branch or edit its plan to get there."
# An agent must not run a command that holds its terminal.
RETURNING_AT_ONCE = {"goalward run": "goalward run --detach", "goalward watch": "goalward status"}


def operating_card(goal: Goal) -> str:
    """The goal, where it stands, the one next action, and the lessons that match it."""
    from goalward.memory.lessons import best_lessons  # the stop hook does without

    plan = goal.state.current
    _, gaps = goal.verdict()
    lines = [situation(goal, gaps, standing(goal.state, gaps, goal.running()))]
    for lesson in best_lessons(f"{plan.title} {plan.body[:2000]}"):
        lines.append(f"Lesson: {shorten(lesson, WIDTH)}")
    return printable("\n".join(lines))


def situation(goal: Goal, gaps: list[Gap], now: Standing) -> str:
    """The card without its lessons."""
    plan = goal.state.current
    now = unless_merged(goal, now)
    lines = [
        f"Goal {goal.name}: {plan.title}",
        plan.body.partition("\n#")[0],  # on one line, its sections would run together
        f"Plan: .goalward/{goal.name}.md; branch: {goal.state.branch.name}",
        ": ".join(filter(None, ("State", now.state, now.reason))),
        _tally(goal.state),
        *_unmet(goal, gaps),
        aimed(goal, RULE),
        _next_action(goal, now),
    ]
    return "\n".join(shorten(line, WIDTH) for line in lines if line)


def is_left_to_the_host(reason: why.Reason | None) -> bool:
    """Whether the goal waits for `task take` or `task submit`, which an agent can do, and not for a person's word."""
    return isinstance(reason, why.CallByHand | why.LeftToPerson)


def _tally(state: State) -> str:
    tally = Counter(task_state(state, task) for task in state.tasks)
    if not tally:
        return ""
    return "Tasks: " + ", ".join(f"{number} {word}" for word, number in tally.items())


def _unmet(goal: Goal, gaps: list[Gap]) -> list[str]:
    lines = [f"Unmet: {gap.id}: {gap.reason}" for gap in gaps[:GAPS_LISTED]]
    if len(gaps) > GAPS_LISTED:
        lines[-1] = aimed(goal, f"Unmet: {len(gaps) - GAPS_LISTED + 1} more, which `goalward status` lists")
    return lines


def _next_action(goal: Goal, now: Standing) -> str:
    if now.state == "running" and (awaited := waits_for_person(goal.state)):
        now = standing_for(awaited)
    commands = [RETURNING_AT_ONCE.get(command, command) for command in now.next.split(" && ")]
    label = "Next, if the user says so" if _needs_the_user(goal.state, now) else "Next"
    return f"{label}: {name_goal(' && '.join(commands), goal.name)}"


def _needs_the_user(state: State, now: Standing) -> bool:
    """Whether the next action is the user's to decide on, such as an approval or going on after their `stop`."""
    if state.run.stopped:
        return True
    if isinstance(now.why, why.Unmet):
        return now.why.dead_end is not None
    goes_on_by_itself = isinstance(
        now.why, why.Working | why.WaitsForTurn | why.AgentsRest | why.CutOff | why.ReadyToBuild | why.TasksLeft
    )
    return not goes_on_by_itself and not is_left_to_the_host(now.why)
