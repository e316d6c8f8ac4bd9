"""The user's repository: finding it, asking it questions, and running git at all."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct

from goalward.errors import UserError
from goalward.text import printable

OLDEST_GIT = (2, 38)
NEWER_GIT = "Install git 2.38 or newer."
SIGNING_SECONDS = 20
HEAD_FILES = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
# Hooks and editors export these, and they would point our calls elsewhere or change what the arguments mean.
REDIRECTS = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "COMMON_DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "PREFIX", "NAMESPACE", "CONFIG", "INDEX_FILE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "GRAFT_FILE", "SHALLOW_FILE"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS", "ATTR_SOURCE", "DIFF_OPTS"),
    )
)
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never", "GIT_ASKPASS": ""}


class GitError(UserError):
    """A git command failed. `code` and `output` are its exit status and standard output."""

    def __init__(self, cause: str, fix: str = "", code: int = -1, output: bytes = b"") -> None:
        super().__init__(printable(cause), fix, status=1)
        self.code, self.output = code, output


def environment() -> dict[str, str]:
    """Our environment, fit for git."""
    inherited = {name: value for name, value in os.environ.items() if name not in REDIRECTS and name != "GPG_TTY"}
    return inherited | NO_PROMPTS | {"GIT_OPTIONAL_LOCKS": "0"}


def run_git(
    args: Sequence[str],
    cwd: Path | str,
    input: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    inherit: Sequence[int] = (),
) -> bytes:
    """What git prints. It runs in a session of its own, where neither it nor ssh has a terminal to ask on."""
    from subprocess import PIPE, Popen, TimeoutExpired

    try:
        process = Popen(
            ["git", *args],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=cwd,
            env=env or environment(),
            pass_fds=inherit,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        if error.filename == "git" or os.path.isdir(cwd):
            raise UserError("git is not on PATH.", NEWER_GIT) from None
        raise GitError(f"{cwd} does not exist.") from None
    with process:
        try:
            output, errors = process.communicate(input, timeout)
        except TimeoutExpired:
            os.killpg(process.pid, 9)
            raise GitError(f"git {args[0]} gave no answer in {timeout:g} seconds.") from None
        except KeyboardInterrupt:  # in its own session it did not get the signal
            os.killpg(process.pid, 2)
            raise
    if process.returncode:
        reason = errors[-2000:].decode(errors="replace").strip() or f"exit status {process.returncode}"
        raise GitError(f"git {args[0]} failed: {reason}", code=process.returncode, output=output)
    return output


def fields(output: str | bytes) -> list[str]:
    """The items of git's `-z` output."""
    return [field for field in os.fsdecode(output).split("\0") if field]


def quoted(text: str) -> str:
    """As git reads a value in its settings, or a path in a list."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def parse_config(listing: str) -> dict[str, str]:
    """The settings in the output of `git config -z --list`, which has sections and keys in lower case."""
    pairs = (field.partition("\n") for field in fields(listing))
    return {key: value if separator else "true" for key, separator, value in pairs}


def enabled(value: str | None) -> bool:
    """A git setting as a boolean."""
    return (value or "").lower() not in ("", "0", "false", "no", "off")


class Repo(Struct, frozen=True):
    root: Path  # the user's checkout
    git_dir: Path  # shared by all of its worktrees

    @classmethod
    def find(cls, cwd: Path | str, create: bool = False, besides: Path | str | None = None) -> Self:
        """The repository around `cwd`. With `create`, a folder holding only settings and `besides` gets a new one."""
        query = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]
        try:
            output = os.fsdecode(run_git(query, cwd, env=environment() | {"LC_ALL": "C"})).removesuffix("\n")
        except GitError as error:
            if "not a git repository (or any" not in error.cause:
                raise UserError(error.cause, "Run goalward inside a checkout where `git status` works.") from None
            if not create or not _empty(Path(cwd), besides):
                fix = "Go to your repository, or make one: git init && git add -A && git commit -m 'First commit'"
                raise UserError(f"{cwd} is not in a git repository.", fix) from None
            run_git(["init", "--quiet"], cwd)
            return cls.find(cwd)
        if output.startswith("--"):  # rev-parse repeats an option that it does not know
            raise UserError("This git is too old.", NEWER_GIT)
        root, _, git_dir = output.partition("\n" if output.count("\n") == 1 else "\n/")
        return cls(Path(root), Path("/", git_dir))

    def git(self, *args: str, input: str | bytes | None = None, timeout: float | None = None) -> str:
        """What git prints in the user's checkout, without the last newline."""
        return os.fsdecode(run_git(args, self.root, os.fsencode(input or ""), timeout=timeout)).removesuffix("\n")

    def _ask(self, *args: str) -> str | None:
        """For commands whose exit status 1 means "there is none"."""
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
        return (found[0], found[1]) if len(found) == 2 else None

    def contains(self, branch: str, commit: str) -> bool:
        """Whether `commit` is in the history of `branch`, which may be any name for a commit."""
        return not self.git("rev-list", "-1", f"{branch}..{commit}", "--")

    def branch(self) -> str | None:
        ref = self._ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def uncommitted(self) -> list[str]:
        status = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        return list(dict.fromkeys(line[3:] for line in fields(status)))

    def checked_out(self, branch: str) -> Path | None:
        """The worktree that is on `branch`, or will return to it after a rebase or a bisection."""
        name = branch.removeprefix("refs/heads/")
        # This is asked before every landing, so git is started only once its files say that there is such a worktree.
        for folder in (self.git_dir, *self.git_dir.glob("worktrees/*")):
            head, *resumes = (_line(folder / file) for file in HEAD_FILES)
            if head == "ref: refs/heads/.invalid":  # the reftable format keeps HEAD elsewhere
                head = f"ref: {self._ask(f'--git-dir={folder}', 'symbolic-ref', '--quiet', 'HEAD')}"
            if head != f"ref: refs/heads/{name}" and not {name, f"refs/heads/{name}"} & set(resumes):
                continue
            if folder == self.git_dir:
                main = fields(self.git("worktree", "list", "--porcelain", "-z"))
                if "bare" not in main[:2]:
                    return Path(main[0].removeprefix("worktree "))
            elif (link := folder / _line(folder / "gitdir")).is_file() or (folder / "locked").exists():
                return link.parent.resolve()
        return None

    def start_commit(self) -> tuple[str, str]:
        """HEAD and its tree or, before the first commit, an empty commit that is on no branch."""
        if head := self.resolve("HEAD"):
            return head
        tree = self.git("hash-object", "-w", "-t", "tree", "--stdin")
        sign = ["-S"] if enabled(self.config().get("commit.gpgsign")) else []
        return self.git("commit-tree", *sign, "-m", "Start the repository", tree, timeout=SIGNING_SECONDS), tree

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
        self._require_lfs(config)
        if sign and enabled(config.get("commit.gpgsign")):
            self._try_signing()

    def _require_lfs(self, config: Mapping[str, str]) -> None:
        import shutil

        if shutil.which("git-lfs") and config.keys() & {"filter.lfs.process", "filter.lfs.clean"}:
            return
        pattern = r"^[^#]*[[:space:]]filter=lfs([[:space:]]|$)"
        if self._ask("grep", "--cached", "-lE", pattern, "--", ":(glob)**/.gitattributes"):
            fix = "Install git-lfs, then run: git lfs install"
            raise UserError("This repository keeps files in Git LFS, which is not set up here.", fix)

    def _try_signing(self) -> None:
        tree = self.git("hash-object", "-w", "-t", "tree", "--stdin")
        try:
            self.git("commit-tree", "-S", "-m", "Try signing", tree, timeout=SIGNING_SECONDS)
        except GitError as error:
            fix = "Unlock the key in gpg-agent or ssh-agent, or stop signing here: git config commit.gpgsign false"
            raise UserError(f"Commits cannot be signed without you. {error.cause}", fix) from None


def _line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).removesuffix("\n")
    except OSError:
        return ""


def _empty(folder: Path, besides: Path | str | None) -> bool:
    allowed = ("goalward.toml", ".goalward", ".DS_Store", besides or ".")
    return {path.resolve() for path in folder.iterdir()} <= {(folder / path).resolve() for path in allowed}
