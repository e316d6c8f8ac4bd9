"""Per-test results from whatever runners a check starts, with no configuration.

`instrument` puts hooks into the check's environment: python/ through PYTHONPATH, node/ through NODE_OPTIONS and bin/
through PATH. A hook that sees its runner start does three things, which are the whole protocol:

1. It takes GOALWARD_TESTS out of the environment, so that a runner started by a test is left alone.
2. It reads `runners.json` in the folder that the variable named.
3. It writes a log there, `tests-*.jsonl`: a line `[id, result]` a test, then `null` if it reached every test.
"""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from goalward.policy.records import Report, TestResult
from goalward.policy.testids import expression
from goalward.system.environment import JOB_PATH

HOOKS = os.path.dirname(__file__)
SETTINGS = "runners.json"
SHIMMED = ("cargo", "go", "node", "pytest", "python", "python3", "uv")
NO_REPORTS = {".git", ".venv", "node_modules", "__pycache__", "deps", "incremental", ".fingerprint"}
# When several runners report one test, the last of these counts.
WORST: tuple[TestResult, ...] = ("skipped", "passed", "error", "failed")
LINE = msgspec.json.Decoder(tuple[str, TestResult] | None)


def instrument(
    env: dict[str, str], folder: Path, workspace: Path, *, only: Sequence[str] = (), excused: Sequence[str] = ()
) -> dict[str, str]:
    """The environment for a check. `only` holds test ids; `excused` holds ids or `except` entries."""
    settings = {"workspace": str(workspace), "only": list(only), "excused": expression(tuple(excused))}
    # The file's time marks the start of the check, so a job that is adopted keeps the first one.
    with suppress(FileExistsError), open(f"{folder}/{SETTINGS}", "xb", buffering=0) as file:
        file.write(msgspec.json.encode(settings))
    path = env.get("PATH", os.defpath)
    shims = f"{HOOKS}/bin" if _shims_are_executable() else _copy_shims(folder)
    preload = f"--require {msgspec.json.encode(f'{HOOKS}/node/preload.cjs').decode()}"
    return env | {
        "GOALWARD_TESTS": str(folder),
        "GOALWARD_HOOKS": HOOKS,
        "GOALWARD_PYTHON": sys.executable,
        "GOALWARD_PYTHONPATH": f"{JOB_PATH}:{HOOKS}/python",
        "GOALWARD_PRELOAD": preload,
        "PATH": ":".join([*(f"{shims}/{program}" for program in _installed(path)), path]),
        "PYTHONPATH": ":".join(filter(None, [env.get("PYTHONPATH"), f"{HOOKS}/python"])),
        "NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} {preload}".lstrip(),
    }


@lru_cache(maxsize=64)
def _installed(path: str) -> list[str]:
    """A shim for a program that is absent would fool `command -v`."""
    return [program for program in SHIMMED if shutil.which(program, path=path)]


@lru_cache(maxsize=1)
def _shims_are_executable() -> bool:
    return os.access(f"{HOOKS}/bin/go/go", os.X_OK)


def _copy_shims(folder: Path) -> str:
    """Some installers drop a file's executable bit."""
    copy = shutil.copytree(f"{HOOKS}/bin", f"{folder}/bin", dirs_exist_ok=True)
    for program in SHIMMED:
        os.chmod(f"{copy}/{program}/{program}", 0o755)
    return copy


def collect(folder: Path, workspace: Path, written: Callable[[], Iterable[str]]) -> Report | None:
    """What the check's runners reported, or None if there were none. `written` gives untracked files and folders."""
    names = sorted(os.listdir(folder))
    runs = [_read_log(folder / name) for name in names if name.startswith("tests-") and name.endswith(".jsonl")]
    if left := sorted(_xml_files([f"{folder}/artifacts", *(f"{workspace}/{path}" for path in written())])):
        from goalward.evidence.runners import junit

        hooked = [test for results, _ in runs for test, _ in results]
        runs += junit.read_all(left, workspace, (folder / SETTINGS).stat().st_mtime_ns, hooked)
    if not runs:
        return None
    if all(complete and not results for results, complete in runs) and _is_narrowed(folder):
        return None  # the tests that were asked for are not in this tree, which is no fault of the check
    roots = {str(root) for path in (workspace, folder) for root in (path, path.resolve())}
    unstable = re.compile("|".join([*map(re.escape, sorted(roots, reverse=True)), r"(?<= at )0x[0-9a-f]{6,}"]))
    tests: dict[str, TestResult] = {}
    for results, _ in runs:
        seen: Counter[str] = Counter()
        for raw, result in results:
            test = unstable.sub("…", raw)
            seen[test] += 1
            if seen[test] > 1 and "::" in test:
                test += f" #{seen[test]}"
            tests[test] = max(result, tests.get(test, result), key=WORST.index)
    return Report(dict(sorted(tests.items())), all(complete for _, complete in runs))


def _is_narrowed(folder: Path) -> bool:
    return bool(msgspec.json.decode((folder / SETTINGS).read_bytes())["only"])


def _xml_files(paths: list[str]) -> Iterator[Path]:
    while paths:
        path = paths.pop()
        if path.endswith(".xml"):
            yield Path(path)
        elif os.path.basename(path) not in NO_REPORTS and os.path.isdir(path) and not os.path.islink(path):
            with suppress(OSError), os.scandir(path) as entries:
                paths += [entry.path for entry in entries if entry.is_dir() or entry.name.endswith(".xml")]


def _read_log(path: Path) -> tuple[list[tuple[str, TestResult]], bool]:
    results: list[tuple[str, TestResult]] = []
    # A runner that is killed leaves half a line.
    with suppress(msgspec.DecodeError, UnicodeDecodeError, OSError), path.open("rb") as lines:
        for line in lines:
            if (entry := LINE.decode(line)) is None:
                return results, True
            results.append(entry)
    return results, False
