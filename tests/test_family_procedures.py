"""Searches, penalties and simulations for logistic and Poisson models."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import integrate, special, stats

import mcassess as mca
from mcassess._families.poisson import POISSON

from . import plain, plain_glm, routes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FAMILIES = ["binomial", "poisson"]
each_family = pytest.mark.parametrize("family", FAMILIES)
fewer_cases = settings(max_examples=settings().max_examples // 3)


@st.composite
def problems(draw, most_columns=6):
    """Often separated, and sometimes with a rare dummy or a dependent column."""
    family = draw(st.sampled_from(FAMILIES))
    n = draw(st.sampled_from([14, 30, 150]))
    X, y = plain_glm.data(family, n, draw(st.integers(2, most_columns)), draw(st.integers(0, 9999)))
    y[:2] = 0, 1
    kind = draw(st.sampled_from(["plain", "rare", "dependent"]))
    if kind == "rare":
        X[:, -1] = np.arange(n) < 3
    if kind == "dependent":
        X[:, -1] = X[:, :-1].sum(1)
    return family, X, y


@fewer_cases
@pytest.mark.parametrize("route", ["deviances by bounds", "deviances of every subset"])
@given(problems(5), st.integers(1, 2))
def test_exact_search_is_brute_force(route, problem, n_best):
    family, X, y = problem
    fits = {
        one: plain_glm.fit(family, X, y, columns=one, estimate=False) for one in plain.subsets(X.shape[1])
    }
    with routes.taking(route):
        found = mca.best_subsets(X, y, n_best=n_best, family=family).to_frame()
        chosen = mca.fit(X, y, mca.BestSubset("aic"), family=family)
    for size, rows in found.groupby("size"):
        expected = sorted(fit.deviance for one, fit in fits.items() if len(one) == size)[:n_best]
        assert_allclose(rows.deviance, expected, rtol=1e-7, atol=1e-7)
    best = list(fits)[plain.first_best([fit.deviance + 2 * fit.rank for fit in fits.values()])]
    assert chosen.selected == plain.names(best)
    assert_allclose(chosen.coef, plain_glm.fit(family, X, y, columns=best).coef, rtol=1e-6, atol=1e-6)


@fewer_cases
@given(problems(9), st.sampled_from(["aic", "bic", "aicc"]), st.booleans())
def test_bounds_lose_no_subset_of_a_larger_search(problem, criterion, as_formula):
    family, X, y = problem
    data = X, y
    options = {"max_size": 5, "family": family}
    if as_formula:
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y, g=np.array(list("uvw"))[np.arange(len(y)) % 3])
        data = "y ~ . + x0:x1", frame
        options["include"] = "x0"
    every = mca.all_subsets(*data, **options)
    with routes.taking("deviances by bounds"):
        assert_allclose(mca.best_subsets(*data, **options).curve(), every.curve(), rtol=1e-7, atol=1e-7)
        found = mca.fit(
            *data, mca.BestSubset(criterion, max_size=5, include=options.get("include", ())), family=family
        )
    assert found.criteria[criterion] == pytest.approx(every.curve(criterion).min())


@fewer_cases
@given(problems(), st.booleans(), st.sampled_from(["aic", "bic"]))
def test_stepwise_takes_the_steps_that_fitting_every_candidate_would(problem, backward, criterion):
    family, X, y = problem
    found = mca.fit(X, y, (mca.Backward if backward else mca.Forward)(criterion), family=family)
    penalty = 2 if criterion == "aic" else np.log(len(y))
    assert found.selected == plain.names(plain_glm.stepwise(family, X, y, backward, penalty))


@each_family
@pytest.mark.parametrize("kind", [mca.Forward, mca.Backward])
def test_factors_move_whole_and_tests_are_of_likelihood_ratios(family, kind):
    frame = plain.with_factors(150)
    frame["y"] = (frame.y > 1.5) * 1.0
    X = pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)
    owner = [0, 1, 2, 3, 4, 4, 5, 5, 5]
    expected = plain_glm.stepwise(family, X, frame.y.to_numpy(), kind is mca.Backward, 2, owner)
    assert mca.fit(frame, "y", kind("aic"), family=family).selected == tuple(
        np.array(list("abcdgh"))[expected]
    )
    steps = mca.fit(frame, "y", kind("f", level=0.2), family=family).steps
    widths = steps.term[1:].map({"g": 2, "h": 3}).fillna(1)
    assert_allclose(steps.pvalue[1:], stats.chi2.sf(abs(steps.deviance.diff()[1:]), widths))
    assert ((steps.pvalue[1:] < 0.2) == (kind is mca.Forward)).all() and len(steps) > 1


PROCEDURES = [
    mca.Firth(),
    mca.Forward("aic"),
    mca.Backward("f"),
    mca.Nested("bic"),
    mca.BestSubset("aic"),
    mca.BestSubset(2),
    mca.Ridge(3.0),
    mca.Lasso(n_alphas=6, select="aic", relax=[0, 0.5]),
]


@pytest.mark.parametrize("procedure", PROCEDURES, ids=repr)
def test_each_refit_is_the_fit_to_its_own_rows(backend, procedure):
    X, y = plain_glm.data("binomial", 40, 5)
    options = {"family": "binomial", "seed": 0}
    offset = np.linspace(-1, 1, 40)
    found = mca.stability(X, y, procedure, n_resamples=320, offset=offset, **options)
    rows = mca.assess(X, y, methods="train", **options).resample
    alone = [
        mca.fit(X[one], y[one], procedure, offset=offset[one], **options).coef for one in map(rows, range(12))
    ]
    assert_allclose(found.coefs[:12], alone, rtol=1e-6, atol=1e-7)
    assert found.n_failed == 0


@given(problems(), st.booleans(), st.booleans())
def test_penalised_fits_meet_their_conditions_of_optimality(problem, standardize, wide):
    family, X, y = problem
    if wide and len(y) == 14:
        X = plain.data(14, 30)[0]
    w = np.linspace(1, 2, len(y))
    offset = np.cos(np.arange(len(y))) / 2
    scale = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal()) if standardize else 1
    for kind in (mca.Lasso, mca.Ridge):
        path = mca.fit(
            X,
            y,
            kind(n_alphas=6, select=None, standardize=standardize),
            family=family,
            weights=w,
            offset=offset,
        )
        for fit in path:
            slopes = fit.coef.to_numpy()[1:] * scale
            gradient = (w * fit.residuals) @ X / scale
            alpha = fit.tuning["alpha"]
            assert w @ fit.residuals == pytest.approx(0, abs=1e-7)
            if kind is mca.Ridge:
                assert_allclose(gradient, alpha * slopes, atol=1e-7)
            else:
                assert_allclose(
                    gradient[slopes != 0] / w.sum(), alpha * np.sign(slopes[slopes != 0]), atol=1e-8
                )
                assert (abs(gradient) / w.sum() <= alpha * (1 + 1e-6) + 1e-9).all()
        assert kind is mca.Ridge or (path[0].rank == 1 < path[1].rank)


@each_family
def test_a_penalty_of_0_and_a_full_relaxation_are_maximum_likelihood(family):
    X, y = plain_glm.data(family)
    for kind in (mca.Lasso, mca.Ridge):
        path = mca.fit(X, y, kind([0.05, 0, 5], select=None), family=family)
        assert_allclose(path[1].coef, plain_glm.fit(family, X, y).coef)
        assert_allclose(path[0].coef, mca.fit(X, y, kind(0.05), family=family).coef, atol=1e-9)
    relaxed = mca.fit(X, y, mca.Lasso(0.08, relax=1), family=family)
    assert 1 < relaxed.rank < 5
    assert_allclose(relaxed.coef, mca.fit(X, y, mca.GLM(relaxed.selected), family=family).coef)


@each_family
@pytest.mark.parametrize("kind", [mca.Lasso, mca.Ridge, mca.Nested, mca.Forward, mca.BestSubset])
def test_tuning_goes_by_the_familys_loss(family, kind):
    X, y = plain_glm.data(family, 90)
    labels = np.arange(90) % 3
    options = {"alpha": [1, 0.1, 0.01]} if kind in (mca.Lasso, mca.Ridge) else {}
    found = mca.fit(X, y, kind(select="cv", folds=labels, **options), family=family)
    linear = np.empty((90, len(found.curve)))
    for train, test in plain.splits_of(labels):
        path = mca.fit(X[train], y[train], kind(select=None, **options), family=family)
        linear[test] = path.predict(X[test], scale="link")
    losses = plain_glm.deviances(family, y[:, None], linear).mean(0) / (2 if family == "binomial" else 1)
    assert_allclose(found.curve.score, losses)
    assert found.curve.chosen.argmax() == losses.argmin()


@each_family
def test_every_subsets_held_out_losses_are_those_of_assess(family):
    X, y = plain_glm.data(family, 50, 3)
    options = {"family": family, "test": plain_glm.data(family, 20, 3, seed=5), "folds": 4, "seed": 0}
    found = mca.all_subsets(X, y, scores=["aic", "kfold", "loocv"], **options)
    frame = found.to_frame()
    assert list(frame) == ["terms", "size", "deviance", "aic", "kfold", "loocv", "test_loss"]
    for row in frame.itertuples():
        assessed = mca.assess(X, y, mca.GLM(row.terms), methods=["kfold", "loocv"], **options)
        assert_allclose([row.kfold, row.loocv, row.test_loss], assessed.to_frame().estimate)
        assert row.aic == pytest.approx(mca.fit(X, y, mca.GLM(row.terms), family=family).criteria["aic"])
    assert found.best("kfold").selected == frame.terms[frame.kfold.idxmin()]
    leaders = mca.all_subsets(X, y, by="kfold", n_best=1, **options)
    assert_allclose(leaders.to_frame().kfold, found.curve("kfold"))


def test_a_search_that_cannot_finish_is_refused_or_stopped():
    X, y = plain_glm.data("binomial", 200, 45)
    for search in (mca.best_subsets, mca.all_subsets):
        with pytest.raises(ValueError, match="max_size"):
            search(X, y, family="binomial")
    assert not mca.best_subsets(X, y, family="binomial", time_limit=0.01).proven
    assert len(mca.best_subsets(X, y, family="binomial", max_size=1)) == 2


@pytest.mark.parametrize("mean", [0.05, 3, 9.9, 10, 60, 3e6])
def test_poisson_draws_and_their_expected_deviance(mean):
    truth = mca.Truth(np.zeros(40_000), np.full(40_000, mean), family="poisson")
    y = mca.simulate(truth, mca.GLM([]), n_replicates=1, seed=0).dataset(0)[1]
    edges = np.unique(stats.poisson.ppf(np.linspace(0.001, 0.999, 30), mean))
    observed = np.bincount(np.searchsorted(edges, y), minlength=len(edges) + 1)
    assert stats.chisquare(observed, 40_000 * np.diff([0, *stats.poisson.cdf(edges, mean), 1])).pvalue > 0.001
    counts = np.arange(*stats.poisson.ppf([1e-14, 1 - 1e-14], mean) + np.array([0, 1]))
    exact = stats.poisson.pmf(counts, mean) @ plain_glm.deviances("poisson", counts, np.log(mean))
    assert POISSON.expected_deviance(np, np.log([mean]))[0] == pytest.approx(exact)


@each_family
def test_a_replicate_is_scored_against_the_true_means(backend, family):
    X, _ = plain.data(50, 2)
    linear = X @ [0.8, 0] - 0.2
    truth = mca.Truth.linear(X, [0.8, 0], -0.2, family=family)
    metrics = plain_glm.metrics(family)
    del metrics["r2"], metrics["mae"]
    sim = mca.simulate(
        truth,
        metrics=list(metrics),
        methods="kfold",
        folds=np.arange(50) % 2,
        n_replicates=3,
        keep=True,
        seed=0,
    )
    rows = sim.replicates.set_index(["replicate", "metric"])
    values = np.arange(2 if family == "binomial" else 40)[:, None]
    chances = (
        stats.bernoulli.pmf(values, special.expit(linear))
        if family == "binomial"
        else stats.poisson.pmf(values, np.exp(linear))
    )
    outcomes = values.repeat(50).astype(float)
    for index in range(3):
        y = sim.dataset(index)[1]
        fitted = plain.predict(plain_glm.fit(family, X, y).coef, X)
        assessed = mca.assess(
            X, y, family=family, metrics=list(metrics), methods="kfold", folds=np.arange(50) % 2
        )
        for name, metric in metrics.items():
            assert rows.kfold[index, name] == pytest.approx(assessed["kfold", name].value)
            expected = metric(outcomes, np.tile(fitted, len(values)), chances.ravel())
            assert rows.in_sample[index, name] == pytest.approx(expected, abs=1e-8)


@each_family
def test_a_large_sample_agrees_with_theory(family):
    truth = mca.Truth.gaussian(400, [0.5, 0.3, 0], family=family)
    sim = mca.simulate(
        truth, metrics=["deviance", "calibration_intercept"], n_replicates=400, seed=0
    ).to_frame()
    assert set(sim.procedure) == {"GLM"}
    plain.assert_within_mcse(sim.set_index("quantity").loc["df"], 4)
    by_metric = sim.set_index(["metric", "quantity"])
    plain.assert_within_mcse(by_metric.loc["deviance", "optimism"], 2 * 4 / 400)
    plain.assert_within_mcse(by_metric.loc["calibration_intercept", "out_of_sample"], 0)


def test_the_true_auc_on_new_rows():
    def draw_x(key, n):
        return jax.random.normal(key, (n, 1))

    def concordant(other, event):
        return special.expit(event) * special.expit(-other) * np.exp(-(event**2 + other**2) / 2) / (2 * np.pi)

    def true_auc(truth):
        return plain.table(mca.simulate(truth, metrics="auc", n_replicates=20, seed=0)).loc["out_of_sample"]

    expected = 4 * integrate.dblquad(concordant, -9, 9, -9, lambda event: event)[0]
    drawn = mca.Truth.random(200, draw_x, lambda X: jax.nn.sigmoid(X[:, 0]), family="binomial")
    plain.assert_within_mcse(true_auc(drawn), expected)
    assert_allclose(true_auc(mca.Truth.gaussian(200, [1], family="binomial")).estimate, expected, atol=1e-4)


def test_a_study_counts_its_separations_and_knows_its_family(tmp_path):
    def study(count, family="binomial", **options):
        return mca.study(
            lambda n: mca.Truth.gaussian(n, [2, 1], family=family),
            {"n": [10]},
            n_replicates=count,
            seed=0,
            **options,
        )

    study(20, out=tmp_path)
    extended = study(40, out=tmp_path)
    assert_frame_equal(extended.to_frame(), study(40).to_frame(), check_dtype=False)
    assert extended.n_separated == study(40).n_separated > 0
    for changed in ({"family": "poisson"}, {"loss": "squared"}):
        with pytest.raises(ValueError, match="other work"):
            study(40, out=tmp_path, **changed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mca.Truth.gaussian(9, [1], snr=1, family="binomial"), "no effect"),
        (lambda: mca.Truth(np.ones(3), [0.1, 0.5, 1.5], family="binomial"), "holds 1.5"),
        (lambda: mca.simulate(mca.Truth.gaussian(9, [1]), family="poisson"), "Give it to the Truth"),
    ],
)
def test_truths_that_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
