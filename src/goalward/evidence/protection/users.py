"""What the files that use a file say about it."""

import asyncio
import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from goalward.evidence.protection import standards
from goalward.evidence.protection.judges import supports_tests
from goalward.evidence.protection.names import CODE, FOR_TESTS, could_be_script, kind_of
from goalward.plan.paths import matches
from goalward.policy.records import Guarded
from goalward.system.git import Change, Git
from goalward.system.repo import GitError, fields


async def only_tests_use(git: Git, tree: str, change: Change, files: Sequence[str]) -> bool:
    """Whether it is a helper or an expected output that lives outside the test folders."""
    path, name = change.path, posixpath.basename(change.path)
    if not change.old or (matches(path, files) and not FOR_TESTS.search(path)):
        return False
    if CODE.search(path):
        if not supports_tests(path, (await git.blob(change.old)).decode(errors="replace")):
            return False
        users = await _grep(git, tree, _imports(path), "*" + posixpath.splitext(path)[1])
        return all(user == path or kind_of(user) or could_be_script(user) for user in users)
    if standards.GOLDEN.search(path):
        return True
    if not files or not standards.OUTPUT.search(path):
        return False
    users = list(filter(CODE.search, await _grep(git, tree, _word(name))))
    return bool(users) and all(map(kind_of, users))


async def with_importers(git: Git, tree: str, file: Guarded) -> Guarded:
    """An edit to a test file reaches further if other tests take a helper or a base class from it."""
    suffix = posixpath.splitext(file.path)[1]
    if (file.kind, file.change) != ("test", "modified") or file.reaches or not re.match(r"\.(py|[cm]?[jt]s)", suffix):
        return file
    return replace(
        file, reaches=bool(await _grep(git, tree, _imports(file.path), f":(icase)*test*{suffix}", "*.spec.*"))
    )


def _imports(path: str) -> str:
    """A pattern for the lines that import the module."""
    folder, (stem, suffix) = posixpath.dirname(path), posixpath.splitext(posixpath.basename(path))
    if suffix == ".go":
        return f'{_word(folder)}"'
    name = posixpath.basename(folder) if stem in ("__init__", "index") else stem
    return rf"(import|from|require)([^A-Za-z0-9_].*)?[ ./]{_word(name)}([^A-Za-z0-9_]|$)"


def _word(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", ".", name)


async def _grep(git: Git, tree: str, pattern: str, *among: str) -> list[str]:
    try:
        found = await asyncio.to_thread(git.repo.git, "grep", "-lzIE", "-e", pattern, tree, "--", *among)
    except GitError as error:
        if error.code == 1:  # nothing matches
            return []
        raise
    return [name.partition(":")[2] for name in fields(found)]
