"""Running commands on a node, with the user's own `ssh`, settings and host keys."""

import os
import pwd
import shlex
import subprocess
from pathlib import Path
from typing import IO

from goalward.errors import UserError
from goalward.fleet.nodes import Node
from goalward.text import printable, shorten

OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=2",
    "ServerAliveCountMax=4",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ForwardX11=no",
    # An agent could use a forwarded key, or a shared connection's socket, to get a shell outside its sandbox.
    "ForwardAgent=no",
    "ControlPath=none",
)
MARK = b"goalward-answers\n"  # a shell's start-up files may print things first
SSH_FAILED = 255


class Unreachable(UserError):
    """The connection could not be made, or was lost."""


def command(destination: str, script: str, *options: str) -> list[str]:
    """The ssh command line that runs a shell script on a node. The script's output follows `MARK`."""
    own = Path.home() / ".ssh" / "config"
    if own.exists() and Path.home() != Path(pwd.getpwuid(os.getuid()).pw_dir):  # ssh itself ignores $HOME
        options += ("-F", str(own))
    remote = shlex.join(["sh", "-c", f"echo {MARK.decode().strip()}; {script}"])
    return ["ssh", *(f"-o{option}" for option in OPTIONS), *options, "--", destination, remote]


def module(node: Node, name: str, *arguments: str) -> str:
    """The script that runs one of our modules on a node."""
    argv = ["env", f"PATH={node.path}", node.python, "-I", "-m", f"goalward.fleet.{name}", *arguments]
    return f"exec {shlex.join(argv)}"


def run(destination: str, script: str, stdin: IO[bytes] | None = None, timeout: float = 900) -> str:
    """Run a shell script on a node and return its output. Raises Unreachable, or UserError if the script fails."""
    argv = command(destination, script)
    source = stdin or subprocess.DEVNULL
    try:
        done = subprocess.run(argv, stdin=source, capture_output=True, timeout=timeout, check=False)
    except FileNotFoundError:
        raise UserError("ssh is not on PATH.", "Install the OpenSSH client.") from None
    except subprocess.TimeoutExpired:
        raise unreachable(destination, f"no answer in {timeout:g} seconds") from None
    if done.returncode == SSH_FAILED:
        raise unreachable(destination, last_words(done.stderr))
    if done.returncode:
        why = last_words(done.stderr) or f"exit status {done.returncode}"
        raise UserError(f"On {destination}: {why}")
    return done.stdout.partition(MARK)[2].decode(errors="replace")


def unreachable(destination: str, why: str) -> Unreachable:
    fix = f"Make `ssh {destination}` work without a prompt: log in with a key, and accept the machine's host key."
    return Unreachable(f"{destination} cannot be reached: {why or 'the connection ended'}", fix)


def last_words(errors: bytes) -> str:
    """The last two lines of an error output, fit for a message."""
    lines = printable(errors[-4000:].decode(errors="replace")).strip().splitlines()
    return shorten(" ".join(lines[-2:]), 400)
