"""The agents that goalward can call.

A new CLI is one line in `PROGRAMS`, and one file in `drivers/` that defines `DRIVER`: how to start the CLI, what its
lines of output mean, and where it keeps its files. `drivers/cursor.py` is a short one.
"""

import os
import shutil
import zlib
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from goalward.errors import UserError
from goalward.policy.records import Role
from goalward.store.settings import AgentSettings, Settings

if TYPE_CHECKING:
    from goalward.agents.driver import Driver

# Each name with its program, in the default order of preference.
PROGRAMS = {
    "claude": "claude",
    "codex": "codex",
    "gemini": "gemini",
    "copilot": "copilot",
    "opencode": "opencode",
    "cursor": "cursor-agent",
    "grok": "grok",
}
BUILT_IN = tuple(PROGRAMS)


def load_driver(name: str) -> "Driver":
    driver: Driver = import_module(f"goalward.agents.drivers.{name}").DRIVER
    return driver


def driver_for(name: str, protocol: str) -> "Driver | None":
    """What reads this agent's events. A text agent has none."""
    if protocol == "acp":
        return load_driver("acp")
    return load_driver(name) if name in BUILT_IN and not protocol else None


def command(name: str, settings: AgentSettings) -> tuple[str, ...]:
    program, *arguments = settings.command or (PROGRAMS.get(name, name),)
    return os.path.expanduser(program), *arguments


def locate(program: str, root: str = "") -> str | None:
    """A program as the user would find it, never in a workspace, where a builder could swap its own reviewer."""
    if os.sep not in program:
        return shutil.which(program)
    folders = [root] if root else [Path.cwd(), *Path.cwd().parents]  # one of these is the checkout's root
    return next(filter(None, (shutil.which(os.path.join(folder, program)) for folder in folders)), None)


def family(name: str, settings: AgentSettings) -> str:
    """The built-in CLI that is behind this agent, if any: `claude` for the command `claude-agent-acp`."""
    stem = os.path.basename(command(name, settings)[0]).partition("-")[0]
    return next((known for known in (name, stem) if known in BUILT_IN), "")


def capacity_key(name: str, settings: AgentSettings) -> str:
    """The name under which all goals count this agent. Two projects may give one name to different programs."""
    return f"{name}-{zlib.crc32(repr(settings.command).encode()):08x}" if settings.command else name


def installed(settings: Settings) -> list[str]:
    """The agents that the settings give a command, then the built-in ones that are on PATH."""
    defined = [name for name, agent in settings.agents.items() if agent.command]
    return defined + [name for name in BUILT_IN if name not in defined and shutil.which(PROGRAMS[name])]


def require(name: str, settings: Settings) -> None:
    agent = settings.agents.get(name, AgentSettings())
    define = f'set command = ["/path/to/program"] under [agents.{name}] in goalward.toml'
    if not agent.command and name not in BUILT_IN:
        known = ", ".join(dict.fromkeys([*settings.agents, *BUILT_IN]))
        raise UserError(f"There is no agent named {name!r}.", f"Choose one of {known}, or {define}.")
    if not agent.command and agent.protocol:
        raise UserError(f"The agent {name} has a protocol but no command.", f"Remove the protocol, or {define}.")
    program = command(name, agent)[0]
    if not locate(program):
        install = "Correct its command" if agent.command else f"Install it ({load_driver(name).install})"
        cause = f"The agent {name} needs the program {program}, which was not found."
        raise UserError(cause, f"{install}, or {define}.")


def vendor(name: str, settings: AgentSettings) -> str:
    """Whose agent this is, so that a reviewer can be from another maker than the builder."""
    cli = family(name, settings)
    return load_driver(cli).vendor if cli else name


def preset(name: str, role: Role, tier: Literal["fast", "default", "max"]) -> tuple[str, str]:
    """A model and a reasoning effort. An empty one is left to the CLI."""
    if tier == "default" or name not in BUILT_IN:
        return "", ""
    driver = load_driver(name)
    if tier == "max":
        return driver.max
    # A hasty plan or review costs more time than it saves.
    return driver.fast if role == "build" else (driver.fast[0], "")
