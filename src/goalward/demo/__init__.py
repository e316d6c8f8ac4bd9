"""An example goal in a scratch repository, run by the real engine."""

import sys
from pathlib import Path

import tomlkit

from goalward.errors import UserError
from goalward.git.command import run_git
from goalward.git.repo import Repo
from goalward.jobs.sandbox import mechanism

EDITS = Path(__file__).with_name("edits")
GOAL = "Add CSV export"
CHECK = "python3 -m unittest"
REPLAY = "replay"
# The repository must not depend on who the user is, or on how they sign and check their commits.
GIT_SETTINGS = {
    "user.name": "goalward demo",
    "user.email": "demo@example.invalid",
    "commit.gpgsign": "false",
    "core.hooksPath": "/dev/null",
    "core.autocrlf": "false",
}


def create(folder: Path, agent: str | None) -> None:
    """Make the example project. With no agent, its settings name one that replays the bundled edits."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise UserError(f"{folder} is not empty.", "Name a new or empty folder for the demo.")
    run_git(["init", "--quiet", "--initial-branch=main"], folder)
    repo = Repo.find(folder)
    for key, value in GIT_SETTINGS.items():
        repo.git("config", key, value)
    repo.git("apply", str(EDITS / "start.patch"))
    (folder / "goalward.toml").write_text(tomlkit.dumps(_settings(agent)), encoding="utf-8")
    repo.git("add", "--all")
    repo.git("commit", "--quiet", "--message", "Add up expenses")


def _settings(agent: str | None) -> dict[str, object]:
    """Settings that override the user's own, wherever those could change the demo."""
    roles = {role: [agent or REPLAY] for role in ("plan", "build", "review", "judge")}
    settings: dict[str, object] = {"checks": [], "setup": "", "notify": [], "review": "standard", "roles": roles}
    if not agent:
        script = Path(__file__).with_name("replay.py")
        settings["agents"] = {REPLAY: {"command": [sys.executable, "-I", str(script)]}}
        # The replay is our own script, so it may run where there is no sandbox. A real agent may not.
        settings["sandbox"] = {"enabled": bool(mechanism())}
    return settings
