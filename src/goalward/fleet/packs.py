"""Code travels as git packs of what the other side lacks."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from goalward.system.objects import Objects
from goalward.system.repo import GitError

FEW = 1 << 20  # a smaller pack becomes loose objects, since git slows down among thousands of packs


def write(objects: Objects, wanted: Iterable[str], known: Iterable[str], file: Path) -> None:
    revisions = "".join(f"{line}\n" for line in (*wanted, *(f"^{name}" for name in known if objects.info(name))))
    command = ["pack-objects", "--revs", "--stdout", "--delta-base-offset", "-q"]
    with file.open("wb") as pack:
        _git(objects, command, revisions.encode(), None, pack.fileno())


def read(objects: Objects, file: Path) -> None:
    command = ["unpack-objects", "-q"] if file.stat().st_size < FEW else ["index-pack", "--stdin"]
    with file.open("rb") as pack:
        _git(objects, command, None, pack.fileno(), subprocess.DEVNULL)
    file.unlink()


def _git(objects: Objects, args: list[str], text: bytes | None, stdin: int | None, stdout: int) -> None:
    done = subprocess.run(
        ["git", *args],
        input=text,
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
        cwd=objects.git_dir,
        env=objects.env,
        start_new_session=True,
        check=False,
    )
    if done.returncode:
        raise GitError(f"git {args[0]} failed: {done.stderr[-500:].decode(errors='replace').strip()}")
