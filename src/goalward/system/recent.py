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
            found = self._values.pop(key, None)
            if not found:
                return None
            self._values[key] = found  # a dict keeps its order, so this is now the last to be forgotten
            value, _ = found
            return value

    def put(self, key: Hashable, value: V, weight: int = 1) -> V:
        with self._lock:
            if key not in self._values:
                self._values[key] = value, weight
                self._room -= weight
            while self._room < 0:
                oldest = next(iter(self._values))
                _, freed = self._values.pop(oldest)
                self._room += freed
        return value
