"""tox, which starts its commands without the variables that load the other hooks."""

from __future__ import annotations

import os
import subprocess
from typing import Any

from .log import VARIABLE

HOOKS = os.path.dirname(os.path.dirname(__file__))
OF_THE_JOB = ("GOALWARD_", "PORT")


def attach(_tox: Any) -> None:
    """Give them back to every program that tox starts. Each version of tox has its own classes, and all use `Popen`."""
    start = subprocess.Popen.__init__

    def start_with_hooks(self: Any, *arguments: Any, **options: Any) -> None:
        if options.get("env") is not None and VARIABLE in os.environ:
            options["env"] = _with_hooks(options["env"])
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = start_with_hooks  # type: ignore[method-assign]


def _with_hooks(env: dict[str, str]) -> dict[str, str]:
    ours = {name: value for name, value in os.environ.items() if name.startswith(OF_THE_JOB)}
    path = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", HOOKS)]
    return {**ours, **env, "PYTHONPATH": os.pathsep.join([HOOKS, *path])}
