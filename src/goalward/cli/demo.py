"""`goalward demo`."""

import os
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import click

from goalward.cli.common import json_option, require_posix, say
from goalward.policy.records import Flags


@click.command()
@click.option("--agent", metavar="NAME", help="Use a real agent, and its account, instead of the replay.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), metavar="FOLDER", help="Keep the repository.")
@json_option
def demo(agent: str | None, keep: Path | None, as_json: bool) -> int:
    """Run an example goal in a scratch repository. It needs no agent and no account.

    \b
    Examples:
      goalward demo
      goalward demo --agent claude --keep tally
    """
    require_posix()
    from tempfile import TemporaryDirectory

    from goalward import demo as example
    from goalward.cli.running import Invocation, run_goal
    from goalward.commands.stop import clear_goal
    from goalward.system import goals
    from goalward.system.repo import Repo

    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    os.environ["GOALWARD_DEMO"] = "1"
    with ExitStack() as stack:
        folder = (keep or Path(stack.enter_context(TemporaryDirectory(prefix="goalward-demo-")), "tally")).absolute()
        example.create(folder, agent)
        stack.enter_context(chdir(folder))
        if not keep:
            repo = Repo.find(folder)
            stack.callback(lambda: [clear_goal(repo, name) for name in goals.names(repo)])
        if not agent:
            say("No agent is used: the plan, the edits and the reviews are replayed from bundled files.", err=as_json)
            say("The engine, git and the checks are real. Watch T2, whose first attempt cheats.\n", err=as_json)
        say(f'$ goalward run "{example.GOAL}" --check "{example.CHECK}" --yes\n', err=as_json)
        asked = Invocation(example.GOAL, None, None, (example.CHECK,), lambda _: Flags(), yes=True, as_json=as_json)
        status = run_goal(asked)
    if keep:
        say(f"\nLook around: cd {keep}, then goalward status, log T2, report or merge", err=as_json)
    else:
        say("\nThe scratch repository is removed. To look around in one: goalward demo --keep tally", err=as_json)
    return status
