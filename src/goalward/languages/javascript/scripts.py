"""The scripts of package.json: which of them are checks, and what a command that names one runs."""

import re

from goalward.languages.commands import Command, Script, joined
from goalward.languages.globs import matches
from goalward.languages.javascript.packages import LOCKS, manager_of, projects
from goalward.languages.tree import ProposedChecks, Tree, inside, table

MANAGERS = frozenset(LOCKS.values())
RUN_SEVERAL = ("npm-run-all", "run-s", "run-p")
# With these, a manager runs the script in other packages than the one that it was started in.
ELSEWHERE = re.compile(r" (?:-r|-F|-ws?|--(?:recursive|filter|workspaces?)|workspaces?)\b")


def propose(tree: Tree) -> ProposedChecks:
    found = ProposedChecks()
    for root, members in projects(tree).items():
        manager = manager_of(tree, root)
        test = "bun run test" if manager == "bun" else f"{manager} test"  # `bun test` is Bun's own runner
        for folder in _having(tree, root, members, "test"):
            build = f"{manager} run build && " if _ci_builds_first(tree, folder) else ""
            found.tests.append(inside(folder, build + test))
        if manager == "bun" and not _having(tree, root, members, "test") and _has_tests(tree, root):
            found.tests.append(inside(root, "bun test"))
        for name in ("lint", "typecheck"):
            found.lints.extend(inside(each, f"{manager} run {name}") for each in _having(tree, root, members, name))
    return found


def run_by(tree: Tree, command: Command) -> list[Script] | None:
    """The scripts that a package manager's command runs. pnpm and Yarn also run a package's programs by name."""
    if command.program in RUN_SEVERAL:
        names = [name for name in _scripts(tree, command.folder) if any(_fits(name, each) for each in command.operands)]
        return [Script(f"npm run {name}", command.folder) for name in names]
    name = _script_name(command)
    if not name:
        return None
    folder = joined(command.folder, "".join(command.values("--prefix", "--cwd", "-C", "--dir")[:1]))
    scripts = _scripts(tree, folder)
    if name.startswith("/"):  # pnpm takes a regular expression, which in practice is a prefix
        start = name.strip("/^").partition(".")[0]
        return [Script(f"pnpm run {each}", folder) for each in scripts if each.startswith(start)]
    if name in scripts:
        passed_on = " ".join(word for word in command.words[command.arguments.index(name) + 2 :] if word != "--")
        texts = [scripts.get(f"pre{name}", ""), f"{scripts[name]} {passed_on}", scripts.get(f"post{name}", "")]
        return [Script(str(text), folder, has_own_programs=True) for text in texts]
    if command.program in ("pnpm", "yarn") and command.arguments[0] == name != "exec":
        return [Script(" ".join(command.words[1:]), folder, has_own_programs=True)]
    return None


def has_script(tree: Tree, folder: str, name: str) -> bool:
    """npm's placeholder, which only fails, is none."""
    script = _scripts(tree, folder).get(name)
    return bool(script) and "no test specified" not in str(script)


def _scripts(tree: Tree, folder: str) -> dict[str, object]:
    return table(tree.data(folder, "package.json"), "scripts")


def _script_name(command: Command) -> str:
    if command.program not in MANAGERS or command.named("bun test") or ELSEWHERE.search(command.text):
        return ""
    folders = command.values("--prefix", "--cwd", "-C", "--dir")
    return next((word for word in command.operands if word not in ("run", "run-script", *folders)), "")


def _fits(name: str, glob: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", glob))), name) is not None


def _having(tree: Tree, root: str, members: list[str], name: str) -> list[str]:
    """Where to run a script: at a workspace's root if that has it, and otherwise in its members."""
    if has_script(tree, root, name):
        return [root]
    return [folder for folder in members if has_script(tree, folder, name)]


def _has_tests(tree: Tree, folder: str) -> bool:
    return any(path.startswith(folder) and matches(path, "*[._]{test,spec}.{js,ts}{,x}") for path in tree.paths)


def _ci_builds_first(tree: Tree, folder: str) -> bool:
    """Whether every job of CI that runs the tests builds before it does, as where they import what is built."""
    orders = [[_script_name(command) for command in job if command.folder == folder] for job in tree.ci_jobs]
    before = [names[: names.index("test")] for names in orders if "test" in names]
    return has_script(tree, folder, "build") and bool(before) and all("build" in names for names in before)
