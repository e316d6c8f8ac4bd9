"""The real CLIs' own goal modes, which `mode: loop` uses."""

import pytest
from agent_bench import each

GOAL = "the moon is full"
HOOK = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}'
SKILL = "---\nname: tidy\nhooks:\n  Stop: []\n---\nTidy up."


@each("claude")
def test_claude_goes_on_until_its_goal_holds(bench, model):
    if not bench.sandboxed:
        pytest.skip("the mode is used only in the sandbox")
    model.script(
        {"when": '"stop_hook_active":false', "say": '{"ok": false, "reason": "wait a week"}'},
        {"when": "stop_hook_active", "say": '{"ok": true, "reason": "it is"}'},
        {"when": "wait a week", "say": "Finished."},
        {"say": "Half of it."},
    )
    reply = bench.call("A long brief.\n" * 1000, goal=GOAL)
    assert (reply.failure, reply.text) == (None, "Finished.")
    first = str(model.requests()[0])
    assert GOAL in first and first.count("A long brief.") == 1000


@pytest.mark.sample(1)
@each("claude")
@pytest.mark.parametrize(
    ("name", "text"), [("settings.json", HOOK), ("skills/tidy/SKILL.md", SKILL)], ids=["hook", "skill"]
)
def test_claudes_hooks_stay_off_even_if_that_costs_the_goal_mode(bench, model, name, text):
    file = bench.workspace / ".claude" / name
    file.parent.mkdir(parents=True)
    file.write_text(text)
    model.script({"say": "Half of it."})
    assert bench.call(goal=GOAL).text == "Half of it."
    assert GOAL not in str(model.requests()) and not (bench.workspace / "hooked").exists()


@each("copilot")
def test_copilot_goes_on_until_it_calls_the_task_complete(bench, model):
    summary = 'Finished. {"commit": "Wait"}'
    model.script({"when": GOAL, "say": "Half of it."}, {"tool": "task_complete", "args": {"summary": summary}})
    reply = bench.call(goal=GOAL)
    assert (reply.failure, reply.text) == (None, summary)
