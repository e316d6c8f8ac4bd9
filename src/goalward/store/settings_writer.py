"""Changing `goalward.toml`, which keeps its comments and its layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from goalward.errors import UserError

BYTE_ORDER_MARK = "\ufeff"


@contextmanager
def editing_settings(root: Path, fix: str) -> Iterator[dict[str, Any]]:
    """The repository's settings as a document, which is saved after the block. `fix` is the step if that fails."""
    import tomlkit  # slow to import, and seldom needed

    file = root / "goalward.toml"
    try:
        text = file.read_bytes().decode() if file.exists() else ""
        document = tomlkit.parse(text.removeprefix(BYTE_ORDER_MARK))
        yield document
        changed = tomlkit.dumps(document)
        if "\r\n" in text:
            changed = changed.replace("\r\n", "\n").replace("\n", "\r\n")
        if text.startswith(BYTE_ORDER_MARK):
            changed = BYTE_ORDER_MARK + changed
        file.write_bytes(changed.encode())
    except (OSError, ValueError) as error:
        raise UserError(f"{file} could not be changed: {error}", fix) from None
