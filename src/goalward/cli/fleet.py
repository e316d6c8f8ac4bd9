"""`goalward fleet`. Each subcommand imports its work itself, since the fleet cannot be loaded on Windows."""

import sys
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from goalward.cli.common import Count, json_option, print_json, say
from goalward.errors import UserError

if TYPE_CHECKING:
    from goalward.commands.fleet_status import NodeStatus


@click.group()
def fleet() -> None:
    """Run agents and checks on other machines, over SSH.

    Those machines are the fleet, and each of them is a node.

    \b
    Example:
      goalward fleet add big me@big.example.com
      goalward run --plan tasks.md --node big
    """
    if sys.platform == "win32":
        raise UserError("The fleet does not run on native Windows.", "Run goalward inside WSL: wsl --install")


def show(node: "NodeStatus") -> None:
    mark = "✓" if node.state == "ready" else "✗"
    say(f"{mark} {node.name} ({node.destination}) is {node.state}: {node.summary}")


@fleet.command()
@click.argument("name")
@click.argument("destination", metavar="SSH_DESTINATION")
@click.option(
    "--label",
    "labels",
    multiple=True,
    help="Give the machine this label, so that checks that need it can run there. Repeatable.",
)
@click.option(
    "-j",
    "--jobs",
    type=Count(),
    help="Run at most this many builders there at once. [default: from its cores and memory]",
)
@click.option("--allow-copy", is_flag=True, help="Send the machine the files in the setting `copy`, such as .env.")
@click.option("-y", "--yes", is_flag=True, help="Install without asking first.")
@json_option
def add(
    name: str, destination: str, labels: tuple[str, ...], jobs: int | None, allow_copy: bool, yes: bool, as_json: bool
) -> None:
    """Install goalward on a machine and add it to the fleet.

    NAME is what you want to call it, and SSH_DESTINATION is what you would give to ssh.
    Repeat the command to change its options.

    \b
    Example:
      goalward fleet add mini me@mini.local --label gpu --allow-copy
    """
    from goalward.commands import fleet_add

    settings = fleet_add.settings_here()
    node, python = fleet_add.prepare(name, destination, settings)
    node = replace(node, labels=labels, jobs=jobs, allow_copy=allow_copy)
    say(fleet_add.intentions(node, python, settings), err=as_json)
    if not yes and not (sys.stdin.isatty() and click.confirm("Go ahead?", err=as_json)):
        raise UserError("Nothing was installed.", "To agree without being asked, add --yes.", status=3)
    added = fleet_add.add(node, python, settings)
    if as_json:
        print_json(added)
    else:
        show(added)


@fleet.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether each machine of the fleet is ready.

    \b
    Example:
      goalward fleet status --json
    """
    from goalward.commands.fleet_status import examine

    found = examine()
    if as_json:
        print_json({"nodes": found})
    elif not found:
        say("There are no nodes. Add one: goalward fleet add NAME USER@HOST")
    else:
        for node in found:
            show(node)


@fleet.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="End the machine's jobs now, and discard their work.")
@json_option
def remove(name: str, force: bool, as_json: bool) -> None:
    """Take a machine out of the fleet.

    It waits for the jobs on the machine NAME to end, and then uninstalls goalward there.

    \b
    Example:
      goalward fleet remove mini
    """
    from goalward.commands import fleet_remove
    from goalward.fleet import nodes

    fleet_remove.remove(nodes.named(name), force, lambda text: say(text, err=as_json))
    if as_json:
        print_json({"removed": name})
    else:
        say(f"{name} is removed from the fleet.")
