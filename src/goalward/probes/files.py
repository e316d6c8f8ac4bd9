"""Reading a file that the user names."""

from pathlib import Path

from goalward.errors import UserError


def read_file(path: Path, megabytes: int) -> bytes:
    """The file's content. It is an error if it cannot be read, or is larger than the limit."""
    limit = megabytes * 2**20
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(data) > limit:
        raise UserError(f"{path} is larger than {megabytes} MB.", "Split it, or narrow what it covers.")
    return data
