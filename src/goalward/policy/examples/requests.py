"""When a reviewer is called about examples that fail, and when those become a task."""

from collections.abc import Iterator

from goalward.plan.joining import fresh_id
from goalward.plan.model import Example, Task
from goalward.plan.values import prose
from goalward.policy import events as on
from goalward.policy.calls.routing import ask
from goalward.policy.examples import results
from goalward.policy.examples.state import FIXES_EXAMPLES
from goalward.policy.redaction import topic_of
from goalward.policy.state import State
from goalward.text import shorten

MOST_FIXES = 3
MOST_TASKS_QUOTED = 5
LONGEST_QUOTE = 2000
BRIEF = (
    "Make the work that has landed right for other inputs than those that its tasks name.\n\n"
    "It fails hidden examples that a reviewer has upheld. You cannot see them, so look for a special case, a fixed "
    "answer or a part that was left out. Mend that, and add tests for it. The examples are about:"
)


def review_call(state: State, now: float, avoid: list[str]) -> Iterator[on.CallStarted]:
    """Show a reviewer the examples that fail on the tip, unless one has upheld them all there."""
    tree = state.branch.tree
    failing = results.failing(state, tree)
    if all(results.is_upheld(state, example, tree) for example in failing):
        return
    if any(call.purpose == "examples" for call in state.calls.open.values()):
        return
    ids = " ".join(example.id for example in failing)
    at = (state.branch.tip, tree)
    if started := ask(state, now, "review", "examples", at, subject=ids, since=state.branch.fork, avoid=avoid):
        yield started


def fix_task(state: State) -> Iterator[on.Extended]:
    """Add one task for all the examples that were upheld, since they often have one cause."""
    examples = state.examples
    tree = state.branch.tree
    if examples.assigned or len(examples.fix_tasks) >= MOST_FIXES:
        return
    failing = results.failing(state, tree)
    if failing and all(results.is_upheld(state, example, tree) for example in failing):
        yield on.Extended((_task_for(state, failing),), fixes=FIXES_EXAMPLES)


def _task_for(state: State, failing: list[Example]) -> Task:
    topics = list(dict.fromkeys(map(topic_of, failing)))
    paragraphs = [BRIEF, "\n".join(f"- {topic}" for topic in topics), "That work was asked for by:"]
    tried = dict.fromkeys(task for example in failing for task in results.tasks_tried(state, example))
    for task in list(tried)[:MOST_TASKS_QUOTED]:
        spec = state.specs[task]
        paragraphs.append(f"Task {task}, {spec.title}. {spec.body[:LONGEST_QUOTE]}")
    name = fresh_id("FIX-EX1", [*state.tasks, *state.examples.fix_tasks])
    return Task(name, shorten(f"Mend: {'; '.join(topics)}", 72), prose("\n\n".join(paragraphs)))


def needless_fixes(state: State) -> list[on.Cancelled]:
    """Cancel the fix tasks that are left once every example passes or is struck."""
    left = [task for task in state.examples.fix_tasks if task in state.unfinished]
    if not left or results.passing(state, state.branch.tree) != results.binding(state):
        return []
    return [on.Cancelled(task, "no example fails any more") for task in left]
