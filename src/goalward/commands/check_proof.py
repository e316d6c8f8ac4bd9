"""`goalward done --proof FILE`: running a proof's checks again, in any clone, with no agent and no journal.

Nothing that the proof says is believed, except which commands to run, and whether to withhold credentials.
"""

import asyncio
import os
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.commands.coordinator import configure, drive
from goalward.commands.scratch_goal import scratch_goal
from goalward.engine.context import Run
from goalward.evidence.proof import Proof
from goalward.git.client import Git
from goalward.git.repo import Repo
from goalward.plan.model import Check, Criterion, Plan
from goalward.policy import events as on
from goalward.policy.checks.evidence import CheckRun, Evidence, for_each
from goalward.policy.records import Outcome
from goalward.policy.verdict import Gap
from goalward.store import goal_folders
from goalward.store.settings import Settings


class Confirmation(Struct, frozen=True):
    """The verdict on a proof, with the outcomes of its checks if they were run."""

    tree: str
    unmet: list[Gap]
    outcomes: dict[Check, Outcome] = {}


def check_proof(repo: Repo, settings: Settings, proof: Proof, file: Path) -> Confirmation:
    """Whether the committed tree is the proof's, and passes every check now."""
    commit, tree = _subject(repo, proof)
    if not proof.done or proof.unmet:
        return Confirmation(tree, [_gap("the goal was not done when the proof was written"), *proof.unmet])
    if not proof.checks:
        return Confirmation(tree, [_gap("it has no check, so nothing shows that the goal is met")])
    if not _has_the_proofs_tree(repo, tree, proof, file):
        reason = f"it is about tree {proof.tree[:12]}, and HEAD has a different tree"
        advice = f"check out commit {proof.commit[:12]}, or delete the file to write a new proof"
        return Confirmation(tree, [_gap(f"{reason}; {advice}")])

    if settings.setup is None:
        settings = replace(settings, setup=proof.setup)
    with scratch_goal(repo, "done") as goal:
        goal.record(_opening(proof))
        configure(goal, settings)
        outcomes = drive(goal, settings, partial(_run_checks, proof=proof, commit=commit))
    failed = [one for one in proof.checks if not outcomes[one.check].passed]
    gaps = [Gap(one.kind, one.id, outcomes[one.check].reason) for one in failed]
    return Confirmation(proof.tree, gaps, outcomes)


def _opening(proof: Proof) -> on.Opened:
    """The start of a stand-in goal whose jobs get no more credentials than those of the real one got."""
    given = (one for one in proof.checks if one.kind == "criterion" and one.is_users)
    outline = Plan(proof.plan.title, criteria=tuple(Criterion(one.id, one.id, check=one.check) for one in given))
    return on.Opened(proof.goal, outline, proof.base, proof.tree, quotes_pull_request=proof.quotes_github)


def _gap(reason: str) -> Gap:
    return Gap("evidence", "proof", reason)


def _subject(repo: Repo, proof: Proof) -> tuple[str, str]:
    """The commit and the tree to check: HEAD's or, where the goal itself ran, those of the goal's branch."""
    if proof.goal in goal_folders.names(repo):
        branch = repo.resolve(f"refs/heads/goalward/{proof.goal}")
        if branch and branch[1] == proof.tree:
            return branch
    return repo.resolve("HEAD") or ("", "")


def _has_the_proofs_tree(repo: Repo, tree: str, proof: Proof, file: Path) -> bool:
    return tree == proof.tree or bool(tree and _without_file(repo, tree, file) == proof.tree)


def _without_file(repo: Repo, tree: str, file: Path) -> str:
    """No proof can name a tree that holds it, so one that was committed is left out of the comparison."""

    async def edit(git: Git) -> str:
        path = os.path.relpath(file.resolve(), repo.root)
        if not file.resolve().is_relative_to(repo.root) or await git.read(tree, path) is None:
            return tree
        return await git.edit(tree, {path: None})

    with closing(Git(repo)) as git:
        return asyncio.run(edit(git))


async def _run_checks(run: Run, proof: Proof, commit: str) -> dict[Check, Outcome]:
    runs = {one.check: CheckRun(one.check, commit, proof.tree, one.id) for one in proof.checks}

    def outcomes(evidence: Evidence) -> list[Outcome]:
        return for_each(runs.values(), partial(evidence.settled, before=None, must_pass=True))

    return dict(zip(runs, await run.checks.decide(outcomes), strict=True))
