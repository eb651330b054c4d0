import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import mcassess as mca
from mcassess.sklearn import SubsetClassifier, SubsetRegressor

from . import plain


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("search", ["best", "forward"])
@pytest.mark.parametrize("kind", [SubsetRegressor, SubsetClassifier])
def test_scikit_learns_checks(kind, search):
    check_estimator(kind(search))


def test_as_a_regressor_and_as_a_selector():
    X, y = plain.data()
    X = pd.DataFrame(X, columns=list("abcde"))
    expected = mca.assess(X, y, mca.Backward("aic", include="d"), methods="kfold", folds=KFold(4))[
        "kfold"
    ].value
    model = SubsetRegressor("backward", "aic", include=["d"])
    for estimator in (model, make_pipeline(model, LinearRegression())):
        assert_allclose(
            -cross_val_score(estimator, X, y, cv=4, scoring="neg_mean_squared_error").mean(), expected
        )
    assert (
        tuple(model.fit(X, y).get_feature_names_out())
        == mca.fit(X, y, mca.Backward("aic", include="d")).selected
    )
