"""Print the table in docs/benchmarks.md. Name rows to run only those: python benchmarks/run.py ideal reads"""

import statistics
import sys
import time

import commands
import economy
import psutil
import rival
from workloads import WORKLOADS, Workload, ideal, independent, makes, measure, prepare, scratch

SUITE = """import time


def test_slow():
    with open({log!r}, "a") as log:
        log.write("run\\n")
    started = time.process_time()
    while time.process_time() - started < 10:
        pass
"""


def row(what, measured, goal, met):
    print(f"| {what} | {measured} | {goal} | {'' if met is None else 'yes' if met else 'no'} |", flush=True)


def median(name, runs=5):
    return statistics.median(measure(WORKLOADS[name]) for _ in range(runs))


def against_the_ideal():
    for name in ("skew", "chains", "slow-check", "reviewed", "random-40", "random-200"):
        seconds, floor = measure(WORKLOADS[name]), ideal(WORKLOADS[name])
        ratio = seconds / floor
        row(f"`{name}`", f"{seconds:.2f} s, {ratio:.3f}x the ideal {floor:.1f} s", "1.10x", ratio <= 1.1)


def against_the_rival():
    if not rival.installed():
        return print("| ralphy | not measured: `ralphy` is not on PATH | | |")
    for name, goal, runs in (("skew", 0.5, 1), ("chains", 0.5, 1), ("overhead", 1.5, 5)):
        pairs = [(rival.ours(WORKLOADS[name]), rival.theirs(WORKLOADS[name])) for _ in range(runs)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        row(
            f"`{name}` beside ralphy",
            f"{ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f}",
            f"{goal:.2f}",
            ours <= goal * theirs,
        )
    return None


def growth():
    base = median("overhead")
    row("`overhead`", f"{base:.2f} s, {25 * base:.0f} ms a task", "", None)
    for name, goal in (("overhead-10x", 11), ("big-repo", 8)):
        seconds = median(name, 3)
        row(f"`{name}`", f"{seconds:.2f} s, {seconds / base:.1f}x `overhead`", f"{goal}x", seconds <= goal * base)


def reads():
    times = commands.measure(1000, commands.READS[:4])
    bare = times.pop("python -c pass")
    for command, seconds in times.items():
        measured = f"{1000 * seconds:.0f} ms, {seconds / bare:.1f}x `python -c pass`"
        goal = 8 if command.startswith("hook") else 20
        row(f"`{command}` after 1,000 tasks", measured, f"{goal}x", seconds <= goal * bare)


def suite_runs():
    for kind, bad in (("CPU-bound", ""), ("`exclusive`", ""), ("CPU-bound", "T17")):
        with scratch() as project:
            log = project.script / "suite-runs"
            project.configure(limits="attempts = 1")
            project.commit({"tests/test_slow.py": SUITE.format(log=str(log))})
            tasks = {}
            for name in (f"T{number}" for number in range(40)):
                test = f"printf 'def test_it():\\n    assert {name != bad}\\n' > tests/test_{name}.py"
                tasks[name] = makes(name) | {"does": f"echo > {name}.txt; {test}"}
            project.plan([f"{sys.executable} -m pytest -q -p no:cacheprovider"], **tasks)
            if "exclusive" in kind:
                project.plan_file.write_text(project.plan_file.read_text().replace("`\n", "`\n- exclusive: yes\n", 1))
            project.cli(*project.run_args(), timeout=900)
            runs, refused = len(log.read_text().split()), sorted(set(tasks) - set(project.landed()))
        if bad:
            row("the same with one bad candidate", f"{runs} runs; refused: {', '.join(refused)}", bad, refused == [bad])
        else:
            row(f"40 tasks that add tests; a 10 s suite, {kind}", f"{runs} runs of it", "6", runs <= 6 and not refused)


def whole_goals():
    for name, shape in economy.SHAPES.items():
        cost = economy.measure(shape)
        measured = f"{cost.calls} calls, {cost.suites:.1f} suites, {cost.over_floor:.2f}x the floor"
        measured += f", then {cost.later_set_ups} set-ups"
        if not shape.most_calls:
            row(f"`{name}`", measured, "", None)
            continue
        is_cheap = cost.calls <= shape.most_calls and cost.suites <= shape.most_suites and not cost.later_set_ups
        goal = f"{shape.most_calls}, {shape.most_suites}, 1.15x, 0"
        row(f"`{name}`", measured, goal, is_cheap and cost.over_floor <= 1.15)


def idle():
    with scratch() as project:
        process = psutil.Process(project.start(*prepare(project, Workload(independent([60] * 8), jobs=8))).pid)
        time.sleep(3)
        assert len(project.calls()) == 8
        share = process.cpu_percent(interval=20)
    row("eight silent agents", f"{share:.2f}% of a core", "1%", share < 1)


ROWS = {
    "ideal": against_the_ideal,
    "rival": against_the_rival,
    "growth": growth,
    "reads": reads,
    "suite": suite_runs,
    "economy": whole_goals,
    "idle": idle,
}

if __name__ == "__main__":
    print("| what | measured | goal, at most | met |\n|---|---|---|---|")
    for chosen in sys.argv[1:] or ROWS:
        ROWS[chosen]()
