"""What would run code in the user's later sessions, if a job were to change it: the agents' settings and programs."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b, file_digest, sha256
from pathlib import Path

import msgspec

from goalward.agents import BUILT_IN, load_driver
from goalward.agents.driver import Home, json_settings, text_of

SCRIPTS = (".js", ".cjs", ".mjs", ".ts", ".node", ".wasm", ".py", ".sh", "hooks.json", ".mcp.json")


def settings_digest(names: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """A digest of each file or folder, over only the keys that run code: the CLIs rewrite the rest by themselves."""
    digests = {}
    for home in _homes(names):
        for name, keys in home.guarded.items():
            path = home.path(env) / name
            digests[str(path)] = _digest(path, keys)
    return digests


def programs(names: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """The programs that the CLIs have downloaded so far."""
    found: list[str] = []
    for top in [home.path(env) / name for home in _homes(names) for name in home.programs]:
        for folder, _, files in os.walk(top):
            found += filter(_is_program, [f"{folder}/{name}" for name in files])
    return found


def _is_program(file: str) -> bool:
    """Links are left out, since an update points them elsewhere."""
    return (file.endswith(SCRIPTS) or os.access(file, os.X_OK)) and not os.path.islink(file)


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
    """A digest of these top-level keys of a file. With no keys, or a file that does not parse, any change counts."""
    is_a_file_or_absent = path.is_file() or not os.path.lexists(path)
    if keys and is_a_file_or_absent:
        with suppress(ValueError, RecursionError):
            settings = tomllib.loads(text_of(path)) if path.suffix == ".toml" else json_settings(path)
            values = [settings.get(key) or None for key in keys]
            return sha256(msgspec.json.encode(values, order="sorted")).hexdigest()
    return fingerprint(path)


def fingerprint(path: Path) -> str:
    """A digest of what a file or a folder holds. It changes when a file appears, too."""
    digest = blake2b(digest_size=16)
    below = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    for file in filter(os.path.isfile, [str(path), *sorted(below)]):
        digest.update(os.fsencode(file))
        with suppress(OSError), open(file, "rb") as content:
            digest.update(file_digest(content, "sha256").digest())
    return digest.hexdigest()
