"""Objects to a new path into the user's checkout or into a workspace, neither of which a fresh clone has."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.git.client import Git
from goalward.git.plumbing import Change
from goalward.policy.records import Objection

LINK = "120000"
SUBMODULE = "160000"
LARGEST = 5_000_000  # bytes
REMEDY = (
    "Use a path relative to the repository or to the file, and commit what it leads to. "
    "A fresh clone is somewhere else, and has only the committed files."
)


async def find_local_paths(run: Run, attempt: Attempt) -> list[Objection]:
    pool = run.local.pool
    return await paths_into([run.git.repo.root, pool.folder, pool.shared_folder], run.git, attempt.changes)


async def paths_into(folders: Sequence[Path], git: Git, changes: Sequence[Change]) -> list[Objection]:
    """An objection for each file that gains a path into one of these folders. A line that only moved is no gain."""
    pattern = _pattern(folders)
    old: Counter[str] = Counter()
    for change in changes:
        old.update(line for _, line in await _mentions(git, change, change.old, pattern))
    objections = []
    for change in changes:
        if change.new and change.mode == LINK:
            if _leads_into(folders, change.path, os.fsdecode(await git.blob(change.new))):
                objections.append(Objection("local path", change.path, "it links to this machine's copy", REMEDY))
            continue
        mentions = await _mentions(git, change, change.new, pattern)
        gained = Counter(line for _, line in mentions) - old
        if numbers := [number for number, line in mentions if line in gained]:
            title = "it holds a path into this machine's copy of the repository"
            objections.append(Objection("local path", change.path, title, REMEDY, numbers[0]))
    return objections


def _pattern(folders: Sequence[Path]) -> re.Pattern[str]:
    """Finds the folders in text, also from `~` or `$HOME`. One such as `/app` is too common to mean the checkout."""
    spellings = set()
    for folder in {*folders, *(folder.resolve() for folder in folders)}:
        if len(folder.parts) > 2:
            spellings.update([str(folder), quote(os.fsencode(folder)), str(folder).replace(" ", "\\ ")])
        if Path.home() in folder.parents:
            spellings.update(f"{home}/{folder.relative_to(Path.home())}" for home in ("~", "$HOME", "${HOME}"))
    choices = "|".join(map(re.escape, spellings)) or "(?!)"
    return re.compile(rf"(?<!\w)(?:{choices})(?![\w-]|\.\w)")


async def _mentions(git: Git, change: Change, blob: str, pattern: re.Pattern[str]) -> list[tuple[int, str]]:
    """The lines of a text file that match, with their numbers."""
    if not blob or change.mode == SUBMODULE or await git.size(blob) > LARGEST:
        return []
    text = os.fsdecode(await git.blob(blob))
    if "\0" in text or not pattern.search(text):
        return []
    return [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if pattern.search(line)]


def _leads_into(folders: Sequence[Path], link: str, target: str) -> bool:
    """Whether a link's target is in one of the folders by its full path, or by climbing out and back in."""
    place = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    if posixpath.isabs(place):
        return any(Path(os.path.realpath(place)).is_relative_to(folder.resolve()) for folder in folders)
    return place.startswith("../") and any(folder.name in place.split("/") for folder in folders)
