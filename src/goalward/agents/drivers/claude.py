"""Claude Code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from goalward.agents.driver import (
    AWS_LOGIN,
    AZURE_LOGIN,
    COMMAND_SECONDS,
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
from goalward.agents.drivers import claude_goal, claude_permissions
from goalward.agents.signals import (
    ANSWERING,
    Activity,
    Allowance,
    Background,
    Denied,
    Finished,
    Json,
    Session,
    Signal,
    Spent,
    Trouble,
    tool_use,
    total,
)
from goalward.policy.records import Usage, Window
from goalward.system.disk import store

# Those after ToolSearch are listed by name only, or exist only with the user's MCP servers or language plugins.
READING = ["Bash", "Read", "Skill", "ToolSearch", "LSP", "ListMcpResourcesTool", "ReadMcpResourceTool"]
EDITING = ["Edit", "Write", "NotebookEdit"]
WEB = ["WebSearch", "WebFetch"]
ACCOUNT_LIMITS = ("five_hour", "seven_day", "overage")  # any other, such as seven_day_opus, is of one model
RENEWS_EARLY = 300  # seconds
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": AWS_LOGIN,
    "CLAUDE_CODE_USE_VERTEX": GOOGLE_LOGIN,
    "CLAUDE_CODE_USE_FOUNDRY": AZURE_LOGIN,
}


def launch(call: Invocation) -> Launch:
    # Tools are allowed by name, since --dangerously-skip-permissions would also allow every MCP tool.
    argv = [*call.command, "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]
    settings = own_settings(call)
    if call.builds:
        flags, permissions = claude_permissions.for_builder(call, HOME.path(call.env))
        argv += flags
        settings["permissions"] = permissions
    stdin = ""
    if claude_goal.is_usable(call, HOME.path(call.env)):
        del settings["disableAllHooks"]
        argv += ["--input-format", "stream-json"]
        stdin = call.leave("goal.json", claude_goal.message(call))
    argv += ["--settings", json.dumps(settings), "--add-dir", str(call.scratch)]
    argv += [*option("--model", call.model), *option("--effort", call.effort), *option("--resume", call.resume)]
    if call.fork:
        argv += ["--resume", call.leave("conversation.jsonl", call.fork), "--fork-session"]
    argv += option("--tools", ",".join(own_tools(call)))
    argv += ["--allowedTools", "Bash", "Read", "Skill"]
    if call.web:
        argv += WEB
    else:
        argv += ["--disallowedTools", *WEB]
    return Launch(argv, {"CLAUDE_CODE_TMPDIR": str(call.scratch)}, stdin)


def own_tools(call: Invocation) -> list[str]:
    """The built-in tools to offer, or none to leave that to Claude Code. MCP tools are not affected."""
    if call.toolset == "all":
        return []
    tools = list(READING)
    if call.builds:
        tools += EDITING
    if call.web:
        tools += WEB
    if call.toolset == "with sub-agents":
        tools.append("Agent")
    return tools


def own_settings(call: Invocation) -> Json:
    """The settings that go over the user's."""
    # A command that runs out of time is ended, now that it cannot move to the background.
    timeouts = {
        "BASH_DEFAULT_TIMEOUT_MS": str(COMMAND_SECONDS * 1000),
        "BASH_MAX_TIMEOUT_MS": str(int(max(call.timeout, COMMAND_SECONDS) * 1000)),
    }
    settings: Json = {"disableAllHooks": True, "env": timeouts}
    if call.toolset != "all":
        settings["disableBundledSkills"] = True
    if call.sandboxed:  # its own sandbox does not start inside ours
        settings["sandbox"] = {"enabled": False}
    return settings


def renews_at(login: Json) -> float:
    return float(login["claudeAiOauth"]["expiresAt"]) / 1000 - RENEWS_EARLY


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
    return Usage(read, total(usage, "output_tokens"), cached=usage.get("cache_read_input_tokens"))


def read_block(block: Json) -> Iterator[Activity]:
    match block:
        case {"type": "text", "text": text}:
            yield Activity("text", text)
        case {"type": "thinking" | "redacted_thinking"}:
            yield ANSWERING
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
            yield retried(event, delay / 1000)
        case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
            yield from allowances(info)
            # Paid extra usage carries on past the subscription's limit.
            if info.get("status") == "rejected" and not info.get("isUsingOverage"):
                yield spent_limit(info)
        case {"type": "system", "subtype": "background_tasks_changed", "tasks": list(tasks)}:
            yield Background(len(tasks))
        case {"is_api_error_message": True} | {"message": {"model": "<synthetic>"}}:
            pass  # an error dressed as the model's words, which the result repeats
        case {"type": "assistant" | "user", "message": {"content": list(blocks)} as message}:
            yield from (activity for block in blocks for activity in read_block(block))
            if usage := message.get("usage"):
                yield Spent(tokens(usage), step=message.get("id", ""))
        case {"type": "result"}:
            yield from read_result(event)


def retried(event: Json, wait: float) -> Trouble:
    """A request that it will send again. One that has no status got no answer."""
    status = event.get("error_status")
    if not status and event.get("error") == "unknown":
        return Trouble("connection error", wait=wait)
    error = str(event.get("error"))  # only a code, such as server_error
    return Trouble(f"HTTP {status} ({error})" if status else error, status, wait)


def allowances(info: Json) -> Iterator[Allowance]:
    """The use of each of the account's windows. Older versions name one window, and only when it is nearly spent."""
    windows = info.get("unifiedWindows") or {info.get("rateLimitType"): info}
    for name in ("five_hour", "seven_day"):
        match windows.get(name):
            case {"utilization": float(share) | int(share), "resetsAt": float(ends) | int(ends)}:
                yield Allowance(Window(name, 100 * share, ends))


def spent_limit(info: Json) -> Trouble:
    limit = info.get("rateLimitType")
    of_model = bool(limit) and limit not in ACCOUNT_LIMITS
    return Trouble(f"usage limit reached ({limit})", until=info.get("resetsAt"), of_model=of_model)


def read_result(event: Json) -> Iterator[Signal]:
    for denial in event.get("permission_denials") or []:
        tool = denial.get("tool_name", "")
        if tool.startswith("mcp__"):
            rule = json.dumps({"allow": [tool]})
            yield Denied(tool, f'add "permissions": {rule} to .claude/settings.local.json')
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
    env={
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # it would carry the notes of a builder to the reviewer
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # or it gives its result while a slow suite is still running
    },
    reports_use=True,
    forks=True,
    tallies=("cost-state",),
    vendor="anthropic",
    homes=(HOME,),
    fast=("sonnet", "low"),
    max=("opus", "max"),
    roams=True,
    package="@anthropic-ai/claude-code",
    update=("update",),
    login="claude auth login",
    login_status=("auth", "status"),
    renews_at=renews_at,
    local_files="CLAUDE.md CLAUDE.local.md /.mcp.json /.claude/settings{,.local}.json"
    " .claude/{skills,commands,agents,rules,output-styles}/**",
    keys=("ANTHROPIC_API_KEY",),
    login_variables=login_variables,
)
