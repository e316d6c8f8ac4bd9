"""`run --issue` and `run --label`: a goal for each issue that has none yet, and a night of them all."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from goalward.commands import open_goal
from goalward.commands.goal_input import GoalInput, read_goal_input
from goalward.commands.issue_input import Wanted, home_repository, require_home, wanted_issue
from goalward.commands.night import NightCommand, NightInterface, allow_many_open_files
from goalward.commands.night_goals import NightGoals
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
        fix = 'To add words to an issue: goalward run "Fix #12, and ..."'
        raise UserError("A goal comes from only one of these: an issue, your words or a plan file.", fix)
    if request.name and not is_one:
        raise UserError("-g names one goal, and each issue gets its own.", "Leave it out.")
    allow_many_open_files()
    repo = Repo.find(Path.cwd())
    settings = load_settings(repo.root)
    template = read_goal_input(repo, settings, "Resolve an issue", None, request.checks)
    issues = _issues(repo, numbers, labels)
    known = all_goals(repo).readable
    old = {wanted: goal for wanted in issues if (goal := _goal_of(wanted, known))}
    new = {wanted: listed for wanted, listed in issues.items() if wanted not in old}
    if new:
        rules_for(settings, Flags(**request.flags))
    found: dict[Wanted, Goal | Issue | UserError] = {**old, **_read_all(new)}
    if is_one:
        return _run_one(request, next(iter(found.values())), template, terminal)

    repo.preflight()
    goals = NightGoals()
    inputs: dict[Goal, GoalInput | None] = {}  # a goal in words may be for several issues
    for wanted, source in found.items():
        if isinstance(source, Goal):
            inputs[source] = _input_for_goal(source, template)
        elif isinstance(source, Issue):
            given = _input_for_issue(source, template)
            inputs[open_goal.goal_for(repo, given, None)] = given
        else:
            goals.errors[f"#{wanted.number}"] = source
    return NightCommand(repo, settings, terminal, goals).run(list(inputs.items()), request)


def _run_one(
    request: RunRequest, source: Goal | Issue | UserError, template: GoalInput, terminal: NightInterface
) -> int:
    if isinstance(source, UserError):
        raise source
    if isinstance(source, Issue):
        return run_goal(replace(request, given=_input_for_issue(source, template)), terminal)
    if request.name not in (None, source.name):
        raise UserError(f"That issue has a goal already: {source.name}.", "Leave out -g, or clear that goal first.")
    return run_goal(replace(request, name=source.name, checks=(), given=_input_for_goal(source, template)), terminal)


def _input_for_issue(issue: Issue, template: GoalInput) -> GoalInput:
    """No word of the issue's is in the goal's name, since prompts and commits have that."""
    name = f"{issue.repository} issue {issue.number}" if issue.is_foreign else f"issue {issue.number}"
    return replace(template, outline=replace(template.outline, title=title_for(issue)), issues=(issue,), name=name)


def _input_for_goal(goal: Goal, template: GoalInput) -> GoalInput | None:
    """A goal that exists just goes on, unless it is given a `--check` that it lacks."""
    has = {criterion.check for criterion in goal.state.current.criteria}
    if all(criterion.check in has for criterion in template.typed):
        return None
    return replace(template, outline=goal.state.outline)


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
    if len(new) > MOST_NEW_GOALS:
        cause = f"That would make {len(new):,} goals, and one command makes at most {MOST_NEW_GOALS}."
        raise UserError(cause, "Narrow it down with a second --label.")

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
