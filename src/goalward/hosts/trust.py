"""Codex skips a hook until the user trusts it. This does what its `/hooks` screen does, for our hooks alone."""

import json
import subprocess
import threading
from pathlib import Path
from typing import Any

from goalward import __version__
from goalward.errors import UserError
from goalward.hosts.kinds import HOSTS

BY_HAND = "Start codex, and trust goalward's hooks under /hooks."
SECONDS = 60


def trust_hooks(project: Path | None) -> None:
    """Have Codex trust our hooks. It works out their hashes and edits its config.toml itself."""
    pipe = subprocess.PIPE
    try:
        server = subprocess.Popen(["codex", "app-server"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError as error:
        cause = f"The hooks are installed, but codex cannot be started: {error.strerror}."
        raise UserError(cause, BY_HAND, status=1) from None
    deadline = threading.Timer(SECONDS, server.terminate)
    deadline.start()
    with server:
        try:
            _record_trust(server, project)
        except (LookupError, ValueError, OSError):
            raise UserError(
                "The hooks are installed, but codex could not be made to trust them.", BY_HAND, status=1
            ) from None
        finally:
            deadline.cancel()
            server.terminate()


def _record_trust(server: subprocess.Popen[bytes], project: Path | None) -> None:
    folder = str(project or Path.home())
    _ask(server, "initialize", clientInfo={"name": "goalward", "version": __version__})
    if project:  # a project's hooks need the project trusted too
        _write_config(server, "projects", {folder: {"trust_level": "trusted"}})
    commands = {f"goalward hook codex {event}" for event in HOSTS["codex"].events}
    hooks = _ask(server, "hooks/list", cwds=[folder])["data"][0]["hooks"]
    ours = [hook for hook in hooks if hook.get("command") in commands]
    if not ours:
        raise LookupError("codex lists none of our hooks")
    _write_config(server, "hooks.state", {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in ours})


def _write_config(server: subprocess.Popen[bytes], table: str, value: object) -> None:
    _ask(server, "config/batchWrite", edits=[{"keyPath": table, "value": value, "mergeStrategy": "upsert"}])


def _ask(server: subprocess.Popen[bytes], method: str, **params: object) -> Any:
    """Make a JSON-RPC request, and return its result."""
    assert server.stdin and server.stdout
    server.stdin.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
    server.stdin.flush()
    for line in server.stdout:
        reply = json.loads(line)
        if reply.get("id") == method:
            return reply["result"]
    raise LookupError(f"codex did not answer {method}")
