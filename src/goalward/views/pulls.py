"""The words of `pr --follow`: its replies on GitHub, and what it tells the user."""

import re
import tempfile
import textwrap
from pathlib import Path

from goalward.errors import UserError
from goalward.policy.pulls.moves import End, left_unanswered, tasks_of
from goalward.policy.pulls.seen import PullComment, Seen
from goalward.policy.records import Concern
from goalward.policy.redaction import hidden_commands
from goalward.policy.tasks import no_change
from goalward.policy.wording import EXIT_STATUS, Standing
from goalward.store.goals import Goal
from goalward.text import count, duration, fenced, printable, shorten
from goalward.views.style import listed

AGAIN = "goalward pr --follow"
LONGEST_ANSWER = 1500  # characters
AWAITED = {
    "push": "GitHub to show the push",
    "mergeability": "GitHub to say whether it conflicts",
    "ci": "CI to end",
    "ci to start": "CI to start",
}


def reply(goal: Goal, concern: Concern) -> str:
    """The reply to a concern. Whether anything changed is taken from the journal, and not from the builder's words."""
    state = goal.state
    if concern.kind == "conflict":
        return f"The base is merged in up to {concern.commit[:12]}, and the goal's checks pass on the result."
    landed = [task for task in tasks_of(state, concern) if state.tasks[task].phase == "landed"]
    commits = [commit[:12] for task in landed if (commit := state.tasks[task].commit)]
    parts = ["Nothing was changed."]
    if commits:
        parts = [f"Changed in {', '.join(commits)}."]
    elif any(state.work_of(task).paths for task in landed if state.tasks[task].work):
        parts = ["Another commit on this branch has made the same change."]
    if concern.kind == "ci":
        parts = [f"CI failed on {concern.commit[:12]}. {parts[0]}"]
    said = " ".join(no_change.reason(work) for task in landed if (work := state.tasks[task].work))
    if words := shorten(_for_the_public(goal, said), LONGEST_ANSWER):
        # Indented, since some bots obey a line that starts with a slash.
        wrapped = textwrap.indent(textwrap.fill(words, 80, break_long_words=False, break_on_hyphens=False), " ")
        parts += ["goalward's builder says:", fenced(wrapped)]
    return "\n\n".join(parts)


def _for_the_public(goal: Goal, text: str) -> str:
    """The text without secrets, hidden checks and this machine's folders."""
    text = goal.mask.text(printable(text))
    for command in hidden_commands(goal.state):
        text = text.replace(command, "[a hidden check]")
    text = text.replace(f"{goal.repo.root}/", "")
    for folder in (goal.repo.root, goal.repo.git_dir, goal.pool_folder.parent, Path.home(), tempfile.gettempdir()):
        text = re.sub(rf"(?<![\w/]){re.escape(str(folder))}(?!\w)[\w./+@-]*", "[a local path]", text)
    return text


def not_acted_on(comment: PullComment) -> str:
    """A line on a comment from somebody who is not known to have write access."""
    author = comment.author or "a deleted account"
    return f"· not acted on, as {author} is not known to have write access: {shorten(comment.body, 200)} {comment.url}"


def ending(goal: Goal, end: End, seen: Seen) -> Standing:
    """Why following has ended, and what the user does next."""
    about = listed(end.checks, 5)
    rounds = goal.state.pull.rounds
    match end.why:
        case "green":
            ci = "CI passes" if end.checks else "no CI ran"
            if cancelled := listed(left_unanswered(goal.state, seen), 5):
                reason = f"{ci} and nothing conflicts, but {cancelled} was cancelled, so its comment has no reply"
                return Standing("done", reason, "answer that, and merge it on GitHub")
            return Standing("done", f"{ci}, nothing conflicts, and no comment is open", "merge it on GitHub")
        case "changes requested":
            verb = "has" if len(seen.requesting_changes) == 1 else "have"
            reason = f"{listed(seen.requesting_changes, 5)} {verb} requested changes, and that review still stands"
            return Standing("waiting", reason, f"ask for a new review, then: {AGAIN}")
        case "merged" if seen.head != goal.state.branch.tip:
            return Standing("done", "it is merged, but not at the goal's last commit", "goalward status")
        case "merged":
            return Standing("done", "it is merged", "goalward clear")
        case "closed":
            return Standing("stopped", "it was closed without a merge", "reopen it, or open another: goalward pr")
        case "rewritten":
            branch = goal.state.branch.name
            take = f"git branch -f {branch} {goal.ref('pull/head')} && {AGAIN}"
            return Standing("waiting", f"somebody has rewritten {branch} on GitHub, so nothing is pushed over it", take)
        case "rewritten here":
            branch = goal.state.branch.name
            force = f"push it yourself with --force-with-lease, then: {AGAIN}"
            return Standing("waiting", f"{branch} has lost commits that are on GitHub, so it needs a force push", force)
        case "out of rounds":
            more = f"{AGAIN} --rounds {rounds + 3}"
            return Standing("stopped", f"it still needs work after {count(rounds, 'round')} of changes", more)
        case "ci fails":
            return Standing("stopped", f"{about} failed, and its task changed nothing", f"run CI again, then: {AGAIN}")
        case "base fails":
            return Standing("stopped", f"{about} fails on the base too, so no task was added", 'goalward revise "..."')
        case "ci held up":
            reason = f"{about} was cancelled, needs approval, failed on a comment, or is required and has not run"
            return Standing("waiting", reason, f"have it run, then: {AGAIN}")


def ended_by(error: UserError) -> Standing:
    return Standing("waiting" if error.status == EXIT_STATUS["waiting"] else "stopped", error.cause, error.fix)


def waited_in_vain(awaited: str) -> Standing:
    return Standing("waiting", f"gave up waiting for {awaited}", AGAIN)


def limited_for(seconds: float) -> Standing:
    return Standing("waiting", f"GitHub's rate limit lasts another {duration(seconds)}, which is past --wait", AGAIN)
