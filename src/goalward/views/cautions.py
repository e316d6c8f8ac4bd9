"""What a user should know before approving a plan."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from goalward.plan.advice import advice
from goalward.plan.model import Plan
from goalward.plan.shell import needed_program
from goalward.policy.state import State, check_key
from goalward.system.goals import Goal
from goalward.system.projects.tree import programs_path
from goalward.system.repo import GitError, fields
from goalward.text import count
from goalward.views.style import brief, capped, listed


def cautions(goal: Goal, plan: Plan, has_setup: bool) -> list[str]:
    unchecked = [task.id for task in plan.tasks if not task.check]  # one warning each would bury the others
    found = [*_at_the_start(goal.state, plan), *(() if has_setup else _missing_programs(goal, plan))]
    found += [message for _, message in advice(plan)]
    lines = capped([f"  ! {brief(line, 600)}" for line in found], 20, ": goalward plan check lists them")
    rest = [f"no check of their own: {listed(unchecked)}"] if unchecked else []
    rest += _written_down(goal, plan)
    already_read = (goal.repo.root / "goalward.toml", Path(goal.state.source))
    if changed := [path for path in goal.repo.uncommitted() if goal.repo.root / path not in already_read]:
        rest.append(f"the goal will not see your uncommitted changes: {listed(changed, 10)}")
    return lines + [f"  ! {line}" for line in rest]


def _at_the_start(state: State, plan: Plan) -> Iterator[str]:
    results = state.baseline.results if state.baseline else {}
    for criterion in plan.criteria:
        if not criterion.check or not (result := results.get(check_key(criterion.check))):
            continue
        if result.outcome.could_not_run:
            yield f"{criterion.id}: its check cannot run: {result.outcome.reason}"
        elif result.outcome.passed:
            yield f"{criterion.id} passes already: it guards against breakage, and does not show that the goal is met"
        elif result.failing:
            tests = f"{count(len(result.failing), 'test')} of {criterion.id}"
            yield f"already failing, {tests}: {listed(result.failing)}. List under `except` any that may stay so"


def _missing_programs(goal: Goal, plan: Plan) -> Iterator[str]:
    """For the checks that may not run before approval."""
    tried = goal.state.baseline.results if goal.state.baseline else {}
    users: dict[str, list[str]] = {}
    for items in (plan.criteria, plan.tasks):
        for item in items:
            if item.check and check_key(item.check) not in tried and (program := needed_program(item.check.command)):
                users.setdefault(program, []).append(item.id)
    for program, ids in users.items():
        if not shutil.which(program, path=programs_path(goal.repo.root)):
            yield f"{listed(ids)}: the check cannot run here: {program}: command not found"


def _written_down(goal: Goal, plan: Plan) -> Iterator[str]:
    for criterion in plan.criteria:
        if criterion.check and criterion.check.hidden:
            # A settings file may quote or wrap the command in its own way.
            words = max(re.split(r"[\"'\\\n]", criterion.check.command), key=len).strip()
            try:
                found = goal.repo.git("grep", "-lzIF", "-e", words, goal.state.tree, "--")
            except GitError:
                continue
            files = listed([name.partition(":")[2] for name in fields(found)])
            yield f"{criterion.id} is hidden, but agents can read its command in a tracked file: {files}"
