"""Takes hidden checks out of a goal's state, before a brief or a view reads it.

Whatever is written from the redacted state cannot give a hidden check away, so its writer need not think of them.
Code that has to speak of a check's run before any state holds it, such as a refusal, uses `unless_hidden`.
"""

import re
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from goalward.plan.model import Check, Criterion, Example, Plan
from goalward.policy.checks.state import CheckState, check_key
from goalward.policy.events import Proved
from goalward.policy.examples.state import Examples
from goalward.policy.planning.state import Planning
from goalward.policy.records import Outcome, Result
from goalward.policy.state import State

HIDDEN_FAILURE = "its hidden check failed"
NO_TOPIC = "other inputs"
LITERAL = re.compile(r"""`[^`]+`|"[^"]+"|(?<!\w)'[^']+'|\w*\d\w*""")  # what is quoted, or has a digit

Said = TypeVar("Said")

StandIns = dict[Check, Check]  # for each hidden check, the one that is shown in its place


def redacted(state: State) -> State:
    """A copy of the state, only to be read, in which hidden checks show no more than whether they passed.

    For example, the command `pytest /secret` becomes `hidden check 1`, and its output and failing tests go. Of the
    hidden examples not even the titles are left.
    """
    stand_ins = _stand_ins(state)
    if not stand_ins:
        return state
    copy = replace(
        state,
        outline=_plan(state.outline, stand_ins),
        plan=state.plan and _plan(state.plan, stand_ins),
        planning=_planning(state.planning, stand_ins),
        checks=_checks(state.checks, stand_ins),
        examples=Examples(),
    )
    copy.specs = state.specs  # no task's check is hidden, and listing the tasks again would cost time in a large plan
    return copy


def redacted_proof(state: State, proved: Proved) -> Proved:
    """An event's results as `redacted(state)` holds them."""
    return _proved(proved, _stand_ins(state))


def failure_reason(check: Check, result: Result) -> str:
    """Why a check failed, in words that may reach an agent."""
    return unless_hidden(check, result.outcome.reason, instead=HIDDEN_FAILURE)


def unless_hidden(check: Check, said: Said, instead: Said) -> Said:
    """What is said of a check's command or of its run or, if the check is hidden, what is said instead."""
    return instead if check.hidden else said


def shown_checks(checks: Iterable[Check | None]) -> list[Check]:
    """Those whose commands, output and artifacts an agent may see."""
    return [check for check in checks if check and not check.hidden]


def topic_of(example: Example) -> str:
    """What a builder may hear of an example: its title, without the values that it shares with the command.

    For example, "4321 is doubled" becomes "… is doubled".
    """
    command = " ".join(example.check.command.split())
    if len(example.title.split()) > 2 and example.title.removesuffix("…") in command:
        return NO_TOPIC

    def blanked(literal: re.Match[str]) -> str:
        words = re.findall(r"\w+", literal[0])
        return "…" if any(word in f"{command} {example.check.expect}" for word in words) else literal[0]

    topic = LITERAL.sub(blanked, example.title.replace(command, "…"))
    return topic if re.search(r"\w", topic) else NO_TOPIC


def hidden_check(criterion: Criterion) -> Check | None:
    """The criterion's check, if that is hidden."""
    if criterion.check and criterion.check.hidden:
        return criterion.check
    return None


def without_hidden_criteria(plan: Plan) -> Plan:
    """The plan for a reader who could copy or edit it, and for whom a stand-in would be a broken check."""
    criteria = tuple(criterion for criterion in plan.criteria if not hidden_check(criterion))
    return replace(plan, criteria=criteria, examples=())


def hidden_commands(state: State) -> list[str]:
    return [check.command for check in _stand_ins(state)]


def _stand_ins(state: State) -> StandIns:
    stand_ins: StandIns = {}
    for plan in filter(None, [state.plan, state.planning.draft, state.planning.drafting.plan, state.outline]):
        checks = [*map(hidden_check, plan.criteria), *(example.check for example in plan.examples)]
        for check in filter(None, checks):
            stand_ins.setdefault(check, Check(f"hidden check {len(stand_ins) + 1}", hidden=True))
    return stand_ins


def _planning(planning: Planning, stand_ins: StandIns) -> Planning:
    drafting = planning.drafting
    return replace(
        planning,
        draft=planning.draft and _plan(planning.draft, stand_ins),
        drafting=replace(drafting, plan=drafting.plan and _plan(drafting.plan, stand_ins)),
    )


def _checks(checks: CheckState, stand_ins: StandIns) -> CheckState:
    return replace(
        checks,
        baseline=checks.baseline and _proved(checks.baseline, stand_ins),
        checkpoint=checks.checkpoint and _proved(checks.checkpoint, stand_ins),
        proof=checks.proof and _proved(checks.proof, stand_ins),
    )


def _plan(plan: Plan, stand_ins: StandIns) -> Plan:
    return replace(plan, criteria=tuple(_criterion(criterion, stand_ins) for criterion in plan.criteria), examples=())


def _criterion(criterion: Criterion, stand_ins: StandIns) -> Criterion:
    check = hidden_check(criterion)
    if not check:
        return criterion
    stand_in = stand_ins[check]
    title = criterion.title.replace(check.command, "")
    if criterion.is_titled_by_its_command:
        title = stand_in.command
    return replace(criterion, title=title, body=criterion.body.replace(check.command, ""), check=stand_in)


def _proved(proved: Proved, stand_ins: StandIns) -> Proved:
    results = dict(proved.results)
    for check, stand_in in stand_ins.items():
        if result := proved.results.get(check_key(check)):
            results.pop(check_key(check), None)
            results[check_key(stand_in)] = _result(result)
    return replace(proved, results=results)


def _result(result: Result) -> Result:
    """Names what may be shown, so that a field which outcomes gain later stays hidden."""
    outcome = result.outcome
    reason = "" if outcome.passed else HIDDEN_FAILURE
    shown = Outcome(outcome.passed, reason=reason, could_not_run=outcome.could_not_run, seconds=outcome.seconds)
    return Result(shown, tests=result.tests - len(result.failing))
