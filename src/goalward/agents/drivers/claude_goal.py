"""Claude Code's `/goal`, which keeps a session at work until a second model finds that a condition holds.

It is built on hooks, which goalward switches off. So it is used only where there is no hook that would then run.
"""

import json
import re
from pathlib import Path

from goalward.agents.driver import Invocation, text_of
from goalward.agents.drivers.claude_permissions import all_settings

ABOUT_HOOKS = ("hooks", "enabledPlugins", "disableAllHooks", "allowManagedHooksOnly")
MAY_DECLARE_HOOKS = ("skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md")


def is_usable(call: Invocation, home: Path) -> bool:
    """Without our sandbox it is not, since a builder could write a hook and so leave Claude Code's own."""
    if not call.goal or not call.sandboxed:
        return False
    if any(settings.get(key) for settings in all_settings(call.workspace, home) for key in ABOUT_HOOKS):
        return False
    folders = (home, call.workspace / ".claude")
    files = (file for folder in folders for pattern in MAY_DECLARE_HOOKS for file in folder.glob(pattern))
    return not any(re.search(r"(?m)^hooks *:", text_of(file)) for file in files if file.is_file())


def message(call: Invocation) -> bytes:
    """The brief and the command as one line of stream-json. A condition has to be short, so the brief is none."""
    blocks = [{"type": "text", "text": text} for text in (text_of(call.prompt), f"/goal {call.goal}")]
    return json.dumps({"type": "user", "message": {"role": "user", "content": blocks}}).encode() + b"\n"
