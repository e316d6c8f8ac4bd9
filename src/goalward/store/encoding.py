"""Records as JSON, for the journal and for programs."""

import json

import msgspec


def encode(value: object) -> bytes:
    """The value as JSON. A character that UTF-8 cannot hold becomes a question mark."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8; git has the real one
        plain = msgspec.to_builtins(value, builtin_types=())
        return json.dumps(plain, ensure_ascii=False).encode(errors="replace")
