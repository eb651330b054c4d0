"""Replicates of least squares at a fixed X, where each model takes one product and each method a formula."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array, Module
from ..._blocks.block import Block, Sample
from ..._engine.constant import Constant
from ..._engine.control_flow import barrier
from ..._engine.kernel import kernel
from ..._engine.tracing import array_module
from ..._families.base import Family
from ..._families.gaussian import GAUSSIAN
from ..._linear.basis import basis_of
from ..._linear.criteria import Criteria
from ..._linear.fits import LinearFits, predict_linear
from ..._linear.solve import with_origin
from ..._linear.squares import FullModel
from ..._metrics.scoring import covariance_sum, score, score_left_out
from ..._metrics.squared import SQUARED_ERROR
from ..fused import FusedFits, ReplicatesRequest

_IN_CLOSED_FORM = {"train", "cp", "gcv", "covariance", "loocv"}
_MOST_MODELS = 4  # each adds to the time to compile


class _Models(NamedTuple):
    """Least-squares models of one X, and the truth. Responses are taken from their origin throughout."""

    X: Array  # (1, n, q)
    operators: Array  # (models, q, n), from a response to its coefficients
    inflations: Array | None  # (models, 1, n): 1/(1 - h), where loocv is wanted
    mean: Array
    sigma: Array
    y_origin: Array


class _Measures(NamedTuple):
    """Of one model."""

    coef: Array
    train: Array
    df: Array
    loocv: Array | None


@dataclass(frozen=True)
class FixedModels:
    """The first `n_wanted` models are the user's. The model with all columns follows, if only s2 needs it."""

    sample: Sample
    models: _Models
    ranks: list[int]
    n_wanted: int
    full: int | None  # the place of the model with all columns, if s2 is to come from it
    family: Family
    methods: frozenset[str]

    @classmethod
    def of(cls, block: Block, columns: list[np.ndarray], request: ReplicatesRequest) -> Self | None:
        """From each model's (p,) flags. None where the job asks for more than formulas give."""
        sample = block.sample
        n_wanted = len(columns)
        if sample.units is not None or n_wanted > _MOST_MODELS or not request.methods <= _IN_CLOSED_FORM:
            return None
        full = None
        if request.methods & {"cp", "covariance"} and sample.sigma2 is None:
            if not any(flags.all() for flags in columns):
                columns = [*columns, np.ones(sample.p, bool)]
            full = [bool(flags.all()) for flags in columns].index(True)
        bases = [basis_of(block, flags) for flags in columns]
        inflations = None
        if "loocv" in request.methods:
            leverage = np.stack([basis.leverage[None] for basis in bases])
            if (leverage > tolerances.HIGH_LEVERAGE).any():
                return None
            inflations = Constant(1 / (1 - leverage))
        models = _Models(
            X=block.rows.centred,
            operators=Constant(np.stack([basis.operator for basis in bases])),
            inflations=inflations,
            mean=Constant(np.asarray(request.mean) - block.y_origin),
            sigma=request.sigma,
            y_origin=block.y_origin,
        )
        ranks = [basis.rank for basis in bases]
        return cls(sample, models, ranks, n_wanted, full, request.family, request.methods)

    def __call__(self, keys: Array) -> list[FusedFits]:
        measures = replicate_least_squares(keys, self.models, family=self.family)
        criteria = Criteria.of_whole_samples(self.sample, self._noise_variance(measures))
        return [self._wrapped(measures[place], self.ranks[place], criteria) for place in range(self.n_wanted)]

    def _noise_variance(self, measures: list[_Measures]) -> np.ndarray:
        if self.full is None:
            return array_module().full(1, np.nan if self.sample.sigma2 is None else self.sample.sigma2)
        n = self.sample.n
        return FullModel(measures[self.full].train[0] * n, np.array(self.ranks[self.full])).noise_variance(n)

    def _wrapped(self, measures: _Measures, rank: int, criteria: Criteria) -> FusedFits:
        k = np.full(measures.train.shape, rank)
        quantities = {"train": measures.train, "df": measures.df}
        if measures.loocv is not None:
            quantities["loocv"] = measures.loocv
        for method in self.methods - quantities.keys():
            criterion = "cp" if method == "covariance" else method
            quantities[method] = criteria.value(criterion, measures.train * self.sample.n, k)
        return FusedFits(LinearFits(measures.coef, k, GAUSSIAN), quantities)


@kernel(shared_loops=True, small_sums=True)
def replicate_least_squares(
    xp: Module, keys: Annotated[Array, "1 B"], models: _Models, *, family: Family
) -> list[_Measures]:
    """It only composes the general route's kernels."""
    X, operators, inflations, mean, sigma, y_origin = models
    ones = xp.ones(X.shape[1])

    def one_model(y: Array, index: int) -> _Measures:
        coef = (operators[index] @ y[0])[None]
        fitted = predict_linear.function(xp, X, coef)
        loocv = None
        if inflations is not None:
            loocv = score_left_out.function(xp, y, fitted, inflations[index], ones, metric=SQUARED_ERROR)
        return _Measures(
            coef=with_origin(xp, coef, y_origin),
            train=score.function(xp, y, fitted, None, ones, metric=SQUARED_ERROR),
            df=covariance_sum.function(xp, y, fitted, mean, mean, sigma[:, 0] ** -2),
            loocv=loocv,
        )

    (y,) = barrier(xp, family.draw(xp, keys, mean, sigma))
    return [one_model(y, index) for index in range(len(operators))]
