"""The user's repository: finding it, asking it questions, and checking that a run can use it."""

import os
from pathlib import Path
from typing import Self

from msgspec import Struct

from goalward.errors import UserError
from goalward.git import filters
from goalward.git.command import (
    NEWER_GIT,
    SIGNING_SECONDS,
    GitError,
    enabled,
    environment,
    fields,
    parse_config,
    run_git,
)

OLDEST_GIT = (2, 38)
# While one of these files names a branch, the worktree will return to it.
RESUME_FILES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Repo(Struct, frozen=True):
    """The user's checkout. Git runs here with the user's own settings and hooks."""

    root: Path
    git_dir: Path  # shared by all of the repository's worktrees

    @classmethod
    def find(cls, cwd: Path | str, create: bool = False, besides: Path | str | None = None) -> Self:
        """The repository around `cwd`. With `create`, a folder holding only settings and `besides` gets a new one."""
        query = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]
        try:
            output = os.fsdecode(run_git(query, cwd, env=environment() | {"LC_ALL": "C"})).removesuffix("\n")
        except GitError as error:
            if "not a git repository (or any" not in error.cause:
                raise UserError(error.cause, "Run goalward inside a checkout where `git status` works.") from None
            if not create or not _is_empty(Path(cwd), besides):
                fix = "Go to your repository, or make one: git init && git add -A && git commit -m 'First commit'"
                raise UserError(f"{cwd} is not in a git repository.", fix) from None
            run_git(["init", "--quiet"], cwd)
            return cls.find(cwd)
        if output.startswith("--"):  # rev-parse repeats an option that it does not know
            raise UserError("This git is too old.", NEWER_GIT)
        separator = "\n" if output.count("\n") == 1 else "\n/"  # a path may hold a newline
        root, _, git_dir = output.partition(separator)
        return cls(Path(root), Path("/", git_dir))

    def git(self, *args: str, input: str | bytes | None = None, timeout: float | None = None) -> str:
        """What git prints in the user's checkout, without the last newline."""
        output = run_git(args, self.root, os.fsencode(input or ""), timeout=timeout)
        return os.fsdecode(output).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """Like `git`, but None for exit status 1, by which many commands mean "there is none"."""
        try:
            return self.git(*args)
        except GitError as error:
            if error.code != 1:
                raise
            return None

    def config(self) -> dict[str, str]:
        return parse_config(self.git("config", "-z", "--list"))

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """The commit and the tree that `ref` names."""
        if "\n" in ref:
            return None
        commit = f"{ref}^{{commit}}"
        found = self.git("cat-file", "--batch-check=%(objectname)", input=f"{commit}\n{commit}^{{tree}}\n").split()
        if len(found) != 2:
            return None
        return found[0], found[1]

    def contains(self, branch: str, commit: str) -> bool:
        """Whether `commit` is in the history of `branch`, which may be any name for a commit."""
        return not self.git("rev-list", "-1", f"{branch}..{commit}", "--")

    def branch(self) -> str | None:
        """The branch that the checkout is on, unless HEAD is detached."""
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def uncommitted(self) -> list[str]:
        """The paths that `git status` lists."""
        status = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        return list(dict.fromkeys(line[3:] for line in fields(status)))

    def checked_out(self, branch: str) -> Path | None:
        """The worktree that is on `branch`, or will return to it after a rebase or a bisection."""
        name = branch.removeprefix("refs/heads/")
        # This is asked before every landing, so git is started only once its files say that there is such a worktree.
        for folder in (self.git_dir, *self.git_dir.glob("worktrees/*")):
            if not self._is_on_branch(folder, name):
                continue
            worktree = self._worktree_of(folder)
            if worktree:
                return worktree
        return None

    def _is_on_branch(self, folder: Path, name: str) -> bool:
        """Whether the worktree whose own git files are in `folder` is on this branch, or will return to it."""
        ref = f"refs/heads/{name}"
        if any(_line(folder / file) in (name, ref) for file in RESUME_FILES):
            return True
        head = _line(folder / "HEAD")
        if head == "ref: refs/heads/.invalid":  # the reftable format keeps HEAD elsewhere
            return self.ask(f"--git-dir={folder}", "symbolic-ref", "--quiet", "HEAD") == ref
        return head == f"ref: {ref}"

    def _worktree_of(self, folder: Path) -> Path | None:
        """The worktree whose own git files are in `folder`, unless it is bare or has been deleted."""
        if folder == self.git_dir:
            main = fields(self.git("worktree", "list", "--porcelain", "-z"))
            if "bare" in main[:2]:
                return None
            return Path(main[0].removeprefix("worktree "))
        link = folder / _line(folder / "gitdir")
        if link.is_file() or (folder / "locked").exists():
            return link.parent.resolve()
        return None

    def start_commit(self) -> tuple[str, str]:
        """HEAD and its tree or, before the first commit, an empty commit that is on no branch."""
        head = self.resolve("HEAD")
        if head:
            return head
        tree = self.git("hash-object", "-w", "-t", "tree", "--stdin")
        sign = ["-S"] if enabled(self.config().get("commit.gpgsign")) else []
        commit = self.git("commit-tree", *sign, "-m", "Start the repository", tree, timeout=SIGNING_SECONDS)
        return commit, tree

    def preflight(self, sign: bool = True) -> None:
        """Refuse now what would otherwise fail, or wait for ever, in the middle of a run."""
        version = self.git("version").split()[2]
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_GIT:
            raise UserError(f"git {version} is too old.", NEWER_GIT)
        try:
            self.git("var", "GIT_AUTHOR_IDENT")
            self.git("var", "GIT_COMMITTER_IDENT")
        except GitError:
            fix = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
            raise UserError("git has no identity to commit with: set user.name and user.email.", fix) from None
        config = self.config()
        filters.require_programs(self._filters_in_use(), config, self.root)
        if sign and enabled(config.get("commit.gpgsign")):
            self._try_signing()

    def _filters_in_use(self) -> set[str]:
        lines = self.ask("grep", "--cached", "-h", "--no-color", "filter=", "--", ":(glob)**/.gitattributes") or ""
        return filters.filters_named(f"{lines}\n{_line(self.git_dir / 'info/attributes')}")

    def _try_signing(self) -> None:
        tree = self.git("hash-object", "-w", "-t", "tree", "--stdin")
        try:
            self.git("commit-tree", "-S", "-m", "Try signing", tree, timeout=SIGNING_SECONDS)
        except GitError as error:
            fix = "Unlock the key in gpg-agent or ssh-agent, or stop signing here: git config commit.gpgsign false"
            raise UserError(f"git could not sign a commit unattended. {error.cause}", fix) from None


def _line(path: Path) -> str:
    """The text of a one-line file that need not exist."""
    try:
        return os.fsdecode(path.read_bytes()).removesuffix("\n")
    except OSError:
        return ""


def _is_empty(folder: Path, besides: Path | str | None) -> bool:
    """Whether the folder holds nothing but goalward's own files and `besides`."""
    allowed = ("goalward.toml", ".goalward", ".DS_Store", besides or ".")
    return {path.resolve() for path in folder.iterdir()} <= {(folder / path).resolve() for path in allowed}
