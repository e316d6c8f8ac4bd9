"""What `goalward hook HOST EVENT` does. A host waits for it after every tool call, so it imports only what it needs."""

import gc
import json
import os
import re
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.hosts.kinds import HOSTS, Host, event_named
from goalward.hosts.owners import COMMAND, Claim, Claims, find_repo, new_claim
from goalward.system.repo import Repo
from goalward.text import printable, shorten

if TYPE_CHECKING:
    from goalward.system.goals import Goal

Reply = dict[str, object] | None
# As Claude Code and Codex write it. Inside a quoted file or output the quotes are escaped, so that does not match.
INTERRUPTION = re.compile(rb'"(?:text|content)": ?"\[Request interrupted by user|"type": ?"turn_aborted"')
OPENS_A_GOAL = re.compile(r"\bgoalward (run|plan new)\b")
SEARCHED = 1 << 20
NOT_THE_OWNER = (
    "This repository has an unfinished goal. Leave it alone unless the user says /goalward or asks about it."
)
HANDED_OVER = "A goalward goal was handed to this clone. If you are to go on with it, run `goalward cloud --continue`."


class Input(Struct, frozen=True):
    """The fields that we use, of all hosts' inputs."""

    session_id: str | None = None
    conversation_id: str | None = None
    cwd: str | None = None
    workspace_roots: tuple[str, ...] = ()
    transcript_path: str | None = None
    prompt: str | None = None
    status: Any = "completed"
    tool_name: str | None = None
    tool_input: Any = None
    file_path: str | None = None
    agent_type: str | None = None
    subagent_type: str | None = None


def main(host: str = "", event: str = "", *_: str) -> None:
    """Whatever goes wrong, the session must go on: hosts show a hook's errors, and take exit status 2 for a veto."""
    gc.disable()
    with suppress(Exception):
        text = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
        given = msgspec.convert(json.loads(text), Input)
        if "GOALWARD_JOB" not in os.environ and (reply := respond(HOSTS[host.lower()], event_named(event), given)):
            print(json.dumps(reply), flush=True)
    os._exit(0)  # taking a large goal's state apart again would be a tenth of the hook's time


def respond(host: Host, event: str, given: Input) -> Reply:
    # Cursor runs Claude Code's hooks as well as its own.
    session = given.conversation_id or given.session_id
    if not session or (given.conversation_id and host.name != "cursor"):
        return None
    words = COMMAND.match(given.prompt or "") if event == "prompt" else None
    repo, claims = _place(given, session)
    if not (words or event == "start" or session in claims.by_session):
        return None
    from goalward.system import goals

    names = goals.names(repo) if repo else []
    before = claims.by_session.get(session, Claim(session))
    if words:
        claim = new_claim(session, words[1], names)
        claims.save(replace(claim, read=_transcript_size(given), owed_card=before.owed_card))
    elif event == "tool" and names and before.at and OPENS_A_GOAL.search(_described(event, given)):
        claims.settle(session, names[-1])  # which tells apart two sessions that wait for their goals at once
    if not (repo and names):
        handed_over = repo and event in host.speaks and event != "tool" and (repo.root / goals.CLOUD_PLAN).is_file()
        return host.context(event, HANDED_OVER) if handed_over else None
    name = claims.goal_of(session, names)
    claim = saved = claims.by_session.get(session, before)
    reply, text = None, _described(event, given)
    if name and event in ("prompt", "stop"):
        claim = _after_interruptions(claim, given)
    if name and event == "stop":
        claim, reply, text = _stop(host, given, goals.Goal(repo, name), claim)
    elif claim.owed_card or event in ("start", "compact"):  # the next event that can speak gives it
        claim = replace(claim, owed_card=event not in host.speaks)
        reply = None if claim.owed_card else _card(host, event, repo, name)
    if claim != saved:
        claims.save(claim)
    if name and not (event == "compact" and saved.owed_card):
        _note(repo, name, host, session, event, text)
    return reply


def _stop(host: Host, given: Input, goal: "Goal", claim: Claim) -> tuple[Claim, Reply, str]:
    from goalward.hosts.holding import hold

    if claim.interrupted or given.status != "completed":
        return claim, None, f"let go: {'the user interrupted' if claim.interrupted else 'the turn failed'}"
    claim, why, told = hold(goal, claim)
    goal.save_snapshot(every=100)  # or the audit trail would make each stop slower than the last
    return (claim, None, f"let go: {why}") if why else (claim, host.go_on(told), "sent back")


def _card(host: Host, event: str, repo: Repo, owned: str | None) -> Reply:
    from goalward.hosts.card import operating_card
    from goalward.system.goals import Goal

    goal = Goal.find(owned, repo)
    if not (owned or goal.verdict()[1]):
        return None
    return host.context(event, operating_card(goal) if owned else f"{NOT_THE_OWNER}\n{operating_card(goal)}")


def _place(given: Input, session: str) -> tuple[Repo | None, Claims]:
    """The session's repository. Its `cwd` may have followed the agent into a workspace."""
    began = [os.environ.get(variable) for variable in ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")]
    folders = [Path(folder) for folder in (*given.workspace_roots, *began, given.cwd) if folder] or [Path.cwd()]
    repos = {folder: find_repo(folder.absolute()) for folder in folders}
    places = [(repo, Claims(repo, folder)) for folder, repo in repos.items()]
    with_goals = (place for place in places if place[0] and (place[0].git_dir / "goalward").exists())
    return next((place for place in places if session in place[1].by_session), next(with_goals, places[0]))


def _transcript_size(given: Input) -> int:
    return os.path.getsize(path) if (path := given.transcript_path) and os.path.isfile(path) else 0


def _after_interruptions(claim: Claim, given: Input) -> Claim:
    """Most hosts call no hook when the user interrupts, and the stop after their next words must not undo that."""
    size, found = _transcript_size(given), given.status == "aborted"
    if given.transcript_path and size > claim.read:
        with open(given.transcript_path, "rb") as transcript:
            transcript.seek(max(claim.read, size - SEARCHED))
            found |= bool(INTERRUPTION.search(transcript.read(SEARCHED)))
    return replace(claim, read=size, interrupted=claim.interrupted or found)


def _described(event: str, given: Input) -> str:
    """What a tool was used on, but never what it wrote or read."""
    if event == "prompt":
        return f"/goalward {said[1]}" if (said := COMMAND.match(given.prompt or "")) else ""
    arguments = given.tool_input if isinstance(given.tool_input, dict) else {}
    keys = ("file_path", "filePath", "notebook_path", "path", "command", "cmd", "pattern", "url", "description")
    about = str(next(filter(None, map(arguments.get, keys)), given.file_path or ""))
    if patched := re.findall(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", about, re.MULTILINE):
        about = " ".join(patched)
    return f"{given.tool_name or given.agent_type or given.subagent_type or ''} {about}"


def _note(repo: Repo, name: str, host: Host, session: str, kind: str, text: str) -> None:
    """Append to the audit trail, without the cost of working out the goal's state."""
    from goalward.policy.events import Noted
    from goalward.system.goals import home
    from goalward.system.journal import Journal
    from goalward.system.secrets import Mask

    if kind != "stop":
        mask = Mask.of(os.environ, [file for file in repo.root.glob(".env*") if file.is_file()])
        text = mask.text(printable(text[:20_000]))
    with closing(Journal(home(repo) / name / "journal.db")) as journal:
        journal.append(Noted(kind, shorten(text, 300), host.name, session), time.time(), 0)
