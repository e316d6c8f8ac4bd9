"""Write commands.md and settings.md from the commands and the settings themselves: python docs/reference.py"""

import inspect
import json
import tomllib
from collections import Counter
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
SHARED_FROM = 3  # an option of so many commands is described once, at the top

Option = tuple[str, str]  # its flags and its meaning


def pages() -> dict[Path, str]:
    """The text that each generated page should have."""
    return {HERE / "commands.md": commands_page(), HERE / "settings.md": settings_page()}


def commands_page() -> str:
    root = click.Context(goalward, info_name="goalward")
    contexts = list(subcommands(root))
    uses = Counter(option for context in contexts for option in options_of(context))
    shared = [option for option, number in uses.items() if number >= SHARED_FROM]
    sections = [command_section(context, shared) for context in contexts]
    return "\n\n".join([NOTICE, WORDS["commands"].strip(), option_list(shared), *sections]) + "\n"


def subcommands(parent: click.Context) -> Iterator[click.Context]:
    """A context for each command below `parent`, at any depth."""
    if isinstance(parent.command, click.Group):
        for name in parent.command.list_commands(parent):
            context = click.Context(parent.command.get_command(parent, name), parent, info_name=name)
            yield context
            yield from subcommands(context)


def options_of(context: click.Context) -> list[Option]:
    options = (each for each in context.command.params if isinstance(each, click.Option))
    return list(filter(None, (option.get_help_record(context) for option in options)))


def command_section(context: click.Context, shared: list[Option]) -> str:
    """A command's usage, its description and its own options. Shared ones are only named."""
    command = context.command
    path = command_name(context)
    options = options_of(context)
    borrowed = [f"[{flags.split()[0].rstrip(',')}]" for flags, meaning in options if (flags, meaning) in shared]
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    usage = " ".join(["goalward", path, *arguments, *borrowed])
    description = inspect.cleandoc(command.help).replace("\b\n", "").partition("Example")[0]
    parts = [
        f"{'#' * (len(path.split()) + 1)} {path}",
        "" if isinstance(command, click.Group) else f"    {usage}",
        description.strip(),
        option_list([option for option in options if option not in shared]),
    ]
    return "\n\n".join(filter(None, parts))


def option_list(options: list[Option]) -> str:
    return "\n".join(f"- `{flags}`: {meaning}" for flags, meaning in options)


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
