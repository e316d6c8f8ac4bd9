"""The programs through which git passes files on their way into and out of a checkout."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from goalward.errors import UserError
from goalward.git.command import enabled

COMMANDS = ("process", "smudge", "clean")


def filters_named(attributes: str) -> set[str]:
    """The filters that the lines of a `.gitattributes` file apply."""
    return set(re.findall(r"(?m)^[^#\n]*\sfilter=(\S+)", attributes))


def require_programs(used: Collection[str], config: Mapping[str, str], root: Path) -> None:
    """Refuse a repository whose files git could not check out or store. It skips a filter that is not `required`."""
    if "lfs" in used and not (shutil.which("git-lfs") and config.keys() & {"filter.lfs.process", "filter.lfs.clean"}):
        fix = "Install git-lfs, then run: git lfs install"
        raise UserError("This repository keeps files in Git LFS, which is not set up here.", fix)
    for name in sorted(used):
        if not enabled(config.get(f"filter.{name}.required")):
            continue
        for key in (f"filter.{name}.{command}" for command in COMMANDS):
            program = _program(config.get(key, ""))
            if program and not shutil.which(root / program if "/" in program else program):
                cause = f"git passes files through the filter {name}, and its program {program} is not installed."
                raise UserError(
                    cause, f"Install it, or let git go on without it: git config filter.{name}.required false"
                )


def _program(command: str) -> str:
    """The program that a filter's command starts with, or "" if only a shell could tell."""
    try:
        word = next(iter(shlex.split(command)), "")
    except ValueError:
        return ""
    if re.search(r"[=$`(){]", word) or word in ("cd", "exec", "if", "case", "command", "export", "eval"):
        return ""
    return os.path.expanduser(word)
