"""Results from the TRX report that `dotnet test` leaves."""

from pathlib import Path
from xml.etree.ElementTree import ParseError, parse

from goalward.policy.records import TestResult

RESULTS: dict[str, TestResult] = {"Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped"}


def read(path: Path) -> tuple[list[tuple[str, TestResult]], bool]:
    """Each test's id and result, and whether the run reached every test."""
    try:
        report = parse(path)
    except (ParseError, OSError, LookupError, ValueError):
        return [], False
    owners = {
        test.get("id"): method.get("className", "").partition(",")[0]
        for test in report.iterfind("{*}TestDefinitions/{*}UnitTest")
        for method in test.iterfind("{*}TestMethod")
    }
    results: list[tuple[str, TestResult]] = []
    for test in report.iterfind("{*}Results/{*}UnitTestResult"):
        owner = owners.get(test.get("testId"), "tests")
        name = test.get("testName", "").removeprefix(f"{owner}.")
        results.append((f"{owner}::{name}", RESULTS.get(test.get("outcome", ""), "failed")))
    was_aborted = any("run was aborted" in (note.text or "") for note in report.iterfind(".//{*}RunInfo/{*}Text"))
    has_failed = report.find("{*}ResultSummary[@outcome='Failed']") is not None
    is_explained = any(result == "failed" for _, result in results)
    return sorted(results), not was_aborted and (is_explained or not has_failed)
