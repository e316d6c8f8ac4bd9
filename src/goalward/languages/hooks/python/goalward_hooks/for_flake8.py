"""flake8, which unlike other linters would read the packages that set-up has installed in the workspace."""

from __future__ import annotations

from typing import Any

NOT_THE_PROJECT = (".venv", ".goalward-installed")


def attach(discover_files: Any) -> None:
    expand_paths = discover_files.expand_paths

    def expand_own_paths(**options: Any) -> Any:
        return expand_paths(**{**options, "exclude": [*options["exclude"], *NOT_THE_PROJECT]})

    discover_files.expand_paths = expand_own_paths
