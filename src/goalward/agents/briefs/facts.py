"""The facts that several briefs share."""

from msgspec import Struct

from goalward.agents.notes import Note
from goalward.policy.planning.revisions import issues_with_the_change
from goalward.policy.records import Call
from goalward.policy.state import State

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules")

Facts = dict[str, object]  # the values for a template, by name


class Surroundings(Struct, frozen=True):
    """What a brief says that the state does not know."""

    instructions: tuple[str, ...] = ()  # the repository's own files for agents
    memory: tuple[str, ...] = ()  # lessons, and pointers to notes
    conflicts: tuple[str, ...] = ()  # files in which earlier work conflicts with what has landed
    changed: tuple[str, ...] = ()  # files in the change under review
    artifacts: tuple[str, ...] = ()  # files that checks left
    diffs: dict[str, str] = {}  # by task: the candidates under review. Under "": the rest of what is to be reviewed
    last_reviewed: dict[str, str] = {}  # by task: a commit with the same parent as its candidate
    background: str = ""  # for the first planner, such as the logs of failed CI
    message_is_checked: bool = False  # by a commit-msg hook
    notes: tuple[Note, ...] = ()  # for the plan's reviewer to check


def about_call(state: State, call: Call, around: Surroundings) -> Facts:
    """What every brief that asks for a reply needs."""
    return {
        "plan": state.current,
        "issues": issues_with_the_change(state) if call.purpose == "change" else state.issues,
        "criteria": state.criteria,
        "failed_linters": state.planning.failed_guesses,
        "around": around,
        "since": call.since,
        "complaint": last_complaint(state, call),
    }


def about_task(state: State, task_id: str) -> Facts:
    return {"task": state.specs[task_id], "progress": state.tasks[task_id], "check": state.check_of(task_id)}


def last_complaint(state: State, call: Call) -> str:
    """Why the last reply to this call could not be used, if there was one."""
    complaints = state.calls.complaints_about(call)
    if not complaints:
        return ""
    return complaints[-1].why
