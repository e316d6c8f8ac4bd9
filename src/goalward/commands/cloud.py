"""Handing a goal to a fresh clone, and taking it up there.

The hand-over is one commit on top of the goal's branch, on a branch of its own. So the plan and the hooks stay out of
the goal's work, and the goal's branch is free to move while the clone has the other checked out.
"""

import asyncio
import os
import re
from contextlib import closing

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from goalward.commands.coordinator import configure, coordinator_of
from goalward.commands.goal_input import require_valid
from goalward.errors import UserError
from goalward.git.client import Git
from goalward.git.repo import Repo
from goalward.hosts.files import own_files
from goalward.hosts.installing import Install
from goalward.hosts.kinds import HOSTS, Host
from goalward.plan.joining import fresh_id
from goalward.plan.markdown import parse, render
from goalward.plan.model import Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy.checks.trust import commands_of, has_outside_text, is_users
from goalward.policy.records import Issue
from goalward.policy.redaction import hidden_check
from goalward.policy.state import State
from goalward.policy.verdict import plan_needs_judge, required_checks
from goalward.store.goal_folders import CLOUD_PLAN
from goalward.store.goals import Goal
from goalward.store.masking import mask_for
from goalward.store.settings_file import load_settings

TRAILERS = re.compile(r"^Goalward-Cloud: (\w[\w.-]*)\nGoalward-Base: ([0-9a-f]+)\nGoalward-Judge: (yes|no)$", re.M)
ORIGINS = ".goalward/cloud/origins.json"


class Origins(Struct, frozen=True, omit_defaults=True):
    """What a plan's file does not say: whose words have shaped the goal, and which checks are still the user's own."""

    issues: tuple[Issue, ...] = ()
    quotes_pull_request: bool = False
    users_commands: tuple[str, ...] = ()


def hand_over(goal: Goal) -> str:
    """Make or update the branch to push, and return its name."""
    repo = goal.repo
    branch = f"goalward-cloud/{goal.name}"
    if not goal.state.plan or goal.state.planning.draft or goal.plan_edited():
        raise UserError("Only an approved plan can be handed over.", "Approve it first: goalward plan approve")
    if goal.state.planning.revision:
        raise UserError(
            "The change that you asked for is not planned yet.",
            "Have it planned with `goalward run`, or withdraw it with `goalward revise --cancel`.",
        )
    checkout = repo.checked_out(branch)
    if checkout:
        raise UserError(f"{branch} is checked out in {checkout}.", "Switch to another branch there.")
    shared = _plan_to_share(goal.state)
    plan = render(shared)
    if mask_for(repo.root, load_settings(repo.root)).text(plan) != plan:
        raise UserError("The plan holds a secret, which would be pushed with it.", f"Take it out of {goal.plan_file}.")
    files = {CLOUD_PLAN: plan, ORIGINS: msgspec.json.encode(_origins(goal.state, shared)).decode()}
    with closing(Git(repo)) as git:
        asyncio.run(_commit_hand_over(goal, git, f"refs/heads/{branch}", files))
    return branch


def _origins(state: State, shared: Plan) -> Origins:
    if not has_outside_text(state):
        return Origins()
    users = commands_of(entry for entry in shared.entries if entry.check and is_users(state, entry.check))
    return Origins(state.issues, state.planning.quotes_pull_request, tuple(sorted(users)))


def _plan_to_share(state: State) -> Plan:
    """The plan without its hidden checks, and with what only the journal knows: answers, and tasks dropped."""
    criteria = [criterion for criterion in state.criteria if not hidden_check(criterion)]
    shared = {criterion.id for criterion in criteria}
    dropped = {task for task, progress in state.tasks.items() if progress.phase == "cancelled"}
    tasks = [_task_to_share(state, task, shared, dropped) for task in state.current.tasks if task.id not in dropped]
    criteria += _checks_of_replaced(state, dropped)
    return replace(state.current, criteria=tuple(criteria), tasks=tuple(tasks), examples=())


def _checks_of_replaced(state: State, dropped: set[str]) -> list[Criterion]:
    """A criterion for the check of each task that was replaced, since that check still has to pass."""
    criteria = []
    taken = [*state.tasks, *(criterion.id for criterion in state.criteria)]
    for kind, task, check in required_checks(state):
        if kind == "check" and task in dropped:
            name = fresh_id("AC-1", taken)
            taken.append(name)
            criteria.append(Criterion(name, state.specs[task].title, check=check, final=True))
    return criteria


def _task_to_share(state: State, task: Task, shared_criteria: set[str], dropped: set[str]) -> Task:
    progress = state.tasks[task.id]
    return replace(
        task,
        body="\n\n".join(filter(None, (task.body, *progress.directions))),
        check=None if progress.retired_by else task.check,
        after=tuple(need for need in state.index.tasks[task.id].after if need not in dropped),
        covers=tuple(name for name in task.covers if name in shared_criteria),
    )


async def _commit_hand_over(goal: Goal, git: Git, ref: str, files: dict[str, str]) -> None:
    repo = goal.repo
    tip, tree = repo.resolve(f"refs/heads/{goal.state.branch.name}") or (goal.state.branch.tip, goal.state.branch.tree)
    for host in _hosts_in_use(repo):
        files |= await _project_files(host, git, tree)
    tree = await git.edit(tree, {path: text.encode() for path, text in files.items()})
    earlier, earlier_tree = repo.resolve(ref) or ("", "")
    parents = [tip]
    if earlier:
        if not TRAILERS.search(await git.message(earlier)):
            raise UserError(f"{ref} holds commits that goalward did not make.", "Rename that branch, then try again.")
        if earlier_tree == tree and repo.git("rev-parse", f"{ref}^") == tip:
            return
        parents.append(earlier)  # so that pushing it again needs no force
    commit = await git.commit(tree, parents, _message(goal), final=True)
    await git.update_ref(ref, commit, earlier)


def _hosts_in_use(repo: Repo) -> list[Host]:
    """The hosts that goalward is installed in, or else all of them."""
    installed = [host for host in HOSTS.values() if Install(host).exists() or Install(host, repo.root).exists()]
    return installed or list(HOSTS.values())


async def _project_files(host: Host, git: Git, tree: str) -> dict[str, str]:
    """What `install --project` would write into this tree."""
    files = {f"{host.folder}/{path}": text for path, text in own_files(host).items()}
    if host.hook_file:
        path = f"{host.folder}/{host.hook_file}"
        theirs = await git.read(tree, path) or b""
        files[path] = Install(host, git.repo.root).with_hooks(theirs.decode(errors="replace")) or ""
    return files


def _message(goal: Goal) -> str:
    judged = "yes" if plan_needs_judge(goal.state) else "no"
    return (
        f"Hand the goal {goal.name} to another clone\n\n"
        "Go on there with: goalward cloud --continue\n\n"
        f"Goalward-Cloud: {goal.name}\n"
        f"Goalward-Base: {goal.state.branch.base}\n"
        f"Goalward-Judge: {judged}"
    )


def take_up(repo: Repo) -> Goal:
    """Open the goal that was handed to this clone. Its plan came from elsewhere, so it waits for approval again."""
    commit, trailers = _find_hand_over(repo)
    name, base, judged = trailers.groups()
    start = repo.resolve(base)
    tip = repo.resolve(f"{commit}^")
    if not start or not tip:
        raise UserError("This clone lacks the goal's history.", "Fetch it: git fetch --unshallow")
    plan = require_valid(parse(repo.git("show", f"{commit}:{CLOUD_PLAN}")), repo.root / CLOUD_PLAN).plan
    origins = _read_origins(repo, commit)
    goal = Goal.open(repo, name)
    with coordinator_of(goal):
        if not goal.state.name:
            _make_branch(repo, name, tip[0])
            repo.git("update-ref", goal.ref("base"), start[0])
            checkout = os.path.relpath(repo.root, repo.git_dir)
            outline = Plan(plan.title, plan.body)
            opened = on.Opened(name, outline, *start, checkout, imported=judged == "yes", judged_unless_shown=True)
            goal.record(replace(opened, **asdict(origins)), on.Drafted(plan))
            goal.save_plan(overwrite=True)
            configure(goal, load_settings(repo.root))
    return goal


def _read_origins(repo: Repo, commit: str) -> Origins:
    if not repo.git("ls-tree", commit, "--", ORIGINS):  # as from an earlier release
        return Origins()
    try:
        return msgspec.json.decode(repo.git("show", f"{commit}:{ORIGINS}"), type=Origins)
    except msgspec.DecodeError as error:
        raise UserError(f"{ORIGINS} cannot be read: {error}.", "Hand the goal over again.") from None


def _find_hand_over(repo: Repo) -> tuple[str, re.Match[str]]:
    """The latest commit in HEAD's history that hands a goal over, and its trailers."""
    if repo.resolve("HEAD"):
        found = repo.git("log", "-1", "--grep=^Goalward-Cloud: ", "--format=%H%n%B")
        trailers = TRAILERS.search(found)
        if trailers:
            return found.split()[0], trailers
    raise UserError(
        "No goal was handed over on this branch.", "Switch to the branch goalward-cloud/NAME that was pushed."
    )


def _make_branch(repo: Repo, name: str, tip: str) -> None:
    """Make the goal's branch at the tip that was handed over or, if an earlier clone pushed more work, at that."""
    ref = f"refs/heads/goalward/{name}"
    if repo.resolve(ref):
        return
    pushed = repo.git("for-each-ref", "--contains", tip, "--format=%(objectname)", f"refs/remotes/*/goalward/{name}")
    repo.git("update-ref", ref, next(iter(pushed.split()), tip))
