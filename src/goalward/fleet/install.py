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
    """Where we would install, and with which Python. This changes nothing."""
    script = 'echo "$HOME"; echo "$PATH"; "$SHELL" -l -c env </dev/null 2>/dev/null | grep ^PATH= | tail -1; echo'
    home, plain, login, *_ = ssh.run(destination, script, timeout=60).splitlines()
    later = login.removeprefix("PATH=").split(":")
    path = ":".join(dict.fromkeys(filter(None, [*(entry for entry in plain.split(":") if entry not in later), *later])))
    ours = os.path.realpath(sys.executable)
    pythons = shlex.join(
        [f"python3.{sys.version_info.minor}", "python3", *(f"python3.{n}" for n in range(11, 16)), ours]
    )
    suits = quote("import sys, venv; assert sys.version_info >= (3, 11); print(sys.executable)")
    script = f"PATH={quote(path)}; git version || echo; for p in {pythons}; do $p -c {suits} && break; done; echo"
    git, python, *_ = ssh.run(destination, script, timeout=60).splitlines()
    if tuple(map(int, re.findall(r"\d+", git)[:2])) < OLDEST_GIT:
        raise UserError(f"{destination} has {git or 'no git'}.", "Install git 2.38 or newer there.")
    if not python:
        raise UserError(f"{destination} has no Python 3.11 or newer.", "Install it there.")
    # Two coordinators may share a node, and two nodes a home folder.
    root = f"{home}/.local/state/goalward/nodes/{name}-{os.urandom(4).hex()}"
    return Node(name, destination, root, path), python


def install(node: Node, python: str) -> Node:
    root = quote(node.root)
    ssh.run(
        node.destination, f"mkdir -p {root} && chmod 700 {root} && {quote(python)} -m venv --without-pip {root}/venv"
    )
    return _update(node)


def is_current(node: Node) -> bool:
    return node.code == _code()


def refresh(node: Node) -> Node:
    """Bring a node up to date after goalward has changed here."""
    with node.lock("install"):
        if not is_current(node := nodes.named(node.name)):
            node = _update(node)
            if not node.removed:  # meanwhile
                node.save()
    return node


def _update(node: Node) -> Node:
    python, versions = quote(node.python), {name: found.version for name, found in _libraries().items()}
    _send(node, ((file, f"goalward/{file.relative_to(PACKAGE)}") for file in _sources()))
    if node.libraries != (libraries := digest(repr(versions))) and not _copy_libraries(node):
        pins = shlex.join([*_requirements("goalward").values(), *map("==".join, versions.items())])
        # What was copied has no records, so pip would not know to replace it.
        pip = f"{python} -m pip install --quiet --no-input --ignore-installed {pins}"
        try:
            ssh.run(node.destination, f"{python} -m ensurepip >&2 && {pip} && {python} -I -c {quote(LOADS)}")
        except ssh.Unreachable:
            raise
        except UserError as error:
            fix = "Its Python is of another kind than this one, so it needs pip (python3-venv) and a package index."
            raise UserError(error.cause, fix) from None
    return replace(node, code=_code(), libraries=libraries)


def _copy_libraries(node: Node) -> bool:
    """A node with our kind of Python gets our copies, and so needs no package index. Returns whether they work."""
    python = quote(node.python)
    here = subprocess.check_output([sys.executable, "-I", "-c", KIND], text=True)
    if ssh.run(node.destination, f"{python} -I -c {quote(KIND)}") != here:
        return False
    files = (file for library in _libraries().values() for file in library.files or () if ".." not in file.parts)
    _send(node, ((Path(file.locate()), str(file)) for file in files))
    return bool(ssh.run(node.destination, f"{python} -I -c {quote(LOADS)} && echo works; true"))


def _send(node: Node, files: Iterable[tuple[Path, str]]) -> None:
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
    return digest(b"".join(file.read_bytes() for file in _sources()))


def _requirements(name: str) -> dict[str, str]:
    """By name, less those of extras."""
    lines = (line for line in metadata.requires(name) or () if "extra" not in line)
    return {needed: line for line in lines if (needed := re.split(r"[^\w.-]", line)[0]) not in UNNEEDED}


@cache
def _libraries() -> dict[str, metadata.Distribution]:
    """With what they require. One that is not installed here is for another platform or Python."""
    found, wanted = {}, ["temporalio", *_requirements("goalward")]
    while wanted:
        with suppress(metadata.PackageNotFoundError):
            if (library := metadata.distribution(wanted.pop())).name not in found:
                found[library.name] = library
                wanted += _requirements(library.name)
    return found
