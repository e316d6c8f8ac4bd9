"""Short fingerprints, for keys and file names."""

from hashlib import blake2b


def digest(data: str | bytes) -> str:
    """24 hexadecimal digits that stand for the data. They are stored, so they must never change."""
    if isinstance(data, str):
        data = data.encode(errors="replace")
    return blake2b(data, digest_size=12).hexdigest()
