"""`Truth`: a model to simulate data from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.terms import INTERCEPT, Terms
from .._engine.fork import survives_fork
from .._families.base import Family
from .._families.catalogue import checked_family
from .._families.gaussian import Gaussian, Noise
from .._input import sizes
from .._input.arrays import finite, matrix, per_row, predictor_frame
from .._input.columns import ColumnCoder
from .._input.given import index_of, require_aligned
from .._user_code.functions import UserFunction
from .calibrated import Calibration, Scores
from .labelled import (
    checked_coefficients,
    covariance_root,
    in_column_order,
    matched_to_cov,
    shares_of_ones,
    with_others_zero,
)
from .noise import checked_noise, present_noise
from .sources.base import Source, linked
from .sources.fixed import FixedRows
from .sources.normal import NormalRows
from .sources.own import OwnRows
from .sources.plasmode import PlasmodeRows
from .sources.varying_noise import VaryingNoise


@dataclass(frozen=True)
class PresentTruth:
    """A truth as it is when a call starts."""

    source: Source
    family: Family
    sigma: np.ndarray  # (n,)
    index: pd.Index | None  # the labels of a fixed X's rows


class Truth:
    """A known model from which `simulate`, `study` and `sample_size` draw their data sets.

    This constructor keeps X fixed, and draws y = mean + sigma noise. `Truth.linear`, `Truth.gaussian`,
    `Truth.plasmode` and `Truth.random` build other kinds.

    Args:
        X: The predictors, as an array or a frame.
        mean: The true mean of each row, or a function from X to them.
        sigma: The noise's standard deviation: one number, one for each row, or a function from X to those.
        noise: "normal", "laplace", a Student t such as "t5", or the skewed "gumbel", "exponential" and
            "lognormal", all with mean 0 and variance 1; or a JAX function of (key, shape) that draws such.
        family: With "binomial" or "poisson", `mean` holds risks or expected counts, and there is no `sigma`
            or `noise`. The `coef` and `intercept` of other kinds are then on the link's scale.

    Attributes:
        n, p: The rows and columns of a data set.
        family: The family's name.
        sigma: As given, or as `snr` implies.
        coef: The true intercept and slopes by name, if the mean is linear in the columns. Otherwise None.
        null_error: The error of predicting the overall mean: signal plus noise variance.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> x = np.linspace(0, 3, 40)
        >>> truth = mca.Truth(x, np.sin(x), sigma=0.5)  # a curve, to which a line will be fitted
        >>> table = mca.simulate(truth, mca.OLS(), n_replicates=1000, seed=1).to_frame()
        >>> table.set_index("quantity")["estimate"][["bias2", "variance", "noise"]].round(2).to_dict()
        {'bias2': 0.09, 'variance': 0.01, 'noise': 0.25}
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
        self._finish(_table_of_means(X, mean, family), _at_rows(sigma, X), None, noise, family)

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
        prevalence: float | None = None,
        auc: float | None = None,
    ) -> Self:
        """A truth with a fixed X, and the mean intercept + X coef.

        Args:
            X: The predictors, as an array or a frame.
            coef: The slopes: a list in the columns' order, or a Series or dictionary by their names.
            intercept: The mean where every column is 0.
            sigma: The noise's standard deviation: one number, one for each row, or a function from X to
                those. By default, 1.
            snr: The ratio of signal to noise, var(mean)/sigma^2, instead of `sigma`.
            noise: "normal", "laplace", a Student t such as "t5", or the skewed "gumbel", "exponential" and
                "lognormal", all with mean 0 and variance 1; or a JAX function of (key, shape) that draws
                such.
            family: With "binomial" or "poisson", `coef` and `intercept` are on the scale of the log odds or
                the log, and there is no `sigma`, `snr` or `noise`.
            prevalence: For "binomial", the mean risk, instead of `intercept`.
            auc: For "binomial", the true model's AUC. `coef` is multiplied by whatever gives it.

        Examples:
            >>> import mcassess as mca
            >>> mca.Truth.linear([0, 1, 2, 3], [2], intercept=10).fixed_mean().tolist()
            [10.0, 12.0, 14.0, 16.0]
        """
        family = checked_family(family)
        truth = cls.__new__(cls)
        truth._index = index_of(X)
        table = _linear_table(X, coef, intercept, prevalence, auc, family)
        return truth._finish(table, _at_rows(sigma, X), snr, noise, family)

    @classmethod
    def plasmode(
        cls,
        X: Any,
        coef: Any = None,
        n: int | None = None,
        intercept: float = 0.0,
        sigma: Any = None,
        *,
        mean: Any = None,
        snr: float | None = None,
        noise: str | Callable = "normal",
        family: Any = "gaussian",
        prevalence: float | None = None,
        auc: float | None = None,
    ) -> Self:
        """A truth with real covariates: each replicate draws rows of X with replacement, and new responses.

        Errors on new rows are exact, over all the rows of X.

        Args:
            X: The real predictors, as an array or a frame.
            coef: The slopes: a list in the columns' order, or a Series or dictionary by their names, which
                may leave out the columns whose coefficient is 0.
            n: The rows of a data set. By default, as many as X has.
            intercept: The mean where every column is 0.
            sigma: The noise's standard deviation: one number, one for each row of X, or a function from X to
                those. By default, 1.
            mean: Instead of `coef`, the true mean of each row of X, or a function from X to them.
            snr: The ratio of signal to noise, var(mean)/sigma^2, instead of `sigma`.
            noise: "normal", "laplace", a Student t such as "t5", or the skewed "gumbel", "exponential" and
                "lognormal", all with mean 0 and variance 1; or a JAX function of (key, shape) that draws
                such.
            family: With "binomial" or "poisson", `coef` and `intercept` are on the scale of the log odds or
                the log, and there is no `sigma`, `snr` or `noise`.
            prevalence: For "binomial", the mean risk, instead of `intercept`.
            auc: For "binomial", the true model's AUC. `coef` is multiplied by whatever gives it.

        Examples:
            >>> import pandas as pd
            >>> import mcassess as mca
            >>> X = pd.DataFrame({"age": [34, 51, 47, 62, 29], "dose": [1, 0, 2, 2, 1]})
            >>> truth = mca.Truth.plasmode(X, {"dose": 0.5}, n=200)
            >>> truth.n, truth.coef.to_dict()
            (200, {'Intercept': 0.0, 'age': 0.0, 'dose': 0.5})
        """
        family = checked_family(family)
        if (coef is None) == (mean is None):
            raise ValueError("Give either coef or mean, and not both.")
        if mean is None:
            table = _linear_table(X, coef, intercept, prevalence, auc, family, may_omit=True)
        elif intercept or prevalence is not None or auc is not None:
            raise ValueError(
                "intercept, prevalence and auc have no effect beside mean. Give coef, or omit them."
            )
        else:
            table = _table_of_means(X, mean(X) if callable(mean) else mean, family)
        n = table.n if n is None else checks.whole_number("n", n)
        sigma = _at_rows(sigma, X)
        spread = _sigma_by_row(sigma, table.n, index_of(X)) if np.ndim(sigma) else None
        return cls.__new__(cls)._finish(PlasmodeRows.of(n, table, spread), sigma, snr, noise, family)

    @classmethod
    def gaussian(
        cls,
        n: int,
        coef: Any,
        rho: float = 0.0,
        sigma: Any = None,
        *,
        cov: Any = None,
        binary: Any = None,
        intercept: float = 0.0,
        snr: float | None = None,
        noise: str | Callable = "normal",
        family: Any = "gaussian",
        prevalence: float | None = None,
        auc: float | None = None,
    ) -> Self:
        """A truth with a linear mean, whose predictors are normal with mean 0, and drawn anew each replicate.

        Args:
            n: The rows of a data set.
            coef: The slopes, one for each column.
            rho: Columns i and j have the correlation `rho^|i-j|`, and variance 1.
            sigma: The noise's standard deviation: one number, one for each row, or a JAX function from the
                (n, p) rows to those. By default, 1.
            cov: The columns' covariance matrix, instead of `rho`.
            binary: Shares of ones by column, such as {"x1": 0.3}. Such a column is 1 where its normal is in
                that top share, and otherwise 0.
            intercept: The mean where every column is 0.
            snr: The ratio of signal to noise, var(mean)/sigma^2, instead of `sigma`.
            noise: "normal", "laplace", a Student t such as "t5", or the skewed "gumbel", "exponential" and
                "lognormal", all with mean 0 and variance 1; or a JAX function of (key, shape) that draws
                such.
            family: With "binomial" or "poisson", `coef` and `intercept` are on the scale of the log odds or
                the log, and there is no `sigma`, `snr` or `noise`.
            prevalence: For "binomial", the mean risk, instead of `intercept`.
            auc: For "binomial", the true model's AUC. `coef` is multiplied by whatever gives it.

        Examples:
            >>> import mcassess as mca
            >>> truth = mca.Truth.gaussian(100, [3, 4, 0], snr=4)  # the mean has variance 25
            >>> round(truth.sigma, 2), round(truth.null_error, 2)
            (2.5, 31.25)
        """
        family = checked_family(family)
        coef, cov = matched_to_cov(coef, cov)
        coef = checked_coefficients(coef, np.size(coef) or 1)
        p = len(coef)
        if cov is None:
            cov = checks.number("rho", rho, -1, 1) ** abs(np.subtract.outer(range(p), range(p)))
        elif rho:
            raise ValueError(f"rho={rho!r} and cov are both given. Give one of them.")
        root = covariance_root(finite("cov", cov), p)
        shares = shares_of_ones(binary, p)
        n = checks.whole_number("n", n)

        def scores() -> Scores:
            unscaled = NormalRows.of(n, root, coef, 0.0, shares)
            if shares is None:
                return Scores.normal(unscaled.signal_variance**0.5)
            return Scores.of_rows(np.ravel(unscaled.pilot().mean))

        intercept, scale = Calibration.of(scores, intercept, prevalence, auc, family)
        source = NormalRows.of(n, root, scale * coef, intercept, shares)
        return cls.__new__(cls)._finish(source, sigma, snr, noise, family)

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
        """A truth whose predictors are drawn anew each replicate, by your own JAX function.

        Args:
            n: The rows of a data set.
            draw_x: `draw_x(key, n)` gives (n, p) predictors, drawn from the key with `jax.random`.
            mean: A JAX function from those rows to their true means.
            sigma: The noise's standard deviation: one number, one for each row, or a JAX function of X.
            noise: "normal", "laplace", a Student t such as "t5", or the skewed "gumbel", "exponential" and
                "lognormal", all with mean 0 and variance 1; or a JAX function of (key, shape) that draws
                such.
            family: With "binomial" or "poisson", `mean` gives risks or expected counts, and there is no
                `sigma` or `noise`.

        Examples:
            >>> import jax
            >>> import mcassess as mca
            >>> def draw_x(key, n):
            ...     return jax.random.uniform(key, (n, 2))
            >>> truth = mca.Truth.random(50, draw_x, mean=lambda X: X[:, 0] * X[:, 1], sigma=0.1)
            >>> truth.n, truth.p
            (50, 2)
        """
        family = checked_family(family)
        source = _drawn(
            checks.whole_number("n", n), UserFunction("draw_x", draw_x), UserFunction("mean", mean), family
        )
        return cls.__new__(cls)._finish(source, sigma, None, noise, family)

    def _finish(self, source: Source, sigma: Any, snr: float | None, noise: Any, family: Family) -> Self:
        has_sigma = callable(sigma) or (sigma is not None and np.any(np.not_equal(sigma, 1)))
        if (has_sigma or snr is not None or noise != "normal") and not isinstance(family, Gaussian):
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
        self._sigma: Any = 1.0  # by the row's place in a data set; the source's spread multiplies it
        if callable(sigma):
            source = _with_varying_noise(source, UserFunction("sigma", sigma))
        elif np.ndim(sigma) == 0:
            sigma = self._sigma = 1.0 if sigma is None else checks.number("sigma", np.asarray(sigma).item())
        elif isinstance(source, PlasmodeRows):
            sigma = source.spread
        else:
            sigma = self._sigma = _sigma_by_row(sigma, source.n, self._index)
        noise_size = np.max(self._sigma) * source.mean_square_spread**0.5
        size = max(noise_size, source.signal_variance**0.5, abs(source.y_origin))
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
        return PresentTruth(self._source, family, np.broadcast_to(self._sigma, self.n), self._index)

    @property
    def family(self) -> str:
        """The name of the response's family, such as "gaussian"."""
        return self._family.name

    @property
    def null_error(self) -> float:
        """The error of predicting the overall mean, which is the signal's variance plus the noise's."""
        if not isinstance(self._family, Gaussian):
            raise ValueError(
                f"null_error is for a Gaussian truth. For a {self.family} one, simulate GLM([])."
            )
        source = self._present().source
        return source.signal_variance + float(np.mean(np.square(self._sigma))) * source.mean_square_spread

    @property
    def coef(self) -> pd.Series | None:
        """The true intercept and slopes by name, or None if the mean is not linear in the columns."""
        source = self._present().source
        if source.true_coef is None:
            return None
        units = 1 if source.column_units is None else np.append(1, source.column_units)
        return pd.Series(source.true_coef / units, pd.Index([INTERCEPT, *source.terms.columns], name="term"))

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
        sigma = "by row" if callable(self.sigma) or np.ndim(self.sigma) else f"{self.sigma:.4g}"
        noise = f"sigma={sigma}" if isinstance(self._family, Gaussian) else f"family={self.family!r}"
        return f"Truth(n={self.n}, p={self.p}, X={'fixed' if self._source.fixed else 'drawn'}, {noise})"


@survives_fork
def _drawn(n: int, draw_x: UserFunction, mean: UserFunction, family: Family) -> OwnRows:
    return OwnRows.of(n, draw_x, mean, family)


@survives_fork
def _with_varying_noise(source: Source, sigma: UserFunction) -> VaryingNoise:
    return VaryingNoise.of(source, sigma)


@survives_fork
def _now(source: Source, noise: str | float | UserFunction) -> tuple[Source, Noise]:
    return source.now(), present_noise(noise, source.n)


def _at_rows(sigma: Any, X: Any) -> Any:
    return sigma(X) if callable(sigma) else sigma


def _sigma_by_row(sigma: Any, n: int, index: pd.Index | None) -> np.ndarray:
    require_aligned("sigma", index_of(sigma), index)
    sigma = per_row("sigma", finite("sigma", sigma), n).copy()
    checks.number("sigma", float(sigma.min()))
    return sigma


def _table_of_means(X: Any, mean: Any, family: Family) -> FixedRows:
    require_aligned("mean", index_of(mean), index_of(X, mean))
    return FixedRows.of(*_coded(X), linked(family, finite("mean", mean)), None, predictor_frame(X))


def _linear_table(
    X: Any, coef: Any, intercept: Any, prevalence: Any, auc: Any, family: Family, may_omit: bool = False
) -> FixedRows:
    frame = predictor_frame(X)
    X, terms = _coded(X)
    coef = with_others_zero(coef, terms.columns) if may_omit else coef
    coef = checked_coefficients(in_column_order("coef", coef, terms.columns, frame is not None), X.shape[1])
    scores = X @ coef
    intercept, scale = Calibration.of(lambda: Scores.of_rows(scores), intercept, prevalence, auc, family)
    return FixedRows.of(X, terms, intercept + scale * scores, np.append(intercept, scale * coef), frame)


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
