"""One run of one runner: what goalward asked of it, and the log of its results."""

from __future__ import annotations

import json
import os
import re
from json import dumps
from os import write  # bound now, because tests replace such functions

VARIABLE = "GOALWARD_TESTS"
MISSING = (ImportError, FileNotFoundError, SyntaxError)


class Log:
    def __init__(self, variable: str = VARIABLE) -> None:
        """Takes the run out of the environment, so that the runners which its tests start are left alone."""
        self.folder = os.environ.pop(variable)
        with open(os.path.join(self.folder, "runners.json"), encoding="utf-8") as file:
            settings = json.load(file)
        self.workspace: str = os.path.realpath(settings["workspace"])
        self.only: list[str] = settings["only"]
        self.wanted = {_function(test) for test in self.only}
        self.wanted_places = {test.partition("::")[0] for test in self.only}
        self.hasty: bool = settings.get("hasty", False)  # one failure is all that is asked for
        self.excused: str = settings["excused"]
        self.failures: list[str] = []
        self.places: dict[str, str] = {}
        self.path = os.path.join(self.folder, f"tests-{os.urandom(8).hex()}.jsonl")
        self.descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)

    def place(self, path: str) -> str:
        if path not in self.places:
            folder, name = os.path.split(path)
            relative = os.path.relpath(os.path.join(os.path.realpath(folder), name), self.workspace)
            self.places[path] = name if relative.startswith("../") else relative
        return self.places[path]

    def wants(self, test: str) -> bool:
        """A test is asked for by its id, by its place, or as `place::title`, without the classes around it."""
        place = test.partition("::")[0]
        function = _function(test)
        by_title = f"{place}::{function.rpartition('::')[2]}"
        return not self.only or not self.wanted.isdisjoint((function, place, by_title))

    def add(self, test: str, result: str, seconds: float = 0) -> None:
        if result in ("failed", "error"):
            self.failures.append(test)
        self._write([test.encode("utf-8", "replace").decode(), result, seconds])

    def only_excused_failed(self) -> bool:
        return bool(self.failures) and all(re.search(self.excused, test) for test in self.failures)

    def discard(self) -> None:
        """For a run that was not meant to run tests. An empty log would fail the check."""
        self.close(False)
        os.remove(self.path)

    def close(self, complete: bool) -> None:
        if complete:
            self._write(None)
        os.close(self.descriptor)
        os.environ[VARIABLE] = self.folder  # the same program may start another run

    def _write(self, entry: object) -> None:
        write(self.descriptor, dumps(entry).encode() + b"\n")


def _function(test: str) -> str:
    """The id without its parameters, which need not be the same from run to run."""
    place, colons, name = test.partition("::")
    return place + colons + re.split(r"\[| #", name)[0]
