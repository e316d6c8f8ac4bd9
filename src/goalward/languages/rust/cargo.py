"""Cargo's checks, and its build folder."""

import posixpath
import re
from pathlib import PurePosixPath

from goalward.languages.jobs import JobFacts
from goalward.languages.tree import ProposedChecks, Tree, inside

CLIPPY_FILES = ("clippy.toml", ".clippy.toml")
BUILD_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
BUILD_SETTING = r"""(?m)^[^#\n]*\b(?:target|build)-dir["']?\s*=\s*["']+([^"'\n]*)"""


def propose(tree: Tree) -> ProposedChecks:
    found = ProposedChecks()
    workspaces: list[str] = []
    for folder in tree.folders("Cargo.toml"):
        if any(PurePosixPath(folder).is_relative_to(outer) for outer in workspaces):
            continue
        scope = ""
        if "workspace" in tree.data(folder, "Cargo.toml"):
            workspaces.append(folder)
            scope = " --workspace"
        found.tests.append(inside(folder, f"cargo test{scope}"))
        if folder in tree.folders(*CLIPPY_FILES) or "lints.clippy" in tree.text(folder, "Cargo.toml"):
            found.lints.append(inside(folder, f"cargo clippy{scope}"))
    return found


def builds_elsewhere(job: JobFacts) -> bool:
    """Whether a variable or a setting would have Cargo build outside the workspace.

    Cargo names a crate's output alike in every copy of the project, and takes it for fresh if it is newer than the
    sources. In a shared folder a broken tree would therefore run the tests that a sound one has just built.
    """
    if any(name in job.variables for name in BUILD_VARIABLES):
        return True
    workspace = PurePosixPath(job.workspace)
    home = job.variables.get("CARGO_HOME") or f"{job.variables.get('HOME')}/.cargo"
    for folder in (home, *(f"{above}/.cargo" for above in (workspace, *workspace.parents))):
        settings = f"{job.read(f'{folder}/config') or ''}\n{job.read(f'{folder}/config.toml') or ''}"
        if re.search(r"(?m)^\s*include\s*=", settings):
            return True
        for value in re.findall(BUILD_SETTING, settings):
            place = posixpath.normpath(posixpath.join(posixpath.dirname(folder), value))
            if "{" in value or not PurePosixPath(place).is_relative_to(workspace):
                return True
    return False
