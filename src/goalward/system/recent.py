"""A cache of limited size."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """Forgets what was used longest ago once the weights of its values exceed `limit`. Safe to share among threads."""

    def __init__(self, limit: int) -> None:
        self._room = limit
        self._values: dict[Hashable, tuple[V, int]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            if found := self._values.pop(key, None):
                self._values[key] = found
            return found[0] if found else None

    def put(self, key: Hashable, value: V, weight: int = 1) -> V:
        with self._lock:
            if key not in self._values:
                self._values[key] = value, weight
                self._room -= weight
            while self._room < 0:
                self._room += self._values.pop(next(iter(self._values)))[1]
        return value
