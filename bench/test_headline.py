"""The jobs that mcassess has speed targets for. Each checks that the peer gave the same answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mcassess as mca

from . import data
from .peers import compiled, refits, vectorised


@pytest.mark.parametrize(("n", "p", "count"), [(20, 1, 10**6), (442, 10, 10**5), (10_000, 30, 2000)])
def test_oob(race, n, p, count):
    X, y = data.one(n, p)
    ours = race.ours(f"oob, {n} x {p}, {count:,} resamples", lambda: mca.oob(X, y, n_resamples=count, seed=0))
    for name, peer, target in (("NumPy", vectorised, "2 / 4"), ("Numba", compiled, "")):
        theirs = race.peer(name, lambda peer=peer: peer.oob(X, y, count), target)
        assert abs(ours.value - theirs) < 6 * ours.mcse


@pytest.mark.parametrize(
    ("n", "p", "count", "target"),
    [
        (60, 6, 400_000, "3 / 6"),
        (100, 8, 200_000, "3 / 6"),
        (442, 10, 50_000, "2 / 4"),
        (250, 13, 20_000, "2 / 4"),
    ],
)
def test_oob_of_a_small_search(race, n, p, count, target):
    X, y = data.one(n, p)
    ours = race.ours(
        f'oob of BestSubset("bic"), {n} x {p}, {count:,} resamples',
        lambda: mca.oob(X, y, mca.BestSubset("bic"), n_resamples=count, seed=0),
    )
    theirs = race.peer("Numba", lambda: refits.oob_best_subset(X, y, count), target)
    assert abs(ours.value - theirs.mean()) < 6 * ours.mcse


def test_simulate(race):
    X, mean = data.one(100, 10)
    truth = mca.Truth(X, mean)
    ours = race.ours(
        "simulate with loocv, 100 x 10, 1,000,000 replicates",
        lambda: mca.simulate(truth, methods="loocv", n_replicates=10**6, seed=0).to_frame(),
    )
    loocv = ours.set_index("quantity").loc["loocv"]
    for name, peer, target in (("NumPy", vectorised, "2 / 4"), ("Numba", compiled, "")):
        theirs = race.peer(name, lambda peer=peer: peer.simulate(X, mean, 1.0, 10**6), target)
        assert abs(loocv.estimate - theirs["loocv"]) < 6 * loocv.mcse


def test_test_error_of_every_subset(race):
    X, y = data.one(400, 26)
    train, test = (X[:200], y[:200]), (X[200:], y[200:])
    ours = race.ours(
        "best test_mse of each size, p = 26",
        lambda: mca.all_subsets(*train, test=test, n_best=1, by="test_mse").curve("test_mse"),
    )
    assert_allclose(
        ours, race.peer("Numba", lambda: compiled.best_test_error(*train, *test), "3 / 6"), rtol=1e-9
    )


@pytest.mark.parametrize("n_best", [1, None])
def test_cross_validation_of_every_subset(race, n_best):
    X, y = data.one(200, 22)
    folds, kept = np.arange(200) % 10, "the best of each size" if n_best else "all"
    ours = race.ours(
        f"10-fold CV of every subset, p = 22, keeping {kept}",
        lambda: mca.all_subsets(X, y, by="kfold", folds=folds, n_best=n_best),
    )
    sweeps = race.peer(
        "ten Numba sweeps",
        lambda: [
            compiled.best_test_error(X[folds != k], y[folds != k], X[folds == k], y[folds == k])
            for k in range(10)
        ],
        "3 / 6",
    )
    assert_allclose(ours.curve("kfold")[[0, 22]], np.mean(sweeps, 0)[[0, 22]], rtol=1e-9)


def test_cross_validation_against_mlxtend(race):
    from mlxtend.feature_selection import ExhaustiveFeatureSelector
    from sklearn.linear_model import LinearRegression

    X, y = data.one(200, 8)
    ours = race.ours(
        "10-fold CV of every subset, p = 8",
        lambda: mca.all_subsets(X, y, by="kfold", folds=np.arange(200) // 20),
    )
    selector = ExhaustiveFeatureSelector(
        LinearRegression(), 1, 8, False, "neg_mean_squared_error", 10, n_jobs=-1
    )
    try:
        theirs = race.peer("mlxtend", lambda: selector.fit(X, y))
    except TypeError:
        race.record("mlxtend (fails with this scikit-learn)", None)
    else:
        assert_allclose(ours.curve("kfold").min(), -theirs.best_score_)


@pytest.mark.parametrize(
    ("p", "count", "target"),
    [
        (14, 2000, "6 / 12"),
        (15, 2000, "4 / 8"),
        (20, 2000, "4 / 8"),
        (21, 2000, "4 / 8"),
        (29, 200, "2 / 4"),
        (30, 200, "2 / 4"),
        (40, 6, "1 / 2"),
    ],
)
def test_best_of_each_size(race, p, count, target):
    X, y = data.stack(count, 200, p)
    ours = race.ours(
        f"best of each size, {count} sets of 200 x {p}", lambda: mca.best_subsets(X, y).curve()
    ).to_numpy()
    answers = [race.in_r("lmSubsets", "lmSubsets", X, y, target)]
    if p < 40:
        answers.append(race.in_r("leaps", "leaps", X[: count // 10], y[: count // 10], scale=0.1))
    for theirs in (found for found in answers if found is not None):
        assert_allclose(ours[: len(theirs), 1:], theirs, rtol=1e-9)


@pytest.mark.parametrize(("p", "count"), [(30, 1000), (50, 100)])
@pytest.mark.parametrize("signals", [5, 0])
def test_best_by_bic(race, p, count, signals):
    truth = mca.Truth.gaussian(200, np.arange(p) < signals, rho=0.35)
    job = f'BestSubset("bic") in {count} replicates of 200 x {p}, {signals} signals'
    ours = race.ours(
        job, lambda: mca.simulate(truth, mca.BestSubset("bic"), n_replicates=count, keep=True, seed=0)
    )
    theirs = race.in_r(
        "lmSubsets",
        "lmSelect",
        *map(np.stack, zip(*map(ours.dataset, range(count)), strict=True)),
        "- / 2",
        name="lmSelect",
    )
    if theirs is not None:  # it never considers the model with no terms
        chosen = ours.replicates.model_size > 0
        assert_array_equal(ours.coefs.filter(like="x")[chosen] != 0, theirs[chosen])


def test_backward_in_each_resample(race):
    X, y = data.one(250, 13)
    ours = race.ours(
        'Backward("aic") in 20,000 resamples of 250 x 13',
        lambda: mca.assess(X, y, mca.Backward("aic"), methods="boot_optimism", n_resamples=20_000, seed=0),
    )
    theirs = race.in_r(
        "rms", "rms", X[None], y[None], "100 / 300", scale=500 / 20_000, draws=500, name="rms::validate"
    )
    if theirs is not None:  # rms approximates each step by a Wald test
        assert_allclose(ours["boot_optimism"].value, theirs, rtol=0.02)


def test_best_subset_in_each_resample(race):
    X, y = data.one(200, 20)
    ours = race.ours(
        'BestSubset("aic") in 4000 resamples of 200 x 20',
        lambda: mca.oob(X, y, mca.BestSubset("aic"), n_resamples=4000, seed=0),
    )
    assert ours.reliable
    rows = np.array([*map(mca.assess(X, y, methods="train", seed=0).resample, range(1000))])
    theirs = race.in_r("lmSubsets", "lmSelect_aic", X[rows], y[rows], "4 / 10", scale=0.25, name="lmSelect")
    if theirs is not None:
        assert_array_equal(mca.stability(X, y, mca.BestSubset("aic"), seed=0).coefs.iloc[:, 1:] != 0, theirs)


def test_lasso_path_in_each_replicate(race):
    truth, path = (
        mca.Truth.gaussian(100, np.arange(30) < 5, rho=0.35),
        mca.Lasso(np.geomspace(1, 0.001, 50), select=None),
    )
    race.ours(
        "50-step lasso path in 4000 replicates of 100 x 30",
        lambda: mca.simulate(truth, path, n_replicates=4000, seed=0),
    )
    ours = mca.simulate(truth, path, n_replicates=500, keep=True, seed=0)
    X, y = map(np.stack, zip(*map(ours.dataset, range(500)), strict=True))
    norms = ours.coefs.filter(like="x").abs().sum(axis=1).to_numpy().reshape(500, 50)
    for job, name, target, rtol in (
        ("glmnet", "glmnet, thresh 1e-14", "2 / 10", 1e-5),
        ("glmnet_default", "glmnet, default accuracy", "", 2e-2),
    ):
        if (theirs := race.in_r("glmnet", job, X, y, target, scale=500 / 4000, name=name)) is not None:
            assert_allclose(norms, theirs, rtol=rtol, atol=rtol)


def test_degrees_of_freedom_of_best_subset(race):
    truth = mca.Truth.linear(data.one(70, 30)[0], np.arange(30) < 5, snr=0.7)
    ours = race.ours(
        "df of best subset at every size, 70 x 30, 10,000 replicates",
        lambda: mca.simulate(truth, mca.BestSubset(None), seed=0).to_frame(),
    )
    race.record("", None)
    full = ours[(ours.quantity == "df") & (ours.step == 30)].iloc[0]
    assert abs(full.estimate - 31) < 4 * full.mcse
