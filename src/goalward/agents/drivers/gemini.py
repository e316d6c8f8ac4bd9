"""Google's Gemini CLI."""

import re
from collections.abc import Iterator

from goalward.agents.driver import Call, Driver, Home, Launch, option
from goalward.agents.signals import Activity, Finished, Json, Session, Signal, Spent, Trouble, tool_use
from goalward.policy.records import Usage

NO_WEB = b'[[rule]]\ntoolName = ["google_web_search", "web_fetch"]\ndecision = "deny"\npriority = 900\n'


def launch(call: Call) -> Launch:
    # --skip-trust runs in a folder that is not trusted, and leaves that folder's hooks out.
    argv = [*call.command, "--output-format", "stream-json", "--approval-mode", "yolo", "--skip-trust"]
    argv += [*option("--model", call.model), *option("--resume", call.resume)]
    argv += [] if call.web else ["--policy", call.leave("gemini-policy.toml", NO_WEB)]
    return Launch(argv)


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
            stats, error = event.get("stats") or {}, event.get("error") or {}
            yield Spent(Usage(stats.get("input_tokens"), stats.get("output_tokens")), "call")
            yield Finished(error=None if status == "success" else Trouble(str(error.get("message", status))))


def read_log(line: str) -> Iterator[Signal]:
    if re.match(r"Attempt \d+ failed|Error when talking to Gemini API", line):
        status = re.search(r'(?:with status |"code": ?)(\d{3})', line)
        yield Trouble(line, int(status[1]) if status else None)


GUARDED = {"settings.json": ("hooks", "mcpServers", "mcp", "tools"), ".env": (), "policies": (), "extensions": ()}
DRIVER = Driver(
    launch,
    read_event,
    read_log,
    vendor="google",
    homes=(Home("", "GEMINI_CLI_HOME", ".gemini", guarded=GUARDED, programs=("tmp/bin",)),),
    fast=("flash", ""),
    max=("pro", ""),
    heavy=True,
    package="@google/gemini-cli",
    login="gemini",
    credentials={"oauth_creds.json": "", "gemini-credentials.json": ""},
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
)
