"""Trying the machine before an agent is paid: when that is due, and which quick looks it takes.

A check that is not approved may not run, and a task's check is not run at the start. So a look only asks for what it
would need.
"""

import re
from collections.abc import Callable

from goalward.plan.model import Check
from goalward.plan.shell import needed_program
from goalward.policy.checks.evidence import CheckRun, Evidence, for_each
from goalward.policy.checks.lacks import attributed, lack_of
from goalward.policy.planning import filling
from goalward.policy.records import Lack
from goalward.policy.state import State

BROWSER_PROBE = r"\bgoalward probe browser\b"
LOOK_FOR_BROWSER = "goalward probe browser-starts"
MAY_DO_WITHOUT = r"[;|\n]|PATH=|GOALWARD_BROWSER"  # a command with a way round, or with places of its own


def due_trial(state: State) -> str:
    """The stage of the plan for which the machine has yet to be tried, or "". Agents wait until it has been."""
    if not state.run.tries_machine or state.branch.tip != state.branch.base or state.planning.revision:
        return ""
    stage = "plan" if state.plan else "draft" if state.planning.draft and not filling.is_due(state) else "outline"
    return "" if stage == state.run.tried else stage


def has_untried_criteria(state: State) -> bool:
    """Whether a criterion is about to run for the first time in this run."""
    checks = {criterion.check for criterion in state.criteria if criterion.check and not criterion.final}
    if state.run.tried:
        checks -= {criterion.check for criterion in state.outline.criteria}
    return bool(checks)


def look(state: State, is_installed: Callable[[str], bool], evidence: Evidence) -> tuple[Lack, ...]:
    """What the plan's checks lack. A program that is not installed is looked for again once the set-up has run."""
    looks: dict[str, tuple[str, Check]] = {}
    for entry in state.current.entries:
        if entry.check and (command := _look_for(entry.check.command, is_installed)):
            looks.setdefault(command, (entry.id, entry.check))

    def lack_in(command: str) -> Lack | None:
        name, check = looks[command]
        run = CheckRun(Check(command), state.branch.base, state.branch.base_tree, f"what {name} needs")
        lack = lack_of(evidence.outcome(run))
        return lack and attributed(lack, f"the check of {name}", check)

    return tuple(filter(None, for_each(looks, lack_in)))


def _look_for(command: str, is_installed: Callable[[str], bool]) -> str:
    """A harmless command that lacks what this one would lack, or ""."""
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "", command)
    if re.search(MAY_DO_WITHOUT, bare):
        return ""
    program = needed_program(command)
    if program and not is_installed(program):
        return f"command -v -- {program} || {program}"
    return LOOK_FOR_BROWSER if re.search(BROWSER_PROBE, bare) else ""
