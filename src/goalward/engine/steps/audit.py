"""The audit's step: it reads the branch from git, and `policy/gate/audit.py` decides."""

import asyncio
from functools import partial

from msgspec.structs import replace

from goalward.engine.context import Run
from goalward.engine.steps.related import slow_suites
from goalward.engine.steps.spans import span_of
from goalward.engine.tests_in_tree import text_of
from goalward.evidence.reach import reaching_tests
from goalward.languages import files
from goalward.plan.model import Check
from goalward.policy.gate import audit as policy
from goalward.policy.gate.audit import Standard
from goalward.policy.gate.scope import approved_files
from goalward.policy.gate.span import Span
from goalward.policy.records import Finding

MOST_READ = 2000  # source files; in a larger project, every old test is taken to reach the change


async def audit(run: Run, checks: dict[Check, str], commit: str) -> list[Finding]:
    """Hold the commit against each standard. `checks` are those that pass on it, with their labels."""
    findings = []
    for standard in await _standards(run, commit):
        span = await _span(run, standard, checks, commit)
        with_reach = await _with_reach(run, standard, span)
        findings += await run.checks.decide(partial(policy.findings, run.state, with_reach, span, checks))
    return findings


async def begin_audit(run: Run, checks: dict[Check, str], commit: str) -> None:
    """Run the old tests of the slow suites, which need not wait until the checks are known to pass."""
    if not slow_suites(run):
        return
    start, *_ = await _standards(run, commit)
    span = await _span(run, start, checks, commit)
    await run.checks.decide(partial(policy.begin, run.state, await _with_reach(run, start, span), span, checks))


async def _span(run: Run, standard: Standard, checks: dict[Check, str], commit: str) -> Span:
    state = run.state
    tries_unknown = standard.is_start and not policy.is_reviewed(state)
    return await span_of(
        run,
        standard.commit,
        commit,
        checks,
        tasks=standard.later if tries_unknown else (),
        rewrites=policy.vouched_for(state, standard.later),
        listed=approved_files(state),
        product=policy.known_product(state),
    )


async def _with_reach(run: Run, standard: Standard, span: Span) -> Standard:
    """The standard, with its test files that may reach the change. They are looked for only if a suite is slow."""
    if not standard.is_start or not span.stripped or not slow_suites(run):
        return standard
    tree = span.stripped[()]
    paths = [path for path in await run.git.files(tree) if files.is_source(path)]
    if len(paths) > MOST_READ:
        return standard
    sources = {path: await text_of(run.git, tree, path) for path in paths}
    added_tests = {file.path for file in span.change.guarded if (file.kind, file.change) == ("test", "added")}
    changed = {path for path in span.change.paths if path not in added_tests and not files.is_prose(path)}
    return replace(standard, reaching=await asyncio.to_thread(reaching_tests, changed, sources))


async def new_base(run: Run, commit: str) -> str | None:
    """The commit that the goal has since been rebased onto, or has had merged into it.

    It is one of the user's branch, or of the pull request's base, which may be ahead of that.
    """
    branch = run.state.branch
    if not (branch.amended_from or branch.joined):
        return None
    latest = None
    for ref in (f"refs/heads/{branch.source}", run.goal.ref("pull/base")):
        source = run.goal.repo.resolve(ref)
        fork = await run.git.merge_base(source[0], commit) if source else None
        if fork and fork not in branch.commits and await run.git.is_ancestor(latest or branch.base, fork):
            latest = fork
    return latest


async def _standards(run: Run, commit: str) -> list[Standard]:
    state = run.state
    base = await new_base(run, commit) or state.branch.base
    start = Standard(base, list(state.tasks), is_start=True)
    if not policy.may_have_later_standards(state):
        return [start]
    history = [(at, marks.get("Goalward-Task", "")) for at, marks in await run.git.trailers(base, commit)]
    later = policy.later_standards(state, history)
    if base != state.branch.base:  # one from before that came in would hold the base's changes against the goal
        later = [standard for standard in later if await run.git.is_ancestor(base, standard.commit)]
    return [start, *later]
