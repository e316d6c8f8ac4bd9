"""`task fork`: have a task built by a fork of the host's conversation, which knows what the user has said there."""

import json
import os
from pathlib import Path

from goalward import agents
from goalward.commands.control import change_plan, find_open_task
from goalward.errors import UserError
from goalward.hosts.owners import Claim, Claims
from goalward.jobs.access import has_fleet
from goalward.policy.events import Forked
from goalward.policy.redaction import hidden_check
from goalward.store.goal_folders import names
from goalward.store.goals import Goal
from goalward.store.settings import AgentSettings, Settings
from goalward.system.disk import store

LARGEST = 200 << 20  # bytes of a conversation
SHORTEST_SECRET = 8  # characters of a line of a hidden check; shorter ones, such as `done`, are everywhere


def fork_for_task(goal: Goal, settings: Settings, name: str) -> tuple[str, str]:
    """Give the task to a fork of the conversation as it is now. Returns the task's id and the host."""
    task = find_open_task(goal.state, name)
    by_hand = f"Do it in the conversation itself: goalward task take {task}"
    if goal.state.tasks[task].phase in ("running", "held", "queued"):
        raise UserError(f"{task} is under way.", f'To tell it what it lacks: goalward steer {task} "..."')
    claim = _owner(goal)
    driver = agents.driver_for(claim.host, settings.agents.get(claim.host, AgentSettings()).protocol)
    if not driver or not driver.forks:
        raise UserError(f"goalward cannot fork a conversation of {claim.host}.", by_hand)
    agents.require(claim.host, settings)
    if has_fleet() and goal.state.flags.nodes != ("local",):
        raise UserError("A conversation is not sent to the fleet's machines.", by_hand)
    transcript = Path(claim.transcript)
    if not transcript.is_file():
        raise UserError(f"{claim.host} keeps no record of this conversation.", by_hand)
    if os.path.getsize(transcript) > LARGEST:
        raise UserError(f"The conversation's record is over {LARGEST >> 20} MB.", by_hand)
    store(goal.conversation_file(task), _for_a_builder(goal, transcript.read_bytes(), driver.tallies))
    change_plan(goal, Forked(task, claim.host))
    return task, claim.host


def _owner(goal: Goal) -> Claim:
    claims = Claims(goal.repo, goal.repo.root)
    goals = names(goal.repo)
    for session, claim in list(claims.by_session.items()):
        if claim.host and claims.goal_of(session, goals) == goal.name:
            return claim
    fix = f"In the conversation, with goalward installed there, first say: /goalward status -g {goal.name}"
    raise UserError(f"No conversation with an agent owns the goal {goal.name}, so there is none to fork.", fix)


def _for_a_builder(goal: Goal, record: bytes, tallies: tuple[str, ...]) -> bytes:
    """The record's whole lines, without the hidden checks that the user was shown there, and without its spending."""
    plan = goal.state.current
    hidden = [*filter(None, map(hidden_check, plan.criteria)), *(example.check for example in plan.examples)]
    secrets = {line.strip() for check in hidden for line in check.command.split("\n")}
    lines = record.decode(errors="replace").split("\n")[:-1]
    text = "".join(f"{line}\n" for line in lines if not any(f'"type":"{kind}"' in line for kind in tallies))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            once = json.dumps(secret, ensure_ascii=False)[1:-1]
            twice = json.dumps(once, ensure_ascii=False)[1:-1]  # a tool's output may be JSON inside JSON
            text = text.replace(twice, "[hidden]").replace(once, "[hidden]")
    return text.encode()
