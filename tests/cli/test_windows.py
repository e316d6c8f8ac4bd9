"""Native Windows, as far as it can be imitated: its name, and none of the modules and calls that it lacks."""

import subprocess
import sys

import pytest
from project import makes

ON_WINDOWS = """
import os, sys
import asyncio, click, platformdirs.unix, psutil, subprocess  # they would look for Windows' own modules
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "resource", "termios"]))
sys.modules["platformdirs"].PlatformDirs = platformdirs.unix.Unix
for name in ("fork", "mkfifo", "geteuid", "killpg", "setsid", "pwrite", "pread"):
    delattr(os, name)
from goalward.__main__ import main
main()
"""
COMMANDS = "plan new Words,plan new --from ../plan.md,plan approve,plan add More,done,review --redo,stop,clear,run"


@pytest.mark.sample(5)
@pytest.mark.parametrize("command", COMMANDS.split(","))
def test_a_command_that_needs_more_than_reading_names_wsl(p, command):
    p.plan(["true"], A=makes("A"))
    p.cli("plan", "new", "--from", str(p.plan_file))
    p.cli("plan", "approve")
    argv = [sys.executable, "-c", ON_WINDOWS, *command.split()]
    done = subprocess.run(argv, cwd=p.repo, env=p.env, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert done.returncode == 2 and "WSL" in done.stderr
