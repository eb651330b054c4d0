"""Stated Monte Carlo errors match the spread over seeds, or are NaN."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._simulation.sources.own import OwnRows

from . import plain

CURVED = mca.Truth.random(
    40, lambda key, n: jax.random.normal(key, (n, 1)), lambda X: X[:, 0] ** 2, sigma=0.5
)


def test_estimators_count_the_error_of_a_sampled_population():
    options = {"methods": "cp", "n_replicates": 4000, "n_population": 1600}
    frames = [mca.simulate(CURVED, seed=seed, **options).estimators() for seed in range(40)]
    rows = pd.concat(frames).query("method == 'cp' and target == 'out_of_sample'")
    for measure in ("bias", "rmse", "correlation"):
        stated = np.sqrt((rows[f"{measure}_mcse"] ** 2).mean())
        assert stated == pytest.approx(rows[measure].std(), rel=0.3)


def test_that_error_equals_a_jackknife_over_the_populations_parts(monkeypatch):
    drawn = []
    draw = OwnRows.draw
    monkeypatch.setattr(OwnRows, "draw", lambda *arguments: drawn.append(draw(*arguments)) or drawn[-1])
    with mca.options(threads=1):
        found = mca.simulate(CURVED, methods="cp", n_replicates=400, n_population=1600, keep=True, seed=0)
    x = np.stack([np.ravel(one.rows.raw) for one in drawn[1:21]])
    coefs = found.coefs[["Intercept", "x1"]].to_numpy()
    by_part = ((coefs[:, :1, None] + coefs[:, 1:, None] * x - x**2) ** 2).mean(2) + 0.25
    cp = found.replicates.cp.to_numpy()

    def measures(target, rows=slice(None)):
        gap = (cp - target)[rows]
        return gap.mean(), np.sqrt(np.mean(gap**2)), np.corrcoef(cp[rows], target[rows])[0, 1]

    over_parts = [measures(np.delete(by_part, part, 1).mean(1)) for part in range(20)]
    over_replicates = [measures(by_part.mean(1), np.arange(400) % 20 != group) for group in range(20)]
    expected = np.sqrt(19 * (np.var(over_parts, 0) + np.var(over_replicates, 0)))
    row = found.estimators().query("method == 'cp' and target == 'out_of_sample'")
    assert_allclose(row[["bias_mcse", "rmse_mcse", "correlation_mcse"]].iloc[0], expected, rtol=0.02)


def test_coverage_counts_it_too():
    options = {"methods": "nested_cv", "folds": 3, "repeats": 2, "n_replicates": 400, "seed": 0}
    found = mca.simulate(CURVED, n_population=400, **options).estimators().set_index(["method", "target"])
    row = found.loc["nested_cv", "out_of_sample"]
    assert row.coverage_mcse > 1.2 * np.sqrt(row.coverage * (1 - row.coverage) / 399)


def test_an_estimate_that_rests_on_one_tuned_fit_has_no_mcse():
    X, y = plain.data(30, 4)
    on_the_fit = ["train", "cp", "gcv", "covariance", "boot_optimism", "boot632", "boot632plus"]
    options = {
        "methods": [*on_the_fit, "oob", "loo_boot", "kfold"],
        "n_resamples": 40,
        "repeats": 3,
        "seed": 0,
    }
    with mca.options(compile_above=np.inf):
        mcse = mca.assess(X, y, mca.Forward("cv", folds=3), **options).to_frame().mcse
        assert list(mcse.index[mcse.isna()]) == on_the_fit
        assert np.isnan(mca.optimism(X, y, mca.Forward("cv"), new_responses=[y, y + 1]).mcse)
        given_folds = mca.assess(X, y, mca.Forward("cv", folds=np.arange(30) % 3), **options).to_frame().mcse
    assert given_folds["train"] == 0 and given_folds.notna().all()


def test_a_target_below_the_populations_error_is_refused_before_any_work(tmp_path):
    options = {"target_mcse": {"out_of_sample": 0.01}, "n_replicates": 10**6, "seed": 1}
    with pytest.raises(ValueError, match=r"sample of 200,000 new rows.*n_population=(\d+)") as caught:
        mca.study(lambda: CURVED, {}, out=tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()
    enough = int(str(caught.value).rstrip(".").rpartition("=")[2])
    found = mca.study(lambda: CURVED, {}, n_population=enough, **options)
    assert found.to_frame().query("quantity == 'out_of_sample'").mcse.item() <= 0.01
