"""Writing the trees of experiments, in which functions are blanked, programs are emptied or a change is undone."""

from goalward.git.client import Git
from goalward.languages import syntax
from goalward.languages.source import edited
from goalward.policy.checks.blanking import Blanking


async def blanked_tree(git: Git, tree: str, blanking: Blanking) -> str:
    """The tree on which the experiment runs."""
    files = {path: await git.blob(blob) if blob else None for path, blob in blanking.undone}
    for path in {path for path, _ in blanking.functions}:
        names = {name for place, name in blanking.functions if place == path}
        files[path] = _blanked(path, await git.read(tree, path) or b"", names, blanking.traps)
    return await git.edit(tree, files)


def _blanked(path: str, data: bytes, names: set[str], traps: bool) -> bytes:
    """Functions of one name, such as a property's getter and setter, are blanked together."""
    source = syntax.read(path, data)
    if "" in names or not source:
        return b""
    edits = [function.trap if traps else function.blank for function in source.functions if function.name in names]
    return edited(data, *filter(None, edits))
