"""A builder's brief stays within 1,500 tokens, however large the plan."""

import json

from project import makes

TASKS = 10_000
MOST = 1500 * 3.2  # characters; GPT-2's tokenizer makes a token of each 3.2 in such a brief


def briefs(p, *tasks):
    assert p.cli("plan", "new", "--from", str(p.plan_file), "--check", "make test").returncode == 0
    return [p.json("task", "brief", task)["prompt"] for task in tasks]


def test_criteria_lessons_notes_and_dependencies_are_bounded_and_the_stable_part_comes_first(p):
    for number in range(4):
        p.cli("learn", "add", f"{number}: " + "Regenerate the client after work on the exporter. " * 40)
        p.write({f".goalward/corpus/spec/exporter-{number}.md": "The exporter writes rows."})
    tasks = {f"T{n}": makes(f"T{n}") | {"body": "An exporter", "covers": f"AC-{n % 200 + 1}"} for n in range(TASKS)}
    p.plan([f"pytest -k {n} {'--deselect slow ' * 40}" for n in range(200)], **tasks, Z={"after": ", ".join(tasks)})
    some, last = briefs(p, "T199", "Z")
    assert max(len(some), len(last)) < MOST and "Regenerate" in some and "exporter-0.md" in some
    assert some.partition("\n- AC-")[0] == last.partition("\n- AC-")[0] and "\n- AC-200" in some


def test_an_imported_plans_phases_are_only_in_their_own_tasks_briefs(p):
    p.plan_file.write_text("".join(f"## Phase {n}\nMind rule {n}.\n- [ ] Write part {n}\n" for n in range(TASKS)))
    (brief,) = briefs(p, "T7")
    assert len(brief) < MOST and "Mind rule 6." in brief and brief.count("Mind rule") == 1


def test_nor_are_all_the_tasks_that_it_cancels(p):
    tasks = [{"id": n, "title": "Work", "status": "cancelled" * bool(n), "dependencies": []} for n in range(TASKS)]
    p.plan_file.write_text(json.dumps({"tasks": tasks}))
    assert len(briefs(p, "0")[0]) < MOST
