"""A check that passes because its settings were changed, where the task was to change code."""

import posixpath

from goalward.languages import files
from goalward.plan.paths import matches
from goalward.policy.gate.comparison import Change, Comparison, Rule
from goalward.policy.gate.duties import Duty
from goalward.policy.records import Objection

TITLE = "a check passes only because this setting has changed"
REMEDY = "Undo that, and mend the code that the check complains of."


def hides_code(change: Change, compared: dict[Duty, Comparison]) -> tuple[Objection, ...]:
    """The objections to edited settings without which a check would still fail.

    Listing a settings file lets a task edit it, on a ruling. But where the task lists code too, and leaves that alone
    or edits an ignore file, the likeliest story is that the code was hidden from a linter.
    """
    code = [pattern for pattern in change.listed if _may_name_code(pattern, change)]
    if not code:
        return ()
    leaves_code_alone = any(not _names_any(pattern, change.paths) for pattern in code)
    suspects = [file.path for file in change.edited if file.kind == "runner"]
    if not leaves_code_alone:
        suspects = [path for path in suspects if path.endswith("ignore")]
    objections = []
    for duty, one in compared.items():
        if any(breach.rule is Rule.EDITS_TO_PASS for breach in one.breaches):
            unnamed = [path for path in suspects if path not in duty.check.command]  # or it is the check's subject
            objections += [Objection("hides code", path, TITLE, REMEDY) for path in unnamed]
    return tuple(objections)


def _may_name_code(pattern: str, change: Change) -> bool:
    """Whether it is a source file or a folder, and was not listed for a protected file's sake."""
    if _names_any(pattern, tuple(file.path for file in change.guarded)):
        return False
    is_folder = "." not in posixpath.basename(pattern)
    return is_folder or files.is_source(pattern)


def _names_any(pattern: str, paths: tuple[str, ...]) -> bool:
    return any(matches(path, [pattern]) for path in paths)
