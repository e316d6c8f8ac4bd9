"""The operating card: all that an agent needs to go on with a goal, so that nothing rests on its memory."""

from collections import Counter
from itertools import islice

from goalward.policy.status import Standing, standing, task_state, waits_for_person
from goalward.policy.verdict import Gap
from goalward.system.goals import Goal
from goalward.text import printable, shorten
from goalward.views.merged import unless_merged

WIDTH = 200
LISTED = 4


def operating_card(goal: Goal) -> str:
    from goalward.memory.lessons import best_lessons

    plan = goal.state.current
    gaps = goal.verdict()[1]
    lessons = [f"Lesson: {shorten(lesson, WIDTH)}" for lesson in best_lessons(f"{plan.title} {plan.body[:2000]}")]
    return printable("\n".join([situation(goal, gaps, standing(goal.state, gaps, goal.running())), *lessons]))


def situation(goal: Goal, gaps: list[Gap], now: Standing) -> str:
    """The card without its lessons."""
    state, plan, now = goal.state, goal.state.current, unless_merged(goal, now)
    tally = Counter(task_state(state, task) for task in state.tasks)
    unmet = [f"Unmet: {gap.id}: {gap.reason}" for gap in islice(gaps, LISTED)]
    if len(gaps) > LISTED:
        unmet[-1] = f"Unmet: {len(gaps) - LISTED + 1} more, which `goalward status` lists"
    lines = [
        f"Goal {goal.name}: {plan.title}",
        plan.body.partition("\n#")[0],  # on one line, its sections would run together
        f"Plan: .goalward/{goal.name}.md; branch: {state.branch}",
        f"State: {now.state}{': ' if now.reason else ''}{now.reason}",
        f"Tasks: {', '.join(f'{number} {word}' for word, number in tally.items())}" if tally else "",
        *unmet,
        "Only `goalward done` says that the goal is done. Never commit to its branch or edit its plan to get there.",
        _next(goal, now),
    ]
    return "\n".join(shorten(line, WIDTH) for line in lines if line)


def is_handed_out(now: Standing | None) -> bool:
    """Whether the goal waits for `task take` or `task submit`, which an agent can do, and not for a person's word."""
    return now is not None and now.state == "waiting" and now.next.startswith("goalward task ")


def _next(goal: Goal, now: Standing) -> str:
    """The next action, for an agent: it names its goal, and never holds the terminal."""
    if now.state == "running" and (waiting := waits_for_person(goal.state)):
        now = waiting
    quick = {"goalward run": "goalward run --detach", "goalward watch": "goalward status"}
    commands = [quick.get(command, command) for command in now.next.split(" && ")]
    aimed = [command if command == "goalward doctor" else f"{command} -g {goal.name}" for command in commands]
    is_its_own = is_handed_out(now) or now.state == "running" or (now.next == "goalward run" and now.state == "stopped")
    return f"Next{'' if is_its_own and not goal.state.stopped else ', if the user says so'}: {' && '.join(aimed)}"
