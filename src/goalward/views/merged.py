"""Whether a goal that is done is in a branch of the user's. Only git knows: a merge can be made or undone by hand."""

from contextlib import suppress

from goalward.git.command import GitError
from goalward.policy.state import State
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.system.disk import content, look, store

PACKED = ("packed-refs", "reftable/tables.list")


def unless_merged(goal: Goal, standing: Standing) -> Standing:
    """The standing, with `clear` as the next step if the goal is done and merged, or `pr` if that is due."""
    if standing.state != "done":
        return standing
    if into := merged_into(goal):
        return Standing("done", f"it is merged into {into}", "goalward clear")
    if is_ahead_of_its_pull_request(goal):
        return Standing("done", "its pull request lacks the latest work", "goalward pr")
    return standing


def is_ahead_of_its_pull_request(goal: Goal) -> bool:
    """Whether work has landed since the last push, as after a `revise`."""
    pushed = goal.repo.resolve(goal.ref("pull/pushed")) if goal.state.pull.link else None
    return bool(pushed and pushed[0] != goal.state.branch.tip)


def merged_into(goal: Goal) -> str:
    """The user's branch that has the goal's work, if one does.

    `status --json` is polled, so the answer is cached until the files in which git keeps those branches change.
    """
    git_dir = goal.repo.git_dir
    refs = likely_branches(goal.state)
    loose = {name: content(f"{git_dir}/{ref}") for name, ref in refs.items()}
    packed = [status.st_mtime_ns for name in PACKED if (status := look(f"{git_dir}/{name}"))]
    key = repr((goal.state.branch.tip, refs, loose, packed)).encode()
    cache = f"{goal.folder}/merged"
    cached_key, _, cached_answer = content(cache).partition(b"\n")
    if cached_key == key:
        return cached_answer.decode()

    into = ""
    for name, ref in refs.items():
        may_exist = loose[name] or packed
        if may_exist and not _is_at_the_base(goal.state, loose[name]) and has_the_work(goal, ref):
            into = name
            break
    with suppress(OSError):
        store(cache, key + b"\n" + into.encode())
    return into


def likely_branches(state: State) -> dict[str, str]:
    """By name, the refs of the branch that `merge` last moved, and of the one that the goal started from."""
    refs = {}
    if state.branch.merged:
        into = state.branch.merged.into
        refs[into] = "HEAD" if into == "HEAD" else f"refs/heads/{into}"
    if source := state.branch.source:
        refs[source] = f"refs/heads/{source}"
        refs[f"origin/{source}"] = f"refs/remotes/origin/{source}"  # where a pull request puts it
    return refs


def _is_at_the_base(state: State, loose_ref: bytes) -> bool:
    """Whether a branch has not moved since the goal began, and so cannot have its commits."""
    return state.branch.base != state.branch.tip and loose_ref == f"{state.branch.base}\n".encode()


def has_the_work(goal: Goal, ref: str) -> bool:
    """Whether a branch or a commit holds all of the goal's work."""
    found = goal.repo.resolve(ref)
    if not found:
        return False
    commit, tree = found
    if goal.is_in(commit, goal.state.branch.tip):
        return True
    try:  # squashed or rebased, so that a merge would change nothing
        return goal.repo.git("merge-tree", "--write-tree", commit, goal.state.branch.tip) == tree
    except GitError:
        return False
