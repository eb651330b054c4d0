"""Lay an enumeration out: the order of its terms, where the quick routes can start, and its tasks' size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import bitsets
from ..space import Space
from . import compiled
from .nodes import Nodes, Order
from .states import Moments, State

_TASK_SUBSETS = 1 << 20
_HOST_TERMS = 7  # decided before a kernel, so as to fill its lanes for more than one thread


@dataclass(frozen=True)
class EnumerationPlan:
    """The quick routes take moments, and plain terms: single columns that no interaction ties to another."""

    order: Order  # which puts those last
    root: Nodes
    plain_depth: int  # from which on all the terms are such
    kernel_depth: int | None  # at which compiled kernels take over
    screens: bool  # whether those screen subsets against limits, or else give every score
    task_subsets: int  # the most in one task

    @classmethod
    def of(cls, space: Space, states: list[State], has_limits: bool) -> Self:
        """From each scorer's state at the root."""
        n_folds = _most_folds(states)
        is_plain = (space.free_widths == 1) & space.unbound & (n_folds > 0)
        n_plain = int(is_plain.sum())
        screens = has_limits and n_folds == 1
        in_kernel = _terms_in_kernel(space, n_plain, screens, n_folds)

        places = np.argsort(is_plain, kind="stable")
        slots = space.slots[places]
        columns = slots[slots >= 0]
        root = Nodes(0, bitsets.pack(space.forced)[None], [state.fan(columns[None]) for state in states])
        return cls(
            order=Order.of(space, space.free[places]),
            root=root,
            plain_depth=len(space.free) - n_plain,
            kernel_depth=len(space.free) - in_kernel if in_kernel else None,
            screens=screens,
            task_subsets=_task_subsets(space, in_kernel, screens, n_folds),
        )

    @property
    def is_one_task(self) -> bool:
        """Whether it is too quick for threads or for a deadline."""
        return self.order.subsets_below(self.root) <= min(self.task_subsets, _TASK_SUBSETS // 4)


def _most_folds(states: list[State]) -> int:
    """0 unless they are all moments."""
    folds = [state.n_folds for state in states if isinstance(state, Moments)]
    return max(folds) if len(folds) == len(states) else 0


def _terms_in_kernel(space: Space, n_plain: int, screens: bool, n_folds: int) -> int:
    count = min(n_plain, len(space.free) - _HOST_TERMS)
    if count < compiled.LEAST_TERMS or not space.is_dense:
        return 0
    count = min(count, compiled.most_terms(screens, n_folds))
    return count if count >= compiled.LEAST_TERMS else 0


def _task_subsets(space: Space, in_kernel: int, screens: bool, n_folds: int) -> int:
    if in_kernel:
        n_calls = 4 if screens else 2
        return n_calls * compiled.lanes(screens, n_folds) * 2**in_kernel
    cost = min(2, n_folds) if n_folds else 32  # of a subset, beside one on the moments of one fold
    if space.is_dense:
        return _TASK_SUBSETS // cost
    return 4 * (_TASK_SUBSETS // cost)  # most of them come from a few nodes, at less cost
