"""A job's output: stored masked and bounded by its supervisor, and read back by lines or from its end."""

import os
from collections import deque
from collections.abc import Iterator

from goalward.jobs.secrets import Mask, MaskedStream

CHUNK = 1 << 18
LONGEST_LINE = 4 << 20


def create(path: str) -> int:
    """Open a new, empty file that only its owner can read."""
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)


def write_all(file: int, data: bytes) -> None:
    while data:
        data = data[os.write(file, data) :]


class Capture:
    """Stores one stream. Past `limit` bytes, only its end is kept, and is added when the stream closes."""

    def __init__(self, path: str, mask: Mask, limit: int) -> None:
        self.file = create(path)
        self.stream = MaskedStream(mask)
        self.limit = limit
        self.size = 0  # of the file
        self.kept = 0  # the size of `end`
        self.dropped = 0
        self.end: deque[bytes] = deque()

    def add(self, chunk: bytes) -> None:
        data = self.stream.feed(chunk)
        if self.size < self.limit:
            self._store(data)
        elif data:
            self.end.append(data)
            self.kept += len(data)
            while self.kept - len(self.end[0]) > self.limit // 50:
                size = len(self.end.popleft())
                self.kept -= size
                self.dropped += size

    def finish(self) -> None:
        self.add(b"")
        if self.dropped:
            self._store(f"\n[goalward left out {self.dropped:,} bytes here]\n".encode())
        self._store(b"".join(self.end))

    def _store(self, data: bytes) -> None:
        write_all(self.file, data)
        self.size += len(data)


class Lines:
    """Reads the lines of a growing file, without their line feeds. A line that is too long is cut."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0
        self.rest = b""  # a line that is not finished yet

    def read(self, last: bool) -> Iterator[list[bytes]]:
        """What has been added, a batch at a time; `last` says that the file is complete."""
        for chunk in self._new_chunks():
            lines = chunk.split(b"\n")
            lines[0] = self.rest + lines[0][: LONGEST_LINE - len(self.rest)]
            self.rest = lines.pop()
            yield lines
        if last and self.rest:
            yield [self.rest]

    def _new_chunks(self) -> Iterator[bytes]:
        """What the file has gained until now. It stops there, since a job may write faster than this reads."""
        size = os.path.getsize(self.path) if os.path.exists(self.path) else 0
        if size <= self.offset:
            return
        with open(self.path, "rb", buffering=0) as file:
            file.seek(self.offset)
            while chunk := file.read(min(CHUNK, size - self.offset)):
                self.offset += len(chunk)
                yield chunk


def tail(path: str | os.PathLike[str], limit: int) -> str:
    """The last `limit` bytes of a file as text, or nothing if there is no such file."""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - limit, 0))
            return file.read(limit).decode(errors="replace")
    except FileNotFoundError:
        return ""
