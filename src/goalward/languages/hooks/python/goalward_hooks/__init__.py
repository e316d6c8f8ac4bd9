"""Hooks that run inside a check, on the project's own Python: 3.7 or later, and only its standard library.
Those for Go, Cargo, CTest and Maven run on goalward's.

This file is on the start-up path of every Python program in a check, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOKED = {
    "_pytest.config": "goalward_hooks.for_pytest",
    "unittest": "goalward_hooks.for_unittest",
    "tox": "goalward_hooks.for_tox",
    "flake8.discover_files": "goalward_hooks.for_flake8",
}


class Watcher:
    """Calls a hook's `attach` once its runner has been imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in HOOKED:
            return None
        others = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or not hasattr(spec.loader, "path"):  # any other loader is shared between modules
            return spec
        execute = spec.loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            __import__(HOOKED[name], fromlist=["attach"]).attach(module)

        spec.loader.exec_module = execute_and_attach
        return spec


def install() -> None:
    if "GOALWARD_TESTS" in os.environ or "GOALWARD_WORKER" in os.environ:
        sys.meta_path.insert(0, Watcher())
    _run_next_sitecustomize()


def _run_next_sitecustomize() -> None:
    """Python runs only the first on its path, and ours must not hide the project's or the system's."""
    from importlib.machinery import PathFinder

    here = os.path.dirname(os.path.dirname(__file__))
    spec: Any = PathFinder.find_spec("sitecustomize", sys.path[sys.path.index(here) + 1 :])
    if spec and spec.origin:
        module = sys.modules["sitecustomize"] = type(sys)("sitecustomize")
        module.__file__ = spec.origin
        module.__spec__ = spec
        spec.loader.exec_module(module)
