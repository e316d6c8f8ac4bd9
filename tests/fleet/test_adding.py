import json
import socket
import subprocess
import sys

import psutil
import pytest
from project import makes, wait_for
from sshd import keygen, processes_of

from goalward.jobs.capacity import default_jobs


def test_a_user_with_one_machine_imports_nothing_of_the_fleet(p):
    p.plan(["test -f T1.txt"], T1=makes("T1"))
    command = [sys.executable, "-X", "importtime", "-m", "goalward", *p.run_args()]
    done = subprocess.run(command, cwd=p.repo, env=p.env, capture_output=True, text=True)
    assert done.returncode == 0 and "goalward.engine.context" in done.stderr
    assert "goalward.fleet" not in done.stderr and "temporalio" not in done.stderr
    assert p.json("fleet", "status") == {"nodes": []}


@pytest.mark.parametrize(
    ("name", "destination", "cause"),
    [("../up", "n1", "name"), ("local", "n1", "name"), ("n1", "-V", "destination"), ("n1", "n1 ls", "destination")],
)
def test_a_name_or_destination_that_could_mean_something_else_is_refused(p, name, destination, cause):
    done = p.cli("fleet", "add", "--yes", "--", name, destination)
    assert done.returncode == 2 and cause in done.stderr


def test_a_node_that_was_never_added_is_named_before_anything_starts(p):
    p.plan(["true"], T1=makes("T1"))
    for done in (p.cli(*p.run_args(), "--node", "big"), p.cli("fleet", "remove", "big")):
        assert done.returncode == 2 and "no node named 'big'" in done.stderr
    assert not p.calls()


def test_nothing_is_installed_without_consent_or_on_a_host_with_another_key(p, nodes):
    node = nodes.start("n1")
    asked = p.cli("fleet", "add", "n1", "n1")
    assert asked.returncode == 3 and "install itself" in asked.stdout
    (p.home / ".ssh/known_hosts").write_text(f"n1 {keygen(p.root / 'other')}")
    refused = p.cli("fleet", "add", "n1", "n1", "--yes")
    assert refused.returncode == 2 and "Host key verification failed" in refused.stderr
    assert not node.files("*") and p.json("fleet", "status") == {"nodes": []}


@pytest.mark.soak
def test_a_node_that_allows_no_tunnel_is_not_added_and_keeps_nothing(p, nodes):
    node = nodes.start("n1")
    node.hang_up()
    with (node.folder / "config").open("a") as config:
        config.write("DisableForwarding yes\n")
    node.boot()
    done = p.cli("fleet", "add", "n1", "n1", "--yes")
    assert done.returncode == 2 and "forwarding" in done.stderr
    assert not node.files("*") and not nodes.temporal()


def test_a_node_is_described_opens_no_port_and_is_drained_before_it_is_removed(p, nodes):
    node = nodes.add("n1", "-j", "1")
    (described,) = p.json("fleet", "status")["nodes"]
    assert (described["name"], described["state"], described["jobs"]) == ("n1", "ready", 1)
    assert described["cores"] >= 1 and described["memory"] > 1 << 28
    waits = 'until test -f "$dir/go"; do sleep 0.05; done; echo "${NODE:-local}" > $task.txt'
    p.plan(["test -f T1.txt"], T1=makes("T1") | {"does": waits})
    first = p.start(*p.run_args(jobs=1), "--node", "n1")
    wait_for(p.calls)
    ours = [*processes_of(p.home), *processes_of(node.home), node.sshd, *node.sshd.children(recursive=True)]
    pids = {process.pid for process in ours}
    listening = [one.laddr.ip for one in psutil.net_connections() if one.pid in pids and one.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    (relay,) = [one.laddr for worker in node.workers() for one in worker.net_connections() if one.status == "LISTEN"]
    with socket.create_connection(relay, timeout=30) as stranger:
        stranger.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")  # to which Temporal would answer with its settings
        assert stranger.recv(1) == b""

    p.crash(first)
    removal = p.start("fleet", "remove", "n1")
    wait_for(lambda: p.json("fleet", "status")["nodes"][0]["state"] == "draining")
    (p.script / "go").touch()
    assert removal.wait(60) == 1, "its work has not been collected"
    assert p.resume() == 0 and p.show("T1.txt") == "n1\n" and len(p.calls()) == 1
    assert p.json("fleet", "remove", "n1") == {"removed": "n1"}
    assert not node.files("*") and not nodes.temporal() and not processes_of(node.home)


def test_a_node_is_not_removed_while_it_holds_work_whose_goal_cannot_be_found(p, nodes):
    node = nodes.add("n1", "-j", "1")
    p.plan(["test -f T1.txt"], T1=makes("T1") | {"does": 'until test -f "$dir/go"; do sleep 0.05; done; touch T1.txt'})
    run = p.start(*p.run_args(jobs=1), "--node", "n1")
    wait_for(p.calls)
    p.crash(run)
    (p.script / "go").touch()
    wait_for(lambda: not p.json("fleet", "status")["nodes"][0]["running"])
    p.repo = p.repo.rename(p.root / "moved")

    elsewhere = p.cli("fleet", "remove", "n1", cwd=p.home)
    assert elsewhere.returncode == 1 and "has moved" in elsewhere.stderr
    here = p.cli("fleet", "remove", "n1")
    assert here.returncode == 1 and str(p.repo) in here.stderr

    (venv,) = node.files("venv")
    (venv / "bin").rename(venv / "broken")
    assert p.cli("fleet", "remove", "n1").returncode != 0, "a node that cannot say what it holds may hold work"
    (venv / "broken").rename(venv / "bin")

    assert p.resume() == 0 and p.landed() == ["T1"] and len(p.calls()) == 1
    assert p.json("fleet", "remove", "n1") == {"removed": "n1"}


@pytest.mark.soak
def test_a_node_that_is_removed_during_a_run_finishes_its_job_and_gets_no_other(p, nodes):
    node = nodes.add("n1", "-j", "1")
    waits = 'until test -f "$dir/go.${NODE:-local}"; do sleep 0.05; done; echo "${NODE:-local}" > $task.txt'
    p.plan(["true"], **{f"T{number}": makes(f"T{number}") | {"does": waits} for number in range(1, 13)})
    run = p.start(*p.run_args(jobs=default_jobs() + 1))
    wait_for(lambda: len(p.calls()) == default_jobs() + 1)
    running = len(p.json("fleet", "status")["nodes"][0]["running"])
    removal = p.start("fleet", "remove", "n1")
    wait_for(lambda: p.json("fleet", "status")["nodes"][0]["state"] == "draining")
    (p.script / "go.n1").touch()
    assert removal.wait(60) == 0
    (p.script / "go.local").touch()
    assert run.wait(60) == 0 and len(p.calls()) == 12
    assert [p.show(f"{task}.txt") for task in p.landed()].count("n1\n") == running > 0
    assert not node.files("*") and not nodes.temporal()


@pytest.mark.soak
def test_a_node_that_is_off_is_reported_passed_over_and_can_be_forgotten(p, nodes):
    node = nodes.add("n1")
    node.power_off()
    assert p.json("fleet", "status")["nodes"][0]["state"] == "unreachable"
    p.plan(["true"], **{name: makes(name) for name in ("T1", "T2", "T3")})
    refused = p.cli(*p.run_args(), "--node", "n1", "--json")
    assert refused.returncode == 2 and "n1 cannot be reached" in json.loads(refused.stdout)["error"]
    assert p.cli("run", "--node", "n1", "--node", "local").returncode == 0
    assert p.cli("fleet", "remove", "n1").returncode == 0 and node.files("venv")
    assert p.json("done")["done"]
