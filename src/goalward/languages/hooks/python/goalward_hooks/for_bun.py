"""Bun's own test runner, which from 1.2 writes its results as JUnit XML when asked."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from xml.etree import ElementTree

from .log import Log

NOT_LOADED = "(unhandled error)"  # the name under which Bun reports a file that threw outside any test


def run(arguments: list[str]) -> int | None:
    """The exit status, or None if the command asks for a report itself: goalward finds that file."""
    if any(word.startswith(("--reporter", "--help", "--watch")) for word in arguments):
        return None
    log = Log()
    report = f"{log.path}.junit"
    status = subprocess.call(["bun", "test", "--reporter=junit", f"--reporter-outfile={report}", *arguments[1:]])
    if not os.path.exists(report):
        log.discard()
        return status
    for file in ElementTree.parse(report).getroot():
        place = log.place(os.path.abspath(file.get("name", "")))
        for name, case in _cases(file):
            if name == NOT_LOADED:
                log.add(place, "error")
            else:
                log.add(f"{place}::{name}", _result(case))
    has_given_up = status != 0 and any(word.startswith("--bail") for word in arguments)
    log.close(not has_given_up)
    return 0 if status == 1 and not has_given_up and log.only_excused_failed() else status


def _cases(group: ElementTree.Element, above: str = "") -> Iterator[tuple[str, ElementTree.Element]]:
    """Each test, named with the groups around it."""
    for child in group:
        name = above + child.get("name", "")
        if child.tag == "testcase":
            yield name, child
        elif child.tag == "testsuite":
            yield from _cases(child, f"{name} > ")


def _result(case: ElementTree.Element) -> str:
    if case.find("failure") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"
