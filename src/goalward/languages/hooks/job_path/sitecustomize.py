"""Makes every Python in a job import the workspace's code, however the user has installed the project.

It runs at each start of Python, so it imports only what is loaded already.
"""

import os
import sys
from _frozen_importlib_external import PathFinder, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


class WorkspaceFinder:
    """Vets what the other finders find. Import hooks of editable installs name files without using sys.path."""

    def __init__(self, checkout: str, workspace: str) -> None:
        self.workspace = workspace
        self.moves = {checkout: workspace}  # other copies of the source, and their places in the workspace
        self.stale: set[str] = set()  # files of installed copies
        self.finding: set[str] = set()
        # Python may be kept in the checkout, and so may goalward's own hooks, which a change must not replace.
        goalward = __file__.rsplit("/", 4)[0]
        self.kept = [entry for entry in sys.path if within(entry, goalward)]
        self.kept += [workspace, *(home for home in (sys.prefix, sys.base_prefix) if home.startswith(checkout + "/"))]

    def moved(self, path: str) -> str:
        for source, target in self.moves.items():
            if within(path, source) and not any(within(path, kept) for kept in self.kept):
                inner = path[len(source) :]
                return path if "/site-packages/" in inner + "/" else target + inner
        return path

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name in self.finding:  # another finder is asking the rest, as this one does
            return None
        self.finding.add(name)
        try:
            later = sys.meta_path[sys.meta_path.index(self) + 1 :]
            specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self.finding.discard(name)
        if not spec or not spec.has_location or not spec.origin:
            return spec
        origin = self.moved(spec.origin)
        if origin in self.stale or (origin != spec.origin and not os.path.exists(origin)):
            raise ModuleNotFoundError(f"No module named {name!r} in the workspace", name=name)
        return spec if origin == spec.origin else spec_from_file_location(name, origin)

    def displace(self, info: str, folder: str, sources: "list[str]") -> None:
        """Put the workspace's `sources` in the place of the installed package that `info` describes."""
        site = os.path.dirname(info)
        link = read(info + "/direct_url.json")
        if '"editable"' in link:
            source = link.partition('"file://')[2].partition('"')[0]
            if "%" in source:
                from urllib.parse import unquote

                source = unquote(source)
            if source and not within(source, self.workspace):
                self.moves.setdefault(source, folder)
            return
        files = [line.rsplit(",", 2)[0] for line in read(info + "/RECORD").splitlines()]
        if within(site, self.workspace) and any(file.endswith(".so") for file in files):
            return  # a job compiled this from the workspace, and the sources alone would not import
        self.stale.update(f"{site}/{file}" for file in files if file.endswith(".py"))
        sys.path[sys.path.index(site) : sys.path.index(site)] = sources


def add_workspace_venv(workspace: str) -> None:
    """Let a Python from outside see the dependencies that set-up installed."""
    venv = workspace + "/.venv"
    packages = "{}/lib/python{}.{}/site-packages".format(venv, *sys.version_info)
    if packages in sys.path or not os.path.isdir(packages):
        return
    if within(sys.prefix, workspace):  # nox or Hatch made it, and would not install what it seems to have
        return
    # Only in the user's own environment do they come first: a tool that is written in Python keeps its versions.
    if read(venv + "/goalward-base") == sys.prefix:
        sites = (index for index, entry in enumerate(sys.path) if entry.endswith("-packages"))
        sys.path.insert(next(sites, len(sys.path)), packages)
    sys.modules["site"].addsitedir(packages)


def prefer_workspace(checkout: str, workspace: str, listing: str) -> None:
    add_workspace_venv(workspace)
    finder = WorkspaceFinder(checkout, workspace)
    packages = {}
    for line in listing.splitlines():
        name, *folders = line.split("\t")
        packages[name] = [os.path.normpath(f"{workspace}/{folder}") for folder in folders]
    if packages:
        displace_installed(finder, packages)
    for index, entry in enumerate(sys.path):
        if os.path.isabs(entry) and "/lib/python3" not in entry:
            real = os.path.realpath(entry)
            if finder.moved(real) != real:
                sys.path[index] = finder.moved(real)
    # A package that is not installed at all imports as if it were.
    sources = [source for _, source in packages.values()]
    if not sources and "[project]" in read(workspace + "/pyproject.toml"):
        sources = [workspace + "/src" if os.path.isdir(workspace + "/src") else workspace]
    sys.path += [source for source in sources if source not in sys.path]
    sys.meta_path.insert(0, finder)


def displace_installed(finder: WorkspaceFinder, packages: "dict[str, list[str]]") -> None:
    """Put the workspace's packages in the place of their installed copies. Each has its folder and its sources."""
    sites = [entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry)]
    for site in sites:
        for entry in os.listdir(site):
            name = entry.split("-")[0].lower().replace(".", "_")
            if entry.endswith("-info") and name in packages:
                folder, *sources = packages[name]
                finder.displace(f"{site}/{entry}", folder, sources)


def next_sitecustomize() -> "ModuleSpec | None":
    here = os.path.dirname(__file__)
    later = sys.path[sys.path.index(here) + 1 :] if here in sys.path else []
    return PathFinder.find_spec("sitecustomize", later)


if __name__ == "sitecustomize":
    hidden = next_sitecustomize()  # looked for first, so that it cannot be a file that a change has added
    if os.environ.get("GOALWARD_WORKSPACE") and "GOALWARD_CHECKOUT" in os.environ:
        prefer_workspace(
            os.environ["GOALWARD_CHECKOUT"], os.environ["GOALWARD_WORKSPACE"], os.environ.get("GOALWARD_PACKAGES", "")
        )
    if hidden and hidden.loader:
        module = type(sys)("sitecustomize")
        module.__file__ = hidden.origin
        module.__spec__ = hidden
        hidden.loader.exec_module(module)
