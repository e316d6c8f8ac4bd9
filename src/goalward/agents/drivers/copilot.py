"""GitHub Copilot CLI."""

import sys
from collections.abc import Iterator, Mapping

from goalward.agents.driver import Driver, Home, Invocation, Launch, option
from goalward.agents.signals import (
    ANSWERING,
    Activity,
    Finished,
    Json,
    Session,
    Signal,
    Spent,
    Trouble,
    tool_use,
    total,
)
from goalward.policy.records import Usage

USAGE_FILE = "copilot-usage.json"
EXTRAS = ["fetch_copilot_cli_documentation", "session_store_sql"]
FOR_SUB_AGENTS = ["task", "list_agents", "read_agent", "write_agent"]


def launch(call: Invocation) -> Launch:
    argv = [*call.command, "--output-format", "json", "--allow-all", "--no-ask-user", "--no-auto-update"]
    # Without -C, a resumed session goes back to the folder where it began.
    argv += ["-C", str(call.workspace), "--usage-output-file", str(call.scratch / USAGE_FILE)]
    argv += [*option("--model", call.model), *option("--reasoning-effort", call.effort)]
    argv += ["--resume", call.resume] if call.resume else ["--session-id", call.fresh]
    excluded = call.unneeded(EXTRAS, FOR_SUB_AGENTS)
    if not call.web:
        excluded += ["web_search", "web_fetch"]
    if excluded:
        argv += ["--excluded-tools", *excluded]
    if call.sandboxed:  # its own sandbox does not start inside ours
        argv += ["--no-sandbox"]
    if call.goal:  # autopilot sends it back to work until it calls the tool task_complete
        prompt = call.prompt.read_bytes() + f"\nGo on until this holds: {call.goal}\n".encode()
        return Launch([*argv, "--autopilot"], stdin=call.leave("prompt.md", prompt))
    return Launch(argv)


def login_variables(env: Mapping[str, str], model: str) -> list[str]:
    """The one token that it logs in with: the first of these that is set."""
    tokens = [name for name in ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN") if env.get(name)]
    return tokens[:1]


def read_event(event: Json) -> Iterator[Signal]:
    match event:
        case {"type": "assistant.message", "data": {"content": text}} if text:
            yield Activity("text", text)
        case {"type": "assistant.message_delta" | "assistant.reasoning_delta" | "assistant.tool_call_delta"}:
            yield ANSWERING
        case {"type": "tool.execution_start", "data": {"toolName": name} as data}:
            yield tool_use(name, data.get("arguments"))
        case {"type": "tool.execution_complete", "data": {"result": {"content": output}}}:
            yield Activity("result", output)
        case {"type": "session.task_complete", "data": {"summary": summary}}:
            yield Activity("text", summary)
        case {"type": "model.call_failure", "data": data}:
            yield Trouble(data.get("errorMessage", ""), data.get("statusCode"))
        case {"type": "session.error", "data": data}:
            yield Trouble(f"{data.get('errorType')} error: {data.get('message')}", data.get("statusCode"))
        case {"type": "result", "sessionId": session}:
            yield Session(session)
            if not event.get("exitCode"):
                yield Finished()
        case {"modelMetrics": dict(models)} if models:
            usages = [model["usage"] for model in models.values()]
            yield Spent(tokens(usages), "session")


def tokens(usages: list[Json]) -> Usage:
    def of_all_models(key: str) -> int:
        return sum(total(usage, key) for usage in usages)

    return Usage(of_all_models("inputTokens"), of_all_models("outputTokens"), cached=of_all_models("cacheReadTokens"))


RUNS_CODE = ("hooks", "statusLine", "enabledPlugins")
GUARDED = {"settings.json": RUNS_CODE, "config.json": RUNS_CODE, "mcp-config.json": ("mcpServers",)}
GUARDED |= {"hooks": (), "extensions": ()}
HOME = Home(
    ".copilot",
    "COPILOT_HOME",
    state=("session-state", "history-session-state", "ide"),
    instructions=("copilot-instructions.md", "instructions", "agents", "skills"),
    guarded=GUARDED,
    programs=("pkg", "installed-plugins"),
)
CACHE = Home(".cache", "XDG_CACHE_HOME", "copilot", "cache", programs=("pkg",))
if sys.platform == "darwin":
    CACHE = Home("Library/Caches", "", "copilot", "cache", programs=("pkg",))
DRIVER = Driver(
    launch,
    read_event,
    usage_file=USAGE_FILE,
    vendor="github",
    homes=(HOME, CACHE),
    fast=("", "low"),
    max=("", "high"),
    roams=True,
    package="@github/copilot",
    update=("update",),
    login="copilot login",
    local_files="/.github/copilot-instructions.md /.github/{instructions,skills,agents}/** /.github/mcp.json"
    " /.github/copilot/settings{,.local}.json",
    login_variables=login_variables,
)
