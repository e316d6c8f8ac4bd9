"""Reading a tree's test files from git."""

import re
from collections.abc import Mapping

from goalward.evidence.protection import names
from goalward.git.client import Git
from goalward.languages import LANGUAGES

MOST_READ = 2000


class TestFiles:
    """The test files of one tree. They are read once, when they are first asked for."""

    def __init__(self, git: Git, tree: str) -> None:
        self._git = git
        self.tree = tree
        self._texts: dict[str, str] | None = None

    async def texts(self) -> Mapping[str, str]:
        """By path."""
        if self._texts is None:
            paths = [path for path in await self._git.files(self.tree) if _is_test(path)]
            self._texts = {path: await text_of(self._git, self.tree, path) for path in paths[:MOST_READ]}
        return self._texts

    async def related_to(self, path: str) -> list[str]:
        """Those that its language relates to a source file."""
        texts = await self.texts()
        languages = [language for language in LANGUAGES if language.grammar(path)]
        return [test for language in languages for test in language.related_tests(path, texts)]


async def text_of(git: Git, tree: str, path: str) -> str:
    """Empty if the tree has no such file."""
    data = await git.read(tree, path) or b""
    return data.decode(errors="replace")


def _is_test(path: str) -> bool:
    """The first condition is only for speed, in a tree of many files."""
    return re.search("(?i)test|spec|e2e", path) is not None and names.kind_of(path) == "test"
