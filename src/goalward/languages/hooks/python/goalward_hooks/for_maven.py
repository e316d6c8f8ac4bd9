"""Maven. Its reports are JUnit XML already, so this only keeps other trees' builds out, and goes on after a failure.

`mvn install` puts a project's modules in the local repository, which every tree shares, and `mvn -pl app test` takes
them from there. So a check gets a repository of its own: links to all that is in the shared one but those modules.
"""

from __future__ import annotations

import getpass
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from .log import Log

CRASHED = b"The forked VM terminated without properly saying goodbye"


def run(arguments: list[str]) -> int:
    """The first argument is Maven or its wrapper. Returns the exit status."""
    log = Log()
    command = [*arguments, "--fail-at-end"]
    modules = _modules(log.workspace)
    if len(modules) > 1 or "install" in arguments:
        own = Path(log.folder, "maven-repository")
        if not own.exists():  # the check's commands share it
            _link(_shared_repository(arguments), own, modules)
        command.append(f"-Dmaven.repo.local={own}")
    if not os.environ.get("GOALWARD_EXCUSES"):
        for_tests = dict(os.environ)  # while it lacks the variable that hooks look for
        log.discard()
        os.execvpe("env", ["env", *command], for_tests)  # `env` names a missing wrapper as a shell would
    return _ignoring_failures(command, log)


def _ignoring_failures(command: list[str], log: Log) -> int:
    """Leaves it to the reports which failures count. Before Surefire 3, the option also hides a JVM that died."""
    crashed = False
    with subprocess.Popen(["env", *command, "-Dmaven.test.failure.ignore=true"], stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            crashed |= CRASHED in line
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
    if crashed:
        log.close(False)
    else:
        log.discard()
    return process.returncode


def _modules(workspace: str) -> set[tuple[str, ...]]:
    """Where in a repository each of the tree's modules goes, as the names of folders."""
    listed = subprocess.run(["git", "ls-files", "-z", "pom.xml", "*/pom.xml"], cwd=workspace, capture_output=True)
    modules = set()
    for path in os.fsdecode(listed.stdout).split("\0")[:-1]:
        with suppress(ElementTree.ParseError, OSError):
            pom = ElementTree.parse(Path(workspace, path))
            group = pom.findtext("{*}groupId") or pom.findtext("{*}parent/{*}groupId", "")
            modules.add((*group.strip().split("."), pom.findtext("{*}artifactId", "").strip()))
    return modules


def _shared_repository(arguments: list[str]) -> Path:
    """The local repository that Maven would use."""
    options = [os.environ.get("MAVEN_OPTS", ""), _text(Path(".mvn/maven.config")), os.environ.get("MAVEN_ARGS", "")]
    words = [*" ".join(options).split(), *arguments]
    properties = dict(word[2:].split("=", 1) for word in words if word.startswith("-D") and "=" in word)
    if "maven.repo.local" in properties:
        return Path(properties["maven.repo.local"]).absolute()
    home = properties.get("user.home") or os.path.expanduser(f"~{getpass.getuser()}")  # Java does not go by HOME
    given = [words[index + 1] for index, word in enumerate(words[:-1]) if word in ("-s", "--settings")]
    settings = _text(Path(given[-1] if given else f"{home}/.m2/settings.xml"))
    found = re.search(r"<localRepository>\s*([^<]*?)\s*</", re.sub(r"(?s)<!--.*?-->", "", settings))
    if not found:
        return Path(home, ".m2/repository")
    return Path(os.path.expandvars(found[1].replace("${user.home}", home).replace("${env.", "${"))).absolute()


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _link(shared: Path, own: Path, left_out: set[tuple[str, ...]]) -> None:
    """Make `own` a folder with links to what is in `shared`, but for the paths that are left out."""
    own.mkdir()
    for entry in shared.glob("*"):
        inner = {path[1:] for path in left_out if path[0] == entry.name}
        if not inner:
            (own / entry.name).symlink_to(entry)
        elif () not in inner:
            _link(entry, own / entry.name, inner)
