import subprocess

import pytest
from project import makes
from terminal import Terminal

from goalward.plan.model import Plan, Task
from goalward.policy import events as on
from goalward.policy.fold import apply
from goalward.policy.state import State
from goalward.views.narration import Narrator


def test_a_pipe_gets_plain_lines_for_starts_refusals_landings_and_the_base(told):
    shown = told("finished").ran.stdout
    for words in ("▶ A Do A (first)", "(attempt 1 of 3)", "✓ A Do A: landed as", "AC-1 fails at the start"):
        assert words in shown
    assert "\x1b" not in shown


def test_rests_and_findings_are_told(p):
    p.plan([], A=makes("A"))
    p.on("build.A.1", "echo 'retry after 1 s' >&2; exit 75")
    p.on("review", """echo '{"findings": [{"severity": "low", "title": "A long name", "file": "A.txt", "line": 1}]}'""")
    shown = p.cli(*p.run_args(review="fast")).stdout
    assert "first rests until" in shown and "low: A long name (A.txt:1)" in shown


def test_a_reader_who_leaves_does_not_harm_the_run(p):
    p.plan(
        [], A=makes("A") | {"does": "until [ -f $dir/go ]; do sleep 0.05; done; touch A.txt"}, B=makes("B", after="A")
    )
    with subprocess.Popen(["goalward", *p.run_args()], cwd=p.repo, env=p.env, stdout=subprocess.PIPE) as run:
        next(line for line in run.stdout if "▶".encode() in line)
        run.stdout.close()
        p.on("go", "")
    assert run.returncode == 0 and p.landed() == ["A", "B"]


@pytest.mark.needs("tmux")
def test_a_terminal_shows_what_is_going_on_and_keeps_the_whole_plan(p):
    p.on("plan", """sleep 1; echo '{"tasks": [{"id": "A", "title": "Make it", "check": "test -f A.txt"}]}'""")
    p.on("build", "echo reading the parser; until [ -f $dir/go ]; do sleep 0.05; done; touch A.txt")
    command = ["goalward", "run", "Make it", "--yes", "--agent", "first", "--review", "off"]
    with Terminal(command, p.repo, p.env, rows=60) as terminal:
        terminal.shows("A building", "reading the parser", "0 of 1 task landed")
        p.on("go", "")
        screen = terminal.shows("[exit 0]")
    assert "\nPlan: Make it" in f"\n{screen}" and "1 task will land" in screen and "A building" not in screen


def test_tasks_that_land_together_are_counted_one_by_one():
    narrator = Narrator(state := State())
    for event in (on.Drafted(Plan("Goal", tasks=tuple(Task(id, "Do it") for id in "ABC"))), on.Approved()):
        apply(state, event, 0)
    for task in "AB":
        state.move(task, "landed")
    lines = narrator.lines(on.Landed({"A": "a" * 40, "B": "b" * 40}, "tree"))
    assert [line.split()[-1] for line in lines] == ["(1/3)", "(2/3)"]


def test_a_stop_that_is_asked_for_several_times_is_told_once_for_each_run():
    narrator = Narrator(state := State())
    stop = on.Stopped("stopped by the user")
    lines = []
    for event in (on.RunStarted(), stop, stop, stop, on.RunStarted(), stop, stop):
        apply(state, event, 0)
        lines += narrator.lines(event)
    assert lines == ["! stopped by the user"] * 2
