"""Running the `gh` program."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from msgspec import Struct

from goalward.github.errors import NoLogin, Unavailable
from goalward.jobs.sandbox import DENIED
from goalward.text import duration

# No prompts, no colours, and no requests but the one asked for.
PLAIN = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "false",
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "",
    "GH_FORCE_TTY": "",
    "GH_DEBUG": "",
}


class GhResult(Struct, frozen=True):
    """How a `gh` command ended."""

    status: int
    stdout: bytes
    stderr: str


def require_gh() -> None:
    if not shutil.which("gh"):
        raise NoLogin(
            "gh is not on PATH.", "Install the GitHub CLI (https://cli.github.com), then run `gh auth login`."
        )


def run_gh(args: Sequence[str], host: str, timeout: float, stdin: str = "") -> GhResult:
    """Run one `gh` command against a host."""
    require_gh()
    env = {**os.environ, **PLAIN, "GH_HOST": host}
    reply = _run(args, env, timeout, stdin)
    if reply.status and re.search(DENIED, reply.stderr):  # the sandbox hides its settings, but a token will do
        with tempfile.TemporaryDirectory() as empty:
            reply = _run(args, env | {"GH_CONFIG_DIR": empty}, timeout, stdin)
    return reply


def _run(args: Sequence[str], env: dict[str, str], timeout: float, stdin: str) -> GhResult:
    try:
        done = subprocess.run(["gh", *args], input=stdin.encode(), env=env, timeout=timeout, capture_output=True)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"GitHub did not answer `gh {' '.join(args[:2])}` within {duration(timeout)}.") from None
    return GhResult(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
