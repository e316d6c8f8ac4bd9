"""Running one git command, and reading what it prints."""

import os
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO, TypeVar

from goalward.errors import UserError
from goalward.text import printable

T = TypeVar("T")

NEWER_GIT = "Install git 2.38 or newer."
CHECK_REPOSITORY = "Check the repository with: git fsck"

# Every call has a deadline, since git waits for ever on such things as a pipe named `.gitignore`.
USUAL_SECONDS = 600
BULK_SECONDS = 3600  # for a call that may move a whole checkout
SIGNING_SECONDS = 20

# Hooks and editors export these, and they would point our calls elsewhere or change what the arguments mean.
REDIRECTS = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_ATTR_SOURCE",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIFF_OPTS",
        "GIT_DIR",
        "GIT_GLOB_PATHSPECS",
        "GIT_GRAFT_FILE",
        "GIT_ICASE_PATHSPECS",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_LITERAL_PATHSPECS",
        "GIT_NAMESPACE",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never", "GIT_ASKPASS": ""}


class GitError(UserError):
    """A git command failed. `code` and `output` are its exit status and standard output."""

    def __init__(self, cause: str, fix: str = "", code: int = -1, output: bytes = b"") -> None:
        super().__init__(printable(cause), fix, status=1)
        self.code = code
        self.output = output


class GitTimeout(GitError):
    """A git command passed its deadline, and was ended."""

    def __init__(self, command: str, seconds: float) -> None:
        super().__init__(f"git {command} gave no answer in {seconds:g} seconds.")


class MissingObject(GitError):
    """The repository lacks an object that it should have, as after `git gc --prune=now` in the middle of a write."""

    def __init__(self, name: str) -> None:
        super().__init__(f"The repository has no object {name}.", CHECK_REPOSITORY)


def environment() -> dict[str, str]:
    """Our environment, without what would redirect git or make it ask a question."""
    inherited = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
    inherited.pop("GPG_TTY", None)
    return inherited | NO_PROMPTS | {"GIT_OPTIONAL_LOCKS": "0"}


def start_git(
    args: Sequence[str],
    cwd: Path | str,
    env: Mapping[str, str] | None = None,
    inherit: Sequence[int] = (),
    stdin: IO[bytes] | int = PIPE,
    stdout: IO[bytes] | int = PIPE,
    stderr: IO[bytes] | int = PIPE,
) -> Popen[bytes]:
    """Start git in a session of its own, where neither it nor ssh has a terminal to ask on."""
    try:
        return Popen(
            ["git", *args],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env=env or environment(),
            pass_fds=inherit,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        if error.filename == "git" or os.path.isdir(cwd):
            raise UserError("git is not on PATH.", NEWER_GIT) from None
        raise GitError(f"{cwd} does not exist.") from None


def signal_git(process: Popen[bytes], number: int) -> None:
    """Signal a started git and its children. macOS refuses if they have all ended meanwhile."""
    with suppress(PermissionError, ProcessLookupError):
        os.killpg(process.pid, number)


def finish_git(process: Popen[bytes], command: str, input: bytes | None, timeout: float) -> bytes:
    """Give a started git its input and return its output. Raises `GitError` if it fails or takes too long."""
    with process:
        try:
            output, errors = process.communicate(input, timeout)
        except TimeoutExpired:
            signal_git(process, signal.SIGKILL)
            raise GitTimeout(command, timeout) from None
        except KeyboardInterrupt:  # in its own session, git did not get the signal
            signal_git(process, signal.SIGINT)
            raise
    if process.returncode:
        raise failure(command, process.returncode, errors, output)
    return output


def run_git(
    args: Sequence[str],
    cwd: Path | str,
    input: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    inherit: Sequence[int] = (),
) -> bytes:
    """Run git and return its output. `inherit` are file descriptors, such as a lock, that it keeps open."""
    process = start_git(args, cwd, env, inherit)
    return finish_git(process, args[0], input, timeout or USUAL_SECONDS)


def with_second_try(call_git: Callable[[], T]) -> T:
    """Make a git call that is safe to repeat, and once more if it fails.

    The user's `git gc` may remove the pack that git is about to read, or the empty folder that it is about to write in.
    """
    try:
        return call_git()
    except GitTimeout:
        raise
    except GitError:
        return call_git()


def failure(command: str, code: int, errors: bytes, output: bytes = b"") -> GitError:
    """The error for a git that ended with this status and this on its standard error."""
    reason = errors[-2000:].decode(errors="replace").strip() or f"exit status {code}"
    return GitError(f"git {command} failed: {reason}", code=code, output=output)


def fields(output: str | bytes) -> list[str]:
    """The items of git's `-z` output."""
    return [field for field in os.fsdecode(output).split("\0") if field]


def as_fields(items: Iterable[str]) -> bytes:
    """The items as git's `-z` input."""
    return os.fsencode("".join(f"{item}\0" for item in items))


def quoted(text: str) -> str:
    """The text in quotes, as git reads a value in its settings or a path in a list."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def parse_config(listing: str) -> dict[str, str]:
    """The settings in the output of `git config -z --list`, which has sections and keys in lower case."""
    settings = {}
    for field in fields(listing):
        key, has_value, value = field.partition("\n")
        settings[key] = value if has_value else "true"
    return settings


def enabled(value: str | None) -> bool:
    """A git setting as a boolean."""
    return (value or "").lower() not in ("", "0", "false", "no", "off")
