"""What would run code in the user's later sessions, if a job were to change it: the agents' settings and programs."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from goalward.agents import BUILT_IN, load_driver
from goalward.agents.driver import Home
from goalward.system.sandbox import fingerprint

SCRIPTS = (".js", ".cjs", ".mjs", ".ts", ".node", ".wasm", ".py", ".sh", "hooks.json", ".mcp.json")


def settings_digest(names: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """A digest of each file or folder, over only the keys that run code: the CLIs rewrite the rest by themselves."""
    guarded = ((home.path(env) / file, keys) for home in _homes(names) for file, keys in home.guarded.items())
    return {str(path): _digest(path, keys) for path, keys in guarded}


def programs(names: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """Those that the CLIs have downloaded so far. Links are left out, since an update points them elsewhere."""
    tops = (home.path(env) / top for home in _homes(names) for top in home.programs)
    files = (f"{folder}/{name}" for top in tops for folder, _, inside in os.walk(top) for name in inside)
    return [file for file in files if (file.endswith(SCRIPTS) or os.access(file, os.X_OK)) and not os.path.islink(file)]


def stamps(files: Iterable[str]) -> dict[str, str]:
    """When each file that is still there last changed. No job can set that time, and programs are too large to hash."""
    found = {}
    for file in files:
        with suppress(OSError):
            found[file] = str(os.lstat(file).st_ctime_ns)
    return found


def _homes(names: Iterable[str]) -> list[Home]:
    return [home for name in names if name in BUILT_IN for home in load_driver(name).homes]


def _digest(path: Path, keys: tuple[str, ...]) -> str:
    with suppress(OSError, ValueError, msgspec.DecodeError, RecursionError):  # then any change at all counts
        if keys and (path.is_file() or not os.path.lexists(path)):
            text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
            if path.suffix == ".toml":
                settings = tomllib.loads(text)
            else:
                lines = (line for line in text.splitlines() if not line.lstrip().startswith("//"))
                settings = msgspec.json.decode("\n".join(lines).strip() or "{}", type=dict[str, object])
            return sha256(msgspec.json.encode([settings.get(key) or None for key in keys], order="sorted")).hexdigest()
    return fingerprint([str(path)])
