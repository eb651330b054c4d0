"""What is written on the public protocols works with the rest, and equals a plain loop."""

import contextlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import linear_model, metrics, model_selection

import mcassess as mca
from mcassess import extend
from mcassess._schemes.bootstrap import Bootstrap

from . import plain, routes, shapes
from .extensions import Average, AverageFitter, Averages, Binomial, MaximumLikelihood

pytestmark = pytest.mark.filterwarnings("ignore:One draw")

X, Y = plain.data(48, 3)
FOLDS = np.arange(48) % 4
WEIGHTS = np.linspace(0.5, 3, 48)


class MedianError(extend.Metric):
    """Works under NumPy alone."""

    name = "median"

    def score(self, xp, y, predicted, weights):
        errors, weights = np.broadcast_arrays(abs(y - predicted), weights)
        return np.quantile(errors, 0.5, -1, method="inverted_cdf", weights=weights)


@dataclass(frozen=True)
class Quartic(extend.RowLoss):
    name = "quartic"
    runs_on = extend.RunsOn.KERNELS

    def loss(self, xp, y, predicted):
        return (y - predicted) ** 4


PLAIN_METRICS = {
    "r2": lambda y, f, w: metrics.r2_score(y, f, sample_weight=w),
    "mse": lambda y, f, w: metrics.mean_squared_error(y, f, sample_weight=w),
    "rmse": lambda y, f, w: metrics.root_mean_squared_error(y, f, sample_weight=w),
    "mae": lambda y, f, w: metrics.mean_absolute_error(y, f, sample_weight=w),
    "quartic": lambda y, f, w: np.average((y - f) ** 4, weights=w),
    "median": lambda y, f, w: np.quantile(abs(y - f), 0.5, method="inverted_cdf", weights=w),
}
METRICS = ["r2", "mse", "rmse", "mae", Quartic(), MedianError()]


def by_loops(score, predict, y, w, resamples, folds):
    """`predict(rows)` fits those rows, and predicts all."""
    every = np.arange(len(y))
    apparent = score(y, predict(every), w)
    oob = []
    optimism = []
    for rows in resamples:
        fitted = predict(rows)
        out = np.setdiff1d(every, rows)
        oob.append(score(y[out], fitted[out], w[out]))
        optimism.append(score(y, fitted, w) - score(y[rows], fitted[rows], w[rows]))

    def pooled(labels):
        fitted = np.array([predict(every[labels != label]) for label in range(labels.max() + 1)])
        return score(y, fitted[labels, every], w)

    found = {"train": apparent, "oob": np.mean(oob), "boot_optimism": apparent + np.mean(optimism)}
    return found | {"kfold": pooled(folds), "loocv": pooled(every)}


def least_squares(X, y, w):
    return lambda rows: plain.predict(plain.lm(X[rows], y[rows], w[rows])[0], X)


def require_equal_to_loops(found, names, predict, y, w):
    resamples = [found.resample(index) for index in range(found.n_resamples)]
    for name in names:
        for method, value in by_loops(PLAIN_METRICS[name], predict, y, w, resamples, FOLDS).items():
            if method in list(found):
                assert found[method, name].value == pytest.approx(value, rel=1e-9), (method, name)


def test_every_metric_with_every_method_equals_a_plain_loop(backend):
    @settings(max_examples=8)
    @given(st.integers(0, 10**6), st.sampled_from([0, 1e4]))
    def check(seed, offset):
        X, y = plain.data(48, 3, seed)
        y = y + offset
        w = np.random.default_rng(seed).uniform(0.5, 3, 48)
        found = mca.assess(X, y, metrics=METRICS, weights=w, folds=FOLDS, n_resamples=48, seed=seed)
        require_equal_to_loops(found, PLAIN_METRICS, least_squares(X, y, w), y, w)

    check()


def test_the_fused_bootstrap_scores_several_metrics():
    rare = np.column_stack([X, np.arange(48) < 2])
    with routes.taking("fused bootstrap"):
        found = mca.assess(
            rare,
            Y,
            methods=["oob", "boot_optimism"],
            metrics=METRICS[:5],
            weights=WEIGHTS,
            n_resamples=30,
            seed=0,
        )
    assert found.n_rank_deficient > 0
    require_equal_to_loops(found, list(PLAIN_METRICS)[:5], least_squares(rare, Y, WEIGHTS), Y, WEIGHTS)


@pytest.mark.parametrize("procedure", [mca.OLS(), mca.Forward(None)], ids=repr)
def test_a_loss_among_other_metrics_gives_what_it_gives_alone(uncompiled, procedure):
    def assess(**options):
        methods = ["loo_boot", "boot632", "boot632plus", "nested_cv", "oob", "kfold"]
        return mca.assess(X, Y, procedure, methods=methods, folds=4, n_resamples=25, seed=1, **options)

    together = assess(metrics=["r2", "mae", Quartic(), "mse"]).to_frame()
    for name, loss in (("mse", "squared"), ("mae", "absolute"), ("quartic", lambda y, f: (y - f) ** 4)):
        alone = assess(loss=loss).to_frame()
        assert_frame_equal(together[together.metric == name][alone.columns], alone, rtol=1e-9)
    assert set(together[together.metric == "r2"].index) == {"oob", "kfold"}


def test_an_assessment_by_metric():
    found = mca.assess(X, Y, metrics=["r2", "mse"], n_resamples=20, seed=0)
    assert found["kfold"] is found["kfold", "r2"]
    assert found["cp"].value == mca.cp(X, Y).value
    assert list(found.to_frame().columns) == ["metric", "estimate", "mcse"]
    assert "Higher is better for r2" in repr(found)
    assert "cp" not in list(mca.assess(X, Y, metrics="r2", n_resamples=20))
    with pytest.raises(KeyError, match="It has: mse"):
        found["cp", "r2"]
    with pytest.raises(KeyError, match="metrics was not given"):
        mca.assess(X, Y, methods="cp")["cp", "mse"]


def test_a_draw_on_which_a_metric_is_undefined_is_left_out_of_it_alone(backend):
    y = np.where(np.arange(48) < 3, 0.7, 0.1)
    found = mca.assess(X, y, methods="oob", metrics=["r2", "mse"], n_resamples=40, seed=0)
    constant = [np.isin(range(3), found.resample(index)).all() for index in range(40)]
    assert any(constant)
    assert np.isnan(found["oob", "r2"].draws).tolist() == constant
    assert np.isfinite(found["oob", "mse"].draws).all()
    assert found.n_failed == 0


def test_a_failed_fold_is_left_out_of_every_metric():
    import jax.numpy as jnp

    fails_without_row_0 = mca.Custom(
        lambda X, y, w: jnp.where(w[0] > 0, w @ y / w.sum(), jnp.nan), lambda mean, X: mean
    )
    with pytest.warns(UserWarning, match="1 fits gave NaN"):
        found = mca.assess(X, Y, fails_without_row_0, methods="kfold", metrics="r2", folds=FOLDS)
    fitted = np.array([Y[fold != FOLDS].mean() for fold in FOLDS])
    assert found["kfold"].value == pytest.approx(metrics.r2_score(Y[FOLDS > 0], fitted[FOLDS > 0]))


def test_a_metric_is_scored_at_its_present_state():
    class Scaled(extend.RowLoss):
        name = "scaled"

        def loss(self, xp, y, predicted):
            return self.factor * (y - predicted) ** 2

    metric = Scaled()
    with mca.options(compile_above=0):
        for metric.factor in (1, 3):
            found = mca.assess(X, Y, methods="oob", metrics=["mse", metric], n_resamples=20, seed=0)
            assert found["oob", "scaled"].value == pytest.approx(metric.factor * found["oob", "mse"].value)


EVENTS_X = plain.data(160, 2)[0]
EVENTS = (np.random.default_rng(0).random(160) < 1 / (1 + np.exp(-EVENTS_X[:, 0]))).astype(float)


@pytest.mark.parametrize("sort", [False, True], ids=["all rows", "sorted folds"])
def test_a_logistic_model_equals_scikit_learns(uncompiled, sort):
    folds = np.arange(160) % 4
    with routes.taking("sorted folds") if sort else contextlib.nullcontext():
        found = mca.assess(
            EVENTS_X, EVENTS, MaximumLikelihood(), family=Binomial(), folds=folds, n_resamples=6, seed=0
        )

    def predict(rows):
        model = linear_model.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12)
        return model.fit(EVENTS_X[rows], EVENTS[rows]).predict_proba(EVENTS_X)[:, 1]

    resamples = [found.resample(index) for index in range(6)]
    expected = by_loops(
        lambda y, f, w: 2 * metrics.log_loss(y, f), predict, EVENTS, np.ones(160), resamples, folds
    )
    del expected["loocv"]
    assert_allclose([found[method].value for method in expected], list(expected.values()), rtol=1e-7)
    assert {"cp", "gcv", "covariance"}.isdisjoint(found)
    assert "deviance" in repr(found)


@dataclass
class Forwards(extend.Splitting):
    count: int
    spare_labels = 1

    def labels(self, block):
        stretch = np.arange(block.sample.n) * (self.count + 1) // block.sample.n
        return ((stretch - 1) % (self.count + 1))[:, None]

    def trains(self, fold, label):
        return (label < fold) | (label == self.count)


def forwards_errors(columns):
    splits = model_selection.TimeSeriesSplit(3).split(X)
    predict = least_squares(X[:, columns], Y, WEIGHTS)
    return np.concatenate([(Y - predict(train))[test] for train, test in splits])


@pytest.mark.parametrize("sort", [False, True], ids=["all rows", "sorted folds"])
def test_folds_in_time_order_score_only_the_rows_that_they_test(backend, sort):
    with routes.taking("sorted folds") if sort else contextlib.nullcontext():
        found = mca.assess(X, Y, methods="kfold", metrics=["mse", "r2"], folds=Forwards(3), weights=WEIGHTS)
    errors = forwards_errors([0, 1, 2])
    for name in ("mse", "r2"):
        expected = PLAIN_METRICS[name](Y[12:], Y[12:] - errors, WEIGHTS[12:])
        assert found["kfold", name].value == pytest.approx(expected, rel=1e-9)
    assert found["kfold"].mcse == 0


@pytest.mark.parametrize("select", ["cv", "cv1se"])
def test_such_folds_also_tune(select):
    losses = np.array([forwards_errors(range(size)) ** 2 for size in range(4)])
    errors = np.average(losses, 1, WEIGHTS[12:])
    by_fold = np.average(losses[errors.argmin()].reshape(3, -1), 1, WEIGHTS[12:].reshape(3, -1))
    margin = by_fold.std(ddof=1) / 3**0.5 if select == "cv1se" else 0
    found = mca.fit(X, Y, mca.Nested(select, folds=Forwards(3)), weights=WEIGHTS)
    assert len(found.selected) == (errors <= errors.min() + margin).argmax()


class Halves(extend.Resampling):
    def counts(self, sample, keys, batch):
        return sample.by_row(extend.uniform(np, keys, sample.n_units) < 0.5)


def test_a_users_resamples(backend):
    options = {"resamples": Halves(), "n_resamples": 15, "weights": WEIGHTS, "groups": np.arange(48) // 2}
    found = mca.assess(X, Y, methods=["oob", "boot_optimism"], metrics=["mse", "r2"], seed=0, **options)
    rows = found.resample(3)
    assert np.array_equal(rows[::2] + 1, rows[1::2])
    require_equal_to_loops(found, ["mse", "r2"], least_squares(X, Y, WEIGHTS), Y, WEIGHTS)


def test_a_procedure_without_coefficients_works_in_every_call():
    mean = mca.OLS([])
    options = {"methods": ["oob", "kfold", "loocv", "boot632plus"], "n_resamples": 20, "seed": 0}
    assert_frame_equal(*(mca.assess(X, Y, one, **options).to_frame() for one in (Average(), mean)))
    assert_allclose(mca.fit(X, Y, Average(), weights=WEIGHTS).predict(X[:2]), np.average(Y, weights=WEIGHTS))
    found = mca.simulate(
        mca.Truth(X, Y), {"own": Average(), "ols": mean}, n_replicates=30, keep=True, **options
    )
    own, expected = (rows.iloc[:, 1:] for _, rows in found.replicates.groupby("procedure", sort=False))
    assert_allclose(own, expected, rtol=1e-9)
    assert found.coefs.query("procedure == 'own'").Intercept.isna().all()


def test_procedures_share_their_draws_and_give_what_they_give_alone(uncompiled, monkeypatch):
    procedures = {
        "ols": mca.OLS(),
        "own": Average(),
        "lasso": mca.Lasso(n_alphas=4, folds=3),
        "path": mca.Nested(None),
    }
    methods = ["covariance", "loocv", "kfold", "nested_cv", "boot_optimism", "boot632plus"]

    def simulate(procedures):
        truth = mca.Truth.gaussian(16, [1, 0])
        options = {
            "methods": methods,
            "folds": 3,
            "n_resamples": 6,
            "n_replicates": 4,
            "keep": True,
            "seed": 0,
        }
        return mca.simulate(truth, procedures, **options).replicates

    drawn = []
    counts = Bootstrap.counts
    monkeypatch.setattr(Bootstrap, "counts", lambda *arguments: drawn.append(1) or counts(*arguments))
    together = simulate(procedures)
    assert len(drawn) == 1
    for name, procedure in procedures.items():
        alone = simulate({name: procedure})
        columns = [*methods, "out_of_sample"]
        assert_allclose(together[together.procedure == name][columns], alone[columns], rtol=1e-9)


class Leaky(Forwards):
    def trains(self, fold, label):
        return (label <= fold) | (label == self.count)


class Untrained(Forwards):
    def trains(self, fold, label):
        return label < fold


class Mislabelled(Forwards):
    spare_labels = 0


class SplitsGroups(extend.Resampling):
    def counts(self, sample, keys, batch):
        return extend.uniform(np, keys, sample.n) < 0.5


class Transposed(extend.Resampling):
    def counts(self, sample, keys, batch):
        return np.ones((keys.size, sample.n), int)


class Uncounted(extend.Splitting):
    def labels(self, block):
        return FOLDS[:, None]


class Centred(extend.RowLoss):
    name = "centred"

    def loss(self, xp, y, predicted):
        return (y - y.mean() - predicted) ** 2


def metric_of(function):
    class Own(extend.Metric):
        name = "own"

        def score(self, xp, y, predicted, weights):
            return function(y, predicted, weights)

    return Own()


class Unreduced(extend.Metric):
    name = "unreduced"

    def score(self, xp, y, predicted, weights):
        return y - predicted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "r2", "methods": "loo_boot"}, r"loo_boot is defined for means.*metrics=\['r2'\]"),
        ({"metrics": "mae", "methods": "cp"}, "cp is defined for squared loss"),
        ({"metrics": "rsme"}, "Did you mean 'rmse'"),
        ({"metrics": []}, "names none"),
        ({"metrics": [MedianError]}, "instances of"),
        ({"metrics": [MedianError(), MedianError()]}, "two that are named 'median'"),
        ({"metrics": "r2", "loss": "absolute"}, "both given"),
        ({"metrics": Unreduced()}, "reduce the last axis alone"),
        ({"metrics": metric_of(lambda y, f, w: (w * (y - f)).sum(-1) / w.sum())}, "mixes the resamples"),
        ({"metrics": metric_of(lambda y, f, w: (y - f + 0 * w).max(-1))}, "rows whose weight is 0"),
        ({"metrics": metric_of(lambda y, f, w: np.subtract(f, y, out=f))}, "read-only"),
        ({"metrics": Centred()}, "depends on that row alone"),
        ({"loss": Quartic()}, "as metrics="),
        ({"folds": Forwards}, "is a class"),
        ({"resamples": Halves}, "is a class"),
        ({"family": Binomial}, "is a class"),
        ({"folds": Uncounted()}, "has no count"),
        ({"family": "normal"}, "family: 'normal' is unknown"),
        ({"family": Binomial()}, "y must be 0 or 1"),
        ({"folds": Leaky(3), "methods": "kfold"}, "trains a fold on the rows that test it"),
        ({"folds": Untrained(3), "methods": "kfold"}, "leaves fold 0 no rows"),
        ({"folds": Mislabelled(3), "methods": "kfold"}, "labels from 0 to 3"),
        ({"folds": Forwards(3), "methods": "kfold", "groups": FOLDS}, "splits one of the groups"),
        ({"folds": Forwards(3), "repeats": 2}, "would repeat the same"),
        ({"folds": Forwards(3), "methods": "nested_cv"}, "nested_cv draws folds"),
        ({"resamples": Transposed(), "methods": "oob"}, "counts of shape"),
        ({"resamples": SplitsGroups(), "methods": "oob", "groups": FOLDS}, "splits one of the groups"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mca.assess(X, Y, n_resamples=5, **options)


def test_least_squares_refuses_another_family():
    with pytest.raises(ValueError, match="fits by least squares"):
        mca.assess(EVENTS_X, EVENTS, mca.OLS(), family=Binomial())


@pytest.mark.parametrize("procedure", [mca.GLM(), mca.BestSubset(), mca.Lasso(0.02)], ids=repr)
def test_our_procedures_fit_a_family_of_ones_own(procedure):
    found, expected = (
        mca.assess(
            EVENTS_X,
            EVENTS,
            procedure,
            methods="kfold",
            folds=np.arange(len(EVENTS)) % 4,
            metrics="deviance",
            family=family,
        )
        for family in (Binomial(), "binomial")
    )
    assert found["kfold"].value == pytest.approx(expected["kfold"].value)


def procedure_of(solve, **traits):
    class Own(extend.Procedure):
        def bind(self, sample, given):
            return OwnFitter(sample)

    class OwnFitter(extend.Fitter):
        def solve(self, block):
            return solve(block)

    OwnFitter.traits = extend.Traits(**traits)
    return Own()


def altered(**changes):
    def solve(block):
        fits = extend.least_squares(block)
        return replace(fits, **{name: change(fits) for name, change in changes.items()})

    return solve


@pytest.mark.parametrize(
    ("procedure", "message"),
    [
        (procedure_of(lambda block: None), "solve gave NoneType"),
        (
            procedure_of(altered(coef=lambda fits: fits.coef.repeat(2, 0))),
            r"coef of shape \(2, 4, 1\).*steps",
        ),
        (procedure_of(altered(k=lambda fits: 4)), "k as 4"),
        (procedure_of(altered(tuning=lambda fits: {"alpha": 1.0})), "tuning"),
        (procedure_of(altered(family=lambda fits: "gaussian")), "self.sample.family"),
        (procedure_of(altered(coef=lambda fits: fits.coef + 1)), "fitted an intercept"),
        (procedure_of(altered(), linear=True, selects=True), "selected as None"),
        (procedure_of(altered(), selects=True), "linear=True too"),
        (procedure_of(altered(), steps=[0.9, 0.5]), "different whole number"),
        (procedure_of(lambda block: Averages(np.zeros(block.size)), linear=True), "Return extend.LinearFits"),
        (procedure_of(lambda block: Averages(np.zeros(2 * block.size))), "predictions of shape"),
    ],
)
def test_unsound_fits_are_refused(procedure, message):
    with pytest.raises(ValueError, match=message):
        mca.fit(X, Y, procedure, intercept=False)


def test_an_unsound_procedure_is_refused():
    class Unbound(extend.Procedure):
        def bind(self, sample, given):
            return None

    class Forgetful(Average):
        def __init__(self, alpha):
            self.penalty = alpha

    class Untyped(Average):
        def bind(self, sample, given):
            return type("Fitter", (AverageFitter,), {"traits": extend.Traits})(sample)

    for procedure, message in (
        (Unbound(), "bind gave None"),
        (Forgetful(1), "'alpha'"),
        (Untyped(), "as traits"),
    ):
        with pytest.raises(ValueError, match=message):
            mca.fit(X, Y, procedure)
    with pytest.raises(ValueError, match="would not see the true values of the column 'x1'"):
        mca.fit(X * [1e40, 1, 1], Y, Average())


@pytest.mark.parametrize(
    "part",
    [
        lambda block: block.rows.raw,
        lambda block: block.rows.centred,
        lambda block: block.y,
        lambda block: block.sample.weights,
        lambda block: extend.least_squares(block).coef,
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        lambda own: mca.fit(X, Y, own),
        lambda own: mca.simulate(mca.Truth.gaussian(9, [1]), own, n_replicates=3),
    ],
    ids=["data", "replicates"],
)
def test_a_procedure_cannot_change_its_data(part, call):
    with pytest.raises(ValueError, match="read-only"):
        call(procedure_of(lambda block: np.asarray(part(block)).fill(0)))


def test_a_replicates_data_are_a_copy():
    found = mca.simulate(mca.Truth(X, Y), n_replicates=2, seed=0)
    found.dataset(0)[0].fill(0)
    assert_allclose(found.dataset(0)[0], X)


def test_a_path_without_coefficients_is_fitted_step_by_step():
    class Quantiles(extend.Fits):
        def predict(self, rows):
            return np.quantile(Y, [0.25, 0.75]).reshape(2, 1, 1, 1).repeat(rows.raw.shape[1], 2)

    path = mca.fit(X, Y, procedure_of(lambda block: Quantiles(), steps=[25, 75]))
    assert_allclose(path.predict(X[:3]), [np.quantile(Y, [0.25, 0.75])] * 3)
    assert path[75].rss == pytest.approx(((Y - np.quantile(Y, 0.75)) ** 2).sum())


def test_the_deviance_can_be_named_beside_other_metrics():
    def kfold(**options):
        return mca.assess(
            EVENTS_X, EVENTS, MaximumLikelihood(), family=Binomial(), methods="kfold", seed=0, **options
        )

    assert kfold(metrics=["mse", "deviance"])["kfold", "deviance"].value == kfold()["kfold"].value


def test_subsets_refuse_folds_that_are_no_partition():
    with pytest.raises(ValueError, match="partition"):
        mca.all_subsets(X, Y, scores="kfold", folds=Forwards(3))


def test_the_manual_needs_no_private_import():
    root = Path(__file__).parents[1]
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        assert not re.search(r"(from|import) mcassess\._|from mcassess import _", page.read_text("utf-8"))


def test_a_kernels_shapes_are_checked():
    (kernel,) = (one for one in shapes.kernels() if one.function.__name__ == "row_losses")
    with pytest.raises(TypeError, match="predicted has shape"):
        kernel(np.ones((1, 5, 1)), np.ones((5, 1)), metric=Quartic())
