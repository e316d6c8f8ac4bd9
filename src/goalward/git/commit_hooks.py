"""The user's commit hooks: where they are, and which of the repository's files are their settings."""

import json
import os
import re
from functools import cache
from pathlib import Path

from goalward.git.repo import Repo

NAMES = ("pre-commit", "commit-msg")
SETTINGS_FILE = re.compile(
    r"""
    \.husky/.*
    | (?:.*/)? (?:
        \.pre-commit-config\.ya?ml
        | \.?lefthook[\w.-]*
        | \.(?:lintstaged|commitlint)rc(?:\.\w+)?
        | (?:lint-staged|commitlint)\.config\.\w+
        | \.gitlint
    )
    """,
    re.VERBOSE,
)
PACKAGE_FILE = "package.json"  # some hook frameworks keep their settings in it, under these keys
PACKAGE_KEYS = ("lint-staged", "commitlint", "husky", "simple-git-hooks")


@cache
def installed(repo: Repo) -> dict[str, Path]:
    """By name, the hooks that `git commit` would run in the user's checkout."""
    folder = repo.git_dir / "hooks"
    if configured := repo.config().get("core.hookspath"):
        folder = repo.root / os.path.expanduser(configured)
    return {name: folder / name for name in NAMES if _is_program(folder / name)}


def _is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def defines_hooks(repo: Repo, path: str) -> bool:
    """Whether a file of the repository is a hook, lies beside one, or holds the settings of a hook framework."""
    if SETTINGS_FILE.fullmatch(path):
        return True
    file = repo.root / path
    return any(file.is_relative_to(hook.parent) or file == hook.resolve() for hook in installed(repo).values())


def with_hook_keys(package: bytes, original: bytes) -> bytes:
    """A package.json whose settings for hooks are the original's."""
    try:
        now = json.loads(package)
        before = json.loads(original)
    except ValueError:
        return package
    if not isinstance(now, dict) or not isinstance(before, dict):
        return package
    if all(now.get(key) == before.get(key) for key in PACKAGE_KEYS):
        return package
    other_keys = {key: value for key, value in now.items() if key not in PACKAGE_KEYS}
    hook_keys = {key: before[key] for key in PACKAGE_KEYS if key in before}
    return json.dumps(other_keys | hook_keys, indent=2).encode() + b"\n"
