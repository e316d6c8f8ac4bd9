"""`run --issue` and `run --label`: a goal for each issue that has none yet, and a night of them all."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from goalward.commands import open_goal
from goalward.commands.goal_input import GoalInput, read_goal_input
from goalward.commands.issue_input import Wanted, home_repository, require_home, wanted_issue
from goalward.commands.night import NightCommand, NightInterface, allow_many_open_files
from goalward.commands.rules import rules_for
from goalward.commands.run import RunRequest, run_goal
from goalward.commands.which_goal import all_goals
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.github.errors import GitHubError
from goalward.github.issues import REQUESTS_AT_ONCE, Listed, find_issue, labelled
from goalward.policy.issues import title_for
from goalward.policy.records import Flags, Issue
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings

MOST_NEW_GOALS = 100  # from one command


def run_issues(request: RunRequest, numbers: Sequence[str], labels: Sequence[str], terminal: NightInterface) -> int:
    """Take each issue's goal as far as it goes. One `--issue` is an ordinary run, and more are a night."""
    is_one = len(numbers) == 1 and not labels
    if request.is_new:
        raise UserError(
            "A goal comes from an issue, from words or from a plan.", 'To add words: goalward run "Fix #12, and ..."'
        )
    if request.name and not is_one:
        raise UserError("-g names one goal, and each issue gets its own.", "Leave it out.")
    repo = Repo.find(Path.cwd())
    settings = load_settings(repo.root)
    allow_many_open_files()
    known = all_goals(repo).readable
    issues = _issues(repo, numbers, labels)
    goals = {wanted: _goal_of(wanted, known) for wanted in issues}
    new = {wanted: listed for wanted, listed in issues.items() if not goals[wanted]}
    if len(new) > MOST_NEW_GOALS:
        cause = f"That would make {len(new):,} goals, and one command makes at most {MOST_NEW_GOALS}."
        raise UserError(cause, "Narrow it down with a second --label.")
    if new:
        rules_for(settings, Flags(**request.flags))
    read = _read_all(new)
    template = read_goal_input(repo, settings, "Resolve an issue", None, request.checks)

    def input_for(wanted: Wanted) -> GoalInput | None:
        """None for a goal that only goes on."""
        goal = goals[wanted]
        if goal:
            return replace(template, outline=goal.state.outline) if request.checks else None
        issue = read[wanted]
        if isinstance(issue, UserError):
            raise issue
        outline = replace(template.outline, title=title_for(issue))
        return replace(template, outline=outline, issues=(issue,), name=_name_for(issue))

    if is_one:
        ((wanted, goal),) = goals.items()
        if goal and request.name not in (None, goal.name):
            raise UserError(f"That issue has a goal already: {goal.name}.", "Leave out -g, or clear that goal first.")
        name = goal.name if goal else request.name
        return run_goal(replace(request, name=name, given=input_for(wanted)), terminal)

    repo.preflight()
    command = NightCommand(repo, settings, terminal)
    chosen: dict[str, tuple[Goal, GoalInput | None]] = {}  # a goal in words may be for several issues
    for wanted, goal in goals.items():
        try:
            given = input_for(wanted)
            goal = goal or open_goal.goal_for(repo, given, None)
            chosen[goal.name] = goal, given
        except UserError as error:
            command.errors[f"#{wanted.number}"] = error
    return command.run(list(chosen.values()), request)


def _issues(repo: Repo, numbers: Sequence[str], labels: Sequence[str]) -> dict[Wanted, Listed | None]:
    """The issues that are meant, each with what a listing has already said of it."""
    home = home_repository(repo)
    issues: dict[Wanted, Listed | None] = {wanted_issue(number, home): None for number in numbers}
    if not labels:
        return issues
    if not all(label.strip(", ") for label in labels):  # GitHub would list every issue
        raise UserError("--label was given an empty name.", "Name a label, as in --label bug.")
    home = require_home(home)
    issues |= {Wanted(home, listed.number): listed for listed in labelled(home, labels)}
    if not issues:
        raise UserError(f"No open issue of {home.name} has the label {' and '.join(labels)}.", "See: gh label list")
    return issues


def _goal_of(wanted: Wanted, goals: Sequence[Goal]) -> Goal | None:
    for goal in reversed(goals):
        if any(issue.is_to_be_closed and wanted.is_same(issue) for issue in goal.state.issues):
            return goal
    return None


def _read_all(new: dict[Wanted, Listed | None]) -> dict[Wanted, Issue | UserError]:
    """A number that names no issue is refused before anything starts. Trouble with one's comments holds up no other."""

    def read(wanted: Wanted) -> Issue | UserError:
        listed = new[wanted] or find_issue(wanted.repository, wanted.number)
        if listed.is_pull_request:
            raise UserError(f"#{wanted.number} is a pull request, not an issue.", "Check the number.")
        try:
            return wanted.read(listed)
        except GitHubError as error:
            return error

    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return dict(zip(new, threads.map(read, new), strict=True))


def _name_for(issue: Issue) -> str:
    """No word of the issue's is in it, since prompts and commits name the goal."""
    return f"{issue.repository} issue {issue.number}" if issue.is_foreign else f"issue {issue.number}"
