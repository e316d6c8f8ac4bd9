"""Each package manager that is installed, asked about a lock file that it wrote itself. No registry is needed."""

import json
import os
import re
import shutil
import subprocess

import pytest

from goalward.languages import LANGUAGES
from goalward.projects.tree import ProjectTree

NODE = {"name": "shop", "version": "1.0.0", "license": "MIT"}
NODE_FILES = {"package.json": json.dumps(NODE | {"dependencies": {"a": "file:./a"}})} | {
    f"{name}/package.json": json.dumps(NODE | {"name": name}) for name in "ab"
}
NODE_EDIT = ("package.json", '"a":', '"b": "file:./b", "a":')
PROJECT = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = []\n'
PYTHON_FILES = {"pyproject.toml": PROJECT.format("shop"), "b/pyproject.toml": PROJECT.format("b")}
PYTHON_EDIT = ("pyproject.toml", "[]", '["b @ file://FOLDER/b"]')
CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n'
RUST_FILES = {
    "Cargo.toml": CRATE.format("shop"),
    "src/lib.rs": "",
    "b/Cargo.toml": CRATE.format("b"),
    "b/src/lib.rs": "",
}
GO_FILES = {
    "go.mod": "module shop\n\ngo 1.20\n\nreplace example.com/b => ./b\n\nrequire example.com/b v1.0.0\n",
    "shop.go": 'package shop\n\nimport _ "example.com/b"\n',
    "b/go.mod": "module example.com/b\n\ngo 1.20\n",
    "b/b.go": "package b\n",
}
MANAGERS = {
    "npm": ("package-lock.json", NODE_FILES, NODE_EDIT),
    "pnpm": ("pnpm-lock.yaml", NODE_FILES, NODE_EDIT),
    "yarn": ("yarn.lock", NODE_FILES, NODE_EDIT),
    "bun": ("bun.lock", NODE_FILES, NODE_EDIT),
    "uv": ("uv.lock", PYTHON_FILES, PYTHON_EDIT),
    "poetry": ("poetry.lock", PYTHON_FILES, PYTHON_EDIT),
    "pdm": ("pdm.lock", PYTHON_FILES, PYTHON_EDIT),
    "cargo": ("Cargo.lock", RUST_FILES, ("Cargo.toml", "[dependencies]", '[dependencies]\nb = { path = "b" }')),
    "go": ("go.sum", GO_FILES, ("go.mod", "replace example.com/b => ./b", "")),
}


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_manager_tells_a_stale_lock_file_from_a_current_one(manager, tmp_path):
    if not shutil.which(manager):
        pytest.skip(f"needs {manager}")
    lock, files, (manifest, old, new) = MANAGERS[manager]
    folder = tmp_path / "shop"

    def run(command):
        env = os.environ | {"TMPDIR": str(tmp_path), "GOPROXY": "off", "YARN_ENABLE_TELEMETRY": "0"}
        env |= {"PDM_CHECK_UPDATE": "0", "DO_NOT_TRACK": "1", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
        return subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"], cwd=tmp_path / "shop", env=env, text=True, capture_output=True
        )

    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    names = [*files, lock]
    if manager == "yarn" and not run("yarn --version").stdout.startswith("1."):
        names.append(".yarnrc.yml")
    tree = ProjectTree(dict.fromkeys(names, b""))
    checks = [check for language in LANGUAGES for check in language.dependencies.lock_checks(tree)]
    check = next(check for check in checks if check.path == lock)
    renewed = run(check.renew)
    assert renewed.returncode == 0, renewed.stdout
    shutil.rmtree(folder / "node_modules", ignore_errors=True)
    current = run(check.command)
    assert current.returncode == 0, current.stdout
    assert not (folder / "node_modules" / "a").exists()
    (folder / manifest).write_text(files[manifest].replace(old, new.replace("FOLDER", str(folder))))
    stale = run(check.command)
    assert stale.returncode and re.search(check.stale, stale.stdout), stale.stdout
