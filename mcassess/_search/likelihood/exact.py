"""Exact search by deviance: branch and bound, on one frontier for all of a block's problems.

A node is a model, with the terms that its descendants may drop. None of them fits better than it does, and
`_glm/bounds.py` says by how much worse, from the joint Wald statistic of the columns dropped. That is at
least the sum of their own statistics over the largest eigenvalue of their correlations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._blocks.block import Block
from ..._engine.limits import COMPILED_SPEEDUP, NO_DEADLINE, Deadline, require_time
from ..._engine.run import checkpoint
from ..._engine.target import UNLIMITED
from ..._glm import bounds
from ..._glm.bounds import Neighbourhood
from ..._glm.careful import Maxima
from ..._glm.fits import null_start, start_for
from .. import records
from ..objective import Objective
from ..space import Space
from .listing import columns_of, fit_listed, offer, offer_every_subset

_FEW_SUBSETS = 16  # are quicker to fit than to bound
_MOST_FREE_TERMS = 40
_WAVE_VALUES = 1 << 20  # of the nodes' bounds, which are fitted and branched together
_SQUARINGS = 3


class _Nodes(NamedTuple):
    """L models that are yet to be fitted."""

    problem: np.ndarray
    terms: np.ndarray  # (L, T)
    droppable: np.ndarray
    start: np.ndarray  # (L, q)
    least_deviance: np.ndarray  # (L, F + 1) of its descendants that drop 0, 1, ... more terms
    least_rank: np.ndarray  # (L,) its own


def _lists_all(space: Space) -> bool:
    return space.count() <= _FEW_SUBSETS or not space.is_dense


def expected_fits(space: Space, by_criterion: bool) -> float:
    """Roughly, for one problem."""
    if _lists_all(space):
        return min(space.count(), UNLIMITED)
    return min(space.count(), (1 if by_criterion else 6) * 1.36 ** len(space.free))


def require_feasible(space: Space, seconds_a_fit: float) -> None:
    job = f"An exact search of {len(space.free)} terms by deviance"
    remedy = "Give a small max_size, or use Forward or Lasso."
    if _lists_all(space):
        require_time(expected_fits(space, False) * seconds_a_fit / COMPILED_SPEEDUP, job, remedy)
    elif len(space.free) > _MOST_FREE_TERMS:
        raise ValueError(f"{job} is beyond the limit of {_MOST_FREE_TERMS}. {remedy}")


def search(block: Block, objective: Objective, deadline: Deadline = NO_DEADLINE) -> bool:
    """Offer the objective every model that could count. Gives whether there was time for that."""
    if _lists_all(objective.space):
        return offer_every_subset(block, objective.space, objective, deadline)
    return _Tree(block, objective.space, objective, null_start(block).T).search(deadline)


@dataclass(frozen=True)
class _Tree:
    """The search of one block."""

    block: Block
    space: Space
    objective: Objective
    null_start: np.ndarray  # (N, q)

    def search(self, deadline: Deadline) -> bool:
        waiting = [self._children(self._roots(), are_roots=True)]
        wave = max(1, _WAVE_VALUES // (len(self.space.free) + 1) ** 2)
        while waiting:
            checkpoint()
            if deadline.passed:
                return False
            nodes = _popped(waiting, wave)
            nodes = records.take(nodes, self._could_count(nodes).any(1))
            if records.length(nodes):
                waiting.append(self._children(nodes))
        return True

    def _roots(self) -> _Nodes:
        space = self.space
        live = np.flatnonzero(self.block.live)
        L = len(live)
        return _Nodes(
            problem=live,
            terms=np.tile(space.allowed, (L, 1)),
            droppable=np.tile(space.allowed & ~space.forced, (L, 1)),
            start=start_for(self.block, space.allowed[space.terms.owner]).T[live],
            least_deviance=np.zeros((L, len(space.free) + 1)),
            least_rank=np.zeros(L, int),
        )

    def _could_count(self, nodes: _Nodes) -> np.ndarray:
        """(L, F + 1) flags, by the number of further terms dropped."""
        drops = np.arange(nodes.least_deviance.shape[1])
        extra_columns = nodes.droppable @ (self.space.terms.widths - 1)
        rank = np.maximum(nodes.least_rank[:, None] - drops - (drops > 0) * extra_columns[:, None], 0)
        size = np.maximum(nodes.terms.sum(1)[:, None] - drops, 0)
        exists = drops <= nodes.droppable.sum(1)[:, None]
        return exists & (nodes.least_deviance <= self.objective.limit(nodes.problem[:, None], size, rank))

    def _children(self, nodes: _Nodes, are_roots: bool = False) -> _Nodes:
        """Fit the nodes, and give those of their children under which a model could count."""
        models = fit_listed(self.block, nodes.problem, nodes.terms, np.ascontiguousarray(nodes.start.T))
        offer(self.objective, nodes.problem, nodes.terms, models)
        own = np.nan_to_num(models.deviance)[:, None]  # a fit that failed bounds nothing
        nodes = nodes._replace(least_deviance=np.maximum(nodes.least_deviance, own), least_rank=models.rank)
        goes_on = self._could_count(nodes)[:, 1:].any(1)
        nodes = records.take(nodes, goes_on)
        if not goes_on.any():
            return nodes

        models = Maxima(*(values[..., goes_on] for values in models))
        near = bounds.neighbourhood(
            self.block, nodes.problem, columns_of(self.block.sample, nodes.terms), models.coef
        )
        wald = np.nan_to_num(near.wald(models.coef).T[:, 1:])
        first_columns = self.space.terms.widths.cumsum() - self.space.terms.widths
        by_term = np.add.reduceat(wald, first_columns, 1)
        order = np.argsort(np.where(nodes.droppable, -by_term, np.inf), 1, kind="stable")[
            :, : len(self.space.free)
        ]
        in_order = np.take_along_axis(by_term * nodes.droppable, order, 1)
        if are_roots:
            self._seed(nodes, models, order, in_order)
        alone = np.take_along_axis(np.maximum.reduceat(wald, first_columns, 1), order, 1)
        shares = in_order / self._largest_eigenvalue(nodes, near)[:, None]
        return self._branched(nodes, models, near, order, alone, shares)

    def _largest_eigenvalue(self, nodes: _Nodes, near: Neighbourhood) -> np.ndarray:
        """A bound on that of the droppable columns' correlations: a root of the size of a power of them."""
        V = near.inverse[1:, 1:].transpose(2, 0, 1)
        with np.errstate(all="ignore"):
            scale = np.where(nodes.droppable[:, self.space.terms.owner], np.einsum("lii->li", V) ** -0.5, 0)
            power = np.ascontiguousarray(V * scale[:, None] * scale[..., None])
            for _ in range(_SQUARINGS):
                power = power @ power
            largest = np.einsum("lij,lij->l", power, power) ** (0.5 ** (_SQUARINGS + 1))
        return np.where(largest >= 1, largest, np.where(np.isnan(largest), np.inf, 1))

    def _branched(
        self,
        nodes: _Nodes,
        models: Maxima,
        near: Neighbourhood,
        order: np.ndarray,
        alone: np.ndarray,
        shares: np.ndarray,
    ) -> _Nodes:
        """Child i drops the term that is i-th in `order`, the strongest first, and may drop the later ones.

        `alone` is the least Wald statistic of any set that holds a term, and their `shares` add up.
        """
        terms = self.space.terms
        F = order.shape[1]
        n_droppable = nodes.droppable.sum(1)
        weakest_first = np.take_along_axis(shares, np.maximum(n_droppable[:, None] - 1 - np.arange(F), 0), 1)
        further = np.column_stack([np.zeros(len(order)), weakest_first.cumsum(1)])
        parent, place = np.nonzero(np.arange(F) < n_droppable[:, None])
        dropped = order[parent, place]

        wald = np.maximum(alone[parent, place, None], shares[parent, place, None] + further[parent])
        rise = bounds.least_rise(self.block.sample, wald, near.rho[parent, None])
        inherited = np.pad(nodes.least_deviance[:, 1:], ((0, 0), (0, 1)))[parent]
        position = np.full(nodes.terms.shape, -1)
        np.put_along_axis(position, order, np.arange(F), 1)
        children = _Nodes(
            problem=nodes.problem[parent],
            terms=nodes.terms[parent] & (np.arange(len(terms)) != dropped[:, None]),
            droppable=nodes.droppable[parent] & (position[parent] > place[:, None]),
            start=np.empty((len(parent), 0)),
            least_deviance=np.fmax(models.deviance[parent, None] + rise, inherited),
            least_rank=models.rank[parent] - terms.widths[dropped],
        )
        kept = self._could_count(children).any(1) & ~terms.lacking(
            children.terms & ~children.droppable, ~children.terms
        )
        children = records.take(children, kept)
        return children._replace(start=self._starts(children, models, near, parent[kept], dropped[kept]))

    def _starts(
        self, children: _Nodes, models: Maxima, near: Neighbourhood, parent: np.ndarray, dropped: np.ndarray
    ) -> np.ndarray:
        widths = self.space.terms.widths
        stepped = near.without(models.coef, widths.cumsum()[dropped], parent)
        start = np.where((widths[dropped] == 1)[:, None], stepped, models.coef.T[parent])
        is_usable = ~models.separated[parent] & np.isfinite(near.rho[parent]) & np.isfinite(start).all(1)
        return np.where(is_usable[:, None], start, self.null_start[children.problem])

    def _seed(self, roots: _Nodes, models: Maxima, order: np.ndarray, wald: np.ndarray) -> None:
        """Offer the models that keep the strongest terms: of each size, or of that which looks the best."""
        space = self.space
        L, F = order.shape
        root, kept = np.divmod(np.arange(L * (space.room + 1)), space.room + 1)
        criterion = self.objective.criterion
        if criterion is not None and not self.objective.by_size:
            deviance = models.deviance[:, None] + _sums_from(wald)
            rank = models.rank[:, None] - _sums_from(space.terms.widths[order])
            guess = criterion.take(roots.problem[:, None]).badness(deviance, rank)
            root, kept = np.arange(L), guess[:, : space.room + 1].argmin(1)
        terms = np.tile(space.forced, (len(root), 1))
        np.put_along_axis(terms, order[root], np.arange(F) < kept[:, None], 1)
        if space.terms.hierarchical:
            terms |= space.terms.needed_by(terms)
        problems = roots.problem[root]
        start = np.where(models.separated[root], self.null_start[problems].T, models.coef[:, root])
        offer(self.objective, problems, terms, fit_listed(self.block, problems, terms, start))


def _sums_from(values: np.ndarray) -> np.ndarray:
    """(L, F + 1): of each row's entries from each place on."""
    return np.pad(values[:, ::-1].cumsum(1)[:, ::-1], ((0, 0), (0, 1)))


def _popped(waiting: list[_Nodes], count: int) -> _Nodes:
    """The newest so many, which keeps the frontier small."""
    parts = []
    while waiting and count:
        nodes = waiting.pop()
        if records.length(nodes) > count:
            waiting.append(records.view(nodes, slice(-count)))
            nodes = records.view(nodes, slice(-count, None))
        parts.append(nodes)
        count -= records.length(nodes)
    return records.join(parts)
