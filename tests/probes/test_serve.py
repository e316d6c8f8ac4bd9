import hashlib
import json
import signal
import socket
import subprocess
import threading

import psutil
import pytest
from running_jobs import gone, until

FILES = "python -m http.server -b 127.0.0.1 $PORT"
SERVER = """
import os, signal
from http.server import HTTPServer, SimpleHTTPRequestHandler
signal.signal(signal.SIGTERM, signal.SIG_IGN)
server = HTTPServer(("127.0.0.1", int(os.environ["PORT"])), SimpleHTTPRequestHandler)
open("pid.tmp", "w").write(str(os.getpid()))
os.rename("pid.tmp", "pid")
server.serve_forever()
"""


def ended(probe):
    pid = int((probe.work / "pid").read_text())
    try:
        return gone(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True


def test_it_runs_by_hand_with_no_port_no_artifacts_folder_and_no_repository(probe):
    probe.write({"health": "ok"})
    result = probe.run("goalward", "probe", "http", "/health", "--serve", FILES, "--status", "200", "--contains", "ok")
    assert result.returncode == 0
    assert "✓ status 200" in result.stdout and f"Artifacts: {probe.root}/tmp/" in result.stdout
    assert [path.name for path in probe.work.iterdir()] == ["health"]


def test_two_probes_of_one_check_each_leave_a_manifest_with_true_hashes(probe):
    commit, folder = probe.commit({"a": "first", "b": "second"}), probe.root / "artifacts"
    for path in "ab":
        assert probe("http", path, "--serve", FILES, GOALWARD_ARTIFACTS=str(folder)).status == 0
    manifests = [json.loads(path.read_text()) for path in folder.glob("*manifest.json")]
    assert [manifest["checkout"]["commit"] for manifest in manifests] == [commit, commit]
    listed = {one["name"]: one["sha256"] for manifest in manifests for one in manifest["artifacts"]}
    assert len(listed) == 4
    assert listed == {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in listed}


def test_secrets_reach_neither_the_output_nor_the_artifacts(probe):
    probe.write({".env": "SIGNING=f00dFeed9876xyzQ\n", "page": "f00dFeed9876xyzQ and hunter2-hunter2"})
    outcome = probe(
        "http", "/page", "--serve", f"echo $API_TOKEN; {FILES}", "--status", "201", API_TOKEN="hunter2-hunter2"
    )
    everything = json.dumps(outcome.manifest) + "".join(path.read_text() for path in outcome.files.values())
    assert everything.count("[masked]") == 6
    assert "hunter2" not in everything and "f00d" not in everything


@pytest.mark.parametrize(
    "command",
    [
        "python server.py",
        "python server.py &",
        pytest.param("(setsid python server.py &); true", marks=pytest.mark.linux),
    ],
)
def test_the_server_is_ended_even_if_it_detaches_and_ignores_signals(probe, command):
    probe.write({"server.py": SERVER})
    assert probe("http", "/", "--serve", command).status == 0
    assert ended(probe)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_server_does_not_outlive_a_probe_that_is_killed(probe, number):
    probe.write({"server.py": SERVER})
    argv = ["goalward", "probe", "http", "/", "--serve", "python server.py", "--ready", "/never"]
    with subprocess.Popen(argv, cwd=probe.work, env=probe.env) as process:
        until((probe.work / "pid").exists)
        process.send_signal(number)
    until(lambda: ended(probe))
    assert process.returncode != 0


def test_a_server_that_crashes_is_reported_with_its_log(probe):
    outcome = probe("http", "/", "--serve", "echo no database >&2; exit 7")
    assert outcome.status == 1
    assert "status 7" in outcome.text and "no database" in outcome.text
    assert outcome.files["server.log"].read_text() == "no database\n"


def test_a_stale_server_on_the_port_is_never_the_one_tested(probe, listen):
    url = listen(lambda _: (200, {}, "stale"))
    probe.write({"page": "fresh"})
    assert probe("http", "/page", "--serve", FILES, "--contains", "fresh", PORT=url.rpartition(":")[2]).status == 0
    fixed = probe("http", url, "--serve", "sleep 100")
    assert fixed.status == 1 and "already listens" in fixed.text


def test_a_stranger_that_takes_the_port_later_is_noticed(probe):
    with socket.socket() as stranger:

        def take():
            until((probe.work / "port").exists)
            stranger.bind(("127.0.0.1", int((probe.work / "port").read_text())))
            stranger.listen()

        threading.Thread(target=take).start()
        outcome = probe("http", "/", "--serve", "echo $PORT > p; mv p port; sleep 100")
    assert outcome.status == 1 and "did not start" in outcome.text


def test_a_server_that_never_listens_fails_in_time(probe):
    outcome = probe("http", "/", "--serve", "sleep 100", "--ready-timeout", "0.2s")
    assert outcome.status == 1 and "nothing listens" in outcome.text and "$PORT" in outcome.text


def test_ready_waits_for_a_path(probe):
    outcome = probe("http", "/late", "--serve", f"(sleep 1; touch late) & {FILES}", "--ready", "/late")
    assert outcome.status == 0


@pytest.mark.parametrize(
    "args",
    [
        ["/health"],
        ["file:///etc/hostname"],
        ["http://"],
        ["http://127.0.0.1:x/"],
        ["https://example.invalid", "--serve", "true"],
    ],
)
def test_an_address_that_cannot_be_meant_is_bad_usage(probe, args):
    assert probe("http", *args).status == 2
