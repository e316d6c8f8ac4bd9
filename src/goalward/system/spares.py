"""A second name for each object that a run writes, in a folder that our own git calls also read.

`git gc --prune=now` deletes whatever is written while it runs, even if a ref leads to it by then.
"""

import os
import time
from contextlib import suppress
from glob import iglob
from pathlib import Path

PATIENCE = 30  # seconds


class Spares:
    def __init__(self, git_dir: Path, folder: Path) -> None:
        self.folder, self._objects, self._gc = folder, git_dir / "objects", git_dir / "gc.pid"
        self._own: list[str] = []  # other commands may use the folder meanwhile
        folder.mkdir(parents=True, exist_ok=True)
        self._restore()  # a killed run leaves them

    def keep(self, id: str, draft: str) -> None:
        name = f"{id[:2]}/{id[2:]}"
        with suppress(OSError):  # it is packed or kept already, or the file system has no hard links
            _link(draft or f"{self._objects}/{name}", f"{self.folder}/{name}")
            self._own.append(name)
        if self._packed_at() != self._restored_at and not self._gc.exists():
            self._restore()

    def close(self) -> None:
        if self._own and not self._gc_has_ended():
            self._own.clear()  # more may go yet, for the next run to put back
        with suppress(FileNotFoundError):  # the goal has been cleared
            self._restore()
            while self._own:
                os.unlink(f"{self.folder}/{self._own.pop()}")

    def _gc_has_ended(self) -> bool:
        deadline = time.monotonic() + PATIENCE
        with suppress(OSError, ValueError):  # there is none, or a killed one has left its file
            while time.monotonic() < deadline:
                os.kill(int(self._gc.read_text().partition(" ")[0]), 0)
                time.sleep(0.05)
            return False
        return True

    def _packed_at(self) -> float:
        return os.path.getmtime(packs) if os.path.isdir(packs := f"{self._objects}/pack") else 0

    def _restore(self) -> None:
        self._restored_at = self._packed_at()
        for name in iglob("??/*", root_dir=self.folder):
            with suppress(FileExistsError, FileNotFoundError):  # it was not taken, or another command got there first
                _link(f"{self.folder}/{name}", f"{self._objects}/{name}")


def _link(old: str, new: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(new))
    os.link(old, new)
