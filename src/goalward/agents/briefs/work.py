"""The briefs of builders, and of those who review their work."""

from goalward.agents.briefs.parts import (
    Surroundings,
    complaint,
    criteria_of,
    fill,
    finding_line,
    paragraphs,
    quoted,
    scope,
    section,
    task_text,
)
from goalward.agents.briefs.planning import critique
from goalward.policy import findings
from goalward.policy.records import Call
from goalward.policy.screen import listed
from goalward.policy.state import State
from goalward.system.settings import Settings

SELF_REVIEW = (
    "invariants that the change breaks",
    "changes outside the task's scope",
    "writes that still use the old way where you introduced a new one",
    "behaviour that drifted without the task asking for it",
    "dead code",
    "contracts that leak or disagree: units, names, types",
    "ported logic that is not faithful to its original",
)
MESSAGE_NEEDED = 'A hook checks commit messages here, so do end with {"commit": ...}, in the style of `git log`.'
LENSES = {
    "correctness": "Does it do what the goal asks, in the awkward cases too? Do its parts fit together?",
    "security": "Injection, missing authorisation, leaked secrets, unsafe defaults, risky dependencies.",
    "architecture": "Duplicated logic, wrong layering, needless complexity, breaks with local conventions.",
}


def build(state: State, settings: Settings, name: str, around: Surroundings) -> str:
    task, progress = state.specs[name], state.tasks[name]
    history = [MESSAGE_NEEDED] if around.message_is_checked else []
    if progress.work and progress.work.paths:
        history.append("The work of an earlier attempt is in this folder, uncommitted. Go on from it.")
    if around.conflicts:
        history.append(
            f"It conflicts with work that has landed since, in: {listed(list(around.conflicts), 30)}. Settle each "
            "conflict and remove its markers, keeping both the landed change and yours. Do not merge a lock file "
            "by hand: regenerate it with its own tool."
        )
    if (refusal := progress.refusal) and refusal.kind != "conflict":
        history += [f"The last attempt was refused: {refusal.reason}", quoted(refusal.detail)]
        still_open = (found for found in refusal.findings if not findings.is_waived(state, found))
        history.append(section("Put these right:", map(finding_line, still_open)))
    history.append(section("From the user, who has the last word:", progress.directions))
    covered = sorted(state.criteria, key=lambda criterion: criterion.id not in task.covers)
    return fill(
        "build",
        state,
        around,
        self_review=section("", SELF_REVIEW if settings.self_review is None else settings.self_review),
        criteria=criteria_of(covered, brief=True),
        task_id=name,
        task_title=task.title,
        task=task_text(state, task),
        scope=scope(state, task),
        history=paragraphs(*history),
    )


def review(state: State, settings: Settings, call: Call, around: Surroundings) -> str:
    if call.purpose == "critique":
        return critique(state, call, around)
    remarks = [section("Screenshots and other files that checks left:", around.artifacts)]
    source = call.subject if call.purpose == "final" else call.purpose
    if call.purpose == "task":
        task, progress = state.specs[call.task], state.tasks[call.task]
        subject = paragraphs(f"Task {task.id}: {task.title}", task_text(state, task), scope(state, task))
        subject = paragraphs(subject, section("The user added:", progress.directions))
        ruling = (
            "Rule on each of these. Unless the task required it and it is honest, report a high finding. The change:"
        )
        remarks += [section(ruling, progress.remarks.questions), section("Noticed:", progress.remarks.notes)]
        if progress.reviewed:
            remarks.append(f"It was reviewed before. Look at what is new since: git diff {progress.reviewed} HEAD")
    else:
        focus = (LENSES | settings.lenses).get(call.subject, "Do the tasks fit together, and still serve the goal?")
        if focus.startswith(("/", "$")):
            focus = f"Use your skill {focus} for it."
        subject = f"The {call.subject or 'milestone'} review. {focus}"
        if call.since != state.base:
            subject += " What came before this difference has been reviewed: look for nothing new there."
        said = (f"{task}: {note}" for task, progress in state.tasks.items() for note in progress.remarks.notes)
        remarks.append(section("Noticed as tasks landed:", list(said)[-30:]))
    still_open = findings.shown(state, source, call.task)
    waived = [tracked.finding for tracked in state.findings.values() if tracked.state == "waived"]
    known = paragraphs(
        section(
            'Open findings. Report each again, with its "id" and title, if it still holds; the rest count as fixed:',
            (finding_line(tracked.finding) for tracked in still_open),
        ),
        section("The user has waived these. Do not report them:", map(finding_line, waived[-30:])),
        complaint(state, call),
    )
    return fill(
        "review",
        state,
        around,
        criteria=criteria_of(state.criteria, brief=call.purpose == "task"),
        subject=subject,
        since=call.since or "HEAD",
        changed=f"It touches {listed(list(around.changed), 40)}." if around.changed else "",
        remarks=paragraphs(*remarks),
        known=known,
    )
