"""Opening a goal for a wish, or finding the one that it continues, and taking up changes to its plan."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from goalward.commands.goal_input import Wish, require_agents, require_valid
from goalward.errors import UserError
from goalward.plan.joining import with_criteria
from goalward.plan.markdown import parse
from goalward.plan.model import Plan, Reading
from goalward.plan.validate import validated
from goalward.policy import events as on
from goalward.policy.extending import carried_over
from goalward.system import goals
from goalward.system.access import mask_for
from goalward.system.goals import Goal
from goalward.system.plan_files import read_plan, without_secrets
from goalward.system.repo import Repo
from goalward.system.settings import Settings


def name_for(repo: Repo, wish: Wish, name: str | None) -> str:
    """The goal that this wish continues, or else a name that is free."""
    known = goals.names(repo)
    if name:
        if not re.fullmatch(r"\w[\w-]{0,99}(\.(?!lock$)[\w-]+)*", name):
            raise UserError(f"{name!r} cannot name a goal and its branch.", "Use letters, digits, - and _.")
        return name
    own_file = Path(wish.source).stem if Path(wish.source).parent.name == ".goalward" else ""
    for candidate in (own_file, *known[-1:]):  # a goal need not be named after its title
        with suppress(UserError):
            if candidate in known and (goal := Goal(repo, candidate)).state.name and _continues(goal, wish):
                return candidate
    slug = re.sub(r"\W+", "-", wish.outline.title.lower()).strip("-")
    slug = (slug if len(slug) <= 40 else slug[:41].rpartition("-")[0] or slug[:40]) or "goal"
    for candidate in (f"{slug}-{number}" if number > 1 else slug for number in count(1)):
        if candidate in known:
            if _continues(Goal.open(repo, candidate), wish):
                break
        elif not repo.resolve(f"refs/heads/goalward/{candidate}") or _earlier_work(repo, candidate, wish):
            break
    return candidate


def _continues(goal: Goal, wish: Wish) -> bool:
    state = goal.state
    if not state.name or wish.source == str(goal.plan_file.resolve()):
        return True
    if not wish.plan:
        return (state.outline.title, state.outline.body) == (wish.outline.title, wish.outline.body)
    return wish.digest == state.source_digest or (wish.source, wish.plan.title) == (state.source, state.outline.title)


def _earlier_work(repo: Repo, name: str, wish: Wish) -> bool:
    """Whether the branch holds tasks of this plan, landed under a journal that we do not have."""
    if not wish.plan or not repo.resolve("HEAD"):
        return False
    landed = repo.git("log", "--format=%(trailers:key=Goalward-Task,valueonly)", f"HEAD..refs/heads/goalward/{name}")
    return bool(landed.split()) and set(landed.split()) <= {task.id for task in wish.plan.tasks}


def begin(goal: Goal, wish: Wish) -> None:
    """Open the goal, or bring one that exists up to date with a changed plan file."""
    state = goal.state
    if not state.name:
        base, tree = _base(goal, wish)
        goal.repo.git("-c", "core.hooksPath=/dev/null", "update-ref", goal.ref("base"), base)
        checkout = os.path.relpath(goal.repo.root, goal.repo.git_dir)
        opened = on.Opened(goal.name, wish.outline, base, tree, checkout, goal.repo.branch() or "", not wish.plan)
        goal.record(opened, *([on.Drafted(wish.plan, wish.source, wish.digest)] if wish.plan else []))
        goal.save_plan(overwrite=True)
    elif wish.plan and wish.digest != state.source_digest and wish.source != str(goal.plan_file.resolve()):
        _import_again(goal, wish, wish.plan)
    elif not wish.plan and not _continues(goal, wish):
        fix = f"Go on with it (goalward run -g {goal.name}), edit {goal.plan_file}, or choose another name with -g."
        raise UserError(f"The goal {goal.name} exists, with other words.", fix)
    elif (plan := state.draft or state.current) != (stricter := with_criteria(plan, wish.typed)):
        if goal.plan_edited() or not (state.draft or state.plan):
            fix = f"Go on with it (goalward run -g {goal.name}), and add the check to {goal.plan_file}."
            raise UserError(f"The goal {goal.name} exists, with other checks.", fix)
        goal.record(on.Drafted(stricter))
        goal.save_plan(overwrite=True)


def _import_again(goal: Goal, wish: Wish, plan: Plan) -> None:
    """What the file never held stays: the tasks that were added since and, unless there are new ones, --check."""
    state = goal.state
    if goal.plan_edited():
        fix = f"Keep your edits with `goalward run -g {goal.name}`, or delete that file to use the other."
        raise UserError(f"Both {wish.source} and {goal.plan_file} have changed.", fix)
    given = [c for c in state.outline.criteria if not wish.typed and c in (state.draft or state.current).criteria]
    added = {name for name, progress in state.tasks.items() if progress.added_by}
    plan = carried_over(state, with_criteria(plan, given), added, by_title=wish.imported and bool(state.plan))
    goal.record(on.Drafted(_checked(plan, Path(wish.source)), wish.source, wish.digest))
    goal.save_plan(overwrite=True)


def _checked(plan: Plan, file: Path) -> Plan:
    return require_valid(validated(Reading(plan)), file).plan


def _base(goal: Goal, wish: Wish) -> tuple[str, str]:
    repo, branch = goal.repo, f"goalward/{goal.name}"
    if repo.resolve("refs/heads/goalward"):
        raise UserError(f"The branch goalward is in the way of {branch}.", "Rename it: git branch -m goalward other")
    head = repo.start_commit()
    if not repo.resolve(f"refs/heads/{branch}") or not repo.git("rev-list", "-1", f"{head[0]}..refs/heads/{branch}"):
        return head
    if _earlier_work(repo, goal.name, wish):
        return repo.resolve(repo.git("merge-base", "HEAD", f"refs/heads/{branch}")) or head
    fix = f"Choose another name with -g, or move it aside: git branch -m {branch} {branch}-old"
    raise UserError(f"The branch {branch} exists, and holds other work.", fix)


def take_edits(goal: Goal, settings: Settings) -> None:
    """Make the user's edits of the plan file the draft, which then needs approval."""
    if not goal.plan_edited():
        return goal.save_plan()
    read_plan(goal.plan_file)  # refuses what is not text
    plan = require_valid(parse(goal.plan_file.read_text(encoding="utf-8-sig")), goal.plan_file).plan
    plan = without_secrets(plan, mask_for(goal.repo.root, settings).text)
    require_agents(plan, settings)
    # Tasks that were added while the file held edits could not be written to it.
    goal.tell(on.Drafted(_checked(carried_over(goal.state, plan, set(goal.state.unsaved)), goal.plan_file)))
    return goal.save_plan(overwrite=True)
