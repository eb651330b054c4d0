"""A truth's coefficients and covariance, matched to its columns by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.terms import Terms
from .._input.arrays import finite
from .._input.given import require_aligned


def in_column_order(name: str, values: Any, columns: tuple[str, ...], named: bool) -> Any:
    """Values that are labelled by column, in the columns' order.

    Labels that are not the columns' are refused where those are `named` by the user, and else ignored.
    """
    if isinstance(values, Mapping):
        values = pd.Series(values)
        named = True
    if not isinstance(values, pd.Series):
        return values
    labels = [str(label) for label in values.index]
    if sorted(labels) == sorted(columns):
        return values.set_axis(labels)[list(columns)].to_numpy()
    if values.index.dtype.kind in "iu":
        require_aligned(name, values.index, pd.RangeIndex(len(columns)))
    elif named:
        raise ValueError(
            f"{name} has the labels {checks.brief(labels)}, "
            f"but the columns are {checks.brief(list(columns))}. "
            "Give a value for each column and no others, or pass .to_numpy() to pair them by position."
        )
    return values.to_numpy()


def with_others_zero(coef: Any, columns: tuple[str, ...]) -> Any:
    """Coefficients by name need not name every column."""
    if not isinstance(coef, Mapping | pd.Series) or pd.Series(coef).index.dtype.kind in "iu":
        return coef
    named = {checks.one_of("A name in coef", str(name), columns): value for name, value in coef.items()}
    return {name: named.get(name, 0.0) for name in columns}


def shares_of_ones(binary: Any, p: int) -> np.ndarray | None:
    """(p,), NaN for the columns that are not binary."""
    if not isinstance(binary, Mapping | None):
        raise ValueError(
            f'binary={checks.brief(binary)} is not allowed: give shares of ones, such as {{"x1": 0.3}}.'
        )
    if not binary:
        return None
    shares = np.full(p, np.nan)
    for name, share in binary.items():
        shares[Terms.numbered(p).mask("binary", [name])] = checks.number(f"binary[{name!r}]", share, 0, 1)
    return shares


def matched_to_cov(coef: Any, cov: Any) -> tuple[Any, Any]:
    """A labelled `cov` sets the columns' order. Otherwise they are x1, x2 and so on."""
    if not isinstance(cov, pd.DataFrame):
        count = len(coef) if isinstance(coef, Mapping) else np.size(coef)
        return in_column_order("coef", coef, Terms.numbered(count).columns, False), cov
    if cov.index.is_unique and set(cov.index) == set(cov.columns):
        cov = cov.loc[cov.columns]
    names = tuple(map(str, cov.columns))
    return in_column_order("coef", coef, names, cov.columns.dtype.kind not in "iu"), cov


def checked_coefficients(coef: Any, p: int) -> np.ndarray:
    coef = np.atleast_1d(finite("coef", coef)).copy()
    if coef.shape != (p,):
        raise ValueError(
            f"coef has shape {coef.shape}. Give a list of {p}, one a column, without the intercept."
        )
    return coef


def covariance_root(cov: np.ndarray, p: int) -> np.ndarray:
    if cov.shape != (p, p) or not np.allclose(cov, cov.T):
        raise ValueError(
            f"cov, of shape {cov.shape}, does not suit {p} coefficients. Give a symmetric ({p}, {p})."
        )
    try:
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(cov)[0]
        raise ValueError(f"cov has the eigenvalue {least:.3g}. Give a positive definite matrix.") from None
