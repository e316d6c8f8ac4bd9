"""A goal on disk: its journal, its lock and its plan file. Every command reads and records through this."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.hints import errors_name_goal
from goalward.jobs.secrets import Mask
from goalward.policy.events import Event, Noted, PlanSaved
from goalward.policy.records import Basis
from goalward.policy.status import standing
from goalward.policy.verdict import SETTINGS, Gap, settings_gaps, unmet
from goalward.policy.wording import Standing
from goalward.store.goal_folders import home, how_to_start, is_running, known_name, locate, names, pool_folder
from goalward.store.journal import Journal
from goalward.store.masking import has_prose, mask_for, masked
from goalward.store.settings import Settings
from goalward.system import locks
from goalward.system.digest import digest
from goalward.system.disk import content, store

Listener = Callable[[Event], None]


class Goal:
    """An open goal. `state` is the fold of its first `number` events, and `refresh` brings both up to date."""

    def __init__(self, repo: Repo, name: str) -> None:
        """Open a goal's journal, making an empty one if need be."""
        self.repo = repo
        self.name = name
        self.folder = home(repo) / name
        if not (self.folder / "journal.db").exists():
            home(repo).mkdir(0o700, exist_ok=True)
            self.folder.mkdir(0o700, exist_ok=True)
            self.mark_used()
            (self.folder / "journal.db").touch(0o600)
        self.journal = Journal(self.folder / "journal.db")
        self._mask: tuple[str, Mask] | None = None  # with the commit that it was made for
        self.listeners: list[Listener] = []
        self.clock: Callable[[], float] = lambda: 0  # the running time, which only a coordinator keeps
        self.number, self.state = self.journal.snapshot()
        self._snapshot_number = self.number
        self._rollbacks = 0
        self.refresh()

    @classmethod
    def find(cls, name: str | None = None, repo: Repo | None = None) -> "Goal":
        """The named goal, or the latest, of the repository around the current folder."""
        if not repo:
            repo, name = locate(name, Path.cwd())
        candidates = [known_name(repo, name)] if name else names(repo)
        for candidate in reversed(candidates):
            goal = cls.open(repo, candidate)
            if goal.state.name:
                return goal
        raise UserError("This repository has no goal yet.", how_to_start(repo))

    @classmethod
    def open(cls, repo: Repo, name: str) -> "Goal":
        """The goal of this name. If its journal is damaged, the error says how to clear this goal and no other."""
        with errors_name_goal(name):
            return cls(repo, name)

    def mark_used(self) -> None:
        """Make this the latest goal, which commands mean when they name none."""
        now = time.time_ns()  # the file system's own clock is too coarse
        (self.folder / "used").touch(0o600)
        os.utime(self.folder / "used", ns=(now, now))

    @property
    def pool_folder(self) -> Path:
        return pool_folder(self.repo, self.name)

    def job_folder(self, job: str) -> Path:
        return self.folder / "jobs" / job

    def conversation_file(self, task: str) -> Path:
        """The copy of the host's conversation from which a task's builder goes on."""
        return self.folder / "conversations" / f"{task}.jsonl"

    def ref(self, name: str) -> str:
        return f"refs/goalward/{self.name}/{name}"

    # The journal

    def refresh(self) -> None:
        """Fold whatever other processes have recorded."""
        if self._rollbacks != self.journal.rollbacks:
            self._reload()
        for number, at, elapsed, event in self.journal.read(self.number):
            self._fold(number, at, elapsed, event)

    def _reload(self) -> None:
        """Forget events that were folded and then could not be stored, as on a full disk.

        The state is changed in place, since other objects refer to it.
        """
        from goalward.policy.fold import apply  # hooks and `status --json` mostly have nothing to fold

        number, stored = self.journal.snapshot()
        for later, at, elapsed, event in self.journal.read(number):
            if later <= self.number:
                apply(stored, event, at, elapsed)
                number = later
        for name in stored.__struct_fields__:
            setattr(self.state, name, getattr(stored, name))
        vars(self.state).clear()
        self.number = number
        self._rollbacks = self.journal.rollbacks

    def record(self, *events: Event) -> None:
        self.record_all(lambda: events)

    def record_all(self, source: Callable[[], Iterable[Event]]) -> int:
        """Record events in one transaction. `source` sees the latest state, and each event's effect before the next."""
        with self.journal.transaction():
            self.refresh()
            before = self.number
            for event in map(self._without_secrets, source()):
                at = time.time()
                elapsed = self.clock()
                number = self.journal.append(event, at, elapsed)
                self._fold(number, at, elapsed, event)
        return self.number - before

    def _without_secrets(self, event: Event) -> Event:
        return masked(event, self.mask) if has_prose(event) else event

    @property
    def mask(self) -> Mask:
        """What is masked in this goal's journal, job files and views."""
        if self._mask and self._mask[0] == self.state.branch.base:
            return self._mask[1]
        settings = Settings()
        with suppress(UserError):  # a mistake in the settings is for `run` to name
            settings = self._load_settings()
        return self.renew_mask(settings)

    def _load_settings(self) -> Settings:
        from goalward.store.settings_file import load_settings  # hooks and `status --json` seldom need it

        return load_settings(self.repo.root)

    def renew_mask(self, settings: Settings) -> Mask:
        """Work the mask out anew, from the files that these settings copy."""
        mask = mask_for(self.repo.root, settings, self.state.branch.base or "HEAD")
        self._mask = self.state.branch.base, mask
        return mask

    def _fold(self, number: int, at: float, elapsed: float, event: Event) -> None:
        if not isinstance(event, Noted):  # hooks add these all day, and their readers are spared the import
            from goalward.policy.fold import apply

            apply(self.state, event, at, elapsed)
        self.number = number
        for listener in self.listeners:
            listener(event)

    def save_snapshot(self, every: int = 1) -> None:
        """Store the state for readers, if at least `every` events have come since it was last stored."""
        if self.number - self._snapshot_number >= every and self._rollbacks == self.journal.rollbacks:
            self.journal.save_snapshot(self.number, self.state)
            self._snapshot_number = self.number

    # The coordinator

    @contextmanager
    def locked(self, patience: float = 0.5) -> Iterator[bool]:
        """Become the goal's coordinator, unless there is one. Readers hold the lock too, but only for a moment."""
        with (self.folder / "lock").open("ab") as file:
            deadline = time.monotonic() + patience
            held = locks.lock(file.fileno(), wait=False)
            while not held and time.monotonic() <= deadline:
                time.sleep(0.01)
                held = locks.lock(file.fileno(), wait=False)
            self.refresh()
            yield held

    def running(self) -> bool:
        return is_running(self.repo, self.name)

    def others_running(self) -> list[str]:
        """The names of the repository's other goals that are running."""
        return [name for name in names(self.repo) if name != self.name and is_running(self.repo, name)]

    def tell(self, *events: Event) -> None:
        """Record events from outside, and wake the coordinator if there is one."""
        self.record(*events)
        with suppress(OSError, AttributeError):
            descriptor = os.open(self.folder / "wake", os.O_WRONLY | os.O_NONBLOCK)
            with os.fdopen(descriptor, "wb", buffering=0) as pipe:
                pipe.write(b".")

    # The plan file and the branch

    @property
    def plan_file(self) -> Path:
        """The plan's file. It is in the checkout where the goal began, so that all worktrees see one plan."""
        root = self.repo.root
        began = self.repo.git_dir / self.state.checkout
        if self.state.checkout and began.is_dir():
            root = Path(os.path.normpath(began))
        return root / ".goalward" / f"{self.name}.md"

    def plan_edited(self) -> bool:
        """Whether the plan file says something other than the journal. A deleted file is written again."""
        try:
            data = self.plan_file.read_bytes()
        except FileNotFoundError:
            return False
        plan = self.state.planning.draft or self.state.plan
        if not plan or digest(data) in self.state.planning.plan_digests:
            return False
        from goalward.plan.markdown import parse  # hooks and `status --json` seldom get here

        reading = parse(data.decode("utf-8-sig", errors="replace"))
        return bool(reading.errors) or reading.plan != plan

    def save_plan(self, overwrite: bool = False) -> None:
        """Bring the plan file up to date, unless it holds edits of the user's."""
        from goalward.plan.markdown import render  # hooks and `status --json` do without

        plan = self.state.planning.draft or self.state.plan
        if not plan or (not overwrite and self.plan_edited()):
            return
        data = render(plan).encode()
        file = self.plan_file
        if self.state.planning.plan_digests == [digest(data)] and file.exists() and not overwrite:
            return
        self.record(PlanSaved(digest(data), pending=True))
        store(file.with_name(".gitignore"), b"*\n")
        store(file, data)
        self.record(PlanSaved(digest(data)))

    def branch_tree(self) -> str:
        """The tree that the goal's branch has now, even if someone else has moved it."""
        ref = f"refs/heads/{self.state.branch.name}"
        # The branch comes with the plan's approval, and after that it is usually where we left it.
        if not self.state.plan or content(f"{self.repo.git_dir}/{ref}") == f"{self.state.branch.tip}\n".encode():
            return self.state.branch.tree
        found = self.repo.resolve(ref)
        return found[1] if found else self.state.branch.tree

    def is_in(self, head: str, tip: str) -> bool:
        """Whether the history of `head` has the goal's commit `tip`, or the commit that `merge` made of it."""
        merged = self.repo.resolve(self.ref(f"merged/{tip}"))
        return self.repo.contains(head, tip) or bool(merged and self.repo.contains(head, merged[0]))

    def verdict(self) -> tuple[str, list[Gap]]:
        """The branch's tree, and what keeps it from being done under the user's settings of now."""
        tree = self.branch_tree()
        return tree, unmet(self.state, tree, self.plan_edited()) or self._settings_gaps()

    def _settings_gaps(self) -> list[Gap]:
        try:
            settings = self._load_settings()
            return settings_gaps(self.state, self.basis(settings), settings.checks)
        except UserError as error:
            return [Gap("evidence", SETTINGS, f"they cannot be read: {error.cause}")]

    def basis(self, settings: Settings) -> Basis:
        """What a check that ran now would rest on, besides its tree."""
        copied = "nothing"
        if settings.copy:
            from goalward.store.copied_files import digest_of_copied  # hooks and `status` seldom need it

            copied = digest_of_copied(self.repo.root, settings.copy, self.folder / "copied")
        return Basis(digest(repr((settings.setup, settings.copy))), copied, digest(repr(settings.protect)))

    def standing(self, running: bool | None = None) -> Standing:
        """Where the goal stands. A caller that knows whether it is running may say so."""
        _, gaps = self.verdict()
        if running is None:
            running = self.running()
        return standing(self.state, gaps, running)
