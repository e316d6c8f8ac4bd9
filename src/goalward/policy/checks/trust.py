"""Which jobs keep the user's credentials, and whose checks are whose.

Where strangers' words reach the agents, a job that can run the project's code gets no more credentials than they do.
That holds on the goal's start too: workspaces and caches are reused, and a check must run alike before and after.
"""

from collections.abc import Iterable

from goalward.plan.github import only_asks_github
from goalward.plan.model import Check, Criterion, Example, Plan, Task
from goalward.policy.state import State


def has_outside_text(state: State) -> bool:
    """Whether the goal's prompts quote somebody other than the user."""
    revision = state.planning.revision
    return bool(state.issues or state.planning.quotes_pull_request or (revision and revision.issues))


def note_outside_text(state: State) -> None:
    """Such text is about to enter the goal. The checks that it has so far count as the user's."""
    if not has_outside_text(state):
        state.planning.users_commands |= _all_commands(state.current)


def note_pull_request_text(state: State) -> None:
    """Comments or CI's logs enter the plan."""
    note_outside_text(state)
    state.planning.quotes_pull_request = True


def trusted_text(state: State) -> str | None:
    """The user's own words, in a goal whose prompts also hold strangers'."""
    if not has_outside_text(state):
        return None
    revision = state.planning.revision
    changes = state.planning.changes + (revision.changes if revision else ())
    return "\n".join([state.outline.title, state.outline.body, *changes])


def gets_credentials(state: State, check: Check) -> bool:
    """Whether the check runs with all the user's variables."""
    return not has_outside_text(state) or (only_asks_github(check.command) and is_users(state, check))


def is_users(state: State, check: Check) -> bool:
    """Whether no stranger's text can have shaped the check. A command of unknown origin is not the user's."""
    if not has_outside_text(state):
        return True
    command = _words(check)
    return command in state.planning.users_commands or command in commands_of(state.outline.criteria)


def note_users_commands(state: State, entries: Iterable[Criterion | Task | Example]) -> None:
    """The user has typed these checks."""
    state.planning.users_commands |= commands_of(entries)


def note_draft(state: State, draft: Plan, is_the_users: bool) -> None:
    """Tell the commands that the user has written into a draft from those that it had before."""
    planning = state.planning
    for earlier in filter(None, (state.plan, planning.draft)):
        planning.agents_commands |= _all_commands(earlier) - planning.users_commands
    if is_the_users:
        planning.users_commands |= _all_commands(draft) - planning.agents_commands
    planning.agents_commands |= _all_commands(draft) - planning.users_commands  # its file may outlast it


def _all_commands(plan: Plan) -> set[str]:
    return commands_of((*plan.entries, *plan.examples))


def commands_of(entries: Iterable[Criterion | Task | Example]) -> set[str]:
    return {_words(entry.check) for entry in entries if entry.check}


def _words(check: Check) -> str:
    """The command, whatever an editor has done to the space around its lines."""
    return "\n".join(line.strip() for line in check.command.strip().splitlines())
