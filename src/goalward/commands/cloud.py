"""Handing a goal to a fresh clone, and taking it up there.

The hand-over is one commit on top of the goal's branch, on a branch of its own. So the plan and the hooks stay out of
the goal's work, and the goal's branch is free to move while the clone has the other checked out.
"""

import asyncio
import os
import re
from contextlib import closing

from msgspec.structs import replace

from goalward.commands.coordinator import configure, coordinator_of
from goalward.commands.goal_input import require_valid
from goalward.errors import UserError
from goalward.hosts.files import own_files
from goalward.hosts.installing import Install
from goalward.hosts.kinds import HOSTS
from goalward.plan.joining import fresh_id
from goalward.plan.markdown import parse, render
from goalward.plan.model import Criterion, Plan
from goalward.policy import events as on
from goalward.policy.state import State
from goalward.policy.verdict import needs_judge, required_checks
from goalward.system.access import mask_for
from goalward.system.git import Git
from goalward.system.goals import CLOUD_PLAN, Goal
from goalward.system.repo import Repo
from goalward.system.settings import load_settings

TRAILERS = re.compile(r"^Goalward-Cloud: (\w[\w.-]*)\nGoalward-Base: ([0-9a-f]+)\nGoalward-Judge: (yes|no)$", re.M)


def hand_over(goal: Goal) -> str:
    """Make or update the branch to push, and return its name."""
    repo, state, branch = goal.repo, goal.state, f"goalward-cloud/{goal.name}"
    if not state.plan or state.draft or goal.plan_edited():
        raise UserError("Only an approved plan can be handed over.", "goalward plan approve")
    if place := repo.checked_out(branch):
        raise UserError(f"{branch} is checked out in {place}.", "Switch to another branch there.")
    text = render(_to_share(state))
    if mask_for(repo.root, load_settings(repo.root)).text(text) != text:
        raise UserError("The plan holds a secret, which would be pushed with it.", f"Take it out of {goal.plan_file}.")
    with closing(Git(repo, goal.folder / "scratch")) as git:
        asyncio.run(_commit(goal, git, f"refs/heads/{branch}", text))
    return branch


def _to_share(state: State) -> Plan:
    """The plan without its hidden criteria, and with what only the journal knows: answers, and tasks dropped."""
    criteria = [criterion for criterion in state.criteria if not (criterion.check and criterion.check.hidden)]
    shared = {criterion.id for criterion in criteria}
    dropped = {task for task, progress in state.tasks.items() if progress.phase == "cancelled"}
    for kind, task, check in required_checks(state):
        if kind == "check" and task in dropped:  # a replaced task's check still has to pass
            name = fresh_id("AC-1", [*state.tasks, *(criterion.id for criterion in (*state.criteria, *criteria))])
            criteria.append(Criterion(name, state.specs[task].title, check=check, final=True))
    tasks = [
        replace(
            task,
            body="\n\n".join(filter(None, (task.body, *state.tasks[task.id].directions))),
            check=None if state.tasks[task.id].retired_by else task.check,
            after=tuple(need for need in state.index.tasks[task.id].after if need not in dropped),
            covers=tuple(name for name in task.covers if name in shared),
        )
        for task in state.current.tasks
        if task.id not in dropped
    ]
    return replace(state.current, criteria=tuple(criteria), tasks=tuple(tasks))


async def _commit(goal: Goal, git: Git, ref: str, plan: str) -> None:
    repo, state = goal.repo, goal.state
    tip, tree = repo.resolve(f"refs/heads/{state.branch}") or (state.tip, state.tree)
    files = {CLOUD_PLAN: plan}
    in_use = [host for host in HOSTS.values() if Install(host).exists() or Install(host, repo.root).exists()]
    for host in in_use or HOSTS.values():
        files |= {f"{host.folder}/{path}": text for path, text in own_files(host).items()}
        if host.hook_file:
            theirs = await git.read(tree, path := f"{host.folder}/{host.hook_file}") or b""
            files[path] = Install(host, repo.root).with_hooks(theirs.decode(errors="replace")) or ""
    tree = await git.edit(tree, {path: text.encode() for path, text in files.items()})
    earlier = repo.resolve(ref)
    if earlier and not TRAILERS.search(await git.message(earlier[0])):
        raise UserError(f"{ref} holds commits that goalward did not make.", "Rename that branch, then try again.")
    if not earlier or earlier[1] != tree or repo.git("rev-parse", f"{ref}^") != tip:
        message = (
            f"Hand the goal {goal.name} to another clone\n\nGo on there with: goalward cloud --continue\n\n"
            f"Goalward-Cloud: {goal.name}\nGoalward-Base: {state.base}\n"
            f"Goalward-Judge: {'yes' if needs_judge(state) else 'no'}"
        )
        parents = [tip, earlier[0]] if earlier else [tip]  # so that pushing it again needs no force
        await git.update_ref(ref, await git.commit(tree, parents, message, final=True), earlier[0] if earlier else "")


def take_up(repo: Repo) -> Goal:
    """Open the goal that was handed to this clone. Its plan came from elsewhere, so it waits for approval again."""
    found = repo.resolve("HEAD") and repo.git("log", "-1", "--grep=^Goalward-Cloud: ", "--format=%H%n%B")
    if not found or not (said := TRAILERS.search(found)):
        raise UserError("No goal was handed over on this branch.", "Check out the goalward-cloud/NAME that was pushed.")
    commit, (name, base, judged) = found.split()[0], said.groups()
    if not (start := repo.resolve(base)) or not (tip := repo.resolve(f"{commit}^")):
        raise UserError("This clone lacks the goal's history.", "Fetch it: git fetch --unshallow")
    plan = require_valid(parse(repo.git("show", f"{commit}:{CLOUD_PLAN}")), repo.root / CLOUD_PLAN).plan
    goal = Goal(repo, name)
    with coordinator_of(goal):
        if not goal.state.name:
            # An earlier clone may have pushed more of the work.
            refs = (f"refs/heads/goalward/{name}", f"refs/remotes/*/goalward/{name}")
            further = repo.git("for-each-ref", "--contains", tip[0], "--format=%(objectname)", *refs).split()
            if not repo.resolve(refs[0]):
                repo.git("update-ref", refs[0], next(iter(further), tip[0]))
            repo.git("update-ref", goal.ref("base"), start[0])
            checkout = os.path.relpath(repo.root, repo.git_dir)
            opened = on.Opened(name, Plan(plan.title, plan.body), *start, checkout, from_words=judged == "yes")
            goal.record(opened, on.Drafted(plan))
            goal.save_plan(overwrite=True)
            configure(goal, load_settings(repo.root))
    return goal
