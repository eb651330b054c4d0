"""mcassess's searches as a scikit-learn regressor, classifier and feature selector."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

import mcassess as mca

from ._basics import checks

__all__ = ["SubsetClassifier", "SubsetRegressor"]

_SEARCHES = {"best": mca.BestSubset, "forward": mca.Forward, "backward": mca.Backward, "nested": mca.Nested}


class _SubsetModel(SelectorMixin, BaseEstimator):
    """What the regressor and the classifier share."""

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
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def _search(self, X: np.ndarray, y: np.ndarray, groups: Any, **options: Any) -> np.ndarray:
        """Sets `support_`, and gives the intercept and the slopes."""
        groups = None if groups is None else np.asarray(groups)
        found = mca.fit(
            X, y, self._procedure(), intercept=self.fit_intercept, groups=groups, seed=self._seed(), **options
        )
        self.support_ = found.coef.index[1:].isin(found.selected)
        return found.coef.to_numpy(copy=True)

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

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class SubsetRegressor(RegressorMixin, _SubsetModel):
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
        super().__init__(
            search,
            select,
            include=include,
            exclude=exclude,
            max_size=max_size,
            folds=folds,
            level=level,
            fit_intercept=fit_intercept,
            random_state=random_state,
        )
        self.sigma2 = sigma2

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` labels the rows that cross-validation keeps together."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        coef = self._search(X, y, groups, sigma2=self.sigma2)
        self.intercept_ = float(coef[0])
        self.coef_ = coef[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_


class SubsetClassifier(ClassifierMixin, _SubsetModel):
    """Logistic regression on a subset of the features, for two classes.

    It takes `SubsetRegressor`'s arguments but `sigma2`. Where the classes are separated, its coefficients are
    Firth's.

    Attributes:
        classes_: The two, of which the second is the event.
        coef_, intercept_, support_: As for `SubsetRegressor`, with a leading axis of 1 on the first two.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` labels the rows that cross-validation keeps together."""
        X, y = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported, but y is {kind}. Give two classes.")
        self.classes_, events = np.unique(y, return_inverse=True)
        coef = self._search(X, events, groups, family="binomial")
        self.intercept_ = coef[:1]
        self.coef_ = coef[None, 1:]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_[0] + self.intercept_[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> np.ndarray:
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
