"""OpenAI's Codex CLI."""

import base64
import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache

from goalward.agents.driver import AWS_LOGIN, Driver, Home, Invocation, Launch, option, text_of
from goalward.agents.signals import (
    ANSWERING,
    Activity,
    Allowance,
    Finished,
    Json,
    Session,
    Signal,
    Spent,
    Trouble,
    tool_use,
)
from goalward.policy.records import Usage, Window

NO_EXTRAS = ["features.goals=false", "features.image_generation=false", "features.sleep_tool=false"]
NO_SUB_AGENTS = ["agents.enabled=false"]
UNITS = {"s": 1, "ms": 0.001}
RENEWS_EARLY = 300  # seconds before its token expires
RENEWS_AFTER = 8 * 86400  # seconds, where its token names no end


@cache
def own_sandbox_works(command: tuple[str, ...]) -> bool:
    """Where it cannot start, as in many containers, every command fails and Codex still exits 0."""
    try:
        trial = [*command, "sandbox", "-c", "sandbox_mode=workspace-write", "--", "true"]
        return not subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def launch(call: Invocation) -> Launch:
    argv = [*call.command, "exec", "--json", "--skip-git-repo-check", "--disable", "hooks", *option("-m", call.model)]
    argv += ["--cd", str(call.workspace)]  # or a resumed session goes back to the folder where it began
    config = ["notify=[]", f"web_search={'live' if call.web else 'disabled'}"]
    config += ["allow_login_shell=false"]  # a login shell's profile would replace the job's PATH
    config += ["features.memories=false"]  # they would carry the notes of a builder to the reviewer
    has_own_agents = "[agents" in text_of(HOME.path(call.env) / "config.toml")
    config += call.unneeded(NO_EXTRAS, [] if has_own_agents else NO_SUB_AGENTS)
    if call.effort:
        config += [f"model_reasoning_effort={call.effort}"]
    if call.sandboxed or not own_sandbox_works(call.command):  # nor does it work nested in ours
        argv += ["--dangerously-bypass-approvals-and-sandbox"]
    else:
        argv += ["--sandbox", "workspace-write"]
        config += ["approval_policy=never", "sandbox_workspace_write.network_access=true"]
    for setting in config:
        argv += ["-c", setting]
    if call.fork:
        return Launch([*argv, "fork", call.fresh, "-"], files=as_session(call.fork, call.fresh))
    return Launch([*argv, *option("resume", call.resume), "-"])


def as_session(record: bytes, session: str) -> dict[str, bytes]:
    """A conversation's record as a session in its home, where alone it looks. A new id keeps the user's own apart."""
    if own_id := re.search(rb'"id": ?"([0-9a-f-]{36})"', record):
        record = record.replace(own_id[1], session.encode())
    return {f"sessions/goalward/rollout-{datetime.now():%Y-%m-%dT%H-%M-%S}-{session}.jsonl": record}


def login_variables(env: Mapping[str, str], model: str) -> list[str]:
    """The variables that its settings name as a provider's key, and those of AWS if that is a provider."""
    settings = text_of(HOME.path(env) / "config.toml")
    names = re.findall(r"""\benv_key\s*=\s*["'](\w+)""", settings)
    if "amazon-bedrock" in settings:
        names += AWS_LOGIN
    return names


def renews_at(login: Json) -> float:
    """Its access token is a JWT, whose middle part says when it expires."""
    try:
        claims = login["tokens"]["access_token"].split(".")[1]
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"]) - RENEWS_EARLY
    except (ValueError, LookupError):
        return datetime.fromisoformat(login["last_refresh"]).timestamp() + RENEWS_AFTER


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
        case {"type": "event_msg", "payload": {"type": "token_count", "rate_limits": dict(limits)}}:
            yield from allowances(limits)
        case {"type": "turn.completed"}:
            usage = event.get("usage") or {}
            cached = usage.get("cached_input_tokens")
            yield Spent(Usage(usage.get("input_tokens"), usage.get("output_tokens"), cached=cached), "session")
            yield Finished()


def allowances(limits: Json) -> Iterator[Allowance]:
    """The use of its short and its long window, which only its record of the session has."""
    for name in ("primary", "secondary"):
        match limits.get(name):
            case {"used_percent": float(used) | int(used), "resets_at": float(ends) | int(ends)}:
                yield Allowance(Window(f"{limits.get('limit_id')} {name}", used, ends))


def read_item(item: Json) -> Iterator[Activity]:
    match item:
        case {"type": "agent_message", "text": text}:
            yield Activity("text", text)
        case {"type": "reasoning"}:
            yield ANSWERING
        case {"type": "command_execution", "aggregated_output": output}:
            yield Activity("result", output)
        case {"type": "file_change", "changes": changes}:
            yield from (tool_use("edit", change) for change in changes)
        case {"type": "mcp_tool_call" | "web_search" as kind}:
            yield tool_use(item.get("tool") or kind, item)


def read_log(line: str) -> Iterator[Signal]:
    if found := re.search(r"responses_retry: .* delay=([\d.]+)(m?s) .*http_status_code=(\d+)", line):
        yield Trouble(f"HTTP {found[3]}", int(found[3]), float(found[1]) * UNITS[found[2]])


HOME = Home(
    ".codex",
    "CODEX_HOME",
    state=("archived_sessions", "shell_snapshots", "memories", "sqlite", "installation_id"),
    logins=("auth.json", ".credentials.json"),
    instructions=("AGENTS.md", "AGENTS.override.md", "prompts", "agents"),
    guarded={"config.toml": ("hooks", "notify", "mcp_servers", "model_providers"), "hooks.json": (), "rules": ()},
    programs=("packages", "plugins/cache"),
)
DRIVER = Driver(
    launch,
    read_event,
    read_log,
    env={"RUST_LOG": "error,codex_core::responses_retry=warn"},  # only this log says how long it is about to sleep
    session_file="sessions/*/*/*/rollout-*-{}.jsonl",
    reports_use=True,
    forks=True,
    tallies=("token_count", "token_usage_record"),
    vendor="openai",
    homes=(HOME,),
    fast=("", "low"),
    max=("", "xhigh"),
    roams=True,
    package="@openai/codex",
    update=("update",),
    login="codex login",
    login_status=("login", "status"),
    credentials={"config.toml": "model_provider"},  # its status knows nothing of other providers
    renews_at=renews_at,
    local_files="AGENTS.md AGENTS.override.md .agents/skills/** /.codex/config.toml /.codex/{skills,rules,agents}/**",
    keys=("CODEX_API_KEY",),
    login_variables=login_variables,
)
