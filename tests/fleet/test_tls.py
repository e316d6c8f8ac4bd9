"""A cluster that the user names is reached with TLS, from the coordinator and through a node's tunnel."""

import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from project import makes

from goalward.store.settings import FleetSettings


@pytest.mark.parametrize(
    ("cluster", "tls", "checked_name"),
    [
        ("temporal.lan:7233/ci", None, "temporal.lan"),
        ("127.0.0.1.example.com:7233", None, "127.0.0.1.example.com"),
        ("[2001:db8::1]:7233", None, "2001:db8::1"),
        ("localhost:7233", True, "localhost"),
        ("temporal.lan:7233", False, None),
        ("localhost:7233", None, None),
        ("127.0.0.1:7233/ci", None, None),
        ("[::1]:7233", None, None),
        ("", True, None),
    ],
)
def test_only_loopback_or_a_setting_goes_without_tls(cluster, tls, checked_name):
    tickets = pytest.importorskip("goalward.fleet.temporal_tickets")
    config = tickets.tls_for(FleetSettings(temporal=cluster, tls=tls))
    assert (config and config.domain) == checked_name


def certificate(folder):
    names = [
        "-subj",
        "/CN=localhost",
        "-addext",
        "subjectAltName=DNS:localhost",
        "-addext",
        "basicConstraints=CA:FALSE",
    ]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", folder / "tls.key"]
    subprocess.run(["openssl", "req", "-x509", *key, *names, "-out", folder / "tls.pem"], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.pem", folder / "tls.key")
    context.set_alpn_protocols(["h2"])
    return context


@contextmanager
def behind_tls(port, context):
    """A port on loopback that takes only TLS, and passes what it gets on to `port`."""

    def relay(client, *_):
        with (
            suppress(OSError),
            context.wrap_socket(client, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", port)) as inner,
        ):
            other = {outer: inner, inner: outer}
            while True:
                source = select.select(other, [], [])[0][0]
                data = source.recv(1 << 16)
                if not data:
                    return
                other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as front:
        front.daemon_threads = True
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield front.server_address[1]
        finally:
            front.shutdown()


@pytest.mark.soak
@pytest.mark.needs("openssl")
def test_a_job_runs_through_a_cluster_whose_certificate_is_trusted_and_not_otherwise(p, nodes, monkeypatch):
    from goalward.fleet import temporal_server

    node = nodes.start("n1")
    node.hang_up()
    config = node.folder / "config"
    config.write_text(config.read_text().replace("SetEnv ", f"SetEnv SSL_CERT_FILE={p.root}/tls.pem "))
    node.boot()
    monkeypatch.setenv("XDG_STATE_HOME", str(p.root / "cluster"))
    try:
        plain_port = int(temporal_server.address("").partition("/")[0].partition(":")[2])
        with behind_tls(plain_port, certificate(p.root)) as port:
            p.configure(f"fleet.temporal = {json.dumps(f'localhost:{port}')}\nfleet.tls = true")
            distrusted = p.cli("fleet", "add", "n1", "n1", "--yes")
            assert distrusted.returncode == 2 and "certificate" in distrusted.stderr

            p.env["SSL_CERT_FILE"] = str(p.root / "tls.pem")
            assert p.cli("fleet", "add", "n1", "n1", "--yes").returncode == 0
            p.plan(["test -f T1.txt"], T1=makes("T1"))
            assert p.cli(*p.run_args(), "--node", "n1").returncode == 0
    finally:
        temporal_server.stop()
