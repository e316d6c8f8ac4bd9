"""Whether a goal that is done is in a branch of the user's. Only git knows: a merge can be made or undone by hand."""

from contextlib import suppress

from goalward.policy.status import Standing
from goalward.system.disk import content, look, store
from goalward.system.goals import Goal
from goalward.system.repo import GitError

PACKED = ("packed-refs", "reftable/tables.list")


def unless_merged(goal: Goal, standing: Standing) -> Standing:
    if standing.state == "done" and (into := merged_into(goal)):
        return Standing("done", f"it is merged into {into}", "goalward clear")
    return standing


def merged_into(goal: Goal) -> str:
    """`status --json` is polled, so git is asked only when the files in which it keeps those branches have changed."""
    state, git_dir, file = goal.state, goal.repo.git_dir, f"{goal.folder}/merged"
    branches = dict.fromkeys(filter(None, (state.merged.into if state.merged else "", state.source_branch)))
    refs = {name: name if name == "HEAD" else f"refs/heads/{name}" for name in branches}
    if state.source_branch:  # where a pull request puts it
        refs[f"origin/{state.source_branch}"] = f"refs/remotes/origin/{state.source_branch}"
    loose = [content(f"{git_dir}/{ref}") for ref in refs.values()]
    packed = [status.st_mtime_ns for name in PACKED if (status := look(f"{git_dir}/{name}"))]
    seen = repr((state.tip, refs, loose, packed)).encode()
    earlier, _, answer = content(file).partition(b"\n")
    if earlier == seen:
        return answer.decode()
    untouched = f"{state.base}\n".encode() if state.base != state.tip else None
    moved = (name for name, at in zip(refs, loose, strict=True) if at != untouched and (at or packed))
    into = next((name for name in moved if _holds(goal, refs[name])), "")
    with suppress(OSError):
        store(file, seen + b"\n" + into.encode())
    return into


def _holds(goal: Goal, ref: str) -> bool:
    repo, tip = goal.repo, goal.state.tip
    if not (head := repo.resolve(ref)):
        return False
    if goal.is_in(head[0], tip):
        return True
    try:  # squashed or rebased, so that a merge would change nothing
        return repo.git("merge-tree", "--write-tree", head[0], tip) == head[1]
    except GitError:
        return False
