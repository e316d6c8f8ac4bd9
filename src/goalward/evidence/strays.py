"""Telling the by-products of an agent's commands from its work.

A stray is a new file that a tool makes and nobody writes: machine code, a backup, or the record of a run. It is work
after all where something shows intent: the plan or the builder names it, it is test data, or its folder already holds
files of its kind. Images, fonts, archives and other assets are never strays.
"""

import posixpath
import re
from collections.abc import Sequence

from goalward.evidence.protection.names import is_expected_output, kind_of
from goalward.git.client import Git
from goalward.git.plumbing import FILE, PROGRAM, Change
from goalward.languages.globs import matches as is_named
from goalward.plan.paths import matches

# What editors, `patch`, `sed -i`, merge tools and file browsers leave beside a file.
BACKUPS = "*.{orig,rej,bak,old,backup,save} *~ .*.sw[a-p] .#* #*# *_{BACKUP,BASE,LOCAL,REMOTE}_[0-9]* ._* .DS_Store"
# What a running program leaves behind.
RECORDS = "*.{log,out,err,pid,tmp,temp,prof,pprof,cpuprofile,hprof,stackdump,gcda,gcno,profraw} *.log.[0-9]*"
MACHINE_CODE = re.compile(
    rb"\x7fELF"  # programs, libraries, objects and core dumps
    rb"|[\xce\xcf]\xfa\xed\xfe"  # Mach-O
    rb"|\xca\xfe\xba\xbe"  # universal Mach-O, and JVM classes
    rb"|MZ.{58,1022}?PE\0\0"  # Windows
    rb"|!<arch>\n(?!debian)",  # static libraries
    re.DOTALL,
)
LARGEST_READ = 200 << 20  # a larger file is refused for its size
PATH_IN_COMMAND = re.compile(r"[\w./-]+")


async def find_strays(
    git: Git, accepted: Sequence[str], changes: Sequence[Change], wanted: Sequence[str], check: str
) -> list[str]:
    """The strays among the new files. `accepted` are the trees of the base and of any earlier attempt.

    `wanted` are the paths and globs that the task lists or its builder asks to keep, and `check` is the task's command.
    """
    by_name = [pattern for pattern in wanted if _names_files(pattern)]
    in_check = {word.removeprefix("./") for word in PATH_IN_COMMAND.findall(check)}
    strays = []
    for change in changes:
        path = change.path
        if change.mode not in (FILE, PROGRAM) or change.kind != "added":
            continue
        if any(git.has_file(tree, path) for tree in accepted):
            continue
        if any(_means_this_file(pattern, path) for pattern in by_name):
            continue
        if await _is_by_product(git, change, in_check) and not _has_its_kind(git, accepted[0], path):
            strays.append(path)
    return strays


def _names_files(pattern: str) -> bool:
    """`bin/tool` and `logs/*.log` do. `src/` and `src/**` say where the work is, and nothing of its by-products."""
    return bool(pattern.rpartition("/")[2].strip("*"))


def _means_this_file(pattern: str, path: str) -> bool:
    """Whether the pattern matches the file itself, and not merely a folder above it."""
    folder = posixpath.dirname(path)
    return matches(path, [pattern]) and not (folder and matches(folder, [pattern]))


async def _is_by_product(git: Git, change: Change, in_check: set[str]) -> bool:
    path = change.path
    if is_named(path, BACKUPS):
        return True
    if _is_test_data(path):
        return False
    if is_named(path, RECORDS) and path not in in_check:
        return True
    if await git.size(change.new) > LARGEST_READ:
        return False
    return bool(MACHINE_CODE.match(await git.blob(change.new)))


def _is_test_data(path: str) -> bool:
    is_sample = is_named(path, "{fixture,example,sample}{,s}/**")
    return is_sample or is_expected_output(path) or (kind_of(path) == "fixture" and not _is_beside_tests(path))


def _is_beside_tests(path: str) -> bool:
    """A program that was built, or a log that was written, right in `tests/` is no fixture."""
    has_suffix = bool(posixpath.splitext(path)[1])
    return posixpath.basename(path) == "nohup.out" or (not has_suffix and is_named(path, "[Tt]est{,s}/*"))


def _has_its_kind(git: Git, tree: str, path: str) -> bool:
    """Whether the project keeps such files: the folder, other than the root, already has one with this suffix."""
    folder, name = posixpath.split(path)
    suffix = posixpath.splitext(name)[1]
    entry = git.trees.entry(tree, folder) if folder and suffix else None
    if not entry or git.has_file(tree, folder):
        return False
    return any(other.endswith(suffix) for other in git.trees.listing(entry.id))
