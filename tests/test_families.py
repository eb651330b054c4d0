"""Logistic and Poisson models: fits, their edges, and their metrics."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import mcassess as mca
from mcassess._glm import careful
from mcassess._methods import bootstrap

from . import plain, plain_glm, routes

FAMILIES = ["binomial", "poisson"]
BINOMIAL = {"family": "binomial"}
each_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture
def birthwt(public):
    expected = json.loads((public / "models.json").read_text())
    data = pd.read_csv(public / "birthwt.csv").drop(columns="bwt")
    return data, np.loadtxt(public / "birthwt_resamples.csv", int, delimiter=","), expected


def assert_as_in_r(fit, expected):
    assert_allclose(fit.coef[fit.coef != 0], list(expected["coef"].values()), rtol=1e-8)
    assert_allclose(
        [fit.deviance, *fit.criteria[["aic", "bic"]]], [expected[name] for name in ("deviance", "aic", "bic")]
    )


def test_the_fits_are_those_of_r(birthwt, public):
    data, _, expected = birthwt
    full = mca.fit("low ~ .", data, **BINOMIAL)
    counts = mca.fit("Days ~ .", pd.read_csv(public / "quine.csv"), family="poisson")
    for fit, name in ((full, "logistic"), (counts, "poisson_quine")):
        assert_as_in_r(fit, expected[name])
        assert_allclose(fit.to_frame().se, list(expected[name]["se"].values()), rtol=1e-6)
    assert_as_in_r(
        mca.fit("low ~ .", data, mca.Backward("aic"), **BINOMIAL), expected["logistic_backward_aic"]
    )
    best = mca.fit("low ~ .", data, mca.BestSubset("aic"), **BINOMIAL)
    assert list(best.selected) == expected["logistic_best_aic"]["terms"]
    assert best.criteria["aic"] == pytest.approx(expected["logistic_best_aic"]["aic"])
    for procedure, name in ((mca.Firth(), "firth"), (mca.Lasso(0.02), "logistic_lasso_alpha_0.02")):
        assert_allclose(
            mca.fit("low ~ .", data, procedure, **BINOMIAL).coef, list(expected[name].values()), atol=1e-7
        )


@pytest.mark.parametrize(
    ("procedure", "name"), [(mca.GLM(), "logistic"), (mca.Backward("aic"), "logistic_backward_aic")]
)
def test_the_corrected_metrics_are_those_of_r(birthwt, backend, procedure, name):
    data, resamples, expected = birthwt
    frame = mca.validate("low ~ .", data, procedure, resamples=resamples, **BINOMIAL).to_frame()
    for column in ("apparent", "corrected"):
        values = expected[name][column]
        assert_allclose(frame[column][list(values)], list(values.values()), rtol=1e-7, atol=1e-8)


@each_family
def test_inference_is_that_of_statsmodels(family):
    X, y = plain_glm.data(family)
    w = np.arange(60) % 3 + 1.0
    offset = np.linspace(-0.5, 0.5, 60)
    theirs = sm.GLM(
        y, sm.add_constant(X), getattr(sm.families, family.title())(), offset, freq_weights=w
    ).fit(tol=1e-13)
    ours = mca.fit(X, y, family=family, weights=w, offset=offset)
    assert_allclose(
        ours.to_frame(),
        np.column_stack([theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues]),
        rtol=1e-6,
    )
    assert_allclose(ours.ratios(0.9).iloc[:, 1:], np.exp(theirs.conf_int(0.1)), rtol=1e-6)
    assert_allclose(
        [ours.deviance, ours.criteria["aic"], ours.dispersion * 55],
        [theirs.deviance, theirs.aic, theirs.pearson_chi2],
    )
    assert ours.leverage.sum() == pytest.approx(5)
    expected = theirs.get_prediction(sm.add_constant(X), offset=offset).summary_frame().iloc[:, [0, 2, 3]]
    assert_allclose(ours.predict(X, "confidence", offset=offset), expected, rtol=1e-6)
    assert_allclose(
        ours.predict(X, offset=offset, scale="link"), X @ theirs.params[1:] + theirs.params[0] + offset
    )
    assert ("The dispersion is" in repr(ours)) == (family == "poisson")

    small = mca.fit(X, y, mca.GLM([0, 1]), family=family, weights=w, offset=offset)
    test = mca.f_test(small, ours)
    assert_allclose(
        [test.statistic, test.pvalue], [small.deviance - ours.deviance, stats.chi2.sf(test.statistic, 2)]
    )
    with pytest.raises(ValueError, match="not nested"):
        mca.f_test(mca.fit(X[:, 0] ** 2, y, family=family, weights=w, offset=offset), ours)


@each_family
@pytest.mark.parametrize("grouped", [False, True])
def test_every_metric_by_every_method(backend, family, grouped):
    X, y = plain_glm.data(family, 48, 2)
    w = np.linspace(0.5, 2, 48)
    offset = np.sin(np.arange(48)) / 3
    units = np.arange(48) // (4 if grouped else 1)
    metrics = plain_glm.metrics(family)
    found = mca.assess(
        X,
        y,
        methods=["train", "kfold", "loocv", *bootstrap.METHODS],
        metrics=list(metrics),
        family=family,
        weights=w,
        offset=offset,
        groups=units if grouped else None,
        folds=units % 3,
        n_resamples=20,
        test=(X[:30] / 2, y[:30], w[:30], offset[:30]),
        seed=0,
    )
    refit = plain_glm.refit(family, X, y, w, offset)
    resamples = [found.resample(index) for index in range(20)]
    coef = plain_glm.fit(family, X, y, w, offset).coef
    for name, metric in metrics.items():
        close = {"rtol": 1e-7, "atol": 1e-8, "err_msg": name}
        apparent, oob, corrected = plain.by_resamples(refit, metric, y, w, resamples)
        assert_allclose(found["train", name].value, apparent, **close)
        assert_allclose(found["oob", name].draws, oob, **close)
        assert_allclose(found["boot_optimism", name].draws, corrected, **close)
        held = metric(y[:30], plain.predict(coef, X[:30] / 2) + offset[:30], w[:30])
        assert_allclose(found["holdout", name].value, held, **close)
        if name != "auc":
            for method, labels in (("kfold", units % 3), ("loocv", units)):
                assert_allclose(
                    found[method, name].value,
                    plain.pooled(refit, metric, y, w, plain.splits_of(labels)),
                    **close,
                )
    by_fold = [(test, refit(train)[test]) for train, test in plain.splits_of(units % 3)]
    for test, linear in by_fold:
        assert_allclose(found.predictions[0][test], plain_glm.mean(family, linear))
    full = refit(np.arange(48))
    ceiling = w @ plain_glm.deviances(family, y[:, None], full) @ w / w.sum() ** 2
    assert found["boot632plus", "deviance"].parts["no_information"] == pytest.approx(ceiling)
    if family == "poisson":
        return

    right, every = np.sum([plain_glm.pairs(y[test], linear, w[test]) for test, linear in by_fold], 0)
    assert found["kfold", "auc"].value == pytest.approx(right / every)
    train, oob = found["train", "auc"].value, found["oob", "auc"].value
    weight = 0.632 / (1 - 0.368 * np.clip((train - oob) / (train - 0.5), 0, 1))
    assert found["boot632", "auc"].value == pytest.approx(0.368 * train + 0.632 * oob)
    assert found["boot632plus", "auc"].value == pytest.approx(train + weight * (oob - train))
    assert found["boot632", "auc"].mcse == pytest.approx(0.632 * found["oob", "auc"].mcse)
    assert not {"loocv", "loo_boot"} & set(found.to_frame().query("metric == 'auc'").index)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 9999), st.sampled_from(FAMILIES), st.integers(6, 25), st.integers(1, 4), st.booleans())
def test_small_samples_separate_and_lose_rank(seed, family, n, p, discrete):
    X, y = plain_glm.data(family, n, p, seed, size=1.5)
    X = np.round(X / 2) if discrete else X
    if np.ptp(y) == 0 or any(np.array_equal(column, y) for column in X.T):
        return
    found = mca.stability(X, y, mca.GLM(), family=family, n_resamples=4, seed=seed)
    rows = mca.assess(X, y, family=family, methods="train", seed=seed).resample
    expected = [plain_glm.fit(family, X[one], y[one]) for one in (np.arange(n), *map(rows, range(4)))]
    assert found.n_separated == sum(fit.separated for fit in expected)
    assert_allclose(
        np.vstack([found.selected.coef, found.coefs]), [fit.coef for fit in expected], rtol=1e-6, atol=1e-6
    )


x = np.arange(20.0)
HALVES = (x > 9.5).astype(float)
RARE = np.column_stack([np.sin(x), x < 3])
EDGES = {
    "complete": ("binomial", x[:, None], HALVES, True),
    "quasi-complete": ("binomial", np.append(x, [9.5, 9.5])[:, None], np.append(HALVES, [0, 1]), True),
    "a rare dummy": ("binomial", RARE, (x % 2) * (x > 2), True),
    "a level without events": ("poisson", RARE, (x % 4) * (x > 2), True),
    "millions beside none": ("poisson", RARE, np.round(5e6 + 2e3 * np.cos(x)) * (x > 2), True),
    "millions": ("poisson", x[:, None], np.round(np.exp(x - 2) + x % 3), False),
    "a large coefficient": (
        "binomial",
        np.append(x, [9.5 + 1e-5, 9.5])[:, None],
        np.append(HALVES, [0, 1]),
        False,
    ),
    "risks near 0 and 1": (
        "binomial",
        np.append(x, [-900, 900])[:, None],
        np.append(x % 3 * x > 9, [0, 1.0]),
        False,
    ),
    "a column twice": ("binomial", np.column_stack([x, 2 * x + 1]), x % 3 // 2, False),
}


@pytest.mark.parametrize("name", EDGES)
def test_edges(name):
    family, X, y, separated = EDGES[name]
    found = mca.fit(X, y, family=family)
    assert found.n_separated == separated and ("Separation" in repr(found)) == separated
    linear = found.predict(X, scale="link")
    A = np.column_stack([np.ones(len(y)), X])
    score = y - plain_glm.mean(family, linear)
    if separated:
        skew = 1 - 2 * special.expit(linear) if family == "binomial" else 1
        score = score + found.leverage * skew / 2
        assert_allclose(found.coef, mca.fit(X, y, mca.Firth(), family=family).coef, rtol=1e-7, atol=1e-9)
    assert_allclose(score @ A, 0, atol=1e-9 * max(1, y.max() / 100))
    assert np.isfinite(found.deviance) and found.rank == np.linalg.matrix_rank(A)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", EDGES)
def test_edges_in_resamples_are_the_same_from_any_start_and_back_end(name):
    family, X, y, _ = EDGES[name]

    def refits(compile_above):
        with mca.options(compile_above=compile_above):
            return mca.stability(X, y, mca.GLM(), family=family, n_resamples=700, seed=0)

    uncompiled = refits(np.inf)
    assert uncompiled.n_failed == 0
    rows = mca.assess(X, y, family=family, methods="train", seed=0).resample
    alone = [mca.fit(X[rows(index)], y[rows(index)], family=family).coef for index in range(5)]
    assert_allclose(uncompiled.coefs[:5], alone, rtol=1e-6, atol=1e-7)
    if X.shape == (20, 2):
        with routes.compiled_kernels() as calls:
            compiled = refits(0)
        assert calls["_by_newton"] and compiled.n_separated == uncompiled.n_separated
        assert_allclose(compiled.coefs, uncompiled.coefs, rtol=1e-6, atol=1e-7)


def test_the_linear_programme_decides_where_no_step_has():
    Z = np.column_stack([np.ones(20), x])
    assert careful.is_separable(Z, 2 * HALVES - 1)
    assert not careful.is_separable(Z, 2 * (x % 2) - 1)
    assert careful.is_separable(np.column_stack([Z, x < 3]), -1.0 * (x < 5))
    assert not careful.is_separable(Z, -1.0 * (x < 5))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("procedure", [mca.GLM(), mca.Forward(), mca.Lasso(0.01), mca.Ridge(1.0)], ids=repr)
def test_a_resample_of_one_class_is_fitted_and_left_out_of_the_auc_alone(procedure):
    y = (x == 7).astype(float)
    found = mca.assess(
        x,
        y,
        procedure,
        metrics=["log_loss", "auc"],
        methods="boot_optimism",
        n_resamples=30,
        seed=0,
        **BINOMIAL,
    )
    one_class = [7 not in found.resample(index) for index in range(30)]
    assert list(np.isnan(found["boot_optimism", "auc"].draws)) == one_class
    assert np.isfinite(found["boot_optimism", "log_loss"].draws).all()
    assert found.n_separated >= sum(one_class) > 0 == found.n_failed


def test_risks_that_round_to_1_keep_their_order_and_their_loss():
    y = np.array([0, 1, 0, 1, 1, 0, 1.0])
    offset = np.array([-50, -45, 0, 1, 40, 41, 42])
    found = mca.assess(
        np.ones(7),
        y,
        mca.GLM([]),
        intercept=False,
        offset=offset,
        metrics=["auc", "log_loss"],
        methods="train",
        **BINOMIAL,
    )
    assert found["train", "auc"].value == pytest.approx(roc_auc_score(y, offset))
    assert found["train", "log_loss"].value == pytest.approx(
        plain_glm.deviances("binomial", y, offset).mean() / 2
    )


def test_tied_predictions_count_a_half(backend):
    X, y = plain_glm.data("binomial", 80, 2)
    X = (X > 0).astype(float)
    found = mca.assess(X, y, metrics="auc", methods=["train", "oob"], n_resamples=10, seed=0, **BINOMIAL)
    refit = plain_glm.refit("binomial", X, y, np.ones(80), np.zeros(80))
    apparent, oob, _ = plain.by_resamples(
        refit, plain_glm.auc, y, np.ones(80), map(found.resample, range(10))
    )
    assert found["train"].value == pytest.approx(apparent)
    assert_allclose(found["oob"].draws, oob)
    assert mca.assess(X, y, mca.GLM([]), metrics="auc", methods="kfold", **BINOMIAL)[
        "kfold"
    ].value == pytest.approx(0.5)


def test_random_folds_are_stratified():
    y = (np.arange(50) < 5).astype(float)
    predicted = mca.assess(
        np.arange(50), y, mca.GLM([]), methods="kfold", folds=5, repeats=4, **BINOMIAL
    ).predictions
    assert_allclose(predicted, 0.1)


X, Y = plain_glm.data("binomial")
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("labels", "event"),
    [
        (Y == 1, "True"),
        (np.where(Y, "yes", "no").tolist(), "'yes'"),
        (Y + 1, "2"),
        (pd.Categorical(np.where(Y, "dead", "well"), ["well", "unused", "dead"]), "'dead'"),
        (pd.array(Y == 1, "boolean"), "True"),
    ],
)
def test_the_later_label_is_the_event(labels, event):
    expected = mca.fit(FRAME, Y, **BINOMIAL).coef
    frame = FRAME.assign(y=labels)
    for data in ((FRAME, labels), (frame, "y"), ("y ~ .", frame)):
        found = mca.fit(*data, **BINOMIAL)
        assert_allclose(found.coef, expected)
    assert f"The event is y = {event}" in repr(mca.fit(frame, "y", **BINOMIAL))
    events = frame[Y == 1]
    held = mca.assess("y ~ .", frame, methods="train", test=events, **BINOMIAL)["holdout"].value
    assert held == pytest.approx(-np.log(found.predict(events)).mean())


def test_a_missing_label_drops_its_row():
    frame = FRAME.assign(y=pd.Series(np.where(Y, "yes", "no")).mask(np.arange(60) < 2))
    for data in ((frame, "y"), ("y ~ .", frame)):
        with pytest.warns(UserWarning, match="Dropped 2"):
            assert_allclose(mca.fit(*data, **BINOMIAL).coef, mca.fit(X[2:], Y[2:], **BINOMIAL).coef)


def test_a_binary_response_without_a_family_is_still_least_squares():
    found = mca.fit(X, Y)
    assert_allclose(found.coef, plain.lm(X, Y)[0])
    assert 'family="binomial"' in repr(found) and 'family="binomial"' in repr(mca.assess(X, Y, methods="cp"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mca.fit(X, np.arange(60) % 3, **BINOMIAL), "3 values"),
        (lambda: mca.fit(X, np.ones(60), **BINOMIAL), "only one class"),
        (lambda: mca.fit(X, Y - 1, family="poisson"), "holds -1"),
        (lambda: mca.fit(X, Y / 2, family="poisson"), "offset"),
        (lambda: mca.fit(X, 0 * Y, family="poisson"), "is 0 in all"),
        (lambda: mca.fit(X, Y, mca.OLS(), **BINOMIAL), "GLM"),
        (lambda: mca.fit(X, Y, mca.Forward("cp"), **BINOMIAL), "for least squares"),
        (lambda: mca.fit(X, Y, sigma2=1, **BINOMIAL), "no effect"),
        (lambda: mca.fit(X, Y, offset=np.where(Y, 0, -np.inf), family="poisson"), "without exposure"),
        (lambda: mca.fit(X, Y, offset=X[:, 0], family="poisson").predict(X), "need one"),
        (lambda: mca.fit(X, Y, **BINOMIAL).predict(X, "prediction"), "Gaussian"),
        (lambda: mca.fit(X, Y, PoissonRegressor(), offset=X[:, 0], family="poisson"), "offset"),
        (lambda: mca.fit(X, Y, LinearSVC(), **BINOMIAL), "predict_proba"),
        (lambda: mca.assess(X, Y, methods="cp", **BINOMIAL), "cp is"),
        (lambda: mca.assess(X, Y, methods="loocv", metrics="auc", **BINOMIAL), "loocv is defined"),
        (lambda: mca.assess(X, Y, metrics="auc"), 'family="binomial"'),
        (lambda: mca.assess(X, Y, test=(X, Y + 1), **BINOMIAL), "holds 2"),
        (lambda: mca.validate(X, Y, n_resamples=2).roc(), "two classes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_offset_by_name_reaches_new_rows():
    frame = FRAME.assign(y=Y, exposure=np.linspace(0, 1, 60))
    found = mca.fit("y ~ .", frame, family="poisson", offset="exposure")
    assert found.selected == tuple("abcd")
    assert_allclose(found.predict(frame), found.fitted)
    assessed = mca.assess(frame, "y", family="poisson", offset="exposure", methods="train", test=frame)
    assert assessed["holdout"].value == pytest.approx(found.deviance / 60)


def test_a_gaussian_offset_is_taken_off_the_response():
    offset = np.linspace(0, 5, 60)
    found, shifted = mca.fit(X, Y, offset=offset), mca.fit(X, Y - offset)
    assert_frame_equal(found.to_frame(), shifted.to_frame())
    assert_allclose([found.fitted, found.predict(X, offset=offset)], [shifted.fitted + offset] * 2)
    found, shifted = (
        mca.assess(X, Y, offset=offset, test=(X, Y, None, offset), seed=0),
        mca.assess(X, Y - offset, test=(X, Y - offset), seed=0),
    )
    assert_frame_equal(found.to_frame(), shifted.to_frame())
    assert_allclose(found.predictions[0], shifted.predictions[0] + offset)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(random_state=0)], ids=repr)
def test_a_classifier_gives_its_risks(model):
    labels = np.where(Y, "yes", "no")
    with mca.options(threads=1):
        found = mca.assess(X, labels, model, folds=KFold(4), **BINOMIAL)
    risks = cross_val_predict(model, X, Y, cv=KFold(4), method="predict_proba")[:, 1]
    assert_allclose(found.predictions[0], risks, atol=1e-14)
    assert found["kfold"].value == pytest.approx(log_loss(Y, risks))


@pytest.mark.parametrize("classes", [(1, 2), ("no", "yes"), ("well", "ill"), (False, True)])
def test_a_classifier_is_given_the_users_labels(classes):
    labels = pd.Categorical.from_codes(Y.astype(int), classes)
    model = LogisticRegression(class_weight={classes[0]: 5})
    found = mca.fit(X, labels, model, **BINOMIAL)
    model.fit(X, np.asarray(labels))
    assert_allclose(found.predict(X), model.predict_proba(X)[:, list(model.classes_).index(classes[1])])
    assert list(found.params.predict(X)) == list(model.predict(X))


def test_a_custom_model_and_a_loss_of_ones_own_take_risks():
    def fit(X, y, w):
        A = jnp.column_stack([jnp.ones(len(y)), X])

        def step(_, b):
            risk = jax.nn.sigmoid(A @ b)
            return b + jnp.linalg.solve(A.T * (w * risk * (1 - risk)) @ A, A.T @ (w * (y - risk)))

        return jax.lax.fori_loop(0, 9, step, jnp.zeros(A.shape[1]))

    custom = mca.Custom(fit, lambda b, X: jax.nn.sigmoid(b[0] + X @ b[1:]))
    options = {"methods": "kfold", "seed": 0, **BINOMIAL}
    own = mca.assess(X, Y, custom, loss=lambda y, risk: (y - risk) ** 2, **options)
    assert own["kfold"].value == pytest.approx(mca.assess(X, Y, metrics="brier", **options)["kfold"].value)


@pytest.mark.parametrize("method", ["boot_optimism", "kfold"])
def test_the_curves_of_a_risk_model(method):
    X, y = plain_glm.data("binomial", 600, 20, size=1)
    found = mca.validate(X, y, None, method, n_resamples=60, seed=0, **BINOMIAL)
    table = found.to_frame()
    assert list(table.index) == ["auc", "brier", "log_loss", "calibration_slope", "calibration_intercept"]
    roc = found.roc()
    areas = np.trapezoid(roc[["apparent", "corrected"]], roc.false_positive_rate, axis=0)
    assert_allclose(areas, table.loc["auc", ["apparent", "corrected"]], atol=0.006)
    decision = found.decision().set_index("threshold")
    treated = found.fit.fitted > 0.3
    assert decision.apparent[0.3] == pytest.approx(np.mean(treated * (y - (1 - y) * 3 / 7)))
    assert decision.treat_all[0.3] == pytest.approx(np.mean(y - (1 - y) * 3 / 7))
    assert decision.corrected.sum() < decision.apparent.sum()
    curve = special.logit(found.calibration().query("0.1 < predicted < 0.9"))
    slopes = np.polyfit(curve.predicted, curve[["apparent", "corrected"]], 1)[0]
    assert_allclose(slopes, table.loc["calibration_slope", ["apparent", "corrected"]], atol=0.08)


def test_an_interval_and_a_comparison(backend):
    X, y = plain_glm.data("binomial", 120, 3, size=1)
    frame = mca.validate(X, y, n_resamples=20, n_outer=20, seed=0, **BINOMIAL).to_frame()[:3]
    assert ((frame.lower < frame.corrected) & (frame.corrected < frame.upper)).all()
    found = mca.compare(X, y, {"none": mca.GLM([]), "all": mca.GLM()}, "auc", folds=KFold(4), **BINOMIAL)
    refit = plain_glm.refit("binomial", X, y, np.ones(120), np.zeros(120))
    assert_allclose(
        found.splits["all"], [roc_auc_score(y[test], refit(train)[test]) for train, test in KFold(4).split(X)]
    )
    assert_allclose(found.splits["none"], 0.5)
