"""The repository from which workspaces are filled: the user's own, or their copy of a submodule."""

import os
import re
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from goalward.git.command import GitError, parse_config
from goalward.git.plumbing import SUBMODULE, Entry, Plumbing
from goalward.git.trees import Trees
from goalward.git.workspaces import dotgit
from goalward.system.disk import content

ATTRIBUTES = frozenset({".gitattributes"})


class Source:
    """What all workspaces of one repository have in common. Safe to share among threads."""

    def __init__(self, plumbing: Plumbing, trees: Trees, checkout: Path) -> None:
        self.plumbing = plumbing
        self.trees = trees
        self.start: dotgit.Start | None = None  # for jobs to compare with
        self._checkout = checkout
        self._modules: dict[str, Source] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for module in self._modules.values():
            module.close()
            module.plumbing.close()

    @cached_property
    def template(self) -> dict[str, bytes]:
        """The files that every workspace's `.git` starts with."""
        return dotgit.template(self.plumbing, self.start)

    def personal_excludes(self) -> bytes:
        """The user's own ignore rules: those for all repositories, and those for this one."""
        default = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
        shared = self._checkout / os.path.expanduser(self.plumbing.config.get("core.excludesfile", default))
        return content(str(shared)) + b"\n" + content(f"{self.plumbing.git_dir}/info/exclude")

    def attributes(self, tree: str) -> Mapping[str, Entry]:
        """The tree's `.gitattributes` files, which decide how its other files are written to disk."""
        found = self.trees.find(tree, ATTRIBUTES)
        return {path: entry for path, entry in found.items() if entry.mode != SUBMODULE}

    def submodules(self, tree: str) -> dict[str, str]:
        """The commit of each submodule, by path."""
        found = self.trees.find(tree, ATTRIBUTES)  # the same search as for attributes, so it is made only once
        return {path: entry.id for path, entry in found.items() if entry.mode == SUBMODULE}

    def module(self, tree: str, path: str) -> "Source | None":
        """The user's own copy of the submodule at `path`, if they have one."""
        with self._lock:
            if path not in self._modules:
                git_dir = self._module_git_dir(tree, path)
                if not git_dir:
                    return None
                plumbing = Plumbing(git_dir, *self.plumbing.lock)
                self._modules[path] = Source(plumbing, Trees(plumbing), self._checkout / path)
            return self._modules[path]

    def _module_git_dir(self, tree: str, path: str) -> Path | None:
        for place in (dotgit.git_dir_of(self._checkout / path), *self._stored_modules(tree, path)):
            if (place / "objects").is_dir():
                return place.resolve()
        return None

    def _stored_modules(self, tree: str, path: str) -> list[Path]:
        """Where git keeps the submodule at `path` while it is not checked out."""
        modules = self.plumbing.git_dir / "modules"
        if not modules.is_dir():
            return []
        try:
            settings = parse_config(self.plumbing.run("config", "-z", "--list", f"--blob={tree}:.gitmodules"))
        except GitError:
            return []
        places = []
        for key, value in settings.items():
            name = re.fullmatch(r"submodule\.(.+)\.path", key)
            if name and value == path and ".." not in name[1]:
                places.append(Path(f"{modules}/{name[1]}"))
        return places
