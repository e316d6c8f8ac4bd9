"""The files that `init` writes."""

import tomlkit

from goalward.store.settings import Settings

SETTINGS = """\
# Settings for goalward. All are optional, and flags win over them.

# Criteria of every goal: shell commands, run at the root of a clean copy.
{checks}

# setup = "uv sync"          # prepares a workspace; detected for each tree when absent
# copy = [".env"]            # ignored files that a workspace needs
# protect = ["fixtures/**"]  # beside the tests and runner settings found by default
# jobs = 4                   # builders at once; from cores and memory when absent
# review = "standard"        # or "thorough", "fast" or "off"

[limits]
# attempts = 3               # for each task
# time = "12h"               # unlimited when absent
# cost = 50.0                # US dollars; unlimited when absent

[roles]                      # plan, build, review, judge: NAME, NAME:MODEL or NAME:MODEL:EFFORT, best first
{roles}
"""
NOTES = """\
# {name}

Instructions for coding agents.

## Checks

{checks}

## Conventions

- Follow the style of the surrounding code.
- Add a test for each change of behaviour. Do not weaken or skip a test to make it pass.
"""


def settings_text(checks: list[str], roles: dict[str, list[str]], users: Settings) -> str:
    """The text of a new goalward.toml.

    Its `checks` would replace those in the user's own settings. If there are any, ours are only a comment.
    """
    prefix = "" if checks and not users.checks else "# "
    return SETTINGS.format(
        checks=prefix + tomlkit.dumps({"checks": checks or ["make test"]}).strip(),
        roles=tomlkit.dumps(roles).strip() or '# build = ["codex", "claude:opus"]',
    )


def agent_notes(name: str, checks: list[str]) -> str:
    """The text of a new AGENTS.md."""
    if not checks:
        return NOTES.format(name=name, checks="There are no tests yet. Add them with the first code.")
    commands = "\n".join(f"    {check}" for check in checks)
    return NOTES.format(name=name, checks=f"Run these from the root before you finish:\n\n{commands}")
