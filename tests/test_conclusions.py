"""What a result says in words, to how many digits, and what its figures mark."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._results import words

from . import plain, plain_glm

pytestmark = pytest.mark.usefixtures("uncompiled")

X, Y = plain.data(60, 4)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def lead(result):
    return " ".join(repr(result).split("\n\n")[0].split())


def marked(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xdata()[0], line.get_ydata()[0]


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({}, "loocv"),
        ({"procedure": mca.Forward()}, "kfold"),
        ({"test": (X[:9], Y[:9])}, "holdout"),
        ({"folds": mca.Rolling()}, "kfold"),
        ({"methods": ["kfold", "nested_cv"]}, "nested_cv"),
        ({"methods": ["cp", "oob"], "procedure": mca.Forward()}, "oob"),
        ({"methods": ["train", "cp"]}, "cp"),
    ],
)
def test_one_estimate_is_recommended(options, method):
    found = mca.assess(X, Y, n_resamples=50, seed=0, **options)
    assert found.recommended is found[method]
    assert f"({method})" in lead(found)
    assert re.findall(r"^(\w+) .*report this$", repr(found), re.M) == [method]


def test_none_is_recommended_if_all_are_too_low():
    found = mca.assess(X, Y, mca.Forward(), methods=["train", "cp"])
    assert found.recommended is None
    assert repr(found).count("too low") == 2


def test_the_conclusion_is_on_the_responses_scale_beside_the_mean():
    found = mca.assess(X, Y, methods="loocv")
    typical, _, of_the_mean = map(float, re.findall(r"\d+\.\d+", lead(found)))
    assert typical == pytest.approx(found["loocv"].value ** 0.5, rel=5e-3)
    assert of_the_mean == pytest.approx(Y.std(), rel=5e-3)
    assert "no better" not in lead(found)
    noise = np.random.default_rng(0).normal(size=(60, 20))
    assert "no better" in lead(mca.assess(noise, Y, methods="loocv"))


def test_with_an_offset_the_mean_is_a_rate():
    X, y = plain_glm.data("poisson", 60, 2)
    exposure = np.linspace(1, 3, 60)
    found = mca.assess(X, y, family="poisson", offset=np.log(exposure), methods="loocv", metrics="mae")
    expected = abs(y - exposure * y.sum() / exposure.sum()).mean()
    assert f"{expected:.3g} for always" in lead(found)


def test_the_recommended_cross_validation_is_steady_by_default():
    X, y = plain.data(32, 8)

    def spread(**options):
        runs = (mca.assess(X, y, mca.Forward(), n_resamples=2, seed=seed, **options) for seed in range(10))
        return np.std([run.recommended.value for run in runs])

    assert spread() < spread(repeats=1) / 4


def test_a_path_names_its_best_step():
    found = mca.assess(X, Y, mca.Nested(None), methods=["train", "loocv"])
    assert lead(found).startswith(f"Step {found['loocv'].value.idxmin()} ")


def test_terms_fixed_beforehand_get_a_caution():
    assert "chose the terms" in repr(mca.assess(X, Y, mca.OLS(["x1"]), methods="loocv"))
    assert "chose the terms" not in repr(mca.assess(X, Y, methods="loocv"))


def test_a_fit_names_its_terms_and_gives_the_rest_one_line():
    found = mca.fit(X, Y, mca.BestSubset(1))
    assert f"chose 1 of 4 terms: {found.selected[0]}." in lead(found)
    assert len(re.findall(r"^x\d", repr(found), re.M)) == 1
    assert re.search(r"^Left out: x\d, x\d, x\d\.$", repr(found), re.M)


@pytest.mark.parametrize("metric", ["mse", "r2"])
def test_a_comparison_names_its_winner(metric):
    found = mca.compare(X, Y, {"mean": mca.OLS([]), "full": mca.OLS()}, metric=metric, seed=0)
    assert lead(found).startswith('"full" has the best')
    assert 'Better than "mean": "full"' in lead(found)


def test_a_simulation_says_when_its_winner_is_not_clear():
    procedures = {"full": mca.OLS(), "same": mca.OLS(), "mean": mca.OLS([])}
    found = mca.simulate(mca.Truth.gaussian(40, [1, 1]), procedures, n_replicates=50, seed=0)
    assert lead(found).endswith('by "full". Within Monte Carlo error of it: "same".')


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
def test_digits_follow_the_error(value, error):
    text = words.figure(value, error)
    assert abs(float(text) - value) <= error / 20 * (1 + 1e-6)
    assert 10.0 ** -len(text.partition(".")[2]) > error / 100 * (1 - 1e-6) or "." not in text


def test_the_dot_plot_draws_the_interval_that_is_printed():
    found = mca.assess(X, Y, methods="nested_cv", repeats=5, seed=0)
    (segment,) = found.plot().collections[0].get_segments()
    assert_allclose(segment[:, 0], [found["nested_cv"].lower, found["nested_cv"].upper])


@pytest.mark.parametrize("procedure", [mca.Ridge(select=None), mca.Lasso(select=None)])
def test_a_penalised_path_is_drawn_whatever_the_units(procedure):
    def drawn(X):
        ax = mca.fit(X, Y, procedure).plot()
        assert ax.get_xscale() == "log"
        assert sorted(text.get_text() for text in ax.texts) == ["x1", "x2", "x3", "x4"]
        return [line.get_ydata() for line in ax.lines if line.get_label().startswith("x")]

    assert_allclose(drawn(X * [1, 1000, 0.01, 5]), drawn(X), atol=1e-7)


def test_a_tuning_curve_marks_the_minimum_and_the_one_se_line():
    found = mca.fit(X, Y, mca.Lasso(select="cv1se"), seed=0)
    ax = found.plot(kind="curve")
    best = found.curve.loc[found.curve["score"].idxmin()]
    assert marked(ax, "Minimum") == (best["alpha"], best["score"])
    assert marked(ax, "One SE above it")[1] == best["score"] + best["se"]
    assert marked(ax, "Chosen")[0] == found.tuning["alpha"]


def test_a_fit_draws_its_intervals_and_its_responses():
    found = mca.fit(X, Y)
    segments = found.plot(kind="coefficients").collections[0].get_segments()
    assert_allclose([segment[:, 0] for segment in segments], found.intervals().iloc[1:])
    assert_allclose(found.plot(kind="observed").collections[0].get_offsets(), np.c_[found.fitted, Y])


def test_a_word_in_the_wrong_place_gets_the_keyword():
    with pytest.raises(ValueError, match="give kind='observed'"):
        mca.fit(X, Y).plot("observed")
    with pytest.raises(ValueError, match="select='cv1se'"):
        mca.Lasso("cv1se")
