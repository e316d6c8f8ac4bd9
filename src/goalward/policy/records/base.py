"""What all records share."""

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True):
    """Journals store records, so a field may be added with a default but never renamed."""
