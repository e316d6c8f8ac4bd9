"""Results from the JUnit XML that a check leaves, for runners that have no hook."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from goalward.evidence.runners import trx
from goalward.policy.checks.testids import name
from goalward.policy.records import TestResult

MISSING = re.compile(
    r"(FileNotFound|NoSuchFile|ClassNotFound|NoClassDefFound|ModuleNotFound|Import|Load)(Error|Exception)"
    r"|[Nn]o such file|Cannot find module|fixture '.*' not found|collection failure"
)
# PHPUnit 9 writes these errors for a test that passed, but asserted nothing, printed something or covered other code.
RISKY = re.compile(r"PHPUnit[\\_]Framework[\\_](?:RiskyTestError|OutputError|\w*Cover\w+)")
DATA_SET = re.compile(r'(?s) with data set (?:#(\d+)|"(.*)")$')  # how PHPUnit names a test's parameters


class RunnerReport(NamedTuple):
    """What one runner reported, and whether it reached every test."""

    results: list[tuple[str, TestResult]]
    complete: bool
    seconds: Sequence[float] = ()  # of each result, if the runner tells


def read_all(paths: Sequence[Path], workspace: Path, started_ns: int, hooked: Sequence[str]) -> Iterator[RunnerReport]:
    """The reports written since the check started, without those that repeat what a hook has reported."""
    known = {re.split("::| > ", name(test))[-1] for test in hooked}
    for path in paths:
        if path.is_symlink() or not path.is_file() or path.stat().st_mtime_ns < started_ns:
            continue
        run = RunnerReport(*trx.read(path)) if path.suffix == ".trx" else _read(path, workspace)
        if run and not (known and _repeats(run, known)):
            yield run


def _repeats(run: RunnerReport, known: set[str]) -> bool:
    """Whether half of its tests have known names. Reporters put the enclosing groups in front, each in its own way."""
    repeated = 0
    for test, _ in run.results:
        words = name(test).split(" ")
        repeated += any(" ".join(words[start:]) in known for start in range(len(words)))
    return repeated * 2 >= len(run.results)


def _read(path: Path, workspace: Path) -> RunnerReport | None:
    results: list[tuple[str, TestResult]] = []
    suites: list[Element] = []
    try:
        with path.open("rb") as file:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start" and element.tag in ("testsuites", "testsuite"):
                    suites.append(element)
                elif not suites:
                    return None
                elif event == "end" and element.tag == "testcase":
                    results.append((_id(element, suites[-1], workspace), _result(element)))
                    element.clear()
                elif event == "end" and element is suites[-1]:
                    suites.pop().clear()
    except (ParseError, OSError, LookupError, ValueError):
        return RunnerReport(results, complete=False) if suites else None
    return RunnerReport(results, complete=True)


def _id(case: Element, suite: Element, workspace: Path) -> str:
    file = (case.get("file") or suite.get("file") or "").removeprefix(f"{workspace}/").removeprefix("./")
    title = DATA_SET.sub(r"[\1\2]", case.get("name", ""))
    return f"{file or case.get('classname') or suite.get('name', 'tests')}::{title}"


def _result(case: Element) -> TestResult:
    for child in case:
        if child.tag in ("failure", "error") and not RISKY.fullmatch(child.get("type", "")):
            said = f"{child.get('type')} {child.get('message')} {child.text}"
            return "error" if MISSING.search(said) else "failed"
    skipped = case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped")
    return "skipped" if skipped else "passed"
