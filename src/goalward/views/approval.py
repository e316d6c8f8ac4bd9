"""The plan as the user sees it before approving. Commands and permissions are never shortened or left out."""

import asyncio
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from goalward.git import commit_hooks
from goalward.git.client import Git
from goalward.jobs.secrets import Mask
from goalward.plan.graph import Graph
from goalward.plan.model import Plan, Task
from goalward.policy import web_pages
from goalward.policy.forecast import expected_calls
from goalward.policy.planning.revisions import awaits_approval, issues_with_the_change
from goalward.policy.state import State
from goalward.projects import detect_setup
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.text import count, duration
from goalward.views import issues
from goalward.views.difference import difference, dropped
from goalward.views.filled_in import filled_in
from goalward.views.plan_entries import INDENT, Entry, consent_lines, criterion_lines, example_lines, task_lines
from goalward.views.plan_warnings import plan_warnings
from goalward.views.style import brief, capped, listed, quoted, section, shell, verbatim
from goalward.views.unseen_pages import unseen_pages

IN_FULL = 40  # tasks; of the others, only what needs consent is shown
SHELL_WORD = r"""[^\s;&|<>()$`'"\\]+"""
QUOTING = r"""['"\\]{0,4}"""
PASSWORD_START = r"(://[^\s:/@;&|<>()$`]{0,200}+:)[^\s/@;&|<>(`$]++(?=[;&|<>(`$][^\s/]{0,500}@)"


def plan_for_approval(goal: Goal, settings: Settings) -> str:
    """The whole text that the user is asked to approve, without secrets."""
    state = goal.state
    plan = state.planning.draft or state.current
    if state.plan and awaits_approval(state):
        return _masked("\n".join(_revision(goal, settings, state.plan, plan)), goal.mask)
    revision = state.planning.revision
    setup = _detected_setup(goal) if settings.setup is None else settings.setup
    asked = [f"  {brief(question.line[2:], 600)}" for question in state.planning.questions.values()]
    lines = [
        f"Plan: {brief(plan.title, 200)}",
        *capped([quoted(brief(line, 400)) for line in _prose(plan, state)[:200]], 8),
        *section("From GitHub", issues.for_approval(issues_with_the_change(state))),
        *section("Changes since approval", _changes(state.plan, plan)),
        *dropped((revision and revision.first_draft) or plan, plan),
        *section("Criteria", (line for criterion in plan.criteria for line in criterion_lines(criterion))),
        *section("Tasks", (line for task in plan.tasks[:IN_FULL] for line in task_lines(task))),
        *_other_tasks(plan.tasks[IN_FULL:]),
        *section("Hidden examples", example_lines(state, plan)),
        *section("Order", _order(plan.tasks)),
        *section("Filled in by the planner", filled_in(state, plan)),
        *section("No browser proof", capped([f"  {line}" for line in unseen_pages(web_pages.in_plan(plan))], 10)),
        *section("Set-up", _setup(setup, settings)),
        *section("Commit hooks", (shell(str(hook)) for hook in commit_hooks.installed(goal.repo).values())),
        *section("Agents", _agents(state, plan, settings)),
        *section("Assumptions", asked),
        *section("Open findings", capped(list(_open_findings(state)), 20)),
        *section("Warnings", plan_warnings(goal, plan, bool(setup))),
        "",
        f"{count(len(plan.tasks), 'task')} will land on {state.branch.name}. The plan is in {_plan_path(goal)}.",
    ]
    return _masked("\n".join(lines), goal.mask)


def _revision(goal: Goal, settings: Settings, approved: Plan, plan: Plan) -> list[str]:
    """Only the difference, since the user has approved the rest."""
    state = goal.state
    return [
        *difference(state, approved, plan),
        *section("Agents", _agents(state, plan, settings)),
        "",
        f"The work will land on {state.branch.name}. The whole plan is in {_plan_path(goal)}.",
    ]


def _open_findings(state: State) -> Iterator[str]:
    """What the review of the first draft found. It no longer applies once a plan has been approved."""
    if state.plan or not state.planning.drafting.critique:
        return
    for finding in state.planning.drafting.critique:
        line = f"  ! {finding.severity}: {brief(finding.title, 200)}"
        if finding.detail:
            line += f": {brief(finding.detail, 300)}"
        yield line


def _masked(text: str, mask: Mask) -> str:
    """Hides secrets without letting a command hide from approval.

    The user's own secrets go whole. What only has the shape of one goes a word at a time, and up to the first shell
    syntax in it. Otherwise a command could pose as a private key or as a URL's password.
    """
    for needle in sorted(mask.needles, key=len, reverse=True):
        pieces = re.split(r"(?=\W)", verbatim(os.fsdecode(needle)))
        if max(pieces, key=len) in text:  # a command may have quoted or escaped the rest
            text = re.sub(QUOTING.join(map(re.escape, filter(None, pieces))), "[masked]", text)
    if mask.text(text) == text:
        return text
    text = re.sub(PASSWORD_START, r"\1[masked]", text)
    return re.sub(SHELL_WORD, lambda word: mask.text(word[0]), text)


def _prose(plan: Plan, state: State) -> list[str]:
    """The goal's words without the assumptions, which are shown apart, and without headings that have nothing below."""
    assumptions = {question.line for question in state.planning.questions.values()}
    kept = []
    level_below = 1  # the end of the text closes every section
    for line in reversed(plan.body.split("\n")):
        heading = re.match(r"(#+) ", line)
        level = len(heading[1]) if heading else 0
        if line.strip() and line not in assumptions and not 0 < level_below <= level:
            kept.append(line)
            level_below = level
    return kept[::-1]


def _plan_path(goal: Goal) -> str:
    file = goal.plan_file
    if file.is_relative_to(goal.repo.root):
        file = file.relative_to(goal.repo.root)
    return verbatim(str(file))


def _other_tasks(tasks: Sequence[Task]) -> Iterator[str]:
    """Counts the tasks that are not shown in full, and shows what needs consent in them."""
    sharing: dict[str, list[str]] = {}
    for task in tasks:
        for line in consent_lines(task):
            sharing.setdefault(line, []).append(task.id)
    if sharing:
        yield f"  … and {count(len(tasks), 'more task')}, with these commands and permissions:"
    elif tasks:
        yield f"  … and {count(len(tasks), 'more task')}"
    for line, ids in sharing.items():
        yield f"  {listed(ids, 3)}  {line.lstrip()}"


def _order(tasks: Sequence[Task]) -> Iterator[str]:
    """The tasks by how many others must land before them, and the longest chain."""
    if len(tasks) <= 1:
        return
    graph = Graph(tasks)
    after = {task.id: task.after for task in tasks}
    depth: dict[str, int] = {}
    levels: dict[int, list[str]] = {}
    for task in graph.order:
        depth[task] = 1 + max((depth.get(need, 0) for need in after[task]), default=0)
        label = task
        if after[task]:
            label += f" ← {'+'.join(after[task][:4])}"
        levels.setdefault(depth[task], []).append(label)
    if len(levels) == 1:
        yield "  No task needs another."
        return
    yield from capped([f"  {level:>2}. {listed(ids, 6, '   ')}" for level, ids in sorted(levels.items())], 10)
    chain = graph.longest_chain()
    shown = chain if len(chain) <= 10 else [*chain[:5], "…", *chain[-4:]]
    yield f"  Longest chain: {' → '.join(shown)} ({len(chain):,} of {count(len(tasks), 'task')})"


def _changes(approved: Plan | None, plan: Plan) -> Iterator[str]:
    """How the plan differs from the one that was approved before, if there is one."""
    if not approved:
        return
    if (approved.title, approved.body) != (plan.title, plan.body):
        yield "  changed: the goal's own words"
    yield from _changed_items(approved.criteria, plan.criteria)
    yield from _changed_items(approved.tasks, plan.tasks)
    yield from _changed_items(approved.examples, plan.examples)


def _changed_items(before: Sequence[Entry], after: Sequence[Entry]) -> Iterator[str]:
    old = {item.id: item for item in before}
    new = {item.id: item for item in after}
    by_verb = {
        "added": [id for id in new if id not in old],
        "changed": [id for id in new if id in old and old[id] != new[id]],
        "removed": [id for id in old if id not in new],
    }
    for verb, ids in by_verb.items():
        if ids:
            yield f"  {verb}: {listed(ids, 50)}"


def _setup(command: str, settings: Settings) -> Iterator[str]:
    if command:
        yield shell(command)
    if settings.setup is None:
        yield f"  {'Detected' if command else 'None detected'}; detection runs again when a task changes a manifest."
    if settings.copy:
        yield f"  Copied into every workspace: {verbatim(', '.join(settings.copy))}"


def _detected_setup(goal: Goal) -> str:
    """From the goal's tree, as the engine will see it, and not from the user's checkout."""

    async def detect() -> str:
        with closing(Git(goal.repo)) as git:
            return (await detect_setup(git, goal.state.branch.tree)).command

    with ThreadPoolExecutor() as aside:  # this thread may be running the engine's loop
        return aside.submit(asyncio.run, detect()).result()


def _agents(state: State, plan: Plan, settings: Settings) -> Iterator[str]:
    """Who will do the work, within which limits, and with which unusual permissions."""
    yield from _roles(state)
    yield from _agent_settings(state, plan, settings)
    yield f"  {', '.join(_limits(state))}"
    yield f"  {_expected_calls(state, plan)}"
    yield from _permissions(state, settings)


def _roles(state: State) -> Iterator[str]:
    """The agents of each role. Roles with the same agents share a line."""
    roles: dict[str, list[str]] = {}
    for role, choices in state.rules.roles.items():
        if role == "review" and state.rules.review == "off":
            continue
        names = [" ".join(filter(None, (choice.agent, choice.model, choice.effort))) for choice in choices]
        roles.setdefault(", then ".join(names), []).append(role)
    for agents, shared_by in roles.items():
        yield f"  {', '.join(shared_by)}: {verbatim(agents)}"


def _agent_settings(state: State, plan: Plan, settings: Settings) -> Iterator[str]:
    """The models and commands that the settings give to the agents in use."""
    used = {task.agent.partition(":")[0] for task in plan.tasks}
    for choices in state.rules.roles.values():
        used.update(choice.agent for choice in choices)
    for name, agent in settings.agents.items():
        if name not in used:
            continue
        if agent.model:
            yield f"  {verbatim(name)} uses the model {verbatim(agent.model)} unless another is named"
        if agent.command:
            yield f"  {verbatim(name)} is\n{shell(shlex.join(agent.command), INDENT)}"


def _limits(state: State) -> Iterator[str]:
    rules = state.rules
    yield f"{count(rules.jobs, 'builder')} at once"
    yield f"{count(rules.attempts, 'attempt')} for each task"
    yield f"review {rules.review}"
    for name in state.flags.nodes:
        yield f"on {name}"
    if rules.time:
        yield f"at most {duration(rules.time)}"
    if rules.cost:
        yield f"at most ${rules.cost:,.2f}"


def _expected_calls(state: State, plan: Plan) -> str:
    """For example, "Expect 7 to 12 calls if no attempt is refused: 6 builds, 1 to 6 reviews"."""
    calls = expected_calls(state, plan)
    others = calls.builds + calls.replans + calls.judgements
    parts = [count(calls.builds, "build")]
    if calls.most_reviews:
        parts.append(_between(calls.fewest_reviews, calls.most_reviews, "review"))
    if calls.replans:
        parts.append(f"{calls.replans:,} for replanning")
    if calls.judgements:
        parts.append("1 for the judge")
    total = _between(others + calls.fewest_reviews, others + calls.most_reviews, "call")
    return f"Expect {total} if no attempt is refused: {', '.join(parts)}"


def _between(fewest: int, most: int, noun: str) -> str:
    if fewest == most:
        return count(most, noun)
    return f"{fewest:,} to {count(most, noun)}"


def _permissions(state: State, settings: Settings) -> Iterator[str]:
    flags = state.flags
    if flags.no_sandbox or not settings.sandbox.enabled:
        yield "  ! no sandbox: agents and checks can change whatever you can"
    if flags.push:
        yield "  ! the goal's branch is pushed when a github probe needs it"
    if flags.merge:
        yield "  ! the branch is merged into yours when the goal is done"
