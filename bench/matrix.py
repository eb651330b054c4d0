"""Every function, procedure and method on small, tall, wide and awkward inputs, beside a peer.

Usage: python -m bench.matrix [--seed N] [TEXT ...], to run the cases whose names hold any of the texts.
Each seed draws other sizes. A peer that is slow is given a part of the job, and its time is scaled up.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd

import mcassess as mca

from . import data
from .peers import loops, model_loops, r, vectorised
from .timing import (
    IN_A_LOOP,
    best_of,
    choice,
    in_new_process,
    machine,
    peak_megabytes,
    print_table,
    ratio,
    show,
    timed,
)

DRAWS = {"small": 5000, "tall": 20, "wide": 200}
PART = {"small": 200, "tall": 1, "wide": 10}


def python(name, call, scale=1):
    """A peer is a function that gives its name and its seconds."""
    return lambda: (name, best_of(call)[0] * scale)


def numba(function, *arguments, name="Numba"):
    def race():
        from .peers import compiled

        getattr(compiled, function)(arguments[0][:99, :2], arguments[1][:99], *arguments[2:])  # compiles it
        return name, best_of(lambda: getattr(compiled, function)(*arguments))[0]

    return race


def fastest(*peers):
    return lambda: min((peer() for peer in peers), key=lambda found: found[1])


def in_r(package, job, X, y, count=1, part=1, name=None):
    """R's time for `count` searches of data sets like this one, from `part` of them."""

    def race():
        rows = (
            np.random.default_rng(0).integers(0, len(y), (part, len(y)))
            if count > 1
            else np.arange(len(y))[None].repeat(part, 0)
        )
        return name or package, r.run(job, X[rows], y[rows])[0] * count / part if r.has(package) else None

    return race


def statsmodels(X, y, **options):
    import statsmodels.api as sm

    found = sm.WLS(y, sm.add_constant(X), **options).fit()
    return found.params, found.bse, found.aic


def statsmodels_logit(X, y):
    import statsmodels.api as sm

    found = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    return found.params, found.bse, found.aic


def weighted_ridge(X, y, w):
    import jax.numpy as jnp

    return jnp.linalg.solve(X.T * w @ X + jnp.eye(X.shape[1]), X.T * w @ y)


def normal_rows(key, n, p):
    import jax

    return jax.random.normal(key, (n, p))


def row_sums(X):
    return X.sum(1)


def by_shape(shape, seed, wanted=""):
    """{name: (our call, peer)}."""
    (n, p), B, part = data.shapes(seed)[shape], DRAWS[shape], PART[shape]
    X, y = data.one(n, p)
    loop = partial(python, "NumPy loop", scale=B / part)
    oob = partial(mca.oob, X, y, n_resamples=B, seed=0)
    gaussian, fixed, few = mca.Truth.gaussian(n, np.ones(p)), mca.Truth(X, y), 3 if shape == "wide" else None
    own = mca.Truth.random(n, partial(normal_rows, p=p), row_sums) if "own" in wanted else None
    custom = mca.Custom(weighted_ridge, lambda b, X: X @ b)
    searches = partial(in_r, X=X, y=y, count=B, part=part)
    cases = {
        "fit": (lambda: mca.fit(X, y).to_frame(), python("statsmodels", lambda: statsmodels(X, y))),
        "f_test": (
            lambda: mca.f_test(mca.fit(X[:, :3], y), mca.fit(X, y)),
            python("statsmodels", lambda: (statsmodels(X[:, :3], y), statsmodels(X, y))),
        ),
        "cp, gcv, loocv": (
            lambda: mca.assess(X, y, methods=["cp", "gcv", "loocv"]),
            python("statsmodels fit", lambda: statsmodels(X, y)),
        ),
        "kfold, 5 repeats": (
            lambda: mca.assess(X, y, methods="kfold", repeats=5),
            python("NumPy loop", lambda: loops.resamples(X, y, 5, share=0.1), 10),
        ),
        "nested_cv, 2 rounds of 5": (
            lambda: mca.assess(X, y, methods="nested_cv", folds=5, repeats=2),
            python("NumPy loop", lambda: loops.resamples(X, y, 3, share=0.4), 10),
        ),
        f"all five bootstrap methods, {B}": (
            lambda: mca.assess(
                X, y, methods=["oob", "loo_boot", "boot_optimism", "boot632", "boot632plus"], n_resamples=B
            ),
            fastest(
                python("NumPy, oob alone", lambda: vectorised.oob(X, y, B))
                if shape == "small"
                else loop(lambda: loops.resamples(X, y, part)),
                numba("oob", X, y, B, name="Numba, oob alone"),
            ),
        ),
        f"optimism on {B} new responses": (
            lambda: mca.optimism(X, y, truth=fixed, n_resamples=B),
            python("NumPy loop", lambda: loops.new_responses(X, y, B)),
        ),
        f"simulate, fixed X, {10 * B}": (
            lambda: mca.simulate(fixed, n_replicates=10 * B),
            fastest(
                python("NumPy", lambda: vectorised.simulate(X, y, 1.0, 10 * B)),
                numba("simulate", X, y, 1.0, 10 * B),
            ),
        ),
        f"simulate, Gaussian X, {B}": (
            lambda: mca.simulate(gaussian, n_replicates=B),
            loop(lambda: list(loops.replicates(n, p, part))),
        ),
        f"simulate, own X, {B}": (
            lambda: mca.simulate(own, n_replicates=B),
            loop(lambda: list(loops.replicates(n, p, part))),
        ),
        f"study, 2 cells of {B}": (
            lambda: mca.study(partial(mca.Truth.gaussian, n, np.ones(p)), {"sigma": [1, 2]}, n_replicates=B),
            loop(lambda: list(loops.replicates(n, p, 2 * part))),
        ),
        "best_subsets": (
            lambda: mca.best_subsets(X, y, max_size=few),
            in_r("leaps", "three", X, y) if few else in_r("lmSubsets", "lmSubsets", X, y, part=-(-part // 2)),
        ),
        "all_subsets": (
            lambda: mca.all_subsets(X, y, max_size=few),
            in_r(
                "leaps",
                "three" if few else "leaps",
                X,
                y,
                part=1 if few else -(-part // 2),
                name="leaps, best only",
            ),
        ),
        'fit Lasso("cv")': (lambda: mca.fit(X, y, mca.Lasso()), in_r("glmnet", "cv_glmnet", X, y)),
        f"oob Forward, {B}": (lambda: oob(mca.Forward()), searches("leaps", "forward")),
        f"stability Backward, {B}": (
            lambda: mca.stability(X, y, n_resamples=B),
            searches("leaps", "backward"),
        ),
        f"oob Nested, {B}": (
            lambda: oob(mca.Nested()),
            loop(lambda: loops.resamples(X, y, part, loops.nested)),
        ),
        f"oob Ridge, {B}": (
            lambda: oob(mca.Ridge(1.0)),
            loop(lambda: loops.resamples(X, y, part, loops.ridge)),
        ),
        f"oob Lasso, {B}": (lambda: oob(mca.Lasso(0.05)), searches("glmnet", "one_lasso")),
        f"oob Custom, {B}": (lambda: oob(custom), loop(lambda: loops.resamples(X, y, part, loops.ridge))),
    }
    if not few:
        cases[f"covariance BestSubset, {B}"] = (
            lambda: mca.optimism(X, y, mca.BestSubset(), n_resamples=B),
            searches("lmSubsets", "lmSelect", name="lmSelect"),
        )
    return cases


def of_models(shape, seed, wanted=""):
    """The same for validating, comparing, averaging and simulating models, linear and logistic."""
    (n, p), B, part = data.shapes(seed)[shape], DRAWS[shape], PART[shape]
    X, y = (data.events if "logistic" in wanted else data.one)(n, p)
    loop = partial(python, "NumPy loop", scale=B / part)
    few, coef = 2 if shape == "wide" else None, np.full(p, p**-0.5)
    validate = partial(mca.validate, X, y, method="boot_optimism", n_resamples=B, seed=0)
    binomial = partial(mca.Truth.gaussian, coef=coef, family="binomial")
    cases = {
        f"validate, {B}": (validate, loop(lambda: model_loops.optimism(X, y, part))),
        "compare OLS and Ridge, 50 splits": (
            lambda: mca.compare(X, y, [mca.OLS(), mca.Ridge(1.0)], repeats=5, seed=0),
            python("NumPy loop", lambda: model_loops.comparison(X, y, 5), 10),
        ),
        "average": (
            lambda: mca.average(X, y, max_size=few),
            python("NumPy loop", lambda: model_loops.average(X, y, few)),
        ),
        "importance": (
            lambda: mca.importance(X, y, max_size=few),
            python("NumPy loop", lambda: model_loops.shares(X, y, few)),
        ),
        f"simulate, plasmode, {B}": (
            lambda: mca.simulate(mca.Truth.plasmode(X, coef), n_replicates=B, seed=0),
            loop(lambda: list(model_loops.plasmode(X, coef, part))),
        ),
        "fit logistic": (
            lambda: mca.fit(X, y, family="binomial").to_frame(),
            python("statsmodels", lambda: statsmodels_logit(X, y)),
        ),
        f"validate logistic, {B}": (
            partial(validate, family="binomial"),
            loop(lambda: model_loops.optimism(X, y, part, model_loops.logistic, model_loops.logistic_scores)),
        ),
        f"simulate logistic, {B}": (
            lambda: mca.simulate(binomial(n), n_replicates=B, n_population=10_000, seed=0),
            loop(lambda: list(model_loops.logistic_replicates(n, coef, part))),
        ),
    }
    if not few:
        cases[f"oob Average, {B}"] = (
            lambda: mca.oob(X, y, mca.Average(), n_resamples=B, seed=0),
            python("NumPy loop", lambda: model_loops.average(X, y), B),
        )
    if shape == "small":
        cases["sample_size, logistic"] = lambda: mca.sample_size(binomial, seed=0), lambda: ("none", None)
    return cases


def awkward(*_):
    import statsmodels.formula.api as smf

    rng, (X, y), (W, z) = np.random.default_rng(0), data.one(311, 9), data.one(311, 23)
    frame = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(g=rng.choice(list("abcd"), 311), h=rng.choice(list("uvw"), 311), y=y)
    )
    dummies, w = (
        pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float),
        rng.uniform(1, 3, 311),
    )
    rare, powers = np.column_stack([X, np.arange(311) < 2]), rng.uniform(1, 2, (311, 1)) ** np.arange(1, 10)
    twice, text = np.column_stack([W, W[:, 3]]), "y ~ x0 + x1 + x2 + g + h"
    stably = partial(loops.resamples, y=y, count=200, fit=loops.refit_stably)
    oob = partial(mca.oob, n_resamples=5000, seed=0)

    def plain_oob(X, note=""):
        vectors = python(f"NumPy{note}", lambda: vectorised.oob(X, y, 5000))
        return fastest(vectors, numba("oob", X, y, 5000, name=f"Numba{note}"))

    return {
        "fit, formula with factors": (
            lambda: mca.fit(text, frame).to_frame(),
            python("statsmodels", lambda: smf.ols(text, frame).fit().bse),
        ),
        "oob, weights, 5000": (
            lambda: oob(X, y, weights=w),
            plain_oob(X, ", unweighted"),
        ),
        "oob, groups, 5000": (
            lambda: oob(X, y, groups=np.arange(311) // 4),
            plain_oob(X, ", no groups"),
        ),
        "oob, 13% lose rank, 5000": (lambda: oob(rare, y), python("lstsq loop", lambda: stably(rare), 25)),
        "oob, degree 9, 5000": (
            lambda: oob(powers, y),
            plain_oob(powers),
        ),
        "oob Nested, degree 9, 5000": (
            lambda: oob(powers, y, mca.Nested()),
            python("lstsq loop, one fit each", lambda: stably(powers), 25),
        ),
        "oob BestSubset, factors, 5000": (
            lambda: oob(frame, "y", mca.BestSubset()),
            in_r("lmSubsets", "lmSelect", dummies, y, 5000, 200, "lmSelect, on dummies"),
        ),
        "oob Backward, 13% lose rank, 5000": (
            lambda: oob(rare, y, mca.Backward()),
            in_r("leaps", "backward", X, y, 5000, 200, "leaps, full rank"),
        ),
        "best_subsets, degree 9": (
            lambda: mca.best_subsets(powers, y),
            in_r("lmSubsets", "lmSubsets", powers, y, part=50),
        ),
        "best_subsets, p = 24, a column twice": (
            lambda: mca.best_subsets(twice, z),
            in_r("leaps", "leaps", W, z, name="leaps, without it"),
        ),
        "all_subsets with loocv, p = 14": (
            lambda: mca.all_subsets(W[:, :14], z, scores="loocv"),
            python("QR loop", lambda: [np.linalg.qr(W[:, :8]) for _ in range(256)], 64),
        ),
    }


def cases(shape, seed, wanted=""):
    if shape == "awkward":
        return awkward()
    found = by_shape(shape, seed, wanted)
    if wanted in found:
        return found
    if wanted:
        found.clear()  # lest its inputs count in the peak memory
    return found | of_models(shape, seed, wanted)


def our_times(shape, name, seed):
    """The first call, with default options; then warm, compiled as for a loop; and the peak memory."""
    warnings.simplefilter("ignore")
    ours, _ = cases(shape, seed, name)[name]
    first = timed(ours)[0]
    peak = peak_megabytes()
    with mca.options(compile_above=IN_A_LOOP):
        return first, first if first > 10 else best_of(ours)[0], peak


def first_call(shape, name, seed, compile_above):
    warnings.simplefilter("ignore")
    ours, _ = cases(shape, seed, name)[name]
    with mca.options(compile_above=compile_above):
        return timed(ours)[0]


def peers_time(shape, name, seed):
    warnings.simplefilter("ignore")
    return cases(shape, seed, name)[name][1]()


def measure(*case):
    first, warm, peak = in_new_process(our_times, *case)
    better = min(in_new_process(first_call, *case, compile_above) for compile_above in (np.inf, 0))
    peer, theirs = in_new_process(peers_time, *case)
    figures = show(first), choice(first, better), show(warm), f"{peak:.0f}"
    return [*case[:2], *figures, peer, show(theirs), ratio(theirs, warm) if peer != "none" else ""]


def names(seed):
    return [(shape, name) for shape in (*DRAWS, "awkward") for name in cases(shape, seed)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=data.SEED)
    parser.add_argument("texts", nargs="*", default=[""])
    given = parser.parse_args()
    print(in_new_process(machine), data.shapes(given.seed))
    chosen = [
        case
        for case in in_new_process(names, given.seed)
        if any(text in " ".join(case) for text in given.texts)
    ]
    header = ["input", "job", "first call", "of the better", "warm", "peak MB", "peer", "its time", "ratio"]
    print_table(header, (measure(*case, given.seed) for case in chosen))
