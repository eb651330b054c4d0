"""`Truth`: a model to simulate data from."""

import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._engine import checks
from .._kernels.truth import Noise
from .arrays import UserFunction, finite, per_row
from .columns import ColumnCoder
from .design import matrix, predictor_frame
from .sources import Drawn, Fixed, Gaussian, Source
from .terms import Terms


class Truth:
    """y = mean + sigma noise, at a fixed X. `linear`, `gaussian` and `random` build other kinds.

    Args:
        X: An array or data frame.
        mean: The true mean of each row, or a function from X to them.
        sigma: The noise's standard deviation: one number, or one for each row.
        noise: "normal", "laplace", a Student t such as "t5" (all scaled to unit variance), or a
            JAX function of (key, shape) that gives draws of mean 0 and variance 1.

    Attributes:
        sigma: As given, or as `snr` implies.
        null_error: The error of predicting the overall mean: signal plus noise variance.
    """

    def __init__(self, X: Any, mean: Any, sigma: Any = 1.0, noise: str | Callable = "normal") -> None:
        self._finish(_fixed(*_coded(X), mean(X) if callable(mean) else mean, None), sigma, None, noise)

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
    ) -> Self:
        """A fixed X with mean intercept + X coef. `snr`, var(mean)/sigma^2, may replace sigma (1)."""
        X, terms = _coded(X)
        coef = _coefficients(coef, X.shape[1])
        mean = checks.number("intercept", intercept, -np.inf) + X @ coef
        return cls.__new__(cls)._finish(_fixed(X, terms, mean, terms.touched(coef != 0)), sigma, snr, noise)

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
    ) -> Self:
        """Gaussian rows of mean 0, drawn anew each replicate, with correlation rho^|i-j| or `cov`."""
        coef = _coefficients(coef, np.size(coef) or 1)
        p, intercept = len(coef), checks.number("intercept", intercept, -np.inf)
        if cov is None:
            cov = checks.number("rho", rho, -1, 1) ** abs(np.subtract.outer(range(p), range(p)))
        elif rho:
            raise ValueError(f"rho={rho!r} and cov are both given. Give one of them.")
        root = _covariance_root(finite("cov", cov), p)
        origin, variance = np.append(np.zeros(p), intercept)[None], float(((coef @ root) ** 2).sum())
        n = checks.whole_number("n", n)
        source = Gaussian(n, Terms.numbered(p), origin, variance, coef != 0, root, coef, intercept)
        return cls.__new__(cls)._finish(source, sigma, snr, noise)

    @classmethod
    def random(
        cls, n: int, draw_x: Callable, mean: Callable, sigma: Any = 1.0, *, noise: str | Callable = "normal"
    ) -> Self:
        """Rows drawn anew by the JAX function `draw_x(key, n)`, with true means `mean(X)`."""
        source = Drawn.of(
            checks.whole_number("n", n), UserFunction("draw_x", draw_x), UserFunction("mean", mean)
        )
        return cls.__new__(cls)._finish(source, sigma, None, noise)

    def _finish(self, source: Source, sigma: Any, snr: float | None, noise: Any) -> Self:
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
            sigma = per_row("sigma", finite("sigma", sigma), source.n).copy()
            checks.number("sigma", float(sigma.min()))
        self.sigma: Any = sigma
        self.null_error = source.signal_variance + float(np.mean(np.square(sigma)))
        self.n, self.p = source.n, len(source.terms.columns)
        self._source, self._noise = source, _noise(noise)
        return self

    def fixed_mean(self) -> np.ndarray:
        """The true mean of each row of a fixed X."""
        if not isinstance(self._source, Fixed):
            raise ValueError(
                "truth draws its X anew, so its rows are not the data's. Give a Truth with a fixed X."
            )
        return self._source.mean

    def __repr__(self) -> str:
        sigma = "by row" if np.ndim(self.sigma) else f"{self.sigma:.4g}"
        return f"Truth(n={self.n}, p={self.p}, X={'fixed' if self._source.fixed else 'drawn'}, sigma={sigma})"


def _coded(X: Any) -> tuple[np.ndarray, Terms]:
    frame = predictor_frame(X)
    coder = None if frame is None else ColumnCoder.learn(frame, True, None)
    X = finite("X", matrix("X", X) if coder is None else coder.predictors(frame)).copy()
    if not len(X):
        raise ValueError("X has no rows. Give at least one.")
    return X, Terms.numbered(X.shape[1]) if coder is None else coder.terms


def _fixed(X: np.ndarray, terms: Terms, mean: Any, support: np.ndarray | None) -> Fixed:
    mean = finite("mean", mean)
    mean = per_row("mean", mean, len(X)).copy() if mean.ndim else np.full(len(X), mean)
    variance = float(mean.var()) if np.ptp(mean) else 0.0
    return Fixed(len(X), terms, np.append(X.mean(0), mean.mean())[None], variance, support, X, mean)


def _coefficients(coef: Any, p: int) -> np.ndarray:
    coef = np.atleast_1d(finite("coef", coef)).copy()
    if coef.shape != (p,):
        raise ValueError(
            f"coef has shape {coef.shape}. Give a list of {p}, one a column, without the intercept."
        )
    return coef


def _covariance_root(cov: np.ndarray, p: int) -> np.ndarray:
    if cov.shape != (p, p) or not np.allclose(cov, cov.T):
        raise ValueError(
            f"cov, of shape {cov.shape}, does not suit {p} coefficients. Give a symmetric ({p}, {p})."
        )
    try:
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(cov)[0]
        raise ValueError(f"cov has the eigenvalue {least:.3g}. Give a positive definite matrix.") from None


def _noise(noise: Any) -> Noise:
    if callable(noise):
        return UserFunction("noise", noise)
    if isinstance(noise, str) and re.fullmatch(r"t\d+(\.\d+)?", noise):
        if float(noise[1:]) <= 2:
            raise ValueError(
                f"noise={noise!r} has no finite variance. Give over 2 degrees of freedom, as in 't5'."
            )
        return float(noise[1:])
    return checks.one_of("noise", noise, ("normal", "laplace", "t5"))
