"""Runs a test under each sandbox that this machine has."""

import subprocess
import sys

import pytest

from goalward.jobs import landlock, sandbox

LINUX = ["landlock", "landlock alone", pytest.param("bubblewrap", marks=pytest.mark.needs("bwrap"))]


@pytest.fixture(params=LINUX if sys.platform == "linux" else ["seatbelt"])
def mechanism(request, monkeypatch):
    if request.param.startswith("landlock") and landlock.abi() < 3:
        pytest.skip("this kernel's Landlock is too old")
    if request.param == "bubblewrap" and subprocess.call(["bwrap", "--ro-bind", "/", "/", "true"]):
        pytest.skip("bubblewrap may not make namespaces here")
    monkeypatch.setattr(sandbox, "mechanism", lambda: request.param.removesuffix(" alone"))
    if request.param == "landlock" and not sandbox.can_mount():
        pytest.skip("this machine allows no mount namespace")
    if request.param == "landlock alone":
        monkeypatch.setattr(sandbox, "can_mount", lambda: False)
    return request.param
