"""Putting this very goalward on a node: the files that are running here, whether from a wheel or a checkout."""

import os
import re
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from shlex import quote
from tempfile import TemporaryFile

from msgspec.structs import replace

import goalward
from goalward.errors import UserError
from goalward.fleet import nodes, ssh
from goalward.fleet.nodes import Node
from goalward.git.repo import OLDEST_GIT
from goalward.system.digest import digest

PACKAGE = Path(goalward.__file__).parent
UNNEEDED = ("apprise", "rich", "textual")  # a node draws no views and sends no notifications
KIND = "import platform, sys; print(sys.implementation.cache_tag, sys.platform, platform.machine())"
LOADS = "import goalward.fleet.worker, psutil"


def survey(name: str, destination: str) -> tuple[Node, str]:
    """The node as we would install it, and the Python that we would use. This changes nothing."""
    home, path = _home_and_path(destination)
    git, python = _git_and_python(destination, path)
    if tuple(map(int, re.findall(r"\d+", git)[:2])) < OLDEST_GIT:
        raise UserError(f"{destination} has {git or 'no git'}.", "Install git 2.38 or newer there.")
    if not python:
        raise UserError(f"{destination} has no Python 3.11 or newer.", "Install it there.")
    # Two coordinators may share a node, and two nodes a home folder. Workspaces lie here, so it is no dot folder.
    root = f"{home}/goalward-nodes/{name}-{os.urandom(4).hex()}"
    return Node(name, destination, root, path), python


def _home_and_path(destination: str) -> tuple[str, str]:
    """The user's home there, and a PATH of what only ssh's own PATH has, followed by that of a login shell."""
    script = 'echo "$HOME"; echo "$PATH"; "$SHELL" -l -c env </dev/null 2>/dev/null | grep ^PATH= | tail -1; echo'
    home, plain_path, login_path, *_ = ssh.run(destination, script, timeout=60).splitlines()
    login = login_path.removeprefix("PATH=").split(":")
    only_plain = [folder for folder in plain_path.split(":") if folder not in login]
    folders = dict.fromkeys(filter(None, only_plain + login))
    return home, ":".join(folders)


def _git_and_python(destination: str, path: str) -> tuple[str, str]:
    """What `git version` says there, and the first Python that is new enough. Either may be ""."""
    pythons = [f"python3.{sys.version_info.minor}", "python3"]
    pythons += [f"python3.{minor}" for minor in range(11, 16)]
    pythons.append(os.path.realpath(sys.executable))
    suits = quote("import sys, venv; assert sys.version_info >= (3, 11); print(sys.executable)")
    find_python = f"for p in {shlex.join(pythons)}; do $p -c {suits} && break; done; echo"
    script = f"PATH={quote(path)}; git version || echo; {find_python}"
    git, python, *_ = ssh.run(destination, script, timeout=60).splitlines()
    return git, python


def install(node: Node, python: str) -> Node:
    """Make our folder on the node, with goalward in it. Returns the node with the fingerprints of that."""
    root = quote(node.root)
    script = f"mkdir -p {root} && chmod 700 {root} && {quote(python)} -m venv --without-pip {root}/venv"
    ssh.run(node.destination, script)
    return _update(node)


def uninstall(node: Node) -> None:
    """End our jobs on the node, and remove our folder."""
    ssh.run(node.destination, f"({ssh.module(node, 'host', 'uninstall')}); rm -rf {quote(node.root)}", timeout=300)


def is_current(node: Node) -> bool:
    return node.code == _code()


def refresh(node: Node) -> Node:
    """Bring a node up to date after goalward has changed here."""
    with node.lock("install"):
        node = nodes.named(node.name)  # another goal may have updated it while we waited
        if not is_current(node):
            node = _update(node)
            if not node.removed:  # meanwhile
                node.save()
    return node


def _update(node: Node) -> Node:
    _send(node, ((file, f"goalward/{file.relative_to(PACKAGE)}") for file in _sources()))
    versions = {name: library.version for name, library in _libraries().items()}
    libraries = digest(repr(versions))
    if node.libraries != libraries and not _copy_libraries(node):
        _pip_install(node, versions)
    return replace(node, code=_code(), libraries=libraries)


def _pip_install(node: Node, versions: dict[str, str]) -> None:
    python = quote(node.python)
    pins = [f"{name}=={version}" for name, version in versions.items()]
    wanted = shlex.join([*_requirements("goalward").values(), *pins])
    # What was copied has no records, so pip would not know to replace it.
    pip = f"{python} -m pip install --quiet --no-input --ignore-installed {wanted}"
    try:
        ssh.run(node.destination, f"{python} -m ensurepip >&2 && {pip} && {python} -I -c {quote(LOADS)}")
    except ssh.Unreachable:
        raise
    except UserError as error:
        fix = "Its Python differs from this machine's, so it needs pip (python3-venv) and a package index."
        raise UserError(error.cause, fix) from None


def _copy_libraries(node: Node) -> bool:
    """Copy our libraries to a node with our kind of Python, which then needs no index. Returns whether they work."""
    python = quote(node.python)
    here = subprocess.check_output([sys.executable, "-I", "-c", KIND], text=True)
    if ssh.run(node.destination, f"{python} -I -c {quote(KIND)}") != here:
        return False
    _send(node, _library_files())
    return bool(ssh.run(node.destination, f"{python} -I -c {quote(LOADS)} && echo works; true"))


def _library_files() -> Iterator[tuple[Path, str]]:
    for library in _libraries().values():
        for file in library.files or ():
            if ".." not in file.parts:  # a program, which is outside site-packages
                yield Path(file.locate()), str(file)


def _send(node: Node, files: Iterable[tuple[Path, str]]) -> None:
    """Copy files into the node's site-packages, each under the name that comes with it."""
    with TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for file, name in files:
                with suppress(FileNotFoundError):  # a record may list compiled files that were never made
                    tar.add(file, name, recursive=False)
        archive.seek(0)
        ssh.run(node.destination, f"cd {quote(node.root)}/venv/lib/python3*/site-packages && tar -xof -", archive)


def _sources() -> Iterator[Path]:
    return (file for file in sorted(PACKAGE.rglob("*")) if "__pycache__" not in file.parts and file.is_file())


@cache
def _code() -> str:
    """A fingerprint of this goalward's files."""
    return digest(b"".join(file.read_bytes() for file in _sources()))


def _requirements(package: str) -> dict[str, str]:
    """The requirements of a package that a node needs, by name. Those of its extras are left out."""
    found = {}
    for line in metadata.requires(package) or ():
        name = re.split(r"[^\w.-]", line)[0]
        if "extra" not in line and name not in UNNEEDED:
            found[name] = line
    return found


@cache
def _libraries() -> dict[str, metadata.Distribution]:
    """The libraries that a node needs, with all that those require."""
    found = {}
    wanted = ["temporalio", *_requirements("goalward")]
    while wanted:
        try:
            library = metadata.distribution(wanted.pop())
        except metadata.PackageNotFoundError:  # it is for another platform or Python
            continue
        if library.name not in found:
            found[library.name] = library
            wanted += _requirements(library.name)
    return found
