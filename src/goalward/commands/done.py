"""`goalward done`, and what `merge` and `pr` share with it: gathering the evidence that is missing, with no agent."""

import shutil
from pathlib import Path

from goalward.commands.coordinator import drive, gather_evidence
from goalward.errors import UserError
from goalward.evidence.proof import write_proof
from goalward.policy.verdict import SETTINGS, Gap
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings

CLOSED_BY_CHECKS = ("criterion", "check", "example", "evidence")  # the kinds of gap that running checks may close


def gather_missing_evidence(goal: Goal, settings: Settings) -> None:
    """Run the checks, if nothing else keeps the goal from being done. The caller holds the goal's lock."""
    _, gaps = goal.verdict()
    if gaps and all(gap.kind in CLOSED_BY_CHECKS for gap in gaps):
        drive(goal, settings, gather_evidence)


def catch_up_with_settings(goal: Goal, settings: Settings) -> Settings:
    """Run the checks again if only a change of settings during a run keeps it from done. Returns those that apply."""
    _, gaps = goal.verdict()
    if not gaps or gaps[0].id != SETTINGS or goal.state.run.stopped:
        return settings
    try:
        current = load_settings(goal.repo.root)
    except UserError:  # the verdict says what is wrong with them
        return settings
    drive(goal, current, gather_evidence)
    return current


def require_done(goal: Goal) -> str:
    """The last commit of the goal's branch, provided that the goal is done."""
    branch = goal.repo.resolve(f"refs/heads/{goal.state.branch.name}")
    tree, gaps = goal.verdict()
    if gaps:
        cause = f"The goal {goal.name} is not done.\n  {gaps[0].id}: {gaps[0].reason}"
        raise UserError(cause, f"Next: {goal.standing(running=False).next}", status=1)
    if branch and branch[1] == tree:
        return branch[0]
    return goal.state.branch.tip


def write_verdict(goal: Goal, settings: Settings, copy_to: Path | None) -> tuple[str, list[Gap], Path]:
    """Run what evidence is missing, and write the proof. Returns the tree, the gaps and the proof's file."""
    _, gaps = goal.verdict()
    if gaps and gaps[0].kind != "plan":
        with goal.locked(patience=0.1) as held:  # a run that holds it gathers the evidence itself
            if held:
                drive(goal, settings, gather_evidence)
    tree, gaps = goal.verdict()
    written = write_proof(goal, settings, goal.mask)
    if copy_to and not gaps:  # any other proof would only be refused
        written = Path(shutil.copy(written, copy_to)).absolute()
    return tree, gaps, written
