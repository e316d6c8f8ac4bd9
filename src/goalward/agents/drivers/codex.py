"""OpenAI's Codex CLI."""

import re
import subprocess
from collections.abc import Iterator
from functools import cache

from goalward.agents.driver import Call, Driver, Home, Launch, option
from goalward.agents.signals import Activity, Finished, Json, Session, Signal, Spent, Trouble, tool_use
from goalward.policy.records import Usage

UNITS = {"s": 1, "ms": 0.001}


@cache
def own_sandbox_works(command: tuple[str, ...]) -> bool:
    """Where it cannot start, as in many containers, every command fails and Codex still exits 0."""
    try:
        trial = [*command, "sandbox", "-c", "sandbox_mode=workspace-write", "--", "true"]
        return not subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def launch(call: Call) -> Launch:
    argv = [*call.command, "exec", "--json", "--skip-git-repo-check", "--disable", "hooks", *option("-m", call.model)]
    argv += ["--cd", str(call.workspace)]  # or a resumed session goes back to the folder where it began
    config = ["notify=[]", f"web_search={'live' if call.web else 'disabled'}"]
    config += ["allow_login_shell=false"]  # a login shell's profile would replace the job's PATH
    config += [f"model_reasoning_effort={call.effort}"] if call.effort else []
    if call.sandboxed or not own_sandbox_works(call.command):  # nor does it work nested in ours
        argv += ["--dangerously-bypass-approvals-and-sandbox"]
    else:
        argv += ["--sandbox", "workspace-write"]
        config += ["approval_policy=never", "sandbox_workspace_write.network_access=true"]
    argv += [word for setting in config for word in ("-c", setting)]
    return Launch([*argv, *option("resume", call.resume), "-"])


def read_event(event: Json) -> Iterator[Signal]:
    match event:
        case {"type": "thread.started", "thread_id": session}:
            yield Session(session)
        case {"type": "item.started", "item": {"type": "command_execution"} as item}:
            yield tool_use("shell", item)
        case {"type": "item.completed", "item": item}:
            yield from read_item(item)
        case {"type": "error", "message": message}:
            yield Trouble(message)
        case {"type": "turn.failed", "error": {"message": message}}:
            yield Finished(error=Trouble(message))
        case {"type": "turn.completed"}:
            usage = event.get("usage") or {}
            yield Spent(Usage(usage.get("input_tokens"), usage.get("output_tokens")), "session")
            yield Finished()


def read_item(item: Json) -> Iterator[Activity]:
    match item:
        case {"type": "agent_message", "text": text}:
            yield Activity("text", text)
        case {"type": "command_execution", "aggregated_output": output}:
            yield Activity("result", output)
        case {"type": "file_change", "changes": changes}:
            yield from (tool_use("edit", change) for change in changes)
        case {"type": "mcp_tool_call" | "web_search" as kind}:
            yield tool_use(item.get("tool") or kind, item)


def read_log(line: str) -> Iterator[Signal]:
    if found := re.search(r"responses_retry: .* delay=([\d.]+)(m?s) .*http_status_code=(\d+)", line):
        yield Trouble(f"HTTP {found[3]}", int(found[3]), float(found[1]) * UNITS[found[2]])


GUARDED = {"config.toml": ("hooks", "notify", "mcp_servers", "model_providers"), "hooks.json": (), "rules": ()}
DRIVER = Driver(
    launch,
    read_event,
    read_log,
    env={"RUST_LOG": "error,codex_core::responses_retry=warn"},  # only this log says how long it is about to sleep
    vendor="openai",
    homes=(Home(".codex", "CODEX_HOME", guarded=GUARDED, programs=("packages", "plugins/cache")),),
    fast=("", "low"),
    max=("", "xhigh"),
    roams=True,
    package="@openai/codex",
    update=("update",),
    login="codex login",
    login_status=("login", "status"),
    credentials={"config.toml": "model_provider"},  # its status knows nothing of other providers
    keys=("CODEX_API_KEY",),
)
