"""Users' JAX functions: their variables, leaks, and noise."""

import functools
import pickle
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._engine import workarounds
from mcassess._user_code import retracing

from . import plain, routes

X, Y = plain.data(40, 3)
FOLDS = np.arange(40) % 4
PENALTY = 1.0


def ridge(X, y, w, penalty):
    return jnp.linalg.solve(X.T * w @ X + penalty * jnp.eye(X.shape[1]), X.T * w @ y)


def linear(coef, X):
    return X @ coef


def kfold(procedure, **options):
    return mca.assess(X, Y, procedure, methods="kfold", folds=FOLDS, intercept=False, **options)[
        "kfold"
    ].value


def expected_at(penalty):
    with mca.options(compile_above=np.inf):
        return kfold(mca.Ridge(penalty, standardize=False))


@jax.jit
def _jitted_helper(X, y, w):
    return ridge(X, y, w, PENALTY)


@pytest.mark.parametrize("kind", ["global", "closure", "dictionary", "array", "callback"])
def test_a_fit_reads_the_present_value_of_its_variables(kind, monkeypatch):
    settings = {}
    table = np.zeros(3000)

    def on_host(X, y, w):
        return np.linalg.solve(X.T * w @ X + penalty * np.eye(3), X.T * w @ y)

    result = jax.ShapeDtypeStruct((3,), np.float64)
    fit = {
        "global": lambda X, y, w: _jitted_helper(X, y, w),
        "closure": lambda X, y, w: ridge(X, y, w, penalty),
        "dictionary": lambda X, y, w: ridge(X, y, w, settings["penalty"]),
        "array": lambda X, y, w: ridge(X, y, w, jnp.asarray(table).max()),
        "callback": lambda *data: jax.pure_callback(
            lambda *bits: on_host(*(np.asarray(b).view(float)[..., 0] for b in bits))[:, None].view(
                np.uint32
            ),
            jax.ShapeDtypeStruct((*result.shape, 2), np.uint32),
            *(jax.lax.bitcast_convert_type(array, np.uint32) for array in data),
            vmap_method="sequential",
        ),
    }[kind]
    predict = linear if kind != "callback" else lambda bits, X: X @ jax.lax.bitcast_convert_type(bits, float)
    procedure = mca.Custom(fit, predict)
    for penalty in (0.5, 50.0):
        monkeypatch.setitem(globals(), "PENALTY", penalty)
        settings["penalty"] = table[1500] = penalty
        assert kfold(procedure) == pytest.approx(expected_at(penalty), rel=1e-9)


def _objective(coef, X, y, w):
    return w @ (y - X @ coef) ** 2 + PENALTY * coef @ coef


def one_newton_step(gradient):
    def fit(X, y, w):
        start = jnp.zeros(3)
        return -jnp.linalg.solve(jax.jacfwd(gradient)(start, X, y, w), gradient(start, X, y, w))

    return fit


class Model:
    def plain(self, X, y, w):
        return self.jitted(X, y, w)

    @functools.partial(jax.jit, static_argnums=0)
    def jitted(self, X, y, w):
        return ridge(X, y, w, PENALTY)


HELPERS = types.ModuleType("helpers")
HELPERS.fit = _jitted_helper
TRACED_BEFORE = {
    "jit of grad": one_newton_step(jax.jit(jax.grad(_objective))),
    "grad of jit": one_newton_step(jax.grad(jax.jit(_objective))),
    "checkpoint": jax.checkpoint(lambda X, y, w: ridge(X, y, w, PENALTY)),
    "method": Model().plain,
    "jitted method": Model().jitted,
    "partial": functools.partial(lambda helper, X, y, w: helper(X, y, w), _jitted_helper),
    "other module": lambda X, y, w: HELPERS.fit(X, y, w),
    "default argument": lambda X, y, w, helpers=(_jitted_helper,): helpers[0](X, y, w),
}


@pytest.mark.parametrize("kind", TRACED_BEFORE)
def test_a_helper_that_jax_has_traced_before_reads_the_present_value(kind, monkeypatch):
    procedure = mca.Custom(TRACED_BEFORE[kind], linear)
    for penalty in (0.5, 50.0):
        monkeypatch.setitem(globals(), "PENALTY", penalty)
        expected = X @ np.linalg.solve(X.T @ X + penalty * np.eye(3), X.T @ Y)
        assert_allclose(mca.fit(X, Y, procedure).predict(X), expected)


def test_a_key_that_a_function_reads_is_one_of_its_variables():
    procedure = mca.Custom(lambda X, y, w: jax.random.normal(key, (3,), float), linear)
    for seed in (0, 1):
        key = jax.random.key(seed)
        with jax.enable_x64():
            expected = np.asarray(jax.random.normal(key, (3,), float))
        assert_allclose(mca.fit(X, Y, procedure).predict(X), X @ expected)


def test_retracing_clears_what_it_leaves_in_jaxs_caches(monkeypatch):
    cleared = []
    monkeypatch.setattr(jax, "clear_caches", lambda: cleared.append(1))
    monkeypatch.setattr(workarounds, "_TRACES_BETWEEN_CLEARINGS", 3)
    for _ in range(6):
        with retracing.afresh():
            pass
    assert len(cleared) == 2


def test_a_fit_may_set_a_variable_for_its_predict():
    width = None

    def fit(X, y, w):
        nonlocal width
        width = X.shape[1]
        return w @ y / w.sum()

    fitted = mca.fit(X, Y, mca.Custom(fit, lambda mean, X: mean + X[:, width - 1]))
    assert_allclose(fitted.predict(X), Y.mean() + X[:, 2])


def test_a_loss_and_a_truth_read_the_present_value_too():
    def loss(y, prediction):
        return slope * (y - prediction) ** 2

    slope = 1.0
    truth = mca.Truth.random(
        20, lambda key, n: jax.random.normal(key, (n, 1)), lambda X: slope * X[:, 0], 1e-9
    )
    simulations = {}
    for slope in (2.0, 30.0):
        assert kfold(None, loss=loss) == pytest.approx(slope * expected_at(0))
        assert truth.null_error == pytest.approx(slope**2, rel=0.02)
        simulations[slope] = mca.simulate(truth, n_replicates=2, n_population=400, keep=True, seed=0)
    for value, simulation in simulations.items():
        rows, y = simulation.dataset(1)
        assert_allclose([simulation.coefs.x1[1], y[0] / rows[0, 0]], value, rtol=1e-6)


def test_a_fit_keeps_the_values_that_it_was_made_with():
    settings = {}
    shared = types.SimpleNamespace(shift=0.0)
    procedure = mca.Custom(
        lambda X, y, w: w @ y / w.sum(),
        lambda mean, X: mean + scale * settings["scale"] * X[:, 0] + shared.shift,
    )
    fits = {}
    for scale in (1.0, 2.0):
        settings["scale"] = scale
        fits[scale] = mca.fit(X, Y, procedure)
    assert_allclose(fits[1.0].predict(X[:5]), Y.mean() + X[:5, 0])
    assert_allclose(pickle.loads(pickle.dumps(fits[1.0])).predict(X[:5]), Y.mean() + X[:5, 0])
    shared.shift = 1.0
    with pytest.raises(ValueError, match="has changed since"):
        fits[1.0].predict(X[:6])


def test_the_same_computation_is_compiled_once():
    def procedure():
        return mca.Custom(lambda X, y, w: ridge(X, y, w, 0.5), lambda coef, X: X @ coef)

    kfold(procedure())
    with routes.compilations() as compiled:
        kfold(procedure())
    assert not compiled


def screening(score):
    """Fits a line to the column of greatest score(X, y, w)."""

    def fit(X, y, w):
        column = score(X, y, w).argmax()
        return column, w * X[:, column] @ y / (w @ X[:, column] ** 2)

    return mca.Custom(fit, lambda params, X: params[1] * X[:, params[0]])


@pytest.mark.parametrize("p", [2, 50])
def test_screening_on_all_the_rows_is_refused(p):
    by_correlation = screening(lambda X, y, w: abs(y @ X) / jnp.linalg.norm(X, axis=0))
    by_summary = [
        screening(lambda X, y, w, summary=summary: summary(X, axis=0))
        for summary in (jnp.var, jnp.ptp, jnp.max, jnp.median)
    ]
    honest = screening(lambda X, y, w: abs(w * y @ X) / jnp.sqrt(w @ X**2))
    for seed in range(25):
        data = plain.data(40, p, seed, signals=0)
        for leaky in (by_correlation, *by_summary):
            with pytest.raises(ValueError, match="leak"):
                mca.assess(data[0], data[1] - 1, leaky, methods="kfold")
    assert np.isfinite(mca.assess(*data, honest, methods="kfold")["kfold"].value)


def test_a_leak_that_the_check_misses_still_sees_no_held_out_response():
    """It peeks only when row 1 is left out, which the check never does."""
    peeking = mca.Custom(
        lambda X, y, w: jnp.where(w[1] == 0, y[1], 0), lambda value, X: value * (X[:, 0] == 1)
    )
    y = np.where(np.arange(40) == 1, 100.0, 0)
    assert mca.assess(np.arange(40), y, peeking, methods="loocv")["loocv"].value == pytest.approx(100**2 / 40)


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (lambda key, shape: GENERATOR.normal(size=shape), "NumPy's generator"),
        (lambda key, shape: jax.random.rademacher(key, shape) * GENERATOR.normal(size=shape), "NumPy's"),
        (lambda key, shape: np.random.default_rng(0).normal(size=shape), "same values for every key"),
        (lambda key, shape: 1.05 * jax.random.normal(key, shape), "variance 1.1"),
        (jax.random.exponential, "mean 1.00"),
        (jax.random.cauchy, "not 0 and 1"),
        (lambda key, shape: jax.random.normal(key), "that shape"),
    ],
)
def test_unsound_noise_is_refused(noise, message):
    with pytest.raises(ValueError, match=message):
        mca.Truth(X, 0.0, noise=noise)


@pytest.mark.parametrize(
    "noise",
    [
        lambda key, shape: (jnp.exp(jax.random.normal(key, shape)) - np.e**0.5) / (np.e**2 - np.e) ** 0.5,
        lambda key, shape: jax.random.normal(key) * jnp.ones(shape),
        lambda key, shape: jax.random.t(key, 2.2, shape) / 11**0.5,
    ],
    ids=["lognormal", "shared by the rows", "heavy tails"],
)
def test_standard_noise_is_accepted_however_skewed_or_correlated(noise):
    assert mca.Truth(X, 0.0, sigma=2, noise=noise).null_error == 4


@pytest.mark.parametrize(
    ("draw_x", "mean", "message"),
    [
        (lambda key, n: GENERATOR.normal(size=(n, 2)), lambda X: X[:, 0], "draw_x.*NumPy's generator"),
        (lambda key, n: np.random.default_rng(0).normal(size=(n, 2)), lambda X: X[:, 0], "same rows"),
        (
            lambda key, n: jax.random.normal(key, (n, 2)),
            lambda X: X @ GENERATOR.normal(size=2),
            "mean.*NumPy",
        ),
        (lambda key, n: jax.random.normal(key, (2, n)), lambda X: X[:, 0], r"must give \(20, p\)"),
        (lambda key, n: jax.random.normal(key, (n, 2)), lambda X: X, "but mean gives"),
    ],
)
def test_unsound_rows_are_refused(draw_x, mean, message):
    with pytest.raises(ValueError, match=message):
        mca.Truth.random(20, draw_x, mean)
