"""The changes of many tasks from one git process, cut to what a person would read."""

import re
from collections.abc import Iterable
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from threading import Timer
from typing import IO

from msgspec import Struct

from goalward.git.command import USUAL_SECONDS, environment
from goalward.git.repo import Repo
from goalward.policy.state import Progress
from goalward.system.secrets import Mask
from goalward.text import CONTROLS

PER_FILE, PER_TASK, IN_ALL = 30_000, 150_000, 5_000_000  # bytes that are kept
MOST_READ, LONGEST_LINE = 40_000_000, 2000


class FilePatch(Struct):
    path: str
    added: int = 0
    removed: int = 0
    lines: list[bytes] = []
    size: int = 0
    cut: bool = False

    def text(self, mask: Mask) -> str:
        """Controls are spelt out: dropping them would hide part of the change."""
        text = mask.data(b"".join(self.lines)).decode(errors="replace").replace("\r\n", "\n")
        return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def revisions(progress: Progress) -> str:
    """A task's commit or, if it has not landed, its latest work and what that started from."""
    return progress.commit or (f"{progress.work.commit} {progress.work.base}" if progress.work else "")


def patches(repo: Repo, wanted: Iterable[str]) -> dict[str, list[FilePatch]]:
    """By each of `revisions`. One that git no longer has, or that comes after the limit, is left out."""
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


def _read(output: IO[bytes], by_commit: dict[bytes, str]) -> dict[str, list[FilePatch]]:
    found: dict[str, list[FilePatch]] = {}
    files, file = list[FilePatch](), FilePatch("")
    read, kept, task_end, in_hunk = 0, 0, 0, False
    while read < MOST_READ and (line := output.readline(LONGEST_LINE)):
        read += len(line)
        if not line.endswith(b"\n"):
            while read < MOST_READ and (rest := output.readline(1 << 16)) and not rest.endswith(b"\n"):
                read += len(rest)
            line += "…\n".encode()
        if line[:-1] in by_commit:
            files, task_end = found.setdefault(by_commit[line[:-1]], []), min(kept + PER_TASK, IN_ALL)
        elif line.startswith(b"diff --git "):
            file, in_hunk = FilePatch(re.split(' "?b/', line.decode(errors="replace"))[-1].rstrip('"\n')), False
            files.append(file)
        elif in_hunk or not line.startswith((b"index ", b"--- ", b"+++ ", b"new file mode 100644")):
            in_hunk |= line.startswith(b"@@")
            file.added += line.startswith(b"+")
            file.removed += line.startswith(b"-")
            if file.size < PER_FILE and kept < task_end:
                file.lines.append(line)
                file.size, kept = file.size + len(line), kept + len(line)
            else:
                file.cut = True
    file.cut |= read >= MOST_READ
    return found
