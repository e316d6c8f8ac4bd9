"""Starts the first process of a job, inside its sandbox. Supervisors import this."""

import errno
import os
import signal

from goalward.jobs import landlock, mounts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

CANNOT_START = 127


def spawn(request: "dict[str, Any]", streams: list[int]) -> int:
    """Start the requested command on these standard streams, in a session of its own. Returns its pid.

    If it cannot start, it says why on its standard error and exits with status 127, as a shell would.
    """
    # Until the child has become the command, a signal would run this process's handlers in it.
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1))
    try:
        pid = os.fork()
        if not pid:
            _become_the_command(request, streams)
        return pid
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)


def _become_the_command(request: "dict[str, Any]", streams: list[int]) -> "NoReturn":
    argv = request["argv"]
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.setsid()
        _reset_signals()
        if request["mounts"]:
            mounts.enter(request["mounts"])
        os.chdir(request["cwd"])  # after the mounts, which would otherwise not apply to relative paths
        if request["landlock"]:
            landlock.restrict(*request["landlock"])
        _execute(argv, request["env"])
    except (OSError, ValueError) as error:
        os.write(2, cannot_start(argv[0], error))
    finally:
        os._exit(CANNOT_START)


def _reset_signals() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _execute(argv: tuple[str, ...], env: dict[str, str]) -> None:
    """Like `os.execvpe`, which imports a module first: the sandbox may have hidden that."""
    program = argv[0]
    if os.sep not in program:
        places = [os.path.join(folder, program) for folder in env.get("PATH", os.defpath).split(os.pathsep)]
        programs = [path for path in places if os.access(path, os.X_OK) and os.path.isfile(path)]
        if not programs:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
        program = programs[0]
    os.execve(program, argv, env)


def cannot_start(program: str, error: Exception) -> bytes:
    return f"goalward: cannot start {program}: {error}\n".encode(errors="replace")
