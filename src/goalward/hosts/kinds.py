"""How the hosts differ: where they keep things, what they call their events, and how a hook answers them."""

import re

from msgspec import Struct

CLAUDE_EVENTS = {
    "start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "tool": "PostToolUse",
    "subagent": "SubagentStop",
    "compact": "PreCompact",
    "stop": "Stop",
}


class Host(Struct, frozen=True):
    """An agent that the user talks to, and that goalward can be installed in."""

    name: str
    folder: str  # in a project
    user_folder: str  # under the user's home
    variable: str  # names another place for that
    hook_file: str  # empty where a script calls the hooks
    events: dict[str, str]  # our name for each event, and the host's
    speaks: tuple[str, ...] = ("start", "prompt", "tool")  # the events whose answer can add to the model's context
    call: str = "/goalward"

    def go_on(self, text: str) -> dict[str, object]:
        """A stop hook's reply that sends the session back to work."""
        if self.name == "cursor":
            return {"followup_message": text}
        return {"decision": "block", "reason": text}

    def context(self, event: str, text: str) -> dict[str, object]:
        """A hook's reply that adds the text to the model's context."""
        if self.name == "cursor":
            return {"additional_context": text}
        return {"hookSpecificOutput": {"hookEventName": self.events[event], "additionalContext": text}}

    def hook_entry(self, event: str) -> dict[str, object]:
        """The entry for the host's hook file. It only names the command: Codex asks for trust again if it changes."""
        command = f"goalward hook {self.name} {event}"
        if self.name != "cursor":
            return {"hooks": [{"type": "command", "command": command}]}
        if event == "stop":
            return {"command": command, "loop_limit": None}  # or Cursor would stop after five follow-ups
        return {"command": command}


GEMINI_EVENTS = {
    "start": "SessionStart",
    "prompt": "BeforeAgent",
    "tool": "AfterTool",
    "compact": "PreCompress",
    "stop": "AfterAgent",
}
CURSOR_EVENTS = {
    "start": "sessionStart",
    "prompt": "beforeSubmitPrompt",
    "tool": "postToolUse",
    "subagent": "subagentStop",
    "compact": "preCompact",
    "stop": "stop",
}
HOSTS = {
    host.name: host
    for host in (
        Host("claude", ".claude", ".claude", "CLAUDE_CONFIG_DIR", "settings.json", CLAUDE_EVENTS),
        Host("codex", ".codex", ".codex", "CODEX_HOME", "hooks.json", CLAUDE_EVENTS, call="$goalward"),
        Host("cursor", ".cursor", ".cursor", "", "hooks.json", CURSOR_EVENTS, speaks=("start", "tool")),
        Host("opencode", ".opencode", ".config/opencode", "OPENCODE_CONFIG_DIR", "", CLAUDE_EVENTS),
        # Words at the start keep `gemini -p` from seeing a command, and it announces compaction before every request.
        Host("gemini", ".gemini", ".gemini", "", "settings.json", GEMINI_EVENTS, speaks=("prompt",)),
    )
}
OTHER_SPELLINGS = {"session": "start", "postcompact": "compact", "afterfileedit": "tool", "posttool": "tool"}


def event_named(name: str) -> str:
    """Our name for an event, from that or any host's, however it is punctuated. Raises KeyError for other events."""
    spellings = dict(OTHER_SPELLINGS)
    for host in HOSTS.values():
        for ours, theirs in host.events.items():
            spellings[ours] = ours
            spellings[theirs.lower()] = ours
    return spellings[re.sub("[^a-z]", "", name.lower())]
