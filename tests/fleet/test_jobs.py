import asyncio
import json
import os
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from mock_model import point, serve
from project import PYTEST, alive, makes, wait_for
from sshd import kill

SIGNS = 'echo "${NODE:-local}" > $task.txt'
WAITS = 'until test -f "$dir/go"; do sleep 0.05; done; '


def signs(name, first=""):
    return makes(name) | {"does": first + SIGNS}


def run_on(p, *names, **options):
    return p.cli(*p.run_args(**options), *(f"--node={name}" for name in names))


def test_work_checks_and_reviews_happen_on_the_named_node_and_come_back_whole(p, pair):
    p.commit({"test_it.py": "import os\n\ndef test_it():\n    assert os.path.exists('T2.txt')\n"})
    p.git("tag", "-a", "v1", "-m", "One")
    odd = "git describe > tag; head -c 6000000 /dev/urandom > big; git hash-object big > sum; echo > 'é é'; "
    p.on("review", """echo $NODE >> "$dir/reviewers"; echo '{"findings": []}'""")
    keeps = "echo $NODE > $GOALWARD_ARTIFACTS/where.txt; test -f T1.txt"
    p.plan([PYTEST, keeps], T1=signs("T1", odd) | {"files": ""}, T2=makes("T2", after="T1"))
    done = run_on(p, "n1", review="standard")
    assert done.returncode == 0 and p.landed() == ["T1", "T2"] and "passed on n1" in done.stdout
    assert (p.show("T1.txt"), p.show("tag"), p.show("é é")) == ("n1\n", "v1\n", "\n")
    assert p.show("sum") == p.git("rev-parse", "goalward/g:big")
    assert set((p.script / "reviewers").read_text().split()) == {"n1"}
    assert {file.read_text() for file in p.repo.glob(".git/goalward/g/jobs/*/artifacts/where.txt")} == {"n1\n"}
    p.git("fsck", "--connectivity-only")


def test_work_that_a_builder_set_aside_on_a_node_comes_home(p, pair):
    experiments = "git worktree add -q --detach trial && echo an idea > trial/idea.txt && "
    p.plan(["true"], T1=signs("T1", experiments))
    assert run_on(p, "n1").returncode == 0 and p.show("T1.txt") == "n1\n"
    assert "idea.txt" not in p.git("ls-tree", "-r", "--name-only", "goalward/g")
    (ref,) = p.git("for-each-ref", "--format=%(refname)", "refs/goalward/g/kept/set-aside").split()
    assert p.git("show", f"{ref}:idea.txt").strip() == "an idea"


def test_builders_spread_over_the_machines_and_one_accounts_limit_holds_for_all(p, pair):
    meets = 'until [ $(ls -d "$dir"/calls/build.* | wc -l) -ge 3 ]; do sleep 0.05; done; '
    counts = 'mkdir "$dir/in.$task"; ls -d "$dir"/in.* | wc -l >> "$dir/counts"; ' + meets + 'rmdir "$dir/in.$task"; '
    settings = p.repo / "goalward.toml"
    settings.write_text(settings.read_text().replace("[agents.first]", "[agents.first]\njobs = 3"))
    p.plan(["true"], **{f"T{n}": signs(f"T{n}", counts) for n in range(1, 7)})
    assert run_on(p, "local", "n1", "n2", jobs=6).returncode == 0
    assert {p.show(f"T{n}.txt").strip() for n in range(1, 7)} == {"local", "n1", "n2"}
    assert max(map(int, (p.script / "counts").read_text().split())) <= 3


def test_a_transcript_streams_back_and_a_stop_ends_the_job_and_keeps_its_work(p, pair):
    p.plan(["true"], T1=signs("T1", "test -f half && "))
    p.on("build.T1.1", "echo half > half; echo Thinking aloud; sleep 100")
    run = p.start(*p.run_args(), "--node", "n2")
    wait_for(lambda: p.calls() and "Thinking aloud" in p.cli("log", "T1").stdout)
    assert p.cli("stop").returncode == 0 and run.wait(60) == 1 and not alive(p.calls()[0].pid)
    assert p.resume() == 0 and (p.show("half"), p.show("T1.txt")) == ("half\n", "n2\n")


def test_copy_files_go_only_to_a_node_that_is_allowed_them(p, pair):
    p.commit({".gitignore": ".env\ngoalward.toml\n"})
    p.write({".env": "TOKEN=ab12cd34ef56gh78ij90\n"})
    p.configure('copy = [".env"]')
    both = 'until [ -d "$dir/calls/build.T1.1" -a -d "$dir/calls/build.T2.1" ]; do sleep 0.05; done; '
    looks = both + 'if test -f .env; then cat .env; touch "$dir/seen.$NODE"; fi; '
    p.plan(["test -f .env"], T1=signs("T1", looks), T2=signs("T2", looks))
    assert run_on(p, "n1", "n2").returncode == 0
    assert {p.show("T1.txt"), p.show("T2.txt")} == {"n1\n", "n2\n"}
    assert [file.name for file in p.script.glob("seen.*")] == ["seen.n2"]
    places = [pair.all[0].home, p.repo / ".git", pair.p.home / ".local/state/goalward/fleet"]
    assert subprocess.run(["grep", "-rq", "--exclude-dir=venv", "ab12cd34ef56gh78ij90", *places]).returncode == 1


def test_a_label_sends_a_check_and_its_builder_to_the_node_that_has_it(p, pair):
    p.configure('fleet.labels.gpu = ["cuda"]')
    check = 'test "$NODE" = n2 && test -f T1.txt # cuda'
    p.plan([check], T1=signs("T1") | {"check": check})
    assert run_on(p).returncode == 0 and p.show("T1.txt") == "n2\n"


def test_an_agent_or_a_tool_is_used_where_it_is_installed(p, pair):
    for program, text in ((pair.all[1].bin / "far-agent", "echo $NODE > T1.txt"), (p.root / "near-tool", "true")):
        program.write_text(f"#!/bin/sh\n{text}\n")
        program.chmod(0o755)
    p.env["PATH"] += f":{p.root}"
    p.configure('agents.far.command = ["far-agent"]')
    p.plan(["near-tool && test -f T1.txt"], T1=makes("T1"))
    assert run_on(p, "n1", "n2", agents=("far",)).returncode == 0 and p.show("T1.txt") == "n2\n"


@pytest.mark.needs("claude")
def test_a_real_cli_uses_each_nodes_own_login_and_one_that_has_expired_sends_the_call_elsewhere(p, pair):
    rules = {"status": 401}, {"when": "Carry out task T1 now.", "run": "echo $NODE > T1.txt"}
    real = shutil.which("claude")
    with ExitStack() as stack:
        for node, rule in zip(pair.all, rules, strict=True):
            model = stack.enter_context(serve(p.root / f"model-{node.name}", rule))
            login = point("claude", model.server_port, node.home) | {"PATH": os.environ["PATH"]}
            command = shlex.join(["env", *map("=".join, login.items()), real])
            (node.bin / "claude").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (node.bin / "claude").chmod(0o755)
            stack.callback((node.bin / "claude").unlink)
        assert [node["agents"] for node in p.json("fleet", "status")["nodes"]] == [{"claude": True}] * 2
        p.env["PATH"] = p.env["PATH"].replace(os.path.dirname(real), "/nowhere")
        p.plan(["true"], T1=makes("T1"))
        assert run_on(p, "n1", "n2", agents=("claude",)).returncode == 0 and p.show("T1.txt") == "n2\n"
    assert "echo $NODE > T1.txt" in p.cli("log", "T1").stdout
    assert len(list(p.repo.glob(".git/goalward/g/jobs/*-build-T1"))) == 2


def test_a_job_on_a_node_is_sandboxed_and_cannot_read_other_jobs(p, pair):
    home = pair.all[0].home
    tries = f'! touch "{home}/mark" && ! cat "{home}"/goalward-nodes/*/goals/*/orders/*/order && '
    p.plan(["true"], T1=signs("T1", tries))
    assert run_on(p, "n1").returncode == 0 and not (home / "mark").exists()


def test_a_repository_with_submodules_stays_here(p, pair):
    p.commit({".gitmodules": '[submodule "a"]\npath = a\nurl = ./a\n'})
    p.plan(["true"], T1=signs("T1"))
    refused = run_on(p, "n1")
    assert refused.returncode == 2 and "submodules" in refused.stderr and not p.calls()


def test_a_job_is_adopted_whether_the_worker_temporal_or_the_coordinator_is_killed(p, pair):
    node = pair.all[0]
    slow = f'test -f T1.txt && touch "{p.script}/checking" && until test -f "{p.script}/on"; do sleep 0.05; done'
    p.plan(["true"], T1=signs("T1", WAITS) | {"check": slow})
    run = p.start(*p.run_args(), "--node", "n1")
    wait_for(p.calls)
    for victims in (node.workers, pair.temporal):
        before = set(node.workers())
        kill(victims())
        wait_for(lambda before=before: set(node.workers()) - before)
    p.crash(run)
    (p.script / "go").touch()
    run = p.start("run")
    wait_for((p.script / "checking").exists)
    p.crash(run)
    (p.script / "on").touch()
    assert p.resume() == 0 and p.landed() == ["T1"] and len(p.calls()) == 1


def test_a_setting_points_at_another_temporal_server(p, pair, monkeypatch):
    from goalward.fleet import temporal_server

    monkeypatch.setenv("XDG_STATE_HOME", str(p.root / "cluster"))
    try:
        address = temporal_server.address("")
        p.configure(f"fleet.temporal = {json.dumps(address)}")
        p.plan(["true"], T1=signs("T1"))
        kill(pair.temporal())
        assert run_on(p, "n1").returncode == 0 and p.show("T1.txt") == "n1\n" and not pair.temporal()
    finally:
        temporal_server.stop()


def test_a_worker_obeys_only_a_ticket_that_its_coordinator_signed(pair, monkeypatch):
    from goalward.fleet import temporal_server, temporal_tickets
    from goalward.store.settings import FleetSettings

    monkeypatch.setenv("HOME", str(pair.p.home))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    obeyed, key = [], os.urandom(32)

    async def run(job):
        obeyed.append(job)

    async def hand_in_both():
        client = await temporal_tickets.connect(temporal_server.address(""), FleetSettings())
        async with temporal_tickets.worker(client, "queue", key, {"run": run}):
            await temporal_tickets.TaskQueue(client, "queue", b"another key").hand_in("run", "foreign")
            await temporal_tickets.TaskQueue(client, "queue", key).hand_in("run", "own")

    asyncio.run(hand_in_both())
    assert obeyed == ["own"]


def test_a_check_on_a_node_does_not_run_that_users_bashrc(p, pair):
    p.plan(["echo looking; test -f T1.txt"], T1=makes("T1"))
    assert run_on(p, "n1").returncode == 0
    logged = p.cli("log", "AC-1").stdout
    assert "on n1" in logged and "│ looking" in logged and "chatty" not in logged
