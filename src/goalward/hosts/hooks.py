"""What `goalward hook HOST EVENT` does. A host waits for it after every tool call, so it imports only what it needs."""

import gc
import json
import os
import re
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.git.repo import Repo
from goalward.hosts.hook_input import HookInput
from goalward.hosts.kinds import HOSTS, Host, event_named
from goalward.hosts.owners import Claim, Claims, find_repo, new_claim
from goalward.text import printable, shorten

Reply = dict[str, object] | None
OPENS_A_GOAL = re.compile(r"\bgoalward (run|plan new)\b")
NOT_THE_OWNER = (
    "This repository has an unfinished goal. Leave it alone unless the user says /goalward or asks about it."
)
HANDED_OVER = "A goalward goal was handed to this clone. If you are to go on with it, run `goalward cloud --continue`."


class Hook(Struct, frozen=True):
    """One call of a hook, from a session in a repository."""

    host: Host
    event: str
    given: HookInput
    session: str
    repo: Repo
    claims: Claims

    @property
    def claim(self) -> Claim:
        return self.claims.of(self.session)

    def keep(self, claim: Claim) -> None:
        if claim != self.claim:
            self.claims.save(claim)


def main(host: str = "", event: str = "", *_: str) -> None:
    """Answer a hook, and exit with 0 whatever goes wrong: hosts show a hook's errors, and take status 2 for a veto."""
    gc.disable()
    with suppress(Exception):
        given = _read_input()
        if "GOALWARD_JOB" not in os.environ:
            reply = respond(HOSTS[host.lower()], event_named(event), given)
            if reply:
                print(json.dumps(reply), flush=True)
    os._exit(0)  # taking a large goal's state apart again would be a tenth of the hook's time


def _read_input() -> HookInput:
    if sys.stdin.isatty():
        return HookInput()
    text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    return msgspec.convert(json.loads(text), HookInput)


def respond(host: Host, event: str, given: HookInput) -> Reply:
    """Take note of the event, and return what the host is to be told, if anything."""
    session = given.conversation_id or given.session_id
    is_cursor_running_claudes_hooks = given.conversation_id and host.name != "cursor"  # it runs its own as well
    if not session or is_cursor_running_claudes_hooks:
        return None
    repo, claims = _find_place(given, session)
    words = given.command_words() if event == "prompt" else None
    if words is not None:
        _lay_claim(claims, host, session, words, given, repo)
    concerns_us = event == "start" or session in claims.by_session
    if not repo or not concerns_us:
        return None
    return _respond_in_repo(Hook(host, event, given, session, repo, claims))


def _find_place(given: HookInput, session: str) -> tuple[Repo | None, Claims]:
    """The session's repository and its claims. The session's `cwd` may have followed the agent into a workspace."""
    began_in = [os.environ.get(variable) for variable in ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")]
    folders = [Path(folder) for folder in (*given.workspace_roots, *began_in, given.cwd) if folder]
    places = []
    for folder in dict.fromkeys(folders or [Path.cwd()]):
        repo = find_repo(folder.absolute())
        claims = Claims(repo, folder)
        if session in claims.by_session:
            return repo, claims
        places.append((repo, claims))
    for repo, claims in places:
        if repo and (repo.git_dir / "goalward").exists():
            return repo, claims
    return places[0]


def _lay_claim(claims: Claims, host: Host, session: str, words: str, given: HookInput, repo: Repo | None) -> None:
    from goalward.store.goal_folders import names

    claim = new_claim(session, words, names(repo) if repo else [])
    claim = replace(claim, host=host.name, transcript=given.transcript_path or "")
    claims.save(replace(claim, read=given.transcript_size(), owed_card=claims.of(session).owed_card))


def _respond_in_repo(hook: Hook) -> Reply:
    from goalward.store.goal_folders import names

    goals = names(hook.repo)
    if not goals:
        return _tell_of_hand_over(hook)
    owned = _owned_goal(hook, goals)
    if not owned:
        return _give_card_if_due(hook, None)
    if hook.event in ("prompt", "stop"):
        _notice_interruption(hook)
    if hook.event == "stop":
        return _answer_stop(hook, owned)
    is_repeated_notice = hook.event == "compact" and hook.claim.owed_card  # Gemini gives one before every request
    reply = _give_card_if_due(hook, owned)
    if not is_repeated_notice:
        _note(hook, owned, _masked(hook.repo, hook.given.described(hook.event)))
    return reply


def _tell_of_hand_over(hook: Hook) -> Reply:
    from goalward.store.goal_folders import CLOUD_PLAN

    if hook.event in hook.host.speaks and hook.event != "tool" and (hook.repo.root / CLOUD_PLAN).is_file():
        return hook.host.context(hook.event, HANDED_OVER)
    return None


def _owned_goal(hook: Hook, goals: list[str]) -> str | None:
    has_claimed = bool(hook.claim.at)
    if hook.event == "tool" and has_claimed and OPENS_A_GOAL.search(hook.given.described("tool")):
        hook.claims.settle(hook.session, goals[-1])  # which tells apart two sessions that wait for their goals at once
    return hook.claims.goal_of(hook.session, goals)


def _notice_interruption(hook: Hook) -> None:
    """Remember that the user interrupted. Most hosts call no hook for that, and the next stop must not undo it."""
    size = hook.given.transcript_size()
    interrupted = hook.claim.interrupted or hook.given.shows_interruption(hook.claim.read, size)
    hook.keep(replace(hook.claim, read=size, interrupted=interrupted))


def _answer_stop(hook: Hook, owned: str) -> Reply:
    from goalward.hosts.holding import LetGo, hold
    from goalward.store.goals import Goal

    if hook.claim.interrupted or hook.given.status != "completed":
        _note(hook, owned, "let go: the user interrupted" if hook.claim.interrupted else "let go: the turn failed")
        return None
    goal = Goal(hook.repo, owned)
    decision = hold(goal, hook.claim)
    goal.save_snapshot(every=100)  # or the audit trail would make each stop slower than the last
    if isinstance(decision, LetGo):
        _note(hook, owned, f"let go: {decision.reason}")
        return None
    hook.keep(decision.claim)
    _note(hook, owned, "sent back")
    return hook.host.go_on(decision.instructions)


def _give_card_if_due(hook: Hook, owned: str | None) -> Reply:
    """A session gets the card when it starts and after compaction, with the first event that can add to its context."""
    if not hook.claim.owed_card and hook.event not in ("start", "compact"):
        return None
    can_speak = hook.event in hook.host.speaks
    hook.keep(replace(hook.claim, owed_card=not can_speak))
    if not can_speak:
        return None
    from goalward.hosts.card import operating_card
    from goalward.store.goals import Goal

    goal = Goal.find(owned, hook.repo)
    if owned:
        return hook.host.context(hook.event, operating_card(goal))
    _, gaps = goal.verdict()
    if gaps:
        return hook.host.context(hook.event, f"{NOT_THE_OWNER}\n{operating_card(goal)}")
    return None


def _masked(repo: Repo, text: str) -> str:
    from goalward.jobs.secrets import Mask

    env_files = [file for file in repo.root.glob(".env*") if file.is_file()]
    return Mask.of(os.environ, env_files).text(printable(text[:20_000]))


def _note(hook: Hook, goal: str, text: str) -> None:
    """Append to the goal's audit trail, without the cost of working out its state."""
    from goalward.policy.events import Noted
    from goalward.store.goal_folders import home
    from goalward.store.journal import Journal

    with closing(Journal(home(hook.repo) / goal / "journal.db")) as journal:
        journal.append(Noted(hook.event, shorten(text, 300), hook.host.name, hook.session), time.time(), 0)
