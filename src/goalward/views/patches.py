"""The changes of many tasks from one git process, cut to what a person would read."""

import re
from collections.abc import Iterable, Iterator
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from threading import Timer
from typing import IO

from msgspec import Struct

from goalward.git.command import USUAL_SECONDS, environment
from goalward.git.repo import Repo
from goalward.jobs.secrets import Mask
from goalward.policy.tasks.state import Progress
from goalward.text import CONTROLS

# How many bytes are kept.
PER_FILE = 30_000
PER_TASK = 150_000
IN_ALL = 5_000_000

MOST_READ = 40_000_000
LONGEST_LINE = 2000
DULL_HEADERS = (b"index ", b"--- ", b"+++ ", b"new file mode 100644")


class FilePatch(Struct):
    """The change to one file. The counts cover all of it, even if `lines` is cut."""

    path: str
    added: int = 0
    removed: int = 0
    lines: list[bytes] = []
    size: int = 0
    cut: bool = False

    def text(self, mask: Mask) -> str:
        """The patch without secrets. Control characters are spelt out: dropping them would hide part of it."""
        text = mask.data(b"".join(self.lines)).decode(errors="replace").replace("\r\n", "\n")
        return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def revisions(progress: Progress) -> str:
    """A task's commit or, if it has not landed, its latest work and what that started from."""
    if progress.commit:
        return progress.commit
    if progress.work:
        return f"{progress.work.commit} {progress.work.base}"
    return ""


def patches(repo: Repo, wanted: Iterable[str]) -> dict[str, list[FilePatch]]:
    """Reads the change of each wanted `revisions`. One that git lacks, or that is past the limit, is left out."""
    by_commit = {each.split()[0].encode(): each for each in wanted if each}
    options = ("--stdin", "--root", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color")
    command = ["git", "-c", "core.quotePath=false", "diff-tree", *options]
    with TemporaryFile() as asked:  # not a pipe, which would be full before we had read anything
        asked.write("".join(f"{each}\n" for each in by_commit.values()).encode())
        asked.seek(0)
        with Popen(command, stdin=asked, stdout=PIPE, stderr=DEVNULL, cwd=repo.root, env=environment()) as git:
            assert git.stdout
            deadline = Timer(USUAL_SECONDS, git.kill)
            deadline.daemon = True
            deadline.start()
            found = _read(git.stdout, by_commit)
            deadline.cancel()
            git.kill()
    return found


class _CappedLines:
    """Reads git's output by line. It shortens long lines, and stops after MOST_READ bytes."""

    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._read = 0

    @property
    def is_at_limit(self) -> bool:
        return self._read >= MOST_READ

    def __iter__(self) -> Iterator[bytes]:
        while not self.is_at_limit:
            line = self._output.readline(LONGEST_LINE)
            if not line:
                return
            self._read += len(line)
            if not line.endswith(b"\n"):
                self._skip_rest_of_line()
                line += "…\n".encode()
            yield line

    def _skip_rest_of_line(self) -> None:
        while not self.is_at_limit:
            rest = self._output.readline(1 << 16)
            if not rest or rest.endswith(b"\n"):
                return
            self._read += len(rest)


def _read(output: IO[bytes], by_commit: dict[bytes, str]) -> dict[str, list[FilePatch]]:
    """Splits the output of `git diff-tree --stdin` by commit and by file."""
    found: dict[str, list[FilePatch]] = {}
    files: list[FilePatch] = []
    file = FilePatch("")
    kept = 0
    task_end = 0  # the value of `kept` at which this task has had its share
    in_hunk = False
    lines = _CappedLines(output)
    for line in lines:
        if line[:-1] in by_commit:
            files = found.setdefault(by_commit[line[:-1]], [])
            task_end = min(kept + PER_TASK, IN_ALL)
        elif line.startswith(b"diff --git "):
            path = re.split(' "?b/', line.decode(errors="replace"))[-1].rstrip('"\n')
            file = FilePatch(path)
            files.append(file)
            in_hunk = False
        elif in_hunk or not line.startswith(DULL_HEADERS):
            in_hunk |= line.startswith(b"@@")
            file.added += line.startswith(b"+")
            file.removed += line.startswith(b"-")
            if file.size < PER_FILE and kept < task_end:
                file.lines.append(line)
                file.size += len(line)
                kept += len(line)
            else:
                file.cut = True
    file.cut |= lines.is_at_limit
    return found
