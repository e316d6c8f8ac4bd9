"""`go test`: run with -json, and print what it would have printed without."""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
import sys
from typing import Any

from .log import Log

RESULTS = {"pass": "passed", "fail": "failed", "skip": "skipped"}
LONGEST_ARGUMENT = 100_000  # Linux refuses one of 128 kB
NO_TESTS = {"c", "n", "h", "help", "list", "fuzz", "bench"}
DROPPED = {"failfast", "update", "update-snapshots"}  # the last two rewrite golden files, by convention
# `-run '^$'`, `-run NONE` and `-run xxx` are how people ask only for a build.
ONLY_BUILDS = re.compile(r" --?run[= ]\W*(?i:none|x{3,})?\W*?(?: |$)")
# A test binary ends with one of these lines, unless it panicked or exited.
LAST_WORD = re.compile(r"PASS\n|FAIL\n|.*\[(?:no test files|\w+ failed)\]\n|\s.*coverage.*\n")
VALUED = re.compile(r"--?(?:C|run|skip|count|timeout|tags|p|parallel|cpu|shuffle|vet|mod|cover\w+|\w+flags|\w+profile)")


def run(arguments: list[str]) -> int | None:
    """The exit status, or None if the command runs no tests."""
    at = 2 if arguments[0] == "-C" else 0
    flags = {_flag(word) for word in arguments + os.environ.get("GOFLAGS", "").split()}
    if arguments[at : at + 1] != ["test"] or flags & NO_TESTS:
        return None
    if arguments[at + 1 : at + 2] == ["-C"]:  # it has to stay the first flag
        at += 2
    head = arguments[: at + 1]
    rest = [word for word in arguments[at + 1 :] if _flag(word) not in DROPPED]
    log = Log()
    packages = _packages(rest)
    folder = head[head.index("-C") + 1] if "-C" in head else "."
    reader = Reader(log, os.path.abspath(folder), flags, local=not packages)
    reader.seeks_subtest = bool(re.search(r" --?run[= ][^ |]+/[^ |]+(?: |$)", " ".join(arguments)))
    if log.hasty:
        rest = _with_wanted_packages(rest, log, reader.folder)
    with subprocess.Popen(["go", *head, *_added_flags(flags, log), *rest], stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            reader.read(line.decode(errors="replace"))
    return reader.conclude(process.returncode, _may_only_build(arguments, flags, packages))


def _packages(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words)  # noqa: B905
    return [word for before, word in pairs if not word.startswith("-") and not VALUED.fullmatch(before)]


def _with_wanted_packages(words: list[str], log: Log, folder: str) -> list[str]:
    """The arguments, with the packages that hold the wanted tests in place of `./...`, so that no other is built."""
    folder = os.path.realpath(folder)
    wanted = []
    for place in sorted(log.wanted_places):
        package = os.path.normpath(os.path.join(log.workspace, place))
        if f"{package}/".startswith(f"{folder}/") and _module_of(package) == _module_of(folder):
            wanted.append(f"./{os.path.relpath(package, folder)}")
    if not wanted or _packages(words) != ["./..."]:
        return words
    at = words.index("./...")
    return [*words[:at], *wanted, *words[at + 1 :]]


def _module_of(folder: str) -> str:
    """The nearest folder with a go.mod, or "/"."""
    while folder != "/" and not os.path.exists(f"{folder}/go.mod"):
        folder = os.path.dirname(folder)
    return folder


def _added_flags(flags: set[str], log: Log) -> list[str]:
    only = log.only
    added = ["-json", f"-failfast={log.hasty}"]
    # Go's cache of results knows nothing of the programs that a test starts, so it may hold another tree's pass.
    if "count" not in flags:
        added.append("-count=1")
    names = re.findall(r"::((?:Test|Example|Fuzz)\w*)(?:/|$)", "\n".join(only), re.MULTILINE)
    run = f"-run=^({'|'.join(sorted(set(names)))})$"
    if names and "run" not in flags and all("::" in test for test in only) and len(run) < LONGEST_ARGUMENT:
        added.append(run)
    return added


def _may_only_build(arguments: list[str], flags: set[str], packages: list[str]) -> bool:
    """Whether it is right for the command to find no test: it names a whole module, or asks only for a build."""
    if ONLY_BUILDS.search(" ".join(arguments)):
        return True
    return "run" not in flags and all(package.endswith("...") or package == "." for package in packages)


def _flag(word: str) -> str:
    return word.lstrip("-").partition("=")[0] if word.startswith("-") and not word.endswith("=false") else ""


class Reader:
    """Logs the results in Go's JSON. Go shows the output of passing tests only if it is `local`: given no package."""

    def __init__(self, log: Log, folder: str, flags: set[str], local: bool) -> None:
        self.log = log
        self.folder = folder
        self.flags = flags
        self.local = local
        self.output: dict[str, list[tuple[str, str]]] = {}  # of each unfinished package: the test, and a line
        self.ended: dict[str, dict[str, str]] = {}
        self.seconds: dict[str, dict[str, float]] = {}
        self.complete = True
        self.saw_test = False
        self.seeks_subtest = False

    def conclude(self, status: int, may_only_build: bool) -> int:
        """End the log, and return the status to exit with."""
        failures = self.log.failures
        complete = self.complete and not self.output and (status == 0 or bool(failures))
        if complete and may_only_build and not (self.saw_test or failures):
            self.log.discard()
        else:
            self.log.close(complete)
        if complete and self.log.only_excused_failed():
            return 0
        if status == 1 and failures and not self.local and "json" not in self.flags:
            print("FAIL")
        return status

    def read(self, line: str) -> None:
        try:
            event: Any = json.loads(line)
            action = event["Action"]
        except (ValueError, KeyError, TypeError):
            # Before Go 1.24, a failed build is plain text.
            if failed := re.match(r"FAIL\s+(\S+) \[\w+ failed\]", line):
                self.unbuilt(self.place(failed[1]))
            sys.stdout.write(line)
            return
        package = event.get("Package", "")
        test = event.get("Test", "")
        if "json" in self.flags:
            sys.stdout.write(line)
        elif action == "build-output":
            sys.stderr.write(event["Output"])
        elif "v" in self.flags:
            sys.stdout.write(event.get("Output", ""))
        if action == "output":
            self.output.setdefault(package, []).append((test, event["Output"]))
        elif action == "run" or (test and action in RESULTS):
            self.ended.setdefault(package, {})[test] = action
            if "/" not in test and "run" not in self.flags:  # a test's time includes that of its subtests
                self.seconds.setdefault(package, {})[test] = event.get("Elapsed", 0)
            self.saw_test = True
        elif action in RESULTS:
            self.finish(package, action == "fail")

    def finish(self, package: str, failed: bool) -> None:
        output = self.output.pop(package, [])
        tests = self.ended.pop(package, {})
        place = self.place(package)
        said: dict[str, list[str]] = {}
        for test, line in output:
            if not re.match(r"\s*(?:===|---) [A-Z]+", line):
                said.setdefault(test, []).append(line)
        if self.seeks_subtest and not failed and not any("/" in test for test in tests):
            tests = dict.fromkeys(tests, "skip")  # they ran only to look for a subtest, which is not there
        self.log_tests(place, tests, said, self.seconds.pop(package, {}))
        if failed and "fail" not in tests.values():
            self.unbuilt(place)
        if "run" in tests.values() or not any(map(LAST_WORD.fullmatch, said.get("", []))):
            self.complete = False
        if not self.flags & {"json", "v"}:
            self.show(output, tests, failed)
        sys.stdout.flush()

    def log_tests(self, place: str, tests: dict[str, str], said: dict[str, list[str]], took: dict[str, float]) -> None:
        parents = {test.rpartition("/")[0] for test, action in tests.items() if action == "fail"}
        for test, action in tests.items():
            text = "".join(said.get(test, ()))
            # A test fails with its subtests. Unless it says why, the failure is theirs, so that it can be excused.
            if test in parents and not text:
                self.log.add(f"{place}::{test}", "passed")
            elif action == "fail" and "no such file or directory" in text:
                self.log.add(f"{place}::{test}", "error")
            elif action in RESULTS:
                self.log.add(f"{place}::{test}", RESULTS[action], took.get(test, 0))

    def unbuilt(self, place: str) -> None:
        """A package without tests is no place: once it was mended, it would seem to have been removed."""
        if glob.glob(os.path.join(glob.escape(self.log.workspace), glob.escape(place), "*_test.go")):
            self.log.add(place, "error")
        else:
            self.complete = False

    def show(self, output: list[tuple[str, str]], tests: dict[str, str], failed: bool) -> None:
        for test, line in output if failed or self.local else output[-1:]:
            quiet = tests.get(test) in ("pass", "skip") and re.match(r"\s*--- [A-Z]+: |    ", line)
            if not quiet and not line.startswith("=== "):
                sys.stdout.write(line)

    def place(self, package: str) -> str:
        """The package's folder."""
        root = _module_of(self.folder)
        if root != "/":
            with open(f"{root}/go.mod", encoding="utf-8", errors="replace") as file:
                module = re.search(r'(?m)^module\s+"?([^\s"]+)', file.read())
            if module and f"{package}/".startswith(f"{module[1]}/"):
                return self.log.place(f"{root}{package[len(module[1]) :]}/.")
        listed = subprocess.run(["go", "list", "-e", "-f", "{{.Dir}}", package], cwd=self.folder, capture_output=True)
        return self.log.place(os.fsdecode(listed.stdout).strip() + "/.") if listed.stdout.strip() else package
