"""What the nodes are given of one goal."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.fleet import wire
from goalward.git.client import Git
from goalward.git.workspaces.source import Source
from goalward.git.workspaces.workspace import copied_files
from goalward.store.settings import Settings
from goalward.system.digest import digest
from goalward.system.disk import content

SECRET = "fleet-key"


def secret_of(folder: Path) -> bytes:
    """It signs a goal's tickets. No job can read the goal's folder, and `clear` removes it."""
    if len(secret := content(f"{folder}/{SECRET}")) != 32:
        (folder / SECRET).touch(0o600)
        (folder / SECRET).write_bytes(secret := os.urandom(32))
    return secret


def token_of(folder: Path) -> str:
    return digest(secret_of(folder))


class Share(Struct, frozen=True):
    name: str
    folder: Path  # the goal's
    git: Git
    base: str
    settings: Settings
    sandboxed: bool
    note: Callable[[str], None]  # tells the user

    def job_folder(self, job: str) -> Path:
        return self.folder / "jobs" / job

    def greeting(self) -> wire.Greet:
        repo = self.git.repo
        origin = wire.Origin(token_of(self.folder), self.name, str(repo.root), str(repo.git_dir), str(Path.home()))
        source = Source(self.git.plumbing, self.git.trees, repo.root)
        files = {
            "shallow": content(f"{repo.git_dir}/shallow"),
            "packed-refs": source.template.get("packed-refs", b""),
            "info/exclude": source.personal_excludes(),
            "info/attributes": content(f"{repo.git_dir}/info/attributes"),
        }
        return wire.Greet(origin, self.git.plumbing.algorithm, files)

    def copies(self) -> list[str]:
        """The `copy` files that there are."""
        paths = copied_files(self.git.repo.root, self.settings.copy)
        return [path for path in paths if not self.git.has_file(self.base, path)]

    def settings_for(self, copying: bool) -> Settings:
        return replace(self.settings, checks=(), notify=(), copy=self.settings.copy if copying else ())

    def agent_files(self) -> dict[str, list[str]]:
        commands = {name: agent.command for name, agent in self.settings.agents.items()}
        return {name: [w for w in words if os.path.isabs(w) and os.path.isfile(w)] for name, words in commands.items()}

    async def obstacle(self) -> str:
        """Why a node would not see the same files as this machine."""
        if await self.git.read(self.base, ".gitmodules"):
            return "submodules do not travel to nodes"
        for blob in (await self.git.find(self.base, frozenset({".gitattributes"}))).values():
            if b"filter=" in await self.git.blob(blob):
                return "files that need a git filter, such as LFS, do not travel to nodes"
        return ""
