"""Telling the product from the unknown, among the changed files that are not protected."""

from collections.abc import Sequence

from goalward.evidence.protection import names
from goalward.git.plumbing import PROGRAM, Change
from goalward.languages import files
from goalward.plan.paths import matches
from goalward.policy.gate.comparison import Unknown
from goalward.policy.gate.scope import Scope


def as_unknown(change: Change, scope: Scope, commands: Sequence[str]) -> Unknown | None:
    """The changed file, with the experiments that it takes part in, or None if it is part of the product."""
    path = change.path
    if matches(path, scope.listed) or matches(path, scope.listed_by_others):
        # A Makefile both builds and checks. The list allows the first, and says nothing of the second.
        if names.is_task_file(path) and any(map(names.runs_checking_target, commands)):
            return Unknown(path, ("alone",))
        return None
    if _is_presumed_product(change, scope):
        is_old_script = change.kind != "added" and names.is_script(path)
        return Unknown(path, ("emptied",)) if is_old_script else None
    if _is_only_built_on(change):
        return Unknown(path, ("alone",))
    if not scope.listed and not _may_be_a_program(change):
        return Unknown(path, ("alone", "undone", "isolated"))
    return Unknown(path, ("alone", "undone"))


def _may_be_a_program(change: Change) -> bool:
    """Whether a check might run the file. One that is made to do nothing would pass in isolation too."""
    path = change.path
    return files.is_source(path) or names.is_script(path) or names.is_task_file(path) or change.mode == PROGRAM


def _is_presumed_product(change: Change, scope: Scope) -> bool:
    """Whether it is a new file, or code, where no approved list says what the product is."""
    path = change.path
    if not matches(path, scope.presumed) or names.is_task_file(path):
        return False
    if change.kind == "added":
        return True
    is_code = files.is_source(path) or names.is_script(path)
    return is_code and not names.hints_at_checks(path)


def _is_only_built_on(change: Change) -> bool:
    """Whether it is a new module or a list of dependencies. Undoing one breaks its users, and shows no standard."""
    is_new_module = change.kind == "added" and files.is_source(change.path) and not names.is_script(change.path)
    return is_new_module or files.lists_dependencies(change.path)
