"""CTest, which from 3.21 writes its results as JUnit XML when asked."""

from __future__ import annotations

import os
import re
import subprocess
from xml.etree import ElementTree

from .log import Log

NO_TESTS = re.compile(r"-[NhH]|--(?:show-only|help|version|print-labels|list-presets).*")
TESTS_FAILED = 8  # its exit status


def run(arguments: list[str]) -> int | None:
    """The exit status, or None if the command runs no tests."""
    if any(map(NO_TESTS.fullmatch, arguments)):
        return None
    log = Log()
    report = f"{log.path}.junit"
    if "--output-junit" in arguments:  # goalward finds that file by itself
        log.discard()
        return None
    going_on = [word for word in arguments if word != "--stop-on-failure"]
    status = subprocess.call(["ctest", *going_on, "--output-junit", report])
    if not os.path.exists(report):
        log.discard()
        return status
    for case in ElementTree.parse(report).iter("testcase"):
        log.add(f"ctest::{case.get('name')}", _result(case))
    log.close(True)
    return 0 if status == TESTS_FAILED and log.only_excused_failed() else status


def _result(case: ElementTree.Element) -> str:
    """The report calls a test skipped also when its program or a file that it needs is missing."""
    if case.get("status") == "fail":
        return "failed"
    if case.get("status") == "run":
        return "passed"
    skipped = case.find("skipped")
    return "skipped" if skipped is None or skipped.get("message", "").startswith("SKIP_") else "error"
