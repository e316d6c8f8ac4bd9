"""One run of the user's commit hooks on some files, as `git commit` would make it.

The hooks get a clean workspace, not the builder's: its `.git` and its ignored files are the agent's to write, and it
may be on another machine. It also stays as it was, so after a crash the hooks simply run again.
"""

import shlex
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.withholding import explain_withheld
from goalward.engine.context import Run
from goalward.engine.shell import gist
from goalward.git.command import fields
from goalward.git.commit_hooks import installed
from goalward.git.workspaces.workspace import Workspace
from goalward.jobs.launcher import JobResult
from goalward.policy.records import Failure, Refusal
from goalward.system.digest import digest
from goalward.system.disk import content
from goalward.text import printable

ROUNDS = 4  # formatters fail when they change a file, and one's change may call for another's
LONGEST_MESSAGE = 20_000
AS_GIT_DOES = 'export PATH="$(git --exec-path):$PATH" GIT_INDEX_FILE=.git/index'
MEND_THE_FILES = "Put that right. Changing the hooks has no effect."
NEW_MESSAGE = 'Your files are kept. End your reply with {"commit": "a message that the hook accepts"}.'

Edits = Mapping[str, bytes | None]  # by path: a file's content, or None to delete it


class Offer(Struct, frozen=True):
    """A commit that the hooks are asked to accept."""

    job: str
    task: str
    base: str  # its parent
    tree: str
    message: str = ""  # without one, the commit-msg hook does not run


class HookAnswer(Struct, frozen=True):
    """What the hooks made of an offer."""

    tree: str  # with the formatters' fixes
    message: str  # as the commit-msg hook left it
    refusal: Refusal | None = None
    failure: Failure | None = None

    @property
    def accepted(self) -> bool:
        return not self.refusal and not self.failure


async def run_hooks(run: Run, offer: Offer, overlay: Edits, like: str) -> HookAnswer:
    """Run the hooks with `overlay` in place of the offer's own versions of those files, and modes from `like`."""
    local = run.local
    shown = await run.git.edit(offer.tree, overlay, like=like)
    await local.shell.end_aside(offer.job)
    if run.coordinating:
        place = await local.pool.acquire("check", offer.base, shown)
    else:  # the pool may be in another process's hands
        folder = local.pool.folder / f"hooks-{digest(offer.task)[:8]}"
        place = await local.pool.fresh(folder, offer.base, shown)
    try:
        return await _HookRun(run, offer, place, shown, overlay.keys()).answer()
    finally:
        await local.shell.end_aside(offer.job)
        local.pool.release(place)


class _HookRun:
    """The hooks at work in one workspace, which holds the tree `shown`."""

    def __init__(self, run: Run, offer: Offer, place: Workspace, shown: str, overlaid: Collection[str]) -> None:
        self._run = run
        self._offer = offer
        self._place = place
        self._shown = shown
        self._overlaid = set(overlaid)  # what a hook does to these never joins the offer
        self._hooks = installed(run.goal.repo)
        self._staged = shown
        self._set_up_problem = ""

    async def answer(self) -> HookAnswer:
        self._set_up_problem = await self._run.local.prepare(self._place, self._offer.job, self._run.granted)
        answer = HookAnswer(self._offer.tree, self._offer.message)
        if "pre-commit" in self._hooks:
            answer = await self._pre_commit(answer)
        if "commit-msg" in self._hooks and answer.accepted and answer.message:
            answer = await self._commit_msg(answer)
        return answer

    async def _pre_commit(self, answer: HookAnswer) -> HookAnswer:
        """Run the hook again for as long as it fails and changes files, as a person would stage them and retry."""
        git = self._run.git
        own = {change.path for change in await git.changes(self._offer.base, answer.tree)}
        remade: set[str] = set()  # other files that the hook changes, such as a lock file: they join if that helps
        in_workspace = self._shown
        for _ in range(ROUNDS):
            list_staged = f'git diff-index -z --cached --name-only {self._staged} >"$TMPDIR/staged"'
            result = await self._start("pre-commit", f'"$hook" >&2; status=$?; {list_staged}; exit $status')
            if result.end != "exited":  # a file may be half written
                return self._not_accepted(answer, "pre-commit", result, "")
            own.update(self._staged_by_hook())
            earlier = in_workspace
            in_workspace = (await self._place.snapshot()).tree
            may_improve = in_workspace != earlier
            if result.status and not may_improve and not remade:
                remade = await self._changed_and_unstaged(in_workspace)
                may_improve = bool(remade)
            self._staged = await self._with_files(self._shown, in_workspace, own | remade)
            if not result.status:
                joining = (own | remade) - self._overlaid
                return replace(answer, tree=await self._with_files(answer.tree, in_workspace, joining))
            answer = replace(answer, tree=await self._with_files(answer.tree, in_workspace, own - self._overlaid))
            if not may_improve:
                break
        return self._not_accepted(answer, "pre-commit", result, MEND_THE_FILES)

    async def _commit_msg(self, answer: HookAnswer) -> HookAnswer:
        file = ".git/COMMIT_EDITMSG"
        script = f'printf %s {shlex.quote(answer.message)} >{file} && "$hook" {file} >&2 && git stripspace <{file}'
        result = await self._start("commit-msg", script)
        if result.status:
            advice = f"The message was:\n{answer.message}\n{NEW_MESSAGE}"
            return self._not_accepted(answer, "commit-msg", result, advice)
        amended = content(f"{self._run.local.shell.aside(self._offer.job)}/stdout")[:LONGEST_MESSAGE]
        return replace(answer, message=printable(amended.decode(errors="replace")))

    async def _start(self, name: str, script: str) -> JobResult:
        """Stage the files and run the script, in which `$hook` is the hook of that name."""
        stage = f"git read-tree --reset {self._staged} && git update-index -q --refresh"
        command = f"{AS_GIT_DOES}; hook={shlex.quote(str(self._hooks[name]))}; {stage}; {script}"
        timeout = self._run.settings.limits.check_timeout
        return await self._run.local.shell.run_aside(self._offer.job, command, self._place, timeout, self._run.granted)

    def _not_accepted(self, answer: HookAnswer, name: str, result: JobResult, advice: str) -> HookAnswer:
        if result.end in ("cancelled", "lost"):
            return replace(answer, failure=Failure("interrupted", f"the {name} hook was interrupted"))
        said = "it timed out"
        if result.end != "timeout":
            said = self._run.local.shell.complaint(self._offer.job, self._place)
        withheld = explain_withheld(self._run.local.shell.environ, self._run.granted)
        detail = "\n\n".join(part for part in (said, self._set_up_problem, withheld, advice) if part)
        reason = f"the repository's {name} hook refuses it: {gist(said)}"
        if named := explain_withheld(self._run.local.shell.environ, self._run.granted, said):
            reason += f"; {named}"
        return replace(answer, refusal=Refusal("hook", reason, detail))

    def _staged_by_hook(self) -> list[str]:
        """What the hook added to the commit, such as a generated file."""
        listing = self._place.tmp / "staged"
        if listing.is_symlink() or not listing.is_file():
            return []
        return fields(content(str(listing)))

    async def _changed_and_unstaged(self, in_workspace: str) -> set[str]:
        changes = await self._run.git.changes(self._staged, in_workspace)
        return {change.path for change in changes if change.kind != "added"}

    async def _with_files(self, tree: str, source: str, paths: Collection[str]) -> str:
        """The tree, with these of its files as the tree `source` has them."""
        git = self._run.git
        differing = [change.path for change in await git.changes(tree, source) if change.path in paths]
        return await git.copy_files(tree, source, differing)
