"""Replicates of real covariates and of events, with their coverage; and a sample size from a cold start."""

import sys

import numpy as np
import pytest
from scipy import stats

import mcassess as mca

from . import data
from .conftest import ROWS
from .peers import replicates
from .timing import process, show

SAMPLE_SIZE = """
import mcassess as mca
mca.sample_size(
    lambda n: mca.Truth.gaussian(n, [1] * 10, family="binomial", prevalence=0.2, auc=0.85), mca.GLM(), seed=1
)
"""


def figures(truth, count):
    simulation = mca.simulate(truth, n_replicates=count, seed=0)
    errors = simulation.to_frame().set_index("quantity").loc[["train", "in_sample", "out_of_sample"]]
    table = simulation.coefficients()
    return np.append(errors.estimate, table.coverage), np.append(errors.mcse, table.coverage_mcse)


@pytest.mark.parametrize(("n", "p", "count"), [(100, 10, 100_000), (500, 20, 10_000)])
def test_plasmode(race, n, p, count):
    X, coef = data.one(2000, p)[0], 1.0 * (np.arange(p) < 3)
    truth = mca.Truth.plasmode(X, coef, n)
    ours, mcse = race.ours(f"plasmode, {n} x {p}, {count:,} replicates", lambda: figures(truth, count))
    quantile = stats.t.ppf(0.975, n - p - 1)
    theirs = race.peer("Numba", lambda: replicates.plasmode(X, coef, n, quantile, count), "1.5 / 3")
    assert (abs(ours - theirs) < 6 * mcse).all()


@pytest.mark.parametrize(("n", "p", "count"), [(200, 5, 20_000), (500, 10, 8000)])
def test_binomial(race, n, p, count):
    truth = mca.Truth.gaussian(n, np.ones(p), family="binomial", prevalence=0.2, auc=0.8)
    ours, mcse = race.ours(f"logistic, {n} x {p}, {count:,} replicates", lambda: figures(truth, count))
    theirs = race.peer("Numba", lambda: replicates.logistic(truth.coef.to_numpy(), n, count), "1.5 / 3")
    assert (abs(ours - theirs) < 6 * mcse).all()


def test_sample_size():
    seconds, _ = process([sys.executable, "-c", SAMPLE_SIZE])
    ROWS.append(["sample_size to 2%, the whole process", show(seconds), "", "", "", "", "6 s"])
