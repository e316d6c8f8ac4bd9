"""Writing the setting that mends a lack into `goalward.toml`."""

from pathlib import Path

from goalward.policy.records import Lack
from goalward.store.settings_writer import editing_settings


def write_setting(root: Path, lack: Lack) -> None:
    """Add the lack's entry to its list under `[sandbox]`."""
    with editing_settings(root, lack.fix) as document:
        document.setdefault("sandbox", {})
        sandbox = document["sandbox"]  # as the document holds it, which is a copy
        if isinstance(sandbox.get(lack.setting), list):
            sandbox[lack.setting].append(lack.entries[-1])
        else:  # it replaces a list in the user's own settings, so it repeats that
            sandbox[lack.setting] = list(lack.entries)
