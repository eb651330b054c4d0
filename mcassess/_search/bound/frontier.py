"""The open nodes of a search, which one thread or several work off."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from ..._engine.limits import Deadline
from ..._engine.progress import progress
from ..._engine.run import checkpoint, gather
from .. import records
from .nodes import StoredNodes

_WAIT_SECONDS = 0.05  # before an idle thread looks at the deadline again


class Layer(NamedTuple):
    """Some nodes that have all decided `depth` columns."""

    depth: int
    parts: list[StoredNodes]


class Frontier:
    """A stack of nodes for each depth. `expand` takes a batch of up to `capacity(depth)` further down.

    The deepest stack that fills a batch goes first, so none holds more than a few batches for each
    thread. Only when no stack does is a short batch run, and then the one nearest the root.
    """

    def __init__(self, capacity: Callable[[int], int], expand: Callable[[Layer], Layer]) -> None:
        self._capacity = capacity
        self._expand = expand
        self._stacks: dict[int, list[StoredNodes]] = {}
        self._counts: dict[int, int] = {}  # of the stacks that are not empty
        self._n_busy = 0  # threads, which may yet push more
        self._changed = threading.Condition()

    def exhaust(self, roots: Layer, deadline: Deadline, threads: int) -> bool:
        """Expand the roots and all that they lead to. Whether that was done in time."""
        self._push(roots)
        whole = self._open_share()

        def work(_: int) -> None:
            while not deadline.passed:
                checkpoint()
                with self._changed:
                    if not self._counts:
                        if not self._n_busy:
                            return
                        self._changed.wait(_WAIT_SECONDS)
                        continue
                    # Pruning removes most subsets at once; the fourth root evens out what is shown.
                    report(1 - (self._open_share() / whole) ** 0.25)
                    batch = self._pop()
                    self._n_busy += 1
                try:
                    self._push(self._expand(batch))
                finally:
                    with self._changed:
                        self._n_busy -= 1
                        self._changed.notify_all()

        with progress("Searching") as report:
            gather(work, range(threads))
        return not self._counts

    def _open_share(self) -> float:
        """The subsets below the open nodes, in units of those below a root."""
        return sum(count * 0.5**depth for depth, count in self._counts.items())

    def _push(self, layer: Layer) -> None:
        with self._changed:
            for nodes in layer.parts:
                self._stacks.setdefault(layer.depth, []).append(nodes)
                self._counts[layer.depth] = self._counts.get(layer.depth, 0) + records.length(nodes)

    def _pop(self) -> Layer:
        full = [depth for depth, count in self._counts.items() if count >= self._capacity(depth)]
        depth = max(full) if full else min(self._counts)
        wanted = min(self._counts[depth], self._capacity(depth))
        self._counts[depth] -= wanted
        if not self._counts[depth]:
            del self._counts[depth]

        stack = self._stacks[depth]
        taken = []
        while wanted:
            nodes = stack.pop()
            if records.length(nodes) > wanted:
                stack.append(_after(nodes, wanted))
                nodes = records.view(nodes, slice(wanted))
            taken.append(nodes)
            wanted -= records.length(nodes)
        return Layer(depth, taken)


def _after(nodes: StoredNodes, count: int) -> StoredNodes:
    """All but the first `count`. A small rest is copied, since a view keeps the whole in memory."""
    rest = records.view(nodes, slice(count, None))
    return records.copy(rest) if 4 * records.length(rest) < records.length(nodes) else rest
