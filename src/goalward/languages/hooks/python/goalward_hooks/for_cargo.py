"""`cargo test`: read the text that each test binary prints, since its JSON needs a nightly compiler."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from .log import Log

# Cargo names each binary on standard error, out of step with its output, so a runner names it on standard output.
MARK = "goalward-runs "
FAILED = "goalward-failed "
SCRIPT = f'echo "{MARK}$0"; "$0" "$@" || {{ status=$?; echo "{FAILED}$0"; exit $status; }}'
RUNNER = f"""target.'cfg(all())'.runner=["sh", "-c", '{SCRIPT}']"""
RESULTS = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
TEST = re.compile(r"test (\S.{0,1000}?)(?: - (?:should panic|compile fail|compile))? \.\.\. (?:(ok|FAILED|ignored)\b)?")
DOCTEST = re.compile(r"(\S+) - (.*?) ?\(line (\d+)\)")
NO_TESTS = {"--no-run", "--list", "-h", "--help", "--format", "--bench"}
VALUED = re.compile(
    r"-[pjFZ]|--(?:package|exclude|bin|example|features|jobs|profile|target|target-dir|manifest-path|color|config"
    r"|message-format|test-threads|skip)"
)


def run(arguments: list[str]) -> int | None:
    """The exit status, or None if the command runs no tests."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own = arguments[:split]
    harness = arguments[split + 1 :]
    at = next((index for index, word in enumerate(own) if word[:1] not in "+-"), 0)
    if own[at] not in ("test", "t") or NO_TESTS & {word.partition("=")[0] for word in arguments}:
        return None
    log = Log()
    os.environ["INSTA_UPDATE"] = "no"
    os.environ.pop("UPDATE_EXPECT", None)
    _build_in(log.workspace, own)
    added = _added_flags(own, log.hasty)
    names_tests = _names_tests(own[at + 1 :] + harness)
    if log.hasty and not names_tests:
        harness += _filters(log.only)
    reader = Reader(log, quiet=bool({"-q", "--quiet"} & set(arguments)), renders="--message-format=json" in added)
    if reader.quiet:  # the harness would print dots, which name no test
        harness.append("--format=pretty")
    command = ["cargo", *own[: at + 1], *added, *own[at + 1 :], "--", *harness]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            sys.stdout.buffer.write(reader.read(line.decode(errors="surrogateescape")).encode(errors="surrogateescape"))
            sys.stdout.flush()
    return reader.conclude(process.returncode, names_tests)


def _filters(only: list[str]) -> list[str]:
    """The names of the wanted tests, or none unless the harness can be asked for each of them by name."""
    names = [test.partition("::")[2] for test in only]
    if all(re.fullmatch(r"[\w:]+", name) for name in names):
        return names
    return []


def _added_flags(given: list[str], hasty: bool) -> list[str]:
    added = ["--config", RUNNER]
    if not hasty and "--no-fail-fast" not in given:
        added.append("--no-fail-fast")
    if not any(word.startswith("--message-format") for word in given):
        added.append("--message-format=json")
    return added


def _build_in(workspace: str, arguments: list[str]) -> None:
    """Keep the build in the workspace, if Cargo says that the check or a nested setting has moved it out."""
    manifest = [word for word in arguments if word.startswith("--manifest-path=")]
    if "--manifest-path" in arguments:
        manifest = arguments[arguments.index("--manifest-path") :][:2]
    asked = subprocess.run(["cargo", "metadata", "--no-deps", "--format-version=1", *manifest], capture_output=True)
    if asked.returncode:
        return
    facts = json.loads(asked.stdout)
    folders = [facts["target_directory"], facts.get("build_directory", workspace)]
    if not all(Path(folder).resolve().is_relative_to(workspace) for folder in folders):
        os.environ["CARGO_TARGET_DIR"] = os.environ["CARGO_BUILD_BUILD_DIR"] = f"{workspace}/target"


def _names_tests(words: list[str]) -> bool:
    """Whether there is a filter, or the name of a test target."""
    operands = (word for before, word in zip(["", *words], words) if not VALUED.fullmatch(before))  # noqa: B905
    return any(word[:1] != "-" or word.startswith("--test=") for word in operands)


class Reader:
    """Logs the results in Cargo's output. If it `renders`, it shows the compiler's JSON as text."""

    def __init__(self, log: Log, quiet: bool, renders: bool) -> None:
        self.log = log
        self.quiet = quiet
        self.renders = renders
        self.building = True
        self.complete = True
        self.saw_test = False
        self.failed_without_tests = False  # as a binary with `harness = false` does
        self.earlier_failures = 0  # before the running binary
        self.sources: dict[str, str] = {}  # the root source file of each test binary
        self.place = "Cargo.toml"
        self.results: dict[str, str] = {}
        self.expected: int | None = None  # how many tests the running binary announced
        self.pending = self.explained = ""  # the test whose result is still to come, and whose output is being shown

    def conclude(self, status: int, names_tests: bool) -> int:
        """End the log, and return the status to exit with."""
        self.end_binary()
        complete = self.complete and (status == 0 or bool(self.log.failures))
        if complete and not self.saw_test and not names_tests:
            self.log.discard()  # without tests, a whole crate is only built
        else:
            self.log.close(complete)
        if complete and self.log.only_excused_failed() and not self.failed_without_tests:
            return 0
        return status

    def read(self, line: str) -> str:
        """What to print for the line."""
        if self.building and line.startswith('{"reason":'):
            self.hear_cargo(json.loads(line))
            return "" if self.renders else line
        before, marked, binary = line.partition(MARK)
        if marked:
            if binary.strip() in self.sources:
                self.end_binary()
                self.place = self.sources[binary.strip()]
                self.earlier_failures = len(self.log.failures)
            return before
        before, marked, binary = line.partition(FAILED)
        if marked:
            if binary.strip() in self.sources and len(self.log.failures) == self.earlier_failures:
                self.failed_without_tests = True
            return before
        return self.hear_binary(line)

    def hear_binary(self, line: str) -> str:
        if self.expected is None:
            if announced := re.fullmatch(r"running (\d+) tests?\n", line):
                self.expected = int(announced[1])
                self.saw_test |= self.expected > 0
        elif line.startswith("test result: "):
            self.end_binary(finished=True)
            return line
        elif len(self.results) < self.expected:
            return self.hear_test(line)
        elif explained := re.match(r"---- (.*) stdout ----$", line):
            self.explained = explained[1]
        elif self.explained in self.results and re.search("No such file or directory|kind: NotFound", line):
            self.results[self.explained] = self.results[self.explained].replace("failed", "error")
        return line

    def hear_cargo(self, message: Any) -> None:
        if message["reason"] == "build-finished":
            self.building = False
            self.complete = message["success"]
        elif message.get("executable"):
            self.sources[message["executable"]] = self.log.place(message["target"]["src_path"])
        elif message["reason"] == "compiler-message":
            sys.stderr.write(message["message"]["rendered"] if self.renders else "")
            source = message["target"]["src_path"]
            if message["message"]["level"] == "error" and self.log.place(source) not in self.log.failures:
                self.unbuilt(Path(source))

    def unbuilt(self, root: Path) -> None:
        """A target without tests is no place: once it was mended, it would seem to have been removed."""
        owns_folder = root.name == "lib.rs" or (root.name == "main.rs" and not root.with_name("lib.rs").exists())
        sources = {*root.parent.rglob("*.rs")} - {root.with_name("main.rs")} if owns_folder else set()
        if any(b"test]" in source.read_bytes() for source in sources | {root}):
            self.log.add(self.log.place(str(root)), "error")

    def hear_test(self, line: str) -> str:
        if test := TEST.search(line):
            self.pending = test[1]
        # With --nocapture, the test's own output comes between its name and its result.
        late = re.search(r"(ok|FAILED)$", line[-8:]) if test or line.strip() in RESULTS else None
        word = (test and test[2]) or (late and late[1])
        if not word or not self.pending:
            return line
        self.results[self.pending] = RESULTS[word]
        self.pending = ""
        return {"ok": ".", "ignored": "i"}.get(word, line) if self.quiet else line

    def end_binary(self, finished: bool = False) -> None:
        if self.expected is not None:
            self.complete &= finished and len(self.results) >= self.expected
        for (test, _), result in sorted((self.id(name), result) for name, result in self.results.items()):
            self.log.add(test, result)
        self.results = {}
        self.expected = None
        self.pending = self.explained = ""

    def id(self, name: str) -> tuple[str, int]:
        """The id, and the line of a documentation test, which puts those of one item in order."""
        if not (doctest := DOCTEST.fullmatch(name)):
            return f"{self.place}::{name}", 0
        root = os.getcwd()
        while root != "/" and not os.path.exists(os.path.join(root, doctest[1])):
            root = os.path.dirname(root)
        return f"{self.log.place(os.path.join(root, doctest[1]))}::{doctest[2] or 'crate'} (doc)", int(doctest[3])
