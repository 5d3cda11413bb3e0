"""What a process keeps in memory between steps, bounded by size."""

from __future__ import annotations

import threading
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    """Forgets what was put longest ago. The latest entry stays, however large it is."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0
        self._entries: dict[Key, tuple[Value, int]] = {}
        self._lock = threading.Lock()

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def values(self) -> list[Value]:
        with self._lock:
            return [value for value, _ in self._entries.values()]

    def put(self, key: Key, value: Value, size: int = 1) -> None:
        with self._lock:
            self._remove(key)
            self._entries[key] = (value, size)
            self._size += size
            while self._size > self._capacity and len(self._entries) > 1:
                self._remove(next(iter(self._entries)))

    def forget(self, key: Key) -> None:
        with self._lock:
            self._remove(key)

    def _remove(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._size -= entry[1]
