"""Writing the setting that mends a lack into `goalward.toml`, which keeps its comments and its layout."""

from pathlib import Path

from goalward.errors import UserError
from goalward.policy.records import Lack


def write_setting(root: Path, lack: Lack) -> None:
    """Add the lack's entry to its list under `[sandbox]`."""
    import tomlkit  # slow to import, and seldom needed

    file = root / "goalward.toml"
    try:
        text = file.read_bytes().decode("utf-8-sig") if file.exists() else ""
        document = tomlkit.parse(text)
        sandbox = document.setdefault("sandbox", tomlkit.table())
        if isinstance(sandbox.get(lack.setting), list):
            sandbox[lack.setting].append(lack.entries[-1])
        else:  # it replaces a list in the user's own settings, so it repeats that
            sandbox[lack.setting] = list(lack.entries)
        file.write_bytes(tomlkit.dumps(document).encode())
    except (OSError, ValueError) as error:
        raise UserError(f"{file} could not be changed: {error}", lack.fix) from None
