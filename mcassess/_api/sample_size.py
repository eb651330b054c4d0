"""`sample_size`."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._engine.fork import survives_fork
from .._engine.random import choose_seed, root_key
from .._metrics.base import Metric
from .._procedures.checked import checked_procedure, usual_procedure
from .._results.sample_size import SampleSize
from .._simulation.learning_curve import CurveSearch, Point
from .._simulation.setup import Setup
from .._simulation.truth import Truth
from .simulate import simulate

_TRIAL_ROWS = 200  # of the truth that is built first, to learn its columns
_ROWS_A_COLUMN = 15  # where the search starts
_SPARE_ROWS = 6  # beyond the columns. With fewer, errors on new rows have no finite variance.


@survives_fork
def sample_size(
    truth: Callable[[int], Truth],
    procedure: Any = None,
    metric: Any = "calibration_slope",
    target: float = 0.9,
    assurance: float | None = None,
    *,
    tolerance: float = 0.02,
    min_n: int | None = None,
    max_n: int = 100_000,
    n_replicates: int = 200_000,
    formula: str | None = None,
    intercept: bool = True,
    n_population: int | None = None,
    seed: int | None = None,
) -> SampleSize:
    """Find how many rows a procedure needs for its models to reach a target on new rows, by simulation.

    Args:
        truth: A function from n to a `Truth` of so many rows.
        procedure: Any that gives one model, with its selection or tuning. By default `GLM()`, a plain fit.
        metric: What to score: one of `assess`'s, such as "r2" or "auc". A calibration figure is met at the
            target, or beyond it towards its ideal.
        target: The value that the metric's mean over fits must reach.
        assurance: Instead, ask that this share of the fits reach the target.
        tolerance: Go on until the 95% Monte Carlo interval of n is within this share of it, on either side.
        min_n, max_n: The sizes to search between. By default, from six more than the columns.
        n_replicates: The most data sets to spend on that precision.
        formula: The analyst's model, such as `"x1 + I(x1**2)"`, over the truth's columns. By default, those
            columns as they are.
        intercept: Whether the fitted models have one.
        n_population: New rows on which out-of-sample errors are measured, where they have no formula. By
            default 200,000, or 5,000 for a model without coefficients, mae, or a loss or metric of your own.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        A `SampleSize`, with the least such `n`, its interval and the learning curve.

    Examples:
        >>> import mcassess as mca
        >>> def truth(n):
        ...     return mca.Truth.gaussian(n, [1, 1, 0, 0, 0, 0], snr=1)  # the true model's R2 is 0.5
        >>> needed = mca.sample_size(truth, metric="r2", target=0.45, tolerance=0.05, seed=1)
        >>> round(needed.n, -1)
        70
    """
    if not callable(truth):
        raise ValueError(
            f"truth={checks.brief(truth)} is not allowed: give a function from n to a Truth, such as "
            "lambda n: mca.Truth.gaussian(n, coef)."
        )
    target = checks.number("target", target, -np.inf)
    assurance = None if assurance is None else checks.number("assurance", assurance, 0, 1)
    tolerance = checks.number("tolerance", tolerance, 0, 1)
    budget = checks.whole_number("n_replicates", n_replicates, 100)
    max_n = checks.whole_number("max_n", max_n)
    seed = choose_seed(seed)

    trial = _truth_at(truth, min(max_n, max(_TRIAL_ROWS, checks.whole_number("min_n", min_n or 1))))
    procedure = usual_procedure(trial._family) if procedure is None else checked_procedure(procedure)
    options = {"metrics": [metric], "formula": formula, "intercept": intercept, "n_population": n_population}
    setup = Setup.of(trial, root_key(seed), procedure, **options)
    if any(fitter.traits.steps is not None for fitter in setup.fitters.values()):
        raise ValueError(
            f"{procedure!r} gives a whole path, but sample_size takes one model. Give it a select."
        )
    (scored_by,) = setup.options.metrics
    columns = setup.data.sample.p
    least = columns + _SPARE_ROWS if min_n is None else int(min_n)
    if max_n < 2 * least:
        raise ValueError(
            f"max_n={max_n} leaves too little to search from n = {least}. Raise it, or lower min_n."
        )

    sign = _direction(scored_by, target)
    measure = _Measure(truth, procedure, options, sign, assurance, np.random.default_rng(seed))
    search = CurveSearch(measure, target, sign, least, max_n)
    guess = search.first_guess(min(max(least, _ROWS_A_COLUMN * (columns + 1)), max_n))
    found = None if guess is None else search.refined(guess, tolerance, budget)
    if found is None or found.n >= max_n * (1 - 1e-9):
        last = max(search.points, key=lambda point: (point.n, point.n_replicates))
        figure = "mean" if assurance is None else f"value that {assurance:.0%} of fits reach"
        raise ValueError(
            f"target={target:g} is not reached by any n up to max_n={max_n:,}, where the {figure} is "
            f"{last.estimate:.4g} for {scored_by.name}. Give an easier target, or a larger max_n."
        )
    if found.width > tolerance and found.upper - found.lower > 1:
        checks.warn(
            f"n is less precise than tolerance={tolerance:g} after n_replicates={budget:,}. Raise that."
        )
    return SampleSize(
        n=math.ceil(found.n - 1e-9),
        lower=math.floor(found.lower + 1e-9),
        upper=math.ceil(found.upper - 1e-9),
        procedure=repr(procedure),
        metric=scored_by.name,
        target=target,
        assurance=assurance,
        min_n=least,
        seed=seed,
        _curve=pd.DataFrame(sorted(search.points)),
    )


def _truth_at(truth: Callable[[int], Truth], n: int) -> Truth:
    found = truth(n)
    if not isinstance(found, Truth) or found.n != n:
        raise ValueError(f"truth({n}) gave {checks.brief(found)}. It must give a Truth of {n} rows.")
    return found


def _direction(metric: Metric, target: float) -> int:
    """1 if the metric must rise to the target, and -1 if it must fall."""
    if metric.ideal is None:
        return 1 if metric.higher_is_better else -1
    if target == metric.ideal:
        raise ValueError(
            f"target={target:g} is the ideal {metric.name}, which no n assures. Give one short of it."
        )
    return 1 if target < metric.ideal else -1


@dataclass(frozen=True)
class _Measure:
    """Simulates one point of the learning curve."""

    truth: Callable[[int], Truth]
    procedure: Any
    options: dict[str, Any]
    sign: int
    assurance: float | None
    seeds: np.random.Generator

    def __call__(self, n: int, count: int) -> Point:
        truth = _truth_at(self.truth, n)
        if self.assurance is not None:  # enough for some fits on either side of the quantile
            count = max(count, math.ceil(4 / min(self.assurance, 1 - self.assurance)))
        seed = int(self.seeds.integers(1 << 62))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*no finite variance")
            found = simulate(truth, self.procedure, n_replicates=count, keep=True, seed=seed, **self.options)
        quantity = "in_sample" if truth._source.fixed else "out_of_sample"
        mean = found.to_frame().set_index("quantity").loc[quantity]
        if self.assurance is None:
            return Point(n, count, mean["estimate"], mean["mcse"])

        assert found.replicates is not None
        values = found.replicates[quantity]
        of_population = max(mean["mcse"] ** 2 - values.sem() ** 2, 0) ** 0.5
        worst_first = np.sort(np.nan_to_num(self.sign * values.to_numpy(), nan=-np.inf, neginf=-np.inf))
        share = 1 - self.assurance
        reach = 2 * math.sqrt(share * self.assurance / count)  # two binomial errors of the quantile's rank
        with np.errstate(invalid="ignore"):
            low, quantile, high = np.quantile(
                worst_first, np.clip([share - reach, share, share + reach], 0, 1)
            )
        return Point(n, count, self.sign * quantile, math.hypot((high - low) / 4, of_population))
