"""`python3 -m goalward_venv [ARGUMENTS OF pip install]`: a .venv on top of the user's own environment.

What the user has installed is seen and never changed, so pip fetches only what is missing.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

HERE = os.path.dirname(__file__)
VENV = Path(".venv").absolute()
PYTHON = str(VENV / "bin" / "python")
LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
DESCRIBE = "import sys; print('%d.%d' % sys.version_info[:2], sys.prefix, *sys.path, sep='\\n')"


def users_python() -> str:
    """That of the active environment, else of the one in the user's checkout, else the one on PATH."""
    path = [entry for entry in os.get_exec_path() if os.path.realpath(entry) != os.path.realpath(VENV / "bin")]
    found = shutil.which("python3", path=os.pathsep.join(path)) or sys.executable
    if not Path(found).parent.with_name("pyvenv.cfg").exists():
        for name in (".venv", "venv"):
            if (own := Path(os.environ["GOALWARD_CHECKOUT"], name, "bin", "python")).exists():
                return str(own)
    return found


def write_command(name: str, *words: str) -> None:
    if not os.path.lexists(script := VENV / "bin" / name):
        script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        script.chmod(0o755)


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def names(file: Path) -> set[str]:
    """The word that each line or quoted string starts with: every package in a manifest or a lock file, and more."""
    return set(map(normal, re.findall(r"""(?:^|["'])(\w[\w.-]*)""", file.read_text("utf-8"), re.MULTILINE)))


def dropped_packages() -> set[str]:
    """What the tree no longer asks for. A lock file may go on listing it, for another platform or group."""
    checkout = Path(os.environ["GOALWARD_CHECKOUT"])
    files = [lock for lock in LOCKS if Path(lock).exists()]
    both = [file for file in (*files, "pyproject.toml") if files and (checkout / file).exists() and Path(file).exists()]
    return {name for file in both for name in names(checkout / file) - names(Path(file))}


def without(site: Path, dropped: set[str], own: set[str], view: Path) -> Path:
    """A view of `site` that lacks the dropped packages, unless one that the workspace borrows needs them."""
    files = {}
    needs = {}
    for package in distributions(path=[str(site)]):
        name = normal(package.metadata["Name"] or "")
        files[name] = top_files(package)
        if name not in own and not package.read_text("direct_url.json"):  # which is the project itself
            needs[name] = requirements(package)
    dropped = unneeded(dropped, needs)
    gone = {file for name in files.keys() & dropped for file in files[name]}
    shared = {file for name in files.keys() - dropped for file in files[name]}
    view.mkdir(parents=True)
    for entry in site.glob("*"):
        if entry.name not in gone or entry.name in shared:
            (view / entry.name).symlink_to(entry)
    return view


def top_files(package: Distribution) -> set[str]:
    found = {file.parts[0] for file in package.files or ()}
    for module in (package.read_text("top_level.txt") or "").split():  # Debian's packages list no files
        found |= {module, f"{module}.py"}
    return found


def requirements(package: Distribution) -> set[str]:
    """The packages that it needs without any extra."""
    always = [line for line in package.requires or () if "extra" not in line.partition(";")[2]]
    return {normal(re.split(r"[^\w.-]", line)[0]) for line in always}


def unneeded(dropped: set[str], needs: dict[str, set[str]]) -> set[str]:
    """Those of the dropped packages that no remaining one needs, directly or through another."""
    needed = {need for name in needs.keys() - dropped for need in needs[name]}
    if dropped & needed:
        return unneeded(dropped - needed, needs)
    return dropped


def layer() -> None:
    """Make the .venv if need be, and let it see the user's packages."""
    base = users_python()
    version, prefix, *path = subprocess.check_output([base, "-E", "-c", DESCRIBE], text=True).splitlines()
    if not os.path.exists(PYTHON):
        subprocess.check_call([base, "-E", "-m", "venv", "--without-pip", str(VENV)])
        (VENV / ".gitignore").write_text("*\n")
    if not (packages := VENV / "lib" / f"python{version}" / "site-packages").is_dir():
        return  # the project's own tool chose another version of Python, whose packages would not mix
    sites = [entry for entry in path if entry.endswith("-packages")]
    # Code that still imports a dependency which the tree has dropped would pass here, and fail in any fresh clone.
    if dropped := dropped_packages():
        own = {normal(info.name.partition("-")[0]) for info in packages.glob("*.dist-info")}
        shutil.rmtree(views := VENV / "goalward-views", ignore_errors=True)
        sites = [str(without(Path(site), dropped, own, views / str(number))) for number, site in enumerate(sites)]
    lines = [f"import site; site.addsitedir({site!r})" for site in sites]
    # `python -I` ignores PYTHONPATH, so it would miss our sitecustomize and test the user's checkout.
    lines.append(f"import sys; {HERE!r} in sys.path or sys.path.insert(0, {HERE!r})")
    # tox and `env -i` clear the variables that it goes by.
    for name in ("GOALWARD_WORKSPACE", "GOALWARD_CHECKOUT", "GOALWARD_PACKAGES"):
        lines.append(f"import os; os.environ.setdefault({name!r}, {os.environ[name]!a})")
    (packages / "zz_goalward.pth").write_text("".join(f"{line}\n" for line in lines))
    (VENV / "goalward-base").write_text(prefix)
    if Path(prefix, "pyvenv.cfg").exists():
        borrow_commands(prefix)


def borrow_commands(prefix: str) -> None:
    """Give the .venv the commands of the user's environment, run by its own Python."""
    for script in Path(prefix, "bin").iterdir():
        if script.is_file() and os.access(script, os.X_OK) and not script.name.startswith(("python", "goalward")):
            with script.open("rb") as file:
                start = file.read(1024)
            is_python = start.startswith(b"#!") and b"/bin/python" in start
            write_command(script.name, *([PYTHON] if is_python else []), str(script))


def lacks_own_metadata() -> bool:
    """Whether the package at the root is not installed, though its code or its tests ask about installed packages."""
    sites = subprocess.check_output([PYTHON, "-c", DESCRIBE], text=True).splitlines()
    packages = [line.split("\t") for line in os.environ["GOALWARD_PACKAGES"].splitlines()]
    own = {name for name, folder, _ in packages if not folder}
    installed = distributions(path=[site for site in sites if site.endswith("-packages")])
    if not own or own & {normal(package.metadata["Name"] or "") for package in installed}:
        return False
    search = ["git", "grep", "-qE", "importlib[._]metadata|importlib import metadata|pkg_resources", "--", "*.py"]
    return subprocess.call(search, stderr=subprocess.DEVNULL) == 0


def install(arguments: list[str]) -> int:
    os.environ["GOALWARD_WORKSPACE"] = ""  # or the import hook has pip take the sources for installed packages
    sites = subprocess.check_output([PYTHON, "-c", DESCRIBE], text=True).splitlines()
    if not any(Path(site, "pip").is_dir() for site in sites):
        if shutil.which("uv"):
            return subprocess.call(["uv", "pip", "install", "--quiet", "--python", PYTHON, *arguments])
        subprocess.check_call([PYTHON, "-m", "ensurepip", "--default-pip"])
    for name in ("pip", "pip3"):  # or a builder's `pip install` would go to the user's environment
        write_command(name, PYTHON, "-m", "pip")
    return subprocess.call([PYTHON, "-E", "-m", "pip", "install", "-q", "--disable-pip-version-check", *arguments])


def main(arguments: list[str]) -> int:
    layer()
    if not arguments:
        return 0
    status = install(arguments)
    if status == 0 and lacks_own_metadata():
        install(["--no-deps", "-e", "./"])  # an application may not be made to be installed, so this may fail
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
