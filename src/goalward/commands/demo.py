"""`demo`: run the bundled example goal in a scratch repository."""

import os
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from goalward import demo
from goalward.commands.run import RunRequest, run_goal
from goalward.commands.run_stages import UserInterface
from goalward.commands.stop import clear_goal
from goalward.git.repo import Repo
from goalward.store import goal_folders


def run_demo(agent: str | None, keep: Path | None, terminal: UserInterface) -> int:
    """Run the example with a real agent or with the replay, in the folder `keep` or in one that is then removed."""
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    os.environ["GOALWARD_DEMO"] = "1"
    if keep:
        demo.create(keep.absolute(), agent)
        status = _run_example(keep.absolute(), agent, terminal)
        terminal.say(f"\nLook around: cd {keep}, then try `goalward status`, `goalward log T2` or `goalward report`.")
        return status
    with TemporaryDirectory(prefix="goalward-demo-") as scratch:
        folder = Path(scratch, "tally").absolute()
        demo.create(folder, agent)
        try:
            status = _run_example(folder, agent, terminal)
        finally:
            _clear_goals(Repo.find(folder))  # their workspaces lie outside the folder
    terminal.say("\nThe scratch repository is removed. To look around in one: goalward demo --keep tally")
    return status


def _run_example(folder: Path, agent: str | None, terminal: UserInterface) -> int:
    if not agent:
        terminal.say("No agent is used: the plan, the edits and the reviews are replayed from bundled files.")
        terminal.say("The engine, git and the checks are real. Watch T2, whose first attempt cheats.\n")
    terminal.say(f'$ goalward run "{demo.GOAL}" --check "{demo.CHECK}" --yes\n')
    with chdir(folder):
        return run_goal(RunRequest(text=demo.GOAL, checks=(demo.CHECK,), flags={"yes": True}), terminal)


def _clear_goals(repo: Repo) -> None:
    for name in goal_folders.names(repo):
        clear_goal(repo, name)
