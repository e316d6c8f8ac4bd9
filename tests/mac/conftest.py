import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from agent_bench import script
from checkouts import move_home
from mac import emulation
from mock_model import CLIS
from running_jobs import Bench

from goalward.agents import load_driver
from goalward.jobs import sandbox

HERE = Path(__file__).parent


@pytest.fixture
def mac(p):
    """A project whose `goalward` runs as on a Mac, with a TMPDIR behind a link."""
    if sys.platform != "linux":
        pytest.skip("a Mac needs no emulation")
    bubblewrap = shutil.which("bwrap")
    if not bubblewrap or subprocess.call([bubblewrap, "--ro-bind", "/", "/", "true"]):
        pytest.skip("bubblewrap does not work here")
    programs = p.root / "bin"
    commands = {
        "goalward": [sys.executable, HERE / "emulation.py"],
        "sandbox-exec": [sys.executable, "-I", "-S", HERE / "sandbox_exec.py", bubblewrap],
        "caffeinate": ["true"],
        "osascript": ["true"],
    }
    for name, words in commands.items():
        script(programs / name, f'exec {shlex.join(map(str, words))} "$@"')
    (p.root / "private/var/T").mkdir(parents=True)
    (p.root / "var").symlink_to("private/var")
    p.env |= {"PATH": f"{programs}:{p.env['PATH']}", "TMPDIR": f"{p.root}/var/T/"}
    return p


@pytest.fixture
def on_a_mac(mac, monkeypatch):
    """Makes this process start its jobs as on a Mac."""
    for name in ("PATH", "TMPDIR"):
        monkeypatch.setenv(name, mac.env[name])
    for cli in CLIS:
        load_driver(cli)  # one that was first loaded as on a Mac would stay so for later tests
    move_home(monkeypatch, mac.home)
    emulation.machine(monkeypatch.setattr)
    monkeypatch.setattr(sandbox, "mechanism", lambda: "seatbelt")


@pytest.fixture
def bench(mac, on_a_mac):
    with Bench(mac.root) as bench:
        yield bench
