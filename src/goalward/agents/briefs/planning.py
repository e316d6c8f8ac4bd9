"""The briefs of planners, of the plan's reviewer and of the judge."""

from goalward.agents.briefs.parts import (
    Surroundings,
    command,
    complaint,
    criteria_of,
    fill,
    finding_line,
    lint,
    paragraphs,
    quoted,
    quoted_notes,
    scope,
    section,
    template,
    visible,
)
from goalward.policy import verdict
from goalward.policy.events import Proved
from goalward.policy.proposals import assemble
from goalward.policy.records import Call
from goalward.policy.screen import listed
from goalward.policy.state import State, check_key
from goalward.text import count, shorten

MOST_TASKS, MOST_RESULTS, MOST_OUTPUT = 150, 50, 20_000


def plan(state: State, call: Call, around: Surroundings) -> str:
    if state.plan:
        wanted, situation = ["plan_more"], paragraphs(_evidence(state), _replanning(state, call))
    elif call.purpose == "area":
        wanted, situation = [], _area(state, call.subject)
    elif call.purpose == "revise":
        wanted, situation = ["plan_first"], _revision(state)
    else:
        wanted = ["plan_first"]
        situation = paragraphs(around.background, _results(state, "On the code as it is today:", state.baseline))
    if call.purpose in ("draft", "area") and state.rules.review == "standard":  # or nobody would check the notes
        wanted.append("plan_notes")
    return fill(
        "plan",
        state,
        around,
        wanted=paragraphs(*(template(name).template.strip() for name in wanted)),
        criteria=criteria_of(state.criteria),
        situation=paragraphs(situation, complaint(state, call)),
    )


def critique(state: State, call: Call, around: Surroundings) -> str:
    whole = assemble(state)
    ask = "The planners left these notes for builders. Report a false one as a low finding, with its name as the file."
    return fill(
        "critique",
        state,
        around,
        plan=visible(whole),
        assumed=_questions(state),
        lint=lint(whole),
        notes=paragraphs(ask, quoted_notes(around.notes)) if around.notes else "",
        complaint=complaint(state, call),
    )


def judge(state: State, call: Call, around: Surroundings) -> str:
    situation = paragraphs(_evidence(state), _advice(state), complaint(state, call))
    return fill("judge", state, around, since=call.since, criteria=criteria_of(state.criteria), situation=situation)


def _area(state: State, area: str) -> str:
    drafting = state.drafting
    assert drafting.plan
    others = (f"{name}: {shorten(scope, 200)}" for name, scope in drafting.areas.items() if name != area)
    return paragraphs(
        "The goal has been divided into areas. These criteria and shared tasks are settled:",
        visible(drafting.plan),
        _questions(state),
        section("Others are planning these areas, so keep out of their files:", others),
        f"Plan only the area {area}: {drafting.areas[area]}",
        "Your tasks may come after each other and after the shared tasks, which you do not repeat.",
    )


def _revision(state: State) -> str:
    whole = assemble(state)
    return paragraphs(
        "The plan so far:",
        visible(whole),
        section("Its reviewer found:", map(finding_line, state.drafting.critique or ())),
        lint(whole),
        _questions(state),
        "Revise it for the findings that are right and for the answers. Reply with the whole plan or, if most of it "
        'stands, with only the new or changed tasks and with `"drop"`: a list, perhaps empty, of ids to remove.',
    )


def _questions(state: State) -> str:
    return section("The planner's questions:", (q.line.removeprefix("- ") for q in state.questions.values()))


def _advice(state: State) -> str:
    judgement = state.judgement
    return f"The judge last advised: {judgement.reason}" if judgement and judgement.decision != "complete" else ""


def _replanning(state: State, call: Call) -> str:
    if call.purpose == "progress":
        ask = "Builders are at work. Add only what the evidence shows to be missing, which is usually nothing."
    elif task := state.specs.get(call.task):
        progress = state.tasks[task.id]
        refusal = progress.refusal
        ask = paragraphs(
            f"Task {task.id} has failed for good, and none of its work is in this folder: {task.title}",
            quoted(task.body),
            scope(state, task),
            paragraphs(f"Its last attempt was refused: {refusal.reason}", quoted(refusal.detail)) if refusal else "",
            section("Its reviewer found:", map(finding_line, refusal.findings if refusal else ())),
            section("The user added:", progress.directions),
            "Find the cause. Then split the task, or replace it with another approach. Your tasks take its "
            "place: they inherit its `after`, `forbid` and `rewrites`, and its check still has to pass at the end.",
        )
    else:
        ask = "Every task is finished, and the goal is not met. Find the cause, and plan what removes it."
    return paragraphs(_advice(state), ask)


def _evidence(state: State) -> str:
    shown = sorted(state.tasks, key=lambda task: task in state.unfinished)[-MOST_TASKS:]
    left_out = f" ({len(state.tasks) - len(shown):,} more are left out)" if len(shown) < len(state.tasks) else ""
    if state.proof and state.proof.tree == state.tree:
        results = _results(state, "On the code as it is now:", state.proof)
    elif state.checkpoint:
        results = _results(state, "At the last milestone:", state.checkpoint)
    else:
        results = _results(state, "Before any task had landed:", state.baseline)
    return paragraphs(
        f"# Where it stands, after {count(state.rounds, 'round')} of planning out of {state.rules.rounds}",
        section(f"The tasks{left_out}:", (_task_line(state, task) for task in shown)),
        section(
            "Open findings, which get tasks of their own:",
            (finding_line(t.finding) for t in state.open_findings()[:20]),
        ),
        f"See what has landed with: git log --stat {state.base}..HEAD",
        results,
    )


def _task_line(state: State, name: str) -> str:
    task, progress = state.specs[name], state.tasks[name]
    paths = progress.work.paths if progress.work else task.files
    facts = (
        f"{name} [{progress.phase}] {task.title}",
        progress.added_by and f"added by the {progress.added_by}",
        f"files: {listed(list(paths), 5)}" if paths else "",
        f"{count(progress.failures, 'attempt')} refused" if progress.failures else "",
        shorten(verdict.task_reason(state, name), 200).removeprefix("has not landed"),
        shorten("; ".join(progress.remarks.notes), 200),
    )
    return "; ".join(filter(None, facts))


def _results(state: State, heading: str, proved: Proved | None) -> str:
    failures: list[str] = []
    passes, room = [], MOST_OUTPUT
    for kind, name, check in verdict.required_checks(state):
        if not proved or not (result := proved.results.get(check_key(check))):
            continue
        outcome = result.outcome
        if outcome.passed:
            passes += [name] if kind == "criterion" else []
        elif check.hidden:
            failures.append(f"{name} fails.")
        else:
            tests = f"Failing tests: {listed(list(result.failing), 30)}" if result.failing else ""
            failures.append(
                paragraphs(f"{name} fails, {command(check)}: {outcome.reason}", tests, quoted(outcome.output[:room]))
            )
            room = max(0, room - len(outcome.output))
    passing = f"Passing: {listed(passes, MOST_RESULTS)}." if passes else ""
    return paragraphs(heading, passing, *failures[:MOST_RESULTS]) if passes or failures else ""
