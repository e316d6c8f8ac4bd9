"""`goalward demo`."""

from pathlib import Path

import click

from goalward.cli.common import json_option, require_posix


@click.command()
@click.option("--agent", metavar="NAME", help="Use this real agent, and its quota, instead of the recorded replies.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Make the repository in this folder, and keep it afterwards.",
)
@json_option
def demo(agent: str | None, keep: Path | None, as_json: bool) -> int:
    """Run an example goal in a scratch repository. It needs no agent and no account.

    \b
    Examples:
      goalward demo
      goalward demo --agent claude --keep tally
    """
    require_posix()
    from goalward.cli.terminal import Terminal
    from goalward.commands.demo import run_demo

    return run_demo(agent, keep, Terminal(as_json))
