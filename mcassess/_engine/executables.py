"""The compiled kernels that a process keeps.

Each holds memory and up to 700 memory maps, and Linux aborts a process at 65,530 maps. So those
that were used longest ago are dropped, and compiled again if they are needed again.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

SMALL = 1  # the weight of a kernel that takes a few dozen maps
LARGE = 5  # and of one with unrolled loops, or with a user's code
_MOST_WEIGHT = 300


class _Entry(NamedTuple):
    """A jitted function that is only ever called with one set of shapes, on one device."""

    function: Callable
    weight: int


class Executables:
    """A cache of bounded weight, for any number of threads."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Callable], weight: int) -> Callable:
        hash(key)  # which may trace a user's function, and so is not done under the lock
        with self._lock:
            if key not in self._entries:
                self._make_room(weight)
                self._entries[key] = _Entry(make(), weight)
            self._entries.move_to_end(key)
            return self._entries[key].function

    def _make_room(self, weight: int) -> None:
        total = weight + sum(entry.weight for entry in self._entries.values())
        while total > _MOST_WEIGHT and self._entries:
            _, oldest = self._entries.popitem(last=False)
            total -= oldest.weight

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()


EXECUTABLES = Executables()
