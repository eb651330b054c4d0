"""Three ways to fit the models one step on from those of N searches."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._engine.tracing import array_module, at_hand
from ..._linear.factor import Factor
from ..._linear.gram_schmidt import Orthogonalised
from ..._linear.sweep import SearchForms
from ..space import Space
from . import kernel


class Fitted(NamedTuple):
    """The RSS and rank of some models."""

    rss: np.ndarray
    rank: np.ndarray


class Walker(Protocol):
    """Its state holds the present model of each search. Terms are places in `space.free`."""

    space: Space
    backward: bool
    start: Fitted  # (N,)
    first_state: Any

    def advance(self, state: Any, term: Array, rank: Array, eligible: Array) -> tuple[Any, Fitted]:
        """Move each `term`, or none for -1, which leads to `rank`. Fit the (terms, N) models a step on."""


def _columns_of(term: np.ndarray, by_term: np.ndarray) -> np.ndarray:
    """(widest, N): the columns of each problem's term, padded with -1."""
    return array_module().where(term >= 0, at_hand(by_term)[term].T, -1)


class _Eliminated(NamedTuple):
    """The state of a walk on moments."""

    form: Array
    unsafe: Array  # (N,): whether a forward search has met a pivot or an RSS too small to trust


@dataclass
class MomentWalker:
    """Eliminates columns from moments, in either direction. It takes no column to be aliased."""

    space: Space
    backward: bool
    start: Fitted
    first_state: _Eliminated
    scale: Array

    @classmethod
    def of(cls, space: Space, forms: SearchForms, intercept: bool, backward: bool) -> Self:
        rank = int(intercept) + len(space.forced_columns)
        if backward:
            form = forms.inverse
            rss = -at_hand(form)[-1, -1]
            rank += len(space.free_columns)
        else:
            form = forms.forward
            rss = at_hand(form)[-1, -1]
        start = Fitted(rss, np.full(len(rss), rank))
        return cls(space, backward, start, _Eliminated(form, np.zeros(len(rss), bool)), forms.scale)

    def advance(self, state: _Eliminated, term: Array, rank: Array, eligible: Array) -> tuple[Any, Fitted]:
        slots = self.space.slots
        stepped = kernel.step(state.form, self.scale, _columns_of(term, slots), slots)
        corner = at_hand(stepped.corner)
        widths = self.space.free_widths[:, None]
        if self.backward:
            return _Eliminated(stepped.form, state.unsafe), Fitted(-corner, rank - widths)
        safe = at_hand(stepped.least_pivot) > tolerances.STEPWISE_PIVOT
        safe &= corner > tolerances.STEPWISE_PIVOT * at_hand(self.scale)[-1]
        unsafe = state.unsafe | (eligible & ~safe).any(0)
        return _Eliminated(stepped.form, unsafe), Fitted(corner, rank + widths)


@dataclass
class FactorForward:
    """Orthogonalises the columns of factors against those that have entered."""

    space: Space
    start: Fitted
    first_state: Orthogonalised
    backward: bool = False

    @classmethod
    def of(cls, space: Space, factor: Factor) -> Self:
        state = factor.orthogonalised(space.most_columns + space.widest)
        for column in space.forced_columns:
            state = state.include_at(np.full(len(factor.R), column))
        return cls(space, Fitted(state.score(), state.rank[:, 0]), state)

    def advance(self, state: Orthogonalised, term: Array, rank: Array, eligible: Array) -> tuple[Any, Fitted]:
        for column in _columns_of(term, self.space.columns_by_term):
            state = state.include_at(column)
        tried = state.fan(self.space.columns_by_term)
        for _ in range(self.space.widest):
            tried = tried.include()
        return state, Fitted(tried.score().reshape(eligible.shape), tried.rank.reshape(eligible.shape))


@dataclass
class FactorBackward:
    """Fits each model afresh from factors, since a column that was aliased may cease to be."""

    space: Space
    start: Fitted
    factor: Factor
    first_state: np.ndarray  # (N, T): the terms of the present models
    backward: bool = True

    @classmethod
    def of(cls, space: Space, factor: Factor) -> Self:
        inside = np.tile(space.allowed, (len(factor.R), 1))
        full = factor.solve_masks(np.arange(len(inside)), inside[:, space.terms.owner])
        return cls(space, Fitted(full.rss, full.rank), factor, inside)

    def advance(self, state: np.ndarray, term: Array, rank: Array, eligible: Array) -> tuple[Any, Fitted]:
        moving = term >= 0
        inside = state.copy()
        inside[moving, self.space.free[term[moving]]] = False

        dropped, problem = np.nonzero(eligible)
        masks = inside[problem]
        masks[np.arange(len(masks)), self.space.free[dropped]] = False
        solved = self.factor.solve_masks(problem, masks[:, self.space.terms.owner])

        fitted = Fitted(np.full(eligible.shape, np.nan), np.zeros(eligible.shape, int))
        fitted.rss[eligible] = solved.rss
        fitted.rank[eligible] = solved.rank
        return inside, fitted
