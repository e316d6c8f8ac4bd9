"""`goalward merge`."""

import click

from goalward.cli.common import goal_option, json_option, print_json, require_posix, say
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings
from goalward.text import count
from goalward.views.style import verbatim


@click.command()
@goal_option
@json_option
def merge(name: str | None, as_json: bool) -> None:
    """Merge the branch of a goal that is done into your branch.

    If your branch has new commits, the checks first run on the two together.

    \b
    Example:
      goalward merge
    """
    require_posix()
    from goalward.commands.merge import merge as merge_goal

    goal = Goal.find(name)
    merged = merge_goal(goal, load_settings(goal.repo.root), lambda step: say(step, err=True))
    if as_json:
        print_json(merged)
    else:
        say(f"✓ {merged.message}\n  Free its disk space: goalward clear -g {goal.name}")
    _offer_criteria(goal, as_json)


def _offer_criteria(goal: Goal, as_json: bool) -> None:
    """Ask which of the goal's criteria the project is to keep or, with nobody to ask, print them."""
    from goalward.cli.terminal import Terminal
    from goalward.commands.lasting_criteria import entry_of, keep_criteria, lasting_criteria
    from goalward.policy.checks.trust import is_users

    terminal = Terminal(as_json)
    criteria = lasting_criteria(goal, load_settings(goal.repo.root))
    entries = {criterion: verbatim(entry_of(criterion).as_string()) for criterion in criteria}
    if not entries:
        return
    if not all(is_users(goal.state, each.check) for each in entries if each.check):
        terminal.say("\n! Text from GitHub shaped these checks. Read them: in goalward.toml they get your credentials.")
    if as_json or not terminal.can_ask():
        terminal.say("\nTo make later goals meet this goal's criteria too, add these to `checks` in goalward.toml:")
        terminal.say("\n".join(f"  {entry}," for entry in entries.values()))
        return
    terminal.remark("\nYou can make later goals meet this goal's criteria too.")
    kept = [each for each, entry in entries.items() if click.confirm(f"  {entry}\nKeep it in goalward.toml?", err=True)]
    if kept:
        keep_criteria(goal, kept)
        terminal.say(f"✓ Added {count(len(kept), 'check')} to goalward.toml.")
