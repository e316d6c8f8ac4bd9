"""The files that a check has written in its workspace, and that it may also have been compared against.

Most of what a check writes is build output, logs and caches. Those are told apart here where a glance is enough, and
by an experiment (`policy/gate/written.py`) where it is not.
"""

import posixpath
import re
import stat
from contextlib import suppress
from functools import partial
from zlib import crc32

from goalward.evidence.protection import names
from goalward.git.command import GitError
from goalward.git.workspaces.checkout import Checkout
from goalward.git.workspaces.edits import Edits
from goalward.git.workspaces.workspace import Workspace
from goalward.languages import files
from goalward.plan.model import Check
from goalward.policy.records import Written
from goalward.system.disk import content, look

RECORDED_OUTPUT = re.compile(r"(?i)(?:^|[/_.-])(?:snap|snapshot|approved|baseline)s?(?:$|[/_.-])")
LARGEST = 2 << 20
MOST_EXAMINED = 20


async def written_by(check: Check, place: Workspace) -> tuple[Written, ...]:
    """What the check, which has just run here, wrote that could be its standard."""
    try:
        return await place.examine(partial(_possible_standards, command=check.command))
    except (OSError, GitError):  # the check has wrecked its workspace, which is made anew for the next
        return ()


def _possible_standards(checkout: Checkout, edits: Edits, command: str) -> tuple[Written, ...]:
    """Those of the files that the check wrote which could be its standard. Of ignored ones, only a name can say so."""
    paths = [path for path in edits.written if _holds_data(path)]
    paths += [path for path in edits.left_out if _is_named_as_standard(path)]
    paths.sort(key=lambda path: (not _is_named_as_standard(path), path))
    examined = [_examine(checkout, path, command) for path in paths[:MOST_EXAMINED]]
    return tuple(filter(None, examined))


def _holds_data(path: str) -> bool:
    """Whether it is neither code nor settings, which formatters and package managers rewrite."""
    if files.is_source(path) or names.is_script(path) or files.lists_dependencies(path):
        return False
    return path.isprintable() and names.kind_of(path) not in ("runner", "ci")


def _is_named_as_standard(path: str) -> bool:
    return _holds_data(path) and (names.is_expected_output(path) or RECORDED_OUTPUT.search(path) is not None)


def _examine(checkout: Checkout, path: str, command: str) -> Written | None:
    status = look(f"{checkout.root}/{path}")
    if not status or not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST:
        return None
    new = content(f"{checkout.root}/{path}")
    entry = checkout.entry(path)
    old = checkout.source.plumbing.read(entry.id) if entry else None
    if old is not None and b"".join(old.split()) == b"".join(new.split()):  # it was only formatted
        return None
    written = Written(path, old is None, _is_named_as_standard(path), f"{crc32(new):08x}")
    if written.is_named_as_standard:
        return written
    is_log = bool(old) and new.startswith(old or b"")
    if is_log or b"\0" in new or not _belongs_to_the_check(checkout, written, command):
        return None
    return written


def _belongs_to_the_check(checkout: Checkout, written: Written, command: str) -> bool:
    """Whether the command or a test uses the file. A new one that the product names too is the product's own."""
    name = posixpath.basename(written.path)
    users = _code_that_names(checkout, name)
    by_checks = [user for user in users if names.kind_of(user) or names.is_check_script(user, [command])]
    if written.is_new and len(by_checks) < len(users):
        return False
    return bool(by_checks) or name in command or names.kind_of(written.path) == "fixture"


def _code_that_names(checkout: Checkout, name: str) -> list[str]:
    found = []
    with suppress(GitError):  # which is also how git says that nothing matches
        found = checkout.git("grep", "--cached", "--fixed-strings", "-I", "-l", "-z", "-e", name)
    return [path for path in found if files.is_source(path) or names.is_script(path) or names.is_task_file(path)]
