import pytest
from project import makes

from goalward.git.repo import Repo
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy.records import Choice, Finding, Flags, Outcome, Question, Result, Rules
from goalward.policy.reviews.lenses import BY_MODE
from goalward.store.goals import Goal
from goalward.store.settings import AgentSettings, Settings
from goalward.views.approval import plan_for_approval

SETTINGS = Settings()


def approval(p, plan, *events, settings=SETTINGS):
    repo = Repo.find(p.repo)
    goal = Goal(repo, "g")
    goal.record(on.Opened("g", Plan(plan.title), *repo.resolve("HEAD")), *events, on.Drafted(plan))
    return plan_for_approval(goal, settings)


def task(id, command="test -f x", **fields):
    return Task(id, f"Do {id}", check=Check(command), **fields)


def test_every_command_and_permission_is_shown_with_the_order_and_the_agents(p):
    criteria = (
        Criterion("AC-1", "Suite", check=Check("sh suite.sh", "errors = 0", excepted=("tests/old.py::test_a",))),
        Criterion("AC-2", "Held out", check=Check("sh /private/held-out.sh", hidden=True)),
        Criterion("AC-3", "Reads well"),
    )
    tasks = (
        task("T1", "set -e\nsh first.sh\nsh second.sh", rewrites=("tests/**",), forbid=("db/**",)),
        task("T2", after=("T1",), ui="only a style sheet changes"),
        task("T3"),
    )
    (p.repo / ".git/hooks/pre-commit").touch(0o755)
    rules = Rules(roles={"build": (Choice("claude", "opus"), Choice("mine"))})
    settings = Settings(setup="make deps", copy=(".env",), agents={"mine": AgentSettings(("my-agent", "--go"))})
    shown = approval(
        p, Plan("Goal", "", criteria, tasks), on.Configured(Flags(no_sandbox=True), rules), settings=settings
    )
    for words in (
        *("$ sh suite.sh", "expect: errors = 0", "except: tests/old.py::test_a", "$ sh /private/held-out.sh"),
        *("hidden from agents", "judged by an agent", "> sh second.sh", "rewrites protected files: tests/**"),
        *("forbid: db/**", "no browser check: only a style sheet changes", "Longest chain: T1 → T2", "$ make deps"),
        *(".env", "claude opus, then mine", "$ my-agent --go", "no sandbox", ".git/hooks/pre-commit"),
    ):
        assert words in shown


def test_a_command_cannot_hide_part_of_itself_from_the_terminal(p):
    shown = approval(p, Plan("Goal", tasks=(task("T1", "ls \x1b]0; touch hidden \x07 \r\u202e ok"),)))
    assert r"$ ls \x1b]0; touch hidden \x07 \r\u202e ok" in shown


def test_detected_set_up_comes_from_the_commit_and_uncommitted_changes_are_named(p):
    p.commit({"package.json": '{"dependencies": {"left-pad": "1"}}', "package-lock.json": "{}"})
    p.write({"requirements.txt": "requests\n"})
    shown = approval(p, Plan("Goal", tasks=(task("T1"),)))
    assert "$ npm " in shown and "pip" not in shown
    assert "will not see your uncommitted changes: requirements.txt" in shown


def test_weak_checks_and_what_the_base_showed_are_warnings(p):
    p.commit({"notes.md": "run sh /private/held-out.sh\n"})
    results = {
        "green": Result(Outcome(True)),
        "red": Result(Outcome(False, 1), ("tests/a.py::test_old",), 5),
        "absent": Result(Outcome(False, 127, "it exited with status 127", could_not_run=True)),
    }
    criteria = [Criterion(f"AC-{name}", name, check=Check(name)) for name in results]
    criteria.append(Criterion("AC-hidden", "Held out", check=Check("sh /private/held-out.sh", hidden=True)))
    plan = Plan("Goal", "", tuple(criteria), (task("T1", "ls || true"), task("T2", "X=1 no-such-program --version")))
    warnings = approval(p, plan, on.Proved("base", "", results)).partition("\nWarnings\n")[2]
    for words in (
        *("AC-green passes already", "tests/a.py::test_old", "AC-absent: its check cannot run", "cannot fail"),
        *("no-such-program: command not found", "in a tracked file: notes.md"),
    ):
        assert words in warnings


def test_nothing_is_warned_of_that_needs_no_action(p):
    suite = Criterion("AC-1", "Suite", check=Check("sh suite.sh"))
    unrun_suite = Criterion("AC-2", "Other suite", check=Check("python -m pytest"))
    covered, stray = (Criterion(name, name, check=Check(f"test -f {name}")) for name in ("AC-3", "AC-4"))
    tasks = (task("T1", covers=("AC-3",)), Task("T2", "Ask legal", mode="direct"), Task("T3", "Write it"))
    plan = Plan("Goal", "", (suite, unrun_suite, covered, stray), tasks)
    start = on.Proved("base", "", {"sh suite.sh": Result(Outcome(True), tests=5)})
    warnings = approval(p, plan, start).partition("\nWarnings\n")[2]
    assert "no task covers AC-4" in warnings and "no check of their own: T3\n" in warnings
    assert "AC-1" not in warnings and "covers AC-2" not in warnings


def test_assumptions_and_open_findings_of_the_plan_review_are_shown(p):
    plan = Plan("Goal", tasks=(task("T1"),))
    proposed = on.Proposed(plan, questions=(Question("Q1", "Which separator?", "Commas"),))
    shown = approval(p, plan, proposed, on.Critiqued((Finding("medium", "Nothing covers quoting"),)))
    assert "Which separator? Assumed: Commas" in shown and "medium: Nothing covers quoting" in shown


@pytest.mark.parametrize(
    ("review", "tasks", "words"),
    [
        ("standard", 1, "Expect 2 calls if no attempt is refused: 1 build, 1 review\n"),
        ("standard", 6, "Expect 7 to 12 calls if no attempt is refused: 6 builds, 1 to 6 reviews\n"),
        ("thorough", 6, "Expect 17 calls if no attempt is refused: 6 builds, 11 reviews\n"),
        ("off", 6, "Expect 6 calls if no attempt is refused: 6 builds\n"),
    ],
)
def test_the_expected_calls_are_shown(p, review, tasks, words):
    plan = Plan("Goal", tasks=tuple(task(f"T{number}") for number in range(tasks)))
    assert words in approval(p, plan, on.Configured(Flags(), Rules(review=review, lenses=BY_MODE[review])))


def test_an_edited_plan_says_what_changed(p):
    approved = Plan("Goal", tasks=(task("T1"), task("T2")))
    shown = approval(p, Plan("Goal", tasks=(task("T1", "ls y"), task("T3"))), on.Drafted(approved), on.Approved())
    assert "added: T3\n  changed: T1\n  removed: T2" in shown


def test_thousands_of_tasks_take_few_lines_and_hide_no_command(p):
    tasks = [task(f"T{n}", after=(f"T{n - 1}",) if n else ()) for n in range(3000)]
    tasks[2500] = task("T2500", "sh unusual.sh", rewrites=("conftest.py",))
    shown = approval(p, Plan("Goal", tasks=tuple(tasks)))
    assert shown.count("\n") < 150
    assert "T2500  $ sh unusual.sh" in shown and "T2500  rewrites protected files: conftest.py" in shown


def test_a_heading_with_nothing_left_below_it_is_not_shown(p):
    question = Question("Q1", "Which separator?", "Commas")
    body = f"## Scope\n### Out\nNo Excel.\n## Notes\n### Later\n## Risks\nNone.\n\n## Assumptions\n\n{question.line}"
    plan = Plan("Goal", body, tasks=(task("T1"),))
    shown = approval(p, plan, on.Proposed(plan, questions=(question,)))
    prose = [line[4:] for line in shown.splitlines() if line.startswith("  │ ")]
    assert prose == ["## Scope", "### Out", "No Excel.", "## Risks", "None."]


def test_a_check_from_the_settings_or_a_flag_is_shown_once(p):
    long = "sh " + " ".join(f"part{number}" for number in range(60))
    p.configure(f'checks = ["sh suite.sh", "{long}"]')
    p.plan([], A=makes("A"))
    shown = p.cli("plan", "new", "--from", str(p.plan_file), "--check", "sh flag.sh").stdout
    assert [shown.count(words) for words in ("sh suite.sh", "sh part0", long, "sh flag.sh")] == [1, 1, 1, 1]


def test_a_command_cannot_hide_in_the_shape_of_a_secret(p):
    edge = "-----{} RSA PRIVATE KEY-----"
    key = f": {edge.format('BEGIN')}\nsh first.sh\n: {edge.format('END')}"
    shown = approval(p, Plan("Goal", tasks=(task("T1", key), task("T2", "ls https://me:a1B2`./second`c3D4@host/"))))
    assert "sh first.sh" in shown and "`./second`" in shown


def test_a_program_in_an_environment_that_is_not_active_is_not_called_missing(p):
    p.write({".venv/bin/our-linter": ""})
    (p.repo / ".venv/bin/our-linter").chmod(0o755)
    assert "not found" not in approval(p, Plan("Goal", tasks=(task("T1", "our-linter src"),)))


@pytest.mark.parametrize("typed", ["'{}'", '"{}"', "{}", "Zq7\\$kLm\\;x9\\&Tr"])
def test_a_secret_with_shell_syntax_in_it_is_masked_whole(p, monkeypatch, typed):
    monkeypatch.setenv("DB_PASSWORD", secret := "Zq7$kLm;x9&Tr")
    shown = approval(p, Plan("Goal", tasks=(task("T1", f"ls {typed.format(secret)} && sh next.sh"),)))
    assert "[masked]" in shown and "kLm" not in shown and "&& sh next.sh" in shown


def test_an_unknown_password_in_a_url_is_masked_up_to_what_could_be_a_command(p):
    shown = approval(p, Plan("Goal", tasks=(task("T1", "ls https://me:a1B2c3D4;reboot;x@host/"),)))
    assert "https://me:[masked];reboot;x@host/" in shown
