"""xAI's Grok CLI."""

import re
from collections.abc import Iterator
from pathlib import Path

from goalward.agents.driver import Driver, Home, Invocation, Launch, option
from goalward.agents.drivers.claude import tokens
from goalward.agents.signals import ANSWERING, Activity, Finished, Json, Session, Signal, Spent, Trouble, tool_use
from goalward.text import printable

SKILLS = [f"{folder}/skills/*/SKILL.md" for folder in (".grok", ".agents", ".claude")]
GUIDANCE = ["AGENTS*.md", "CLAUDE*.md", ".grok/rules/*.md", *SKILLS]
EXTRAS = [
    *("scheduler_create", "scheduler_delete", "scheduler_list", "workflow", "enter_plan_mode", "exit_plan_mode"),
    *("ask_user_question", "send_feedback", "image_gen", "image_edit", "image_to_video", "reference_to_video"),
]


def launch(call: Invocation) -> Launch:
    # It ignores standard input, and without --verbatim it cuts a long prompt.
    prompt = call.leave("prompt.md", call.prompt.read_bytes())
    argv = [*call.command, "--prompt-file", prompt, "--verbatim", "--output-format", "streaming-json"]
    argv += ["--always-approve", *option("--model", call.model), *option("--reasoning-effort", call.effort)]
    argv += ["--resume", call.resume] if call.resume else ["--session-id", call.fresh]
    argv += option("--rules", project_guidance(call.workspace))
    argv += option("--disallowed-tools", ",".join(call.unneeded(EXTRAS, [])))
    if not call.web:
        argv += ["--disable-web-search"]
    if call.sandboxed:  # its own sandbox does not start inside ours
        argv += ["--sandbox", "off"]
    if call.toolset == "basic":  # its flag --no-subagents leaves the tool in the request
        return Launch(argv, {"GROK_SUBAGENTS": "0"})
    return Launch(argv)


def project_guidance(workspace: Path) -> str:
    """Points it to the project's instructions and skills. It loads those only with --trust, which also runs hooks."""
    files = [str(file.relative_to(workspace)) for pattern in GUIDANCE for file in sorted(workspace.glob(pattern))]
    if not files:
        return ""
    return f"This project has instructions and skills for agents. Read those that apply: {', '.join(files[:100])}"


def read_event(event: Json) -> Iterator[Signal]:
    match event:
        case {"type": "text", "data": text}:
            yield Activity("text", text, partial=True)
        case {"type": "thought"}:
            yield ANSWERING
        case {"type": "tool_call", "title": name}:
            yield tool_use(name, event.get("rawInput"))
        case {"type": "tool_call_update", "status": "completed" | "failed", "content": parts}:
            yield Activity("result", "".join(part.get("content", {}).get("text", "") for part in parts))
        case {"type": "usage", "usage": usage}:
            yield Spent(tokens(usage))
        case {"type": "error", "message": message}:
            yield Finished(error=Trouble(message))
        case {"type": "end", "sessionId": session}:
            yield Session(session)
            if usage := event.get("usage"):
                yield Spent(tokens(usage), "call")
            yield Finished()


def read_log(line: str) -> Iterator[Signal]:
    if found := re.search(r"ERROR .*API error status=(\d{3}) (.*?)(?: body_preview=|$)", printable(line)):
        yield Trouble(found[2], int(found[1]))


GUARDED = {"config.toml": ("hooks", "mcp_servers", "plugins"), "hooks": (), "hooks-paths": (), "plugins": ()}
HOME = Home(
    ".grok",
    "GROK_HOME",
    state=("grove", "docs", "memory", "worktrees", "upload_queue"),
    logins=("auth.json", "mcp_credentials.json"),
    instructions=("AGENTS.md", "rules", "commands", "skills", "agents"),
    guarded=GUARDED,
    programs=("bin", "installed-plugins"),
)
DRIVER = Driver(
    launch,
    read_event,
    read_log,
    env={
        "RUST_LOG": "error",  # only the log shows that it is retrying
        # Not even the log shows a lost connection, which it would otherwise retry for many minutes.
        "GROK_MAX_RETRIES": "4",
        "GROK_TURN_TRANSIENT_RETRY": "0",
        "GROK_DISABLE_AUTOUPDATER": "1",
        "GROK_MEMORY": "0",  # it would carry the notes of a builder to the reviewer
        "GROK_CLAUDE_HOOKS_ENABLED": "0",
        "GROK_CURSOR_HOOKS_ENABLED": "0",
    },
    vendor="xai",
    homes=(HOME,),
    fast=("", "low"),
    max=("", "high"),
    package="@xai-official/grok",
    update=("update",),
    login="grok login",
    credentials={"auth.json": ""},
    local_files="/.grok/config.toml /.grok/{skills,commands,agents,rules}/**",
    keys=("XAI_API_KEY",),
)
