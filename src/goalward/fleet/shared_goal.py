"""What the nodes are given of one goal."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.fleet import messages
from goalward.fleet.nodes import Node
from goalward.git.client import Git
from goalward.git.workspaces.source import Source
from goalward.git.workspaces.workspace import copied_files
from goalward.store.settings import Settings
from goalward.system.digest import digest
from goalward.system.disk import content, store

SECRET = "fleet-key"
SECRET_BYTES = 32


def secret_of(folder: Path) -> bytes:
    """The secret that signs a goal's tickets, made if need be. No job can read the goal's folder."""
    file = folder / SECRET
    secret = content(str(file))
    if len(secret) != SECRET_BYTES:
        secret = os.urandom(SECRET_BYTES)
        store(file, secret)
    return secret


def token_of(folder: Path) -> str:
    """The goal's id on the nodes. A new goal of the same name gets another."""
    return digest(secret_of(folder))


class SharedGoal(Struct, frozen=True):
    """The parts of a goal that the fleet works with."""

    name: str
    folder: Path  # the goal's
    git: Git
    base: str
    settings: Settings
    sandboxed: bool
    note: Callable[[str], None]  # tells the user
    source_branch: str = ""

    def job_folder(self, job: str) -> Path:
        return self.folder / "jobs" / job

    def greeting(self) -> messages.Greet:
        """The first request to a new worker."""
        repo = self.git.repo
        origin = messages.Origin(token_of(self.folder), self.name, str(repo.root), str(repo.git_dir), str(Path.home()))
        source = Source(self.git.plumbing, self.git.trees, repo.root)
        files = {
            "shallow": content(f"{repo.git_dir}/shallow"),
            "packed-refs": source.template.get("packed-refs", b""),
            "info/exclude": source.personal_excludes(),
            "info/attributes": content(f"{repo.git_dir}/info/attributes"),
        }
        return messages.Greet(origin, self.git.plumbing.algorithm, files)

    def copies(self) -> list[str]:
        """The paths of the `copy` files that exist and are not in the goal's base."""
        paths = copied_files(self.git.repo.root, self.settings.copy)
        return [path for path in paths if not self.git.has_file(self.base, path)]

    def settings_for(self, node: Node) -> Settings:
        """The settings without what a node should not see: checks may be hidden, and addresses hold tokens."""
        copy = self.settings.copy if node.allow_copy else ()
        return replace(self.settings, checks=(), notify=(), copy=copy)

    def agent_files(self) -> dict[str, list[str]]:
        """The files that each agent's command names. A node that lacks one of them does not have that agent."""
        files = {}
        for name, agent in self.settings.agents.items():
            files[name] = [word for word in agent.command if os.path.isabs(word) and os.path.isfile(word)]
        return files

    async def obstacle(self) -> str:
        """Why a node would not see the same files as this machine, if that is so."""
        if await self.git.read(self.base, ".gitmodules"):
            return "submodules cannot be sent to nodes"
        for blob in (await self.git.find(self.base, frozenset({".gitattributes"}))).values():
            if b"filter=" in await self.git.blob(blob):
                return "files that need a git filter, such as LFS, cannot be sent to nodes"
        return ""
