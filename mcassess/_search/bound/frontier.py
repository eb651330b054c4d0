"""The open nodes of a search, which one thread or several work off."""

import threading
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._engine.progress import progress
from ..._engine.run import checkpoint, run
from ..objective import Deadline

Nodes: TypeAlias = tuple[np.ndarray, ...]  # parallel arrays


class Frontier:
    """A stack for each level, counted down from the root; `expand` takes a batch a few levels down.

    The deepest level that fills a batch goes first, so none holds more than a few batches for each
    thread. Only when no level does is a short batch run, and then the one nearest the root.
    """

    def __init__(
        self, capacity: Callable[[int], int], expand: Callable[[int, list[Nodes]], tuple[int, list[Nodes]]]
    ) -> None:
        self._capacity, self._expand = capacity, expand
        self._stacks: dict[int, list[Nodes]] = {}
        self._counts: dict[int, int] = {}
        self._busy, self._changed = 0, threading.Condition()

    def push(self, level: int, nodes: Nodes) -> None:
        if len(nodes[0]):
            with self._changed:
                self._stacks.setdefault(level, []).append(nodes)
                self._counts[level] = self._counts.get(level, 0) + len(nodes[0])

    def _pop(self) -> tuple[int, list[Nodes]]:
        full = [level for level, count in self._counts.items() if count >= self._capacity(level)]
        level = min(full) if full else max(self._counts)
        wanted = min(self._counts[level], self._capacity(level))
        self._counts[level] -= wanted
        if not self._counts[level]:
            del self._counts[level]
        stack, taken = self._stacks[level], []
        while wanted:
            nodes = stack.pop()
            if len(nodes[0]) > wanted:
                stack.append(
                    tuple(
                        array[wanted:].copy() if 4 * wanted > 3 * len(array) else array[wanted:]
                        for array in nodes
                    )
                )
            taken.append(tuple(array[:wanted] for array in nodes))
            wanted -= len(taken[-1][0])
        return level, taken

    def _open_share(self) -> float:
        return sum(count * 2.0**level for level, count in self._counts.items())

    def exhaust(self, deadline: Deadline, threads: int) -> bool:
        """Whether every node was dealt with in time."""
        whole = self._open_share()

        def work(_: int) -> None:
            while not deadline.passed:
                checkpoint()
                with self._changed:
                    if not self._counts:
                        if not self._busy:
                            return
                        self._changed.wait(0.05)
                        continue
                    # Pruning removes most subsets at once; the root evens out what is shown.
                    report(1 - (self._open_share() / whole) ** 0.25)
                    level, nodes = self._pop()
                    self._busy += 1
                try:
                    level, parts = self._expand(level, nodes)
                    for part in parts:
                        self.push(level, part)
                finally:
                    with self._changed:
                        self._busy -= 1
                        self._changed.notify_all()

        with progress("Searching") as report:
            run(work, range(threads), lambda *_: None)
        return not self._counts
