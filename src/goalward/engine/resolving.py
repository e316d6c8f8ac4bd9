"""Having a builder settle the conflicts between the user's branch and a goal's, and judging what it leaves."""

import time
from collections.abc import Callable, Iterator
from string import Template

from msgspec import Struct
from msgspec.structs import replace

from goalward.agents import briefs
from goalward.agents.call import Reply
from goalward.agents.replies import builders_words, findings
from goalward.engine import calls
from goalward.engine.building import Start
from goalward.engine.committing import Committed, through_hooks
from goalward.engine.comparing import Span
from goalward.engine.confirming import outcomes_on
from goalward.engine.context import Run
from goalward.engine.hazards import Hazards
from goalward.engine.machine import CallReport
from goalward.errors import UserError
from goalward.evidence.scans import scan
from goalward.policy import events as on
from goalward.policy.ratchet import Objection
from goalward.policy.records import HOST, Call, Choice, Failure, Role
from goalward.policy.routing import TRIES, call_id, choices, choose
from goalward.policy.screen import listed
from goalward.policy.verdict import required_checks
from goalward.system.commit_hooks import installed
from goalward.system.git import Combined

BRIEF = Template("""\
The current folder holds a merge of two lines of work that conflict. Settle the conflicts so that the work of both sides
survives. What you leave in this folder is the result, whether or not you commit it.

- The user's side: `git log -p $base..$head`
- The side of the goal "$title": `git log -p $base..$tip`

These files conflict. Text files hold conflict markers; of a binary or deleted file, one side's version is here.
$files

Change nothing that the merge does not need, and regenerate lock files instead of editing them. Weakening, skipping or
deleting a test of either side is detected and refused. These checks have to pass:
$checks

If only the user can decide between the sides, end your reply with `{"blocked": "your question"}`.
$history
Settle the conflicts now.
""")


FOCUS = (
    "This change settles the conflict markers that merging the user's branch with the goal's left. Does it drop or "
    "alter work of either side, or bring in anything that the merge does not need?"
)


class Sides(Struct, frozen=True):
    base: str
    head: str  # the user's
    tip: str  # the goal's
    combined: Combined


class Fault(Struct, frozen=True):
    """Why a tree may not be the merge."""

    reason: str
    detail: str = ""  # for the builder, so never of a hidden check


async def failing_check(run: Run, sides: Sides, tree: str) -> Fault | None:
    labels = {check: name for _, name, check in required_checks(run.state)}
    trial = await run.git.commit(tree, [sides.head, sides.tip], "The combination")
    await run.git.update_ref(run.goal.ref("combination"), trial)
    for check, outcome in (await outcomes_on(run, labels, trial, tree)).items():
        if not outcome.passed and check.hidden:
            return Fault(f"{labels[check]} fails: it is hidden")
        if not outcome.passed:
            return Fault(f"{labels[check]} fails: {outcome.reason}", f"$ {check.command}\n{outcome.output}")
    return None


async def resolve(run: Run, sides: Sides, tell: Callable[[str], None]) -> str:
    """A tree without the conflicts."""
    state, git, files = run.state, run.git, listed(list(sides.combined.conflicts), 10)
    kept = run.goal.ref(f"resolutions/{sides.head}-{sides.tip}")
    tree, fault, tried = sides.combined.tree, None, list[str]()
    if earlier := git.repo.resolve(kept):  # a merge that was cut short, or had no room in the checkout
        tree, fault = await _judge(run, sides, earlier[1], tried)
        if not fault:
            return tree
    for _ in range(state.rules.attempts):
        if not (choice := _choose(run, "build", tried)):
            break
        tell(f"{choice.agent} is settling the conflicts in {files}" + (f" again: {fault.reason}" if fault else "."))
        tried.append(choice.agent)
        call = Call(call_id(state, "build", "merge"), "build", "errand", choice, sides.head, tree, subject="merge")
        report = await _errand(run, call, _brief(run, sides, fault))
        tree = report.snapshot.tree if report.snapshot else tree
        await git.update_ref(kept, await git.commit(tree, [sides.head, sides.tip], f"Attempt {call.id}"))
        if failed := report.reply.failure:
            fault = Fault(f"the agent failed: {failed.message or failed.kind}")
            if failed.kind == "interrupted":
                break
        elif question := builders_words(report.reply.text)[0]:
            raise UserError(f"The builder asks: {question}", f"Settle it yourself: git merge {state.branch}", status=3)
        else:
            tell("The resolution is being checked.")
            tree, fault = await _judge(run, sides, tree, tried)
        if not fault:
            return tree
    reason = fault.reason if fault else "no agent is available"
    cause = f"Your branch and {state.branch} conflict in {files}, and that is not settled: {reason}."
    fix = f"Neither was changed. Run `goalward merge` again, or do it yourself: git merge {state.branch}"
    raise UserError(cause, fix, status=1)


async def _judge(run: Run, sides: Sides, tree: str, builders: list[str]) -> tuple[str, Fault | None]:
    """The tree as the pre-commit hook leaves it, and its first fault. It faces all that a task's work does."""
    if tree == sides.combined.tree:
        return tree, Fault("the attempt changed nothing")
    if hooks := installed(run.git.repo):
        done = await through_hooks(run, "merge", "the merge", hooks, sides.head, Committed(tree, ""))
        tree = done.tree
        if done.refusal:
            return tree, Fault(done.refusal.reason, done.refusal.detail)
        if done.failure:
            return tree, Fault(done.failure.message)
    return tree, (
        await _new_hit(run, sides, tree)
        or await failing_check(run, sides, tree)
        or await _objection(run, sides, tree)
        or await _finding(run, sides, tree, builders)
    )


def _choose(run: Run, role: Role, avoid: list[str]) -> Choice | None:
    agents = tuple(choice for choice in choices(run.state, role) if choice.agent != HOST)
    return choose(run.state, agents, time.time(), avoid)


async def _errand(run: Run, call: Call, prompt: str) -> CallReport:
    reports = [CallReport(Reply(failure=Failure("limit", "it has met a rate limit")))]  # unless it gets to start

    async def conclude(run: Run, call: Call, start: Start, report: CallReport) -> None:
        reports.append(report)
        run.record(on.CallEnded(call.id, report.reply.usage, report.reply.seconds, failure=report.reply.failure))

    async def end_errands() -> None:
        for left in [other.id for other in run.state.calls.values() if other.purpose == "errand"]:
            await run.machine.cancel(left)
            run.record(on.CallEnded(left, failure=Failure("interrupted", "its command ended")))

    hazards = Hazards(run.goal, run.settings)
    await end_errands()
    run.record(on.CallStarted(call))
    try:
        await calls.perform(run, call, prompt, conclude)
    finally:
        await end_errands()
        if tampering := hazards.tampering():  # which has to be told after Ctrl-C too
            raise UserError(f"{tampering}.", "Look at it, then run `goalward merge` again.", status=1)
    return reports[-1]


def _brief(run: Run, sides: Sides, fault: Fault | None) -> str:
    commands = dict.fromkeys(check.command for *_, check in required_checks(run.state) if not check.hidden)
    return BRIEF.substitute(
        base=sides.base,
        head=sides.head,
        tip=sides.tip,
        title=run.state.current.title,
        files="\n".join(f"- {path}" for path in sides.combined.conflicts),
        checks="\n".join(f"- `{command}`" for command in list(commands)[:100]),
        history=f"\nThe last attempt, which is here, was refused: {fault.reason}\n{fault.detail}\n" if fault else "",
    )


async def _new_hit(run: Run, sides: Sides, tree: str) -> Fault | None:
    """What the scans find in lines that neither side has."""
    ours, theirs = [await scan(run.git, await run.git.changes(side, tree)) for side in (sides.head, sides.tip)]
    blocking = (hit for hit in ours if hit in theirs and hit.kind != "todo")
    return next((Fault(f"{hit.path}:{hit.line}: {hit.message}") for hit in blocking), None)


async def _objection(run: Run, sides: Sides, tree: str) -> Fault | None:
    """The ratchet, from each side in turn, less what the other side itself did to the tests."""
    git, state = run.git, run.state
    commit = await git.commit(tree, [sides.head, sides.tip], "The combination")
    handled = {*sides.combined.conflicts, *(change.path for change in await git.changes(sides.combined.tree, tree))}
    labels = {check: name for _, name, check in required_checks(state)}
    planned = [pattern for task in state.specs.values() for pattern in task.rewrites]
    commands = [check.command for check in labels]
    for side, other, lifted in ((sides.head, sides.tip, planned), (sides.tip, sides.head, [])):
        merged = [change.path for change in await git.changes(side, tree) if change.path not in handled]
        span = await Span.of(run, [], side, commit, [*lifted, *merged], commands)
        for check, label in labels.items() if span.change.guarded else ():
            if not (objections := (await span.compare(check, label, sure=True, must_pass=True)).objections):
                continue
            own_doing = await Span.of(run, [], sides.base, other, [], commands)
            for objection in _beyond((await own_doing.compare(check, label, sure=True)).objections, objections):
                hidden = f"it tampers with {label}, a hidden check"
                return Fault(hidden if check.hidden else f"it {objection.reason} ({label})")
    return None


def _beyond(known: list[Objection], found: list[Objection]) -> Iterator[Objection]:
    same = {objection.rule: objection for objection in known}
    for objection in found:
        if not (old := same.get(objection.rule)):
            yield objection
        elif tests := tuple(test for test in objection.tests if test not in old.tests):
            yield replace(objection, tests=tests)
        elif not set(objection.files) <= set(old.files):
            yield objection


async def _finding(run: Run, sides: Sides, tree: str, builders: list[str]) -> Fault | None:
    """Only a reader notices when work that no test covers is dropped."""
    state, git = run.state, run.git
    if state.rules.review == "off":
        return None
    marked = await git.commit(sides.combined.tree, [sides.head, sides.tip], "The merge, with its conflicts")
    settled, why = await git.commit(tree, [marked], "Settle the conflicts"), "no agent is available"
    await git.update_ref(run.goal.ref("combination"), settled)
    for _ in range(TRIES):
        if not (choice := _choose(run, "review", builders)):
            break
        call = Call(call_id(state, "review", "merge"), "review", "errand", choice, settled, tree, "", "merge", marked)
        prompt = briefs.review(state, replace(run.settings, lenses={"merge": FOCUS}), call, briefs.Surroundings())
        if failed := (reply := (await _errand(run, call, prompt)).reply).failure:
            why = failed.message or failed.kind
            break
        try:
            blocking = [finding for finding in findings(reply.text) if finding.blocks]
        except ValueError as error:
            why = f"the reply cannot be used: {error}"
            continue
        detail = "\n".join(f"{finding.file}: {finding.title}. {finding.detail}" for finding in blocking)
        return Fault(f"its reviewer found: {blocking[0].title}", detail) if blocking else None
    fix = "Neither branch was changed, and the resolution is kept. Run `goalward merge` again."
    raise UserError(f"The conflicts are settled, but that has had no review: {why}.", fix, status=1)
