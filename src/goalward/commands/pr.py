"""`pr`: push a done goal's branch, and open a pull request for it."""

from msgspec import Struct

from goalward.commands.done import gather_missing_evidence, require_done
from goalward.engine.steps.push import push, remotes_of
from goalward.errors import UserError
from goalward.evidence.proof import proof_of
from goalward.evidence.summary import summary
from goalward.github.api import Repository
from goalward.github.gh import require_gh
from goalward.github.pulls import NewPull, number_in, open_pull
from goalward.github.remotes import repository_at
from goalward.policy import events as on
from goalward.policy.issues import closing_lines, closing_no_other, title_for
from goalward.policy.records import PullLink
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.text import fenced, printable, shorten

MAX_TITLE = 200
MAX_DESCRIPTION_BYTES = 60_000  # GitHub takes 65,536 characters


class PullRequest(Struct, frozen=True):
    """What `pr --json` prints."""

    goal: str
    url: str
    created: bool

    @property
    def message(self) -> str:
        return f"✓ Opened {self.url}" if self.created else f"✓ Pushed to the open pull request {self.url}"


def open_pull_request(goal: Goal, settings: Settings, base: str | None, draft: bool) -> PullRequest:
    """Open the pull request in the repository that the user's branch comes from. It is safe to repeat."""
    require_gh()
    with goal.locked() as held:  # a run that holds it gathers the evidence itself
        if held:
            gather_missing_evidence(goal, settings)
    commit = require_done(goal)
    state = goal.state
    if commit == state.branch.base:
        raise UserError(
            "The goal needed no change, so there is no pull request to open.", "Forget it: goalward clear", status=1
        )
    repository, head = _destination(goal)
    mask = goal.mask
    title = shorten(mask.text(printable(_title(state))), MAX_TITLE)
    proof_summary = mask.text(printable("\n".join(summary(proof_of(goal, settings)))))
    closing = closing_lines(state.issues, repository.host, repository.name)
    description = "\n\n".join([*closing, _description(closing_no_other(proof_summary, state.issues))])
    pull = NewPull(head, base or state.branch.source, title, description, draft)
    push(goal, commit)
    try:
        url, created = open_pull(repository, pull)
    except UserError as error:
        raise UserError(f"{state.branch.name} is pushed, but {mask.text(error.cause)}", error.fix, status=1) from None
    goal.record(on.PullOpened(PullLink(repository.host, repository.name, number_in(url), url)))
    return PullRequest(goal.name, url, created)


def _title(state: State) -> str:
    """The goal's title or, if the goal was made of an issue, that issue's. A squash merge makes a commit of it."""
    title = state.current.title
    if state.issues and title == title_for(state.issues[0]):
        title = state.issues[0].title or title
    return closing_no_other(title, state.issues)


def _destination(goal: Goal) -> tuple[Repository, str]:
    """The repository that gets the pull request, and what the goal's branch is called there once it is pushed."""
    remotes = remotes_of(goal)
    source = _repository_of(goal, remotes.source, "url")
    pushed_to = _repository_of(goal, remotes.push, "pushurl") or _repository_of(goal, remotes.push, "url")
    if not source or not pushed_to:
        remote = remotes.push if source else remotes.source
        raise UserError(f"The remote {remote} is not a GitHub repository.", f"Push {goal.state.branch.name} yourself.")
    if pushed_to.name.lower() == source.name.lower():
        return source, goal.state.branch.pushed_as
    return source, f"{pushed_to.owner}:{goal.state.branch.pushed_as}"


def _repository_of(goal: Goal, remote: str, setting: str) -> Repository | None:
    """The repository at a remote's `url` or `pushurl`, after the user's `insteadOf` rules or else before them."""
    url = goal.repo.config().get(f"remote.{remote}.{setting}")
    if not url:
        return repository_at(remote)  # git also takes a URL in place of a remote's name
    rewritten = goal.repo.git("ls-remote", "--get-url", "--", url).strip()
    return repository_at(rewritten) or repository_at(url)


def _description(text: str) -> str:
    """The text in a code fence, so that no mention or link in it is live."""
    data = text.encode()
    if len(data) > MAX_DESCRIPTION_BYTES:
        whole_lines = data[:MAX_DESCRIPTION_BYTES].decode(errors="ignore").rpartition("\n")[0]
        text = f"{whole_lines}\n[the rest is in the proof]"
    return fenced(text)
