"""Call the tree's kernels. Compiled ones take padded arrays, so that few shapes are compiled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._engine.constant import Constant, aligned_empty
from ..._engine.target import present_target
from .. import records
from . import kernel
from .kernel import STAGE, Lineage, Verdicts
from .nodes import PathNodes, StoredNodes

_TILE = 16  # nodes that a CPU works on at once
_NODES_PER_ANCESTOR = 4  # in one call of a compiled kernel


def width(undecided: int) -> int:
    """Of the stored forms, which have room for the response too."""
    step = STAGE if undecided < 48 else 16
    return (undecided // step + 1) * step


def capacity(undecided: int) -> int:
    """The stored nodes that go through a stage together."""
    n_tiles = present_target().block_values // (2 * _TILE * width(undecided) ** 2)
    return max(1, n_tiles) * _TILE


@dataclass(frozen=True)
class Stage:
    """The way down from some stored nodes, which have `top` columns undecided, to the next stored ones."""

    ancestors: Constant
    top: int
    batch_size: int  # the most nodes to `judge` at once

    @classmethod
    def of(cls, parts: list[StoredNodes], top: int) -> Self:
        count = sum(map(records.length, parts))
        if present_target().compiled:
            length = capacity(top)
            batch_size = _NODES_PER_ANCESTOR * length
        else:
            length = count
            batch_size = capacity(top)
        ancestors = aligned_empty((length, 2, width(top), width(top)))
        np.concatenate([part.forms for part in parts], out=ancestors[:count])
        return cls(Constant(ancestors), top, batch_size)

    @property
    def bottom(self) -> int:
        """The columns undecided at its end. With the response, they are a multiple of STAGE."""
        return self.top - self.top % STAGE - 1

    @property
    def width(self) -> int:
        return self.ancestors.shape[-1]

    def judge(self, nodes: PathNodes, undecided: int, limits: np.ndarray) -> Verdicts:
        lineage = self._lineage(nodes, undecided, self.batch_size)
        verdicts = kernel.judge(lineage, _padded(limits, self.batch_size), tile=_tile(self.batch_size))
        return records.view(verdicts, slice(lineage.n_live))

    def store(self, nodes: PathNodes) -> list[StoredNodes]:
        """Work out the forms of nodes at the bottom."""
        size = capacity(self.bottom)
        stored = []
        for batch in records.batches(nodes, size):
            lineage = self._lineage(batch, self.bottom, size)
            forms = kernel.descendants(lineage, width=width(self.bottom), tile=_tile(size))
            forms = forms[: lineage.n_live]
            if 4 * lineage.n_live < size:  # a view would keep all the padding in memory
                forms = forms.copy()
            stored.append(batch.stored(forms))
        return stored

    def _lineage(self, nodes: PathNodes, undecided: int, length: int) -> Lineage:
        return Lineage(
            ancestors=self.ancestors,
            top=self.top,
            m=undecided,
            ancestor=_padded(nodes.ancestor, length),
            path=_padded(nodes.path, length),
            n_live=records.length(nodes),
        )


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    if not present_target().compiled:
        return array
    padded = aligned_empty((length, *array.shape[1:])).view(array.dtype)
    padded[: len(array)] = array
    padded[len(array) :] = 0
    return padded


def _tile(length: int) -> int:
    return length if present_target().accelerator else _TILE
