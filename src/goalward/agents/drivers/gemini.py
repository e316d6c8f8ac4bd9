"""Google's Gemini CLI."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from goalward.agents.driver import GOOGLE_LOGIN, Driver, Home, Invocation, Launch, is_on, json_settings, option, text_of
from goalward.agents.signals import Activity, Finished, Json, Session, Signal, Spent, Trouble, tool_use
from goalward.policy.records import Usage

WEB = ["google_web_search", "web_fetch"]
EXTRAS = ["enter_plan_mode"]
FOR_SUB_AGENTS = ["invoke_agent"]
SYSTEM_SETTINGS = "/etc/gemini-cli/settings.json"
if sys.platform == "darwin":
    SYSTEM_SETTINGS = "/Library/Application Support/GeminiCli/settings.json"


def launch(call: Invocation) -> Launch:
    # --skip-trust runs in a folder that is not trusted, and leaves that folder's hooks out.
    argv = [*call.command, "--output-format", "stream-json", "--approval-mode", "yolo", "--skip-trust"]
    argv += [*option("--model", call.model), *option("--resume", call.resume)]
    if call.fork:
        argv += ["--session-file", call.leave("conversation.jsonl", call.fork)]
    denied = call.unneeded(EXTRAS, FOR_SUB_AGENTS)
    if not call.web:
        denied += WEB
    if denied:
        rule = f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 900\n'
        # --policy replaces the user's own rules, so those are named too.
        for path in [*own_policies(call.env), call.leave("gemini-policy.toml", rule.encode())]:
            argv += ["--policy", path]
    if call.sandboxed:  # its own sandbox does not start inside ours
        return Launch(argv, {"GEMINI_SANDBOX": "false"})
    return Launch(argv)


def own_policies(env: Mapping[str, str]) -> list[str]:
    """The rules that it would follow without --policy: those that its settings name, or else its usual folder."""
    home = HOME.path(env)
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or SYSTEM_SETTINGS)
    named: list[str] = []
    for file in (system.with_name("system-defaults.json"), home / "settings.json", system):
        with suppress(ValueError, TypeError):
            named += map(str, json_settings(file).get("policyPaths", []))
    return named or [str(home / "policies")]


def login_variables(env: Mapping[str, str], model: str) -> list[str]:
    """Google's credentials, if it logs in through Vertex AI or Google Cloud."""
    through_cloud = re.search("vertex-ai|compute-default-credentials", text_of(HOME.path(env) / "settings.json"))
    if through_cloud or is_on(env.get("GOOGLE_GENAI_USE_VERTEXAI")) or is_on(env.get("GOOGLE_GENAI_USE_GCA")):
        return GOOGLE_LOGIN
    return []


def relocate(own: Path, private: Path) -> dict[str, str]:
    """Its variable stands for all of HOME, where it also looks for skills and for a key."""
    for name in (".agents", ".env"):
        with suppress(FileExistsError):
            private.with_name(name).symlink_to(own.with_name(name))
    return {"GEMINI_CLI_HOME": str(private.parent)}


def read_event(event: Json) -> Iterator[Signal]:
    match event:
        case {"type": "init", "session_id": session}:
            yield Session(session)
        case {"type": "message", "role": "assistant", "content": text}:
            yield Activity("text", text, partial=True)
        case {"type": "tool_use", "tool_name": name}:
            yield tool_use(name, event.get("parameters"))
        case {"type": "tool_result"}:
            yield Activity("result", event.get("output") or "")
        case {"type": "error", "message": message}:
            yield Activity("error", message)
        case {"type": "result", "status": status}:
            stats = event.get("stats") or {}
            error = event.get("error") or {}
            usage = Usage(stats.get("input_tokens"), stats.get("output_tokens"), cached=stats.get("cached"))
            yield Spent(usage, "call")
            trouble = Trouble(str(error.get("message", status)), of_model=True)  # each model has a quota of its own
            yield Finished(error=None if status == "success" else trouble)


def read_log(line: str) -> Iterator[Signal]:
    if re.match(r"Attempt \d+ failed|Error when talking to Gemini API", line):
        status = re.search(r'(?:with status |"code": ?)(\d{3})', line)
        yield Trouble(line, int(status[1]) if status else None, of_model=True)


GUARDED = {"settings.json": ("hooks", "mcpServers", "mcp", "tools"), ".env": (), "policies": (), "extensions": ()}
HOME = Home(
    "",
    "GEMINI_CLI_HOME",
    ".gemini",
    state=("history", "projects.json"),
    logins=("oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens.json"),
    instructions=("GEMINI.md", "commands", "skills", "agents"),
    guarded=GUARDED,
    programs=("tmp/bin",),
    relocate=relocate,
)
DRIVER = Driver(
    launch,
    read_event,
    read_log,
    forks=True,
    vendor="google",
    homes=(HOME,),
    fast=("flash", ""),
    max=("pro", ""),
    heavy=True,
    package="@google/gemini-cli",
    login="gemini",
    credentials={"oauth_creds.json": "", "gemini-credentials.json": ""},
    local_files="GEMINI.md /.geminiignore /.gemini/settings.json /.gemini/{skills,commands,agents,policies}/**",
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    login_variables=login_variables,
)
