"""Each call is offered only the tools that it needs, and the user's own additions still work."""

import json

import pytest
from agent_bench import each
from checkouts import write
from mock_model import offered_tools

from goalward.agents import load_driver
from goalward.agents.exchange import Request
from goalward.agents.toolsets import names_a_skill, toolset_for
from goalward.store.settings import AgentSettings

SUB_AGENTS = {
    "claude": "Agent",
    "codex": "spawn_agent",
    "gemini": "invoke_agent",
    "copilot": "task",
    "opencode": "task",
    "grok": "spawn_subagent",
}
BACKGROUND = {"gemini": "read_background_output", "copilot": "read_bash", "grok": "get_command_or_subagent_output"}


def first_request(bench, model, **request):
    """The size in bytes of a call's first request that offers tools, and their names."""
    earlier = len(model.requests())
    assert bench.call(**request).failure is None
    body = next(body for body in model.requests()[earlier:] if any(offered_tools(body)))
    return len(json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()), set(dict(offered_tools(body)))


@pytest.mark.parametrize(
    "text", ["/review", "$audit it", "Then run `/simplify`.", "Use the pdf skill", "Use subagents"]
)
def test_words_that_ask_for_a_skill(text):
    assert names_a_skill(["Add a page.", text])


@pytest.mark.parametrize("text", ["Serve GET /health.", "Run /usr/bin/env first", "It costs $5", "Be skillful"])
def test_words_that_do_not(text):
    assert not names_a_skill([text])


@pytest.mark.parametrize(
    ("role", "file", "settings", "expected"),
    [
        ("build", "work/.claude/skills/a/SKILL.md", AgentSettings(), "basic"),
        ("plan", "work/a", AgentSettings(), "with sub-agents"),
        ("build", "work/.claude/agents/tester.md", AgentSettings(), "with sub-agents"),
        ("review", "me/.claude/agents/tester.md", AgentSettings(), "with sub-agents"),
        ("review", "work/a", AgentSettings(all_tools=True), "all"),
    ],
)
def test_who_gets_which_tools(tmp_path, role, file, settings, expected):
    write(tmp_path, {file: ""})
    request = Request("claude", settings, role)
    assert toolset_for(request, load_driver("claude"), tmp_path / "work", {"HOME": str(tmp_path / "me")}) == expected


@each("claude", soak=("codex", "gemini", "copilot", "opencode", "grok"))
def test_the_first_request_is_smaller_with_the_roles_tools_alone(bench, model, cli):
    full, everything = first_request(bench, model, names_a_skill=True)
    sizes, tools = {}, {}
    for role in ("plan", "build", "review"):
        sizes[role], tools[role] = first_request(bench, model, role=role)
    print(f"\n{cli}: {full} bytes with all tools, {sizes}")
    assert max(sizes.values()) <= full / (2 if cli == "claude" else 1)
    assert SUB_AGENTS[cli] in (everything & tools["plan"]) - tools["build"] - tools["review"]
    assert cli not in BACKGROUND or BACKGROUND[cli] in tools["build"]


@each("claude")
def test_a_skill_of_the_users_loads_in_every_call_and_a_bundled_one_where_it_is_named(bench, model):
    skill = "---\nname: quince\ndescription: Makes jelly.\n---\nBoil the fruit.\n"
    write(bench.workspace, {".claude/skills/quince/SKILL.md": skill})
    model.script({"tool": "Skill", "args": {"skill": "quince"}})
    assert bench.call(role="review").failure is None
    assert "Boil the fruit" in str(model.requests()) and "security-review" not in str(model.requests())
    assert bench.call(role="review", names_a_skill=True).failure is None
    assert "security-review" in str(model.requests())


@each("claude")
def test_a_task_with_the_web_is_offered_it(bench, model):
    assert bench.call(web=True).failure is None
    assert "WebFetch" in str(model.requests()) and "WebSearch" in str(model.requests())
