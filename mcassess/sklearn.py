"""mcassess's searches as a scikit-learn regressor and feature selector."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import mcassess as mca

from ._basics import checks

__all__ = ["SubsetRegressor"]

_SEARCHES = {"best": mca.BestSubset, "forward": mca.Forward, "backward": mca.Backward, "nested": mca.Nested}


class SubsetRegressor(SelectorMixin, RegressorMixin, BaseEstimator):
    """Least squares on a subset of the features. `transform` keeps those features.

    `fit` takes no `sample_weight`: scikit-learn's weights count rows, and mcassess's are precisions.

    Args:
        search: "best", "forward", "backward" or "nested".
        select: A criterion, "cv", "cv1se", a size or, for a stepwise search, "f".
        include, exclude: Features, by position or by a frame's column names.
        max_size, folds, level, sigma2: As for `mca.Forward` and `mca.fit`.
        fit_intercept, random_state: As throughout scikit-learn.

    Attributes:
        coef_, intercept_: The coefficients; 0 where not selected.
        support_: Which features are selected.
    """

    def __init__(
        self,
        search: str = "best",
        select: str | int = "bic",
        *,
        include: Any = (),
        exclude: Any = (),
        max_size: int | None = None,
        folds: Any = 10,
        level: float = 0.05,
        sigma2: float | None = None,
        fit_intercept: bool = True,
        random_state: Any = None,
    ) -> None:
        self.search = search
        self.select = select
        self.include = include
        self.exclude = exclude
        self.max_size = max_size
        self.folds = folds
        self.level = level
        self.sigma2 = sigma2
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` labels the rows that cross-validation keeps together."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        found = mca.fit(
            X,
            y,
            self._procedure(),
            intercept=self.fit_intercept,
            groups=None if groups is None else np.asarray(groups),
            sigma2=self.sigma2,
            seed=self._seed(),
        )
        self.intercept_ = float(found.coef.iloc[0])
        self.coef_ = found.coef.to_numpy()[1:].copy()
        self.support_ = found.coef.index[1:].isin(found.selected)
        return self

    def _procedure(self) -> Any:
        if self.select is None:
            raise ValueError("select=None gives a path, not one model. Give a criterion or a size.")
        options = {
            "include": self._positions("include", self.include),
            "exclude": self._positions("exclude", self.exclude),
            "max_size": self.max_size,
            "folds": self.folds,
        }
        if self.search in ("forward", "backward"):
            options["level"] = self.level
        search = _SEARCHES[checks.one_of("search", self.search, _SEARCHES)]
        return search(self.select, **options)

    def _positions(self, argument: str, features: Any) -> list:
        """scikit-learn hands on an array, so a frame's column names must become positions."""
        names = list(getattr(self, "feature_names_in_", []))
        positions = []
        for feature in checks.listed(features):
            if isinstance(feature, str) and names:
                feature = names.index(checks.one_of(argument, feature, names))
            positions.append(feature)
        return positions

    def _seed(self) -> int:
        """Only cross-validation draws from `random_state`."""
        if self.select not in ("cv", "cv1se"):
            return 0
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_
