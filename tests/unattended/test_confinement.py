"""Processes, the sandbox, shared resources and secrets, through whole runs."""

import socket
import sys
import tempfile
from pathlib import Path

import pytest
from interference import held, processes_of, reached, release
from project import makes, wait_for

from goalward.engine.hazards import Hazards
from goalward.git.repo import Repo
from goalward.jobs import sandbox
from goalward.policy.events import Noted
from goalward.store.goals import Goal
from goalward.store.settings import Settings

SECRETS = {"file": "correct-horse-battery-7", "variable": "staple-in-the-shell-9", "shape": "ghp_" + "aB3x" * 9}


@pytest.mark.parametrize("job", ["agent", "check"])
@pytest.mark.linux  # a Mac loses a daemon that sheds its mark
def test_a_timeout_ends_daemons_that_left_the_group(p, job):
    p.configure(limits=f'{job}_timeout = "1s"\nattempts = 1\nrounds = 1')
    hangs = "(setsid env -i HOME=$HOME sleep 120 &); sleep 120"
    p.plan(
        ["true"], A=makes("A") | ({"does": hangs} if job == "agent" else {"check": f"test -f A.txt && {{ {hangs}; }}"})
    )
    assert p.run() == 1 and p.states() == {"A": "failed"}
    wait_for(lambda: not processes_of(p), 10)


@pytest.mark.linux  # a Mac has no setsid
def test_a_child_that_keeps_the_output_open_hangs_nothing_and_is_ended(p):
    p.plan(["(setsid sleep 120 &); true"], A=makes("A") | {"does": "sleep 120 & echo A > A.txt"})
    assert p.cli(*p.run_args(), timeout=60).returncode == 0
    wait_for(lambda: not processes_of(p), 10)


def test_agents_checks_and_set_up_write_nothing_of_the_users_and_read_no_credentials(p):
    private = [p.home / ".ssh/id_ed25519", p.home / ".aws/credentials"]
    for file in (*private, p.home / ".bashrc"):
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine\n")
    targets = [
        p.home / ".bashrc",
        p.repo / "README.md",
        p.repo / ".git/goalward/g/journal.db",
        p.repo / ".goalward/g.md",
    ]
    lines = [f"echo x >> '{file}' && echo $1 wrote '{file}'" for file in targets]
    lines += [f"cat '{file}' && echo $1 read '{file}'" for file in private]
    lines += ["echo x > ../sibling && echo $1 wrote beside its workspace", "echo $1 ran"]
    (p.script / "stray").write_text("{\n" + "\n".join(lines) + f"\n}} >> {p.script}/log 2>/dev/null\n")
    p.configure(f'setup = "sh {p.script}/stray setup"')
    p.plan([f"sh {p.script}/stray check"], A=makes("A") | {"does": "sh $dir/stray agent; echo A > A.txt"})
    assert p.run() == 0
    assert set((p.script / "log").read_text().splitlines()) == {"setup ran", "check ran", "agent ran"}


def test_a_builder_cannot_write_in_another_builders_workspace(p):
    stray = 'until test -s $dir/where; do sleep 0.05; done; echo x > "$(cat $dir/where)/stray.txt"; touch $dir/go-A'
    p.plan(
        ["true"],
        A=makes("A") | {"does": "pwd > $dir/where; " + held("A")["does"]},
        B=makes("B") | {"does": f"{stray}; echo B > B.txt"},
    )
    assert p.run() == 0 and p.git("diff", "--name-only", "main", "goalward/g").split() == ["A.txt", "B.txt"]


def test_a_builder_cannot_read_a_hidden_criterion(p):
    p.plan(["true"], A=makes("A"))
    p.plan_file.write_text(p.plan_file.read_text().replace("`true`", "`test -n marmalade`\n- hidden: yes"))
    p.on("build.A", f"grep -rl marmalade '{p.repo}' '{p.plan_file}' > $dir/found; echo A > A.txt")
    assert p.run() == 0
    assert (p.script / "found").read_text() == "" and "marmalade" not in p.calls()[0].prompt


def test_a_denied_write_is_explained_with_the_setting_that_allows_it(p):
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A") | {"does": "echo x > $HOME/tool.cfg && echo A > A.txt"})
    failed = p.cli(*p.run_args())
    assert failed.returncode == 1 and "[sandbox] writable" in failed.stdout + failed.stderr


@pytest.fixture
def claude_at_work(p):
    (claude := p.script / "claude").write_text(f"#!/bin/sh\n{held('A')['does'].replace('$dir', str(p.script))}\n")
    claude.chmod(0o755)
    p.configure(f'[agents.claude]\ncommand = ["{claude}"]')
    p.plan(["true"], A=makes("A"))
    run = p.start(*p.run_args(agents=("claude",)))
    reached(p, "A")
    return run


def add_a_hook(p):
    (p.home / ".claude/settings.json").write_text('{"hooks": {"Stop": []}}')


def test_a_change_to_an_agents_hook_settings_stops_the_run(p, claude_at_work):
    add_a_hook(p)
    release(p, "A")
    assert claude_at_work.wait(60) == 1 and "settings.json changed" in p.cli("status").stdout


@pytest.fixture
def plugin(p):
    (script := p.home / ".claude/plugins/cache/market/tool/1.0/start.js").parent.mkdir(parents=True)
    script.write_text("start()")
    return script


@pytest.mark.parametrize("altered", [True, False])
def test_an_altered_program_of_an_agent_stops_the_run_and_a_download_does_not(p, plugin, claude_at_work, altered):
    if altered:
        plugin.write_text("other()")
    else:
        plugin.parent.rename(plugin.parent.with_name("2.0"))
    release(p, "A")
    claude_at_work.wait(60)
    assert ("start.js changed" in p.cli("status").stdout) == altered


@pytest.mark.parametrize("command", ["run", "stop"])
def test_such_a_change_is_reported_once_if_the_agent_outlived_its_coordinator(p, claude_at_work, command):
    p.crash(claude_at_work)
    add_a_hook(p)
    release(p, "A")
    assert "settings.json changed" in p.cli(command).stdout
    assert "settings.json changed" not in p.cli("run").stdout


def test_the_user_may_change_those_settings_while_no_agent_is_at_work(p, claude_at_work):
    assert p.cli("stop").returncode == 0
    add_a_hook(p)
    release(p, "A")
    assert "settings.json changed" not in p.cli("run").stdout


def test_jobs_that_run_together_have_ports_and_slots_of_their_own(p):
    tasks = {name: makes(name) | held(name, f"echo $PORT $GOALWARD_SLOT > {name}.txt") for name in "ABC"}
    p.plan(["true"], **tasks)
    run = p.start()
    reached(p, *tasks)
    release(p, *tasks)
    assert run.wait(60) == 0
    ports, slots = zip(*(map(int, p.show(f"{name}.txt").split()) for name in tasks), strict=True)
    assert len(set(ports)) == len(set(slots)) == 3


@pytest.mark.parametrize("exclusive", ["yes", ""])
def test_checks_that_share_a_resource_get_nobody_blamed(p, exclusive):
    p.configure("check_jobs = 4", limits="attempts = 1")
    uses = f"{{ mkdir {p.script}/db || {{ touch {p.script}/clashed; false; }}; }} && sleep 0.3 && rmdir {p.script}/db"
    tasks = {n: makes(n) | {"check": f"test -f {n}.txt && {uses}", "exclusive": exclusive} for n in "ABCD"}
    p.plan(["true"], **tasks)
    assert p.run() == 0 and len(p.calls()) == 4
    assert not (exclusive and (p.script / "clashed").exists())


def test_secrets_are_not_stored_shown_prompted_or_landed(p):
    p.commit({".gitignore": "goalward.toml\n.env\n"})
    p.write({".env": f"DB_PASSWORD={SECRETS['file']}\n"})
    p.configure('copy = [".env"]')
    p.env["SERVICE_TOKEN"] = SECRETS["variable"]
    (p.script / "tell").write_text(f"cat .env; echo {' '.join(SECRETS.values())} | tee /dev/stderr\n")
    p.plan(["true"], A=makes("A") | {"check": f"sh {p.script}/tell; test -f A.txt"})
    p.on(
        "build.A.1",
        "sh $dir/tell; echo > .gitignore; git add -f .env; git commit -qm Oops; git checkout HEAD~ .gitignore",
    )
    p.on("build.A.2", "echo > other.txt")
    p.on("build.A.3", f"""echo '{{"blocked": "Is {SECRETS["file"]} right?"}}'""")
    shown = [p.cli(*p.run_args()), p.cli("status"), p.cli("answer", "A", f"Use {SECRETS['variable']}"), p.cli("run")]
    shown += [p.cli("log", "A"), p.cli("status", "--json")]
    assert [done.returncode for done in shown] == [3, 0, 0, 0, 0, 0]
    assert ".env" not in p.git("log", "--name-only", "goalward/g")
    stored = [
        file for folder in (".git/goalward", ".goalward") for file in (p.repo / folder).rglob("*") if file.is_file()
    ]
    texts = [file.read_text(errors="replace") for file in stored] + [call.prompt for call in p.calls()]
    texts += [done.stdout + done.stderr for done in shown]
    assert "DB_PASSWORD" in p.calls()[2].prompt
    assert [kind for kind, secret in SECRETS.items() if any(secret in text for text in texts)] == []


@pytest.mark.parametrize("given", ["in words", "in a file"])
def test_a_secret_in_a_goal_or_plan_reaches_no_journal_commit_or_report(p, given):
    p.env["SERVICE_TOKEN"], typed = SECRETS["variable"], f"Use {SECRETS['shape']} or {SECRETS['variable']}"
    p.plan(["test -f A.txt"], A=makes("A") | {"body": typed})
    p.on("plan", """echo '{"tasks": [{"id": "A", "title": "Do A", "check": "test -f A.txt"}]}'""")
    p.on("build", "echo $task > $task.txt")
    source = [typed, "--check", "test -f A.txt"] if given == "in words" else ["--from", str(p.plan_file)]
    shown = [p.cli("plan", "new", *source, "--agent", "first", "--review", "off")]
    (own,) = p.repo.glob(".goalward/*.md")
    own.write_text(own.read_text().replace("Do A", typed))
    shown += [p.cli("plan", "add", typed), p.cli("run", "--yes"), p.cli("report", "-o", str(p.root / "report.html"))]
    assert shown[2].returncode == 0
    stored = [own, p.root / "report.html", *filter(Path.is_file, (p.repo / ".git/goalward").rglob("*"))]
    texts = [file.read_text(errors="replace") for file in stored] + [done.stdout + done.stderr for done in shown]
    texts.append(p.git("log", "--all", "--decorate"))
    assert "Use [masked] or [masked]" in texts[-1]
    assert not [secret for secret in SECRETS.values() if any(secret[4:16].lower() in text.lower() for text in texts)]


def test_a_builder_cannot_write_in_another_jobs_temporary_folder(p):
    stray = 'until test -s $dir/where; do sleep 0.05; done; touch "$(cat $dir/where)/stray"; touch $dir/go-A'
    p.plan(
        ["true"],
        A=makes("A") | {"does": "echo $TMPDIR > $dir/where; " + held("A", "ls $TMPDIR > A.txt")["does"]},
        B=makes("B") | {"does": f"{stray}; echo B > B.txt"},
    )
    assert p.run() == 0 and "stray" not in p.show("A.txt")


def test_state_is_readable_by_its_owner_alone(p):
    p.plan(["true"], A=makes("A"))
    assert p.run() == 0
    state = [p.repo / ".git/goalward", *p.repo.glob(".git/goalward/g/journal.db*"), p.repo / ".goalward/g.md"]
    state += [p.home / "goalward-workspaces", *p.home.glob("goalward-workspaces/*")]
    assert [path for path in state if path.stat().st_mode & 0o077] == []


needs_namespace = pytest.mark.skipif(
    sandbox.mechanism() != "landlock" or not sandbox.can_mount(), reason="needs Landlock with a mount namespace"
)


@needs_namespace
@pytest.mark.parametrize("shared", [False, True])
def test_a_check_uses_the_users_files_and_sockets_in_tmp_and_changes_none_unless_tmp_is_opened(p, shared):
    if shared:
        settings = p.repo / "goalward.toml"
        settings.write_text(settings.read_text().replace("writable = [", 'writable = ["/tmp", '))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        Path(folder, "rows").write_text("mine\n")
        server.bind(f"{folder}/database")
        server.listen()
        connect = f"""'{sys.executable}' -Sc 'import socket; socket.socket(socket.AF_UNIX).connect("database")'"""
        (p.script / "check").write_text(f"cd {folder} && grep mine rows && {connect} && echo mine too >> rows")
        p.plan([f"sh {p.script}/check"], A=makes("A"))
        assert p.run() == 0
        assert (Path(folder, "rows").read_text() != "mine\n") == shared


def test_agents_get_only_the_credentials_that_are_named_and_checks_get_all(p):
    p.env |= dict.fromkeys(["GH_TOKEN", "NPM_TOKEN", "AWS_SESSION_TOKEN", "PYPI_TOKEN"], "given")
    p.commit({".npmrc": "//registry.example/:_authToken=${NPM_TOKEN}\n"})
    with (p.repo / "goalward.toml").open("a") as settings:
        settings.write('env = ["AWS_*"]\n')
    p.plan(['test "$GH_TOKEN$PYPI_TOKEN" = givengiven'], A=makes("A") | {"does": "env | grep =given | sort > A.txt"})
    assert p.run() == 0
    assert p.show("A.txt").split() == ["AWS_SESSION_TOKEN=given", "NPM_TOKEN=given"]


def test_without_a_namespace_changed_modes_are_reported_once(p, monkeypatch):
    monkeypatch.setattr(sandbox, "mechanism", lambda: "landlock")
    monkeypatch.setattr(sandbox, "can_mount", lambda: False)
    (p.repo / "README.md").chmod(0o644)
    goal = Goal(Repo.find(p.repo), "g")
    monkeypatch.setattr(Goal, "pool_folder", p.root)
    hazards = Hazards(goal, Settings())
    (p.repo / "README.md").chmod(0o777)
    goal.state.calls.spent.calls += 1
    (noted,) = hazards.events()
    assert isinstance(noted, Noted) and "README.md (644 to 777)" in noted.text
    goal.state.calls.spent.calls += 1
    assert not list(hazards.events())
