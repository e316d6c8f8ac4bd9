"""Running a proof again: in any clone, with no agent and no journal, and on no word of the proof's but its commands."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.commands.coordinator import configure, drive
from goalward.engine.checks import Target
from goalward.engine.comparing import together
from goalward.engine.context import Run
from goalward.evidence.proof import Proof
from goalward.plan.model import Check, Criterion, Plan
from goalward.policy import events as on
from goalward.policy.records import Outcome
from goalward.policy.verdict import Gap
from goalward.system import goals
from goalward.system.disk import remove
from goalward.system.pool import remove_all
from goalward.system.repo import Repo
from goalward.system.settings import Settings

SCRATCH = ".proof"


class Confirmation(Struct, frozen=True):
    tree: str
    unmet: list[Gap]
    outcomes: dict[Check, Outcome] = {}


def confirm(repo: Repo, settings: Settings, proof: Proof, file: Path) -> Confirmation:
    commit, tree = _subject(repo, proof)
    if not proof.done or proof.unmet:
        return Confirmation(tree, [Gap("evidence", "proof", "the goal was not done when it was written"), *proof.unmet])
    if not proof.checks:
        return Confirmation(tree, [Gap("evidence", "proof", "it has no check, so nothing shows that the goal is met")])
    inside = os.path.relpath(file.resolve(), repo.root)
    labels = {one.check: one.id for one in proof.checks}

    async def run_again(run: Run) -> Confirmation:
        # No proof can name a tree that holds it, so one that was committed is left out of the comparison.
        is_committed = tree != proof.tree and commit and await run.git.read(tree, inside) is not None
        if (await run.git.edit(tree, {inside: None}) if is_committed else tree) != proof.tree:
            reason = f"it is of tree {proof.tree[:12]}, and HEAD has a different tree"
            reason += f"; check out commit {proof.commit[:12]}, or delete the file to write a new proof"
            return Confirmation(tree, [Gap("evidence", "proof", reason)])
        outcomes = await outcomes_on(run, labels, commit, proof.tree)
        failed = (one for one in proof.checks if not outcomes[one.check].passed)
        return Confirmation(proof.tree, [Gap(c.kind, c.id, outcomes[c.check].reason) for c in failed], outcomes)

    settings = replace(settings, setup=proof.setup if settings.setup is None else settings.setup)
    criteria = tuple(Criterion(one.id, one.id, check=one.check) for one in proof.checks if one.kind == "criterion")
    with _scratch_goal(repo) as goal:
        goal.record(on.Opened(proof.goal, Plan(proof.plan.title, criteria=criteria), proof.base, proof.tree))
        configure(goal, settings)
        return drive(goal, settings, run_again)


async def outcomes_on(run: Run, labels: Mapping[Check, str], commit: str, tree: str) -> dict[Check, Outcome]:
    """Each of these checks has to pass on the tree. One that failed beside others has been run again alone."""
    targets = (Target(check, commit, tree, label) for check, label in labels.items())
    outcomes = await together(run.checks.settled(target, None, must_pass=True) for target in targets)
    return dict(zip(labels, outcomes, strict=True))


def _subject(repo: Repo, proof: Proof) -> tuple[str, str]:
    """HEAD or, where the goal itself ran and the user stays on their own branch, the goal's branch."""
    head = repo.resolve("HEAD") or ("", "")
    branch = repo.resolve(f"refs/heads/goalward/{proof.goal}") if proof.goal in goals.names(repo) else None
    return branch if branch and branch[1] == proof.tree else head


@contextmanager
def _scratch_goal(repo: Repo) -> Iterator[goals.Goal]:
    def forget() -> None:
        remove_all(goals.pool_folder(repo, SCRATCH))
        remove(str(goals.home(repo) / SCRATCH))

    goals.home(repo).mkdir(0o700, exist_ok=True)
    with (goals.home(repo) / f"{SCRATCH}.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        forget()  # what a killed command left holds outcomes, which would be believed
        try:
            goal = goals.Goal(repo, SCRATCH)
            with closing(goal.journal):
                yield goal
        finally:
            forget()
