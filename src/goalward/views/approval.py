"""The plan as the user sees it before approving. Commands and permissions are never shortened or left out."""

import asyncio
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from goalward.plan.graph import Graph
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy.state import State
from goalward.system import commit_hooks
from goalward.system.git import Git
from goalward.system.goals import Goal
from goalward.system.projects import setup_for, setup_names
from goalward.system.secrets import Mask
from goalward.system.settings import Settings
from goalward.text import count, duration
from goalward.views.cautions import cautions
from goalward.views.style import brief, capped, listed, quoted, section, shell, verbatim

IN_FULL = 40  # tasks; of the others, only what needs consent is shown
INDENT = " " * 6
SHELL_WORD = r"""[^\s;&|<>()$`'"\\]+"""
QUOTING = r"""['"\\]{0,4}"""
PASSWORD_START = r"(://[^\s:/@;&|<>()$`]{0,200}+:)[^\s/@;&|<>(`$]++(?=[;&|<>(`$][^\s/]{0,500}@)"


def plan_for_approval(goal: Goal, settings: Settings) -> str:
    state = goal.state
    plan = state.draft or state.current
    setup = _detected_setup(goal) if settings.setup is None else settings.setup
    findings = [
        f"  ! {finding.severity}: {brief(finding.title, 200)}" + (finding.detail and f": {brief(finding.detail, 300)}")
        for finding in (() if state.plan else state.drafting.critique or ())
    ]
    asked = [f"  {brief(question.line[2:], 600)}" for question in state.questions.values()]
    lines = [
        f"Plan: {brief(plan.title, 200)}",
        *capped([quoted(brief(line, 400)) for line in _prose(plan, state)[:200]], 8),
        *section("Changes since approval", _changes(state.plan, plan) if state.plan else ()),
        *section("Criteria", (line for criterion in plan.criteria for line in _criterion(criterion))),
        *section("Tasks", (line for task in plan.tasks[:IN_FULL] for line in _task(task))),
        *_other_tasks(plan.tasks[IN_FULL:]),
        *section("Order", _order(plan.tasks) if len(plan.tasks) > 1 else ()),
        *section("Set-up", _setup(setup, settings)),
        *section("Commit hooks", (shell(str(hook)) for hook in commit_hooks.installed(goal.repo).values())),
        *section("Agents", _agents(state, plan, settings)),
        *section("Assumptions", asked),
        *section("Open findings", capped(findings, 20)),
        *section("Warnings", cautions(goal, plan, bool(setup))),
        "",
        f"{count(len(plan.tasks), 'task')} will land on {state.branch}. The plan is in {_plan_path(goal)}.",
    ]
    return _masked("\n".join(lines), goal.mask)


def _masked(text: str, mask: Mask) -> str:
    """The user's own secrets go whole. What only has the shape of one goes up to the first shell syntax in it, and a
    word at a time, or a command could hide from approval as a private key or as a URL's password."""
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
    assumptions = {question.line for question in state.questions.values()}
    kept, level_below = [], 1  # the end of the text closes every section
    for line in reversed(plan.body.split("\n")):
        heading = re.match(r"(#+) ", line)
        level = len(heading[1]) if heading else 0
        if line.strip() and line not in assumptions and not 0 < level_below <= level:
            kept.append(line)
            level_below = level
    return kept[::-1]


def _plan_path(goal: Goal) -> str:
    file, root = goal.plan_file, goal.repo.root
    return verbatim(str(file.relative_to(root) if file.is_relative_to(root) else file))


def _field(name: str, values: Sequence[str]) -> Iterator[str]:
    if any(values):
        yield f"{INDENT}{name}: {verbatim(', '.join(values))}"


def _check(check: Check | None) -> Iterator[str]:
    if check:
        yield shell(check.command, INDENT)
        yield from _field("expect", [check.expect])
        yield from _field("except", check.excepted)


def _heading(item: Criterion | Task, *notes: object) -> str:
    check = item.check or Check("")
    notes += (check.hidden and "hidden from agents", check.exclusive and "exclusive")
    said = "; ".join(str(note) for note in (*notes, check.timeout and f"timeout {duration(check.timeout)}") if note)
    # A check from the settings or from --check has its command for a title.
    title = "" if brief(item.title, 60) == brief(check.command, 60) else brief(item.title)
    return f"  {item.id:<3} {title}".rstrip() + (said and f"  ({brief(said, 300)})")


def _criterion(criterion: Criterion) -> Iterator[str]:
    judged = not criterion.check and "no check: judged by an agent"
    yield _heading(criterion, judged, criterion.final and "at milestones and at the end")
    yield from _check(criterion.check)


def _consents(task: Task) -> Iterator[str]:
    yield from _check(task.check)
    yield from _field("rewrites protected files", task.rewrites)
    yield from _field("forbid", task.forbid)
    yield from _field("no browser check", [task.ui if task.ui != "yes" else ""])
    yield from _field("agent", [task.agent])
    yield from _field("may use", ["web search" if task.web else ""])


def _task(task: Task) -> Iterator[str]:
    after, group = task.after and f"after {listed(task.after)}", task.group and f"group {task.group}"
    mode = "left to a person" if task.mode == "direct" else task.mode
    yield _heading(task, after, group, mode, task.claimed_done and "marked as done", task.milestone and "milestone")
    yield from _field("files", [listed(task.files)])
    yield from _consents(task)


def _other_tasks(tasks: Sequence[Task]) -> Iterator[str]:
    sharing: dict[str, list[str]] = {}
    for task in tasks:
        for line in _consents(task):
            sharing.setdefault(line, []).append(task.id)
    if tasks:
        yield f"  … and {count(len(tasks), 'more task')}{', with these commands and permissions:' if sharing else ''}"
    yield from (f"  {listed(ids, 3)}  {line.lstrip()}" for line, ids in sharing.items())


def _order(tasks: Sequence[Task]) -> Iterator[str]:
    graph, after = Graph(tasks), {task.id: task.after for task in tasks}
    depth: dict[str, int] = {}
    levels: dict[int, list[str]] = {}
    for task in graph.order:
        depth[task] = 1 + max((depth.get(need, 0) for need in after[task]), default=0)
        levels.setdefault(depth[task], []).append(task + (f" ← {'+'.join(after[task][:4])}" if after[task] else ""))
    if len(levels) == 1:
        yield "  No task needs another."
        return
    yield from capped([f"  {level:>2}. {listed(ids, 6, '   ')}" for level, ids in sorted(levels.items())], 10)
    chain = graph.longest_chain()
    shown = chain if len(chain) <= 10 else [*chain[:5], "…", *chain[-4:]]
    yield f"  Longest chain: {' → '.join(shown)} ({len(chain):,} of {count(len(tasks), 'task')})"


def _changes(approved: Plan, plan: Plan) -> Iterator[str]:
    if (approved.title, approved.body) != (plan.title, plan.body):
        yield "  changed: the goal's own words"
    for before, after in ((approved.criteria, plan.criteria), (approved.tasks, plan.tasks)):
        old, new = {item.id: item for item in before}, {item.id: item for item in after}
        for verb, ids in (
            ("added", [id for id in new if id not in old]),
            ("changed", [id for id in new if id in old and old[id] != new[id]]),
            ("removed", [id for id in old if id not in new]),
        ):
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
        with closing(Git(goal.repo, goal.folder)) as git:
            found = await git.find(goal.state.tree, setup_names())
            return (await setup_for(found, lambda path: git.blob(found[path]))).command

    with ThreadPoolExecutor() as aside:  # this thread may be running the engine's loop
        return aside.submit(asyncio.run, detect()).result()


def _agents(state: State, plan: Plan, settings: Settings) -> Iterator[str]:
    rules, flags = state.rules, state.flags
    roles: dict[str, list[str]] = {}
    for role, choices in rules.roles.items():
        if role != "review" or rules.review != "off":
            names = (" ".join(filter(None, (choice.agent, choice.model, choice.effort))) for choice in choices)
            roles.setdefault(", then ".join(names), []).append(role)
    yield from (f"  {', '.join(theirs)}: {verbatim(names)}" for names, theirs in roles.items())
    used = {choice.agent for choices in rules.roles.values() for choice in choices}
    used |= {task.agent.partition(":")[0] for task in plan.tasks}
    for name, agent in settings.agents.items():
        if name in used and agent.model:
            yield f"  {verbatim(name)} uses the model {verbatim(agent.model)} unless another is named"
        if name in used and agent.command:
            yield f"  {verbatim(name)} is\n{shell(shlex.join(agent.command), INDENT)}"
    limits = [f"{count(rules.jobs, 'builder')} at once", f"{count(rules.attempts, 'attempt')} a task"]
    limits += [f"review {rules.review}", *(f"on {name}" for name in flags.nodes)]
    limits += [f"at most {duration(rules.time)}"] if rules.time else []
    limits += [f"at most ${rules.cost:,.2f}"] if rules.cost else []
    yield f"  {', '.join(limits)}"
    if flags.no_sandbox or not settings.sandbox.enabled:
        yield "  ! no sandbox: agents and checks can change whatever you can"
    if flags.push:
        yield "  ! the goal's branch is pushed when a github probe needs it"
    if flags.merge:
        yield "  ! the branch is merged into yours when the goal is done"
