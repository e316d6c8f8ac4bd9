"""`goalward fleet`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from goalward import __version__
from goalward.cli.common import json_option, print_json, say
from goalward.errors import UserError

if TYPE_CHECKING:
    from goalward.fleet.health import Standing
    from goalward.fleet.nodes import Node


@click.group()
def fleet() -> None:
    """Run agents and checks on other machines, which you reach by SSH.

    \b
    Example:
      goalward fleet add big me@big.example.com
      goalward run --plan tasks.md --node big
    """
    if sys.platform == "win32":
        raise UserError("The fleet does not run on native Windows.", "Run goalward inside WSL: wsl --install")


def show(node: "Standing") -> None:
    say(f"{'✓' if node.state == 'ready' else '✗'} {node.name} ({node.destination}) is {node.state}: {node.summary}")


def intentions(node: "Node", python: str, cluster: str) -> str:
    return f"""On {node.destination}, goalward will:
  install itself ({__version__}) and its libraries in {node.root}, with {python}
  start a worker there for a trial job, and again for each run, until that run ends
  send it the repositories of the goals that you run, {"with" if node.allow_copy else "without"} their `copy` files
  use the agents and logins that are there, and send it none of yours
The worker reaches {cluster or "a Temporal server, which is started on this machine's loopback,"} through SSH."""


@fleet.command()
@click.argument("name")
@click.argument("destination", metavar="SSH_DESTINATION")
@click.option("--label", "labels", multiple=True, help="Something that it has, for checks that need it. Repeatable.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Builders at once. [default: from its size]"
)
@click.option("--allow-copy", is_flag=True, help="Send it the `copy` files, such as .env.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@json_option
def add(
    name: str, destination: str, labels: tuple[str, ...], jobs: int | None, allow_copy: bool, yes: bool, as_json: bool
) -> int:
    """Install goalward on a machine and add it to the fleet. Repeat the command to change its options.

    \b
    Example:
      goalward fleet add mini me@mini.local --label gpu --allow-copy
    """
    from goalward.fleet import adding
    from goalward.git.repo import Repo
    from goalward.store.settings_file import load_settings

    root = Path.cwd()
    with suppress(UserError):
        root = Repo.find(root).root
    settings = load_settings(root)
    node, python = adding.prepare(name, destination, settings)
    node = replace(node, labels=labels, jobs=jobs, allow_copy=allow_copy)
    say(intentions(node, python, settings.fleet.temporal), err=as_json)
    if not yes and not (sys.stdin.isatty() and click.confirm("Go ahead?", err=as_json)):
        raise UserError("Nothing was installed.", "To agree without being asked, add --yes.", status=3)
    standing = adding.add(node, python, settings)
    print_json(standing) if as_json else show(standing)
    return 0


@fleet.command()
@json_option
def status(as_json: bool) -> None:
    """Ask every node how it is.

    \b
    Example:
      goalward fleet status --json
    """
    from goalward.fleet.health import examine

    found = examine()
    if as_json:
        return print_json({"nodes": found})
    for node in found:
        show(node)
    return None if found else say("There are no nodes. Add one: goalward fleet add NAME USER@HOST")


@fleet.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="End its jobs now, and drop their work.")
@json_option
def remove(name: str, force: bool, as_json: bool) -> None:
    """Let a node's jobs end, then remove goalward from it and forget it.

    \b
    Example:
      goalward fleet remove mini
    """
    from goalward.fleet import nodes, removing

    removing.remove(nodes.named(name), force, lambda text: say(text, err=as_json))
    print_json({"removed": name}) if as_json else say(f"{name} is removed from the fleet.")
