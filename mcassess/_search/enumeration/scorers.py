"""What must be carried through an enumeration to score each subset.

A track is a set of training rows, or K of them, with the rows that test each. A score is the sum of
one track or more.
"""

from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block
from ..._engine.batches import Batch, chunks
from ..._engine.run import checkpoint
from ..._engine.target import RunsOn, running_on
from ..._linear import sweep
from ..._linear.factor import Factor, listing, own_factor, upper_triangle
from ..._linear.gram_schmidt import Orthogonalised
from ..._linear.least_squares import leverage_of
from ..._linear.moments import origin_of
from ..space import Space
from .kernel import Moments

State: TypeAlias = Orthogonalised | Moments

MEASURED = ("rss", "test_mse", "kfold", "loocv")  # the other scores are criteria, which follow from the RSS


@dataclass
class Tracks:
    space: Space
    factor: Factor
    roots: list[tuple[str, Orthogonalised]] = field(default_factory=list)  # over all columns; the RSS's first
    offsets: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of_factor(cls, factor: Factor, space: Space) -> Self:
        return cls(space, factor, [("rss", factor.tableau(space.most_columns))])

    def add_test(
        self, block: Block, X: np.ndarray, y: np.ndarray, weights: np.ndarray, offset: float = 0
    ) -> None:
        rows = (np.column_stack([X, y]) - origin_of(block) - self.factor.centre) * np.sqrt(
            weights / weights.sum()
        )[:, None]
        self._add(
            "test_mse",
            self.factor.tableau(self.space.most_columns, test=upper_triangle(rows)[None]),
            weights.sum(),
        )
        self.offsets["test_mse"] = offset

    def _add(self, name: str, tableau: Orthogonalised, divisor: float) -> None:
        self.roots.append((name, replace(tableau, negligible=tableau.negligible / divisor)))

    def add_folds(self, name: str, block: Block, labels: np.ndarray, count: int) -> None:
        """Rows labelled outside the `count` are never held out."""
        sample, factors, tests = block.sample, [], []
        rows = np.column_stack(
            [np.asarray(block.rows.centred)[0, :, 1:], np.asarray(block.y)[0] - block.y_origin]
        )
        scale = np.sqrt(sample.weights / sample.total_weight)[:, None]
        for fold in range(count):
            checkpoint()
            held = labels == fold
            factors.append(
                own_factor(block.copies("fold", Batch.single(fold)).reweighted(~held[None, :, None]))
            )
            tests.append(upper_triangle((rows[held] - factors[-1].centre) * scale[held]))
        most = max(map(len, tests))
        test = np.stack([np.pad(part, ((0, most - len(part)), (0, 0))) for part in tests])
        folds = Factor.joined(factors).tableau(self.space.most_columns, test=test)
        side_by_side: dict = {
            key: getattr(folds, key).swapaxes(0, 1) for key in ("columns", "norms", "rank", "negligible")
        }
        self._add(name, replace(folds, **side_by_side), sample.total_weight)

    def add_leave_one_out(self, block: Block) -> None:
        """By e/(1 - h). No subset has more leverage than the full model, which shows where to refit."""
        sample = block.sample
        refit = leverage_of(block, np.ones(sample.p, bool))[0] > tolerances.HIGH_LEVERAGE
        if refit.any():
            self.add_folds("loocv", block, np.where(refit, refit.cumsum() - 1, -1), refit.sum())
        if not refit.all():
            rows = (
                np.column_stack(
                    [np.asarray(block.rows.centred)[0, :, 1:], np.asarray(block.y)[0] - block.y_origin]
                )
                - self.factor.centre
            )
            share = sample.weights / sample.total_weight
            tableau = self.factor.tableau(
                self.space.most_columns, train=(rows * np.sqrt(share)[:, None])[None]
            )
            root = sample.total_weight**-0.5
            tableau.columns[..., sample.n] *= root
            slack = np.where(refit, np.inf, 1 - sample.intercept * share)[None, None]
            self._add("loocv", replace(tableau, norms=tableau.norms * root, slack=slack), sample.total_weight)

    def states(self, names: list[str], columns: np.ndarray) -> list[tuple[str, State]]:
        """Those scores' tracks with the forced columns in and `columns` undecided."""
        forced, states = self.space.forced_columns, []
        for name, root in self.roots:
            if name in names:
                tableau = root.fan(np.concatenate([forced, columns])[None])
                state: State = _as_moments(tableau) or tableau
                for _ in forced:
                    state = state.include()
                states.append((name, state))
        return states

    def totals(self, parts: list[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
        scores: dict[str, np.ndarray] = {}
        for name, part in parts:
            known = scores.get(name, self.offsets.get(name))
            scores[name] = part if known is None else known + part
        return scores

    def score(self, masks: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The rank and every score of (L, T) subsets, each fitted on its own."""
        rank, parts = np.empty(len(masks), int), [(name, np.empty(len(masks))) for name, _ in self.roots]
        for (name, root), (_, values) in zip(self.roots, parts, strict=True):
            if name == "rss" and self.factor.independent:
                columns = masks[:, self.space.terms.owner]
                rank[:], values[:] = columns.sum(1) + self.factor.intercept, self.factor.subset_rss(columns)
                continue
            for part in chunks(len(masks), 4 * (self.space.most_columns + 1) * root.values_per_column):
                checkpoint()
                columns = listing(masks[part][:, self.space.terms.owner])
                tableau = root.fan(columns)
                for _ in range(columns.shape[1]):
                    tableau = tableau.include()
                values[part] = tableau.score()
                if name == "rss":
                    rank[part] = tableau.rank[:, 0]
        return rank, self.totals(parts)


def _as_moments(tableau: Orthogonalised) -> Moments | None:
    """None unless every subset's moments are safe."""
    r, m = tableau.n_train, tableau.columns.shape[2]
    if tableau.slack is not None or m > r:
        return None
    train, test = tableau.columns[0, ..., :r], tableau.columns[0, ..., r : r + tableau.n_test]
    G, T = ((rows @ rows.swapaxes(1, 2)).transpose(1, 2, 0) for rows in (train, test))
    with running_on(RunsOn.NUMPY):
        floor = tolerances.OFFSET_FLOOR * (tableau.norms[0] ** 2).max(0)
        condition = sweep.search_forms(G, floor, np.arange(m), n_forced=0, invert=True)[3]
    if not (condition < tolerances.ENUMERATION_CONDITION).all():
        return None
    return Moments(G[:, :, None], T[:, :, None] if tableau.n_test else None, tableau.rank[:, :1])
