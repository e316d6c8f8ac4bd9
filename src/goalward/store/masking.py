"""Decides what is masked in a repository's goals, and masks events on their way into the journal.

The output of jobs is masked by their supervisors, and prompts when they are written.
"""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from goalward.git.command import GitError, run_git
from goalward.jobs.secrets import Mask
from goalward.store.settings import Settings

# The fields that hold what a person or a program wrote. A check's command has to run as it was typed, so it is not one.
PROSE = frozenset(
    {
        "title",
        "body",
        "text",
        "detail",
        "message",
        "reason",
        "question",
        "answer",
        "unusable",
        "remedy",
        "dispute",
        "closing_words",
        "unchanged",
    }
)
SEARCH_SECONDS = 60

Record = TypeVar("Record")


def mask_for(root: Path, settings: Settings, commit: str = "HEAD") -> Mask:
    """The mask for the secrets in our variables, in the copied files, and in the `.env` files that any job can read.

    What the tree of `commit` holds is no secret. With APP_PACKAGE=inventory_service in a copied .env, a task must still
    be able to name inventory_service/models.py.
    """
    copied = [match for pattern in settings.copy for match in root.glob(pattern.strip("/"))]
    copied += [file for folder in copied for file in folder.glob("*")]
    files = [file for file in copied if file.is_file()]
    env_files = [file for file in root.glob(".env*") if file.is_file()]
    return Mask.of(os.environ, files, partial(_held_by_tree, root, commit), env_files)


def _held_by_tree(root: Path, commit: str, values: Collection[bytes]) -> set[bytes]:
    """Those of the values that occur in a commit's paths or text files."""
    search = ["grep", "--fixed-strings", "--only-matching", "-h", "-I", "--no-color", "-f", "-", commit, "--"]
    held = _output(root, ["ls-tree", "-r", "-z", "--name-only", commit], b"")
    held += _output(root, search, b"\n".join(values))
    return {value for value in values if value in held}


def _output(root: Path, arguments: list[str], given: bytes) -> bytes:
    try:
        return run_git(arguments, root, given, timeout=SEARCH_SECONDS)
    except GitError:  # nothing matches, or there is no such commit: then all stays masked
        return b""


def has_prose(value: Any) -> bool:
    """Whether `masked` could change an event. Most events have no prose, and working out the mask takes time."""
    if isinstance(value, tuple):
        return any(map(has_prose, value))
    if not isinstance(value, Struct):
        return False
    fields = {name: getattr(value, name) for name in value.__struct_fields__}
    return any(_is_prose(name, field) or has_prose(field) for name, field in fields.items())


def masked(record: Record, mask: Mask) -> Record:
    """An event, or a part of one, with its prose masked."""
    value: Any = record
    if isinstance(value, tuple):
        value = tuple(masked(item, mask) for item in value)
    elif isinstance(value, Struct):
        fields = {name: _masked_field(name, getattr(value, name), mask) for name in value.__struct_fields__}
        value = replace(value, **fields)
    result: Record = value
    return result


def _masked_field(name: str, field: Any, mask: Mask) -> Any:
    return mask.text(field) if _is_prose(name, field) else masked(field, mask)


def _is_prose(name: str, field: Any) -> bool:
    return name in PROSE and isinstance(field, str) and field != ""
