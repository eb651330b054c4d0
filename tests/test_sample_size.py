"""`sample_size`."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import optimize, stats

import mcassess as mca
from mcassess._simulation.learning_curve import CurveSearch, Point

from . import plain


def normal(n):
    return mca.Truth.gaussian(n, np.ones(4))


def risks(n):
    return mca.Truth.gaussian(n, np.ones(10), family="binomial", prevalence=0.2, auc=0.85)


def test_the_mean_error_of_least_squares():
    found = mca.sample_size(normal, metric="mse", target=1.05, seed=0)
    expected = optimize.brentq(lambda n: (1 + 1 / n) * (n - 2) / (n - 6) - 1.05, 10, 1000)
    assert found.lower <= expected <= found.upper and found.upper - found.lower <= 0.04 * found.n + 2
    assert f"n = {found.n}" in repr(pickle.loads(pickle.dumps(found)))
    assert found.plot().lines[-1].get_xdata()[0] == found.n
    plt.close("all")
    assert mca.sample_size(normal, metric="mse", target=1.05, seed=0).n == found.n


def test_an_assurance_is_a_quantile():
    """Without an intercept, the risk is p/(n - p + 1) times F(p, n - p + 1)."""
    found = mca.sample_size(normal, None, "mse", 1.05, 0.8, intercept=False, seed=0)
    expected = optimize.brentq(lambda n: 4 / (n - 3) * stats.f.ppf(0.8, 4, n - 3) - 0.05, 10, 1000)
    assert found.lower <= expected <= found.upper


def test_selection_is_part_of_the_procedure():
    def sparse(n):
        return mca.Truth.gaussian(n, np.arange(8) < 2)

    found = mca.sample_size(sparse, mca.BestSubset("bic"), "r2", 0.64, tolerance=0.05, seed=0)
    assert found.upper < mca.sample_size(sparse, mca.OLS(), "r2", 0.64, tolerance=0.05, seed=0).lower
    check = mca.simulate(sparse(found.n), mca.BestSubset("bic"), metrics="r2", n_replicates=2000, seed=1)
    assert abs(plain.table(check).estimate["out_of_sample"] - 0.64) < 0.003


@pytest.mark.parametrize(("n", "in_r", "by_loop"), [(309, 0.837, 0.841), (535, 0.907, 0.906)])
def test_the_calibration_slopes_of_samplesizedev(n, in_r, by_loop):
    slope = plain.table(mca.simulate(risks(n), metrics="calibration_slope", n_replicates=1500, seed=0))
    for expected in (in_r, by_loop):
        assert abs(slope.estimate["out_of_sample"] - expected) < 0.01


def test_the_interval_covers_as_often_as_it_says():
    def search(seed):
        rng = np.random.default_rng(seed)

        def measure(n, count):
            mcse = 2.5 / (n * count) ** 0.5
            return Point(n, count, 1 - 40 / n - 0.45 / n**0.5 + mcse * rng.normal(), mcse)

        own = CurveSearch(measure, 0.9, 1, 10, 100_000)
        return own.refined(own.first_guess(100), 0.02, 10**6)

    expected = optimize.brentq(lambda n: 0.1 - 40 / n - 0.45 / n**0.5, 10, 1e4)
    found = [search(seed) for seed in range(300)]
    assert max(one.width for one in found) <= 0.02
    assert 0.9 < np.mean([one.lower <= expected <= one.upper for one in found]) < 0.99


def test_a_target_that_is_met_at_once():
    found = mca.sample_size(normal, metric="mse", target=50, seed=0)
    assert found.n == found.min_n == 10 and "fewer rows may do" in repr(found)


def test_too_few_replicates_are_warned_of():
    with pytest.warns(UserWarning, match="less precise"):
        found = mca.sample_size(normal, metric="mse", target=1.05, n_replicates=200, seed=0)
    assert found.upper - found.lower > 0.04 * found.n


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            (normal, None, "mse", 0.99),
            r"not reached by any n up to max_n=100,000, where the mean is 1 for mse",
        ),
        ((normal, mca.OLS([0]), "r2", 0.5), "not reached"),
        ((normal, None, "calibration_slope", 1), "ideal"),
        ((normal(9),), "function from n"),
        ((lambda n: normal(50),), "Truth of 200 rows"),
        ((normal, mca.Nested(None)), "whole path"),
        ((normal, None, "auc"), "binomial"),
        ((normal, None, "mse", 1.1, 80), "assurance"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(ValueError, match=words):
        mca.sample_size(*arguments, seed=0)
