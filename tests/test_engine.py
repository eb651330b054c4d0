import signal
import subprocess
import sys
import threading
import time

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mcassess as mca
from mcassess._engine import executables, progress, random
from mcassess._engine.constant import Constant
from mcassess._families.base import draw_responses
from mcassess._families.gaussian import GAUSSIAN
from mcassess._schemes.bootstrap import bootstrap_counts

from . import plain, routes

X, Y = plain.data(30, 6, rho=0.99)
TRUTH = mca.Truth.gaussian(25, [1, 0, 1], rho=0.3)
JOBS = {
    "assess": lambda: mca.assess(X, Y, n_resamples=333, repeats=7, seed=1),
    "tuned": lambda: mca.assess(
        X,
        Y,
        mca.Forward("cv", folds=3),
        methods=["oob", "covariance", "nested_cv"],
        folds=3,
        n_resamples=45,
        seed=1,
    ),
    "simulate": lambda: mca.simulate(
        TRUTH, methods=["kfold", "boot632"], n_resamples=9, n_replicates=47, seed=1
    ),
}


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize(
    "options",
    [
        {"block_size": 7, "threads": 1},
        {"block_size": 50, "threads": 3},
        {"compile_above": 0},
        {"device": "cpu", "block_size": 20},
    ],
)
def test_options_never_change_a_result(name, options):
    with mca.options(compile_above=np.inf):
        expected = JOBS[name]().to_frame()[["estimate", "mcse"]]
        with mca.options(**options):
            assert_allclose(JOBS[name]().to_frame()[["estimate", "mcse"]], expected, rtol=1e-9)


def test_a_draw_depends_on_nothing_else_that_is_asked_for():
    few, many = mca.oob(X, Y, n_resamples=10, seed=5), mca.assess(X, Y, n_resamples=700, seed=5)
    assert_allclose(few.draws, many["oob"].draws[:10], rtol=1e-12)
    alone = mca.simulate(TRUTH, methods="kfold", n_replicates=5, keep=True, seed=2).replicates
    others = {"tuned": mca.Ridge(select="validation"), "OLS": mca.OLS()}
    among = mca.simulate(
        TRUTH, others, methods=["gcv", "kfold"], n_replicates=90, keep=True, seed=2
    ).replicates
    assert_allclose(alone.kfold, among[among.procedure == "OLS"].kfold[:5], rtol=1e-12)


def test_many_draws_of_a_narrow_problem_equal_numpys():
    results = []
    for threshold in (0, np.inf):
        with mca.options(compile_above=threshold):
            results.append(mca.oob(X[:20, :2], Y[:20], n_resamples=60_000, seed=0).draws)
    assert_allclose(*results, rtol=1e-8)


def test_the_generator_is_splitmix64():
    words = random.fold(np.array([1234567], np.uint64), np.arange(3, dtype=np.uint64))
    assert words.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_the_draws_of_sibling_keys_and_purposes_are_uncorrelated():
    root = random.root_key(0)
    siblings = np.hstack([random.for_draws(root, purpose, np.arange(100)) for purpose in ("rows", "noise")])
    correlations = np.corrcoef(random.normal(np, siblings, 5000)[0].T)[np.triu_indices(200, 1)]
    assert stats.kstest(correlations * 5000**0.5, "norm").pvalue > 0.001


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_normal_draws_in_pieces_are_the_same(shape, monkeypatch):
    keys = np.arange(np.prod(shape), dtype=np.uint64).reshape(shape)
    whole = random.normal(np, keys, 101)
    monkeypatch.setattr(random, "_PIECE", 7)
    assert (random.normal(np, keys, 101) == whole).all()


@pytest.mark.parametrize("n", [7, 100, 70_000])
def test_resamples_are_uniform(n):
    counts = bootstrap_counts(
        random.fold(np.ones((1, 1), np.uint64), np.arange(10**6 // n, dtype=np.uint64)), None, n_units=n
    )[0]
    assert (counts.sum(0) == n).all()
    assert 0.001 < stats.chisquare(counts.sum(1)).pvalue < 0.999
    assert (counts == 0).mean() == pytest.approx((1 - 1 / n) ** n, abs=0.002)


@pytest.fixture
def traces():
    executables.EXECUTABLES.clear()
    with mca.options(compile_above=0, device=jax.devices()[0]), routes.compilations() as seen:
        yield seen


def stack(count, n):
    return map(np.stack, zip(*(plain.data(n, 12, seed, signals=0) for seed in range(count)), strict=True))


@pytest.mark.parametrize(
    "call",
    [
        lambda i: mca.assess(*plain.data(30, 3, i), n_resamples=100 + 9000 * i, seed=i),
        lambda i: mca.oob(*plain.data(30, 6, i), mca.Backward(), n_resamples=100 + 900 * i, seed=i),
        lambda i: mca.simulate(
            mca.Truth.gaussian(20, [1, i], 0.1 * i, snr=1 + i),
            mca.Lasso(0.1 + i),
            n_replicates=50 + 3000 * i,
            seed=i,
        ),
        lambda i: mca.best_subsets(*stack(60 + 70 * i, 30 + 9 * i)),
    ],
)
def test_other_values_seeds_and_counts_compile_nothing(call, traces):
    call(0)
    first = len(traces)
    call(1)
    assert len(traces) == first > 0


def test_every_device_is_used(monkeypatch):
    used, place = set(), Constant.on
    monkeypatch.setattr(Constant, "on", lambda self, device: used.add(device) or place(self, device))
    with jax.default_device(None), mca.options(compile_above=0, block_size=20):
        mca.oob(X, Y, n_resamples=2000)
    assert used == set(jax.local_devices())


def test_jax_settings_are_left_alone():
    before = dict(jax.config.values)
    with mca.options(compile_above=0):
        assert isinstance(mca.oob(X, Y).draws, np.ndarray)
    assert dict(jax.config.values) == before
    assert jax.numpy.ones(1).dtype == np.float32


def test_small_jobs_do_not_import_jax():
    script = "import sys, mcassess as m; m.assess([1, 2, 3, 5], [1, 3, 2, 4]); print(*sorted(sys.modules))"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"jax", "matplotlib", "formulaic", "distributed", "sklearn"}.isdisjoint(modules)


@pytest.mark.parametrize("wanted", [None, True])
def test_progress_is_silent_when_piped(wanted, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with mca.options(progress=wanted, block_size=20):
        mca.oob(X, Y)
    captured = capsys.readouterr()
    assert not captured.out and ("left" in captured.err) == bool(wanted)


@pytest.mark.parametrize(
    "call",
    [
        lambda: mca.simulate(TRUTH, n_replicates=10**9),
        lambda: mca.all_subsets(*plain.data(99, 38), n_best=1),
        lambda: mca.best_subsets(*plain.data(99, 64, signals=0)),
    ],
)
def test_an_interrupt_stops_the_work(call):
    threading.Timer(1.5, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call()
    for _ in range(300):
        if not (
            running := [thread for thread in threading.enumerate() if thread.name.startswith("mcassess")]
        ):
            break
        time.sleep(0.1)
    assert not running


def test_the_shapes_in_kernels_annotations_are_checked():
    with pytest.raises(TypeError, match="does not fit"):
        draw_responses(np.ones((1, 1), np.uint64), np.ones((1, 3)), 1.0, family=GAUSSIAN)
