"""`goalward install`, `uninstall` and `cloud`: goalward inside other agents."""

import shutil
import sys
from pathlib import Path

import click

from goalward.cli.common import goal_option, json_option, require_posix, say_next, show
from goalward.git.repo import Repo
from goalward.hosts.installing import Changes, Install
from goalward.hosts.kinds import HOSTS
from goalward.hosts.trust import BY_HAND, trust_hooks

host_argument = click.argument("host", type=click.Choice(list(HOSTS), case_sensitive=False))
project_option = click.option(
    "--project", is_flag=True, help="Change the agent's files in this repository, not those in your home folder."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="List the files that would change, and change nothing.")


@click.command()
@host_argument
@project_option
@dry_run_option
@click.option(
    "--trust",
    "-y",
    "--yes",
    is_flag=True,
    help="Have Codex trust the hooks without asking. With --project, it trusts the project too.",
)
@json_option
def install(host: str, project: bool, dry_run: bool, trust: bool, as_json: bool) -> None:
    """Add the /goalward command to an agent that you talk to.

    It installs a skill, four subagents and hooks. Your own settings are kept.

    \b
    Example:
      goalward install claude
    """
    target = _target(host, project)
    changes = target.changes() if dry_run else target.apply()
    notes = []
    if not shutil.which("goalward"):
        notes.append("The hooks call `goalward`, which is not on PATH yet.")
    if target.hooks_are_off():
        notes.append(f"No hook will run until you take disableAllHooks out of {target.folder / 'settings.json'}.")
    if host == "codex" and not dry_run:
        may_ask = bool(changes) and sys.stdin.isatty() and not as_json
        if trust or (may_ask and _user_wants_trust(project)):
            trust_hooks(target.project)
        else:
            notes.append(f"Codex skips hooks that you have not trusted. {BY_HAND} Or run: {target.command} --trust")
    notes.append(f"In a new {host} session, type: {target.host.call} YOUR GOAL")
    _report(target, changes, dry_run, as_json, notes)


def _user_wants_trust(project: bool) -> bool:
    what = "goalward's hooks and this project" if project else "goalward's hooks"
    return click.confirm(f"Have Codex trust {what}?")


@click.command()
@host_argument
@project_option
@dry_run_option
@json_option
def uninstall(host: str, project: bool, dry_run: bool, as_json: bool) -> None:
    """Remove what `install` added to an agent, and nothing else.

    \b
    Example:
      goalward uninstall claude --project
    """
    target = _target(host, project)
    changes = target.changes(remove=True) if dry_run else target.apply(remove=True)
    _report(target, changes, dry_run, as_json, notes=[])


@click.command()
@click.option(
    "--continue", "arrived", is_flag=True, help="Take over the goal. Use this in a clone of the prepared branch."
)
@goal_option
@json_option
def cloud(arrived: bool, name: str | None, as_json: bool) -> None:
    """Hand a goal over to a cloud agent or a CI job.

    It prepares a branch from which another clone can go on with the goal. Nothing is pushed.

    \b
    Examples:
      goalward cloud && git push origin goalward-cloud/csv-export
      goalward cloud --continue && goalward run --yes
    """
    require_posix()
    from goalward.commands.cloud import hand_over, take_up
    from goalward.store.goals import Goal

    if arrived:
        goal = take_up(Repo.find(Path.cwd()))
        say_next(goal, f"The goal {goal.name} is here; its plan is {goal.plan_file}.", as_json)
        return
    goal = Goal.find(name)
    branch = hand_over(goal)
    own = goal.state.branch.name
    push = f"git push origin {branch}"
    issues = " the text of its issues," if goal.state.issues else ""
    text = (
        f"{branch} holds the work that has landed, the plan without its hidden criteria,{issues} and the hooks.\n"
        f"  Push it:       {push}\n"
        f"  In its clone:  goalward cloud --continue && goalward run --yes; git push origin {own}\n"
        f"  Back here:     git fetch origin {own}:{own} && goalward run -g {goal.name}"
    )
    show(as_json, {"goal": goal.name, "branch": branch, "next": push}, text)


def _target(host: str, project: bool) -> Install:
    return Install(HOSTS[host], Repo.find(Path.cwd()).root if project else None)


def _report(target: Install, changes: Changes, dry_run: bool, as_json: bool, notes: list[str]) -> None:
    written = [str(path) for path, text in changes.items() if text is not None]
    removed = [str(path) for path, text in changes.items() if text is None]
    write, remove = ("Would write", "Would remove") if dry_run else ("Wrote", "Removed")
    lines = [f"{write} {path}" for path in written]
    lines += [f"{remove} {path}" for path in removed]
    if not changes:
        lines.append(f"Nothing to change in {target.folder}.")
    if not dry_run:
        lines += notes
    data = {"host": target.host.name, "dry_run": dry_run, "written": written, "removed": removed, "notes": notes}
    show(as_json, data, "\n".join(lines))
