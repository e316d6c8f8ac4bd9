"""`run --all`, and going on with a night: which goals they are about."""

from pathlib import Path

from msgspec.structs import replace

from goalward.commands.night import NightCommand, NightInterface, allow_many_open_files
from goalward.commands.night_goals import NightGoals
from goalward.commands.run import RunRequest, run_goal
from goalward.commands.run_stages import is_done
from goalward.commands.which_goal import all_goals
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.store.goal_folders import how_to_start
from goalward.store.goals import Goal
from goalward.store.nights import Night, night_of
from goalward.store.settings_file import load_settings
from goalward.views.merged import merged_into


def go_on(request: RunRequest, terminal: NightInterface) -> int:
    """Go on with the latest goal or, if that last ran in a night, with the night."""
    night = night_of(Goal.find(None, Repo.find(Path.cwd())))
    if night:
        return run_all(request, terminal, only=night)
    return run_goal(request, terminal)


def run_all(request: RunRequest, terminal: NightInterface, only: Night | None = None) -> int:
    """Go on with every approved goal that is not done, of the repository or `only` of one night."""
    if request.is_new or request.name or request.checks:
        raise UserError(
            "--all goes on with every approved goal.", "Leave out the goal's words, --plan, -g and --check."
        )
    allow_many_open_files()
    repo = Repo.find(Path.cwd())
    settings = load_settings(repo.root)
    chosen = NightGoals()
    if only:
        goals = only.taken_goals()
    else:
        found = all_goals(repo)
        goals = found.readable
        chosen.errors |= found.unreadable
        request = replace(request, flags={name: value for name, value in request.flags.items() if name != "yes"})
    if not goals and not chosen.errors:
        raise UserError("This repository has no goal yet.", how_to_start(repo))
    repo.preflight()
    goals = [goal for goal in goals if not (is_done(goal) and merged_into(goal))]
    if not only:
        chosen.left_out = [goal for goal in goals if not _is_approved(goal)]
    wanted = [(goal, None) for goal in goals if goal not in chosen.left_out]
    return NightCommand(repo, settings, terminal, chosen).run(wanted, request)


def _is_approved(goal: Goal) -> bool:
    """Whether the user has agreed to the plan as it is, if only with a `--yes` ahead of the first."""
    state = goal.state
    if goal.plan_edited():
        return False
    return not state.planning.draft if state.plan else state.flags.yes


def run_night_in_background(name: str, terminal: NightInterface) -> int:
    allow_many_open_files()
    repo = Repo.find(Path.cwd())
    command = NightCommand(repo, load_settings(repo.root), terminal, NightGoals())
    return command.go_on_in_background(Night(repo, name))
