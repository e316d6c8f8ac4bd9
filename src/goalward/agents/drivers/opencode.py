"""OpenCode."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from goalward.agents.driver import (
    AWS_LOGIN,
    COMMAND_SECONDS,
    GOOGLE_LOGIN,
    Driver,
    Home,
    Invocation,
    Launch,
    option,
    text_of,
)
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

IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore"
SESSION_CREATED = r"\S+ level=INFO \S+ message=created id=(ses_\w+) .* parentID=undefined"
STREAM_ERROR = r'\S+ level=ERROR \S+ message="stream error" .* small=false .* error\.error="?(.*?)"?$'
WEB = ["webfetch", "websearch"]
PROVIDERS = {
    "huggingface": ["HF_TOKEN"],
    "amazon-bedrock": AWS_LOGIN,
    "google-vertex": GOOGLE_LOGIN,
    "github-": ["GITHUB_TOKEN"],
    "gitlab/": ["GITLAB_TOKEN"],
    "cloudflare-": ["CLOUDFLARE_*"],
}


def launch(call: Invocation) -> Launch:
    # A title of ours saves the model call that would make one up. Only the log shows a retry, or an early session id.
    argv = [*call.command, "run", "--format", "json", "--auto", "--dir", str(call.workspace), "--title", "goalward"]
    argv += ["--pure", "--print-logs", "--log-level", "INFO", *option("--session", call.resume)]
    argv += [*option("--model", call.model), *option("--variant", call.effort)]
    env = {}
    denied = call.unneeded([], ["task"])
    if call.web:
        env["OPENCODE_ENABLE_EXA"] = "1"
    else:
        denied += WEB
    permissions = dict.fromkeys(denied, "deny")
    with suppress(ValueError, TypeError):  # the user's own rules in this variable stay
        permissions = json.loads(call.env.get("OPENCODE_PERMISSION", "{}")) | permissions
    return Launch(argv, env | {"OPENCODE_PERMISSION": json.dumps(permissions)})


def login_variables(env: Mapping[str, str], model: str) -> list[str]:
    """The credentials of the providers that its model, its settings or its recent models name."""
    files = [*SETTINGS.path(env).glob("*.json*"), STATE.path(env) / "model.json"]
    settings = "\n".join([f'"{model}"', *map(text_of, files)])
    names = re.findall(r'"apiKey"\s*:\s*"\{env:(\w+)', settings)
    for provider, patterns in PROVIDERS.items():
        if re.search(rf'(?:\A|"(?:model|providerID)"\s*:\s*)"{provider}', settings):
            names += patterns
    return names


def read_event(event: Json) -> Iterator[Signal]:
    if session := event.get("sessionID"):
        yield Session(session)
    match event:
        case {"type": "step_start"}:
            yield ANSWERING
        case {"type": "text", "part": {"text": text}}:
            yield Activity("text", text)
        case {"type": "tool_use", "part": {"tool": name, "state": state}}:
            yield tool_use(name, state.get("input"))
            yield Activity("result", state.get("output") or state.get("error") or "")
        case {"type": "step_finish", "part": {"tokens": tokens} as part}:
            cache = tokens.get("cache") or {}
            read = total(tokens, "input") + total(cache, "read", "write")
            # It gives the cost as zero for a model whose price it does not know.
            yield Spent(Usage(read, total(tokens, "output", "reasoning"), part.get("cost") or None, cache.get("read")))
            if part.get("reason") == "stop":
                yield Finished()
        case {"type": "error", "error": error}:
            data = error.get("data") or {}
            wait = (data.get("responseHeaders") or {}).get("retry-after", "")
            message = f"{error.get('name')}: {data.get('message', '')}"
            yield Finished(error=Trouble(message, data.get("statusCode"), float(wait) if wait.isdigit() else None))


def read_log(line: str) -> Iterator[Signal]:
    if found := re.match(SESSION_CREATED, line):
        yield Session(found[1])
    elif found := re.match(STREAM_ERROR, line):
        yield Trouble(found[1])


# The XDG variables would move the files of every program that it starts, so they cannot relocate it.
DATA_FOLDERS = ("log", "snapshot", "repos", "storage", "tool-output", "plans", "worktree")
DATA = Home(
    ".local/share",
    "XDG_DATA_HOME",
    "opencode",
    state=DATA_FOLDERS,
    logins=("auth.json", "mcp-auth.json"),
    relocate=lambda own, private: {"OPENCODE_DB": str(private / "opencode.db")},
    in_place=("auth.json", "mcp-auth.json", "log/", "snapshot/", "repos/", "tool-output/"),
)
STATE = Home(".local/state", "XDG_STATE_HOME", "opencode", relocate=lambda own, private: {}, in_place=("locks/",))
CACHE = Home(".cache", "XDG_CACHE_HOME", "opencode", "cache", programs=("bin", "packages"))
SETTINGS = Home(".config", "XDG_CONFIG_HOME", "opencode", "settings", needs={".gitignore": IGNORED})
DRIVER = Driver(
    launch,
    read_event,
    read_log,
    env={
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(COMMAND_SECONDS * 1000),
    },
    vendor="opencode",
    homes=(DATA, STATE, CACHE, SETTINGS),
    fast=("", "low"),
    max=("", "high"),
    heavy=True,
    linger=30,  # it has no closing event, and after a last step it may still compact the session and go on
    package="opencode-ai",
    update=("upgrade",),
    login="opencode auth login",
    credentials={"auth.json": ""},
    local_files="/opencode.json{,c} /.opencode/opencode.json{,c} /.opencode/{skill,command,agent}{,s}/**",
    login_variables=login_variables,
)
