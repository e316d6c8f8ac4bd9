"""A second name for each object that a run writes.

`git gc --prune=now` deletes whatever is written while it runs, even if a ref leads to it by then.
"""

import os
from contextlib import suppress
from pathlib import Path


class Spares:
    def __init__(self, git_dir: Path, folder: Path) -> None:
        self._git_dir, self._folder = git_dir, folder
        self._own: list[str] = []  # other commands may use the folder meanwhile
        folder.mkdir(parents=True, exist_ok=True)
        self._restore()  # a killed run leaves them

    def keep(self, id: str) -> None:
        with suppress(OSError):  # it is packed or kept already, or the file system has no hard links
            os.link(self._place(id), f"{self._folder}/{id}")
            self._own.append(id)

    def close(self) -> None:
        if (self._git_dir / "gc.pid").exists():
            self._own.clear()  # more may go yet, for the next run to put back
        with suppress(FileNotFoundError):  # the goal has been cleared
            self._restore()
            while self._own:
                os.unlink(f"{self._folder}/{self._own.pop()}")

    def _restore(self) -> None:
        for id in os.listdir(self._folder):
            if not os.path.exists(place := self._place(id)):
                with suppress(FileExistsError, FileNotFoundError):  # another command got there first
                    os.makedirs(os.path.dirname(place), exist_ok=True)
                    os.link(f"{self._folder}/{id}", place)

    def _place(self, id: str) -> str:
        return f"{self._git_dir}/objects/{id[:2]}/{id[2:]}"
