"""The audit's step: it reads the branch from git, and `policy/gate/audit.py` decides."""

from functools import partial

from goalward.engine.context import Run
from goalward.engine.steps.spans import span_of
from goalward.plan.model import Check
from goalward.policy.gate import audit as policy
from goalward.policy.gate.audit import Standard
from goalward.policy.gate.scope import approved_files
from goalward.policy.records import Finding


async def audit(run: Run, checks: dict[Check, str], commit: str) -> list[Finding]:
    """Hold the commit against each standard. `checks` are those that pass on it, with their labels."""
    state = run.state
    findings = []
    for standard in await _standards(run, commit):
        tries_unknown = standard.is_start and not policy.is_reviewed(state)
        span = await span_of(
            run,
            standard.commit,
            commit,
            checks,
            tasks=standard.later if tries_unknown else (),
            rewrites=policy.vouched_for(state, standard.later),
            listed=approved_files(state),
            product=policy.known_product(state),
        )
        findings += await run.checks.decide(partial(policy.findings, state, standard, span, checks))
    return findings


async def new_base(run: Run, commit: str) -> str | None:
    """The commit of the user's branch that the goal has since been rebased onto, or has had merged into it."""
    state = run.state
    if not state.branch.amended_from or not state.branch.source:
        return None
    source = run.goal.repo.resolve(f"refs/heads/{state.branch.source}")
    if not source:
        return None
    fork = await run.git.merge_base(source[0], commit)
    if fork and fork not in state.branch.commits and await run.git.is_ancestor(state.branch.base, fork):
        return fork
    return None


async def _standards(run: Run, commit: str) -> list[Standard]:
    state = run.state
    everyone = list(state.tasks)
    if base := await new_base(run, commit):
        return [Standard(base, everyone, is_start=True)]  # the user's own branch is the standard
    start = Standard(state.branch.base, everyone, is_start=True)
    if not policy.may_have_later_standards(state):
        return [start]
    history = [(at, marks.get("Goalward-Task", "")) for at, marks in await run.git.trailers(state.branch.base, commit)]
    return [start, *policy.later_standards(state, history)]
