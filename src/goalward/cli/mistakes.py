"""Advice for a command line that cannot be read. This is imported only once there is one."""

import shlex
import sys

import click

from goalward.plan.values import nearest


def unknown_command(root: click.Group, context: click.Context, word: str) -> click.UsageError:
    """The error for a first word that is no command, with what may have been meant."""
    return click.UsageError(f"There is no command {word!r}. {_advice(root, context, word)}".strip(), context)


def _advice(root: click.Group, context: click.Context, word: str) -> str:
    if " " in word:
        return f"To make that a goal: goalward run {shlex.quote(word)}"
    if word in ("help", "version"):
        return f"Did you mean `goalward --{word}`?"
    paths = _paths_by_last_word(root, context)
    meant = paths.get(nearest(word.lower(), paths), [])
    return f"Did you mean {' or '.join(f'`goalward {path}`' for path in meant)}?" if meant else ""


def _paths_by_last_word(root: click.Group, context: click.Context) -> dict[str, list[str]]:
    """For example, "retry" leads to "task retry"."""
    paths: dict[str, list[str]] = {}
    for name in root.list_commands(context):
        paths.setdefault(name, []).append(name)
        command = root.get_command(context, name)
        for subcommand in command.commands if isinstance(command, click.Group) else ():
            paths.setdefault(subcommand, []).append(f"{name} {subcommand}")
    return paths


def show_with_advice(error: click.ClickException) -> None:
    """Print click's error. Words that are left over are most often a text or a command without its quotes."""
    error.show()
    is_left_over = error.message.startswith("Got unexpected extra argument")
    may_belong_to_check = isinstance(error, click.NoSuchOption) and not error.possibilities and "--check" in sys.argv
    if is_left_over or may_belong_to_check:
        click.echo("If that is part of a text or a command, put the whole of it in quotes.", err=True)
