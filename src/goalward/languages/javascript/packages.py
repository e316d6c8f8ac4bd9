"""Set-up with npm, pnpm, Yarn and Bun, and their workspaces."""

import posixpath
import re
from fnmatch import fnmatchcase

from goalward.languages.jobs import INSTALLED
from goalward.languages.tree import SetupStep, Tree, inside, strings, table

LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
SETTINGS = ("pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml")
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
INSTALL_KEYS = (*DEPENDENCIES, "name", "bin", "workspaces", "overrides", "resolutions", "pnpm", "packageManager")
INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
# None of these writes a lock file.
INSTALL = {
    "npm": "npm install --no-save --include=dev --no-audit --no-fund",
    "pnpm": "CI=1 pnpm install --frozen-lockfile",
    "pnpm without a lock": "CI=1 pnpm install --no-frozen-lockfile --no-lockfile",
    "yarn": "yarn install --pure-lockfile --non-interactive",
    "yarn 2 or later": "yarn install --immutable",
    "bun": "bun install --no-save",
}
COREPACK = f"mkdir -p {INSTALLED}/bin && corepack enable --install-directory {INSTALLED}/bin"


def steps(tree: Tree) -> list[SetupStep]:
    found = []
    for root, members in projects(tree).items():
        manifests = [tree.data(folder, "package.json") for folder in (root, *members)]
        if not any(manifest.get(key) for manifest in manifests for key in (*DEPENDENCIES, "packageManager")):
            continue
        settings = [tree.text(root, name) for name in (*LOCKS, *SETTINGS)]
        values = [manifest.get(key) for manifest in manifests for key in INSTALL_KEYS]
        scripts = [table(manifest, "scripts").get(name) for manifest in manifests for name in INSTALL_SCRIPTS]
        command = inside(root, _install_command(tree, root))
        if _needs_corepack(tree, root):
            command = f"{COREPACK} {manager_of(tree, root)} && hash -r && {command}"
        found.append(SetupStep(command, (settings, values, scripts), may_build=any(scripts)))
    return found


def installs(tree: Tree, folder: str, program: str) -> bool:
    """Whether the package or the root depends on the package that has this program."""
    package = {"tsc": "typescript", "biome": "@biomejs/biome"}.get(program, program)
    manifests = [tree.data(each, "package.json") for each in (folder, "")]
    return any(package in table(manifest, key) for manifest in manifests for key in DEPENDENCIES)


def refers_to(tree: Tree, folder: str, other: str) -> bool:
    """Whether the other package is a member of this one's workspace, a dependency, or named by a main script."""
    if _is_member(other, folder, _workspace_globs(tree, folder)):
        return True
    manifest = tree.data(folder, "package.json")
    texts = [table(manifest, "scripts").get(name) for name in (*INSTALL_SCRIPTS, "build", "dev", "test", "lint")]
    texts += [version for key in DEPENDENCIES for version in table(manifest, key).values()]
    path = re.escape(posixpath.relpath(f"/{other}", f"/{folder}"))
    return re.search(rf"(?:cd |--prefix[ =]|--cwd[ =]|-C |file:|link:)(?:\./)?{path}(?![\w-])", str(texts)) is not None


def _needs_corepack(tree: Tree, root: str) -> bool:
    """Whether only Corepack can supply the pinned manager. Any pnpm fetches the pinned one, but Yarn 1 does not."""
    manager = manager_of(tree, root)
    is_pinned = str(tree.data(root, "package.json").get("packageManager")).startswith(("pnpm@", "yarn@"))
    if not is_pinned or not tree.has_program("corepack"):
        return False
    is_fetched = has_later_yarn(tree, root) and "yarnPath" not in tree.text(root, ".yarnrc.yml")
    return is_fetched or not tree.has_program(manager)


def _install_command(tree: Tree, root: str) -> str:
    manager = manager_of(tree, root)
    if has_later_yarn(tree, root):
        return INSTALL["yarn 2 or later"]
    if manager == "pnpm" and root not in tree.folders(*LOCKS):
        return INSTALL["pnpm without a lock"]
    return INSTALL[manager]


def has_later_yarn(tree: Tree, root: str) -> bool:
    """Whether the project uses Yarn 2 or later, whose commands differ from those of Yarn 1."""
    if manager_of(tree, root) != "yarn":
        return False
    declared = str(tree.data(root, "package.json").get("packageManager"))
    return tree.has(root, ".yarnrc.yml") or re.match(r"yarn@(?!1\.)", declared) is not None


def projects(tree: Tree) -> dict[str, list[str]]:
    """Each folder that is installed on its own, and the members of its workspace."""
    projects: dict[str, list[str]] = {}
    globs: dict[str, list[str]] = {}
    for folder in tree.folders("package.json"):
        roots = [root for root in globs if _is_member(folder, root, globs[root])]
        if roots:
            projects[roots[0]].append(folder)
        else:
            projects[folder] = []
            globs[folder] = _workspace_globs(tree, folder)
    return projects


def _is_member(folder: str, root: str, globs: list[str]) -> bool:
    inner = posixpath.relpath(f"/{folder}", f"/{root}")
    return not inner.startswith("../") and any(fnmatchcase(inner, posixpath.normpath(glob)) for glob in globs)


def _workspace_globs(tree: Tree, folder: str) -> list[str]:
    if tree.has(folder, "pnpm-workspace.yaml"):
        return strings(tree.data(folder, "pnpm-workspace.yaml").get("packages"))
    declared = tree.data(folder, "package.json").get("workspaces")
    return strings(declared) or strings(table(declared).get("packages"))


def manager_of(tree: Tree, folder: str) -> str:
    declared = str(tree.data(folder, "package.json").get("packageManager")).partition("@")[0]
    if declared in LOCKS.values():
        return declared
    for lock, manager in LOCKS.items():
        if tree.has(folder, lock):
            return manager
    return "pnpm" if tree.has(folder, "pnpm-workspace.yaml") else "npm"
