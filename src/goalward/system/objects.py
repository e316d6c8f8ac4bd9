"""A repository's object store, read and written without starting a process each time. Safe to share among threads."""

import hashlib
import os
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, TypeVar

from goalward.system.recent import Recent
from goalward.system.repo import GitError, environment, parse_config, quoted, run_git
from goalward.system.spares import Spares

T = TypeVar("T")
SMALL = 1 << 16

# What the user has set for their own checkout and must not apply to our calls.
OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "core.ignoreStat": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.safeCrlf": "false",
    "core.quotePath": "false",
    "index.sparse": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "lfs.skipDownloadErrors": "true",
}


class Child:
    """A git process that answers one request after another, and is started again when it has died."""

    def __init__(self, start: Callable[[], Popen[bytes]]) -> None:
        self._start = start
        self._process: Popen[bytes] | None = None
        self._lock = threading.RLock()

    def ask(self, request: bytes, read: Callable[[IO[bytes]], T]) -> T:
        """The answer, as `read` gives it. That raises EOFError if the answer is cut short."""
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(request)
                process.stdin.flush()
                return read(process.stdout)
            except (BrokenPipeError, EOFError):
                reason = self.close()
                raise GitError(f"git failed: {reason or 'it was ended'}", code=process.returncode) from None
            except BaseException:
                self.close()  # half an answer would be taken for the next one
                raise

    def close(self) -> str:
        """End the process, and return its last complaint."""
        with self._lock:
            process, self._process = self._process, None
            errors = process.communicate()[1] if process else None
            return (errors or b"").decode(errors="replace").strip()


class Objects:
    def __init__(self, git_dir: Path, lock_fd: int | None = None, spares: Spares | None = None) -> None:
        self.git_dir, self._spares = git_dir, spares
        self.lock = () if lock_fd is None else (lock_fd,)
        overrides = " ".join(f"'{key}={value}'" for key, value in OVERRIDES.items())
        self.env = environment() | {"GIT_DIR": str(git_dir), "GIT_NO_REPLACE_OBJECTS": "1", "GIT_FLUSH": "1"}
        self.env["GIT_INDEX_VERSION"] = "2"  # the one that DotGit reads
        if spares:
            self.env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = quoted(str(spares.folder))
        self.env["GIT_CONFIG_PARAMETERS"] = f"{self.env.get('GIT_CONFIG_PARAMETERS', '')} {overrides}".strip()
        self._reader = Child(lambda: self.spawn("cat-file", "--batch-command"))
        self._blobs = Recent[bytes](8 << 20)  # a new file is read again for the scans, and for each workspace

    def close(self) -> None:
        self._reader.close()
        if self._spares:
            self._spares.close()

    def keep(self, id: str, draft: str = "") -> str:
        """Keep a new object safe from `git gc`."""
        if self._spares:
            self._spares.keep(id, draft)
        return id

    def spawn(self, *args: str, stderr: int = DEVNULL, inherit: Sequence[int] = ()) -> Popen[bytes]:
        return Popen(
            ["git", *args],
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
            cwd=self.git_dir,
            env=self.env,
            pass_fds=inherit,
            start_new_session=True,
        )

    def run(self, *args: str, input: bytes = b"", timeout: float | None = None) -> str:
        return os.fsdecode(run_git(args, self.git_dir, input, self.env, timeout))

    @cached_property
    def config(self) -> Mapping[str, str]:
        return parse_config(self.run("config", "-z", "--list"))

    @cached_property
    def algorithm(self) -> str:
        return self.config.get("extensions.objectformat", "sha1")

    def info(self, name: str) -> tuple[str, str, int] | None:
        """The id, the kind and the size of the object that `name` stands for."""
        if (known := self._blobs.get(name)) is not None:
            return name, "blob", len(known)
        header = self._ask("info", name)[0]
        return (header[0].decode(), header[1].decode(), int(header[2])) if header else None

    def read(self, name: str) -> bytes:
        if (known := self._blobs.get(name)) is not None:
            return known
        header, content = self._ask("contents", name)
        if not header:
            raise GitError(f"The repository has no object {name}.", "Check it with: git fsck")
        return content

    def _ask(self, command: str, name: str) -> tuple[list[bytes], bytes]:
        def answer(stream: IO[bytes]) -> tuple[list[bytes], bytes]:
            header = stream.readline().split()
            if not header:
                raise EOFError
            if not header[-1].isdigit():
                return [], b""
            if command == "info":
                return header, b""
            content = stream.read(int(header[2]))
            if not stream.read(1):
                raise EOFError
            return header, content

        if "\n" in name:
            return [], b""
        request = os.fsencode(f"{command} {name}\n")
        with suppress(GitError):
            return self._reader.ask(request, answer)
        return self._reader.ask(request, answer)

    def id_of(self, kind: str, content: bytes) -> str:
        return hashlib.new(self.algorithm, b"%s %d\0%s" % (kind.encode(), len(content), content)).hexdigest()

    def write(self, kind: str, content: bytes) -> str:
        """Store a loose object. A long-lived `hash-object` would trust packs that `git gc` has since pruned."""
        id = self.id_of(kind, content)
        if kind == "blob" and len(content) < SMALL:
            self._blobs.put(id, content, len(content) + 300)
        folder = f"{self.git_dir}/objects/{id[:2]}"
        path = f"{folder}/{id[2:]}"
        with suppress(OSError):
            os.utime(path)  # a recent object is safe from `git gc`
            self.keep(id)
            if os.stat(path).st_size:  # a power cut leaves empty ones
                return id
        draft = f"{folder}/tmp_obj_{os.urandom(6).hex()}"  # `git gc` removes abandoned files with such names
        level = 0 if kind == "tree" else 1  # a tree is mostly hashes, which do not shrink
        while True:
            try:
                create(draft, zlib.compress(b"%s %d\0%s" % (kind.encode(), len(content), content), level), 0o444)
                self.keep(id, draft)
                os.replace(draft, path)
                return id
            except FileNotFoundError:  # there is no such folder, or `git gc` took the draft
                with suppress(FileExistsError):
                    os.mkdir(folder)
                    mode = os.stat(f"{self.git_dir}/objects").st_mode  # a group may share the repository
                    with suppress(FileNotFoundError):  # `git gc` removes empty folders
                        os.chmod(folder, mode)


def create(path: str, content: bytes, mode: int = 0o666) -> None:
    """Write a file that does not exist yet, so never through a link."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)
