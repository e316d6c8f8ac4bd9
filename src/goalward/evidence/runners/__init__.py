"""Per-test results from whatever runners a check starts, with no configuration.

`instrument` puts the hooks of languages/hooks/ into the check's environment. A hook that sees its runner start does
four things, which are the whole protocol:

1. It takes GOALWARD_TESTS out of the environment, so that a runner started by a test is left alone.
2. It reads `runners.json` in the folder that the variable named.
3. It writes a log there, `tests-*.jsonl`: a line `[id, result]` a test, then `null` if it reached every test.
4. It makes the runner exit 0 if only excepted tests failed, so that the rest of the check runs and decides.

An id is `place::name`, where the place is usually the test's file from the workspace's root. A result is "passed",
"failed", "error" (it could not run) or "skipped". A hook that can narrow a run to one test adds that test's seconds
to the line.

In `runners.json`, `excused` is a regular expression for the ids of the excepted tests. `only` lists the tests that are
wanted, if not all are, and `hasty` says that one failure is enough. Those two only save time: a hook may ignore them.

A hook may leave the results to JUnit XML in that folder's `reports/`. One that cannot tell which tests failed makes its
runner exit 0 for any of them if GOALWARD_EXCUSES is set, and then the report fails the check or excuses it.
"""

import os
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from pathlib import Path

import msgspec

from goalward.evidence.runners import junit
from goalward.evidence.runners.junit import RunnerReport
from goalward.jobs.environment import linked_programs
from goalward.languages import LANGUAGES, files
from goalward.languages.jobs import HOOKS
from goalward.policy.checks.testids import expression
from goalward.policy.records import Report, TestResult

SETTINGS = "runners.json"
SHIMMED = sorted(folder.name for folder in Path(HOOKS, "bin").iterdir() if folder.is_dir())
# Large folders that hold no report, and those to which a build copies the tests' data, which may look like one.
NO_REPORTS = {".git", "deps", "incremental", ".fingerprint", "_deps", "classes", "test-classes", "resources"}
REPORT_SUFFIXES = (".xml", ".trx")
# As Python, Ruby and Java print them.
ADDRESSES = r"(?:(?<= at )|(?<=\w:)|(?<=/))0x[0-9a-f]{6,}|(?<=[\w…;]@)[0-9a-f]{5,8}(?![\w.])|(?<=\$\$Lambda\$)\d+"
# When several runners report one test, the last of these counts.
WORST: tuple[TestResult, ...] = ("skipped", "passed", "error", "failed")
A_WHILE = 0.01  # seconds; the time of a quicker test is not kept


class Line(msgspec.Struct, array_like=True):
    """One test in a hook's log."""

    test: str
    result: TestResult
    seconds: float = 0


LINE = msgspec.json.Decoder(Line | None)


def instrument(
    env: dict[str, str],
    folder: Path,
    workspace: Path,
    *,
    only: Sequence[str] = (),
    excused: Sequence[str] = (),
    hasty: bool = False,
) -> dict[str, str]:
    """The environment for a check. `only` holds test ids; `excused` holds ids or `except` entries.

    A `hasty` run only looks for one failure: where its runner allows, it stops there, and builds no more than it needs.
    """
    settings = {"workspace": str(workspace), "only": list(only), "excused": expression(tuple(excused)), "hasty": hasty}
    # The file's time marks the start of the check, so a job that is adopted keeps the first one.
    with suppress(FileExistsError), open(f"{folder}/{SETTINGS}", "xb", buffering=0) as file:
        file.write(msgspec.json.encode(settings))
    (folder / "reports").mkdir(exist_ok=True)
    path = env.get("PATH", os.defpath)
    shims = f"{HOOKS}/bin" if _shims_are_executable() else _copy_shims(folder)
    first = [f"{shims}/{program}" for program in _installed(path)]
    if "GOALWARD_CHECKOUT" in env:
        path = _without_links(path, Path(env["GOALWARD_CHECKOUT"]), workspace, folder)
    hooked = env | {
        "GOALWARD_TESTS": str(folder),
        "GOALWARD_EXCUSES": "1" if excused else "",
        "GOALWARD_HOOKS": HOOKS,
        "GOALWARD_PYTHON": sys.executable,
        "PATH": ":".join([*first, path]),
    }
    for language in LANGUAGES:
        hooked |= language.hook_environment(hooked)
    return hooked


def _without_links(path: str, checkout: Path, workspace: Path, folder: Path) -> str:
    """PATH, in which the workspace's copy stands before each program that is a link into the user's checkout."""
    entries = []
    for number, entry in enumerate(path.split(":")):
        stand_ins = folder / f"linked-{number}"
        for name, inner in linked_programs(entry, checkout).items():
            stand_ins.mkdir(exist_ok=True)
            (stand_ins / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(workspace / inner))} "$@"\n')
            (stand_ins / name).chmod(0o755)
            entries.append(str(stand_ins))
        entries.append(entry)
    return ":".join(dict.fromkeys(entries))


@lru_cache(maxsize=64)
def _installed(path: str) -> list[str]:
    """The programs to shim. A shim for one that is absent would fool `command -v`."""
    return [program for program in SHIMMED if shutil.which(program, path=path)]


@lru_cache(maxsize=1)
def _shims_are_executable() -> bool:
    return all(os.access(f"{HOOKS}/bin/{program}/{program}", os.X_OK) for program in SHIMMED)


def _copy_shims(folder: Path) -> str:
    """Some installers drop a file's executable bit."""
    copy = shutil.copytree(f"{HOOKS}/bin", f"{folder}/bin", dirs_exist_ok=True)
    for program in SHIMMED:
        os.chmod(f"{copy}/{program}/{program}", 0o755)
    return copy


def collect(folder: Path, workspace: Path, written: Callable[[], Iterable[str]]) -> Report | None:
    """What the check's runners reported, or None if there were none. `written` gives untracked files and folders."""
    runs = [_read_log(log) for log in sorted(folder.glob("tests-*.jsonl"))]
    places = [f"{folder}/artifacts", f"{folder}/reports", *(f"{workspace}/{path}" for path in written())]
    if reports := sorted(_xml_files(places)):
        hooked = [test for run in runs for test, _ in run.results]
        runs += junit.read_all(reports, workspace, (folder / SETTINGS).stat().st_mtime_ns, hooked)
    if not runs:
        return None
    report = _merged(runs, [workspace, folder])
    if report.complete and not report.tests and _is_narrowed(folder):
        return None  # the tests that were asked for are not in this tree, which is no fault of the check
    return report


def add_result(tests: dict[str, TestResult], test: str, result: TestResult) -> None:
    """Note a result, unless the test has a worse one already."""
    tests[test] = max(result, tests.get(test, result), key=WORST.index)


def _merged(runs: list[RunnerReport], folders: list[Path]) -> Report:
    """All results, under ids that are the same in every run: without the job's folders, or addresses in memory."""
    roots = {str(root) for folder in folders for root in (folder, folder.resolve())}
    # A path that was made into a test's name may have other punctuation.
    paths = [re.sub(r"[\W_]", r"[\\W_]", root) for root in sorted(roots, reverse=True)]
    unstable = re.compile("|".join([*paths, ADDRESSES]))
    tests: dict[str, TestResult] = {}
    seconds: dict[str, float] = {}
    for run in runs:
        seen: Counter[str] = Counter()
        for (raw, result), took in zip(run.results, run.seconds or repeat(0), strict=False):
            test = unstable.sub("…", raw)
            seen[test] += 1
            if seen[test] > 1 and "::" in test:
                test += f" #{seen[test]}"
            add_result(tests, test, result)
            if took >= A_WHILE:
                seconds[test] = round(seconds.get(test, 0) + took, 2)
    return Report(dict(sorted(tests.items())), all(run.complete for run in runs), seconds)


def _is_narrowed(folder: Path) -> bool:
    return bool(msgspec.json.decode((folder / SETTINGS).read_bytes())["only"])


def _xml_files(paths: list[str]) -> Iterator[Path]:
    while paths:
        path = paths.pop()
        if path.endswith(REPORT_SUFFIXES):
            yield Path(path)
        elif _may_hold_reports(path):
            with suppress(OSError), os.scandir(path) as entries:
                paths += [entry.path for entry in entries if entry.is_dir() or entry.name.endswith(REPORT_SUFFIXES)]


def _may_hold_reports(path: str) -> bool:
    if os.path.basename(path) in NO_REPORTS or not os.path.isdir(path) or os.path.islink(path):
        return False
    return not files.holds_packages(path, os.path.lexists)


def _read_log(path: Path) -> RunnerReport:
    results: list[tuple[str, TestResult]] = []
    seconds: list[float] = []
    # A runner that is killed leaves half a line.
    with suppress(msgspec.DecodeError, UnicodeDecodeError, OSError), path.open("rb") as lines:
        for entry in map(LINE.decode, lines):
            if entry is None:
                return RunnerReport(results, complete=True, seconds=seconds)
            results.append((entry.test, entry.result))
            seconds.append(entry.seconds)
    return RunnerReport(results, complete=False, seconds=seconds)
