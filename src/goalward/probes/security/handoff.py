"""`--handoff`: giving a scanner that runs elsewhere its scope, and knowing which tree a report is about."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from goalward.probes.errors import Waiting
from goalward.probes.git import git, git_names
from goalward.probes.probe import Probe
from goalward.probes.security.sarif import Log, read_log


def hand_off(probe: Probe, reports: Sequence[Path], base: str | None) -> list[Log]:
    """Write what an outside scanner needs, and return its reports once they are about this tree."""
    tree = probe.committed().tree
    scope = _save_scope(probe, base)
    where = " and ".join(map(str, reports)) or "a file that you then give with --sarif"
    fix = f'Give {scope} to the scanner. Save its SARIF, with "properties": {{"tree": "{tree}"}}, as {where}.'
    if not reports or not all(report.exists() for report in reports):
        raise Waiting("The outside scanner has not reported yet.", fix)
    logs = [read_log(report) for report in reports]
    if not all(_names_tree(names, tree) for names in _scanned_by_each_run(logs)):
        raise Waiting(f"The report does not name tree {tree[:12]}.", fix)
    return logs


def _save_scope(probe: Probe, base: str | None) -> Path:
    checkout = probe.committed()
    since = base or git("hash-object", "-t", "tree", os.devnull) or ""  # with no base, since the empty tree
    diff = git("diff-tree", "-r", "-p", "-M", since, "HEAD") or ""
    files = git_names("diff-tree", "-r", "--name-only", "-z", "--diff-filter=d", since, "HEAD")
    patch = probe.save("handoff.diff", f"{diff}\n")
    scope = {"tree": checkout.tree, "commit": checkout.commit, "base": base, "files": files, "diff": patch.name}
    path = probe.save_json("handoff.json", scope)
    probe.facts["handoff"] = str(path)
    return path


def other_tree_in(logs: list[Log], tree: str) -> str | None:
    """What a run says it scanned, if that is neither this tree nor a commit of it."""
    for names in _scanned_by_each_run(logs):
        if names and not _names_tree(names, tree):
            return names[0]
    return None


def _scanned_by_each_run(logs: list[Log]) -> list[list[str]]:
    return [log.scanned_objects(run) for log in logs for run in log.runs]


def _names_tree(names: list[str], tree: str) -> bool:
    hashes = [name for name in names if re.fullmatch("[0-9a-f]{7,64}", name)]
    return any(git("rev-parse", "--verify", f"{name}^{{tree}}") == tree for name in hashes)
