"""Telling a script or a module that judges the product from the product itself: by name, content and use."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct

from goalward.evidence.commands import Call, calls, executed
from goalward.evidence.protection.names import FOR_TESTS, MEASURES, NAMED_JUDGE, PARTLY_NAMED, TOOLS, kind_of
from goalward.evidence.subjects import inspects
from goalward.plan.paths import matches

# A change to a file that is only "likely" to judge goes to a reviewer, and is not refused outright.
Certainty = Literal["sure", "likely", ""]

MAYBE_PRODUCT = re.compile(r"(?i)[_-]check(?:\.\w+)?$")  # spell_check.py
RUNNER = re.compile(
    r"(?:python[\d.]* -m )?(?:pytest|unittest|doctest|tox|nox|jest|vitest|mocha|ava|tape?|bats|rspec|ctest"
    r"|(?:go|cargo) test|node(?: \S+)* --test)(?: |$)"
)
VERDICTS = re.compile(r"cmp|diff|test|\[\[?|[ef]?grep")
ASSERTS = re.compile(r"(?m)^assert\b|exit\((?:0 if|1 if|.* \? [01] : [01])|^(?:import|from) (?:unittest|pytest)\b")
ASSERTS_INSIDE = re.compile(r"(?m)^\s*assert\b|\bexpect\(|AssertionError|['\"](?:node:)?assert[/'\"]")
COMPARES = re.compile(r"(?m)^\s*assert .*\(.*==|\bassert\.\w*[eE]qual\(")
CAN_FAIL = re.compile(r"exit[( ]1|exitCode = 1|SystemExit|\bthrow\b")
HELPER = re.compile(r"(?i)(?:^|[/_.-])(?:helpers?|support|harness|assert\w*|matchers?|qa|checks?|testing)(?:$|[/_.-])")
FRAMEWORK = re.compile(
    r"""(?m)^(?:import|from) (?:pytest|unittest)\b(?!\.mock| import mock)|^(?:import )?\s*"testing"$"""
    r"""|(?:from |require\()['"](?:node:test|vitest|@jest/globals|chai|tape)['"]"""
)


class Script(Struct, frozen=True):
    path: str
    text: str | None  # before the change; None if it is new
    is_shell: bool
    files: Sequence[str]  # the task's

    @property
    def listed(self) -> bool:
        return matches(self.path, self.files)


def is_whole_task(path: str, files: Sequence[str], is_new: bool) -> bool:
    """Whether a script is the product because its task lists nothing else that it could be checking."""
    named = NAMED_JUDGE.fullmatch(path) or (PARTLY_NAMED.search(path) and not (is_new or MAYBE_PRODUCT.search(path)))
    return not named and [name for name in files if not (kind_of(name) or name.endswith(".md"))] == [path]


def is_runner(call: Call) -> bool:
    return RUNNER.match(" ".join([call.program, *call.words[1:12]])) is not None


def is_subject(call: Call, made: Sequence[Call]) -> bool:
    """Whether another of the calls judges its output, or it is only asked to start."""
    is_logged = not call.captured and all(each.program in ("tee", "tail", "cat") for each in _after(call, made))
    is_read = (call.piped and not is_logged) or (bool(call.outputs) and _judged_later(call, made))
    return is_read or bool({"--help", "-h", "--version"} & set(call.words))


def _judged_later(call: Call, made: Sequence[Call]) -> bool:
    return any(VERDICTS.fullmatch(each.program) or executed(each)[0] for each in _after(call, made))


def _after(call: Call, made: Sequence[Call]) -> Sequence[Call]:
    return made[made.index(call) + 1 :]


def judges(script: Script, call: Call, made: Sequence[Call], runs_checks: bool) -> Certainty:
    """Whether the script that `call` runs, among the calls `made`, gives a verdict."""
    path, listed, arguments = script.path, script.listed, executed(call)[1]
    if is_subject(call, made):
        if NAMED_JUDGE.fullmatch(path) and not (listed and arguments):
            return "sure"
        return "likely" if script.files and not listed and _tests_a_program(script) else ""  # and prints PASS
    if NAMED_JUDGE.fullmatch(path):
        return "sure"
    if (listed and arguments) or is_whole_task(path, script.files, script.text is None):
        return ""
    if not arguments and _ends_in_verdict(script):
        return "sure"
    if PARTLY_NAMED.search(path):
        return "likely" if listed and script.text is not None and MAYBE_PRODUCT.search(path) else "sure"
    if runs_checks:  # as a release script may, too
        return "likely" if listed or _judged_later(call, made) else "sure"
    if script.text is None or listed:
        return ""
    is_tool = TOOLS.search(path) and (script.files or _can_refuse(script))
    if MEASURES.search(path) or (is_tool and not _judged_later(call, made)):
        return "sure"
    if _tests_a_program(script):
        return "" if _feeds_a_later_call(script, call, made) else "sure"
    signs = (ASSERTS_INSIDE, CAN_FAIL) if script.files else (COMPARES,)
    return "likely" if not (script.is_shell or arguments) and any(sign.search(script.text) for sign in signs) else ""


def _can_refuse(script: Script) -> bool:
    text = script.text or ""
    compares = script.is_shell and any(VERDICTS.fullmatch(call.program) for call in calls(text))
    return bool(compares or ASSERTS_INSIDE.search(text) or CAN_FAIL.search(text))


def _ends_in_verdict(script: Script) -> bool:
    text = script.text or ""
    if not script.is_shell:
        return ASSERTS.search(text) is not None
    # One that the task is to change may well end in `if [ ... ]; then echo`.
    messages = () if script.listed and not re.search("set -e|exit 1", text) else ("echo", "printf", "exit")
    last = [call for call in calls(text) if call.program not in (*messages, "for") or call.outputs][-1:]
    return any(VERDICTS.fullmatch(call.program) or is_runner(call) or "test" in call.words for call in last)


def _tests_a_program(script: Script) -> bool:
    """Whether a shell script runs one of the project's programs and looks at what that prints."""
    made = calls(script.text or "") if script.is_shell else ()
    runs = (call for call in made if not inspects(call) and (call.piped or call.outputs) and executed(call)[0])
    return any(_judged_later(call, made) for call in islice(runs, 1))


def _feeds_a_later_call(script: Script, call: Call, made: Sequence[Call]) -> bool:
    written = {word for each in calls(script.text or "") for word in each.outputs}
    return any(not written.isdisjoint(each.words) for each in _after(call, made))


def sourced_judges(script: Script) -> Certainty:
    """What a check script sources is part of it, unless that is a library which it tests."""
    text, path = script.text or "", script.path
    is_library = re.search(r"(?m)^(?:function )?[\w:-]+ ?\(\)", text) and not PARTLY_NAMED.search(path)
    helps = HELPER.search(path) or FOR_TESTS.search(path) or re.search(r"(?im)^\w*(?:assert|expect|fail)\w* ?\(", text)
    return "" if is_library and not helps else "sure"


def supports_tests(path: str, text: str) -> bool:
    """Whether a module outside the test folders looks like a test, or like a helper of tests."""
    if FRAMEWORK.search(text) or FOR_TESTS.search(path):
        return True
    return bool(ASSERTS_INSIDE.search(text) and (HELPER.search(path) or re.search(r"(?m)^def test_", text)))
