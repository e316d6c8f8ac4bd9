"""Go's go.sum, which has to cover go.mod."""

import posixpath

from goalward.languages.dependencies import Dependencies, LockCheck
from goalward.languages.tree import Tree

# `go mod tidy -diff` would also complain of lines that are only needless.
QUESTION = "go list -mod=readonly -deps -test ./... >/dev/null"
STALE = r"missing go\.sum entry|updates to go\.(?:mod|sum) needed"


class GoDependencies(Dependencies):
    manifests = "go.mod"

    def lock_checks(self, tree: Tree) -> list[LockCheck]:
        paths = [posixpath.join(folder, "go.sum") for folder in tree.folders("go.mod")]
        return [LockCheck(path, "go.mod", QUESTION, STALE, "go mod tidy") for path in paths]
