"""Trying the user's pre-commit hook before any agent is paid: one that fails already would refuse every attempt."""

import textwrap
from functools import partial

from goalward.commands.coordinator import configure, drive
from goalward.commands.scratch_goal import scratch_goal
from goalward.commands.workspaces import HOOK_TRIAL
from goalward.engine.commit_hooks import through_hooks
from goalward.engine.context import Run
from goalward.engine.hook_runs import MEND_THE_FILES, HookAnswer, Offer
from goalward.errors import UserError
from goalward.git.commit_hooks import installed
from goalward.plan.model import Plan
from goalward.policy import events as on
from goalward.policy.records import Flags
from goalward.store.goals import Goal
from goalward.store.settings import Settings


def require_passing_hook(goal: Goal, settings: Settings, flags: Flags) -> None:
    """Refuse a goal on which no agent has worked yet, if the hook fails on the commit that it starts from."""
    repo = goal.repo
    hook = installed(repo).get("pre-commit")
    if not hook or goal.state.calls.count:
        return
    commit, tree = repo.resolve(goal.state.branch.tip or "HEAD") or repo.start_commit()
    with scratch_goal(repo, HOOK_TRIAL + goal.name) as scratch:
        scratch.record(on.Opened(scratch.name, Plan("Try the pre-commit hook"), commit, tree))
        configure(scratch, settings, flags)
        answer = drive(scratch, settings, partial(_try_hook, commit=commit, tree=tree))
    if answer.failure:
        raise UserError(f"The trial of {hook} was interrupted.", "Run the command again.", status=1)
    if not answer.refusal:
        return
    said = textwrap.indent(answer.refusal.detail.removesuffix(MEND_THE_FILES).strip(), "    ")
    cause = f"Your pre-commit hook fails already, on a clean copy of commit {commit[:12]}, so it would refuse all work."
    fix = (
        "Mend that and commit it, or skip the failing stage (as in SKIP=mypy goalward run). "
        "If the hook needs ignored files, name them under `copy` or make them in `setup`."
    )
    if goal.state.name:
        fix += f" To start from a new commit, first run: goalward clear -g {goal.name}"
    raise UserError(f"{cause} No agent was called.\n  {hook} says:\n{said}", fix)


async def _try_hook(run: Run, commit: str, tree: str) -> HookAnswer:
    """Offer it an empty commit. Some hooks fail only because nothing is staged, so they get the last change too."""
    answer = await through_hooks(run, Offer("hook-trial", "trial", commit, tree), tree)
    parent = run.goal.repo.resolve(f"{commit}^")
    if answer.refusal and parent:
        again = await through_hooks(run, Offer("hook-trial", "trial", parent[0], tree), tree)
        if again.accepted:
            return again
    return answer
