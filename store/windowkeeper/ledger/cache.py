"""What a process keeps in memory between steps, bounded by size."""

from __future__ import annotations

import threading
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakSet

Key = TypeVar("Key")
Value = TypeVar("Value")

_stamps = count()


class Room:
    """A capacity that caches share, so that memory does not grow with the number of open stores."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.caches: WeakSet[Cache[Any, Any]] = WeakSet()
        self.lock = threading.Lock()


class _Entry(NamedTuple):
    value: Any
    size: int
    stamp: int  # later entries have a higher one


class Cache(Generic[Key, Value]):
    """A full room forgets what was put longest ago. The latest entry stays, however large it is."""

    def __init__(self, room: Room | int) -> None:
        """A number is the capacity of a room of its own."""
        self._room = room if isinstance(room, Room) else Room(room)
        self._entries: dict[Key, _Entry] = {}
        self._size = 0

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        return entry.value if entry else None

    def values(self) -> list[Value]:
        with self._room.lock:
            return [entry.value for entry in self._entries.values()]

    def put(self, key: Key, value: Value, size: int = 1) -> None:
        room = self._room
        with room.lock:
            self._remove(key)
            excess = size + sum(cache._size for cache in room.caches) - room.capacity
            while excess > 0 and (filled := [cache for cache in room.caches if cache._entries]):
                stalest = min(filled, key=Cache._oldest_stamp)
                excess -= stalest._remove(next(iter(stalest._entries)))
            self._entries[key] = _Entry(value, size, next(_stamps))
            self._size += size
            room.caches.add(self)

    def forget(self, key: Key) -> None:
        with self._room.lock:
            self._remove(key)

    def _oldest_stamp(self) -> int:
        return next(iter(self._entries.values())).stamp

    def _remove(self, key: Key) -> int:
        """Returns the size that it freed."""
        entry = self._entries.pop(key, None)
        freed = entry.size if entry else 0
        self._size -= freed
        return freed
