"""What a host tells a hook on standard input, and what can be read from that."""

import os
import re
from typing import Any

from msgspec import Struct

# Codex calls a skill with `$`, and a plugin's skills carry its name. Gemini puts what other hooks said first.
COMMAND = re.compile(r"(?s:<hook_context>.*?</hook_context>)?\s*[/$]goalward(?::goalward)?(?![\w-])[ \t]*(.*)")
# As Claude Code and Codex write it. Inside a quoted file or output the quotes are escaped, so that does not match.
INTERRUPTION = re.compile(rb'"(?:text|content)": ?"\[Request interrupted by user|"type": ?"turn_aborted"')
SEARCHED_BYTES = 1 << 20
# The arguments that say what a tool was used on, the most telling first.
TOOL_SUBJECTS = ("file_path", "filePath", "notebook_path", "path", "command", "cmd", "pattern", "url", "description")


class HookInput(Struct, frozen=True):
    """The fields that we use, of all hosts' inputs."""

    session_id: str | None = None
    conversation_id: str | None = None
    cwd: str | None = None
    workspace_roots: tuple[str, ...] = ()
    transcript_path: str | None = None
    prompt: str | None = None
    status: Any = "completed"
    tool_name: str | None = None
    tool_input: Any = None
    file_path: str | None = None
    agent_type: str | None = None
    subagent_type: str | None = None

    def command_words(self) -> str | None:
        """The words after `/goalward`, or None if the prompt does not start with that."""
        said = COMMAND.match(self.prompt or "")
        return said[1] if said else None

    def transcript_size(self) -> int:
        if self.transcript_path and os.path.isfile(self.transcript_path):
            return os.path.getsize(self.transcript_path)
        return 0

    def shows_interruption(self, start: int, end: int) -> bool:
        """Whether the user interrupted the session, by the host's word or by this stretch of its transcript."""
        if self.status == "aborted":
            return True
        if not self.transcript_path or end <= start:
            return False
        with open(self.transcript_path, "rb") as transcript:
            transcript.seek(max(start, end - SEARCHED_BYTES))
            return bool(INTERRUPTION.search(transcript.read(SEARCHED_BYTES)))

    def described(self, event: str) -> str:
        """The event for the audit trail: what a tool was used on, but never what it wrote or read."""
        if event == "prompt":
            words = self.command_words()
            return "" if words is None else f"/goalward {words}"
        tool = self.tool_name or self.agent_type or self.subagent_type or ""
        subject = self._tool_subject()
        patched = re.findall(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", subject, re.MULTILINE)
        return f"{tool} {' '.join(patched) or subject}"

    def _tool_subject(self) -> str:
        if isinstance(self.tool_input, dict):
            for key in TOOL_SUBJECTS:
                if self.tool_input.get(key):
                    return str(self.tool_input[key])
        return self.file_path or ""
