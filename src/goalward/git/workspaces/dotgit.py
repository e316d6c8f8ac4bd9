"""The `.git` that a job finds in its workspace. It is for the job alone: goalward never uses its settings or hooks."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from goalward.git.command import GitError, enabled, quoted
from goalward.git.plumbing import Plumbing
from goalward.system.disk import content, is_folder, look, remove

FOLDERS = (".git", ".git/info", ".git/objects", ".git/objects/info", ".git/refs")
ALTERNATES = "objects/info/alternates"
INHERITED_SETTINGS = (
    "user.name",
    "user.email",
    "core.autocrlf",
    "core.eol",
    "core.ignorecase",
    "core.precomposeunicode",
)
FIXED_SETTINGS = {
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.fsmonitor": "false",
    "core.sparsecheckout": "false",
    "core.splitindex": "false",
    "core.logallrefupdates": "true",  # a snapshot reads where HEAD has been
}
TRUNKS = ("main", "master", "develop", "trunk")  # agents compare with these by habit, whichever branch the user is on


class Start(NamedTuple):
    """Where a goal's work starts."""

    branch: str  # the user's, or "" if their HEAD was detached
    commit: str


def template(plumbing: Plumbing, start: Start | None) -> dict[str, bytes]:
    """The files that are the same in every workspace: no remote, no hooks, and the user's objects and tags to read."""
    files = {"config": os.fsencode(_config(plumbing)), ALTERNATES: _alternates(plumbing)}
    refs = _refs(plumbing, start)
    files["packed-refs"] = os.fsencode("".join(f"{target} {ref}\n" for ref, target in refs.items()))
    for name in ("shallow", "info/exclude", "info/attributes"):
        files[name] = content(f"{plumbing.git_dir}/{name}")
    return {name: data for name, data in files.items() if data}


def _refs(plumbing: Plumbing, start: Start | None) -> dict[str, str]:
    """The tags and the branches that a job may compare with, and what each points to."""
    refs = _listed(plumbing, ["refs/tags"])
    if not start:
        return refs
    patterns = [f"refs/heads/{name}" for name in TRUNKS]
    patterns += [f"refs/remotes/*/{name}" for name in (*TRUNKS, "HEAD", start.branch) if name]
    branches = _listed(plumbing, patterns)
    if start.branch:
        branches[f"refs/heads/{start.branch}"] = start.commit
    # A later commit that the user then amends would be on none of their branches, and pass for the job's own work.
    forks = {commit: _fork(plumbing, commit, start.commit) for commit in set(branches.values())}
    return refs | {ref: forks[commit] for ref, commit in branches.items() if forks[commit]}


def _listed(plumbing: Plumbing, patterns: list[str]) -> dict[str, str]:
    listing = plumbing.run("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    return dict(line.split(" ") for line in listing.split("\n") if line)


def _fork(plumbing: Plumbing, commit: str, other: str) -> str:
    """The last commit that two histories share, or ""."""
    if commit == other:
        return commit
    try:
        return plumbing.run("merge-base", commit, other)
    except GitError:
        return ""


def _alternates(plumbing: Plumbing) -> bytes:
    objects = f"{plumbing.git_dir}/objects"
    if "\n" in objects:  # only then, since other programs, git-lfs among them, read only the plain form
        objects = quoted(objects)
    return os.fsencode(f"{objects}\n")


def relink(root: str, plumbing: Plumbing) -> None:
    """Tell a job's `.git` where the user's objects are now, since their repository may have moved."""
    file = Path(root, ".git", ALTERNATES)
    if not all(is_folder(look(f"{root}/{folder}")) for folder in FOLDERS) or not os.path.isfile(file):
        return
    wanted = _alternates(plumbing)
    if content(str(file)) != wanted:
        remove(str(file))
        with open(file, "xb") as new:
            new.write(wanted)


def _config(plumbing: Plumbing) -> str:
    settings = {"core.repositoryformatversion": "0"} | FIXED_SETTINGS
    if plumbing.algorithm != "sha1":
        settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": plumbing.algorithm}
    for key, value in plumbing.config.items():
        is_filter = key.startswith("filter.") and not key.endswith(".required")
        if is_filter or key in INHERITED_SETTINGS:
            settings[key] = value
    settings |= _git_crypt(plumbing) | _source_of_history(plumbing.config)
    return "".join(_setting(key, value) for key, value in settings.items())


def _git_crypt(plumbing: Plumbing) -> dict[str, str]:
    """git-crypt looks for its keys in the git folder, so it is sent to the user's. No key is copied."""
    prefix = f"GIT_DIR={shlex.quote(str(plumbing.git_dir))}"
    commands = r"filter\.git-crypt.*\.(?:clean|smudge)|diff\.git-crypt.*\.textconv"
    return {key: f"{prefix} {value}" for key, value in plumbing.config.items() if re.fullmatch(commands, key)}


def _source_of_history(config: Mapping[str, str]) -> dict[str, str]:
    """In a partial clone, where git fetches the old files that it lacks. It has no login, and takes no push."""
    remotes = [key.removesuffix(".promisor") for key in config if re.fullmatch(r"remote\..+\.promisor", key)]
    urls = [config[f"{one}.url"] for one in remotes if f"{one}.url" in config and enabled(config[f"{one}.promisor"])]
    if not urls:
        return {}
    return {
        "remote.history.url": re.sub(r"^(https?://)[^/]*@", r"\1", urls[0]),
        "remote.history.pushurl": os.devnull,
        "remote.history.promisor": "true",
    }


def _setting(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    if subsection:
        section += f" {quoted(subsection)}"
    return f"[{section}]\n\t{name} = {quoted(value)}\n"


def rebuild(root: str, files: dict[str, bytes], head: str) -> None:
    """Replace the folder's `.git` by one with these files, a HEAD that is detached at `head`, and no index yet."""
    remove(f"{root}/.git")
    for folder in FOLDERS:
        os.mkdir(f"{root}/{folder}")
    for name, data in (*files.items(), ("HEAD", f"{head}\n".encode())):
        with open(f"{root}/.git/{name}", "xb") as file:
            file.write(data)


def git_dir_of(folder: Path) -> Path:
    """The folder's `.git` or, if that is a file as in a worktree or a submodule, the place that it names."""
    link = read_text(folder / ".git")
    if link.startswith("gitdir: "):
        return folder / link.removeprefix("gitdir: ")
    return folder / ".git"


def read_text(path: Path) -> str:
    """The text of one of git's small files. It is "" if a job has left anything else there, such as a pipe."""
    if not os.path.isfile(path):
        return ""
    return os.fsdecode(content(str(path))).replace("\0", "").rstrip("\r\n")
