"""Cursor's CLI, written from its documentation. It needs an account even to start, so it is untested."""

from collections.abc import Iterator
from pathlib import Path

from goalward.agents.driver import Driver, Home, Invocation, Launch, option
from goalward.agents.signals import Activity, Finished, Json, Session, Signal, Spent, Trouble, tool_use, total
from goalward.policy.records import Usage


def launch(call: Invocation) -> Launch:
    # Its documentation promises only a prompt in an argument, where ours may not fit.
    prompt = call.leave("prompt.md", call.prompt.read_bytes())
    argv = [*call.command, "-p", "--force", "--trust", "--output-format", "stream-json"]
    argv += ["--workspace", str(call.workspace), *option("--model", call.model), *option("--resume", call.resume)]
    if call.sandboxed:
        argv += ["--sandbox", "disabled"]
    return Launch([*argv, f"Your instructions are in {prompt}. Read all of that file, then follow it."])


def read_event(event: Json) -> Iterator[Signal]:
    match event:
        case {"type": "system", "subtype": "init", "session_id": session}:
            yield Session(session)
        case {"type": "assistant", "message": {"content": blocks}}:
            yield Activity("text", "".join(block.get("text", "") for block in blocks))
        case {"type": "tool_call", "subtype": "started", "tool_call": dict(calls)}:
            for kind, call in calls.items():
                if isinstance(call, dict):
                    yield tool_use(call.get("name") or kind.removesuffix("ToolCall"), call.get("args"))
        case {"type": "result"}:
            if usage := event.get("usage"):
                read = total(usage, "inputTokens", "cacheReadTokens", "cacheWriteTokens")
                yield Spent(Usage(read, total(usage, "outputTokens"), cached=usage.get("cacheReadTokens")), "call")
            text = event.get("result") or ""
            yield Finished(error=Trouble(text)) if event.get("is_error") else Finished(text)


def relocate(own: Path, private: Path) -> dict[str, str]:
    return {"CURSOR_CONFIG_DIR": str(private), "CURSOR_DATA_DIR": str(private)}


SETTINGS: dict[str, tuple[str, ...]] = {"cli-config.json": ("statusLine", "permissions", "approvalMode", "sandbox")}
HOME = Home(
    ".cursor",
    "CURSOR_CONFIG_DIR",
    state=("chats", "projects", "plans", "ai-tracking", "skills-cursor"),
    instructions=("rules", "commands", "skills", "agents"),
    guarded=SETTINGS | {"hooks.json": (), "hooks": (), "mcp.json": ("mcpServers",)},
    relocate=relocate,
)
XDG_HOME = Home(
    ".config",
    "XDG_CONFIG_HOME",
    "cursor",
    state=("chats",),
    logins=("auth.json",),
    guarded=SETTINGS,
    relocate=lambda own, private: {},
    in_place=("auth.json",),
)
DRIVER = Driver(
    launch,
    read_event,
    vendor="cursor",
    homes=(HOME, XDG_HOME),
    website="https://cursor.com/cli",
    update=("update",),
    login="cursor-agent login",
    local_files="/.cursorrules /.cursorignore /.cursor/{cli,mcp}.json .cursor/{rules,skills,commands,agents}/**",
    keys=("CURSOR_API_KEY",),
)
