"""What a retry did to the tests that its task's last attempt had failed."""

from goalward.engine.context import Run
from goalward.evidence.protected import guard
from goalward.policy.checks.testids import lives_in, shown
from goalward.policy.records import Guarded, Refusal, Work
from goalward.text import listed, shorten


async def weakened_tests(run: Run, task: str, tree: str) -> tuple[str, ...]:
    """Notes for the reviewer on the task's own tests that failed and were then edited, in this attempt or before.

    The ratchet cannot see that, since those tests are new to the branch in either form.
    """
    progress = run.state.tasks[task]
    earlier = progress.work
    refusal = progress.refusal
    if not earlier:
        return ()
    if not refusal or refusal.kind != "check":
        return earlier.weakened
    own_tests = {file.path for file in earlier.guarded if file.kind != "ci"}
    changes = [change for change in await run.git.changes(earlier.tree, tree) if change.path in own_tests]
    guarded, _ = await guard(run.git, changes, commands=[], protect=run.settings.protect)
    notes = [_note(file, refusal, earlier) for file in guarded if _may_be_weaker(file, refusal)]
    return earlier.weakened + tuple(map(run.mask.text, notes))


def _may_be_weaker(file: Guarded, refusal: Refusal) -> bool:
    if not file.loses and not file.inserts:
        return False
    if file.kind != "test" or not refusal.failing:  # any of the tests may rest on it
        return True
    return any(lives_in(test, file.path) for test in refusal.failing)


def _note(file: Guarded, refusal: Refusal, earlier: Work) -> str:
    failed = listed([shown(test) for test in refusal.failing]) or "its check"
    note = f"a retry may have weakened {file.path}, which it edited after {failed} had failed"
    if file.lost:
        note += f". It took out: {shorten(' | '.join(file.lost), 300)}"
    return f"{note} (git diff {earlier.commit[:12]} HEAD -- {file.path})"
