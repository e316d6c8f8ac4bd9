"""Putting our files and hooks into a host's folder, and taking them out again."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from goalward.errors import UserError
from goalward.hosts import jsonc
from goalward.hosts.files import MARK, SKILL, own_files
from goalward.hosts.kinds import HOSTS, Host
from goalward.system.disk import content

LARGEST = 1 << 20
Changes = dict[Path, str | None]  # each file's new text, or None to remove it


class Install(Struct, frozen=True):
    host: Host
    project: Path | None = None  # None: for the user

    @property
    def folder(self) -> Path:
        if self.project:
            return self.project / self.host.folder
        if moved := os.environ.get(self.host.variable):
            return Path(moved).absolute()
        config = os.environ.get("XDG_CONFIG_HOME")
        if config and self.host.user_folder.startswith(".config/"):
            return Path(config, self.host.user_folder.removeprefix(".config/"))
        return Path.home() / self.host.user_folder

    @property
    def command(self) -> str:
        return f"goalward install {self.host.name}{' --project' if self.project else ''}"

    def exists(self) -> bool:
        return MARK.encode() in content(str(self.folder / SKILL))

    def hooks_are_off(self) -> bool:
        """Whether the settings that hold our hooks also keep Claude Code from running any."""
        return bool(re.search(rb'"disableAllHooks"\s*:\s*true', content(str(self.folder / "settings.json"))))

    def changes(self, remove: bool = False) -> Changes:
        """What installing would change, or with `remove` uninstalling. Whatever has to be refused is refused here."""
        found: Changes = {}
        for name, text in own_files(self.host).items():
            old = _read(path := self.folder / name)
            if old and MARK not in old:
                if not remove:
                    raise UserError(f"{path} is not goalward's, and is in the way.", "Move it, then try again.")
            elif (old and old.replace("\r\n", "\n")) != (new := None if remove else text):
                found[path] = new
        if self.host.hook_file:
            old = _read(path := self.folder / self.host.hook_file)
            if (new := self.with_hooks(old, remove)) != old:
                found[path] = new
        for path in found:  # the user's own links are followed, but not those that came with a repository
            if self.project and not path.resolve().is_relative_to(self.project.resolve()):
                raise UserError(f"{path} leads out of the repository.", "Remove the link, or leave out --project.")
        return found

    def with_hooks(self, old: str | None, remove: bool = False) -> str | None:
        """The host's hook file with exactly our present hooks, or with none of ours."""
        path, host = self.folder / self.host.hook_file, self.host
        text = old if old and old.strip("\ufeff \t\r\n") else "{}\n"
        wanted = {} if remove else {theirs: host.hook_entry(ours) for ours, theirs in host.events.items()}
        try:
            new = _merged(text, host, wanted)
        except (ValueError, RecursionError) as error:
            fix = "Correct it, then try again. It is unchanged."
            raise UserError(f"{path} cannot be read: {error}.", fix) from None
        if new == text:
            return old
        return None if re.fullmatch(r'\s*\{\s*("version": 1\s*)?\}\s*', new) and not path.is_symlink() else new

    def apply(self, remove: bool = False) -> Changes:
        changes = self.changes(remove)
        for path, text in changes.items():
            if text is None:
                path.unlink()
                with suppress(OSError):
                    for folder in path.parents[: len(path.relative_to(self.folder).parts)]:
                        folder.rmdir()
            else:
                _write(path.resolve(), text)
        return changes


def stale_installs(root: Path | None) -> list[Install]:
    """The user's installs, and the project's, that differ from what this version would write."""
    found = []
    for install in (Install(host, project) for host in HOSTS.values() for project in dict.fromkeys((None, root))):
        with suppress(UserError, OSError):  # an install could not put that right
            found += [install] if install.exists() and install.changes() else []
    return found


def _merged(text: str, host: Host, wanted: dict[str, dict[str, object]]) -> str:
    settings = jsonc.loads(text)
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in wanted):
        raise ValueError('it should be an object whose "hooks" has a list for each event')
    for event, entries in hooks.items():
        for position in reversed(range(len(entries) if isinstance(entries, list) else 0)):
            if (entry := entries[position]) != wanted.get(event) or entries.index(entry) < position:
                text = _without_ours(text, ("hooks", event, position), entry)
    if wanted and host.name == "cursor" and "version" not in settings:
        text = jsonc.add(text, (), 1, "version")
    for event, entry in wanted.items():
        settings = jsonc.loads(text)
        if "hooks" not in settings:
            text = jsonc.add(text, (), {event: [entry]}, "hooks")
        elif event not in settings["hooks"]:
            text = jsonc.add(text, ("hooks",), [entry], event)
        elif entry not in settings["hooks"][event]:
            text = jsonc.add(text, ("hooks", event), entry)
    return text


def _without_ours(text: str, route: jsonc.Route, entry: Any) -> str:
    """Remove our commands from an entry, which may hold the user's too, and whatever that leaves empty."""
    if not isinstance(entry, dict):
        return text
    if isinstance(inner := entry.get("hooks"), list):
        for position in reversed(range(len(inner))):
            text = _without_ours(text, (*route, "hooks", position), inner[position])
    elif str(entry.get("command")).startswith("goalward hook "):
        while len(route) > 1 and len(_at(text, route[:-1])) == 1:
            route = route[:-2] if len(route) == 5 else route[:-1]  # a group's matcher goes with its last hook
        text = jsonc.remove(text, route)
    return text


def _at(text: str, route: jsonc.Route) -> Any:
    value = jsonc.loads(text)
    for key in route:
        value = value[key]
    return value


def _read(path: Path) -> str | None:
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > LARGEST:
        raise UserError(f"{path} is not a file of at most 1 MB.", "Move it, then try again.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text.", "Save it as UTF-8, then try again. It is unchanged.") from None


def _write(path: Path, text: str) -> None:
    """At one stroke, since the host may be reading it, and with the permissions that it had."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        fresh.touch()
        if path.exists():
            shutil.copymode(path, fresh)
        fresh.write_bytes(text.encode())
        fresh.replace(path)
    finally:
        fresh.unlink(missing_ok=True)
