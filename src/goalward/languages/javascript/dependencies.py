"""JavaScript's lock files, and packages that load only because another one has had them installed."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from goalward.languages.dependencies import Dependencies, LockCheck, folders_above
from goalward.languages.globs import matches
from goalward.languages.javascript import packages
from goalward.languages.jobs import HOOKS
from goalward.languages.tree import Tree, table

INPUTS = "package.json pnpm-workspace.yaml"
OLD_LOCK = '"$TMPDIR/yarn.lock"'
# For each manager: the question, the answer that means "stale", and the remedy.
LOCKS = {
    # npm needs the registry only for what its lock file lacks.
    "npm": (
        "npm ci --dry-run --offline --ignore-scripts --no-audit --no-fund",
        r"are in sync|ENOTCACHED",
        "npm install --package-lock-only",
    ),
    "pnpm": (
        "CI=1 pnpm install --frozen-lockfile --lockfile-only --offline --ignore-scripts",
        r"ERR_PNPM_(?:OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH|LOCKFILE_MISSING_DEPENDENCY)",
        "pnpm install --lockfile-only --no-frozen-lockfile",
    ),
    "yarn": (
        "yarn install --frozen-lockfile --prefer-offline --ignore-scripts --non-interactive"
        ' --modules-folder "$TMPDIR/node_modules"',
        r"lockfile needs to be updated",
        "yarn install",
    ),
    "yarn 2 or later": (
        f"cp yarn.lock {OLD_LOCK} && YARN_ENABLE_IMMUTABLE_INSTALLS=0 yarn install --mode=update-lockfile"
        f" && cmp yarn.lock {OLD_LOCK}",
        r"yarn\.lock differ|cmp: EOF",
        "yarn install",
    ),
    "bun": (
        "bun install --frozen-lockfile --dry-run --ignore-scripts",
        r"lockfile had changes",
        "bun install",
    ),
}
PACKAGE = re.compile(r"(?:@[\w.-]+/)?\w[\w.-]*(?=/|$)")  # not `./file`, `node:fs`, `#own` or `@/alias`
RUNNERS = frozenset(["jest", "@jest/globals", "vitest", "mocha", "tape", "ava", "bun"])
PROJECT_SETTINGS = "{ts,js}config*.json"


class JavaScriptDependencies(Dependencies):
    manifests = f"{INPUTS} .yarnrc.yml {PROJECT_SETTINGS}"
    locks = " ".join(packages.LOCKS)

    def lock_checks(self, tree: Tree) -> list[LockCheck]:
        """A lock file that the project's own manager does not read is a leftover."""
        found = []
        for name, manager in packages.LOCKS.items():
            for folder in tree.folders(name):
                if packages.manager_of(tree, folder) == manager:
                    facts = LOCKS["yarn 2 or later" if packages.has_later_yarn(tree, folder) else manager]
                    found.append(LockCheck(posixpath.join(folder, name), INPUTS, *facts))
        return found

    def package_of(self, path: str, imported: str) -> str:
        package = PACKAGE.match(imported)
        if not package or package[0] in RUNNERS or not matches(path, "*.{,c,m}{js,ts}{,x}"):
            return ""
        return package[0]

    def manifest_lacking(self, tree: Tree, path: str, text: str, names: Sequence[str]) -> str:
        """Any kind of dependency will do, in any package.json above the file, since a fresh clone installs them all."""
        folders = [folder for folder in folders_above(path) if tree.has(folder, "package.json")]
        declared = {str(tree.data(folder, "package.json").get("name")) for folder in tree.folders("package.json")}
        for folder in folders:
            for kind in packages.DEPENDENCIES:
                declared.update(table(tree.data(folder, "package.json"), kind))
        if not folders or any(_is_declared(name, declared) or _may_be_alias(tree, name) for name in names):
            return ""
        return posixpath.join(folders[0], "package.json")

    def finding_command(self, imports: Sequence[tuple[str, str]], checks: Sequence[str]) -> str:
        return shlex.join(["node", f"{HOOKS}/node/installed.cjs", *(word for pair in imports for word in pair)])


def _is_declared(name: str, declared: set[str]) -> bool:
    """Whether it is declared, or its types are: an import of types need not say that it is one."""
    types = "@types/" + name.removeprefix("@").replace("/", "__")
    return name in declared or types in declared


def _may_be_alias(tree: Tree, name: str) -> bool:
    """Whether TypeScript's `baseUrl` or `paths` could make it the name of one of the project's files or folders."""
    settings = b"".join(data for file, data in tree.files.items() if matches(file, PROJECT_SETTINGS))
    if f'"{name}"'.encode() in settings or f'"{name}/*"'.encode() in settings:
        return True
    own = re.compile(rf"(?:^|/){re.escape(name)}[/.]")
    return b'"baseUrl"' in settings and any(map(own.search, tree.paths))
