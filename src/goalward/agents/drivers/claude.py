"""Claude Code."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from goalward.agents.driver import (
    AWS_LOGIN,
    AZURE_LOGIN,
    GOOGLE_LOGIN,
    Driver,
    Home,
    Invocation,
    Launch,
    is_on,
    json_settings,
    option,
    text_of,
)
from goalward.agents.signals import Activity, Finished, Json, Session, Signal, Spent, Trouble, tool_use, total
from goalward.policy.records import Usage
from goalward.system.disk import store

WEB = ["WebSearch", "WebFetch"]
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": AWS_LOGIN,
    "CLAUDE_CODE_USE_VERTEX": GOOGLE_LOGIN,
    "CLAUDE_CODE_USE_FOUNDRY": AZURE_LOGIN,
}


def launch(call: Invocation) -> Launch:
    # Tools are allowed by name because, as root, it refuses --dangerously-skip-permissions.
    argv = [*call.command, "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]
    argv += ["--settings", '{"disableAllHooks": true}', "--add-dir", str(call.scratch)]
    argv += [*option("--model", call.model), *option("--effort", call.effort), *option("--resume", call.resume)]
    argv += ["--allowedTools", "Bash", "Read", "Skill"]
    if call.web:
        argv += WEB
    else:
        argv += ["--disallowedTools", *WEB]
    return Launch(argv, {"CLAUDE_CODE_TMPDIR": str(call.scratch)})


def login_variables(env: Mapping[str, str], model: str) -> list[str]:
    """The credentials of the cloud that a variable, or `env` in its settings, tells it to use."""
    switches = dict(env)
    with suppress(ValueError, TypeError):
        switches |= json_settings(HOME.path(env) / "settings.json").get("env", {})
    return [pattern for name, patterns in CLOUDS.items() if is_on(switches.get(name)) for pattern in patterns]


def relocate(own: Path, private: Path) -> dict[str, str]:
    """Its account's details are beside its usual home, and inside any other."""
    if not (own / ".claude.json").exists():
        store(private / ".claude.json", text_of(own.with_name(".claude.json")).encode() or b"{}")
    return {"CLAUDE_CONFIG_DIR": str(private)}


def tokens(usage: Json) -> Usage:
    read = total(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Usage(read, total(usage, "output_tokens"))


def read_block(block: Json) -> Iterator[Activity]:
    match block:
        case {"type": "text", "text": text}:
            yield Activity("text", text)
        case {"type": "tool_use", "name": name}:
            yield tool_use(name, block.get("input"))
        case {"type": "tool_result", "content": str(text)}:
            yield Activity("result", text)
        case {"type": "tool_result", "content": list(parts)}:
            yield Activity("result", "\n".join(part.get("text", "") for part in parts))


def read_event(event: Json) -> Iterator[Signal]:
    match event:
        case {"type": "system", "subtype": "init", "session_id": session}:
            yield Session(session)
        case {"type": "system", "subtype": "api_retry", "retry_delay_ms": delay}:
            yield Trouble(str(event.get("error")), event.get("error_status"), delay / 1000)
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as info}:
            if not info.get("isUsingOverage"):  # paid extra usage carries on past the subscription's limit
                yield Trouble(f"usage limit reached ({info.get('rateLimitType')})", until=info.get("resetsAt"))
        case {"is_api_error_message": True} | {"message": {"model": "<synthetic>"}}:
            pass  # an error dressed as the model's words, which the result repeats
        case {"type": "assistant" | "user", "message": {"content": list(blocks)} as message}:
            yield from (activity for block in blocks for activity in read_block(block))
            if usage := message.get("usage"):
                yield Spent(tokens(usage), step=message.get("id", ""))
        case {"type": "result"}:
            yield from read_result(event)


def read_result(event: Json) -> Iterator[Signal]:
    if usage := event.get("usage"):
        yield Spent(tokens(usage), "call")
    yield Spent(Usage(cost=event.get("total_cost_usd")), "session")
    if event.get("is_error"):  # `subtype` says "success" on API errors too
        message = event.get("result") or "; ".join(event.get("errors", [])) or event.get("subtype", "")
        yield Finished(error=Trouble(message, event.get("api_error_status")))
    else:
        yield Finished(event.get("result") or "")


RUNS_CODE = ("hooks", "env", "statusLine", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "enabledPlugins")
STATE = "projects todos tasks plans teams debug file-history session-env shell-snapshots paste-cache statsig telemetry"
HOME = Home(
    ".claude",
    "CLAUDE_CONFIG_DIR",
    state=(*STATE.split(), "backups", "ide", "rm-guard", "agent-memory"),
    logins=(".credentials.json",),
    instructions=("CLAUDE.md", "rules", "commands", "skills", "agents", "output-styles"),
    guarded={"settings.json": RUNS_CODE, "settings.local.json": RUNS_CODE, "hooks": ()},
    programs=("local", "plugins/cache"),
    relocate=relocate,
)
DRIVER = Driver(
    launch,
    read_event,
    # Its memory would carry the notes of a builder to the reviewer.
    env={"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
    vendor="anthropic",
    homes=(HOME,),
    fast=("sonnet", "low"),
    max=("opus", "max"),
    roams=True,
    package="@anthropic-ai/claude-code",
    update=("update",),
    login="claude auth login",
    login_status=("auth", "status"),
    keys=("ANTHROPIC_API_KEY",),
    login_variables=login_variables,
)
