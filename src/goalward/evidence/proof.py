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
from goalward.git.client import Git
from goalward.jobs.secrets import Mask
from goalward.plan.model import Check, Plan
from goalward.plan.paths import matches
from goalward.policy import events as on
from goalward.policy import web_pages
from goalward.policy.checks.state import check_key
from goalward.policy.checks.trust import has_outside_text, is_users
from goalward.policy.examples import results as examples
from goalward.policy.records import Finding, Guarded, Result
from goalward.policy.state import State
from goalward.policy.strength import Grounds, Strength, grounds, strengths
from goalward.policy.tasks.state import Progress
from goalward.policy.verdict import Gap, required_checks, result_of
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.system.disk import store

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
        outcome = result.outcome
        return cls(
            passed=outcome.passed,
            reason=outcome.reason,
            seconds=round(outcome.seconds, 2),
            tests=result.tests,
            failing=result.failing,
            flaky=outcome.flaky,
            artifacts=outcome.artifacts,
        )


class Checked(Struct, frozen=True):
    """A check that the verdict needs."""

    kind: Literal["criterion", "check", "example"]
    id: str
    check: Check
    before: Seen | None = None  # on the goal's base or, for a task's check, on the parent of its commit
    after: Seen | None = None
    is_users: bool = True  # False if a stranger's text may have shaped it


class Disputed(Struct, frozen=True, omit_defaults=True):
    """An objection that a task landed in spite of."""

    objection: str
    reason: str  # the builder's
    upheld_by: str = ""  # the reviewer who agreed with the builder; none if review was off


class Built(Struct, frozen=True, omit_defaults=True):
    """How a task ended."""

    id: str
    state: str
    commit: str | None
    builder: str = ""
    reviewer: str = ""
    notes: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    disputes: tuple[Disputed, ...] = ()
    evidence: Strength = Strength()
    check_retired_by: str = ""
    reason: str = ""  # why it was cancelled


class Review(Struct, frozen=True):
    """A final review."""

    lens: str
    by: str
    tree: str


class Judgement(Struct, frozen=True):
    """What the judge decided."""

    criteria: tuple[str, ...]  # those that have no check
    decision: str
    reason: str
    by: str


class Waiver(Struct, frozen=True):
    """A finding that the user has accepted."""

    finding: Finding
    reason: str


class Struck(Struct, frozen=True):
    """A hidden example that was ruled to be wrong."""

    id: str
    by: str
    reason: str = ""


class Protected(Struct, frozen=True):
    """A protected file that changed, and on whose word."""

    path: str
    change: str
    task: str
    allowed_by: str


class Proof(Struct, frozen=True):
    """A verdict with its evidence. Proofs outlive releases, so a field is never renamed or removed."""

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
    judged: Judgement | None = None
    waivers: tuple[Waiver, ...] = ()
    protected: tuple[Protected, ...] = ()
    struck: tuple[Struck, ...] = ()
    verdict: Grounds = "checked"
    quotes_github: bool = False  # its agents read an issue, or comments or logs of a pull request


def proof_of(goal: Goal, settings: Settings) -> Proof:
    """The goal's proof as it stands, done or not."""
    state = goal.state
    tree, gaps = goal.verdict()
    commit = state.branch.tip
    if tree != state.branch.tree and (branch := goal.repo.resolve(f"refs/heads/{state.branch.name}")):
        commit = branch[0]
    reviews = [Review(lens, call.owner or call.choice.agent, call.tree) for lens, call in state.reviews.by_lens.items()]
    waived = [tracked for tracked in state.reviews.findings.values() if tracked.state == "waived"]
    return Proof(
        format=FORMAT,
        goal=state.name,
        done=not gaps,
        tree=tree,
        commit=commit,
        base=state.branch.base,
        plan=state.current,
        checks=tuple(_checks(goal, tree)),
        setup=settings.setup,
        unmet=tuple(gaps),
        tasks=tuple(_tasks(state)),
        reviews=tuple(reviews),
        judged=_judged(state, tree),
        waivers=tuple(Waiver(tracked.finding, tracked.waiver) for tracked in waived),
        protected=tuple(_protected(goal, settings)),
        struck=tuple(Struck(example.id, strike.by, strike.reason) for example, strike in examples.struck(state)),
        verdict=grounds(state),
        quotes_github=has_outside_text(state),
    )


def _judged(state: State, tree: str) -> Judgement | None:
    judgement = state.reviews.judgement
    if not judgement or judgement.tree != tree:
        return None
    unchecked = tuple(criterion.id for criterion in state.criteria if not criterion.check)
    return Judgement(unchecked, judgement.decision, judgement.reason, judgement.agent)


def _checks(goal: Goal, tree: str) -> Iterator[Checked]:
    state = goal.state
    at_gates = _first_outcomes(goal)
    at_base = state.checks.baseline.results if state.checks.baseline else {}
    for kind, name, check in required_checks(state):
        before = Seen.of(at_base.get(check_key(check))) or at_gates.get(f"{name}'s check, before")
        yield Checked(kind, name, check, before, Seen.of(result_of(state, check, tree)), is_users(state, check))
    for example in examples.binding(state):
        after = Seen.of(examples.result_on(state, example, tree))
        yield Checked("example", example.id, example.check, after=after, is_users=is_users(state, example.check))


def _first_outcomes(goal: Goal) -> dict[str, Seen]:
    """By label, the first outcome of each run of a check in the journal."""
    labels: dict[str, str] = {}  # by job
    outcomes: dict[str, Seen] = {}
    for *_, event in goal.journal.read():
        if isinstance(event, on.CheckStarted):
            labels[event.job] = event.label
        elif isinstance(event, on.CheckEnded) and event.evidence:
            outcomes.setdefault(labels.pop(event.job, ""), Seen(event.passed, seconds=round(event.seconds, 2)))
    return outcomes


def _tasks(state: State) -> Iterator[Built]:
    evidence = strengths(state)
    unseen = {each.task: (f"no browser proof: {each.reason}",) for each in web_pages.in_work(state)}
    for task, progress in state.tasks.items():
        if state.is_merge(task):
            continue
        yield Built(
            id=task,
            state=progress.phase,
            commit=progress.commit,
            builder=progress.agent,
            reviewer=progress.reviewer,
            notes=progress.remarks.notes + unseen.get(task, ()),
            flaky=progress.remarks.flaky,
            disputes=tuple(_disputes(progress)),
            evidence=evidence.get(task, Strength()),
            check_retired_by=progress.retired_by,
            reason=progress.reason,
        )


def _disputes(progress: Progress) -> Iterator[Disputed]:
    for dispute in progress.disputes:
        is_heard = dispute.objection.id in progress.disputes_heard
        yield Disputed(dispute.objection.summary, dispute.reason, progress.reviewer if is_heard else "")


def _protected(goal: Goal, settings: Settings) -> Iterator[Protected]:
    state = goal.state
    for task, progress in state.tasks.items():
        if not progress.work or not progress.commit:
            continue
        for file in progress.work.guarded:
            yield Protected(file.path, file.change, task, _allowed_by(state, task, file))
    if state.branch.amended_from:
        for file in asyncio.run(_changed_from_outside(goal, settings)):
            yield Protected(file.path, file.change, "", "whoever moved the branch outside goalward")


def _allowed_by(state: State, task: str, file: Guarded) -> str:
    progress = state.tasks[task]
    if file.kind == "test" and file.change == "added":
        return "nobody: it is new"
    if matches(file.path, state.specs[task].rewrites):
        return "`rewrites` in the approved plan"
    if progress.ruled:
        return f"a ruling by the reviewer {progress.reviewer}"
    return "the checks, which are as strict as before"


async def _changed_from_outside(goal: Goal, settings: Settings) -> list[Guarded]:
    """The protected files that commits other than our own have changed."""
    state = goal.state
    commands = [check.command for *_, check in required_checks(state)]
    ours = {progress.commit for progress in state.tasks.values() if progress.work}
    commits = goal.repo.git(
        "rev-list", "--reverse", "--first-parent", f"{state.branch.base}..{state.branch.tip}"
    ).split()
    found: dict[str, Guarded] = {}
    with closing(Git(goal.repo)) as git:
        for commit in commits:
            if commit in ours:
                continue
            parent = goal.repo.resolve(f"{commit}^")
            if not parent:
                continue
            changes = await git.changes(parent[1], await git.tree_of(commit))
            guarded, _ = await guard(git, changes, commands=commands, protect=settings.protect)
            found |= {file.path: file for file in guarded}
    return list(found.values())


def write_proof(goal: Goal, settings: Settings, mask: Mask) -> Path:
    """Write the proof beside the journal, where no job can read the hidden checks in it."""
    text = json.dumps(msgspec.to_builtins(proof_of(goal, settings)), ensure_ascii=False)
    file = goal.folder / "proof.json"
    store(file, msgspec.json.format(mask.data(text.encode(errors="replace"))) + b"\n")
    return file


def read_proof(path: Path) -> Proof:
    """Read a proof that anybody may have written."""
    fix = "Write a new one where the goal ran: goalward done --proof NEW_FILE"
    try:
        proof = _parse(path)
    except OSError as error:
        raise UserError(f"Cannot read the proof {path}: {error.strerror}.", fix) from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is not a proof: {error}.", fix) from None
    if stray := _disagreement(proof):
        raise UserError(f"{path} has been edited: its plan and its list of checks disagree about {stray}.", fix)
    return proof


def _parse(path: Path) -> Proof:
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError("it is over the limit of 50 MB")
    fields = json.loads(data)
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UserError(f"{path} was written by a newer goalward.", "Upgrade: `goalward update` names the command.")
    return msgspec.convert(fields, Proof)


def _disagreement(proof: Proof) -> str:
    """The first criterion or task whose check is not listed as the plan has it."""
    planned = _planned_checks(proof.plan)
    listed: dict[tuple[str, str], Check] = {(one.kind, one.id): one.check for one in proof.checks}
    excused = {("check", task.id) for task in proof.tasks if task.state != "landed" or task.check_retired_by}
    due = []
    if proof.done:
        due = [key for key in planned if key not in excused]
    planned |= {("example", example.id): example.check for example in proof.plan.examples}
    for kind, name in (*due, *listed):
        if _demands(planned.get((kind, name))) != _demands(listed.get((kind, name))):
            return name
    return ""


def _planned_checks(plan: Plan) -> dict[tuple[str, str], Check]:
    of_criteria = {("criterion", criterion.id): criterion.check for criterion in plan.criteria if criterion.check}
    of_tasks = {("check", task.id): task.check for task in plan.tasks if task.check}
    return of_criteria | of_tasks


def _demands(check: Check | None) -> tuple[str, str] | None:
    if not check:
        return None
    return check.command, check.expect
