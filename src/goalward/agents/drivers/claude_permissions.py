"""Lets Claude Code's builders write the files that it calls sensitive, such as `.npmrc` and `.husky/pre-commit`.

No rule can allow those: it always asks. So its questions go to `claude_approver.py`, in the place of a person.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

from goalward.agents.driver import Invocation, json_settings
from goalward.agents.signals import Json

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
APPROVER = Path(__file__).with_name("claude_approver.py")


def for_builder(call: Invocation, home: Path) -> tuple[list[str], Json]:
    """The flags that bring in the approver, and the permissions that go with it.

    The approver is not told why it is asked. So what the user's own rules say to ask about is denied beforehand.
    """
    settings = all_settings(call.workspace, home)
    if (MANAGED / "managed-mcp.json").exists() or any("allowedMcpServers" in each for each in settings):
        return [], {}  # an organisation decides which servers may run, and it would not start with ours
    arguments = ["-I", "-S", str(APPROVER), str(call.workspace)]
    if call.sandboxed:
        arguments.append("--commands")
    servers = {"mcpServers": {"goalward": {"command": sys.executable, "args": arguments}}}
    flags = ["--mcp-config", json.dumps(servers), "--permission-prompt-tool", "mcp__goalward__approve"]
    return flags, {"deny": _rules_that_ask(settings)}


def all_settings(workspace: Path, home: Path) -> list[Json]:
    """The settings of the user, the project and the organisation."""
    files = [home / "settings.json", home / "remote-settings.json"]
    files += [workspace / ".claude/settings.json", workspace / ".claude/settings.local.json"]
    files += [MANAGED / "managed-settings.json", *MANAGED.glob("managed-settings.d/*.json")]
    found = []
    for file in filter(Path.is_file, files):
        with suppress(ValueError):
            found.append(json_settings(file))
    return found


def _rules_that_ask(every_file: list[Json]) -> list[str]:
    """The `ask` rules, less those for MCP tools, which the approver refuses by name."""
    rules: list[str] = []
    for settings in every_file:
        match settings:
            case {"permissions": {"ask": list(asked)}}:
                rules += [rule for rule in asked if isinstance(rule, str) and not rule.startswith("mcp__")]
    return rules
