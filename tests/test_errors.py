import numpy as np
import pandas as pd
import pytest

import mcassess as mca

from . import plain

X, Y = plain.data(20, 3)
FRAME = plain.with_factors()
WIDE = plain.data(100, 76)
TRUTH = mca.Truth.linear(X, [1, 1, 1])

CASES = [
    (lambda: mca.fit(X, Y[1:]), r"y has shape \(19,\).*20 rows"),
    (lambda: mca.fit(X[None], Y), "X has shape"),
    (lambda: mca.fit(X[:0], Y[:0]), "no rows"),
    (lambda: mca.fit(X, None), "y is missing"),
    (lambda: mca.fit(X + 1j, Y), "complex"),
    (lambda: mca.fit(np.where(X[4, 1] == X, np.inf, X), Y), "infinite in column 'x2', row 4"),
    (lambda: mca.fit(X, Y * np.nan), "no complete rows"),
    (lambda: mca.fit(X, Y, weights=-np.ones(20)), "weights is -1"),
    (lambda: mca.fit(X, Y, weights=np.zeros(20)), "no positive"),
    (lambda: mca.fit(X, Y, mca.OLS), "instance"),
    (lambda: mca.fit(X, Y, mca.OLS(["x9"])), "terms: 'x9' is unknown"),
    (lambda: mca.fit(X, Y).predict(X[:, :2]), "3 columns were fitted"),
    (lambda: mca.fit(FRAME, "y").predict(FRAME.drop(columns="a")), "no column 'a'"),
    (lambda: mca.fit(FRAME[["a"]], FRAME.y.sort_values()), "another order"),
    (lambda: mca.fit(FRAME[["a", "a"]], FRAME.y), "more than one column"),
    (lambda: mca.fit(FRAME.assign(a=[*map(str, range(59)), "oops"]), "y"), "row 59 has 'oops'"),
    (lambda: mca.fit(FRAME.assign(a=pd.date_range("2020", periods=60)), "y"), "dates"),
    (lambda: mca.fit(FRAME, "g"), "y cannot be read as numbers"),
    (lambda: mca.fit("y ~ aa", FRAME), "Did you mean 'a'"),
    (lambda: mca.fit("y ~ (a", FRAME), "formula"),
    (lambda: mca.fit("y ~ np.log(zz)", FRAME), "zz"),
    (lambda: mca.fit("a + b", FRAME), "one response"),
    (lambda: mca.fit("g ~ a", FRAME), "not one numeric"),
    (lambda: mca.fit("y ~ a", X), "data frame"),
    (lambda: mca.assess(X, Y, methods=["obo"]), "Did you mean 'oob'"),
    (lambda: mca.assess(X, Y, folds=1), "folds=1"),
    (lambda: mca.assess(X, Y, folds=21), "folds=21"),
    (lambda: mca.assess(X, Y, folds=np.arange(20) % 2, repeats=2), "repeats=2"),
    (lambda: mca.assess(X, Y, folds=np.arange(20) % 2, groups=np.arange(20) // 2), "splits"),
    (lambda: mca.assess(X, Y, n_resamples=0), "n_resamples=0"),
    (lambda: mca.assess(X, Y, n_resamples=10**13), "10,000,000,000,0.*GB"),
    (lambda: mca.assess(X, Y, resamples=np.ones((3, 20)) * 20), "subtract 1"),
    (lambda: mca.assess(X, Y, resamples=np.zeros((3, 7), int)), r"shape \(3, 7\)"),
    (lambda: mca.oob(X, Y, resamples=[range(20)]), "leaves a row out"),
    (lambda: mca.assess(X, Y, seed=-1), "seed=-1"),
    (lambda: mca.assess(X, Y, sigma2=0), "sigma2=0"),
    (lambda: mca.assess(X, Y, loss=lambda y, f: np.abs(y - f)), "jax.numpy"),
    (lambda: mca.cp(X, Y, loss="absolute"), "squared loss"),
    (lambda: mca.cp(X[:4], Y[:4]), "sigma2"),
    (lambda: mca.assess(X, Y, mca.Forward("validation")), "simulate"),
    (lambda: mca.optimism(X, Y, truth=mca.Truth.gaussian(20, [1, 1, 1])), "fixed X"),
    (lambda: mca.optimism(X, Y, new_responses=np.ones((5, 19))), r"\(B, 20\)"),
    (lambda: mca.all_subsets(*WIDE), "75,557,863,725,914,323,419,136 subsets.*best_subsets"),
    (lambda: mca.all_subsets(WIDE[0][:, :32], WIDE[1]), "4,294,967,296 subsets.*n_best"),
    (lambda: mca.best_subsets(*WIDE), "max_size"),
    (lambda: mca.all_subsets(X, Y, by="test_mse"), "test set"),
    (lambda: mca.all_subsets(X, Y).best("kfold"), "not computed"),
    (lambda: mca.all_subsets(X, Y, include="x1", exclude="x1"), "conflict"),
    (lambda: mca.best_subsets(X, Y, include=["x1", "x2"], max_size=1), "max_size=1"),
    (lambda: mca.fit(X, Y, mca.BestSubset(4)), "select=4"),
    (lambda: mca.BestSubset("f"), "select"),
    (lambda: mca.Forward("aic", level=0.1), "no effect"),
    (lambda: mca.Lasso(-1), "alpha=-1"),
    (lambda: mca.Lasso(1, relax=2), "relax=2"),
    (lambda: mca.Ridge(1, select="gcv"), "nothing to choose"),
    (lambda: mca.stability(X, Y, fraction=1.5), "fraction=1.5"),
    (lambda: mca.Truth.linear(X, [1]), "coef has shape"),
    (lambda: mca.Truth.linear(X, [1, 1, 1], sigma=1, snr=1), "both"),
    (lambda: mca.Truth(X, Y, noise="t2"), "finite variance"),
    (lambda: mca.Truth.gaussian(9, [1, 1], rho=1), "rho=1"),
    (lambda: mca.Truth.gaussian(9, [1, 1], cov=[[1, 2], [2, 1]]), "positive definite"),
    (lambda: mca.simulate(TRUTH, n_replicates=10**14), "days"),
    (lambda: mca.simulate(TRUTH, n_replicates=10**9, keep=True), "GB"),
    (lambda: mca.options(block_size=0).__enter__(), "block_size=0"),
    (lambda: mca.options(device="abacus").__enter__(), "abacus"),
]


@pytest.mark.parametrize(("call", "message"), CASES, ids=[case[1] for case in CASES])
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
