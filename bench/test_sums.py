"""Model averages and Shapley shares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mcassess as mca

from . import data
from .timing import IN_A_LOOP


def _ours_as_peer(race, name, call, target):
    with mca.options(compile_above=IN_A_LOOP):
        return race.peer(name, call, target)


def test_average(race):
    race.ours("average with standard errors, p = 25", lambda: mca.average(*data.noise(200, 25), "bic"))
    X, y = data.noise(200, 18)
    theirs = race.in_r("BAS", "BAS", X[None], y[None], "50 / 200", 2**-7, name="BAS at p = 18, times 128")
    if theirs is not None:
        ours = mca.average(X, y, "bic")
        assert_allclose(
            np.append(ours.inclusion, ours.to_frame()[1:][["estimate", "se"]].T), theirs[0], rtol=1e-6
        )


def test_importance(race):
    X, y = data.noise(200, 26)
    ours = race.ours("importance, p = 26", lambda: mca.importance(X, y))
    best = _ours_as_peer(
        race, "our best RSS of each size", lambda: mca.all_subsets(X, y, n_best=1), "0.33 / 0.67"
    )
    assert_allclose(ours.shares.sum(), best.curve("r2").iloc[-1], rtol=1e-9)


@pytest.mark.parametrize("count", [1000, 200_000])
def test_oob_of_an_average(race, count):
    X, y = data.one(100, 8)
    options = {"n_resamples": count, "seed": 0}
    ours = race.ours(
        f"oob of Average(), 100 x 8, {count:,} resamples", lambda: mca.oob(X, y, mca.Average(), **options)
    )
    selected = _ours_as_peer(
        race, 'our BestSubset("aicc")', lambda: mca.oob(X, y, mca.BestSubset("aicc"), **options), "0.25 / 0.5"
    )
    assert_allclose(ours.value, selected.value, rtol=0.1)
