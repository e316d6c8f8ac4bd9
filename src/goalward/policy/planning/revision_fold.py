"""How asking for a revision, its planning, its approval and its withdrawal change the state."""

from goalward.policy import events as on
from goalward.policy.checks import trust
from goalward.policy.issues import joined
from goalward.policy.planning.revisions import dropped_criteria
from goalward.policy.planning.state import Revision
from goalward.policy.pulls.state import PullState
from goalward.policy.records import Restart
from goalward.policy.reviews.lenses import lens_of
from goalward.policy.state import State


def asked(state: State, event: on.RevisionAsked) -> None:
    """A change that is asked for while another waits is planned together with that one."""
    earlier = state.planning.revision or Revision(says_yes=True)
    _forget_planning(state)
    trust.note_users_commands(state, event.criteria)
    if event.issues:
        trust.note_outside_text(state)
    state.planning.changes_asked += 1
    state.planning.revision = Revision(
        changes=tuple(dict.fromkeys((*earlier.changes, event.text))),
        criteria=earlier.criteria + event.criteria,
        says_yes=event.says_yes and (earlier.says_yes or earlier.changes == (event.text,)),
        restart=event.restart,
        issues=joined(earlier.issues, event.issues),
    )


def planned(state: State, event: on.RevisionPlanned) -> None:
    planning = state.planning
    revision = planning.revision
    assert revision
    revision.is_planned = True
    revision.first_draft = planning.draft
    revision.dropped = tuple(dropped_criteria(state.current, event.plan))
    known = {task.title for task in state.current.tasks}
    planning.note_agents(task for task in event.plan.tasks if task.title not in known)
    drafted = {task.id: (task.title, task.body) for task in event.plan.tasks}
    for name in state.unfinished:
        task = state.specs[name]
        if drafted.get(name) != (task.title, task.body):
            revision.outdated_tasks.add(name)
    planning.draft = event.plan


def withdrawn(state: State, event: on.RevisionWithdrawn) -> None:
    _forget_planning(state)
    state.planning.revision = None


def _forget_planning(state: State) -> None:
    """End the revision's planner, and take back its draft."""
    revision = state.planning.revision
    if revision and revision.is_planned:
        state.planning.draft = revision.first_draft
    calls = state.calls
    calls.unwanted.update(call.id for call in calls.open.values() if call.purpose == "change")
    calls.complaints = {key: said for key, said in calls.complaints.items() if said[-1].purpose != "change"}


def take_approved(state: State, new_tasks: list[str]) -> None:
    """End the revision whose draft has just become the plan. Planning and fixing get their rounds anew."""
    planning = state.planning
    revision = planning.revision
    if not revision or not revision.is_planned:
        return
    planning.revision = None
    planning.changes += revision.changes
    planning.dropped += revision.dropped
    state.issues = joined(state.issues, revision.issues)
    planning.rounds = 1
    planning.replans.clear()
    state.reviews.fix_rounds.clear()
    for call in state.calls.open.values():
        if call.role in ("plan", "judge") or lens_of(call):  # it was given the goal as it was
            state.calls.unwanted.add(call.id)
    if revision.first_draft:
        return
    planning.unsaved += new_tasks
    for task in new_tasks:
        state.tasks[task].added_by = "user"
    if revision.restart and revision.restart.left == state.branch.tip:
        _restart(state, revision.restart)


def _restart(state: State, restart: Restart) -> None:
    """Make the user's commit the goal's start. What was merged is their code now, and is not reviewed again."""
    branch = state.branch
    branch.restart = restart
    branch.base = branch.tip = restart.commit
    branch.base_tree = branch.tree = restart.tree
    branch.commits = {restart.commit}
    branch.amended_from = ""
    branch.merged = None
    branch.joined = ""
    state.pull = PullState()
    state.checks.baseline = None
    state.checks.baseline_keys.clear()
    state.reviews.milestone = None
    state.reviews.milestone_first = None
    state.reviews.milestone_reviewed = restart.commit
