"""What a user should know before approving a plan."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from goalward.agents.local_files import is_personal
from goalward.git.command import GitError, fields
from goalward.plan.advice import advice
from goalward.plan.model import Plan
from goalward.plan.shell import needed_program
from goalward.policy.checks.lacks import attributed, lack_of
from goalward.policy.checks.state import check_key
from goalward.policy.state import State
from goalward.projects.tree import programs_path
from goalward.store.goals import Goal
from goalward.text import count
from goalward.views.style import brief, capped, listed


def plan_warnings(goal: Goal, plan: Plan, has_setup: bool) -> list[str]:
    """The warnings to show under a plan. Only those about single tasks and criteria are capped."""
    guards = _guards(goal.state, plan)
    found = list(_baseline_warnings(goal.state, plan, guards))
    if not has_setup:
        found += _missing_programs(goal, plan)
    found += [message for _, message in advice(plan, guards)]
    lines = capped([f"  ! {brief(line, 600)}" for line in found], 20, ": goalward plan check lists them")
    return lines + [f"  ! {line}" for line in _general_warnings(goal, plan)]


def _general_warnings(goal: Goal, plan: Plan) -> Iterator[str]:
    unchecked = [task.id for task in plan.tasks if not task.check and task.mode != "direct"]
    if unchecked:  # one warning each would bury the others
        yield f"these tasks have no check of their own: {listed(unchecked)}"
    yield from _readable_hidden_checks(goal, plan)
    already_read = (goal.repo.root / "goalward.toml", Path(goal.state.planning.source))
    changed = [path for path in goal.repo.uncommitted() if goal.repo.root / path not in already_read]
    changed = [path for path in changed if not is_personal(path)]  # agents get a copy of those
    if changed:
        yield f"the goal will not see your uncommitted changes: {listed(changed, 10)}"


def _baseline_warnings(state: State, plan: Plan, guards: set[str]) -> Iterator[str]:
    """Warns of criteria whose checks cannot run, pass already or have failing tests at the start."""
    results = state.checks.baseline.results if state.checks.baseline else {}
    for criterion in plan.criteria:
        if not criterion.check:
            continue
        result = results.get(check_key(criterion.check))
        if not result:
            continue
        if lack := lack_of(result.outcome):
            lack = attributed(lack, criterion.id, criterion.check)
            yield f"{criterion.id}: {lack.cause}. {lack.fix}"
        elif result.outcome.could_not_run:
            yield f"{criterion.id}: its check cannot run: {result.outcome.reason}"
        elif result.outcome.passed and criterion.id not in guards:
            yield f"{criterion.id} passes already: it guards against breakage, and does not show that the goal is met"
        elif result.failing and not result.outcome.passed:
            tests = f"{count(len(result.failing), 'failing test')}: {listed(result.failing)}"
            yield f"{criterion.id} already has {tests}. If one need not be fixed, list it under `except` in the plan"


def _guards(state: State, plan: Plan) -> set[str]:
    """The criteria that need no task, and may well pass already: the user's own checks, and suites that pass."""
    keys = {check_key(criterion.check) for criterion in state.outline.criteria if criterion.check}
    results = state.checks.baseline.results if state.checks.baseline else {}
    keys.update(key for key, result in results.items() if result.tests and result.outcome.passed)
    return {criterion.id for criterion in plan.criteria if criterion.check and check_key(criterion.check) in keys}


def _missing_programs(goal: Goal, plan: Plan) -> Iterator[str]:
    """Warns of programs that are not installed, for the checks that may not run before approval."""
    tried = goal.state.checks.baseline.results if goal.state.checks.baseline else {}
    users: dict[str, list[str]] = {}
    for items in (plan.criteria, plan.tasks):
        for item in items:
            if not item.check or check_key(item.check) in tried:
                continue
            program = needed_program(item.check.command)
            if program:
                users.setdefault(program, []).append(item.id)
    for program, ids in users.items():
        if not shutil.which(program, path=programs_path(goal.repo.root)):
            yield f"{listed(ids)}: the check cannot run here: {program}: command not found"


def _readable_hidden_checks(goal: Goal, plan: Plan) -> Iterator[str]:
    """Warns of hidden checks whose command stands in a tracked file."""
    for criterion in plan.criteria:
        if criterion.check and criterion.check.hidden:
            # A settings file may quote or wrap the command in its own way.
            words = max(re.split(r"[\"'\\\n]", criterion.check.command), key=len).strip()
            try:
                found = goal.repo.git("grep", "-lzIF", "-e", words, goal.state.branch.tree, "--")
            except GitError:
                continue
            files = listed([name.partition(":")[2] for name in fields(found)])
            yield f"{criterion.id} is hidden, but agents can read its command in a tracked file: {files}"
