"""Which of the hosts' sessions owns which goal.

A session lays claim with `/goalward`, often before its goal exists, so ownership is worked out each time from the
claims and the goals that there are.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.system.disk import store
from goalward.system.repo import Repo

# Codex calls a skill with `$`, and a plugin's skills carry its name. Gemini puts what other hooks said first.
COMMAND = re.compile(r"(?s:<hook_context>.*?</hook_context>)?\s*[/$]goalward(?::goalward)?(?![\w-])[ \t]*(.*)")
ABOUT_THE_LATEST = re.compile(r"(status|pause|resume|clear|cloud)\s*")
GOAL_FLAG = re.compile(r"(?<!\S)(?:-g|--goal)[ =](\S+)")
FORGOTTEN_AFTER = 30 * 86400


class Claim(Struct, frozen=True):
    session: str
    at: float = 0  # never, for a session that is only owed a card
    goal: str = ""  # the one that it named, or else the latest at the time
    known: tuple[str, ...] | None = None  # the goals at the time, if its words may lead to a new one
    read: int = 0  # how far its transcript has been searched for an interruption
    interrupted: bool = False
    owed_card: bool = False
    holds: int = 0
    stalls: int = 0  # holds since the last progress
    progress: str = ""
    held_for: str = ""  # which it keeps if another session claims the new one


def find_repo(folder: Path) -> Repo | None:
    """What `Repo.find` says, without starting git."""
    for root in (folder, *folder.parents):
        if (git_dir := root / ".git").is_file():
            git_dir = root / git_dir.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        if (git_dir / "commondir").exists():
            git_dir /= (git_dir / "commondir").read_text(encoding="utf-8").strip()
        if (git_dir / "HEAD").exists():
            return Repo(root, git_dir.resolve())
    return None


def new_claim(session: str, words: str, goals: list[str]) -> Claim:
    named = GOAL_FLAG.search(words)
    settled = named or (goals and ABOUT_THE_LATEST.fullmatch(words))
    return Claim(session, time.time(), named[1] if named else "".join(goals[-1:]), None if settled else tuple(goals))


class Claims:
    """One file for each session, so that sessions never write over one another."""

    def __init__(self, repo: Repo | None, cwd: Path) -> None:
        # `run` makes a repository of an empty folder, and by then the claim has to be there.
        early = (repo.root if repo else cwd) / ".goalward" / ".sessions"
        self.folders = [early, *([repo.git_dir / "goalward" / ".sessions"] if repo else [])]
        self.by_session: dict[str, Claim] = {}
        for file in (file for folder in self.folders for file in folder.glob("*.json")):
            with suppress(OSError, msgspec.DecodeError):
                if file.stat().st_mtime < time.time() - FORGOTTEN_AFTER:
                    file.unlink()
                claim = msgspec.json.decode(file.read_bytes(), type=Claim)
                self.by_session[claim.session] = claim

    def save(self, claim: Claim) -> None:
        folder = self.folders[-1]
        if not folder.exists():
            folder.parent.mkdir(0o700, exist_ok=True)
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        store(folder / f"{claim.session.encode().hex()[-200:]}.json", msgspec.json.encode(claim))
        self.by_session[claim.session] = claim

    def settle(self, session: str, goal: str) -> None:
        self.save(replace(self.by_session[session], goal=goal, known=None))

    def goal_of(self, session: str, goals: list[str]) -> str | None:
        """A goal has one owner, the last to claim it. A goal that was made since a claim is the one that it meant."""
        taken: set[str | None] = set()
        for claim in sorted(self.by_session.values(), key=lambda claim: claim.at, reverse=True):
            made = [goal for goal in goals if claim.known is not None and goal not in claim.known]
            wanted = [*made, claim.held_for] if made else [claim.goal]
            goal = next((goal for goal in wanted if goal in goals and goal not in taken), None)
            if claim.session == session:
                if goal and goal in made:
                    self.settle(session, goal)
                return goal
            taken.add(goal)
        return None
