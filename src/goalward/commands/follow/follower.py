"""Following one pull request: a look, and the move that policy decides on."""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from goalward.commands.coordinator import configure, run_loop
from goalward.commands.done import catch_up_with_settings, require_done
from goalward.commands.follow import tasks
from goalward.commands.follow.joining import join
from goalward.commands.follow.looking import Lookout
from goalward.engine.steps.push import fetch_base, fetch_pushed, push, remember_pushed
from goalward.errors import UserError
from goalward.evidence.proof import write_proof
from goalward.github.comments import post_reply
from goalward.github.errors import RateLimited, Transient
from goalward.policy import events as on
from goalward.policy.pulls import comments, moves
from goalward.policy.pulls.seen import PullComment, Seen
from goalward.policy.records import Concern
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings
from goalward.text import shorten
from goalward.views import pulls as words
from goalward.views.progress import progress
from goalward.views.report import write_report

RATE_LIMIT_PAUSES = (60, 900)  # seconds: the shortest and the longest, where GitHub names none


class Limits(Struct, frozen=True):
    """How far `pr --follow` goes."""

    rounds: int
    wait: float  # seconds without progress
    stay: float = 0  # seconds for which a green pull request is watched for comments
    longest_pause: float = 60  # seconds between looks


class Follower:
    """Takes turns for one goal. It holds the goal's lock only during a move, so other commands work in between."""

    def __init__(self, goal: Goal, limits: Limits, tell: Callable[[str], None]) -> None:
        assert goal.state.pull.link, "it has no pull request"
        self.goal = goal
        self._link = goal.state.pull.link
        self.next_turn = 0.0  # by the monotonic clock
        self.not_acted_on: dict[str, PullComment] = {}
        self._limits = limits
        self._tell = tell
        self._lookout = Lookout(goal, self._link)
        self._stays_until = time.monotonic() + limits.stay
        self._awaited = ""
        self._waiting_since = 0.0

    def take_turn(self) -> Standing | None:
        """Look, and make one move. Returns how following has ended, if it has."""
        try:
            return self._look_and_move()
        except RateLimited as limit:
            return self._wait_out(limit)
        except Transient as error:
            return self._wait(f"GitHub to answer ({shorten(error.cause, 200)})")
        except UserError as error:
            return words.ended_by(error)

    def _look_and_move(self) -> Standing | None:
        goal = self.goal
        goal.clock = lambda: 0  # waiting does not count towards the goal's limit on time
        goal.refresh()
        looked_at = goal.number
        seen = self._lookout.look()
        self._show_comments_of_others(seen)
        with goal.locked() as held:
            if not held or goal.number != looked_at:  # the look may be out of date
                return self._wait("another goalward command to finish with this goal")
            if seen.state == "open" and seen.remote_is == "same":
                remember_pushed(goal, seen.remote_tip)
            _, gaps = goal.verdict()
            return self._make(moves.next_move(goal.state, seen, not gaps, self._limits.rounds), seen)

    def _make(self, move: moves.Move, seen: Seen) -> Standing | None:
        goal = self.goal
        match move:
            case moves.End("green" | "changes requested") if time.monotonic() < self._stays_until:
                self._stay()
            case moves.End():
                return words.ending(goal, move, seen)
            case moves.Wait(awaited):
                return self._wait(words.AWAITED[awaited])
            case moves.Build() if not self._build():
                return goal.standing(running=False)
            case moves.Drop(concern):
                tasks.drop(goal, concern)
            case moves.AddTasks(concerns):
                for task in tasks.add_tasks(goal, self._lookout.repository, seen, concerns):
                    self._tell(f"+ added: {task.id} {task.title}")
            case moves.MergeBase(concern):
                self._merge_base(concern, seen)
            case moves.TakeCommits():
                self._tell(f"· somebody else has pushed {seen.remote_tip[:7]}; that is merged in and checked")
                self._join(seen.remote_tip, "what others pushed", fetch_base(goal, seen.base))
            case moves.Push():
                self._push(seen)
            case moves.Reply(concerns):
                self._reply(concerns)
        self._waiting_since = 0
        return None

    def _build(self) -> bool:
        """Run the one loop. Returns whether the goal is done again."""
        goal = self.goal
        if goal.state.planning.draft or goal.plan_edited():  # only the user can approve that
            return False
        settings = load_settings(goal.repo.root)
        configure(goal, settings, needs_agent=True)
        goal.record(on.RunStarted())
        with progress(goal, err=True):
            run_loop(goal, settings, build=True)
        settings = catch_up_with_settings(goal, settings)
        goal.record(on.RunEnded())
        with suppress(OSError):  # `done` and `report` write these again
            write_proof(goal, settings, goal.mask)
            write_report(goal)
        _, gaps = goal.verdict()
        return not gaps

    def _merge_base(self, concern: Concern, seen: Seen) -> None:
        self._tell(f"· it conflicts with {seen.base}, which is merged in")
        if concern.id not in self.goal.state.pull.concerns:
            self.goal.record(on.ConcernsTaken((concern,)))
        self._join(seen.base_tip, seen.base, seen.base_tip)

    def _join(self, theirs: str, name: str, base_tip: str) -> None:
        join(self.goal, load_settings(self.goal.repo.root), theirs, name, base_tip)

    def _push(self, seen: Seen) -> None:
        commit = require_done(self.goal)
        try:
            push(self.goal, commit)
        except UserError:
            if fetch_pushed(self.goal) == seen.remote_tip:  # or else somebody was quicker, which the next look shows
                raise
        else:
            self._tell(f"✓ pushed {commit[:7]}")

    def _reply(self, concerns: tuple[Concern, ...]) -> None:
        """A reply that GitHub may have taken is never sent again blindly: the next look shows whether it is there."""
        for concern in concerns:
            post_reply(self._lookout.repository, self._link.number, concern, words.reply(self.goal, concern))
            self.goal.record(on.Replied(concern.id))
            self._tell(f"✓ replied for {concern.task or 'the conflict'}")

    def _show_comments_of_others(self, seen: Seen) -> None:
        for comment in comments.from_others(seen):
            if comment.key not in self.not_acted_on:
                self.not_acted_on[comment.key] = comment
                self._tell(words.not_acted_on(comment))

    def _wait(self, awaited: str, shortest: float = 0.5, longest: float | None = None) -> Standing | None:
        """Put off the next turn by half the time since the last move. Or end, if the time to wait is up."""
        now = time.monotonic()
        self._say_waiting(awaited)
        self._waiting_since = self._waiting_since or now
        waited = now - self._waiting_since
        if waited >= self._limits.wait:
            return words.waited_in_vain(awaited)
        pause = min(max(waited / 2, shortest), longest or self._limits.longest_pause)
        self.next_turn = now + min(pause, self._limits.wait - waited)
        return None

    def _wait_out(self, limit: RateLimited) -> Standing | None:
        """Make no request before GitHub allows one. If that is later than the user will wait, end at once."""
        awaited = "GitHub's rate limit to end"
        if limit.pause is None:
            return self._wait(awaited, *RATE_LIMIT_PAUSES)
        now = time.monotonic()
        if now + limit.pause > (self._waiting_since or now) + self._limits.wait:
            return words.limited_for(limit.pause)
        return self._wait(awaited, limit.pause, limit.pause)

    def _stay(self) -> None:
        self._say_waiting("comments")
        self.next_turn = min(time.monotonic() + self._limits.longest_pause, self._stays_until)

    def _say_waiting(self, awaited: str) -> None:
        if awaited != self._awaited:
            self._tell(f"· waiting for {awaited}")
        self._awaited = awaited
