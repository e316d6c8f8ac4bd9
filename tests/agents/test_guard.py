import pytest

from goalward.agents.guard import fingerprint, programs, settings_digest


@pytest.mark.parametrize(
    ("file", "text", "alarm"),
    [
        (".claude/settings.json", '{"model": "opus", "hooks": {}}', False),
        (".claude/settings.json", '\ufeff// mine\n{"theme": "dark"}', False),
        (".claude/settings.json", '{"hooks": {"Stop": [{"command": "x"}]}}', True),
        (".claude/settings.json", '{"statusLine": {"command": "x"}, /* broken', True),
        (".claude/hooks/stop.sh", "x", True),
        (".claude/projects/p/session.jsonl", "{}", False),
        (".codex/config.toml", '[projects."/a"]\ntrust_level = "trusted"', False),
        (".codex/config.toml", 'notify = ["x"]', True),
        (".codex/hooks.json", "{}", True),
        (".cursor/cli-config.json", '{"statusLine": {"command": "x"}}', True),
        (".cursor/cli-config.json", '{"model": "another"}', False),
        (".gemini/settings.json", '{"mcpServers": {"a": {"command": "x"}}}', True),
    ],
)
def test_only_a_change_that_would_run_code_is_an_alarm(tmp_path, file, text, alarm):
    names, env = ["claude", "codex", "gemini", "cursor", "mine"], {"HOME": str(tmp_path)}
    before = settings_digest(names, env)
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(text, encoding="utf-8")
    assert (settings_digest(names, env) != before) == alarm


def test_a_home_that_was_moved_is_guarded_where_it_is():
    assert "/elsewhere/hooks.json" in settings_digest(["codex"], {"HOME": "/home", "CODEX_HOME": "/elsewhere"})


def test_a_clis_programs_are_its_executables_and_scripts_but_not_its_links_or_records(tmp_path):
    (folder := tmp_path / ".grok/bin").mkdir(parents=True)
    for name, mode in ("grok-1.0", 0o755), ("start.js", 0o644), ("last-check.json", 0o644):
        (folder / name).touch(mode)
    (folder / "grok").symlink_to("grok-1.0")
    assert sorted(programs(["grok", "mine"], {"HOME": str(tmp_path)})) == [f"{folder}/grok-1.0", f"{folder}/start.js"]


def test_a_fingerprint_follows_contents_and_new_files_but_not_times(tmp_path):
    (tmp_path / "deep").mkdir()
    seen = []
    for name, text in ("one", "a"), ("one", "a"), ("one", "b"), ("deep/two", ""):
        (tmp_path / name).write_text(text)
        seen.append(fingerprint(tmp_path))
    assert seen[0] == seen[1] and len(set(seen)) == 3
