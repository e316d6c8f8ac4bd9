"""What all workspaces of one repository have in common."""

import os
import re
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from goalward.system import dotgit
from goalward.system.disk import content
from goalward.system.listing import SUBMODULE, Entry
from goalward.system.objects import Objects
from goalward.system.repo import GitError, enabled, parse_config
from goalward.system.trees import Trees
from goalward.system.watch import Watcher

ATTRIBUTES = frozenset({".gitattributes"})
CONVERSIONS = re.compile(rb"filter|ident|crlf|working-tree-encoding")


class Source:
    def __init__(self, trees: Trees, checkout: Path, watcher: Watcher) -> None:
        self.trees, self.objects, self.watcher = trees, trees.objects, watcher
        self._checkout = checkout
        self._converting: dict[str, bool] = {}  # by the id of a .gitattributes
        self._modules: dict[str, Source] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for module in self._modules.values():
            module.close()
            module.objects.close()

    @cached_property
    def template(self) -> dict[str, bytes]:
        return dotgit.template(self.objects)

    def personal(self, setting: str, name: str, local: str) -> bytes:
        """The user's own ignore rules or attributes: those for all repositories, and for this one."""
        default = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/{name}"
        shared = self._checkout / os.path.expanduser(self.objects.config.get(setting, default))
        return content(str(shared)) + b"\n" + content(f"{self.objects.git_dir}/info/{local}")

    @cached_property
    def excludes(self) -> bytes:
        return self.personal("core.excludesfile", "ignore", "exclude")

    @cached_property
    def _always_converts(self) -> bool:
        config = self.objects.config
        attributes = self.personal("core.attributesfile", "attributes", "attributes") + content("/etc/gitattributes")
        crlf = config.get("core.autocrlf") != "input" and enabled(config.get("core.autocrlf"))
        return crlf or config.get("core.eol") == "crlf" or bool(CONVERSIONS.search(attributes))

    def converts(self, tree: str) -> bool:
        """Whether any file of this tree may differ on disk from its blob."""
        ids = {entry.id for entry in self.trees.find(tree, ATTRIBUTES).values() if entry.mode != SUBMODULE}
        for id in ids.difference(self._converting):
            self._converting[id] = bool(CONVERSIONS.search(self.objects.read(id)))
        return self._always_converts or any(self._converting[id] for id in ids)

    def submodules(self, tree: str) -> dict[str, Entry]:
        return {path: entry for path, entry in self.trees.find(tree, ATTRIBUTES).items() if entry.mode == SUBMODULE}

    def module(self, tree: str, path: str) -> "Source | None":
        """The user's own copy of the submodule at `path`, if they have one."""
        with self._lock:
            if path not in self._modules and (git_dir := self._module_dir(tree, path)):
                trees = Trees(Objects(git_dir, *self.objects.lock))
                self._modules[path] = Source(trees, self._checkout / path, self.watcher)
            return self._modules.get(path)

    def _module_dir(self, tree: str, path: str) -> Path | None:
        places = [self._checkout / path / ".git"]
        if link := content(str(places[0])):
            places.append(self._checkout / path / os.fsdecode(link).removeprefix("gitdir: ").rstrip("\r\n"))
        elif (self.objects.git_dir / "modules").is_dir():  # it is not checked out in this worktree
            with suppress(GitError):
                listed = parse_config(self.objects.run("config", "-z", "--list", f"--blob={tree}:.gitmodules"))
                names = [re.fullmatch(r"submodule\.(.+)\.path", key) for key in listed if listed[key] == path]
                places += [Path(f"{self.objects.git_dir}/modules/{n[1]}") for n in names if n and ".." not in n[1]]
        return next((place.resolve() for place in places if (place / "objects").is_dir()), None)
