"""No import may leave out the work that a file asks for, and ordinary plans are still read without a planner."""

import json
from random import Random

import pytest

from goalward.importers import formats

PROSE = "Keep the rows in a file, and read them again at the start. It needs care and a unit test. " * 3
TASKS = {
    "checklist": "- [ ] Write part {0} of the cache\n",
    "numbered": "- [ ] {0}.1 Write part {0} of the cache\n",
    "spec-kit": "- [ ] T00{0} Write part {0} of the cache\n",
    "task-headings": "### Task {0}: Write part {0} of the cache\n",
}


def read(text):
    return formats.read(text, lambda name: "")


def goes_to_the_planner(text):
    reading = read(text)
    return reading.format == "document" and reading.plan.body == text.strip() and not reading.plan.tasks


@pytest.mark.parametrize("over_boxes", ["Trying it", "Tasks", "TODO", "Test plan", "Next steps"])
@pytest.mark.parametrize(
    "parts",
    [
        "### Phase 1: Storage\nA file.\n### Phase 2: Wiring\nA flag.\n",
        "### Part I: Storage\nA file.\n### Part II: Wiring\nA flag.\n",
        "### Étape 1\nUn fichier.\n### Étape 2\nUne option.\n",
        f"### Storage\n{PROSE}\n### Wiring\n{PROSE}\n",
        f"**Phase 1.** {PROSE}\n\n**Phase 2.** {PROSE}\n",
        f"1. {PROSE}\n2. {PROSE}\n",
        f"| phase | work |\n|---|---|\n| 1 | {PROSE} |\n| 2 | {PROSE} |\n",
        "行をファイルに保存し起動時に読み直す。" * 20 + "\n",
    ],
    ids=lambda text: text[:12],
)
def test_a_few_boxes_do_not_stand_in_for_the_work(parts, over_boxes):
    assert goes_to_the_planner(
        f"# Cache\n## Implementation\n{parts}\n### {over_boxes}\n- [ ] It opens\n- [x] It closes"
    )


@pytest.mark.parametrize("format", TASKS)
@pytest.mark.parametrize("label", ["Phase {}: Part", "{}. Part"])
def test_phases_are_imported_only_if_each_has_a_task(format, label):
    dice = Random(format)
    for _ in range(10):
        phases = [f"## {label.format(n)}\nMind it.\n\n{TASKS[format].format(n)}" for n in range(1, dice.randint(3, 7))]
        assert read("".join(phases)).format == format
        bare = dice.randrange(len(phases))
        phases[bare] = phases[bare].partition("\n\n")[0] + "\n"
        assert goes_to_the_planner("".join(phases))


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Store rows\n- Read them again\n- [ ] Add a flag",
        "- [?] Store rows\n- [ ] Add a flag",
        "## Task 1: Store rows\n## Task 2 read them again\nAt the start.",
        f"{PROSE * 4}\n## Task 1: Tell the team",
    ],
    ids=lambda text: text[:20],
)
def test_work_that_only_nearly_is_a_task_is_not_dropped(text):
    assert goes_to_the_planner(text) and "goes to the planner" in read(text).problems[0].message


@pytest.mark.parametrize("box", ["- [x] Agreed with {}", "- [x] 1. Agreed with {}"])
def test_a_short_specification_with_a_few_ticked_boxes_is_not_all_done(box):
    boxes = "\n".join(map(box.format, ["finance", "the lawyers"]))
    assert goes_to_the_planner(f"# Export\nAdd a --csv flag.\n\n{boxes}")
    assert len(read(f"# Export\n{boxes}").plan.tasks) == 2


def test_an_open_box_that_is_no_task_is_a_criterion_unless_it_is_no_work():
    reading = read("## Task 1: Store rows\n## Afterwards\n- [ ] Update the README\n## Open questions\n- [ ] Why?")
    assert [criterion.title for criterion in reading.plan.criteria] == ["Update the README"]


def test_one_task_heading_does_not_take_a_checklist_for_its_own():
    reading = read("## Work\n" + TASKS["checklist"].format(1) * 30 + "## Task 1: Note\n- [ ] Tell the team")
    assert (reading.format, len(reading.plan.tasks)) == ("checklist", 31)


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("# Cache\nIt keeps pages for reading on the train.\n\n- [ ] Store\n- [ ] Wire", "checklist"),
        ("## 1. Aim\nSpeed.\n## 2. Risks\nNone.\n## 3. Tasks\n- [ ] Store\n- [ ] Wire", "checklist"),
        ("## Phase 1\n- [ ] Store\n## Phase 2\n- [ ] Wire\n## Notes\n### Phase 1\nIt comes first.", "checklist"),
        ("## Option A\nA file.\n## Option B\nA table.\n## Task 1: Store\n## Task 2: Wire", "task-headings"),
        ("## Task 1: Store\n### Step 1\nOpen.\n### Step 2\nClose.\n## Task 2: Wire", "task-headings"),
        (f"{TASKS['spec-kit'].format(1)}{TASKS['spec-kit'].format(2)}## Notes\n{PROSE}", "spec-kit"),
    ],
)
def test_context_around_the_tasks_needs_no_planner(text, format):
    reading = read(text)
    assert (reading.format, len(reading.plan.tasks)) == (format, 2)


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] One\n- [ ] Two\n\nWrite each box like this:\n\n    - [ ] An example\n",
        "Do these:\n2. [ ] One\n  - [ ] a step\n3) [ ] Two",
        "-[ ] One\n[ ] Two",
        "    • [ ] One\n    •\xa0[ ] Two",
        "<details>\n- [ ] One\n- [ ] Two\n</details>\n<!--\n\n- [ ] An example\n-->",
        "- [ ] One\n  ```\nnot indented\n  ```\n- [ ] Two",
        "---\ntitle: Cache\n---\n- [ ] One\n\n* * *\n- [ ] Two",
    ],
)
def test_boxes_are_found_as_people_type_them_and_not_in_examples(text):
    assert [task.title for task in read(text).plan.tasks] == ["One", "Two"]


def test_a_blank_line_does_not_end_a_table_of_tasks():
    table = (
        "| Task | Status | Description | Depends |\n|---|---|---|---|\n| A | ready | a | - |\n\n| B | ready | b | A |"
    )
    assert [task.id for task in read(table).plan.tasks] == ["A", "B"]


@pytest.mark.parametrize("key", ["userStories", "tasks"])
def test_what_a_data_file_says_beside_its_tasks_is_kept(key):
    assert "- No SQL" in read(json.dumps({"constraints": ["No SQL"], key: [{"title": "a"}]})).plan.body
    assert "twice" in read(f'{{"{key}": [{{"title": "a"}}], "{key}": [{{"title": "b"}}]}}').errors[0].message


@pytest.mark.parametrize("dependency", ["NaN", '{"id": 9}'])
def test_a_dependency_in_an_unusual_form_is_not_dropped(dependency):
    reading = read(f'{{"tasks": [{{"id": 1, "title": "a", "dependencies": [{dependency}]}}]}}')
    assert "unknown task" in reading.errors[0].message
