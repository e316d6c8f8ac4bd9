"""Opening a goal for what the user gave, or finding the goal that it continues, and taking up changes to its plan."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from goalward.commands.goal_input import GoalInput, require_agents, require_valid
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.plan.joining import with_criteria
from goalward.plan.markdown import parse
from goalward.plan.model import Plan, Reading
from goalward.plan.validate import validated
from goalward.policy import events as on
from goalward.policy.planning import filling
from goalward.policy.planning.extending import carried_over
from goalward.store import goal_folders
from goalward.store.goals import Goal
from goalward.store.masking import mask_for
from goalward.store.plan_files import read_plan_text, without_secrets
from goalward.store.settings import Settings

VALID_NAME = r"\w[\w-]{0,99}(\.(?!lock$)[\w-]+)*"  # for a folder and for a branch
LONGEST_SLUG = 40


def goal_for(repo: Repo, given: GoalInput | None, name: str | None) -> Goal:
    """The goal that a run is about: the named one, one that the input continues, or a new one that is still empty."""
    if not given:
        return Goal.find(name, repo)
    if name and not re.fullmatch(VALID_NAME, name):
        raise UserError(f"{name!r} cannot name a goal and its branch.", "Use letters, digits, - and _.")
    if name and _is_another_spelling(repo, name):
        cause = f"{name!r} differs only in case from another goal's name, and a Mac would take the two for one."
        raise UserError(cause, "Spell it as `goalward status` does, or choose another name.")
    if not name:
        _refuse_name_as_words(repo, given)
    return Goal.open(repo, name or _continued_goal(repo, given) or _name_from_title(repo, given))


def _is_another_spelling(repo: Repo, name: str) -> bool:
    known = goal_folders.names(repo)
    return name not in known and name.casefold() in map(str.casefold, known)


def _refuse_name_as_words(repo: Repo, given: GoalInput) -> None:
    """Refuse words that are only the name, or the branch, of a goal that asks for something else."""
    if given.source or given.issues or given.outline.body:
        return
    name = given.outline.title.removeprefix("goalward/")
    if name in goal_folders.names(repo) and not _continues(Goal.open(repo, name), given):
        raise UserError(f"{name} is a goal's name, not a goal in words.", f"To go on with it: goalward run -g {name}")


def _continued_goal(repo: Repo, given: GoalInput) -> str | None:
    """The goal whose own plan file was given, or the latest goal, if the input continues it."""
    known = goal_folders.names(repo)
    source = Path(given.source)
    candidates = known[-1:]
    if source.parent.name == ".goalward" and source.stem in known:
        candidates.insert(0, source.stem)
    for name in candidates:
        try:
            goal = Goal(repo, name)
        except UserError:  # a damaged goal is in the way of no other
            continue
        if goal.state.name and _continues(goal, given):
            return name
    return None


def _name_from_title(repo: Repo, given: GoalInput) -> str:
    """The title as a slug, with a number if another goal or other work has that name."""
    slug = _slug(given.name or given.outline.title)
    name = slug
    number = 1
    while not _may_have_name(repo, name, given):
        number += 1
        name = f"{slug}-{number}"
    return name


def _slug(title: str) -> str:
    slug = re.sub(r"\W+", "-", title.lower()).strip("-")
    if len(slug) <= LONGEST_SLUG:
        return slug or "goal"
    whole_words = slug[: LONGEST_SLUG + 1].rpartition("-")[0]
    return whole_words or slug[:LONGEST_SLUG]


def _may_have_name(repo: Repo, name: str, given: GoalInput) -> bool:
    if name in goal_folders.names(repo):
        return _continues(Goal.open(repo, name), given)
    if _is_another_spelling(repo, name):
        return False
    return not repo.resolve(f"refs/heads/goalward/{name}") or _holds_earlier_work(repo, name, given)


def _continues(goal: Goal, given: GoalInput) -> bool:
    """Whether the input is this goal again: the same words, the same file, or the goal's own plan file."""
    state = goal.state
    if not state.name or _is_own_plan_file(goal, given):
        return True
    if not given.plan:
        return state.outline.title == given.outline.title and state.outline.body == given.outline.body
    is_same_file = given.source == state.planning.source and given.plan.title == state.outline.title
    return is_same_file or given.digest == state.planning.source_digest


def _is_own_plan_file(goal: Goal, given: GoalInput) -> bool:
    return given.source == str(goal.plan_file.resolve())


def _holds_earlier_work(repo: Repo, name: str, given: GoalInput) -> bool:
    """Whether the goal's branch holds tasks of this plan, landed under a journal that we do not have."""
    if not given.plan or not repo.resolve("HEAD"):
        return False
    trailers = repo.git("log", "--format=%(trailers:key=Goalward-Task,valueonly)", f"HEAD..refs/heads/goalward/{name}")
    landed = set(trailers.split())
    return bool(landed) and landed <= {task.id for task in given.plan.tasks}


def begin(goal: Goal, given: GoalInput) -> None:
    """Open the goal, or bring one that exists up to date with a changed plan file or a new `--check`."""
    if not goal.state.name:
        _open(goal, given)
    elif given.plan and given.digest != goal.state.planning.source_digest and not _is_own_plan_file(goal, given):
        _import_again(goal, given, given.plan)
    elif not given.plan and not _continues(goal, given):
        fix = f'To change it: goalward revise -g {goal.name} "...". For a new goal, choose another name with -g.'
        raise UserError(f"A goal named {goal.name} exists already, and asks for something else.", fix)
    else:
        _add_typed_checks(goal, given)


def _open(goal: Goal, given: GoalInput) -> None:
    repo = goal.repo
    base, tree = _base(goal, given)
    repo.git("-c", "core.hooksPath=/dev/null", "update-ref", goal.ref("base"), base)
    checkout = os.path.relpath(repo.root, repo.git_dir)
    opened = on.Opened(
        goal.name,
        given.outline,
        base,
        tree,
        checkout,
        repo.branch() or "",
        from_words=not given.plan,
        imported=given.imported and bool(given.plan),
        judged_unless_shown=True,
        guesses=given.guesses,
        issues=given.issues,
    )
    if given.plan:
        goal.record(opened, *_drafted(goal, given, given.plan))
    else:
        goal.record(opened)
    goal.save_plan(overwrite=True)


def _drafted(goal: Goal, given: GoalInput, plan: Plan) -> list[on.Event]:
    """The events that make a file's plan the draft. Until its first approval, a planner fills in an imported one."""
    events: list[on.Event] = [on.Drafted(plan, given.source, given.digest)]
    if given.imported and not goal.state.plan and filling.lacks_anything(plan, given.assumed_order):
        events.append(on.FillingWanted(given.assumed_order))
    return events


def _base(goal: Goal, given: GoalInput) -> tuple[str, str]:
    """The commit and the tree that a new goal starts from: HEAD, or where its earlier work branched off."""
    repo = goal.repo
    branch = f"goalward/{goal.name}"
    ref = f"refs/heads/{branch}"
    if repo.resolve("refs/heads/goalward"):
        raise UserError(
            f"git cannot make the branch {branch} while you have a branch named goalward.",
            "Rename it: git branch -m goalward other",
        )
    head = repo.start_commit()
    if not repo.resolve(ref) or not repo.git("rev-list", "-1", f"{head[0]}..{ref}"):
        return head
    if _holds_earlier_work(repo, goal.name, given):
        return repo.resolve(repo.git("merge-base", "HEAD", ref)) or head
    fix = f"Choose another name with -g, or move it aside: git branch -m {branch} {branch}-old"
    raise UserError(f"The branch {branch} exists, and holds other work.", fix)


def _import_again(goal: Goal, given: GoalInput, plan: Plan) -> None:
    """Make the file's new version the draft.

    What the file never held stays: the tasks that were added since and, unless there are new ones, the `--check`s.
    """
    state = goal.state
    if goal.plan_edited():
        fix = (
            f"To use the second file: `goalward run -g {goal.name}`. To use the first, delete the second and try again."
        )
        raise UserError(f"Both {given.source} and {goal.plan_file} have changed.", fix)
    if not given.typed:
        current = (state.planning.draft or state.current).criteria
        plan = with_criteria(plan, [criterion for criterion in state.outline.criteria if criterion in current])
    if given.imported and state.plan:
        plan = filling.filled_as_before(state, plan, given.assumed_order)
    added = {name for name, progress in state.tasks.items() if progress.added_by}
    plan = carried_over(state, plan, added, by_title=given.imported and bool(state.plan))
    goal.record(*_drafted(goal, given, _validated(plan, Path(given.source))))
    goal.save_plan(overwrite=True)


def _add_typed_checks(goal: Goal, given: GoalInput) -> None:
    state = goal.state
    plan = state.planning.draft or state.current
    stricter = with_criteria(plan, given.typed)
    if stricter == plan:
        return
    if goal.plan_edited() or not (state.planning.draft or state.plan):
        fix = f"Go on with it (goalward run -g {goal.name}), and add the check to {goal.plan_file}."
        raise UserError(f"A goal named {goal.name} exists already, with other checks.", fix)
    goal.record(on.Drafted(stricter, by_user=True))
    goal.save_plan(overwrite=True)


def take_edits(goal: Goal, settings: Settings) -> None:
    """Make the user's edits of the plan file the draft, which then needs approval."""
    if not goal.plan_edited():
        goal.save_plan()
        return
    read_plan_text(goal.plan_file)  # refuses what is not text
    reading = parse(goal.plan_file.read_text(encoding="utf-8-sig"))
    plan = require_valid(reading, goal.plan_file).plan
    plan = without_secrets(plan, mask_for(goal.repo.root, settings).text)
    require_agents(plan, settings)
    # Tasks that were added while the file held edits could not be written to it.
    plan = carried_over(goal.state, plan, set(goal.state.planning.unsaved))
    goal.tell(on.Drafted(_validated(plan, goal.plan_file), by_user=True))
    goal.save_plan(overwrite=True)


def says_yes(goal: Goal, given_flags: Mapping[str, object], was_edited: bool) -> bool:
    """Whether `--yes` covers the draft. An earlier one covers only the first plan, as the planner wrote it."""
    state = goal.state
    return bool(given_flags.get("yes")) or (state.flags.yes and not state.plan and not was_edited)


def _validated(plan: Plan, file: Path) -> Plan:
    return require_valid(validated(Reading(plan)), file).plan
