"""unittest, and every runner that is built on its suites, such as Django's."""

from __future__ import annotations

import os
import re
import sys
from functools import partial
from time import monotonic  # bound now, because tests replace it
from typing import Any

from .log import MISSING, VARIABLE, Log

RESULTS = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}


def attach(unittest: Any) -> None:
    if not hasattr(unittest, "TestSuite"):  # a project's own module of that name
        return
    run = unittest.TestSuite.run
    create_tests = unittest.TestProgram.createTests

    def create_tests_and_log(program: Any, *args: Any, **options: Any) -> None:
        """Importing a test module can end the process before any suite runs."""
        log = Log() if VARIABLE in os.environ else None
        create_tests(program, *args, **options)
        if log:
            log.close(True)

    def run_and_log(suite: Any, result: Any, *args: Any, **options: Any) -> Any:
        if VARIABLE not in os.environ:
            return run(suite, result, *args, **options)
        recorder = Recorder(Log(), suite, result)
        run(suite, result, *args, **options)
        recorder.finish(result)
        return result

    unittest.TestSuite.run = run_and_log
    unittest.TestProgram.createTests = create_tests_and_log


class Recorder:
    def __init__(self, log: Log, suite: Any, result: Any) -> None:
        self.log = log
        self.results: dict[str, str] = {}
        self.waiting: dict[str, str] = {}  # unittest's dotted name, and ours
        self.narrow = any(log.wants(self.id(test)) for test in _tests(suite))  # running nothing is a failure
        self.select(suite)
        self.started = monotonic()
        result.failfast = log.hasty
        self.methods = [method for method in (*RESULTS, "startTest", "stopTest") if hasattr(result, method)]
        for method in self.methods:
            setattr(result, method, partial(self.hear, method, getattr(result, method)))

    def select(self, suite: Any) -> None:
        if self.narrow and hasattr(suite, "_tests"):
            suite._tests = [test for test in suite if _is_suite(test) or self.log.wants(self.id(test))]
        for test in suite:
            if _is_suite(test):
                self.select(test)
            else:
                self.waiting[_dotted(test)] = self.id(test)

    def id(self, test: Any) -> str:
        kind = type(test)
        if kind.__module__ == "unittest.loader":
            return self.unloaded(test._testMethodName)
        if kind.__module__ == "doctest":
            return f"{self.log.place(test._dt_test.filename or 'doctest')}::{test.id()}"
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or kind.__module__
        name = _dotted(test).replace(f"{kind.__module__}.", "", 1).replace(".", "::")
        return f"{self.log.place(file)}::{name}"

    def unloaded(self, module: str) -> str:
        """The file of a module that did not load, if there is one.

        Of a name in the command, only the last part is given.
        """
        words = [word.replace("/", ".") for word in sys.argv[1:]]
        named = [word[: word.index(f".{module}")] + f".{module}" for word in words if f".{module}" in word]
        paths = [
            os.path.join(folder, name.replace(".", "/") + ".py") for name in (*named, module) for folder in sys.path
        ]
        return next((self.log.place(os.path.abspath(path)) for path in paths if os.path.isfile(path)), "")

    def hear(self, method: str, original: Any, test: Any, *details: Any, **options: Any) -> Any:
        dotted = _dotted(test)
        if method == "startTest":
            self.started = monotonic()
        elif method == "stopTest":
            known = self.id(test)
            if known:
                self.waiting.pop(dotted, None)
                self.log.add(known, self.results.pop(dotted, "skipped"), monotonic() - self.started)
        elif hasattr(test, "test_case"):  # a skipped subtest skips no more than itself
            self.results.setdefault(_dotted(test.test_case), "passed")
        elif method != "addSubTest" or details[-1] is not None:
            missing = method in ("addError", "addSubTest") and isinstance(details[-1][1], MISSING)
            unloaded = method == "addError" and type(test).__module__ == "unittest.loader"
            self.note(dotted, "error" if missing or unloaded else RESULTS[method])
        return original(test, *details, **options)

    def note(self, dotted: str, result: str) -> None:
        fixture = re.fullmatch(r"(\w+) \((.+)\)", dotted)  # as in "setUpClass (module.Class)"
        if not fixture:
            self.results[dotted] = result
            return
        held = [name for name in self.waiting if name.startswith(f"{fixture[2]}.")]
        for test in [self.waiting.pop(name) for name in held] or [f"{fixture[2]}::{fixture[1]}"]:
            self.log.add(test, result)

    def finish(self, result: Any) -> None:
        for method in self.methods:
            delattr(result, method)
        if not self.waiting and self.log.only_excused_failed():
            _expect_failures(result)
        self.log.close(not self.waiting)


def _expect_failures(result: Any) -> None:
    """Turn the failures into expected ones. Django's runner, for one, exits with their number."""
    result.expectedFailures += [failure[:2] for failure in result.failures + result.errors]
    del result.failures[:], result.errors[:], result.unexpectedSuccesses[:]


def _is_suite(test: Any) -> bool:
    return hasattr(test, "__iter__")


def _tests(suite: Any) -> list[Any]:
    return [test for member in suite for test in _tests(member)] if _is_suite(suite) else [suite]


def _dotted(test: Any) -> str:
    return str(test.id() if hasattr(test, "id") else type(test).__name__)
