"""Branch and bound on moments, for many problems on one frontier. `kernel` has the algebra.

The tree decides columns, strongest first. Whole terms and the order of interactions are enforced
by discarding children and models that break them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._engine.limits import Deadline
from .. import bitsets, records
from ..objective import Models, Objective
from . import kernel, stage
from .frontier import Frontier, Layer
from .kernel import Verdicts
from .nodes import PathNodes, Places, StoredNodes
from .stage import Stage

_LEAST_TO_BRANCH = 4  # columns. With fewer, every model is within one column of all or of none.


@dataclass(frozen=True)
class Tree:
    """A search of some of an objective's problems, each in a lane of its own."""

    objective: Objective
    offer: Callable[[Models], None]  # takes each model that may matter to the objective
    problems: np.ndarray  # (lanes,)
    slack: np.ndarray  # (lanes,): limits are multiplied by it, for rounding
    places: Places
    least_rank: int  # of the forced columns and the intercept

    def search(self, inverse: np.ndarray, forward: np.ndarray, deadline: Deadline, threads: int) -> bool:
        """From the two (m, m, lanes) `SearchForms`. Whether it ended in time."""
        roots = self._roots(inverse, forward)
        self._offer_near_roots(roots)
        if self._n_columns < _LEAST_TO_BRANCH:
            return True
        frontier = Frontier(lambda depth: stage.capacity(self._n_columns - depth), self._expand)
        return frontier.exhaust(Layer(0, [roots]), deadline, threads)

    @property
    def _n_columns(self) -> int:
        return len(self.objective.space.free_columns)

    def _roots(self, inverse: np.ndarray, forward: np.ndarray) -> StoredNodes:
        m, _, n_lanes = forward.shape
        width = stage.width(self._n_columns)
        forms = np.zeros((n_lanes, 2, width, width))
        forms[:, 0, :m, :m] = self.places.arranged(inverse)
        forms[:, 1, :m, :m] = self.places.arranged(forward)
        forced = np.tile(bitsets.pack(self.objective.space.forced), (n_lanes, 1))
        rank = np.full(n_lanes, self.least_rank)
        return StoredNodes(forms, np.arange(n_lanes), kept=forced, dropped=np.zeros_like(forced), rank=rank)

    def _offer_near_roots(self, roots: StoredNodes) -> None:
        count = self._n_columns
        forms = roots.forms[..., : count + 1, : count + 1]
        rss = kernel.rss_one_away(forms[:, :, 0], forms.diagonal(0, 2, 3))
        nodes = PathNodes.at([roots])
        limits = self._limits(nodes, count + 1)
        self._offer_neighbours(nodes, nodes, count, rss, limits[:, [count - 1, 1]])

    def _expand(self, layer: Layer) -> Layer:
        """Take stored nodes down one stage."""
        way = Stage.of(layer.parts, top=self._n_columns - layer.depth)
        depth = self._n_columns - way.bottom
        nodes = PathNodes.at(layer.parts)
        for place in range(way.top, way.bottom, -1):
            batches = records.batches(nodes, way.batch_size)
            nodes = records.join([self._children(way, batch, place) for batch in batches])
            if not records.length(nodes):
                return Layer(depth, [])
        return Layer(depth, way.store(nodes))

    def _children(self, way: Stage, nodes: PathNodes, place: int) -> PathNodes:
        """Decide the column at that place. Offer the models that this reveals, and prune."""
        limits = self._limits(nodes, way.width)
        verdicts = way.judge(nodes, place, limits)
        self._offer_near_children(nodes, place, verdicts, limits)

        promising = verdicts.promising  # (L, 2): dropping, then keeping
        if not self.places.are_terms:
            promising = promising & self.places.allowed_children(nodes, place)
        parent, keeps = np.divmod(np.flatnonzero(promising), 2)
        parents = records.take(nodes, parent)
        term = self.places.term[:, place].take(parents.lane, 0)
        added = np.where(keeps[:, None], term, 0)
        return PathNodes(
            ancestor=parents.ancestor,
            path=parents.path | (keeps << (way.top - place)),
            lane=parents.lane,
            kept=parents.kept | added,
            dropped=parents.dropped | (term ^ added),
            rank=parents.rank + keeps,
        )

    def _offer_near_children(
        self, nodes: PathNodes, place: int, verdicts: Verdicts, limits: np.ndarray
    ) -> None:
        (hits,) = verdicts.contends.nonzero()
        if not len(hits):
            return
        dropping = records.take(nodes, hits)
        kept = dropping.kept | self.places.term[dropping.lane, place]
        keeping = dropping._replace(kept=kept, rank=dropping.rank + 1)
        their_limits = limits[hits[:, None], [place - 2, 2]]
        self._offer_neighbours(dropping, keeping, place - 1, verdicts.rss[hits], their_limits)

    def _limits(self, nodes: PathNodes, count: int) -> np.ndarray:
        """(L, count): the RSS below which a model with 0, 1, ... more columns may matter."""
        space = self.objective.space
        problem = self.problems[nodes.lane]
        size = bitsets.sizes(nodes.kept)
        more = np.arange(count)
        spare = len(space.free_columns) - len(space.free)  # so many columns may add no term
        if self.objective.by_size:
            by_terms = self.objective.limits_from(problem, size, count)
            limits = by_terms
            for fewer in range(1, min(spare, count - 1) + 1):
                limits = np.maximum(limits, by_terms[:, np.maximum(more - fewer, 0)])
        else:
            least_size = size[:, None] + np.maximum(more - spare, 0)
            limits = self.objective.limit(problem[:, None], least_size, nodes.rank[:, None] + more)
        limits *= self.slack[nodes.lane, None]
        return limits

    def _offer_neighbours(
        self, upper: PathNodes, lower: PathNodes, undecided: int, rss: np.ndarray, limits: np.ndarray
    ) -> None:
        """Offer `upper` with all its undecided columns but one, and `lower` with just one.

        `rss` (L, 2, w) and `limits` (L, 2) are those of the first kind of model, then of the second.
        """
        within = rss[:, :, 1 : undecided + 1] <= limits[..., None]
        node, kind, column = np.unravel_index(np.flatnonzero(within), within.shape)
        if not len(node):
            return
        lane = upper.lane[node]
        place = column + 1
        all_but_one = upper.kept[node] | self.places.all_but_one(lane, place, undecided)
        just_one = lower.kept[node] | self.places.term[lane, place]
        models = Models(
            problem=self.problems[lane],
            codes=np.where(kind[:, None], just_one, all_but_one),
            score=rss[node, kind, place],
            rank=np.where(kind, lower.rank[node] + 1, upper.rank[node] + undecided - 1),
        )
        if not self.places.are_terms:
            models = records.take(models, self._are_whole(models))
        self.offer(models)

    def _are_whole(self, models: Models) -> np.ndarray:
        """Whether each has every column of its terms, and every term that those need."""
        space = self.objective.space
        masks = bitsets.unpack(models.codes, len(space.terms))
        n_columns = (masks & ~space.forced) @ space.terms.widths
        return (n_columns == models.rank - self.least_rank) & ~space.terms.lacking(masks)
