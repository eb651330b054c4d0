"""What is kept of a procedure's replicates, and how to read it."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from .central import Central
from .coefficients import CoefficientSums
from .tally import Tally

OF_A_KNOWN_MODEL = ("true_positives", "false_positives", "exact_recovery")
RATIOS = ("relative_risk", "relative_test_error")
OF_THE_FITS = ("df", "model_size", *OF_A_KNOWN_MODEL)  # the quantities that no metric changes


class Ratio(NamedTuple):
    """A quantity that is the true squared error, less any `offset`, over the `divisor`."""

    offset: float
    divisor: float


class TrueCoefficients(NamedTuple):
    """(q,) each, the intercept first."""

    values: np.ndarray  # for columns in the sample's units; NaN where the truth has none
    units: np.ndarray  # by which to divide them for the columns as given
    has_intercept: bool  # whether the models do


@dataclass(frozen=True, eq=False)
class Layout:
    """How to read a `Summary`.

    A procedure has one. With `metrics=`, that holds only what is `OF_THE_FITS`, and each metric has another:
    so a replicate on which a metric is not defined is left out of that metric alone.
    """

    procedure: str
    metric: str | None
    quantities: tuple[str, ...]
    methods: tuple[str, ...]
    steps: list[int] | None
    noise: float | None  # None where the loss does not split into bias, variance and noise
    columns: tuple[str, ...]
    signal: float = 0.0  # the variance of the true mean
    noise_by_part: np.ndarray | None = None  # (parts,), where it varies with X and new rows are sampled
    truth: TrueCoefficients | None = None  # where it has the procedure's coefficients

    @property
    def key(self) -> str:
        """Under which its summary is held and saved."""
        return self.procedure if self.metric is None else json.dumps([self.procedure, self.metric])

    @property
    def has_errors(self) -> bool:
        return "train" in self.quantities

    @property
    def reported(self) -> tuple[str, ...]:
        own = tuple(name for name in self.quantities if self.metric is None or name not in OF_THE_FITS)
        return own if self.noise is None else (*own, "bias2", "variance", "noise")

    @property
    def ratios(self) -> dict[str, Ratio]:
        """Those of Hastie, Tibshirani and Tibshirani (2020)."""
        if self.noise is None:
            return {}
        of_risk = {"relative_risk": Ratio(self.noise, self.signal)} if self.signal else {}
        return of_risk | {"relative_test_error": Ratio(0, self.noise)}

    @property
    def kept_values(self) -> int:
        """For each replicate that is kept."""
        return (len(self.quantities) + len(self.columns) + 1) * len(self.steps or [0])


@dataclass
class Summary:
    """Running sums over some replicates, and pieces of what is kept of each, the replicate first."""

    tally: Tally
    part_sums: np.ndarray  # (S, parts) of the error on each part of the population
    part_products: np.ndarray  # (S, parts, Q) sums of that error less the whole's, times each quantity
    n_failed: int
    n_lost_rank: int
    n_separated: int
    # By method, (replicates, S, 3 or 4): an interval's ends, and the errors that it is meant to hold.
    intervals: dict[str, list[np.ndarray]] = field(default_factory=dict)
    values: list[np.ndarray] = field(default_factory=list)  # (replicates, S, Q), with `keep`
    coefs: list[np.ndarray] = field(default_factory=list)  # (replicates, S, q), with `keep`
    # These are held only if every replicate has them, which those of an earlier version's folder do not.
    coefficients: CoefficientSums | None = None
    pairs: dict[str, Central] = field(default_factory=dict)  # see `differences.add_pairs`

    def absorb(self, later: Self) -> None:
        self.coefficients = (
            self.coefficients and later.coefficients and self.coefficients + later.coefficients
        )
        self.pairs = {key: pair + later.pairs[key] for key, pair in self.pairs.items() if key in later.pairs}
        self.tally = self.tally + later.tally
        self.part_sums = self.part_sums + later.part_sums
        self.part_products = self.part_products + later.part_products
        self.n_failed += later.n_failed
        self.n_lost_rank += later.n_lost_rank
        self.n_separated += later.n_separated
        for method, pieces in later.intervals.items():
            self.intervals.setdefault(method, []).extend(pieces)
        self.values.extend(later.values)
        self.coefs.extend(later.coefs)


def part_deviations(by_part: np.ndarray) -> np.ndarray:
    """(S, parts, ...) errors on each part of the population, less that on the whole."""
    return by_part - by_part.mean(1, keepdims=True)


def absorb(totals: dict[str, Summary], later: dict[str, Summary]) -> None:
    """Add to each procedure's running total."""
    for name, summary in later.items():
        if name in totals:
            totals[name].absorb(summary)
        else:
            totals[name] = summary
