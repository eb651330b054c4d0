"""Inputs that few calls bring, each of which has code of its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import mcassess as mca
from mcassess._engine import constant as constants
from mcassess._engine.constant import Constant
from mcassess._search import exact, space
from mcassess._search.enumeration import plan

from . import plain, routes

pytestmark = [pytest.mark.usefixtures("uncompiled"), pytest.mark.filterwarnings("ignore:Dropped")]

X, Y = plain.data(24, 3)


def held_out_errors(columns, labels):
    """Squared, by a plain loop."""
    errors = np.empty(len(Y))
    for label in set(labels):
        out = labels == label
        coef, _ = plain.lm(X[~out][:, columns], Y[~out])
        errors[out] = (Y[out] - plain.predict(coef, X[out][:, columns])) ** 2
    return errors


def test_loocv_of_subsets_leaves_out_whole_groups():
    groups = np.arange(24) // 3
    frame = mca.all_subsets(X, Y, scores="loocv", groups=groups).to_frame()
    expected = [held_out_errors(list(columns), groups).mean() for columns in plain.subsets(3)]
    assert_allclose(np.sort(frame.loocv), np.sort(expected))


def test_a_fold_that_fails_is_counted_and_left_out():
    def fit(X, y, w):
        """Fails without the first row."""
        return w @ y / w.sum() * w[0] / w[0]

    procedure = mca.Custom(fit, lambda mean, X: mean)
    folds = np.arange(24) % 4
    with pytest.warns(UserWarning, match="gave NaN"):
        found = mca.assess(X, Y, procedure, methods="kfold", folds=folds)
    assert found.n_failed == 1 and "1 fits failed" in str(found)
    assert float(found["kfold"]) == pytest.approx(held_out_errors([], folds)[folds != 0].mean())
    with pytest.warns(UserWarning, match="gave NaN"):
        nested = mca.assess(X, Y, procedure, methods="nested_cv", folds=3, repeats=1, seed=0)
    assert nested.n_failed and not nested["nested_cv"].reliable


def test_subsamples_hold_their_share_of_the_rows_once_each():
    marks = 2.0 ** np.arange(24)  # so that a mean spells out its rows
    found = mca.stability(X, marks, mca.Forward(0), fraction=0.5, n_resamples=30, seed=0)
    totals = np.rint(found.coefs.Intercept * 12).astype(int)
    assert {int(total).bit_count() for total in totals} == {12}
    assert totals.nunique() == 30


def test_a_given_resample_comes_back_as_it_was():
    resamples = np.random.default_rng(0).integers(24, size=(5, 24))
    assert list(mca.assess(X, Y, methods="oob", resamples=resamples).resample(3)) == list(resamples[3])


def test_new_responses_may_be_a_column_and_skip_dropped_rows():
    new = Y + np.sin(np.arange(24))
    masked = np.ma.masked_array(Y, np.arange(24) == 0)
    found = mca.optimism(X, masked, new_responses=new[:, None])
    fitted = plain.predict(plain.lm(X[1:], Y[1:])[0], X[1:])
    assert found.value == pytest.approx(np.mean((new[1:] - fitted) ** 2 - (Y[1:] - fitted) ** 2))


def test_simulated_loocv_refits_a_row_of_leverage_one():
    design = np.column_stack([X[:, 0], np.arange(24) == 0])
    truth = mca.Truth.linear(design, [1, 1])
    simulation = mca.simulate(truth, methods="loocv", n_replicates=3, keep=True, seed=0)
    expected = mca.assess(*simulation.dataset(1), methods="loocv")["loocv"].value
    assert simulation.replicates.loocv[1] == pytest.approx(expected)
    assert simulation.n_rank_deficient == 3  # one fold in each


def test_wide_problems_that_share_a_design_each_have_their_own_response():
    truth = mca.Truth.linear(plain.data(70, 52)[0], np.eye(52)[0])
    procedure = mca.Lasso(0.1)
    options = {"methods": "oob", "resamples": np.random.default_rng(0).integers(70, size=(3, 70))}
    simulation = mca.simulate(truth, procedure, n_replicates=3, keep=True, seed=0, **options)
    expected = mca.assess(*simulation.dataset(2), procedure, **options)["oob"].value
    assert simulation.replicates.oob[2] == pytest.approx(expected)


def test_a_nearly_full_node_is_one_task_however_many_subsets_it_has(monkeypatch):
    monkeypatch.setattr(plan, "_TASK_SUBSETS", 32)
    wide, y = plain.data(30, 9)
    found = mca.all_subsets(wide, y, max_size=3).to_frame().rss
    expected = [plain.subset_fit(wide, y, columns)[1] for columns in plain.subsets(9, max_size=3)]
    assert_allclose(np.sort(found), np.sort(expected))


def test_a_gaussian_truth_may_have_columns_of_any_size():
    def simulated(size):
        truth = mca.Truth.gaussian(20, [1 / size, 1], cov=np.diag([size**2, 1]))
        return mca.simulate(truth, n_replicates=5, keep=True, seed=0).replicates

    assert_frame_equal(simulated(1e100), simulated(1.0))


def test_a_stack_is_shared_among_threads_and_skips_rows_of_weight_zero(monkeypatch):
    monkeypatch.setattr(exact, "lanes", lambda p: 1)
    stack = [plain.data(24, 3, seed) for seed in range(4)]
    with mca.options(threads=2):
        found = mca.best_subsets(*map(np.stack, zip(*stack, strict=True)), weights=np.arange(24) > 0)
    full = found.to_frame().query("size == 3").rss
    assert_allclose(full, [plain.subset_fit(X[1:], y[1:], [0, 1, 2])[1] for X, y in stack])


def test_a_bound_on_the_count_of_models_loses_none(monkeypatch):
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    expected = mca.all_subsets("y ~ a*b + c", frame).to_frame()
    monkeypatch.setattr(space, "_EXACT_COUNT_LIMIT", 1)
    assert_frame_equal(mca.all_subsets("y ~ a*b + c", frame).to_frame(), expected)


def test_a_large_constant_is_put_on_the_device_once(monkeypatch):
    import jax

    monkeypatch.setattr(constants, "_WORTH_KEEPING", 0)
    monkeypatch.setattr(constants, "_is_aligned", lambda array: False)
    constant = Constant(np.ones(3, np.float32))
    assert constant.on(jax.devices()[0]) is constant.on(jax.devices()[0])
    expected = mca.oob(X, Y, n_resamples=20, seed=0).value
    with routes.taking("fused bootstrap"):
        assert mca.oob(X, Y, n_resamples=20, seed=0).value == pytest.approx(expected)


def test_the_lasso_of_no_columns_is_the_mean():
    assert mca.fit(X[:, :0], Y, mca.Lasso(0.1)).coef.to_dict() == {"Intercept": pytest.approx(Y.mean())}


def test_a_selection_among_more_columns_than_rows_is_resampled():
    wide, y = plain.data(12, 14)
    resamples = np.random.default_rng(0).integers(12, size=(4, 12))
    found = mca.stability(wide, y, mca.Forward(1), resamples=resamples)
    best = [abs(np.corrcoef(y[rows], wide[rows].T)[0, 1:]).argmax() for rows in resamples]
    assert_allclose(found.inclusion, np.bincount(best, minlength=14) / 4)


def test_a_path_predicts_and_scores_every_step():
    path = mca.fit(X, Y, mca.Nested(None))
    fits = [plain.subset_fit(X, Y, list(range(size))) for size in range(4)]
    assert_allclose(((Y[:, None] - path.predict(X)) ** 2).sum(0), [fit[1] for fit in fits])
    assert_allclose(path.criteria["aic"], [plain.criterion("aic", *fit[1:], 24) for fit in fits])
    assert path.missing == {}


def test_an_f_test_of_a_selected_model_is_warned_of():
    with pytest.warns(UserWarning, match="too small"):
        mca.f_test(mca.fit(X, Y, mca.OLS([])), mca.fit(X, Y, mca.Forward(2)))
