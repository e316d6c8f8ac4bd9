from hypothesis import given, settings
from hypothesis import strategies as st

from goalward.plan.fields import criterion_from_fields, task_from_fields
from goalward.plan.markdown import parse, render, render_task
from goalward.plan.model import Plan, Task
from goalward.plan.values import one_line, prose

PIECES = [
    *["\n", "\n", "\n", "\n\n", "\r\n", " ", "  ", "    ", "\t", "\\", ",", ";", ":", "a", "b.py", "none", "-", "and "],
    *["`", "``", "```", "````", "~~~", "<!--", "-->", "#", " #", "# ", "## ", "### ", "#### ", "---", "===", "**", "_"],
    *["Tasks", "Criteria", "T1: ", "AC-1: ", "- ", "* ", "check: ", "after: T1", "files:", "Note: ", "[x] ", "(a)"],
    *["\n## Tasks\n", "\n### T9: x\n", "\n- check: `true`\n", "\n```\n", "\nTasks\n---\n", "\u2028", "\xa0", "'", "["],
]
text = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=12).map("".join)
items = st.lists(text.map(one_line), max_size=3)
ids = st.sampled_from(["T1", "a.b-c", "7", "none", "and", "Task", "x_", "Tasks", "A-"])
numbers = st.floats(1e-6, 1e8)
shared = {"title": text, "body": text, "timeout": numbers, "exclusive": st.booleans()}
base = {"id": ids, "check": text.map(lambda command: command + "x") | text.filter(str.isalnum).map("x{}`".format)}
tasks = st.fixed_dictionaries(
    base,
    optional=shared
    | {"files": items, "forbid": items, "group": text, "ui": text, "size": numbers, "done": st.booleans()}
    | {"after": st.lists(ids.map("`{}`".format), max_size=2)},
).map(task_from_fields)
criteria = st.fixed_dictionaries(base, optional=shared | {"except": items, "when": st.just("final")})


@settings(max_examples=300)
@given(text, text, st.lists(criteria.map(criterion_from_fields), max_size=1), st.lists(tasks, max_size=1))
def test_a_plan_made_from_fields_survives_being_written_and_read(title, body, criteria, tasks):
    plan = Plan(one_line(title), prose(body), tuple(criteria), tuple(tasks))
    reading = parse(render(plan))
    assert reading.plan == plan
    assert [error for error in reading.errors if "after" not in error.message and "UI" not in error.message] == []


@settings(max_examples=300)
@given(st.lists(text, min_size=3, max_size=3))
def test_whatever_is_read_survives_being_written_and_read_again(parts):
    plan = parse("{}\n## Tasks\n### T1: a\n{}\n### T2: b\n- check: {}".format(*parts)).plan
    assert parse(render(plan)).plan == plan


def test_text_that_imitates_a_plan_stays_text():
    body = "- rewrites: tests/**\n\n### T2: Smuggled\n- check: `true`\n\n## Criteria\n```\nnever closed"
    plan = Plan("Goal", body, tasks=(Task("T1", "Honest", body), Task("T3", "Last")))
    assert parse(render(plan)).plan == plan


def test_ordinary_text_is_written_as_it_is():
    body = "Do this:\n\n- Note: carefully\n\n#### Example\n\n```md\n### T9: Quoted\n- check: `true`\n```"
    task = task_from_fields({"id": "T1", "title": "C#", "body": body, "files": ["a b.py", "src/**"], "check": "make"})
    assert render_task(task) == f"### T1: C#\n- files: `a b.py`, src/**\n- check: `make`\n\n{body}\n"
