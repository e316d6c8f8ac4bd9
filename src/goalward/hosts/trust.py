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
    """Codex itself works out the hashes and edits its config.toml. A project's hooks need the project trusted too."""
    folder = str(project or Path.home())
    commands = {f"goalward hook codex {event}" for event in HOSTS["codex"].events}
    pipe = subprocess.PIPE
    try:
        server = subprocess.Popen(["codex", "app-server"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError as error:
        cause = f"The hooks are installed, but codex cannot be started: {error.strerror}."
        raise UserError(cause, BY_HAND, 1) from None

    def ask(method: str, **params: object) -> Any:
        assert server.stdin and server.stdout
        server.stdin.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
        server.stdin.flush()
        return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]

    def write(table: str, value: object) -> None:
        ask("config/batchWrite", edits=[{"keyPath": table, "value": value, "mergeStrategy": "upsert"}])

    deadline = threading.Timer(SECONDS, server.terminate)
    deadline.start()
    with server:
        try:
            ask("initialize", clientInfo={"name": "goalward", "version": __version__})
            if project:
                write("projects", {folder: {"trust_level": "trusted"}})
            hooks = ask("hooks/list", cwds=[folder])["data"][0]["hooks"]
            ours = [hook for hook in hooks if hook.get("command") in commands]
            if not ours:
                raise LookupError
            write("hooks.state", {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in ours})
        except (LookupError, ValueError, StopIteration, OSError):
            raise UserError("The hooks are installed, but codex did not take the trust.", BY_HAND, 1) from None
        finally:
            deadline.cancel()
            server.terminate()
