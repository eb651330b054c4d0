import pickle
import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold

import mcassess as mca

from . import plain

pytestmark = pytest.mark.filterwarnings("ignore:One draw")
BOOTSTRAP = ["oob", "loo_boot", "boot_optimism", "boot632", "boot632plus"]


def ols(X, y, w):
    return plain.lm(X, y, w)[0]


def assert_matches(assessment, expected, rtol=1e-9):
    assert_allclose(
        [assessment[name].value for name in expected], list(expected.values()), rtol=rtol, atol=1e-20
    )


def test_the_line(line, backend):
    x, y = line["x"], line["y"]
    assert_matches(
        mca.assess(x, y, resamples=line["resamples"]),
        {name: line[name] for name in ["train", "loocv", *BOOTSTRAP]},
    )
    optimism = mca.optimism(x, y, new_responses=line["new"])
    assert optimism.value == pytest.approx(line["optimism"], rel=1e-9)
    assert optimism.draws[0] == pytest.approx(line["first_new_error"] - line["train"], rel=1e-9)
    fresh = mca.optimism(x, y, truth=mca.Truth.linear(x, [2]), n_resamples=50_000, seed=0)
    assert abs(fresh.value + line["train"] - line["exact_in_sample"]) < 4 * fresh.mcse
    assert mca.optimism(x, y).value == pytest.approx(2 * 2 * line["train"] / 18, rel=1e-9)


def test_conventions(conventions, backend):
    found = mca.assess(
        conventions["x"], conventions["y"], resamples=conventions["resamples"], folds=conventions["folds"]
    )
    assert_matches(
        found, {name: conventions[name] for name in ["train", "cp", "gcv", "loocv", "kfold", *BOOTSTRAP]}
    )
    assert found.n_rank_deficient == conventions["n_rank_deficient"]
    assert found["covariance"].value == found["cp"].value == mca.cp(conventions["x"], conventions["y"]).value
    assert np.isnan(found["oob"].draws[0])


@given(st.integers(0, 10**6), st.integers(8, 25), st.integers(1, 7), st.booleans(), st.booleans())
def test_equals_a_plain_loop(seed, n, p, weighted, sparse):
    rng, (X, y) = np.random.default_rng(seed), plain.data(n, p, seed)
    if sparse:
        X[:, -1] = np.arange(n) < 1 + seed % 2
    w, folds = rng.uniform(0.5, 2, n) if weighted else None, np.arange(n) % 3
    found = mca.assess(X, y, n_resamples=12, folds=folds, weights=w, seed=seed)
    resamples = [found.resample(i) for i in range(12)]
    assert_matches(found, plain.estimates(ols, X, y, resamples, folds, w), rtol=1e-7)
    assert found.n_rank_deficient == sum(plain.lm(X[r], y[r])[1] < plain.lm(X, y)[1] for r in resamples)


@pytest.mark.parametrize(("n", "p"), [(21, 1), (30, 3), (700, 24)])
def test_a_rare_dummy_does_not_leak_the_full_fit(backend, n, p):
    X, y = plain.data(n, p)
    X[:, 0], y = np.arange(n) < 2, y + 50 * (np.arange(n) < 2)
    found = mca.assess(X, y, methods="oob", n_resamples=60, seed=1)
    resamples = [found.resample(i) for i in range(60)]
    errors = [np.delete(y - plain.predict(plain.lm(X[r], y[r])[0], X), r) for r in resamples]
    assert_allclose(found["oob"].draws, [np.mean(e**2) for e in errors], rtol=1e-8)
    assert found.n_rank_deficient == sum(r.min() >= 2 for r in resamples) > 0


@pytest.mark.parametrize("loss", ["absolute", lambda y, f: jnp.where(y > f, 3 * (y - f), f - y) / (1 + y**2)])
def test_other_losses(loss):
    X, y = plain.data(25, 3)
    w, folds = np.linspace(1, 3, 25), np.arange(25) % 4
    found = mca.assess(X, y, loss=loss, n_resamples=15, folds=folds, weights=w, seed=0)
    by_hand = (
        (lambda y, f: abs(y - f))
        if loss == "absolute"
        else (lambda y, f: np.where(y > f, 3 * (y - f), f - y) / (1 + y**2))
    )
    assert_matches(
        found, plain.estimates(ols, X, y, [found.resample(i) for i in range(15)], folds, w, by_hand)
    )
    assert "cp" not in list(found)


def test_groups_are_the_unit(backend):
    X, y = plain.data(36, 2)
    groups = np.random.default_rng(0).integers(0, 9, 36)
    found = mca.assess(X, y, groups=groups.astype(str), n_resamples=25, folds=9, seed=2)
    resamples = [found.resample(i) for i in range(25)]
    for rows in resamples:
        counts = np.bincount(rows, minlength=36)
        assert sum(counts[groups == g].mean() for g in range(9)) == 9
        assert all(np.ptp(counts[groups == g]) == 0 for g in range(9))
    expected = plain.estimates(ols, X, y, resamples, groups)
    assert_matches(found, expected | {"loocv": expected["kfold"]})


def test_three_ways_to_leave_one_out_agree():
    X, y = plain.data(15, 3)
    X[:, 2] = np.arange(15) == 4
    found = mca.assess(X, y, folds=15, methods=["loocv", "kfold"])
    assert found["loocv"].value == pytest.approx(found["kfold"].value, rel=1e-12)
    assert (found["kfold"].mcse, found.n_rank_deficient_folds) == (0, 2)


def test_badly_conditioned_columns_give_the_errors_of_their_span(backend):
    x = np.linspace(1, 2, 60)
    y = np.sin(5 * x) + np.random.default_rng(0).normal(size=60) / 10
    raw, orthogonal = x[:, None] ** np.arange(1, 8), np.polynomial.legendre.legvander(2 * x - 3, 7)[:, 1:]
    one, other = (mca.assess(X, y, n_resamples=100, seed=0).to_frame().estimate for X in (raw, orthogonal))
    assert_allclose(one, other, rtol=1e-5)


def test_splitters():
    X, y = plain.data()
    found = mca.assess(X, y, methods="kfold", folds=KFold(4))["kfold"].value
    assert found == mca.assess(X, y, methods="kfold", folds=np.arange(40) // 10)["kfold"].value
    assert mca.assess(X, y, methods="kfold", folds=GroupKFold(4), groups=np.arange(40) // 10)[
        "kfold"
    ].value == pytest.approx(found)


def test_labels_refer_to_the_rows_as_given():
    X, y = plain.data(20, 2)
    X[4, 0], folds, w = np.nan, np.arange(20) % 3, np.linspace(1, 2, 20)
    with pytest.warns(UserWarning, match="Dropped"):
        found = mca.assess(X, y, folds=folds, weights=w, n_resamples=10, seed=0)
        again = mca.assess(X, y, folds=folds, weights=w, resamples=[found.resample(i) for i in range(10)])
    keep = np.arange(20) != 4
    assert_allclose(
        found.to_frame(),
        mca.assess(X[keep], y[keep], folds=folds[keep], weights=w[keep], n_resamples=10, seed=0).to_frame(),
    )
    assert_allclose(found.to_frame(), again.to_frame())


def test_the_stated_mcse_is_the_spread_over_seeds():
    X, y = plain.data(40, 2)
    frames = [
        mca.assess(X, y, methods=["kfold", *BOOTSTRAP], n_resamples=200, repeats=8, seed=s).to_frame()
        for s in range(150)
    ]
    spread, stated = np.std([f.estimate for f in frames], 0), np.sqrt(np.mean([f.mcse**2 for f in frames], 0))
    assert_allclose(stated, spread, rtol=0.2)
    assert np.isnan(mca.assess(X, y, repeats=1)["kfold"].mcse)


def test_the_estimates_can_be_rebuilt_from_their_parts():
    found = pickle.loads(pickle.dumps(mca.assess(*plain.data(), repeats=3)))
    for name in ("oob", "boot_optimism", "kfold"):
        assert found[name].draws.mean() == pytest.approx(found[name].value)
    parts = found["boot632"].parts
    assert found["boot632"].value == pytest.approx(0.368 * parts["train"] + 0.632 * parts["row_loss"].mean())
    assert_array_equal(mca.assess(*plain.data(), repeats=3, seed=found.seed).to_frame(), found.to_frame())


def test_632_plus_is_never_negative_or_undefined():
    for seed in range(20):
        X, y = plain.data(20, 8, seed, signals=0)
        assert mca.assess(X, y, methods="boot632plus", n_resamples=50, seed=seed)["boot632plus"].value > 0
    assert mca.assess(X, np.full(20, 3.3), methods="boot632plus")["boot632plus"].value == pytest.approx(
        0, abs=1e-25
    )


@pytest.mark.parametrize(("loss", "expected"), [("squared", 3), ("absolute", np.sqrt(6 / np.pi))])
def test_the_no_information_error_of_many_rows(loss, expected):
    X, y = plain.data(100_000, 1)
    found = mca.assess(X, y, methods="boot632plus", n_resamples=2, loss=loss, seed=0)
    assert found["boot632plus"].parts["no_information"] == pytest.approx(expected, rel=0.02)


def test_heavy_tails_are_flagged():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert mca.oob(*plain.data(), seed=0).reliable and not caught
        assert not mca.oob(*plain.data(20, 12), seed=0).reliable
    assert "heavy-tailed" in str(caught[0].message)


def test_default_methods():
    X, y = plain.data(30, 3)
    assert "nested_cv" not in list(mca.assess(X, y))
    assert {"cp", "gcv", "loocv"}.isdisjoint(mca.assess(X, y, mca.Forward(), n_resamples=29))
    assert "loocv" in list(mca.assess(X, y, mca.Forward(), n_resamples=30))
    assert {"cp", "covariance", "kfold"}.isdisjoint(mca.assess(X[:4], y[:4], n_resamples=20))


def test_nested_cv_follows_the_published_algorithm(monkeypatch):
    from mcassess._schemes.folds import RandomFolds

    X, y = plain.data(30, 2)
    drawn, labels = [], RandomFolds.labels
    monkeypatch.setattr(RandomFolds, "labels", lambda *args: drawn.append(labels(*args)) or drawn[-1])
    found = mca.assess(X, y, methods="nested_cv", folds=5, repeats=6, level=0.9, seed=0)["nested_cv"]

    def errors(fold, *others):
        train = ~np.isin(folds, [fold, *others])
        return (y - plain.predict(plain.lm(X[train], y[train])[0], X))[folds == fold] ** 2

    inner, outer, gaps, naive = [], [], [], []
    for folds in drawn[0][0].T:
        assert np.bincount(folds).tolist() == [6] * 5
        for k in range(5):
            inner.append(np.mean([errors(j, k) for j in range(5) if j != k]))
            outer.append(errors(k))
            gaps.append((inner[-1] - outer[-1].mean()) ** 2 - outer[-1].var(ddof=1) / 6)
        naive.append(np.var(outer[-5:], ddof=1) / 30)
    value = np.mean(inner) - (1 + 3 / 5) * (np.mean(inner) - np.mean(outer))
    half = 1.6448536269514722 * np.sqrt(np.clip(0.8 * np.mean(gaps), np.mean(naive), 5 * np.mean(naive)))
    assert_allclose([found.value, found.lower, found.upper], [value, value - half, value + half])
