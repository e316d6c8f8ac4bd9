"""Reads from git what a language needs to know about a tree's dependencies."""

from goalward.git.client import Git
from goalward.languages.dependencies import Dependencies
from goalward.languages.globs import matches
from goalward.projects.tree import ProjectTree


async def read_project(git: Git, tree: str, dependencies: Dependencies) -> ProjectTree:
    """The tree as a language's `Dependencies` are shown it."""
    paths = await git.files(tree)
    files = {}
    for path in paths:
        if matches(path, dependencies.locks):
            files[path] = b""
        elif matches(path, dependencies.manifests):
            files[path] = await git.read(tree, path) or b""
    return ProjectTree(files, paths)
