"""Records as JSON, for the journal and for programs."""

import msgspec


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8; git has the real one
        import json

        return json.dumps(msgspec.to_builtins(value, builtin_types=()), ensure_ascii=False).encode(errors="replace")
