"""Scores of subsets: all of them, or the best of each size."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks, tolerances
from .._blocks.terms import Terms
from .._engine.limits import require_memory
from .._linear.criteria import (
    CRITERIA,
    NEED_S2,
    Criteria,
    direction,
    require_known_variance,
    with_known_variance,
    with_ties,
)
from .._linear.squares import no_s2
from .._search import bitsets
from .._search.enumeration.scorers import HELD_OUT
from .._search.top_k import ranked
from . import words
from .base import Result
from .fit import Fit
lazy from .plots import common, subsets

_BYTES_A_FRAME_ROW = 250
_OF_A_TEST_SET = ("test_mse", "test_loss")
_SHOWN = {"rss": ("adj_r2", "mallows_cp", "bic", *HELD_OUT), "deviance": ("aic", "bic", "kfold", "loocv")}


def _require_room(rows: int, remedy: str) -> None:
    require_memory(rows * _BYTES_A_FRAME_ROW, f"A frame of {rows:,} subsets", remedy)


@dataclass(eq=False, repr=False, kw_only=True)
class Subsets(Result):
    """Subsets of terms and their scores, as `all_subsets` and `best_subsets` give them. `len` counts them.

    Attributes:
        scores: The score columns of `to_frame`. `curve` and `best` also take any criterion.
        by: The score that ranks the subsets of each size.
        proven: False if a time limit ended the search early.
        n_datasets: For a stack of data sets, how many; else None.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        response_note: A remark on how the response was read, such as which label is the event; or None.
        seed: The seed that repeats this result.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> subsets = mca.all_subsets(X, y)
        >>> subsets.ranked("bic", n_best=2)["terms"].tolist()
        [('x1', 'x2'), ('x1', 'x2', 'x5')]
        >>> subsets.curve("bic").round().tolist()  # the best of each size, from 0 terms
        [460.0, 359.0, 318.0, 321.0, 325.0, 329.0, 334.0]
    """

    scores: tuple[str, ...]
    by: str
    proven: bool = True
    seed: int | None = None
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    n_datasets: int | None = None
    response_note: str | None = None
    _terms: Terms
    _codes: np.ndarray
    _rank: np.ndarray
    _measured: dict[str, np.ndarray]
    _dataset: np.ndarray | None = None
    _criteria: Criteria
    _refit: Callable[[np.ndarray, int], Fit]
    _search: Callable[[str, int], Fit] | None = None  # where a criterion's winner may not be held
    _chosen: tuple[str, ...] = ()  # scores that the user named
    _loss_per_misfit: float = 1.0  # log loss is half the deviance
    _lists_all: bool = False  # whether printing shows more than the best of each size

    _most_rows = 400

    def __len__(self) -> int:
        return len(self._rank)

    @cached_property
    def _size(self) -> np.ndarray:
        return bitsets.sizes(self._codes)

    @cached_property
    def _cell(self) -> np.ndarray:
        """A number for each pair of a data set and a size."""
        if self._dataset is None:
            return self._size
        return self._dataset * (len(self._terms) + 1) + self._size

    def _criteria_of(self, score: str, rows: Any) -> Criteria:
        if score in (*HELD_OUT, *_OF_A_TEST_SET):
            how = "test=..." if score in _OF_A_TEST_SET else f"scores=[{score!r}]"
            raise ValueError(f"{score!r} was not computed. Call all_subsets with {how}.")
        checks.one_of("score", score, [*self._measured, *self._criteria.names])
        criteria = self._criteria if self._dataset is None else self._criteria.take(self._dataset[rows])
        if score in NEED_S2 and np.isnan(criteria.s2).any():
            raise no_s2(score, criteria.n.min())
        return criteria

    def _rss_and_rank(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        return self._measured[self._criteria.misfit][rows], self._rank[rows].astype(float)

    def _values(self, score: str, rows: Any = slice(None)) -> np.ndarray:
        """As reported."""
        if score in self._measured:
            return self._measured[score][rows]
        return self._criteria_of(score, rows).value(score, *self._rss_and_rank(rows))

    def _ranking(self, score: str, rows: Any = slice(None)) -> np.ndarray:
        """Lower is better."""
        if score in self._measured:
            return self._measured[score][rows]
        return self._criteria_of(score, rows).ranking(score, *self._rss_and_rank(rows))

    def _badness(self, score: str, rows: slice) -> np.ndarray:
        """For a choice among the subsets of one data set, whatever their sizes."""
        if score in self._measured:
            return self._measured[score][rows]
        criteria = self._criteria_of(score, rows)
        rss, rank = self._rss_and_rank(rows)
        if (rank > criteria.most_rank).any():  # then s2 is known only if it was given
            if not np.isnan(criteria.s2).any():
                score = with_known_variance(score)
            require_known_variance(score, criteria.n.min())
        return criteria.badness(score, rss, rank)

    def _frame(self, rows: np.ndarray, scores: tuple[str, ...]) -> pd.DataFrame:
        columns = {
            "terms": bitsets.named(self._codes[rows], self._terms.names),
            "size": self._size[rows].astype(int),
        }
        columns |= {score: self._values(score, rows) for score in (self._criteria.misfit, *scores)}
        if self._dataset is not None:
            columns["dataset"] = self._dataset[rows]
        return pd.DataFrame(columns)

    def _in_order(self, rows: np.ndarray, score: str) -> np.ndarray:
        rows = rows[np.lexsort(bitsets.tie_keys(self._codes[rows]))]
        return rows[ranked(self._cell[rows], self._ranking(score, rows))]

    @cached_property
    def _listed(self) -> np.ndarray:
        """The subsets in the order of `to_frame`."""
        return self._in_order(np.arange(len(self)), self.by)

    def to_frame(self) -> pd.DataFrame:
        """A row for each subset, by size and then best first."""
        _require_room(len(self), "Use curve(), best() or ranked(), or give n_best.")
        return self._frame(self._listed, self.scores)

    def ranked(self, score: str = "bic", n_best: int | None = 20, dataset: int | None = None) -> pd.DataFrame:
        """The best subsets of any size, each with its `delta`: how far its score falls short of the best.

        The rows keep their labels in `to_frame`, which `fit` takes.

        Args:
            score: What to rank by: a criterion, or one of `scores`.
            n_best: How many, or None for all.
            dataset: For a stack, which data set's.
        """
        dataset = self._checked_dataset(dataset)
        if self._search is not None and self._true_winner(score, dataset) is None:
            raise ValueError(
                f"The best subset by {score} is not among these, since terms differ in width. Use "
                f"best({score!r}), or rank the result of all_subsets(by={score!r}, n_best=...)."
            )
        span = self._span(dataset)
        values = self._badness(score, span)
        count = len(values) if n_best is None else min(len(values), checks.whole_number("n_best", n_best))
        _require_room(count, "Give a smaller n_best.")
        (near,) = np.nonzero(~(values > with_ties(np.partition(values, count - 1)[count - 1])))
        near = near[np.lexsort(bitsets.tie_keys(self._codes[span][near]))]
        rows = span.start + near[ranked(np.zeros(len(near), int), values[near])[:count]]
        frame = self._frame(rows, (score,))
        scores = direction(score) * frame[score].to_numpy()
        with np.errstate(invalid="ignore"):  # perfect fits tie, at minus infinity
            delta = np.where(scores == scores[0], 0, np.maximum(scores - scores[0], 0))
        label = np.empty(len(self), int)
        label[self._listed] = np.arange(len(self))
        return frame.assign(delta=delta).set_axis(label[rows])

    def fit(self, row: int) -> Fit:
        """The subset whose label in `to_frame` or `ranked` is `row`, as a `Fit`."""
        if checks.whole_number("row", row, 0) >= len(self):
            raise ValueError(f"row={row} does not exist. Give 0 to {len(self) - 1}.")
        return replace(self._fitted(self._listed[row]), procedure=f"Subset {row}")

    def _least_by_cell(self, values: np.ndarray) -> np.ndarray:
        least = np.full((self.n_datasets or 1) * (len(self._terms) + 1), np.nan)
        np.fmin.at(least, self._cell, values)
        return least

    def curve(self, score: str | None = None) -> Any:
        """The best `score` of each size, by default of the RSS or deviance. A stack has a row for each."""
        score = score or self._criteria.misfit
        sizes = pd.RangeIndex(self._size.min(), self._size.max() + 1, name="size")
        least = self._least_by_cell(direction(score) * self._values(score))
        best = direction(score) * least.reshape(self.n_datasets or 1, -1)[:, sizes]
        if self.n_datasets is None:
            return pd.Series(best[0], sizes, name=score)
        return pd.DataFrame(best, pd.RangeIndex(len(best), name="dataset"), sizes)

    def _leaders(self, score: str) -> np.ndarray:
        """The row of the best subset of each size."""
        values = self._ranking(score)
        least = self._least_by_cell(values)
        is_beaten = values > with_ties(least)[self._cell]
        rows = self._in_order(np.flatnonzero(~is_beaten), score)
        starts_cell = np.diff(self._cell[rows], prepend=-1) > 0
        return rows[starts_cell]

    def _checked_dataset(self, dataset: int | None) -> int:
        last = (self.n_datasets or 1) - 1
        if dataset is None and self.n_datasets is not None:
            raise ValueError(f"These are the subsets of a stack. Give a dataset, from 0 to {last}.")
        if checks.whole_number("dataset", dataset or 0, 0) > last:
            raise ValueError(f"dataset={dataset} does not exist. Give 0 to {last}.")
        return int(dataset or 0)

    def _span(self, dataset: int) -> slice:
        if self._dataset is None:
            return slice(0, len(self))
        return slice(*np.searchsorted(self._dataset, [dataset, dataset + 1]))

    def _winner(self, score: str, dataset: int) -> int:
        """The row of a data set's best subset of any size."""
        span = self._span(dataset)
        values = self._badness(score, span)
        tied = span.start + np.flatnonzero(values <= with_ties(np.nanmin(values)))
        return tied[np.lexsort(bitsets.tie_keys(self._codes[tied]))[0]]

    def _true_winner(self, score: str, dataset: int) -> int | None:
        """None if the best of all subsets is not among those that are held."""
        row = self._winner(score, dataset)
        if self._search is None or score not in CRITERIA:
            return row
        code = bitsets.pack(self._terms.mask("terms", self._search(score, dataset).selected))
        span = self._span(dataset)
        return next(iter(span.start + np.flatnonzero((self._codes[span] == code).all(1))), None)

    def best(self, score: str = "bic", dataset: int | None = None) -> Any:
        """The winner by `score`, as a `Fit`. For a stack, that of one `dataset`, or a list of them all."""
        if dataset is None and self.n_datasets is not None:
            return [self.best(score, index) for index in range(self.n_datasets)]
        index = self._checked_dataset(dataset)
        found = self._fitted(self._winner(score, index))
        if self._search is not None and score in CRITERIA:
            return self._search(score, index)
        return found

    def _fitted(self, row: int) -> Fit:
        dataset = 0 if self._dataset is None else int(self._dataset[row])
        found = self._refit(bitsets.unpack(self._codes[row], len(self._terms)), dataset)
        negligible = np.nan_to_num(
            tolerances.LEAST_MEASURABLE_RSS * found._criteria.tss[0], nan=tolerances.SAME_DATA
        )
        if not np.isclose(
            found._least_deviance,
            self._measured[self._criteria.misfit][row],
            rtol=tolerances.SAME_DATA,
            atol=negligible,
        ):
            raise ValueError("X or y has been changed in place since the search. Search again.")
        return found

    def plot(self, score: str | None = None, ax: Any = None, *, kind: str = "scores") -> Any:
        """Draw the subsets, and return the axes.

        Args:
            score: By default the test error if there is one, else the score that they are ranked by.
            ax: The Matplotlib axes to draw on. By default, new ones.
            kind: "scores" against size, with the best of each; "train_test", the two errors of the models of
                least RSS; or "terms", which terms the best models hold.
        """
        score, ax = common.choice_and_axes(score, ax)
        score = score or next((name for name in _OF_A_TEST_SET if name in self.scores), self.by)
        draw = getattr(subsets, checks.one_of("kind", kind, ("scores", "train_test", "terms")))
        return draw(self, score, ax)

    def _conclusion(self) -> str:
        preferred = (self.by, *_OF_A_TEST_SET, *self._chosen, "bic")
        score = next((name for name in preferred if name in self._winners), None)
        if score is None:
            return ""
        row = self._winners[score]
        if row is None:
            assert self._search is not None
            terms = self._search(score, 0).selected
        else:
            terms = self._terms.named(bitsets.unpack(self._codes[row], len(self._terms)))
        has = f"{words.counted(len(terms), 'term')}: {words.listing(terms)}" if terms else "no terms"
        among = "of those listed " if score in self._measured and score != self.by and self._lists_all else ""
        return f"By {words.named(score)}, the best model {among}has {has}."

    def _title(self) -> str:
        held = f"{len(self):,} subsets of {len(self._terms)} terms"
        if self.n_datasets is not None:
            return f"{held}, in {self.n_datasets:,} data sets"
        return f"{held}, on {self._criteria.n[0]:,.0f} rows: ranked within each size by {self.by}"

    @property
    def _shown_scores(self) -> tuple[str, ...]:
        wanted = (self.by, *(self._chosen or _SHOWN[self._criteria.misfit]), *_OF_A_TEST_SET)
        return tuple(score for score in self.scores if score in wanted)

    @cached_property
    def _winners(self) -> dict[str, int | None]:
        """The row that each shown score chooses, where it can choose among sizes."""
        winners = {}
        for score in self._shown_scores if self.n_datasets is None else ():
            with contextlib.suppress(ValueError):  # as where the largest models fit every row
                if score != "r2":
                    winners[score] = self._true_winner(score, 0)
        return winners

    def _table(self) -> pd.DataFrame:
        if self._lists_all:
            rows = self._listed
        else:
            winners = [row for row in self._winners.values() if row is not None]
            rows = np.union1d(self._leaders(self.by), np.array(winners, int))
            rows = self._in_order(rows, self.by)
        frame = self._frame(rows, self._shown_scores)
        if self._winners:
            marks = np.full(len(rows), "", object)
            for row in set(self._winners.values()):
                marks[rows == row] = ", ".join(score for score, won in self._winners.items() if won == row)
            frame["best by"] = marks
        return frame[[*frame.columns[1:], "terms"]]

    def _notes(self) -> list[str]:
        notes = [
            "A winning subset's scores are optimistic, since the same data chose it. "
            "assess() with BestSubset estimates the error of the whole search."
        ]
        if unlisted := [score for score, row in self._winners.items() if row is None]:
            notes.append(
                f"Terms differ in width. The best by {', '.join(unlisted)} is not listed: best() finds it."
            )
        if "kfold" in self.scores:
            notes.append(f"Seed {self.seed}.")
        if not self.proven:
            notes.insert(0, "Time ran out: these are the best found so far, not proven best.")
        return notes
