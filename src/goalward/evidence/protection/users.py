"""What the files that use a file say about it."""

import asyncio
import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from goalward.evidence.protection import standards
from goalward.evidence.protection.judges import supports_tests
from goalward.evidence.protection.names import CODE, FOR_TESTS, NAMED_JUDGE, could_be_script, kind_of, module_of
from goalward.plan.paths import matches
from goalward.policy.records import Guarded
from goalward.system.git import Change, Git
from goalward.system.repo import GitError, fields

ANSWERS = re.compile(r"(?im)^(?:export const |exports\.)?(?:expected\w*|want\w*|(?:test_?)?cases|answers) = ")
SAMPLES = re.compile(r"(?i)(?:^|[/_.-])(?:data/|(?:case|sample|example|fixture|vector|answer|input|output)s?[\d/_.-])")
QUOTE = "[\"'`/]"


async def only_tests_use(git: Git, tree: str, change: Change, files: Sequence[str]) -> bool:
    """Whether it is a helper, or the tests' data, that lives outside the test folders."""
    path = change.path
    if not change.old or (matches(path, files) and not FOR_TESTS.search(path)):
        return False
    if CODE.search(path):
        text = (await git.blob(change.old)).decode(errors="replace")
        helps = supports_tests(path, text)
        if not (helps or ANSWERS.search(text)):
            return False
        users = await _grep(git, tree, _imports(path), "*" + posixpath.splitext(path)[1])
        if helps:
            return all(user == path or kind_of(user) or could_be_script(user) for user in users)
    elif standards.GOLDEN.search(path):
        return True
    elif standards.OUTPUT.search(path) and (files or SAMPLES.search(path)):
        users = await _readers(git, tree, path)
    else:
        return False
    if not users or not all(kind_of(user) or NAMED_JUDGE.fullmatch(user) for user in users):
        return False
    # Where the tests run none of the project's code, the data is itself what they test.
    return bool(files) or await _runs_product(git, tree, users)


async def _readers(git: Git, tree: str, path: str) -> list[str]:
    """The code that names the file or, since a path may be computed, the start of its name or one of its folders."""
    *folders, name = path.split("/")
    start = re.split("[^A-Za-z]", name)[0]
    patterns = [_word(name), f"{QUOTE}{start}[_-]?[{{*$%]"][: 2 if start else 1]
    for pattern in (*patterns, *(f"{QUOTE}{_word(folder)}{QUOTE}" for folder in reversed(folders))):
        if users := list(filter(CODE.search, await _grep(git, tree, pattern))):
            return users
    return []


async def _runs_product(git: Git, tree: str, tests: Sequence[str]) -> bool:
    """Whether the tests name any source file of the project."""
    texts = b" ".join([await git.read(tree, test) or b"" for test in tests])
    words = set(re.findall(r"\w+", texts.decode(errors="replace")))
    sources = (path for path in await git.files(tree) if CODE.search(path) and not kind_of(path))
    return any(module_of(path) in words or path.endswith((".go", ".rs")) for path in sources)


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
    if path.endswith(".go"):
        return f'{_word(posixpath.dirname(path))}"'
    return rf"(import|from|require)([^A-Za-z0-9_].*)?[ ./]{_word(module_of(path))}([^A-Za-z0-9_]|$)"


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
