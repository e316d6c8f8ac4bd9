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
NO_SETTINGS = r'\s*\{\s*("version": 1\s*)?\}\s*'
Entries = dict[str, dict[str, object]]  # our entry for each event, by the host's name for it
Changes = dict[Path, str | None]  # each file's new text, or None to remove it


class Install(Struct, frozen=True):
    """goalward in one host, for the user or for one project."""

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
        found = self._removals() if remove else self._writes()
        if self.host.hook_file:
            path = self.folder / self.host.hook_file
            old = _read(path)
            new = self.with_hooks(old, remove)
            if new != old:
                found[path] = new
        for path in found:  # the user's own links are followed, but not those that came with a repository
            if self.project and not path.resolve().is_relative_to(self.project.resolve()):
                raise UserError(f"{path} leads out of the repository.", "Remove the link, or leave out --project.")
        return found

    def _writes(self) -> Changes:
        """Our own files that are missing or out of date."""
        found: Changes = {}
        for name, text in own_files(self.host).items():
            path = self.folder / name
            old = _read(path) or ""
            if old and MARK not in old:
                raise UserError(f"{path} is in the way, and goalward did not write it.", "Move it, then try again.")
            if old.replace("\r\n", "\n") != text:
                found[path] = text
        return found

    def _removals(self) -> Changes:
        """Our own files that are there."""
        found: Changes = {}
        for name in own_files(self.host):
            path = self.folder / name
            old = _read(path)
            if old is not None and (MARK in old or not old):
                found[path] = None
        return found

    def with_hooks(self, old: str | None, remove: bool = False) -> str | None:
        """The host's hook file with exactly our present hooks, or with none of ours. None: there is to be no file."""
        path = self.folder / self.host.hook_file
        text = old if old and old.strip("\ufeff \t\r\n") else "{}\n"
        wanted: Entries = {}
        if not remove:
            wanted = {theirs: self.host.hook_entry(ours) for ours, theirs in self.host.events.items()}
        try:
            new = _with_entries(_without_outdated(text, wanted), self.host, wanted)
        except (ValueError, RecursionError) as error:
            fix = "Correct it, then try again. It is unchanged."
            raise UserError(f"{path} cannot be read: {error}.", fix) from None
        if new == text:
            return old
        if re.fullmatch(NO_SETTINGS, new) and not path.is_symlink():
            return None
        return new

    def apply(self, remove: bool = False) -> Changes:
        """Install, or with `remove` uninstall. Returns what was changed."""
        changes = self.changes(remove)
        for path, text in changes.items():
            if text is None:
                self._delete(path)
            else:
                _write(path.resolve(), text)
        return changes

    def _delete(self, path: Path) -> None:
        """Delete a file, and the folders that this leaves empty, up to the host's own."""
        path.unlink()
        depth = len(path.relative_to(self.folder).parts)
        with suppress(OSError):
            for folder in path.parents[:depth]:
                folder.rmdir()


def stale_installs(root: Path | None) -> list[Install]:
    """The user's installs, and the project's, that differ from what this version would write."""
    found = []
    for host in HOSTS.values():
        for project in dict.fromkeys((None, root)):
            install = Install(host, project)
            with suppress(UserError, OSError):  # an install could not put that right
                if install.exists() and install.changes():
                    found.append(install)
    return found


def _without_outdated(text: str, wanted: Entries) -> str:
    """Remove our commands from a hook file, except for the first entry of each event that is as it should be."""
    settings = jsonc.loads(text)
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in wanted):
        raise ValueError('it should be an object whose "hooks" has a list for each event')
    for event, entries in hooks.items():
        if not isinstance(entries, list):
            continue
        for position, entry in reversed(list(enumerate(entries))):
            is_to_stay = entry == wanted.get(event) and entries.index(entry) == position
            if not is_to_stay:
                text = _without_ours(text, ("hooks", event, position), entry)
    return text


def _with_entries(text: str, host: Host, wanted: Entries) -> str:
    """Add the entries that a hook file lacks."""
    if wanted and host.name == "cursor" and "version" not in jsonc.loads(text):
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
    group = entry.get("hooks")
    if isinstance(group, list):
        for position in reversed(range(len(group))):
            text = _without_ours(text, (*route, "hooks", position), group[position])
    elif str(entry.get("command")).startswith("goalward hook "):
        text = jsonc.remove(text, _outermost_emptied(text, route))
    return text


def _outermost_emptied(text: str, route: jsonc.Route) -> jsonc.Route:
    """The outermost container that holds nothing but the value at `route`, or else that value."""
    while len(route) > 1 and len(_at(text, route[:-1])) == 1:
        is_in_a_group = len(route) == 5  # hooks, EVENT, 0, hooks, 0: the group's matcher goes with its last hook
        route = route[:-2] if is_in_a_group else route[:-1]
    return route


def _at(text: str, route: jsonc.Route) -> Any:
    value = jsonc.loads(text)
    for key in route:
        value = value[key]
    return value


def _read(path: Path) -> str | None:
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > LARGEST:
        raise UserError(f"{path} is not a plain file, or is over 1 MB.", "Move it, then try again.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text.", "Save it as UTF-8, then try again. It is unchanged.") from None


def _write(path: Path, text: str) -> None:
    """Write a file at one stroke, since the host may be reading it, and with the permissions that it had."""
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
