import re

import pytest
import stories
from project import makes, wait_for
from terminal import Terminal

pytestmark = pytest.mark.needs("tmux")


def watch(p, **env):
    return Terminal(["goalward", "watch"], p.repo, p.env | env)


def test_a_finished_goal_is_readable_without_colour_and_a_task_opens(told):
    with watch(told("finished"), NO_COLOR="1") as terminal:
        terminal.shows("g is done", "✓ A", "≈ AC-2", "<script>", "goalward merge", "q Leave")
        colours = re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", terminal.screen("-e"))
        assert all(len(set(colour)) == 1 for colour in colours)
        terminal.press("Enter")
        terminal.shows("second try", "[bold", "landed as")
        terminal.press("d")
        terminal.shows("A.txt", "+<script>")
        terminal.press("c")
        terminal.shows("✓ A's check")
        assert "hacked" not in terminal.tmux("display", "-p", "#{pane_title}")
        terminal.press("q")
        terminal.shows("q Leave")
        terminal.press("q")
        terminal.shows("[exit 0]")


def test_a_failed_task_is_retried_and_a_refused_action_says_why(p):
    stories.failed(p)
    with watch(p) as terminal:
        terminal.shows("g is stopped", "✗ B")
        terminal.press("r")
        terminal.shows("A has landed")
        terminal.press("Down", "r")
        terminal.shows("· B")
    assert p.states()["B"] == "pending"


def test_a_question_is_answered_and_the_run_goes_on(p):
    stories.waiting(p)
    with watch(p) as terminal:
        terminal.shows("g is waiting", "? A")
        terminal.press("a")
        terminal.shows("Answer A", "[/nothing]")
        terminal.type("--quite [blue]")
        terminal.shows("Your answer to A is recorded")
        terminal.press("g")
        terminal.shows("g is done")
    assert "--quite [blue]" in p.calls(task="A")[-1].prompt


def test_a_run_is_steered_left_alone_paused_and_stopped(p):
    p.plan([], A=makes("A") | {"does": "echo turn $n; sleep 200"})
    run = p.start()
    wait_for(p.calls)
    with watch(p) as terminal:
        terminal.shows("A building", "turn 1")
        terminal.press("s")
        terminal.shows("Steer A")
        terminal.type("Use tabs")
        terminal.shows("turn 2")
        terminal.press("C-c")
        terminal.shows("[exit 0]", "g is running")
    assert run.poll() is None and "Use tabs" in p.calls()[-1].prompt
    with watch(p) as terminal:
        terminal.shows("g is running")
        terminal.press("p")
        terminal.shows("g is paused")
        terminal.press("x")
        terminal.shows("Keep running")
        terminal.press("Enter")
        terminal.shows("g is stopped")
    assert run.wait(60) == 1


def test_a_finding_is_waived_with_a_reason(p):
    p.configure(limits="attempts = 1")
    p.plan([], A=makes("A"))
    p.on("review", """echo '{"findings": [{"severity": "high", "title": "It [/leaks]"}]}'""")
    p.run(review="standard")
    with watch(p) as terminal:
        terminal.shows("g is stopped")
        terminal.press("w")
        terminal.shows("Which finding?", "It [/leaks]")
        terminal.press("Enter")
        terminal.shows("Why can it stay?")
        terminal.type("Admins only")
        terminal.shows("is waived")
    assert "Admins only" in [finding["waiver"] for finding in p.json("review")["findings"]]


def test_five_thousand_tasks_can_be_walked(p):
    p.plan(["ls"], **{f"T{number}": {} for number in range(1, 5001)})
    p.cli("plan", "new", "--from", str(p.plan_file))
    with watch(p) as terminal:
        terminal.shows("5,000 tasks", "Do T1 ")
        terminal.press("End")
        terminal.shows("Do T5000")
        terminal.press("Enter")
        terminal.shows("T5000", "Nothing yet.")


def test_without_a_terminal_it_names_the_alternative(told):
    done = told("finished").cli("watch")
    assert done.returncode == 2 and "goalward log --follow" in done.stderr


def test_an_opened_task_follows_its_transcript_without_reading_it_again(p):
    p.plan(
        [], A=makes("A") | {"does": "echo one-line; until [ -f $dir/go ]; do sleep 0.05; done; echo more; sleep 200"}
    )
    p.start()
    wait_for(p.calls)
    with watch(p) as terminal:
        terminal.shows("A building")
        terminal.press("Enter")
        terminal.shows("│ one-line")
        with next(p.repo.glob(".git/goalward/g/jobs/*build*/stdout")).open("r+") as transcript:
            transcript.write("two")
        p.on("go", "")
        assert "│ one-line" in terminal.shows("│ more")
        terminal.press("s")
        terminal.shows("Steer A")
        terminal.type("Use tabs")
        terminal.shows("Use tabs", "│ one-line")
        terminal.press("q")
        terminal.shows("q Leave")
        terminal.press("q")
        terminal.shows("[exit 0]")
