"""The proof: everything that a verdict rests on, in one JSON file. docs/finishing.md describes its fields."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from goalward.errors import UserError
from goalward.evidence.protected import guard
from goalward.plan.model import Check, Plan
from goalward.plan.paths import matches
from goalward.policy import events as on
from goalward.policy.records import Finding, Guarded, Result
from goalward.policy.state import State, check_key
from goalward.policy.verdict import Gap, required_checks, result_of
from goalward.system.disk import store
from goalward.system.git import Git
from goalward.system.goals import Goal
from goalward.system.secrets import Mask
from goalward.system.settings import Settings

FORMAT = 1
MOST_BYTES = 50_000_000
ObjectId = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]


class Seen(Struct, frozen=True, omit_defaults=True):
    """What a check showed."""

    passed: bool
    reason: str = ""
    seconds: float = 0
    tests: int = 0
    failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    artifacts: dict[str, str] = {}  # file name: SHA-256

    @classmethod
    def of(cls, result: Result | None) -> "Seen | None":
        if not result:
            return None
        ran = result.outcome
        return cls(
            ran.passed, ran.reason, round(ran.seconds, 2), result.tests, result.failing, ran.flaky, ran.artifacts
        )


class Checked(Struct, frozen=True):
    kind: Literal["criterion", "check"]
    id: str
    check: Check
    before: Seen | None = None  # on the goal's base or, for a task's check, on the parent of its commit
    after: Seen | None = None


class Built(Struct, frozen=True, omit_defaults=True):
    id: str
    state: str
    commit: str | None
    builder: str = ""
    reviewer: str = ""
    notes: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    check_retired_by: str = ""
    reason: str = ""  # why it was cancelled


class Review(Struct, frozen=True):
    lens: str
    by: str
    tree: str


class Judged(Struct, frozen=True):
    criteria: tuple[str, ...]  # those that have no check
    decision: str
    reason: str
    by: str


class Waiver(Struct, frozen=True):
    finding: Finding
    reason: str


class Protected(Struct, frozen=True):
    path: str
    change: str
    task: str
    allowed_by: str


class Proof(Struct, frozen=True):
    format: int
    goal: str
    done: bool
    tree: ObjectId
    commit: ObjectId
    base: ObjectId
    plan: Plan
    checks: tuple[Checked, ...]
    setup: str | None = None
    unmet: tuple[Gap, ...] = ()
    tasks: tuple[Built, ...] = ()
    reviews: tuple[Review, ...] = ()
    judged: Judged | None = None
    waivers: tuple[Waiver, ...] = ()
    protected: tuple[Protected, ...] = ()


def proof_of(goal: Goal, settings: Settings) -> Proof:
    state, (tree, gaps) = goal.state, goal.verdict()
    branch = goal.repo.resolve(f"refs/heads/{state.branch}") if tree != state.tree else None
    judged = None
    if (said := state.judgement) and said.tree == tree:
        judged = Judged(tuple(c.id for c in state.criteria if not c.check), said.decision, said.reason, said.agent)
    return Proof(
        FORMAT,
        state.name,
        not gaps,
        tree,
        branch[0] if branch else state.tip,
        state.base,
        state.current,
        tuple(_checks(goal, tree)),
        settings.setup,
        tuple(gaps),
        tuple(_tasks(state)),
        tuple(Review(lens, call.owner or call.choice.agent, call.tree) for lens, call in state.reviews.items()),
        judged,
        tuple(Waiver(one.finding, one.waiver) for one in state.findings.values() if one.state == "waived"),
        tuple(_protected(goal, settings)),
    )


def _checks(goal: Goal, tree: str) -> Iterator[Checked]:
    state, labels, at_gates = goal.state, {}, dict[str, Seen]()
    for *_, event in goal.journal.read():
        if isinstance(event, on.CheckStarted):
            labels[event.job] = event.label
        elif isinstance(event, on.CheckEnded) and event.evidence:
            at_gates.setdefault(labels.pop(event.job, ""), Seen(event.passed, seconds=round(event.seconds, 2)))
    at_base = state.baseline.results if state.baseline else {}
    for kind, name, check in required_checks(state):
        before = Seen.of(at_base.get(check_key(check))) or at_gates.get(f"{name}'s check, before")
        yield Checked(kind, name, check, before, Seen.of(result_of(state, check, tree)))


def _tasks(state: State) -> Iterator[Built]:
    for task, p in state.tasks.items():
        yield Built(
            task, p.phase, p.commit, p.agent, p.reviewer, p.remarks.notes, p.remarks.flaky, p.retired_by, p.reason
        )


def _protected(goal: Goal, settings: Settings) -> Iterator[Protected]:
    state = goal.state
    for task, progress in state.tasks.items():
        for file in progress.work.guarded if progress.work and progress.commit else ():
            if matches(file.path, state.specs[task].rewrites):
                word = "`rewrites` in the approved plan"
            elif progress.ruled:
                word = f"a ruling by the reviewer {progress.reviewer}"
            else:
                word = "the checks, which demand no less after it"
            yield Protected(file.path, file.change, task, "nobody: it is new" if _is_new_test(file) else word)
    for file in asyncio.run(_amended(goal, settings)) if state.amended_from else ():
        yield Protected(file.path, file.change, "", "whoever moved the branch outside goalward")


def _is_new_test(file: Guarded) -> bool:
    return (file.kind, file.change) == ("test", "added")


async def _amended(goal: Goal, settings: Settings) -> list[Guarded]:
    """The protected files that commits other than our own have changed."""
    state, found = goal.state, dict[str, Guarded]()
    commands = [check.command for *_, check in required_checks(state)]
    ours = {progress.commit for progress in state.tasks.values() if progress.work}
    with closing(Git(goal.repo, goal.folder / "scratch")) as git:
        for commit in goal.repo.git("rev-list", "--reverse", "--first-parent", f"{state.base}..{state.tip}").split():
            if commit not in ours and (parent := goal.repo.resolve(f"{commit}^")):
                old, new = parent[1], await git.tree_of(commit)
                changes = await git.changes(old, new)
                guarded, _ = await guard(git, changes, commands=commands, protect=settings.protect)
                found |= {file.path: file for file in guarded}
    return list(found.values())


def write_proof(goal: Goal, settings: Settings, mask: Mask) -> Path:
    """Beside the journal, where no job can read the hidden checks in it."""
    text = json.dumps(msgspec.to_builtins(proof_of(goal, settings)), ensure_ascii=False)
    file = goal.folder / "proof.json"
    store(file, msgspec.json.format(mask.data(text.encode(errors="replace"))) + b"\n")
    return file


def read_proof(path: Path) -> Proof:
    fix = "Write a new one where the goal ran: goalward done --proof NEW_FILE"
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise ValueError("it is over the limit of 50 MB")
        fields = json.loads(data)
        if isinstance(fields, dict) and isinstance(version := fields.get("format"), int) and version > FORMAT:
            raise UserError(f"{path} was written by a newer goalward.", "Upgrade: `goalward update` names the command.")
        proof = msgspec.convert(fields, Proof)
    except OSError as error:
        raise UserError(f"Cannot read the proof {path}: {error.strerror}.", fix) from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is not a proof: {error}.", fix) from None
    if stray := _disagreement(proof):
        raise UserError(f"{path} has been edited: its plan and its list of checks disagree about {stray}.", fix)
    return proof


def _disagreement(proof: Proof) -> str:
    def demands(check: Check) -> tuple[str, str]:
        return check.command, check.expect

    excused = {task.id for task in proof.tasks if task.state != "landed" or task.check_retired_by}
    planned = {("criterion", one.id): demands(one.check) for one in proof.plan.criteria if one.check}
    planned |= {("check", one.id): demands(one.check) for one in proof.plan.tasks if one.check}
    listed: dict[tuple[str, str], tuple[str, str]] = {(one.kind, one.id): demands(one.check) for one in proof.checks}
    due = [key for key in planned if key[0] == "criterion" or key[1] not in excused] if proof.done else []
    return next((key[1] for key in (*due, *listed) if planned.get(key) != listed.get(key)), "")
