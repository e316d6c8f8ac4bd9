"""Where a goal goes on from, if it is revised after its work was merged."""

from contextlib import suppress

from goalward.git.command import GitError
from goalward.policy.records import Restart
from goalward.store.goals import Goal
from goalward.views.merged import has_the_work, likely_branches

MOST_TRIED = 100  # of the user's commits that touch the goal's files


def restart_of(goal: Goal) -> Restart | None:
    """The last commit of the user's branch that has all of the goal's work, if one has."""
    state = goal.state
    branch = state.branch
    own = goal.repo.resolve(f"refs/heads/{branch.name}")
    has_moved = own and own[0] != branch.tip
    if not state.plan or state.unfinished or has_moved or goal.repo.checked_out(branch.name):
        return None
    for name, ref in likely_branches(state).items():
        found = goal.repo.resolve(ref)
        if found and (has_the_work(goal, ref) or _once_had_the_work(goal, ref)):
            commit, tree = found
            for kept in (commit, branch.tip):  # from `git gc`
                goal.repo.git("-c", "core.hooksPath=/dev/null", "update-ref", goal.ref(f"before/{kept}"), kept)
            return Restart(commit, tree, name, branch.tip, _name_on_the_remote(goal, commit))
    return None


def _name_on_the_remote(goal: Goal, start: str) -> str:
    """A squash or a rebase leaves the pushed commits behind. That branch stays as it is, and new work gets another."""
    branch = goal.state.branch
    pushed = goal.repo.resolve(goal.ref("pull/pushed"))
    if pushed and not goal.repo.contains(start, pushed[0]):
        return f"{branch.name}-{start[:7]}"
    return branch.pushed_as


def _once_had_the_work(goal: Goal, ref: str) -> bool:
    """Whether the work was squashed or rebased into a branch that has changed the same lines since."""
    branch = goal.state.branch
    with suppress(GitError):
        own_paths = set(goal.repo.git("diff", "--name-only", "--no-renames", branch.base, branch.tip).splitlines())
        options = ["--reverse", "--first-parent", "--name-only", "--no-renames", "--format=%x00%H"]
        history = goal.repo.git("log", *options, f"{branch.base}..{ref}", "--")
        changes = (entry.splitlines() for entry in history.split("\0")[1:])
        touching = [commit for commit, *paths in changes if not own_paths.isdisjoint(paths)]
        return any(has_the_work(goal, commit) for commit in touching[:MOST_TRIED])
    return False
