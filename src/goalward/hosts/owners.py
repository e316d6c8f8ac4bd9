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

from goalward.git.repo import Repo
from goalward.system.disk import store

ABOUT_THE_LATEST = re.compile(r"(status|pause|resume|clear|cloud)\s*|revise\b.*")
GOAL_FLAG = re.compile(r"(?<!\S)(?:-g|--goal)[ =](\S+)")
FORGOTTEN_AFTER = 30 * 86400  # seconds


class Claim(Struct, frozen=True):
    """What is remembered of one session."""

    session: str
    at: float = 0  # never, for a session that is only owed a card
    goal: str = ""  # the one that it named, or else the latest at the time
    known: tuple[str, ...] | None = None  # the goals at the time, if its words may lead to a new one
    host: str = ""
    transcript: str = ""  # the file in which the host records the conversation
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
        git_dir = root / ".git"
        if git_dir.is_file():
            git_dir = root / git_dir.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        if (git_dir / "commondir").exists():
            git_dir /= (git_dir / "commondir").read_text(encoding="utf-8").strip()
        if (git_dir / "HEAD").exists():
            return Repo(root, git_dir.resolve())
    return None


def new_claim(session: str, words: str, goals: list[str]) -> Claim:
    """The claim of a session that has just said `/goalward WORDS`."""
    named = GOAL_FLAG.search(words)
    if named:
        return Claim(session, time.time(), named[1])
    latest = goals[-1] if goals else ""
    if latest and ABOUT_THE_LATEST.fullmatch(words):
        return Claim(session, time.time(), latest)
    return Claim(session, time.time(), latest, known=tuple(goals))


class Claims:
    """The claims in one repository. Each has a file of its own, so that sessions never write over one another."""

    def __init__(self, repo: Repo | None, cwd: Path) -> None:
        # `run` makes a repository of an empty folder, and by then the claim has to be there.
        self.folders = [(repo.root if repo else cwd) / ".goalward" / ".sessions"]
        if repo:
            self.folders.append(repo.git_dir / "goalward" / ".sessions")
        self.by_session: dict[str, Claim] = {}
        for folder in self.folders:
            for file in folder.glob("*.json"):
                self._load(file)

    def _load(self, file: Path) -> None:
        with suppress(OSError, msgspec.DecodeError):
            if file.stat().st_mtime < time.time() - FORGOTTEN_AFTER:
                file.unlink()
                return
            claim = msgspec.json.decode(file.read_bytes(), type=Claim)
            self.by_session[claim.session] = claim

    def of(self, session: str) -> Claim:
        """The session's claim, which is empty if it has laid none."""
        return self.by_session.get(session) or Claim(session)

    def save(self, claim: Claim) -> None:
        folder = self.folders[-1]
        if not folder.exists():
            folder.parent.mkdir(0o700, exist_ok=True)
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        store(folder / f"{claim.session.encode().hex()[-200:]}.json", msgspec.json.encode(claim))
        self.by_session[claim.session] = claim

    def settle(self, session: str, goal: str) -> None:
        """Record which goal a claim meant, now that this is known."""
        self.save(replace(self.by_session[session], goal=goal, known=None))

    def goal_of(self, session: str, goals: list[str]) -> str | None:
        """The goal that the session owns. A goal has one owner, the last to claim it."""
        free = set(goals)
        for claim in sorted(self.by_session.values(), key=lambda claim: claim.at, reverse=True):
            made = _made_since(claim, goals)
            wanted = [*made, claim.held_for] if made else [claim.goal]
            goal = next((goal for goal in wanted if goal in free), None)
            if claim.session != session:
                free -= {goal}
                continue
            if goal and goal in made:
                self.settle(session, goal)
            return goal
        return None


def _made_since(claim: Claim, goals: list[str]) -> list[str]:
    """The goals that the claim's words may have led to. If there is one, that is the goal that it meant."""
    if claim.known is None:
        return []
    return [goal for goal in goals if goal not in claim.known]
