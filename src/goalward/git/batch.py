"""A git command that keeps running, and answers one request after another."""

import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from subprocess import TimeoutExpired
from typing import BinaryIO, TypeVar

from goalward.git.command import USUAL_SECONDS, GitTimeout, failure, signal_git, start_git, with_second_try

T = TypeVar("T")
ENDING_SECONDS = 10  # for git to end once there are no more requests


class Conversation:
    """One running git. It is reached through a socket, which unlike a pipe can be given a deadline."""

    def __init__(self, args: Sequence[str], cwd: Path, env: Mapping[str, str], inherit: Sequence[int]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = start_git(args, cwd, env, inherit, theirs.fileno(), theirs.fileno(), self._errors)
        self._socket.settimeout(USUAL_SECONDS)
        self._answers: BinaryIO = self._socket.makefile("rb")

    def send(self, request: bytes) -> None:
        self._socket.sendall(request)

    def line(self) -> str:
        """The next line of the answer. Raises EOFError if git has ended."""
        line = self._answers.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return os.fsdecode(line[:-1])

    def read(self, size: int) -> bytes:
        """The next `size` bytes of the answer. Raises EOFError if git has ended."""
        data = self._answers.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def end(self, kill: bool = False) -> bytes:
        """Hang up, wait for git to end, and return what it wrote to standard error."""
        self._answers.close()
        self._socket.close()
        try:
            self.process.wait(0 if kill else ENDING_SECONDS)
        except TimeoutExpired:
            signal_git(self.process, signal.SIGKILL)
            self.process.wait()
        with self._errors:
            self._errors.seek(0)
            return self._errors.read()


class BatchCommand:
    """A git command in its batch mode, which saves a process for each request. Safe to share among threads.

    It is started by the first request, and again after it has died.
    """

    def __init__(self, args: Sequence[str], cwd: Path, env: Mapping[str, str], inherit: Sequence[int] = ()) -> None:
        self._name = args[0]
        self._start = partial(Conversation, args, cwd, env, inherit)
        self._conversation: Conversation | None = None
        self._lock = threading.Lock()

    def ask(self, request: bytes, read: Callable[[Conversation], T]) -> T:
        """Send a request that is safe to repeat, and return what `read` makes of the answer.

        If git dies, a new one is asked.
        """
        return with_second_try(partial(self.ask_once, request, read))

    def ask_once(self, request: bytes, read: Callable[[Conversation], T]) -> T:
        """Send a request, and return what `read` makes of the answer."""
        with self._lock:
            conversation = self._conversation or self._start()
            self._conversation = None  # until the whole answer is read, or its rest would be taken for the next
            try:
                conversation.send(request)
                answer = read(conversation)
            except (ConnectionError, EOFError):
                errors = conversation.end()
                raise failure(self._name, conversation.process.returncode, errors) from None
            except TimeoutError:
                conversation.end(kill=True)
                raise GitTimeout(self._name, USUAL_SECONDS) from None
            except BaseException:
                conversation.end(kill=True)
                raise
            self._conversation = conversation
            return answer

    def close(self) -> None:
        """End the process. A later request starts another."""
        with self._lock:
            if self._conversation:
                self._conversation.end()
            self._conversation = None
