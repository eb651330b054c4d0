"""Whole refits as one kernel, the search that they use, and the choice of whether to compile."""

import functools
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mcassess as mca
from mcassess._engine import executables, fusion, random, skeleton, target
from mcassess._engine.batches import Pace
from mcassess._engine.control_flow import ranks_of
from mcassess._engine.target import RunsOn, job

from . import on_device, plain, routes

X, Y = plain.data(60, 7)
RARE = np.column_stack([X[:, :4], np.arange(60) < 2])  # which 13% of resamples lose
TRUTH = mca.Truth.gaussian(30, [1, 0, 1], rho=0.3)


def figures(result):
    return result.to_frame()[["estimate", "mcse"]]


def assess(procedure, methods="oob", X=X, y=Y, **options):
    options = {"n_resamples": 90, "seed": 0} | options
    return lambda: figures(mca.assess(X, y, procedure, methods=methods, **options))


def simulate(truth, procedure, **options):
    return lambda: figures(mca.simulate(truth, procedure, n_replicates=50, seed=0, **options))


@pytest.fixture
def passes_alone(monkeypatch):
    """Every pass of draws is compiled, and the fit to the data themselves is not."""
    monkeypatch.setattr(
        target.Workload, "repays_compiling", property(lambda work: work.threaded and work.seconds > 0)
    )


ONE_KERNEL = {
    "least squares by row": assess(mca.OLS(), "boot632plus", weights=np.linspace(1, 3, 60)),
    "best subset": assess(mca.BestSubset("cp"), "boot_optimism"),
    "best subset of each size": assess(mca.BestSubset(None), "loocv"),
    "backward by F-tests": assess(mca.Backward("f"), "covariance"),
    "forward tuned by folds": assess(mca.Forward("cv1se", folds=3), groups=np.arange(60) // 2),
    "lasso on a stretched grid": assess(mca.Lasso(select=None, n_alphas=8), y=Y + 1000 * X[:, 0]),
    "ridge in repeated folds": assess(mca.Ridge(select="gcv", n_alphas=6), "kfold", repeats=9),
    "nested folds": assess(mca.Nested(), "nested_cv", folds=3),
    "subsamples": lambda: mca.stability(X, Y, n_resamples=50, fraction=0.8, seed=0).coefs,
    "folds in replicates": simulate(TRUTH, [mca.OLS(), mca.BestSubset()], methods=["cp", "kfold"]),
    "resamples in replicates": simulate(TRUTH, mca.OLS(), methods="boot632", n_resamples=700),
    "a fixed X": simulate(mca.Truth(X, Y), mca.Lasso(0.1)),
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_a_pass_is_one_kernel_that_leaves_nothing_to_the_host(name, passes_alone, monkeypatch):
    with mca.options(compile_above=np.inf):
        expected = ONE_KERNEL[name]()
    monkeypatch.delattr(fusion, "_patched")
    with routes.compiled_kernels() as calls:
        assert_allclose(ONE_KERNEL[name](), expected, rtol=1e-9, atol=1e-12)
    assert set(calls) == {"whole_batch"}


@pytest.mark.parametrize(
    "call",
    [
        lambda: mca.assess(RARE, Y, mca.BestSubset(), methods="boot632", n_resamples=300, seed=0),
        lambda: mca.assess(np.column_stack([X, np.arange(60) == 5]), Y, mca.Backward(), methods="loocv"),
        lambda: mca.simulate(
            mca.Truth.gaussian(8, [1, 1]),
            methods="loo_boot",
            n_resamples=30,
            n_replicates=99,
            keep=True,
            seed=0,
        ),
    ],
    ids=["resamples", "left-out rows", "replicates"],
)
def test_draws_that_lose_rank_are_done_again_and_counted_once(call, passes_alone):
    def lost_rank(result):
        return [getattr(result, name, 0) for name in ("n_rank_deficient", "n_rank_deficient_folds")]

    with mca.options(compile_above=np.inf):
        expected = call()
    with routes.taking("draws done again"):
        found = call()
    assert_allclose(figures(found), figures(expected), rtol=1e-9)
    assert lost_rank(found) == lost_rank(expected) != [0, 0]


def test_other_data_penalties_and_counts_reuse_the_kernel(passes_alone):
    def call(seed):
        X, y = plain.data(40, 4, seed)
        procedure = mca.Lasso([0.1 + seed, 0.02], folds=3)
        mca.assess(X, y, procedure, methods=["oob", "kfold"], n_resamples=50 + 700 * seed, seed=seed)

    executables.EXECUTABLES.clear()
    with routes.compilations() as seen:
        call(0)
        assert len(seen) == 2
        call(1)
        assert len(seen) == 2


def test_other_terms_do_not_reuse_it(passes_alone):
    for terms in ([0, 1], [0, 2]):
        found = mca.oob(X, Y, mca.BestSubset(include=terms), n_resamples=40, seed=0)
        with mca.options(compile_above=np.inf):
            assert_allclose(
                found.draws, mca.oob(X, Y, mca.BestSubset(include=terms), n_resamples=40, seed=0).draws
            )


def test_a_skeleton_keeps_structure_and_sharing_but_no_numbers():
    @dataclass(eq=False)
    class Part:
        values: np.ndarray
        flags: np.ndarray
        scale: float

    def work(scale, flag):
        part = Part(np.full(2, scale), np.array([flag]), scale)
        return functools.partial(print, [part, {"again": part}], 3)

    first, numbers = skeleton.taken_apart(work(1.0, True))
    assert first == skeleton.taken_apart(work(2.0, True))[0] != skeleton.taken_apart(work(1.0, False))[0]
    (part, rest), count = first.filled([2 * number for number in numbers]).args
    assert part is rest["again"]
    assert (part.values.tolist(), part.flags.tolist(), part.scale, count) == ([2, 2], [True], 2, 3)


@pytest.mark.parametrize("n", [5, 37, 1600])
def test_compiled_ranks_are_numpys(n):
    import jax

    words = random.fold(np.arange(3, dtype=np.uint64)[:, None], np.arange(n, dtype=np.uint64))
    with jax.enable_x64():
        assert_array_equal(ranks_of(jax.numpy, jax.numpy.asarray(words)), words.argsort(1).argsort(1))


# --- Few terms ---


def test_few_terms_choose_as_branch_and_bound_does():
    @settings(max_examples=40)
    @given(
        st.integers(0, 999),
        st.sampled_from(["y ~ .", "y ~ a*g + b + c + d + e + f + i", "y ~ a + b", "y ~ 0 + g + h + a"]),
        st.sampled_from(["aic", "bic", "aicc", "gcv", "adj_r2", "cp", 2]),
        st.sampled_from([(), "a"]),
        st.sampled_from([None, 2, 4]),
    )
    def check(seed, formula, select, include, max_size):
        extra = np.random.default_rng(seed).normal(size=(70, 5))
        frame = plain.with_factors(70, seed).join(pd.DataFrame(extra, columns=list("efijk")))
        max_size = 2 if max_size and "a + b" in formula else max_size
        procedure = mca.BestSubset(select, include=include, max_size=max_size)
        with routes.taking("few terms"):
            found = mca.oob(formula, frame, procedure, n_resamples=6, seed=seed)
        with routes.taking("pruning"):
            expected = mca.oob(formula, frame, procedure, n_resamples=6, seed=seed)
        assert_allclose(found.draws, expected.draws, rtol=1e-9)

    check()


@pytest.mark.parametrize("p", [3, 8, 11])
def test_few_terms_give_each_sizes_best_of_all_subsets(backend, p):
    sets = [plain.data(40, p, seed, signals=seed) for seed in range(3)]
    found = mca.best_subsets(*map(np.stack, zip(*sets, strict=True))).to_frame()
    for (_, winners), (X, y) in zip(found.groupby("dataset"), sets, strict=True):
        rss = {columns: plain.subset_fit(X, y, list(columns))[1] for columns in map(tuple, plain.subsets(p))}
        best = [min((one for one in rss if len(one) == size), key=rss.get) for size in range(p + 1)]
        assert list(winners.terms) == [tuple(f"x{j + 1}" for j in one) for one in best]
        assert_allclose(winners.rss, [rss[one] for one in best], rtol=1e-11)


def test_a_tie_among_few_terms_goes_to_the_earliest(backend):
    """In a factorial design with equal effects, all subsets of one size tie."""
    design = 2.0 * (np.arange(256)[:, None] >> np.arange(8) & 1) - 1
    noise = design.prod(1)
    responses = [design.sum(1) + noise, design[:, 6:].sum(1) + design[:, :6] @ np.arange(2, 8) + noise]
    found = mca.best_subsets(np.stack([design] * 2), np.stack(responses)).to_frame()
    assert list(found.terms[:9]) == [tuple(f"x{j + 1}" for j in range(size)) for size in range(9)]
    assert found.terms.iloc[-2] == tuple(f"x{j}" for j in range(1, 8))


# --- Inner folds ---


@pytest.mark.parametrize("route", ["inner folds from moments", "inner folds from predictions"])
def test_inner_folds_choose_as_a_plain_loop_does(route, uncompiled):
    folds = np.arange(60) % 4
    errors = np.empty((8, 60))
    for size, fold in np.ndindex(8, 4):
        coef = plain.subset_fit(X[folds != fold], Y[folds != fold], range(size))[0]
        errors[size, folds == fold] = (Y - plain.predict(coef, X))[folds == fold] ** 2
    best = errors.mean(1).argmin()
    margin = errors[best].reshape(-1, 4).mean(0).std(ddof=1) / 2
    with routes.taking(route):
        found = [len(mca.fit(X, Y, mca.Nested(select, folds=folds)).selected) for select in ("cv", "cv1se")]
    assert found == [best, (errors.mean(1) <= errors[best].mean() + margin).argmax()]


def test_inner_folds_use_the_rows_where_moments_would_cancel(uncompiled):
    exact = X[:, :3].sum(1) + 1e-9 * plain.data(60, 7, seed=5, signals=0)[1]
    procedure = mca.Nested("cv", folds=np.arange(60) % 4)
    with routes.taking("inner folds from predictions"):
        expected = mca.fit(X, exact, procedure).selected
    with routes.taking("inner folds done again"):
        assert mca.fit(X, exact, procedure).selected == expected


# --- Whether to compile ---


def test_everyday_calls_do_not_start_jax():
    script = """
import sys, numpy as np, mcassess as mca
rng = np.random.default_rng(0)
X, y = rng.normal(size=(442, 10)), rng.normal(size=442)
mca.assess(X, y, mca.BestSubset("bic"))
mca.assess(X, y, mca.Lasso(), n_resamples=500)
mca.oob(X, y, n_resamples=10_000)
mca.stability(X, y, n_resamples=5000)
mca.simulate(mca.Truth.gaussian(50, np.ones(6)), mca.Forward("aic"), methods="kfold", n_replicates=2000)
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_long_pass_is_compiled_and_a_short_one_beside_it_is_not():
    with mca.options(threads=1), routes.compilations() as seen, routes.compiled_kernels() as calls:
        executables.EXECUTABLES.clear()
        mca.assess(X[:, :5], Y, mca.BestSubset(), methods=["oob", "kfold", "loocv"], n_resamples=900_000)
    assert set(calls) == {"whole_batch"} and len(seen) == 1


def test_what_was_compiled_before_changes_no_digit():
    first = mca.oob(X, Y, n_resamples=5000, seed=0)
    with mca.options(compile_above=0):
        mca.oob(X, Y, n_resamples=5000, seed=0)
    assert_array_equal(mca.oob(X, Y, n_resamples=5000, seed=0).draws, first.draws)


# --- On an accelerator ---


@given(st.integers(1, 10**6), st.integers(1, 10**5), st.booleans())
def test_an_accelerator_pads_at_most_fourfold(count, values, traceable):
    with on_device.on_device(), job():
        batches = Pace(values, 1e-6, traceable=traceable).batches(count)
        assert count <= len(batches) * batches.padded <= 4 * count


def test_host_bound_work_stays_on_the_cpu_with_all_its_cores(monkeypatch):
    targets = set()
    bind = mca.BestSubset.bind

    def spying(*arguments):
        fitter = bind(*arguments)
        own = fitter.solve
        fitter.solve = lambda block: targets.add(target.present_target().accelerator) or own(block)
        return fitter

    monkeypatch.setattr(mca.BestSubset, "bind", spying)
    monkeypatch.setattr(target, "cores", lambda: 12)
    with on_device.on_device():
        mca.oob(X, Y, mca.BestSubset(), resamples=np.tile(np.arange(60) // 2, (3, 1)))
        with job(runs_on=RunsOn.CPU):
            assert target.n_threads() == 12
    assert targets == {False}
