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
NO_TESTS = {"c", "n", "h", "help", "list", "fuzz", "bench"}
DROPPED = {"failfast", "update", "update-snapshots"}  # the last two rewrite golden files, by convention
# `-run '^$'`, `-run NONE` and `-run xxx` are how people ask only for a build.
ONLY_BUILDS = re.compile(r" --?run[= ]\W*(?i:none|x{3,})?\W*?(?: |$)")
VALUED = re.compile(r"--?(?:C|run|skip|count|timeout|tags|p|parallel|cpu|shuffle|vet|mod|cover\w+|\w+flags|\w+profile)")


def run(arguments: list[str]) -> int | None:
    at = 2 if arguments[0] == "-C" else 0
    flags = {_flag(word) for word in arguments + os.environ.get("GOFLAGS", "").split()}
    if arguments[at : at + 1] != ["test"] or flags & NO_TESTS:
        return None
    log = Log()
    head, rest = arguments[: at + 1], [word for word in arguments[at + 1 :] if _flag(word) not in DROPPED]
    if rest[:1] == ["-C"]:
        head, rest = head + rest[:2], rest[2:]
    wanted = [re.match(r"(?:.*::((?:Test|Example|Fuzz)\w*)(?:/|$))?", test) for test in log.only]
    narrow = sorted({match[1] for match in wanted if match and match[1]})
    if narrow and "run" not in flags and all("::" in test for test in log.only):
        rest.insert(0, f"-run=^({'|'.join(narrow)})$")
    # Go shows the output of passing tests only where it is given no package.
    packages = [word for before, word in zip(["", *rest], rest) if word[:1] != "-" and not VALUED.fullmatch(before)]  # noqa: B905
    local = not packages
    reader = Reader(log, os.path.abspath(head[head.index("-C") + 1] if "-C" in head else "."), flags, local)
    reader.seeks_subtest = bool(re.search(r" --?run[= ][^ |]+/[^ |]+(?: |$)", " ".join(arguments)))
    # Go's cache of results knows nothing of the programs that a test starts, so it may hold another tree's pass.
    uncached = [] if "count" in flags else ["-count=1"]
    with subprocess.Popen(
        ["go", *head, "-json", "-failfast=false", *uncached, *rest], stdout=subprocess.PIPE
    ) as process:
        for line in process.stdout or ():
            reader.read(line.decode(errors="replace"))
    complete = reader.complete and not reader.output and (process.returncode == 0 or bool(log.failures))
    names_tests = "run" in flags or not all(package.endswith("...") or package == "." for package in packages)
    if (
        complete
        and not (reader.saw_test or log.failures)
        and (not names_tests or ONLY_BUILDS.search(" ".join(arguments)))
    ):
        log.discard()  # without tests, a whole module is only built
    else:
        log.close(complete)
    if complete and log.only_excused_failed():
        return 0
    if process.returncode == 1 and not local and "json" not in flags and log.failures:
        print("FAIL")
    return process.returncode


def _flag(word: str) -> str:
    return word.lstrip("-").partition("=")[0] if word.startswith("-") and not word.endswith("=false") else ""


class Reader:
    def __init__(self, log: Log, folder: str, flags: set[str], local: bool) -> None:
        self.log, self.folder, self.flags, self.local = log, folder, flags, local
        self.output: dict[str, list[tuple[str, str]]] = {}  # of each unfinished package: the test, and a line
        self.ended: dict[str, dict[str, str]] = {}
        self.complete, self.saw_test, self.seeks_subtest = True, False, False

    def read(self, line: str) -> None:
        try:
            event: Any = json.loads(line)
            action, package, test = event["Action"], event.get("Package", ""), event.get("Test", "")
        except (ValueError, KeyError, TypeError):
            # Before Go 1.24, a failed build is plain text.
            if failed := re.match(r"FAIL\s+(\S+) \[\w+ failed\]", line):
                self.unbuilt(self.place(failed[1]))
            sys.stdout.write(line)
            return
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
            self.saw_test = True
        elif action in RESULTS:
            self.finish(package, action == "fail")

    def finish(self, package: str, failed: bool) -> None:
        output, tests, place = self.output.pop(package, []), self.ended.pop(package, {}), self.place(package)
        said: dict[str, list[str]] = {}
        for test, line in output:
            said.setdefault(test, []).extend([] if re.match(r"\s*(?:===|---) [A-Z]+", line) else [line])
        if self.seeks_subtest and not failed and not any("/" in test for test in tests):
            tests = dict.fromkeys(tests, "skip")  # they ran only to look for a subtest, which is not there
        parents = {test.rpartition("/")[0] for test, action in tests.items() if action == "fail"}
        for test, action in tests.items():
            text = "".join(said.get(test, ()))
            # A test fails with its subtests. Unless it says why, the failure is theirs, so that it can be excused.
            if test in parents and not text:
                self.log.add(f"{place}::{test}", "passed")
            elif action in RESULTS:
                missing = action == "fail" and "no such file or directory" in text
                self.log.add(f"{place}::{test}", "error" if missing else RESULTS[action])
        if failed and "fail" not in tests.values():
            self.unbuilt(place)
        # The test binary's last word is PASS or FAIL, unless it panicked or exited.
        own = said.get("", [])
        ended = any(
            re.fullmatch(r"PASS\n|FAIL\n|.*\[(?:no test files|\w+ failed)\]\n|\s.*coverage.*\n", line) for line in own
        )
        self.complete &= ended and "run" not in tests.values()
        if not self.flags & {"json", "v"}:
            self.show(output, tests, failed)
        sys.stdout.flush()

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
        root = self.folder
        while root != "/" and not os.path.exists(f"{root}/go.mod"):
            root = os.path.dirname(root)
        if root != "/":
            with open(f"{root}/go.mod", encoding="utf-8", errors="replace") as file:
                module = re.search(r'(?m)^module\s+"?([^\s"]+)', file.read())
            if module and f"{package}/".startswith(f"{module[1]}/"):
                return self.log.place(f"{root}{package[len(module[1]) :]}/.")
        listed = subprocess.run(["go", "list", "-e", "-f", "{{.Dir}}", package], cwd=self.folder, capture_output=True)
        return self.log.place(os.fsdecode(listed.stdout).strip() + "/.") if listed.stdout.strip() else package
