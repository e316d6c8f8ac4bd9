import json

import pytest
from checkouts import move_home
from click.testing import CliRunner

from goalward.cli.plan_check import check
from goalward.errors import UserError
from goalward.importers import read_plan


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    move_home(monkeypatch, tmp_path)

    def save(content):
        path = tmp_path / "my plan.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def run(*args):
    return CliRunner().invoke(check, list(map(str, args)), standalone_mode=False)


def test_json_gives_each_check_as_its_command(saved):
    result = run(saved("# G\n## Tasks\n### A: a\n- check: `make`\n### B: b\n- after: A\n- files: b.py"), "--json")
    report = json.loads(result.stdout)
    assert (result.return_value, report["title"], report["criteria"]) == (0, "G", [])
    shown = [[task[key] for key in ("id", "after", "files", "check", "claimed_done")] for task in report["tasks"]]
    assert shown == [["A", [], [], "make", False], ["B", ["A"], ["b.py"], None, False]]
    assert report["problems"] == [{"severity": "warning", "line": 5, "message": "B has no check of its own"}]


def test_the_checks_of_the_settings_count_as_they_do_in_a_run(p):
    p.commit({"specs/tasks.md": "- [ ] Write it\n"})
    assert "has no check" in p.cli("plan", "check", "specs/tasks.md").stderr
    p.configure('checks = ["make test", "make lint || true", {title = "It reads well"}]')
    report = json.loads(p.cli("plan", "check", "tasks.md", "--json", cwd=p.repo / "specs").stdout)
    assert [criterion["check"] for criterion in report["criteria"]] == ["make test", "make lint || true", None]
    assert [problem["message"] for problem in report["problems"]] == [
        "C-2: the check `make lint || true` cannot fail",
        "T1 has no check of its own",
    ]
    p.cli("plan", "new", "--from", "specs/tasks.md", "-g", "g")
    assert p.json("plan", "check", ".goalward/g.md")["criteria"] == report["criteria"]


@pytest.mark.parametrize(("typed", "covered"), [([], "C-1"), (["--check", "make test"], "AC-1")])
def test_a_task_may_cover_a_criterion_of_the_settings(p, typed, covered):
    p.commit({"plan.md": "# G\n## Tasks\n### A: a\n- covers: c-1\n- check: `make a`\n"})
    assert p.cli("plan", "check", "plan.md").returncode == p.cli("plan", "new", "--from", "plan.md").returncode == 2
    p.configure('checks = ["make test"]')
    assert p.json("plan", "check", "plan.md")["problems"] == []
    assert p.cli("plan", "new", "--from", "plan.md", "-g", "g", *typed).returncode == 0
    assert p.json("plan", "check", ".goalward/g.md")["tasks"][0]["covers"] == [covered]


def test_an_error_exits_2_and_names_the_file_and_line(saved):
    result = run(saved("## Tasks\n### T1: a\n- after: T1"))
    assert result.return_value == 2 and "my plan.txt:3: error: dependency cycle" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "# Design\n\nWe keep rows.\n\n## Acceptance Criteria\n- [ ] Rows are kept",
        "# Features\n- ✅ Quick\n- [x](https://example.com/x)\n\n```\n- [ ] quoted\n```",
        "# Notes\n\n## Tasks\nSomeone should list them.",
        '{"name": "a package"}',
    ],
)
def test_any_other_document_is_kept_whole_for_the_planner(saved, text):
    reading = read_plan(saved(text))
    assert (reading.format, reading.plan.body, reading.plan.tasks, reading.errors) == ("document", text, (), [])


@pytest.mark.parametrize(
    "text",
    [
        "# G\n## Taks\n### T1: a",
        "# G\n### Write it\n- check: `make`",
        "# G\n## Tasks\n### Write it\n- files: a.py\n\n- [ ] a step",
        "# G\n## Criteria\n- It works\n## Tasks\n- Write it",
        "# G\n```\n## Tasks\n### T1: a\n- check: `make`",
    ],
)
def test_a_near_miss_of_our_format_has_errors(saved, text):
    reading = read_plan(saved(text))
    assert reading.format == "goalward" and reading.errors


def test_criteria_alone_are_a_plan_and_the_file_names_one_without_a_title(saved):
    reading = read_plan(saved("## Criteria\n### AC-1: It is clear"))
    assert (reading.format, reading.plan.title, len(reading.plan.criteria), reading.errors) == (
        "goalward",
        "my plan",
        1,
        [],
    )


def test_boxes_inside_our_tasks_are_not_a_checklist(saved):
    assert len(read_plan(saved("## Tasks\n### T1: a\n- [ ] one\n- [ ] two")).plan.tasks) == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"a\0b", "binary"), (b"#\n\xe9", "not UTF-8 text .line 2"), (b" \n", "empty"), (b"a" * 20_000_001, "20 MB")],
    ids=["binary", "latin-1", "empty", "large"],
)
def test_a_file_that_cannot_be_a_plan_is_refused(saved, content, words):
    with pytest.raises(UserError, match=words):
        read_plan(saved(content))


def test_so_is_a_missing_file_or_a_folder(tmp_path):
    for path in tmp_path / "none.md", tmp_path:
        with pytest.raises(UserError, match="Cannot read"):
            read_plan(path)


@pytest.mark.parametrize(
    "text",
    [
        "```markdown\n## Tasks\n### T1: a\n```\n",
        "## Tasks\n\x1b[1m### T1: a\x1b[0m",
        '```json\n{"userStories": [{"title": "a"}]}\n```',
        '// exported\n{"userStories": [{"title": "a"}]}',
        "# list\rtasks:\r  - title: a\r",
    ],
)
def test_a_plan_that_was_pasted_or_annotated_is_still_read(saved, text):
    assert [task.title for task in read_plan(saved(text)).plan.tasks] == ["a"]
