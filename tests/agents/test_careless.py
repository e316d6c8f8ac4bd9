"""What a careless agent can reach: its CLI's home, /tmp, sockets and credentials."""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from agent_bench import Bench, script
from checkouts import move_home
from sandboxes import mechanism as mechanism

from goalward.agents import load_driver
from goalward.agents.withholding import named_by_registries, withheld
from goalward.jobs import logins
from goalward.store.settings import AgentSettings

pytestmark = pytest.mark.linux  # macOS has no private homes and no private /tmp

HOME = '"${CLAUDE_CONFIG_DIR:-$HOME/.claude}"'
LOGIN = '{"accessToken": "a1", "refreshToken": "r1"}'
RENEWED = '{"accessToken": "a2", "refreshToken": "r2"}'


@pytest.fixture(params=["/var/tmp", "/tmp"])
def bench(request, monkeypatch, mechanism):
    with tempfile.TemporaryDirectory(dir=request.param) as root:
        move_home(monkeypatch, Path(root, "home"))
        yield Bench(Path(root), "claude")


@pytest.fixture
def in_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def run(bench, commands, prompt="Go.", **request):
    """What a shell script prints when it is called in the place of Claude Code."""
    bench.settings = AgentSettings((script(bench.root / "agent", f"{commands}\nexit 0"),), "text")
    reply = bench.call(prompt, **request)
    assert reply.failure is None
    return reply.text


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_the_users_home_is_read_and_never_changed(bench):
    own = bench.home / ".claude"
    files = {
        "CLAUDE.md": "mine\n",
        "commands/go.md": "go\n",
        "projects/old/talk.jsonl": "{}\n",
        ".credentials.json": LOGIN,
    }
    write(own, files)
    write(bench.home, {".agents/skills/tidy/SKILL.md": "tidy\n"})
    (own / "commands/tidy").symlink_to("../../.agents/skills/tidy")
    reads = f"cd {HOME}; cat CLAUDE.md commands/go.md commands/tidy/SKILL.md"
    harm = "echo x > CLAUDE.md; echo x > commands/go.md; mkdir skills; echo x > skills/new; rm -rf commands projects"
    assert run(bench, f"{reads}; {harm}; rm .credentials.json; cd ~/.claude; {harm}") == "mine\ngo\ntidy\n"
    assert {str(file.relative_to(own)): file.read_text() for file in own.rglob("*") if file.is_file()} == files
    assert run(bench, f"{reads}; cat skills/new .credentials.json") == f"mine\ngo\ntidy\n{LOGIN}"


def test_a_builders_state_is_there_for_the_next_builder_and_not_for_a_reviewer(bench):
    run(bench, f"mkdir {HOME}/projects; echo notes > {HOME}/projects/session")
    assert run(bench, f"cat {HOME}/projects/session") == "notes\n"
    assert run(bench, "find ~/ -name session -exec cat {} +", role="review") == ""


def test_a_renewed_login_reaches_the_user_while_the_agent_is_still_at_work(bench):
    login = bench.home / ".claude/.credentials.json"
    write(login.parent, {login.name: LOGIN})
    renew = f"cd {HOME}; echo '{RENEWED}' > draft; mv draft .credentials.json; sleep 60"
    bench.settings = AgentSettings((script(bench.root / "agent", renew),), "text")
    bench.interrupt(lambda: login.read_text().strip() == RENEWED, cancel=True)
    assert login.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("users", "agents", "result"),
    [
        (LOGIN, RENEWED, RENEWED),
        (RENEWED, LOGIN, RENEWED),
        (RENEWED, '{"accessToken": "a3", "refreshToken": "r3"}', RENEWED),
        (LOGIN, '{"accessToken": "", "refreshToken": ""}', LOGIN),
        (LOGIN, RENEWED[:-3], LOGIN),
        (LOGIN, "", LOGIN),
        ("", RENEWED, ""),
    ],
)
def test_only_a_whole_renewal_replaces_the_users_login(tmp_path, users, agents, result):
    write(tmp_path, {"own": users, "copy": agents, "agreed": LOGIN})
    for name in ("own", "copy"):  # or a file that is not whole may still be being written
        os.utime(tmp_path / name, (0, 0))
    logins.synchronise(*(str(tmp_path / name) for name in ("own", "copy", "agreed")))
    copy = (tmp_path / "copy").read_text() if (tmp_path / "copy").exists() else ""
    assert (tmp_path / "own").read_text() == copy == result


def tokens(name):
    return {"access": name, "refresh": name}


@pytest.mark.parametrize(
    ("users", "result"),
    [
        ({"a": tokens("a1"), "b": tokens("b2")}, {"a": tokens("a2"), "b": tokens("b2")}),
        ({"a": tokens(""), "b": tokens("b1")}, {"a": tokens("a2"), "b": tokens("b1")}),
        ({"b": tokens("b1")}, {"b": tokens("b1")}),
    ],
    ids=["renewed another login", "lost the race", "logged out"],
)
def test_a_renewal_survives_what_the_users_own_session_did_meanwhile(tmp_path, users, result):
    before = {"a": tokens("a1"), "b": tokens("b1")}
    files = {"own": users, "copy": before | {"a": tokens("a2")}, "agreed": before}
    write(tmp_path, {name: json.dumps(login) for name, login in files.items()})
    logins.synchronise(*(str(tmp_path / name) for name in files))
    assert [json.loads((tmp_path / name).read_text()) for name in files] == [result] * 3


def test_a_renewal_that_a_crash_left_in_the_builders_home_reaches_the_reviewer_and_the_user(bench):
    login = bench.home / ".claude/.credentials.json"
    write(login.parent, {login.name: LOGIN})
    run(bench, "true")
    (copy,) = bench.home.glob("**/builders/*/.claude/.credentials.json")
    copy.write_text(RENEWED)
    assert run(bench, f"cat {HOME}/.credentials.json", role="review") == login.read_text() == RENEWED


def test_the_users_files_in_tmp_survive_and_named_ones_are_found(bench, mechanism, in_tmp):
    write(in_tmp, {"notes": "notes\n", "data/rows": "rows\n", "my cache/old": "old\n"})
    bench.env["APP_CACHE"] = f"{in_tmp}/my cache"
    new = f"{in_tmp}.new"
    commands = f'cat {in_tmp}/data/rows; rm {in_tmp}/notes {in_tmp}/data/rows; echo x > "$APP_CACHE/new"'
    said = run(bench, f"{commands}; echo tmp > {new} && cat {new}", f"Import {in_tmp}/data/rows.")
    assert said == ("rows\n" if mechanism == "landlock alone" else "rows\ntmp\n")
    assert all((in_tmp / name).exists() for name in ("notes", "data/rows", "my cache/new"))
    assert not os.path.exists(new)


def test_a_services_socket_is_reached_and_one_that_holds_the_users_keys_is_not(bench, mechanism, in_tmp):
    paths = [in_tmp / "database", in_tmp / "ssh-abc/agent.1", in_tmp / "named", bench.root / "elsewhere"]
    paths[1].parent.mkdir()
    bench.env |= {"SSH_AUTH_SOCK": str(paths[2]), "GH_AUTH_SOCK": str(paths[3])}
    servers = [socket.create_server(str(path), family=socket.AF_UNIX) for path in paths]
    connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print(sys.argv[1])"
    said = run(bench, "\n".join(f"'{sys.executable}' -Sc '{connect}' {path}" for path in paths))
    for server in servers:
        server.close()
    assert said.split() == list(map(str, paths if mechanism == "landlock alone" else paths[:1]))


CREDENTIALS = """
GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN HOMEBREW_GITHUB_API_TOKEN GITLAB_PRIVATE_TOKEN CI_JOB_TOKEN SSH_AUTH_SOCK
NPM_TOKEN NODE_AUTH_TOKEN npm_config__authToken YARN_NPM_AUTH_TOKEN TWINE_PASSWORD UV_PUBLISH_TOKEN GEM_HOST_API_KEY
POETRY_PYPI_TOKEN_PYPI CARGO_REGISTRY_TOKEN DOCKER_PASSWORD AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
AZURE_CLIENT_SECRET GOOGLE_APPLICATION_CREDENTIALS CLOUDFLARE_API_TOKEN VERCEL_TOKEN TF_TOKEN_app_terraform_io
"""
ORDINARY = """
DATABASE_URL AWS_REGION GITHUB_REPOSITORY NODE_ENV DOCKER_HOST SECRET_KEY STRIPE_API_KEY ANTHROPIC_API_KEY
AZURE_OPENAI_API_KEY CLAUDE_CODE_OAUTH_TOKEN UV_INDEX_GITLAB_PASSWORD GIT_AUTHOR_NAME GIT_CONFIG_KEY_0
GOOGLE_API_KEY npm_config_registry
"""


def test_credentials_are_withheld_and_every_other_variable_passes():
    env = dict.fromkeys((CREDENTIALS + ORDINARY).split(), "value")
    assert withheld(env, []) == set(CREDENTIALS.split())
    assert not {"AWS_SESSION_TOKEN", "NPM_TOKEN"} & withheld(env, ["AWS_*", "NPM_TOKEN"])


def test_a_token_is_withheld_under_any_name():
    env = {"MINE": "ghp_" + "aB3x" * 9, "NPM_TOKEN": "0123456789abcdef0", "SAME": "0123456789abcdef0"}
    assert withheld(env, []) == set(env)


@pytest.mark.parametrize(
    ("cli", "more", "files", "kept"),
    [
        ("claude", {}, {}, set()),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, {"AWS_SESSION_TOKEN"}),
        ("claude", {}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}}, {"AWS_SESSION_TOKEN"}),
        ("copilot", {}, {}, {"GH_TOKEN"}),
        ("copilot", {"COPILOT_GITHUB_TOKEN": "own"}, {}, set()),
        ("opencode", {}, {".config/opencode/opencode.json": {"model": "amazon-bedrock/x"}}, {"AWS_SESSION_TOKEN"}),
    ],
)
def test_a_cli_keeps_only_what_it_logs_in_with(tmp_path, cli, more, files, kept):
    write(tmp_path, {name: json.dumps(settings) for name, settings in files.items()})
    credentials = {"GH_TOKEN", "GITHUB_TOKEN", "AWS_SESSION_TOKEN", "NPM_TOKEN"}
    env = dict.fromkeys(credentials, "value") | more | {"HOME": str(tmp_path)}
    assert withheld(env, load_driver(cli).login_variables(env, "")) == credentials - kept


def test_registry_settings_name_what_installs_need(tmp_path):
    files = {"web/.npmrc": "//npm.example/:_authToken=${NPM_TOKEN}", ".cargo/config.toml": "[registries.our-own]"}
    write(tmp_path, files | {"release.sh": "echo $GH_TOKEN"})
    assert named_by_registries(tmp_path) == ["CARGO_REGISTRIES_OUR_OWN_TOKEN", "NPM_TOKEN"]
