"""Nodes for a `Project`: real sshd's of the test's own, on loopback or each in a network namespace."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from project import PATH, wait_for

SSHD = "/usr/sbin/sshd"
IP = "/usr/sbin/ip"


def ip(*args):
    subprocess.run([IP, *args], check=True, capture_output=True)


def keygen(file):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file], check=True)
    return file.with_suffix(".pub").read_text()


def processes_of(home):
    """Those that the test started with this scratch folder as their home."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(home):
                found.append(process)
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


class Node:
    def __init__(self, nodes, name):
        p, number = nodes.p, len(nodes.all) + 1
        self.name, self.hub, self.folder = name, nodes.hub, p.root / name
        self.home, self.bin = self.folder / "home", self.folder / "bin"
        self.home.mkdir(parents=True)
        self.bin.mkdir()
        self.space, self.wire, self.sshd = self.hub and f"{self.hub}-{name}", f"to-{name}", None
        if self.space:
            self.address, self.port = f"10.231.{number}.2", 22
            ip("netns", "add", self.space)
            ip("-n", self.hub, "link", "add", self.wire, "type", "veth", "peer", "name", "eth0", "netns", self.space)
            for space, device, host in ((self.hub, self.wire, 1), (self.space, "eth0", 2)):
                ip("-n", space, "address", "add", f"10.231.{number}.{host}/24", "dev", device)
                ip("-n", space, "link", "set", device, "up")
                ip("-n", space, "link", "set", "lo", "up")
        else:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                self.address, self.port = probe.getsockname()
        (self.folder / "config").write_text(f"""
            ListenAddress {self.address}:{self.port}
            HostKey {self.folder}/key
            AuthorizedKeysFile {p.home}/.ssh/key.pub
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            PermitUserRC no
            GatewayPorts yes
            SetEnv HOME={self.home} NODE={name} LANG=C.UTF-8 PATH={self.bin}:{Path(sys.executable).parent}:{os.defpath}
        """)
        (self.home / ".bashrc").write_text("echo Welcome to a chatty shell\n")
        with (p.home / ".ssh/known_hosts").open("a") as known:
            known.write(f"{name} {keygen(self.folder / 'key')}")
        with (p.home / ".ssh/config").open("a") as config:
            config.write(f"""Host {name}
                HostName {self.address}
                Port {self.port}
                HostKeyAlias {name}
                IdentityFile {p.home}/.ssh/key
                IdentitiesOnly yes
                UserKnownHostsFile {p.home}/.ssh/known_hosts
            """)

    def boot(self):
        inside, log = [IP, "netns", "exec", self.space] if self.space else [], self.folder / "log"
        log.write_text("")
        self.sshd = psutil.Popen([*inside, SSHD, "-D", "-f", self.folder / "config", "-E", log])
        wait_for(lambda: "listening" in log.read_text())

    def hang_up(self):
        """End sshd and its connections. Jobs go on."""
        if self.sshd:
            sessions = [child for child in self.sshd.children() if child.is_running()]
            kill([self.sshd, *sessions])
            self.sshd.wait()
            self.sshd = None

    def power_off(self):
        self.hang_up()
        while left := processes_of(self.home):
            kill(left)

    def cut(self):
        ip("-n", self.hub, "link", "set", self.wire, "down")

    def mend(self):
        ip("-n", self.hub, "link", "set", self.wire, "up")

    def workers(self):
        found = []
        for process in processes_of(self.home):
            with suppress(psutil.Error):
                found += [process] if "goalward.fleet.worker" in process.cmdline() else []
        return found

    def files(self, pattern):
        return list(self.home.glob(f"goalward-nodes/*/{pattern}"))


class Nodes:
    def __init__(self, p, namespaces=False):
        """With `namespaces`, goalward runs in one too, so that the machine's own network is left alone."""
        self.p, self.all = p, []
        self.hub = f"gw{os.urandom(4).hex()}" if namespaces else ""
        if not os.geteuid():  # only as root does sshd need it
            os.makedirs("/run/sshd", exist_ok=True)
        (p.home / ".ssh").mkdir(0o700)
        keygen(p.home / ".ssh/key")
        if self.hub:
            ip("netns", "add", self.hub)
            ip("-n", self.hub, "link", "set", "lo", "up")
            (wrapper := p.root / "bin/goalward").parent.mkdir()
            wrapper.write_text(
                f'#!/bin/sh\nexec {IP} netns exec {self.hub} {shutil.which("goalward", path=PATH)} "$@"\n'
            )
            wrapper.chmod(0o755)
            p.env["PATH"] = f"{wrapper.parent}:{PATH}"

    def start(self, name):
        self.all.append(node := Node(self, name))
        node.boot()
        return node

    def add(self, name, *options):
        node = self.start(name)
        assert self.p.cli("fleet", "add", name, name, "--yes", *options).returncode == 0
        return node

    def temporal(self):
        return [process for process in processes_of(self.p.home) if process.name() == "temporal"]

    def close(self):
        self.p.started.clear()
        while left := processes_of(self.p.home):
            kill(left)
        for node in self.all:
            node.power_off()
            for link in node.files("work/*/pool/state/*/tmp"):
                shutil.rmtree(link.resolve(), ignore_errors=True)
            for lock in node.files("goals/*/lock"):
                Path(lock.read_text().partition(" ")[2] or lock).unlink(missing_ok=True)
        for space in filter(None, [self.hub, *(node.space for node in self.all)]):
            ip("netns", "delete", space)
