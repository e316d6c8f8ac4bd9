"""One run of a probe: its observations, its masked artifacts, and the manifest that lists them."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.jobs.secrets import Mask
from goalward.probes.errors import Failed, Missing
from goalward.probes.git import ProbedCommit, current_checkout
from goalward.text import printable

ENV_FILES = (".env", ".env.local", ".env.development", ".env.test", ".env.production")


class Observation(Struct, frozen=True):
    """One thing that a probe saw."""

    ok: bool | None  # None is a remark, which neither passes nor fails
    text: str


class Artifact(Struct, frozen=True):
    """A file that a probe left."""

    name: str
    sha256: str
    size: int


class Manifest(Struct, frozen=True):
    """The outcome of a probe, as `--json` prints it."""

    probe: str
    passed: bool
    status: int
    checkout: ProbedCommit | None
    observations: list[Observation]
    fix: str
    facts: dict[str, object]
    folder: str
    artifacts: list[Artifact]


class Probe:
    """Collects what a probe sees and saves. Everything is masked on the way in."""

    def __init__(self, kind: str, scratch: Path) -> None:
        self.scratch = scratch  # a folder that is deleted afterwards
        self.started_at = scratch.stat().st_ctime_ns  # by the clock that dates files
        self.checkout = current_checkout()
        self.mask = Mask.of(os.environ, filter(os.path.isfile, ENV_FILES))
        self.folder = Path(os.environ.get("GOALWARD_ARTIFACTS") or tempfile.mkdtemp(prefix="goalward-")).absolute()
        self.prefix = _claim_prefix(self.folder, kind)
        self.observations: list[Observation] = []
        self.facts: dict[str, object] = {}  # what a plan's `expect` can ask about, with `--json`
        self.artifacts: list[Artifact] = []

    @property
    def failures(self) -> int:
        """How many of the observations so far fail the probe."""
        return sum(seen.ok is False for seen in self.observations)

    def record(self, ok: bool | None, text: str) -> None:
        self.observations.append(Observation(ok, self.masked(text)))

    def remark(self, text: str) -> None:
        """Record something that neither passes nor fails."""
        self.record(None, text)

    def expect(self, ok: bool, if_so: str, if_not: str) -> None:
        """Record whether something holds, in the words that suit the answer."""
        self.record(ok, if_so if ok else if_not)

    def save(self, name: str, content: str | bytes) -> Path:
        """Keep an artifact. Bytes are for images, which cannot be masked."""
        if isinstance(content, str):
            content = self.mask.text(content).encode(errors="replace")
        path = self.folder / f"{self.prefix}-{name}"
        path.write_bytes(content)
        self.artifacts.append(Artifact(path.name, hashlib.sha256(content).hexdigest(), len(content)))
        return path

    def save_json(self, name: str, value: object) -> Path:
        return self.save(name, _indented_json(self.masked(msgspec.to_builtins(value))))

    def masked(self, value: Any) -> Any:
        """Text, or plain data, as it may be shown."""
        if isinstance(value, dict):
            return {key: self.masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item) for item in value]
        if isinstance(value, str):
            return self.mask.text(printable(value))
        return value

    def committed(self) -> ProbedCommit:
        """The commit under test. Edits are refused, since evidence that comes from elsewhere cannot know of them."""
        if not self.checkout:
            raise UserError("There is no commit here to examine.", "Run this probe in a git repository with a commit.")
        # In a goal, whatever `setup` rewrote is no part of what is under test.
        if self.checkout.edited and "GOALWARD_BASE" not in os.environ:
            raise Failed(
                "There are uncommitted changes, and a result from elsewhere says nothing about them.",
                "Commit them first.",
            )
        return self.checkout


def run_probe(kind: str, examine: Callable[[Probe], None]) -> Manifest:
    """Run `examine` on a new Probe, and write the manifest."""
    with tempfile.TemporaryDirectory(prefix="probe", ignore_cleanup_errors=True) as scratch:
        probe = Probe(kind, Path(scratch).resolve())
        status, fix = _status_and_fix(probe, examine)
    manifest = Manifest(
        probe=kind,
        passed=status == 0,
        status=status,
        checkout=probe.checkout,
        observations=probe.observations,
        fix=probe.masked(fix),
        facts=probe.masked(msgspec.to_builtins(probe.facts)),
        folder=str(probe.folder),
        artifacts=probe.artifacts,
    )
    (probe.folder / f"{probe.prefix}-manifest.json").write_bytes(_indented_json(manifest))
    return manifest


def _status_and_fix(probe: Probe, examine: Callable[[Probe], None]) -> tuple[int, str]:
    """A probe passes only if it came to its end, saw something right and saw nothing wrong."""
    try:
        examine(probe)
    except UserError as error:
        if isinstance(error, Missing):
            error.tell_goal()
        probe.record(False, error.cause)
        return error.status, error.fix
    except OSError as error:
        probe.record(False, str(error))
    if probe.failures or not any(seen.ok for seen in probe.observations):
        return 1, ""
    return 0, ""


def _claim_prefix(folder: Path, kind: str) -> str:
    """A prefix for file names that no other probe of the same check has: "http", then "http2"."""
    folder.mkdir(parents=True, exist_ok=True)
    prefix = kind
    number = 1
    while True:
        try:
            (folder / f"{prefix}-manifest.json").touch(exist_ok=False)
            return prefix
        except FileExistsError:
            number += 1
            prefix = f"{kind}{number}"


def _indented_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
