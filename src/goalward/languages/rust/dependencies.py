"""Cargo's lock file. Cargo renews it silently, so only `--locked`, as in CI, shows that it is stale."""

import posixpath

from goalward.languages.dependencies import Dependencies, LockCheck
from goalward.languages.tree import Tree

QUESTION = "cargo update --workspace --locked"
STALE = r"--locked was passed"


class RustDependencies(Dependencies):
    locks = "Cargo.lock"

    def lock_checks(self, tree: Tree) -> list[LockCheck]:
        command = f"{QUESTION} --offline 2>/dev/null || CARGO_NET_RETRY=0 {QUESTION}"
        paths = [posixpath.join(folder, "Cargo.lock") for folder in tree.folders("Cargo.lock")]
        return [LockCheck(path, "Cargo.toml", command, STALE, "cargo update --workspace") for path in paths]
