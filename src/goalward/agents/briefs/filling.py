"""The brief of the planner who fills in an imported plan. Its size is bounded, however large the plan is."""

from goalward.agents.briefs.facts import Facts
from goalward.agents.briefs.templates import render
from goalward.plan.model import Task
from goalward.policy.planning.filling import MOST_TASKS, open_tasks
from goalward.policy.state import State

MOST_TEXT = 90_000  # characters of all tasks' bodies together
MOST_DONE = 50  # tasks that are named as done


def filling(state: State, facts: Facts) -> str:
    plan = state.current
    tasks = open_tasks(plan)
    asked = tasks[:MOST_TASKS]
    assumed = state.planning.filling.assumed_order
    rows = []
    for task, text in zip(asked, _fitted(_own_texts(asked)), strict=True):
        stated_needs = [need for need in task.after if need not in assumed.get(task.id, ())]
        rows.append((task, stated_needs, text))
    done = [task for task in plan.tasks if task.claimed_done]
    return render("plan_fill", **facts, rows=rows, done=done[-MOST_DONE:], left_out=len(tasks) - len(asked))


def _own_texts(tasks: list[Task]) -> list[str]:
    """Each task's body, without the paragraphs that the task before it has too, such as those of their phase."""
    texts = []
    before: set[str] = set()
    for task in tasks:
        paragraphs = task.body.split("\n\n")
        texts.append("\n\n".join(paragraph for paragraph in paragraphs if paragraph not in before))
        before = set(paragraphs)
    return texts


def _fitted(texts: list[str]) -> list[str]:
    """The texts within the room for all. Short ones stay whole, and the long ones share what is left."""
    room = MOST_TEXT
    fitted = list(texts)
    shortest_first = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for position, index in enumerate(shortest_first):
        share = room // (len(texts) - position)
        if len(texts[index]) > share:
            fitted[index] = f"{texts[index][:share].rpartition(' ')[0]} […]"  # whole words, so no secret is cut in two
        room -= min(share, len(texts[index]))
    return fitted
