"""Write commands.md and settings.md from the commands and the settings themselves: python docs/reference.py"""

import inspect
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import click
from msgspec import Struct, structs

from goalward.cli import goalward
from goalward.store.settings import Settings

HERE = Path(__file__).parent
WORDS = tomllib.loads((HERE / "reference.toml").read_text())
NOTICE = "<!-- Written by `make reference`. Edit the source or docs/reference.toml, and not this page. -->"


def pages() -> dict[Path, str]:
    """The text that each generated page should have."""
    return {HERE / "commands.md": commands_page(), HERE / "settings.md": settings_page()}


def commands_page() -> str:
    root = click.Context(goalward, info_name="goalward")
    sections = [command_section(context) for context in subcommands(root)]
    return "\n\n".join([NOTICE, WORDS["commands"].strip(), *sections]) + "\n"


def subcommands(parent: click.Context) -> Iterator[click.Context]:
    """A context for each command below `parent`, at any depth."""
    if isinstance(parent.command, click.Group):
        for name in parent.command.list_commands(parent):
            context = click.Context(parent.command.get_command(parent, name), parent, info_name=name)
            yield context
            yield from subcommands(context)


def command_section(context: click.Context) -> str:
    command = context.command
    path = command_name(context)
    usage = " ".join(["goalward", path, *command.collect_usage_pieces(context)])
    description, _, examples = inspect.cleandoc(command.help).replace("\b\n", "").partition("Example")
    example_lines = inspect.cleandoc(examples.partition("\n")[2]).splitlines()
    options = [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]
    rows = [(f"`{flags}`", meaning) for flags, meaning in filter(None, options)]
    parts = [
        f"{'#' * (len(path.split()) + 1)} {path}",
        f"```text\n{usage}\n```",
        description.strip(),
        table(("option", "meaning"), rows) if rows else "",
        "\n".join(["```sh", *(line.strip() for line in example_lines), "```"]),
    ]
    return "\n\n".join(filter(None, parts))


def command_name(context: click.Context) -> str:
    """The words after `goalward`, such as "task take"."""
    return f"{command_name(context.parent)} {context.info_name}".strip() if context.parent else ""


def settings_page() -> str:
    defaults = dict(keys(Settings))
    meanings = WORDS["meanings"]
    if unmatched := defaults.keys() ^ meanings.keys():
        raise SystemExit(f"reference.toml and the settings differ in these keys: {', '.join(sorted(unmatched))}")
    rows = [(f"`{key}`", shown_default(default), meanings[key]) for key, default in defaults.items()]
    return "\n\n".join([NOTICE, WORDS["settings"].strip(), table(("key", "default", "meaning"), rows)]) + "\n"


def keys(struct: type[Struct], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key of a table of settings, with its default."""
    for field in structs.fields(struct):
        named = get_origin(field.type) is dict
        kind = get_args(field.type)[1] if named else field.type
        key = prefix + field.name + (".NAME" if named else "")
        if isinstance(kind, type) and issubclass(kind, Struct):
            yield from keys(kind, f"{key}.")
        else:
            yield key, None if named else field.default


def shown_default(value: Any) -> str:
    return "" if value in (None, "", ()) else f"`{json.dumps(value)}`"


def table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text)
