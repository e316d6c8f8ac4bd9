"""What a whole goal costs, from its words to done: agent calls, runs of the suite, set-ups and time.

A second stands for a minute. Agents sleep; the project, its tests and its set-up are real.
"""

import json
import time
from dataclasses import dataclass, field
from functools import cache

from workloads import scratch  # which also lets `project` be imported

from project import PYTEST  # isort: skip

SET_UP = 1
PLAN = 4
BUILD = 6
REVIEW = 3
SUITE = 6
MODULES = 24
JOBS = 4
APPROVAL = json.dumps({"findings": [], "decision": "complete", "reason": "scripted"})
OLD_TEST = """import time

from shop import {module}


def test_old():
    time.sleep({seconds})
    with open({log!r}, "a") as log:
        log.write(".")
    assert {module}.old() == {number}
"""
NEW_FUNCTION = "\n\ndef new(x):\n    return x + {number}\n"
NEW_TEST = "\n\ndef test_new():\n    assert {module}.new(1) == {number} + 1\n"


@dataclass(frozen=True)
class Shape:
    """A goal, with the most that it should cost. Each task extends the module of its number."""

    needs: dict[int, list[int]]
    most_calls: int | None = None
    most_suites: float | None = None
    slips: set[int] = field(default_factory=set)  # tasks whose first attempt breaks their module's old test
    edits_tests: bool = False  # new tests go into the old files


@dataclass(frozen=True)
class Cost:
    calls: int
    suites: float  # the old tests that ran, in runs of the whole suite
    over_floor: float
    later_set_ups: int  # in the next goal


def fan(width):
    """One task, then several that need it, then one that needs them all."""
    middle = range(1, width + 1)
    return {0: [], **{number: [0] for number in middle}, width + 1: list(middle)}


def chain(length):
    return {number: [number - 1] if number else [] for number in range(length)}


SHAPES = {
    "small": Shape({0: []}, 3, 2.2),
    "medium": Shape(fan(4), 10, 3.4),
    "setback": Shape(fan(4), 12, 4, slips={5}),
    "large": Shape(fan(16), 26, 4.5),
    "chain": Shape(chain(5)),
    "apart": Shape({number: [] for number in range(8)}),
    "early-slip": Shape(fan(3), slips={0}),
    "old-files": Shape(chain(4), edits_tests=True),
}


def floor(shape):
    """Set up, plan, keep every builder busy, and end with the suite and a review side by side."""

    @cache
    def level(number):
        return 1 + max(map(level, shape.needs[number]), default=0)

    levels = list(map(level, shape.needs))
    rounds = sum(-(-levels.count(each) // JOBS) for each in set(levels))
    return SET_UP + PLAN + BUILD * (rounds + len(shape.slips)) + max(SUITE, REVIEW)


def module_of(number):
    return f"part{number:02}"


def old_code(result):
    return f"def old():\n    return {result}\n"


def old_test(project, number):
    log = str(project.script / "old-tests")
    return OLD_TEST.format(module=module_of(number), number=number, seconds=SUITE / MODULES, log=log)


def lay_out(project):
    files = {"shop/__init__.py": "", "pytest.ini": "[pytest]\npythonpath = .\n"}
    for number in range(MODULES):
        files[f"shop/{module_of(number)}.py"] = old_code(number)
        files[f"tests/test_{module_of(number)}.py"] = old_test(project, number)
    project.commit(files)
    set_up = f"sleep {SET_UP} && printf . >> '{project.script}/set-ups'"
    project.configure(top=f"setup = {json.dumps(set_up)}\ncheck_jobs = 2")


def writing(files, seconds):
    """A builder's script."""
    return f"sleep {seconds}\n" + "".join(f"cat > {path} <<'END'\n{text}END\n" for path, text in files.items())


def add_task(project, shape, number, pace):
    """Script the task's builder, and return the task as a planner writes it."""
    module = module_of(number)
    code = f"shop/{module}.py"
    tests = f"tests/test_{module}.py" if shape.edits_tests else f"tests/test_more_{module}.py"
    top = old_test(project, number) if shape.edits_tests else f"from shop import {module}\n"
    function = NEW_FUNCTION.format(number=number)
    files = {code: old_code(number) + function, tests: top + NEW_TEST.format(module=module, number=number)}
    project.on(f"build.T{number}", writing(files, BUILD * pace))
    if number in shape.slips:
        project.on(f"build.T{number}.1", writing(files | {code: old_code(-1) + function}, BUILD * pace))
    return {
        "id": f"T{number}",
        "title": f"Extend {module}",
        "body": "Add new().",
        "files": list(files),
        "after": [f"T{other}" for other in shape.needs[number]],
        "check": f"{PYTEST} {tests}::test_new",
    }


def run(project, name, shape, pace=1):
    """Take a goal from words to done. Returns the seconds."""
    draft = project.script / "draft"
    draft.write_text(json.dumps({"tasks": [add_task(project, shape, number, pace) for number in shape.needs]}))
    project.on("plan", f"""sleep {PLAN * pace}; cat '{draft}'; echo '{{"tasks": []}}' > '{draft}'""")
    for role in ("review", "judge"):
        project.on(role, f"sleep {REVIEW * pace}; echo '{APPROVAL}'")
    arguments = ["run", "Extend the shop", "-g", name, "--check", PYTEST, "--agent", "first", "--yes", "-j", str(JOBS)]
    started = time.monotonic()
    assert project.cli(*arguments, timeout=600).returncode == 0
    return time.monotonic() - started


def measure(shape):
    with scratch() as project:
        lay_out(project)
        seconds = run(project, "g", shape)
        calls = sum(len(project.calls(role)) for role in ("plan", "build", "review", "judge"))
        suites = (project.script / "old-tests").stat().st_size / MODULES
        set_ups = project.script / "set-ups"
        before = set_ups.stat().st_size
        run(project, "next", Shape({MODULES - 1: []}), pace=0)
        return Cost(calls, suites, seconds / floor(shape), set_ups.stat().st_size - before)
