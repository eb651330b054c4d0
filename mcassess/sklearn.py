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
    """A scikit-learn regressor that searches for a subset of the features, and fits it by least squares.

    It is also a feature selector: `transform` keeps those features. `fit` takes no `sample_weight`:
    scikit-learn's weights count rows, and mcassess's are precisions.

    Args:
        search: "best" for the best of all subsets, "forward" or "backward" for a stepwise search, or "nested"
            for the first so many features.
        select: How the size is chosen: a criterion, such as "bic" or "aic"; "cv" or "cv1se"; a number of
            features; or, for a stepwise search, "f" for a test.
        include, exclude: Features in every model, and in none; by position or by a frame's column names.
        max_size: The most features in a model, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
        level: For "f", the p-value below which a feature enters or stays.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        fit_intercept: Whether the model has an intercept.
        random_state: A seed or a `RandomState`, from which the folds of "cv" and "cv1se" are drawn.

    Attributes:
        coef_, intercept_: The coefficients; 0 where not selected.
        support_: Which features are selected.

    Examples:
        >>> import numpy as np
        >>> from mcassess.sklearn import SubsetRegressor
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> model = SubsetRegressor("best", "bic").fit(X, y)
        >>> model.coef_.round(2).tolist()
        [1.99, -0.93, 0.0, 0.0, 0.0, 0.0]
        >>> model.transform(X).shape
        (100, 2)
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
        """Search and fit. `groups` labels the rows that cross-validation keeps together."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        coef = self._search(X, y, groups, sigma2=self.sigma2)
        self.intercept_ = float(coef[0])
        self.coef_ = coef[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted response of each row."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_


class SubsetClassifier(ClassifierMixin, _SubsetModel):
    """A scikit-learn classifier of two classes, by logistic regression on a subset of the features.

    It is also a feature selector: `transform` keeps those features. Where the classes are separated, its
    coefficients are Firth's.

    Args:
        search: "best" for the best of all subsets, "forward" or "backward" for a stepwise search, or "nested"
            for the first so many features.
        select: How the size is chosen: a criterion, such as "bic" or "aic"; "cv" or "cv1se"; a number of
            features; or, for a stepwise search, "f" for a test.
        include, exclude: Features in every model, and in none; by position or by a frame's column names.
        max_size: The most features in a model, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
        level: For "f", the p-value below which a feature enters or stays.
        fit_intercept: Whether the model has an intercept.
        random_state: A seed or a `RandomState`, from which the folds of "cv" and "cv1se" are drawn.

    Attributes:
        classes_: The two, of which the second is the event.
        coef_, intercept_: The coefficients of the log odds, (1, p) and (1,); 0 where not selected.
        support_: Which features are selected.

    Examples:
        >>> import numpy as np
        >>> from mcassess.sklearn import SubsetClassifier
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(200, 4))
        >>> y = np.where(2 * X[:, 0] + rng.logistic(size=200) > 0, "yes", "no")  # only the first matters
        >>> model = SubsetClassifier("forward", "bic").fit(X, y)
        >>> model.support_.tolist()
        [True, False, False, False]
        >>> model.predict([[2, 0, 0, 0], [-2, 0, 0, 0]]).tolist()
        ['yes', 'no']
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search and fit. `groups` labels the rows that cross-validation keeps together."""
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
        """Each row's log odds of the second class."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_[0] + self.intercept_[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(n, 2) probabilities, in the order of `classes_`."""
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each row."""
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
