"""`Truth`: a model to simulate data from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.terms import Terms
from .._engine.fork import survives_fork
from .._families.base import Family
from .._families.catalogue import checked_family
from .._families.gaussian import Gaussian, Noise
from .._input import sizes
from .._input.arrays import finite, matrix, per_row, predictor_frame
from .._input.columns import ColumnCoder
from .._input.given import index_of, require_aligned
from .._user_code.functions import UserFunction
from .labelled import checked_coefficients, covariance_root, in_column_order, matched_to_cov
from .noise import checked_noise, present_noise
from .sources.base import Source, linked
from .sources.fixed import FixedRows
from .sources.normal import NormalRows
from .sources.own import OwnRows


@dataclass(frozen=True)
class PresentTruth:
    """A truth as it is when a call starts."""

    source: Source
    family: Family
    sigma: np.ndarray  # (n,)
    index: pd.Index | None  # the labels of a fixed X's rows


class Truth:
    """y = mean + sigma noise, at a fixed X. `linear`, `gaussian` and `random` build other kinds.

    Args:
        X: An array or data frame.
        mean: The true mean of each row, or a function from X to them.
        sigma: The noise's standard deviation: one number, or one for each row.
        noise: "normal", "laplace", a Student t such as "t5" (all scaled to unit variance), or a
            JAX function of (key, shape) that gives draws of mean 0 and variance 1.
        family: With "binomial" or "poisson", `mean` holds risks or expected counts, and there is no
            `sigma` or `noise`. The `coef` and `intercept` of other kinds are then on the link's scale.

    Attributes:
        sigma: As given, or as `snr` implies.
        null_error: The error of predicting the overall mean: signal plus noise variance.
    """

    _index: pd.Index | None = None  # the labels of a fixed X's rows

    def __init__(
        self,
        X: Any,
        mean: Any,
        sigma: Any = 1.0,
        noise: str | Callable = "normal",
        *,
        family: Any = "gaussian",
    ) -> None:
        family = checked_family(family)
        mean = mean(X) if callable(mean) else mean
        self._index = index_of(X, mean)
        require_aligned("mean", index_of(mean), self._index)
        self._finish(
            FixedRows.of(*_coded(X), linked(family, finite("mean", mean)), None), sigma, None, noise, family
        )

    @classmethod
    def linear(
        cls,
        X: Any,
        coef: Any,
        intercept: float = 0.0,
        sigma: Any = None,
        *,
        snr: float | None = None,
        noise: str | Callable = "normal",
        family: Any = "gaussian",
    ) -> Self:
        """A fixed X with mean intercept + X coef. `snr`, var(mean)/sigma^2, may replace sigma (1).

        `coef` is a list in the columns' order, or a Series or dictionary by their names.
        """
        truth = cls.__new__(cls)
        truth._index = index_of(X)
        is_named = predictor_frame(X) is not None
        X, terms = _coded(X)
        coef = checked_coefficients(in_column_order("coef", coef, terms.columns, is_named), X.shape[1])
        mean = checks.number("intercept", intercept, -np.inf) + X @ coef
        return truth._finish(
            FixedRows.of(X, terms, mean, terms.touched(coef != 0)), sigma, snr, noise, checked_family(family)
        )

    @classmethod
    def gaussian(
        cls,
        n: int,
        coef: Any,
        rho: float = 0.0,
        sigma: Any = None,
        *,
        cov: Any = None,
        intercept: float = 0.0,
        snr: float | None = None,
        noise: str | Callable = "normal",
        family: Any = "gaussian",
    ) -> Self:
        """Gaussian rows of mean 0, drawn anew each replicate, with correlation rho^|i-j| or `cov`."""
        coef, cov = matched_to_cov(coef, cov)
        coef = checked_coefficients(coef, np.size(coef) or 1)
        p = len(coef)
        intercept = checks.number("intercept", intercept, -np.inf)
        if cov is None:
            cov = checks.number("rho", rho, -1, 1) ** abs(np.subtract.outer(range(p), range(p)))
        elif rho:
            raise ValueError(f"rho={rho!r} and cov are both given. Give one of them.")
        root = covariance_root(finite("cov", cov), p)
        source = NormalRows.of(checks.whole_number("n", n), root, coef, intercept)
        return cls.__new__(cls)._finish(source, sigma, snr, noise, checked_family(family))

    @classmethod
    def random(
        cls,
        n: int,
        draw_x: Callable,
        mean: Callable,
        sigma: Any = 1.0,
        *,
        noise: str | Callable = "normal",
        family: Any = "gaussian",
    ) -> Self:
        """Rows drawn anew by the JAX function `draw_x(key, n)`, with true means `mean(X)`."""
        family = checked_family(family)
        source = _drawn(
            checks.whole_number("n", n), UserFunction("draw_x", draw_x), UserFunction("mean", mean), family
        )
        return cls.__new__(cls)._finish(source, sigma, None, noise, family)

    def _finish(self, source: Source, sigma: Any, snr: float | None, noise: Any, family: Family) -> Self:
        has_noise = (
            snr is not None or noise != "normal" or (sigma is not None and np.any(np.not_equal(sigma, 1)))
        )
        if has_noise and not isinstance(family, Gaussian):
            raise ValueError(f"sigma, snr and noise have no effect with family={family.name!r}. Omit them.")
        self._family = family
        if snr is not None:
            if sigma is not None:
                raise ValueError(
                    f"sigma={checks.brief(sigma)} and snr={snr!r} are both given. Give one of them."
                )
            if not source.signal_variance > 0:
                raise ValueError(f"snr={snr!r} has no meaning when the true mean is constant. Give sigma.")
            sigma = (source.signal_variance / checks.number("snr", snr)) ** 0.5
        if np.ndim(sigma) == 0:
            sigma = 1.0 if sigma is None else checks.number("sigma", np.asarray(sigma).item())
        else:
            require_aligned("sigma", index_of(sigma), self._index)
            sigma = per_row("sigma", finite("sigma", sigma), source.n).copy()
            checks.number("sigma", float(sigma.min()))
        size = max(np.max(sigma), source.signal_variance**0.5, abs(source.y_origin))
        sizes.require_ordinary("The truth's response", size, sizes.EXTREME_FOR_VARIANCES)
        self.sigma: Any = sigma
        self.n = source.n
        self.p = len(source.terms.columns)
        self._source = source
        self._noise = checked_noise(noise)
        if isinstance(self._noise, UserFunction):
            self._present()  # which refuses unsound noise now, rather than when it is first used
        return self

    def _present(self) -> PresentTruth:
        self._source, noise = _now(self._source, self._noise)
        family = Gaussian(noise) if isinstance(self._family, Gaussian) else self._family
        return PresentTruth(self._source, family, np.broadcast_to(self.sigma, self.n), self._index)

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def null_error(self) -> float:
        if not isinstance(self._family, Gaussian):
            raise ValueError(
                f"null_error is for a Gaussian truth. For a {self.family} one, simulate GLM([])."
            )
        return self._present().source.signal_variance + float(np.mean(np.square(self.sigma)))

    def fixed_mean(self) -> np.ndarray:
        """The true mean of each row of a fixed X."""
        return self._family.mean(np, self._fixed_predictor())

    def _fixed_predictor(self) -> np.ndarray:
        if not isinstance(self._source, FixedRows):
            raise ValueError(
                "truth draws its X anew, so its rows are not the data's. Give a Truth with a fixed X."
            )
        return self._source.mean

    def __repr__(self) -> str:
        sigma = "by row" if np.ndim(self.sigma) else f"{self.sigma:.4g}"
        noise = f"sigma={sigma}" if isinstance(self._family, Gaussian) else f"family={self.family!r}"
        return f"Truth(n={self.n}, p={self.p}, X={'fixed' if self._source.fixed else 'drawn'}, {noise})"


@survives_fork
def _drawn(n: int, draw_x: UserFunction, mean: UserFunction, family: Family) -> OwnRows:
    return OwnRows.of(n, draw_x, mean, family)


@survives_fork
def _now(source: Source, noise: str | float | UserFunction) -> tuple[Source, Noise]:
    return source.now(), present_noise(noise, source.n)


def _coded(X: Any) -> tuple[np.ndarray, Terms]:
    frame = predictor_frame(X)
    if frame is None:
        X = matrix("X", X)
        terms = Terms.numbered(X.shape[1])
    else:
        coder = ColumnCoder.learn(frame, intercept=True)
        terms = coder.terms
        X = coder.predictors(frame, np.ones(len(terms), bool))
    if not len(X):
        raise ValueError("X has no rows. Give at least one.")
    return finite("X", X).copy(), terms
