"""Reading GitHub's REST API through the user's `gh`, which holds the login."""

import os
import re
import tempfile
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.core import Failed
from goalward.probes.programs import git, last_lines, require, run

T = TypeVar("T")
NAME = r"[\w.-]+/[\w.-]+?"
REMOTE = (
    rf"(?:https?://(?:[^/]*@)?([^/]+)/|\w+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/]*@)?([^/:]+):)({NAME})(?:\.git)?/?"
)
LOGIN = (
    "Run `gh auth login`, or set GH_TOKEN. A goal's sandbox hides that login "
    'unless goalward.toml has readable = ["~/.config/gh"] under [sandbox].'
)


class Absent(Failed):
    """GitHub has no such thing, or does not show it to this login."""


class Repository(Struct, frozen=True):
    host: str
    name: str
    timeout: float = 120

    def get(self, path: str, *flags: str) -> bytes:
        require("gh", "Install the GitHub CLI (https://cli.github.com), then run `gh auth login`.")
        env = {"GH_HOST": self.host, "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1", "GH_TELEMETRY": "false"}
        env |= dict.fromkeys(("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG"), "")
        endpoint = f"repos/{self.name}/{path}".rstrip("/")
        argv = ["gh", "api", endpoint, "--method", "GET", *flags]
        result = run(argv, self.timeout, env)
        if result.status and "permission denied" in result.log:  # the sandbox hides its settings, but a token will do
            with tempfile.TemporaryDirectory() as empty:
                result = run(argv, self.timeout, env | {"GH_CONFIG_DIR": empty})
        if result.status == 0:
            return result.out
        cause = f"gh could not read {endpoint}: {last_lines(result.log, 3)}"
        if result.status == 4 or re.search("HTTP 401|gh auth login", result.log):
            raise UserError(cause, LOGIN)
        if re.search("HTTP (404|422)", result.log):
            raise Absent(cause, "Check the number and --repo, and that `gh auth status` shows a login with access.")
        raise Failed(cause, "Try again when GitHub answers.")

    def one(self, path: str, kind: type[T]) -> T:
        return decode(self.get(path), kind, path)

    def pages(self, path: str, kind: type[T]) -> list[T]:
        # With a filter, every version of gh prints one page a line.
        text = self.get(f"{path}{'&' if '?' in path else '?'}per_page=100", "--paginate", "--jq", "tojson")
        return [decode(line, kind, path) for line in text.splitlines() or [b""]]

    def every(self, path: str, kind: type[T]) -> list[T]:
        """The items of a list that comes in pages."""
        return [one for page in self.pages(path, list[kind]) for one in page]  # type: ignore[valid-type]


def decode(data: bytes, kind: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise Failed(f"GitHub's answer for {path} is malformed: {error}", "Try again.") from None


def remote_url(cwd: Path | None = None) -> str:
    """The user's remote. A check's clone has none, so there the engine names it."""
    if url := os.environ.get("GOALWARD_REMOTE"):
        return url
    names = (git("remote", cwd=cwd) or "").split()
    return (names and git("remote", "get-url", "origin" if "origin" in names else names[0], cwd=cwd)) or ""


def find_repository(given: str | None, cwd: Path | None = None) -> Repository:
    """The repository given as [HOST/]OWNER/NAME or as a URL, or else the remote's."""
    text = given or os.environ.get("GH_REPO") or remote_url(cwd)
    host = os.environ.get("GH_HOST")
    if match := re.fullmatch(rf"(?:([\w.:-]+)/)?({NAME})", text, re.ASCII):
        return Repository(match[1] or host or "github.com", match[2])
    if match := re.fullmatch(REMOTE, text, re.ASCII):
        # The host of an SSH remote may be an alias, such as github.com-work.
        ssh = match[2] or match[3] or ""
        guess = "github.com" if "github.com" in ssh or "." not in ssh else ssh
        return Repository(match[1] or host or guess, match[4])
    raise UserError("No GitHub repository is known here.", "Name it with --repo OWNER/NAME.")
