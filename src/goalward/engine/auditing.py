"""The ratchet once more, over the whole goal: a test as it was first written has to pass on the final code.

A gate sees one change and the checks that it faces. It does not see a test weakened by one task and broken by the
next, a test that only a later or a final check runs, or a commit that somebody put on the branch by hand.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from goalward.engine.comparing import Span
from goalward.engine.context import Run
from goalward.evidence.subjects import heeded
from goalward.plan.model import Check, Task
from goalward.plan.paths import matches
from goalward.policy.ratchet import Comparison, Objection, Rule, ran_nothing, result_of
from goalward.policy.records import FAILING, Finding, Guarded, Record
from goalward.policy.rulings import changes_only_tests
from goalward.policy.state import State
from goalward.policy.testids import lives_in


class Standard(Record, frozen=True):
    """A commit whose protected files the final code is held to."""

    commit: str
    later: list[str]  # the tasks that came after it
    checks: list[Check | None] | None = None  # those that could be affected, if not all


async def audit(run: Run, checks: dict[Check, str], commit: str) -> list[Finding]:
    """`checks` are those that pass on the commit, with their labels."""
    state, found = run.state, []
    tasks, commands = list(_approved(state)), [check.command for check in checks]
    for standard in await _standards(run, commit):
        span = await Span.of(run, tasks, standard.commit, commit, _vouched_for(state, standard.later), commands)
        span = span.without([file.path for file in span.change.guarded if _is_product(state, tasks, file)])
        detail = f"Restore the protected files as commit {standard.commit[:12]} has them, and fix the code itself."
        suspects = [file for file in span.change.guarded if file.could_weaken]
        for check, label in checks.items() if suspects else ():
            if (standard.checks is None or check in standard.checks) and await _concerns(span, suspects, check, label):
                for objection in await _objections(span, check, label):
                    reason = f"tampers with {label}, a hidden check" if check.hidden else objection.reason
                    found.append(Finding("high", f"The branch {reason}", detail=detail))
    return found


def _is_product(state: State, approved: list[Task], file: Guarded) -> bool:
    """What single tasks show, and their sum does not. A planner's word is enough to settle a doubtful file."""
    from goalward.evidence.protection.judges import is_whole_task

    planned = (state.specs[name] for name, task in state.tasks.items() if task.added_by)
    if file.guessed and any(matches(file.path, task.files) for task in planned):
        return True
    listings = (state.specs[task.id].files for task in approved)
    return file.kind == "script" and any(is_whole_task(file.path, each, file.change == "added") for each in listings)


async def _objections(span: Span, check: Check, label: str) -> list[Objection]:
    state = span.run.state
    # Where a reviewer sees every change, a test that was passing may be out of date by their leave.
    reviewed = state.rules.review == "standard" or bool(state.amended_from and state.rules.lenses)
    ungated = any(criterion.final and criterion.check == check for criterion in state.criteria)
    before = await span.run.checks.outcome(span.before(check, label))
    # With nothing to run there was nothing to weaken, and a gate has ruled on what was supplied.
    if (before.passed and reviewed) or (ran_nothing(before) and not ungated):
        return []
    compared = await span.compare(check, label, sure=True)
    return [objection for objection in compared.objections if _stands(objection, compared, reviewed, ungated)]


async def _concerns(span: Span, suspects: list[Guarded], check: Check, label: str) -> bool:
    """Whether the check's outcome may depend on any of these files."""
    suspects = [file for file in suspects if file.kind in heeded(check.command)]
    tests = (await span.run.checks.outcome(span.after(check, label))).tests if suspects else {}
    return any(
        not tests
        or file.reaches
        or (file.kind, file.change) != ("test", "modified")
        or any(lives_in(test, file.path) for test in tests)
        for file in suspects
    )


def _stands(objection: Objection, compared: Comparison, reviewed: bool, ungated: bool) -> bool:
    """A test that has gone does no harm as long as it would pass."""
    stripped = compared.stripped
    if objection.tests and not (stripped and any(result_of(stripped, test) in FAILING for test in objection.tests)):
        return False
    if objection.rule in (Rule.SUPPLIES_TEST, Rule.SUPPLIES_CHECK, Rule.UNCOMPILED):
        return ungated and not reviewed  # otherwise a gate has asked
    if objection.rule is Rule.OUTDATES_CHECK and not compared.before.passed:
        return False  # it only added tests
    return objection.kind == "faked" or (objection.kind == "question" and not reviewed)


def _approved(state: State) -> Iterator[Task]:
    """The tasks whose `files` a person has seen. One that lists none was free to write what it wrote."""
    for name, progress in state.tasks.items():
        if progress.added_by in ("", "user"):
            task, work = state.specs[name], progress.work
            yield replace(task, files=work.paths) if work and not task.files and not progress.replacements else task


def _vouched_for(state: State, tasks: Iterable[str]) -> list[str]:
    """The protected files that these tasks changed by leave of the plan or of a reviewer's ruling."""
    allowed: list[str] = []
    for task in tasks:
        progress, rewrites = state.tasks[task], state.specs[task].rewrites
        if progress.phase not in ("landed", "queued"):
            continue
        if not progress.work:  # somebody committed it by hand
            allowed += rewrites
        elif rewrites or progress.remarks.questions:
            ruled = [file.path for file in progress.work.guarded] if progress.remarks.questions else []
            allowed += [*ruled, *(path for path in progress.work.paths if matches(path, rewrites))]
    return allowed


async def new_base(run: Run, commit: str) -> str | None:
    """The commit of the user's branch that the goal has since been rebased onto, or has had merged into it."""
    state = run.state
    source = state.amended_from and state.source_branch and run.goal.repo.resolve(f"refs/heads/{state.source_branch}")
    fork = await run.git.merge_base(source[0], commit) if source else None
    return fork if fork and fork not in state.on_branch and await run.git.is_ancestor(state.base, fork) else None


async def _standards(run: Run, commit: str) -> list[Standard]:
    state, everyone = run.state, list(run.state.tasks)
    if base := await new_base(run, commit):
        return [Standard(base, everyone)]  # the user's own branch is the standard
    standards = [Standard(state.base, everyone)]
    works = {task: progress.work for task, progress in state.tasks.items() if progress.work}
    if not state.amended_from and not any(file.could_weaken for work in works.values() for file in work.guarded):
        return standards
    history = [(at, marks.get("Goalward-Task", "")) for at, marks in await run.git.trailers(state.base, commit)]
    parent, fresh, authors = state.base, set[str](), list[str]()
    for position, (at, task) in enumerate(history):
        # What the goal itself wrote is a standard from just before the first change that could weaken it.
        files = works[task].guarded if task in works else ()
        broad = parent == state.amended_from != state.base or (fresh and any(file.kind == "runner" for file in files))
        if broad or any(file.path in fresh and (file.loses or file.reaches or file.kind != "test") for file in files):
            # A test that was written with its code is run by its author's check. One written first may be run by any.
            broad = broad or any(changes_only_tests(works[author]) for author in authors)
            later = [name for _, name in history[position:] if name in state.tasks]
            checks = [*map(state.check_of, authors), *(criterion.check for criterion in state.criteria)]
            standards.append(Standard(parent, later, None if broad else checks))
            fresh, authors = set(), []
        fresh.update(file.path for file in files if file.change != "deleted")
        authors += [task] if files else []
        parent = at
    return standards
