"""Scanning a copy of the base commit, to learn which findings were there before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from goalward.errors import UserError
from goalward.probes.git import git, git_names
from goalward.probes.probe import Probe
from goalward.probes.security.findings import ScanFinding, findings_in
from goalward.probes.security.old_findings import anchored
from goalward.probes.security.scanner import Scanner, run_scanner, written_at

TOOL_FOLDERS = (".venv", "venv", "node_modules")  # the scanner itself may be installed in one


def findings_at_base(probe: Probe, scanner: Scanner, base: str) -> list[ScanFinding]:
    """The base's findings, under the names that their files have now. If it cannot be scanned, there are none."""
    root = _copy_of_base(probe.scratch / "base", base)
    if not root:
        probe.remark(f"every finding counts as new: this folder could not be checked out at {base[:12]}")
        return []
    has_links = _link_tool_folders(root)
    scanner_there = replace(scanner, command=scanner.command.replace(str(Path.cwd()), str(root)))
    try:
        with _restoring(_outputs_of_first_scan(probe, scanner)):
            logs = run_scanner(probe, _with_reports_in(scanner_there, root), root, "base").logs
    except UserError as error:
        probe.remark(f"every finding counts as new, since {base[:12]} could not be scanned: {error.cause}")
        return []
    found = [one for one in findings_in(logs, root) if _is_about_base(one, root, has_links)]
    new_names = _new_names(base)
    return [replace(one, file=new_names.get(one.file, one.file)) for one in anchored(found, root)]


def _copy_of_base(copy: Path, base: str) -> Path | None:
    """Check the base out, and return the copy's counterpart of the current folder.

    Only the base's own history is fetched. A scanner that reads every commit would otherwise find the new ones too.
    """
    top = git("rev-parse", "--show-toplevel") or "."
    object_format = git("rev-parse", "--show-object-format")
    git("init", "--quiet", "--template=", f"--object-format={object_format}", str(copy))
    git("-c", "protocol.version=2", "fetch", "--quiet", "--no-tags", "--update-shallow", top, base, cwd=copy)
    if git("checkout", "--quiet", "-B", "base", base, cwd=copy) is None:
        return None
    root = copy / (git("rev-parse", "--show-prefix") or "")
    return root if root.is_dir() else None


def _link_tool_folders(root: Path) -> bool:
    """Lend the copy this folder's installed packages. Returns whether there were any."""
    names = [name for name in TOOL_FOLDERS if os.path.isdir(name) and not (root / name).exists()]
    for name in names:
        (root / name).symlink_to(Path.cwd() / name)
    return bool(names)


def _with_reports_in(scanner: Scanner, root: Path) -> Scanner:
    """The scanner, with each report that is named by its full path in this folder moved to the copy."""
    reports = []
    for path in scanner.reports:
        if path.is_relative_to(Path.cwd()) and str(root / path.relative_to(Path.cwd())) in scanner.command:
            path = path.relative_to(Path.cwd())
        reports.append(path)
    return replace(scanner, reports=tuple(reports))


def _outputs_of_first_scan(probe: Probe, scanner: Scanner) -> set[Path]:
    """The user's reports, and the other files that the command names and has written since the probe began."""
    outputs = set(scanner.reports)
    for word in scanner.words():
        if os.path.isfile(word) and (written_at(Path(word)) or 0) >= probe.started_at:
            outputs.add(Path(word))
    return outputs


@contextmanager
def _restoring(paths: set[Path]) -> Iterator[None]:
    """Put the files back after the block. The command may name them by paths that lead out of the copy."""
    saved = {path: path.read_bytes() for path in paths if path.is_file()}
    try:
        yield
    finally:
        for path, content in saved.items():
            if not path.exists() or path.read_bytes() != content:
                path.write_bytes(content)


def _is_about_base(finding: ScanFinding, root: Path, has_links: bool) -> bool:
    """Whether a finding is about the base, and not about today's packages or files, which the scan could also reach."""
    if finding.commit:
        return True
    if not finding.file:
        return not has_links
    path = root / finding.file
    return os.path.exists(path) and path.resolve().is_relative_to(root)


def _new_names(base: str) -> dict[str, str]:
    """The present name of each file that has been renamed since the base."""
    fields = git_names("diff", "--relative", "-M", "--diff-filter=R", "--name-status", "-z", base)
    return dict(zip(fields[1::3], fields[2::3], strict=True))  # each rename is a status and two names
