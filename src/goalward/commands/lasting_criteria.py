"""After a merge, the goal's criteria can become `checks` of the project, so that later goals keep them true."""

from collections.abc import Sequence

import tomlkit
from tomlkit.items import Item

from goalward.commands.which_goal import all_goals
from goalward.plan.github import asks_github
from goalward.plan.model import Criterion
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import read_settings
from goalward.store.settings_writer import editing_settings
from goalward.views.merged import merged_into


def lasting_criteria(goal: Goal, settings: Settings) -> list[Criterion]:
    """The criteria that are worth offering: those with a command that anyone may read, and that the settings lack."""
    known = {criterion.check.command for criterion in settings.checks if criterion.check}
    found = []
    for criterion in goal.state.criteria:
        check = criterion.check
        if not check or check.hidden or check.command in known or asks_github(check.command):
            continue
        if goal.mask.text(check.command) == check.command:  # the file is often committed
            found.append(criterion)
    if not found or _would_replace_own_checks(goal, settings) or _would_bind_older_work(goal):
        return []
    return found


def _would_replace_own_checks(goal: Goal, settings: Settings) -> bool:
    """Whether the present `checks` are in the user's own settings, over which the project's would go."""
    files = [file for file in [goal.repo.root / "goalward.toml"] if file.exists()]
    return read_settings(files).checks != settings.checks


def _would_bind_older_work(goal: Goal) -> bool:
    """Whether another goal is still to be merged. It began without this one's work, and could not pass these checks."""
    others = (other for other in all_goals(goal.repo).readable if other.name != goal.name)
    return any(other.state.unfinished or not other.state.plan or not merged_into(other) for other in others)


def entry_of(criterion: Criterion) -> Item:
    """The criterion as an entry of `checks`."""
    check = criterion.check
    assert check
    fields = {
        "title": "" if criterion.is_titled_by_its_command else criterion.title,
        "check": check.command,
        "expect": check.expect,
        "timeout": check.timeout,
        "exclusive": check.exclusive,
        "except": list(check.excepted),
        "when": "final" if criterion.final else "",
    }
    table = tomlkit.inline_table()
    table.update({name: value for name, value in fields.items() if value})
    return table if len(table) > 1 else tomlkit.string(check.command)


def keep_criteria(goal: Goal, criteria: Sequence[Criterion]) -> None:
    """Append the criteria to `checks` in goalward.toml, however that is written there."""
    with editing_settings(goal.repo.root, "Add the entries to `checks` yourself.") as document:
        checks = document.get("checks", [])
        entries = tomlkit.array().multiline(True)
        if isinstance(checks, tomlkit.items.Array):
            entries = checks
        elif isinstance(checks, tomlkit.items.AoT):
            checks.extend(_as_table(criterion) for criterion in criteria)
            return
        elif checks:  # one entry may stand for the list
            entries.append(checks.unwrap())
        entries.extend(map(entry_of, criteria))
        if entries is not checks:
            document.pop("checks", None)
            document["checks"] = entries


def _as_table(criterion: Criterion) -> dict[str, object]:
    entry = entry_of(criterion).unwrap()
    return entry if isinstance(entry, dict) else {"check": entry}
