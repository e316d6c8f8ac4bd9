import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.importers import formats, read_plan, stated
from goalward.plan.graph import Graph
from goalward.plan.markdown import parse, render


def read(text, **beside):
    return formats.read(text, lambda name: beside.get(name.removesuffix(".md"), ""))


def imported(text, format, **beside):
    """The plan and its tasks by id. Every import must be valid, and must survive being saved as our own Markdown."""
    reading = read(text, **beside)
    assert (reading.format, reading.errors) == (format, [])
    assert parse(render(reading.plan)).plan == reading.plan
    return reading.plan, {task.id: task for task in reading.plan.tasks}


def order(tasks):
    return {id: " ".join(task.after) for id, task in tasks.items()}


def done(tasks):
    return [id for id, task in tasks.items() if task.claimed_done]


SPEC_KIT = """\
# Tasks: Billing
## Phase 1: Setup
- ✅ T001 Create src/app.py per docs/spec.md
- [X] T002 [P] Add `src/a.py`
- [ ] **T003** [P] [US1] Add app/(shop)/[id]/page.tsx (new)
- [ ] T004 [P] Extend src/a.py

**Checkpoint**: ready
## Phase 2: Story
- [ ] T005 [P] Run `pytest -q` and make sure it fails
- [ ] T006 Verify that `pytest -q` passes
- [ ] T007 Manual test on a phone
```
- [ ] T099 An example
```
## Dependencies
- T002 blocks T006
- [P] tasks touch different files
"""


def test_spec_kit_gives_order_parallel_markers_and_milestones_and_nothing_is_guessed_from_sentences():
    plan, tasks = imported(SPEC_KIT, "spec-kit")
    assert list(order(tasks).values()) == ["", "T001", "T001", "T001", "T002 T003 T004", "T005", "T006"]
    assert done(tasks) == ["T001", "T002"]
    assert not any(task.files or task.check for task in plan.tasks)
    assert [task.id for task in plan.tasks if task.milestone] == ["T004"]
    assert [task.id for task in plan.tasks if task.mode == "direct"] == ["T007"]
    assert "T002 blocks T006" in plan.body


KIRO = """\
- [x] 1. Storage
  - Create store.py
- [ ]* 1.1 Test it
- [-] 2. Search
  - [x] 2.1 Index
    - [ ] a step
  - [ ] **2.10** Query
- [ ] 3. Checkpoint - Ensure all tests pass

## Validation Checklist
- [ ] Search is quick
"""


def test_a_numbered_parent_with_nothing_of_its_own_is_a_heading():
    plan, tasks = imported(KIRO, "numbered")
    assert order(tasks) == {"1": "", "1.1": "1", "2.1": "1.1", "2.10": "2.1", "3": "2.10"}
    assert done(tasks) == ["1", "2.1"]
    assert tasks["2.1"].body == "- [ ] a step\n\nPart of: Search"
    assert tasks["3"].milestone and [criterion.title for criterion in plan.criteria] == ["Search is quick"]


def test_kiros_waves_replace_the_order_of_the_file():
    waves = {"waves": [{"tasks": ["1", "2.1"]}, {"tasks": ["1.1", "2.10"]}, {"tasks": ["3"]}]}
    _, tasks = imported(f"{KIRO}\n```json\n{json.dumps(waves)}\n```", "numbered")
    assert order(tasks) == {"1": "", "1.1": "1 2.1", "2.1": "", "2.10": "1 2.1", "3": "1.1 2.10"}


CHECKLIST = """\
## Parallel Group 1: Schema Validation
- [x] One
  - [ ] a step
* [ ] Two
## Sequential
1. [ ] Three
## Acceptance Criteria
- [ ] `npm test` passes
- [ ] `npm test` passes and the README explains the flag
"""


def test_a_checklist_has_criteria_and_a_command_stands_only_for_one_that_asks_nothing_more():
    plan, tasks = imported(CHECKLIST, "checklist")
    assert (order(tasks), done(tasks)) == ({"T1": "", "T2": "", "T3": "T1 T2"}, ["T1"])
    assert [criterion.check and criterion.check.command for criterion in plan.criteria] == ["npm test", None]


HEADINGS = """\
## Validation Commands
- `make lint`

### Task 1: Parser
**Files:**
- Create: `src/p.py`
- Modify: `src/q.py:10-20`

- [x] Write the test

Run: `pytest tests/test_p.py`
Expected: FAIL with "no module"

```markdown
### Task 7: Quoted
```sh
ls
```
```
Run: `pytest tests/test_p.py`
Expected: PASS, 0 failed

Run: `git commit -m test`

### Task 2: Red
- [x] Write a test
- [ ] See it fail

Run: `pytest tests/test_r.py`
Expected: FAIL
"""


def test_a_task_heading_takes_only_the_commands_that_end_up_passing():
    plan, tasks = imported(HEADINGS, "task-headings")
    assert (order(tasks), done(tasks)) == ({"T1": "", "T2": "T1"}, ["T1"])
    assert (tasks["T1"].check.command, tasks["T2"].check) == ("pytest tests/test_p.py", None)
    assert (tasks["T1"].files, plan.criteria[0].check.command) == (("src/p.py", "src/q.py"), "make lint")


LEDGER = """\
| Task | Status | Description | Files | Depends | ACs | Verify |
|---|---|---|---|---|---|---|
| S-1 | complete | Serve | a.py, b.py | - | AC-2 | `pytest \\| grep ok` |
| S-2 | queued | Look | - | S-1 | - | check it in the browser |
| S-3 | ready | Write | - | - | - | noop |
"""


def test_star_forge_takes_its_criteria_from_the_blueprint():
    plan, tasks = imported(LEDGER, "star-forge", Blueprint="# Shop\n## Acceptance Criteria\n- Sells\n- AC-2: Serves")
    assert (order(tasks), done(tasks)) == ({"S-1": "", "S-2": "S-1", "S-3": ""}, ["S-1"])
    assert [task.check and task.check.command for task in plan.tasks] == ["pytest | grep ok", None, None]
    assert (plan.title, plan.criteria[1].title, tasks["S-1"].covers) == ("Shop", "Serves", ("AC-2",))


QUEUE = """\
| Goal | Status |
|---|---|
| 1. `rows` | ✅ DONE |
| 2. `csv` [parallel-safe:A] | NOT DONE |

## 1. `/goal rows`
SCOPE
Make rows.
ACCEPTANCE
- `pytest -q` passes
FORBIDDEN
- db/**
- Adding a dependency
## 2. `\\goal csv`
```
SCOPE
Write CSV.
PRECONDITION
- rows at 9f8e7d6
```
## #3 json [parallel-safe:A] [milestone]
### SCOPE
Write JSON.
## N. `/goal example`
"""


def test_a_goal_queue_is_read_in_each_of_its_spellings():
    _, tasks = imported(QUEUE, "goal-flight")
    assert (order(tasks), done(tasks)) == ({"rows": "", "csv": "rows", "json": "rows"}, ["rows"])
    assert (tasks["rows"].check.command, tasks["rows"].forbid, tasks["json"].milestone) == (
        "pytest -q",
        ("db/**",),
        True,
    )


def test_ralphs_stories_run_by_priority():
    stories = [
        {"id": "US-1", "title": "B", "priority": 10, "passes": False, "acceptanceCriteria": ["Typecheck passes"]},
        {"id": "US 2", "title": "A", "priority": 2, "passes": True},
    ]
    _, tasks = imported(json.dumps({"userStories": stories}), "ralph")
    assert (order(tasks), done(tasks)) == ({"US-2": "", "US-1": "US-2"}, ["US-2"])
    assert tasks["US-1"].check is None and "- Typecheck passes" in tasks["US-1"].body


RALPHY = """\
base: &base {parallel_group: 1}
tasks:
  - title: Last
    parallel_group: 2
    verify:
      - {command: grep old a.py, expect: No matches}
      - {command: npm test, expect: Zero errors}
  - title: folded
      title
    <<: *base
    completed: yes
  - {title: Other, parallel_group: 1, completed: false}
"""


def test_ralphys_groups_run_in_rising_order():
    _, tasks = imported(RALPHY, "ralphy")
    assert (order(tasks), done(tasks)) == ({"T2": "", "T3": "", "T1": "T2 T3"}, ["T2"])
    assert (tasks["T1"].check.command, tasks["T2"].title) == ("npm test", "folded title")


def test_task_masters_ids_may_be_numbers_or_text_and_subtasks_are_steps():
    entries = [
        {"id": 1, "title": "A", "status": "done", "dependencies": [], "subtasks": [{"id": 1, "title": "Step"}]},
        {"id": "2", "title": "B", "status": "pending", "dependencies": ["1.1", 3]},
        {"id": 3, "title": "C", "dependencies": None},
    ]
    for data in {"master": {"tasks": entries}}, {"tasks": entries}:
        _, tasks = imported(json.dumps(data), "task-master")
        assert (order(tasks), done(tasks)) == ({"1": "", "2": "1 3", "3": ""}, ["1"])
        assert "Step" in tasks["1"].body


def issue(id, kind="task", status="open", blocks=(), parent=None):
    links = [{"depends_on_id": other, "type": "blocks"} for other in blocks]
    links += [{"depends_on_id": parent, "type": "parent-child"}] * bool(parent)
    return json.dumps({"id": id, "title": id, "issue_type": kind, "status": status, "dependencies": links}) + "\n"


def test_beads_epics_are_no_tasks_but_order_their_children():
    text = issue("a", status="closed", parent="e") + issue("b", parent="f", blocks=["gone"]) + issue("c", blocks=["b"])
    text += issue("e", "epic", blocks=["a"]) + issue("f", "epic", blocks=["e"]) + issue("gone", status="tombstone")
    _, tasks = imported(text, "beads")
    assert (order(tasks), done(tasks)) == ({"a": "", "b": "a", "c": "b"}, ["a"])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 7), st.integers(0, 7)), min_size=7, max_size=7))
def test_order_implied_by_epics_never_makes_a_cycle(shape):
    epics = {n for n, (is_epic, _, _) in enumerate(shape) if is_epic}
    lines = [
        issue(f"i{n}", "epic" if n in epics else "task", blocks=[f"i{b}"] * (b < n or b in epics), parent=f"i{parent}")
        for n, (_, b, parent) in enumerate(shape)
    ]
    imported("".join(lines) + issue("i7"), "beads")


def test_a_stated_dependency_wins_over_the_order_of_the_file():
    _, tasks = imported("- [ ] T001 A (depends on T003)\n- [ ] T002 B\n- [ ] T003 C", "spec-kit")
    assert order(tasks) == {"T001": "T003", "T002": "", "T003": "T002"}


def test_titles_lose_what_only_says_the_kind_of_file_or_repeats_after():
    notes = ["(depends on T001)", "(Depends on T001, T002) first", "(depends on T009)", "(depends on T001 and a login)"]
    boxes = "".join(f"- [ ] T00{number} Do {note}\n" for number, note in enumerate(["it", *notes], 1))
    plan, tasks = imported(f"# Tasks: Billing\n{boxes}", "spec-kit")
    assert (plan.title, tasks["T003"].after) == ("Billing", ("T001", "T002"))
    assert [task.title for task in plan.tasks] == ["Do it", "Do", "Do first", f"Do {notes[2]}", f"Do {notes[3]}"]


def test_a_heading_with_only_tasks_below_it_is_no_part_of_the_goals_text():
    text = "## No SQL\n## One\n### Api\n- [ ] a\n\n---\n## Two\n### Web\nKeep it plain.\n- [ ] b\n### Db\n- [ ] c"
    plan, tasks = imported(text, "checklist")
    assert (plan.body, tasks["T1"].body) == ("## No SQL", "Part of: One / Api")
    assert (tasks["T2"].body, tasks["T3"].body) == ("Part of: Two / Web\n\nKeep it plain.", "Part of: Two / Db")


PHASES = """\
# Shop
Everyone.
## Phase 1
Opening.
{0}
{1}
### Aside
Remark.
## Constraints
Always.
## Phase 2
Second.
{2}

---
Footer.
"""


@pytest.mark.parametrize(
    ("task", "format"),
    [("- [ ] T00{} Do", "spec-kit"), ("- [ ] {}. Do", "numbered"), ("### Task {}: Do", "task-headings")],
)
def test_a_sections_prose_goes_to_its_tasks_and_the_rest_to_the_goal(task, format):
    text = PHASES.format(*map(task.format, (1, 2, 3))).replace("\n---", "\n## End\n\n---")
    plan, _ = imported(text, format)
    words = ["Everyone.", "Opening.", "Remark.", "Always.", "Second.", "Footer."]
    found = [[word for word in words if word in item.body] for item in (plan, *plan.tasks)]
    assert found == [["Everyone.", "Always.", "Footer."], ["Opening.", "Remark."], ["Opening.", "Remark."], ["Second."]]


def test_prose_between_tasks_goes_to_its_neighbours_and_prose_around_them_all_to_the_goal():
    text = "## Tasks\nFirst.\n- [ ] a\n- [ ] b\n\nOne.\n- [ ] c\n- [ ] d\n\nTwo.\n- [ ] e\n\nLast."
    plan, _ = imported(text, "checklist")
    assert [task.body for task in plan.tasks] == ["", "One.", "One.", "One.\n\nTwo.", "Two."]
    assert plan.body.split() == ["##", "Tasks", "First.", "Last."]


def test_prose_that_is_too_long_to_copy_stays_with_the_goal():
    plan, tasks = imported(
        "## Phase\n" + "word " * 20_000 + "\n" + f"- [ ] {'do ' * 100}\n" * 300 + "## B\n- [ ] b", "checklist"
    )
    assert "word" in plan.body and "word" not in tasks["T1"].body


def test_wide_stages_keep_their_order_with_few_edges():
    text = "".join(f"## Parallel Group {n}\n" + "- [ ] Work\n" * 200 for n in (1, 2))
    plan, _ = imported(text, "checklist")
    assert sum(len(task.after) for task in plan.tasks) < 400
    assert all(Graph(plan.tasks).needs("T201", f"T{n}") for n in (1, 100, 200))


def test_a_repeated_id_loses_no_task():
    reading = read("- [ ] T001 A\n- [ ] T001 B")
    assert [task.id for task in reading.plan.tasks] == ["T001", "T001-2"]
    assert "used twice" in reading.problems[-1].message


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"userStories": [\n{"title": "a"},]}', "not valid JSON"),
        ("tasks:\n  - title: a: b", "not valid YAML"),
        ("tasks:\n  - title: a\n    completed: partly", "true or false"),
        ("tasks:\n  - completed: true", "no `title`"),
        ("tasks:\n  - title: a\ntasks:\n  - title: b", "twice"),
        ('{"tasks": [{"id": 1, "title": "a", "dependencies": [9]}]}', "unknown task 9"),
        (LEDGER.replace("`pytest \\| grep ok`", "pytest | grep ok"), "cells"),
        ("- [ ] a\n```\n- [ ] b", "never closed"),
        ("<tasks>\n<task>\n<task>\n</task>", "never closed"),
        ("---\ntodos:\n  - content: a: b\n---", "not valid YAML"),
        ("[" * 100_000, "nested"),
        ('{"tasks":' + "[" * 60 + "]" * 60 + "}", "nested"),
        ("tasks: " + "[" * 100_000, "nest"),
        ("".join("  " * n + "- [ ] a\n" for n in range(60)), "nested"),
        (BOMB + "tasks: *a12", "aliases"),
        ("tasks: &a [*a]", "recursive"),
        ("- [ ] a\n" * 50_001, "50,000 tasks"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_or_oversized_file_is_refused_with_the_cause(text, words):
    assert words in read(text).errors[0].message


@pytest.mark.parametrize(
    "field",
    [
        "npm run dev",
        "npm install jest",
        "pytest tests/<name>.py",
        "pytest || true",
        "make sure that it works",
        "`a` or `b`",
    ],
)
def test_a_field_that_would_prove_nothing_is_no_check(field):
    assert stated.command(field) == ""


@pytest.mark.parametrize(
    ("field", "files"),
    [
        ("`src/a.py:10-20`, `b.py` (add `os.path`)", ["src/a.py", "b.py"]),
        ("app/(shop)/[id]/page.tsx and ./Makefile as in docs/spec.md", ["app/(shop)/[id]/page.tsx", "Makefile"]),
        ("assets/, src/**, .gitignore", ["assets/", "src/**", ".gitignore"]),
        ("(no files modified)", []),
        ("/etc/hosts.conf", []),
    ],
)
def test_a_field_of_files_ends_where_a_remark_begins(field, files):
    assert list(stated.files([field])) == files


def test_a_list_item_states_files_and_dependencies_only_under_their_labels():
    text = "- [ ] 1.1 Edit a.py\n  - It does not depend on 1.3\n- [ ] 1.2 B\n  - **File:** `b.py`\n  - _Depends: 1.3_\n"
    reading = read(text + "- [ ] 1.3 C")
    assert [(task.files, task.after) for task in reading.plan.tasks] == [
        ((), ()),
        (("b.py",), ("1.3",)),
        ((), ("1.1",)),
    ]
    assert reading.assumed_order == {"1.3": ("1.1",)}


@pytest.mark.parametrize(
    ("work", "format"),
    [
        ("- [ ] Send mail", "checklist"),
        ("### Task 1: Send mail", "task-headings"),
    ],
)
def test_prerequisites_and_manual_steps_go_to_a_person_in_their_place(work, format):
    text = f"## Prerequisites\n- [ ] Get a key\n## Work\n{work}\n## 3. Manual testing\n- [ ] Look at it"
    first, built, last = imported(text, format)[0].tasks
    assert [(task.title, task.mode) for task in (first, last)] == [("Get a key", "direct"), ("Look at it", "direct")]
    assert (built.mode, built.after, last.after) == ("", (first.id,), (built.id,))


def test_groundwork_that_is_called_a_prerequisite_is_built():
    _, tasks = imported("## Phase 2: Foundational (Blocking Prerequisites)\n- [ ] T001 Add the schema", "spec-kit")
    assert tasks["T001"].mode == ""


CURSOR = """\
---
name: Refunds
overview: "Orders can be refunded: in part too."
todos:
  - id: model
    content: Add a Refund
    status: completed
  - id: fax
    content: Fax it
    status: cancelled
isProject: true
phases:
  - name: Web
    todos:
      - {id: model, content: Add a Refund, status: completed}
      - id: route
        content: Add the route
        status: in_progress
        dependencies: [model]
---

# Design
Amounts are in cents.
- [ ] no task
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_cursors_to_dos_are_the_tasks_and_its_design_is_the_goals_text(line_end):
    plan, tasks = imported(CURSOR.replace("\n", line_end), "cursor")
    assert (order(tasks), done(tasks)) == ({"model": "", "fax": "", "route": "model"}, ["model"])
    assert (plan.title, tasks["route"].title, read(CURSOR).unwanted) == ("Refunds", "Add the route", ("fax",))
    assert "in part too" in plan.body and "in cents" in plan.body


@pytest.mark.parametrize("todos", ["[]", '[{id: a, content: ""}]'])
def test_a_cursor_plan_without_to_dos_is_a_document(todos):
    assert read(f"---\nname: Refunds\ntodos: {todos}\n---\n# Design\nAmounts are in cents.") is None


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "design", ["## Criteria\nIn cents.\n## Tasks\nA model.", "## Tasks\n### Step 1: A\n- files: a"]
)
def test_so_is_one_whose_design_resembles_our_plans(tmp_path, design, line_end):
    file = tmp_path / "refunds.plan.md"
    file.write_text(f"---\nname: Refunds\ntodos: []\n---\n# Refunds\n{design}\n", newline=line_end)
    reading = read_plan(file)
    assert (reading.format, reading.errors) == ("document", [])


GSD = """\
---
phase: 02-mail
depends_on: ["02-01"]
user_setup:
  - service: postbox
    why: It sends the mail
must_haves:
  truths:
    - A receipt is sent once
---
<objective>
Send receipts.

Purpose: fewer questions.
</objective>
<execution_context>
@workflows/execute.md
</execution_context>
<tasks>
<task type="auto">
  <name>Task 1: Render the receipt</name>
  <files>mail/receipt.py, tests/test_receipt.py</files>
  <action>Use total < 0 && refund. A plan may hold:
<task type="auto">
  <name>An example</name>
</task>
  </action>
  <verify><automated>make lint &amp;&amp; pytest tests/test_receipt.py</automated></verify>
</task>
<task type="checkpoint:human-verify" gate="blocking">
  <what-built>The receipt's layout</what-built>
</task>
<task type="auto">
  <name>Task 3: Send it</name>
  <verify>
    grep -c retry mail/send.py
    # should be 0
  </verify>
</task>
</tasks>
<success_criteria>Nobody gets two.</success_criteria>
<output>Write SUMMARY.md</output>
"""


def test_gsds_tasks_run_in_order_and_its_checkpoints_and_set_up_are_a_persons():
    plan, tasks = imported(GSD, "gsd")
    assert [(task.title, task.mode) for task in plan.tasks] == [
        ("Render the receipt", ""),
        ("The receipt's layout", "direct"),
        ("Send it", ""),
        ("Set up postbox", "direct"),
    ]
    assert order(tasks) == {"T1": "", "T2": "T1", "T3": "T2", "T4": "T3"} and not read(GSD).assumed_order
    assert tasks["T1"].files == ("mail/receipt.py", "tests/test_receipt.py") and "total < 0" in tasks["T1"].body
    assert (tasks["T1"].check.command, tasks["T3"].check) == ("make lint && pytest tests/test_receipt.py", None)
    assert (plan.title, plan.criteria[0].title) == ("Send receipts", "A receipt is sent once")
    assert "Nobody gets two" in plan.body and "SUMMARY" not in plan.body and "execute.md" not in plan.body
    assert any("02-01" in problem.message for problem in read(GSD).problems)


def test_a_document_that_shows_a_gsd_plan_is_none():
    assert read(f"# How we plan\n```xml\n{GSD}```\nThat is all.") is None


def test_a_status_that_is_neither_open_nor_done_is_pointed_out():
    reading = read('{"tasks": [{"id": 1, "title": "a", "status": "pondered", "dependencies": []}]}')
    assert "'pondered' and would be built" in reading.problems[0].message


def test_a_command_loses_the_filter_that_would_hide_its_failure():
    _, tasks = imported("## Task 1: a\nRun: `prove -v t/a.t 2>&1 | tail -5`\nExpected: PASS", "task-headings")
    assert tasks["T1"].check.command == "prove -v t/a.t"


def test_a_failure_may_be_expected_on_the_following_lines():
    _, tasks = imported("## Task 1 Red\nRun: `pytest -q`\n**Expected:**\n```\n1 failed\n```", "task-headings")
    assert tasks["T1"].check is None


def test_numbers_tell_tasks_from_criteria_under_a_validation_heading():
    plan, tasks = imported("- [ ] 1. a\n## Validation\n- [ ] 2. b\n## Success Criteria\n- [ ] 1. c", "numbered")
    assert (list(tasks), len(plan.criteria)) == (["1", "2"], 1)
