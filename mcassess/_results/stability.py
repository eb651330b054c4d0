"""How a selection varies over resamples."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._blocks.terms import Terms
from .._search import bitsets
from . import words
from .base import Result
from .fit import Fit
lazy from .plots import assessments

_FIRMLY = 0.9


@dataclass(eq=False, repr=False, kw_only=True)
class Stability(Result):
    """How a selection varies over resamples, as `stability` gives it.

    The summaries are those of Heinze, Wallisch and Dunkler (2018).

    Attributes:
        inclusion: The share of resamples that select each term.
        models: Each model that won, with its count and frequency, commonest first.
        coefs: Each resample's coefficients; NaN for one that failed.
        full, selected: The fits to the data, of all candidates and of the procedure.
        n_rank_deficient: Resamples in which the columns lost rank.
        n_failed: Fits that gave NaN, raised an error or did not converge, and were left out.
        n_separated: Fits whose likelihood had no finite maximum, and which were replaced by Firth's.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        response_note: A remark on how the response was read, such as which label is the event; or None.
        seed: The seed that repeats this result.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> found = mca.stability(X, y, mca.BestSubset("bic"), n_resamples=200, seed=1)
        >>> commonest = found.models.iloc[0]
        >>> commonest["terms"], float(commonest["frequency"])
        (('x1', 'x2'), 0.67)
    """

    coefs: pd.DataFrame
    full: Fit
    selected: Fit
    seed: int
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    n_failed: int
    n_rank_deficient: int
    response_note: str | None = None
    n_separated: int = 0
    _terms: Terms
    _codes: np.ndarray  # of the resamples that did not fail

    @cached_property
    def inclusion(self) -> pd.Series:
        """The share of resamples that select each term."""
        share = bitsets.unpack(self._codes, len(self._terms)).mean(0)
        return pd.Series(share, pd.Index(self._terms.names, name="term"), name="inclusion")

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each model that won, with its terms, size, count and frequency, commonest first."""
        codes, counts = np.unique(self._codes, axis=0, return_counts=True)
        order = np.lexsort((*bitsets.tie_keys(codes), -counts))
        codes = codes[order]
        counts = counts[order]
        terms = bitsets.named(codes, self._terms.names)
        return pd.DataFrame(
            {
                "terms": terms,
                "size": bitsets.sizes(codes),
                "count": counts,
                "frequency": counts / counts.sum(),
            }
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each coefficient.

        `rmsd_ratio` is the root mean squared difference from the full model's estimate, over its
        standard error. `conditional_bias` is the mean where selected, over that estimate, less 1.
        """
        full = self.full.to_frame()
        coefs = self.coefs.dropna()
        if self.selected._unpenalised:
            inclusion = np.append(1.0, self.inclusion.to_numpy()[self._terms.owner])
        else:  # the lasso selects a factor's columns one by one
            inclusion = np.append(1.0, (coefs.to_numpy()[:, 1:] != 0).mean(0))
        quantiles = coefs.quantile([0.5, 0.025, 0.975]).set_axis(["median", "q025", "q975"]).T
        columns = {
            "full": full["estimate"],
            "full_se": full["se"],
            "selected": self.selected.coef,
            "inclusion": inclusion,
            "rmsd_ratio": (((coefs - full["estimate"]) / full["se"]) ** 2).mean() ** 0.5,
            "conditional_bias": coefs.mean() / inclusion / full["estimate"] - 1,
        }
        return pd.DataFrame(columns).join(quantiles)

    def plot(self, ax: Any = None) -> Any:
        """Draw how often each term is selected, on `ax` or new axes. Return those."""
        return assessments.inclusion(self, ax)

    def _conclusion(self) -> str:
        if not len(self._codes):
            return ""
        top = self.models.iloc[0]
        firm = self.inclusion.index[self.inclusion >= _FIRMLY]
        return (
            f"Chosen in at least {_FIRMLY:.0%} of resamples: {words.listing(firm)}. Of "
            f"{words.counted(len(self.models), 'model')}, the commonest ({top['frequency']:.1%}) has: "
            f"{words.listing(top['terms'])}."
        )

    def _title(self) -> str:
        return (
            f"Stability of {words.procedure(self.selected.procedure)} for {self.selected.response}: "
            f"{len(self.coefs):,} resamples"
        )

    def _table(self) -> pd.DataFrame:
        """The resamples give no figure more than three digits."""
        return self.to_frame().map(lambda value: float(f"{value:.3g}"))

    def _notes(self) -> list[str]:
        notes = [
            "full and selected are the estimates with every term and after selection. inclusion is the share "
            "of resamples that keep the term. rmsd_ratio and conditional_bias are 1 and 0 where selection "
            f"does no harm. The last three are the resamples' percentiles. Seed {self.seed}."
        ]
        if self.n_failed:
            notes.append(f"{self.n_failed:,} fits failed and are left out.")
        return notes
