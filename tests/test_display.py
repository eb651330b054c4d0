import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

import mcassess as mca

from . import plain, plain_glm

FRAME = plain.with_factors().rename(columns={"a": "<b>$a_{$", "y": "<i>y"})
DATA = FRAME, "<i>y"
X, Y = plain.data(40, 6)
TRUTH = mca.Truth.gaussian(40, [2, 1, 0.5, 0, 0, 0], 0.3)
PATHS = {"best": mca.BestSubset(None), "nested": mca.Nested(None)}
EVENTS = FRAME.assign(**{"<i>y": np.where(plain_glm.data("binomial")[1], "<i>yes", "<b>$no")}), "<i>y"
COUNTS = plain_glm.data("poisson")


def risks():
    return mca.validate(*EVENTS, family="binomial", n_resamples=30, seed=0)


RESULTS = {
    "logistic_fit": (lambda: mca.fit(*EVENTS, family="binomial"), {}),
    "poisson_line": (lambda: mca.fit(COUNTS[0][:, 0], COUNTS[1], family="poisson"), {}),
    "ratio_test": (
        lambda: mca.f_test(*(mca.fit(*COUNTS, mca.GLM(terms), family="poisson") for terms in ([0], None))),
        {},
    ),
    "subsets_of_counts": (
        lambda: mca.all_subsets(*COUNTS, family="poisson", test=COUNTS),
        {"kind": "train_test"},
    ),
    **{
        f"risks_{kind}": (risks, {"kind": kind}) for kind in ("calibration", "roc", "decision", "instability")
    },
    "fit": (lambda: mca.fit(*DATA), {}),
    "line": (lambda: mca.fit("y ~ bs(a, df=4)", plain.with_factors()), {}),
    "path": (lambda: mca.fit(*DATA, mca.Lasso(n_alphas=20, select=None)), {}),
    "f_test": (lambda: mca.f_test(mca.fit(X[:, :2], Y), mca.fit(X, Y)), {}),
    "assessment": (lambda: mca.assess(*DATA, seed=0), {}),
    "assessment_path": (lambda: mca.assess(X, Y, mca.Forward(None), n_resamples=50, seed=0), {}),
    "curve": (lambda: mca.fit(*DATA, mca.Lasso(n_alphas=9, relax=[0, 1]), seed=0), {"kind": "curve"}),
    "curve_by_size": (lambda: mca.fit(*DATA, mca.BestSubset()), {"kind": "curve"}),
    "estimator": (lambda: mca.fit(X, Y, KNeighborsRegressor()), {}),
    "validation": (lambda: mca.validate(*DATA, n_outer=5, seed=0), {}),
    "instability": (lambda: mca.validate(X, Y, KNeighborsRegressor(), seed=0), {"kind": "instability"}),
    "comparison": (lambda: mca.compare(*DATA, {"<i>$a_{$": mca.OLS(), "bic": mca.Forward()}, seed=0), {}),
    "metrics": (
        lambda: mca.simulate(TRUTH, metrics=["r2", "mse"], n_replicates=20, seed=0),
        {"kind": "bias_variance"},
    ),
    "cp": (lambda: mca.cp(X, Y), {}),
    "optimism": (lambda: mca.optimism(X, Y, truth=mca.Truth(X, 1 + X[:, :2].sum(1)), seed=0), {}),
    "subsets": (lambda: mca.all_subsets(*plain.data(40, 13)), {"score": "bic"}),
    "train_test": (lambda: mca.all_subsets(X, Y, test=plain.data(99, 6, 1)), {"kind": "train_test"}),
    "terms": (lambda: mca.best_subsets(*DATA), {"kind": "terms"}),
    "stack": (lambda: mca.best_subsets(np.stack([X, X[::-1]]), np.stack([Y, Y])), {}),
    "stability": (lambda: mca.stability(*DATA, n_resamples=100, seed=0), {}),
    "bias_variance": (lambda: mca.simulate(TRUTH, mca.Nested(None), n_replicates=200, seed=0), {}),
    "df": (lambda: mca.simulate(TRUTH, PATHS, n_replicates=200, seed=0), {"kind": "df"}),
    "estimators": (
        lambda: mca.simulate(
            TRUTH, [mca.OLS(), mca.Forward()], methods=["cp", "kfold"], n_replicates=99, seed=0
        ),
        {},
    ),
    "df_of_one_model": (lambda: mca.simulate(TRUTH, n_replicates=20, seed=0), {"kind": "df"}),
    "estimators_path": (
        lambda: mca.simulate(TRUTH, PATHS, methods="cp", n_replicates=20, seed=0),
        {"kind": "estimators"},
    ),
    "cp_path": (lambda: mca.cp(X, Y, mca.Nested(None)), {}),
    "replicates": (lambda: mca.simulate(TRUTH, methods="loocv", n_replicates=500, keep=True, seed=0), {}),
    "study": (
        lambda: mca.study(
            lambda n, snr: mca.Truth.gaussian(n, [1, 0, 0], snr=snr),
            {"n": [20, 40], "snr": [0.1, 1.0, 5.0]},
            [mca.OLS(), mca.Forward()],
            n_replicates=50,
            seed=0,
        ),
        {},
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_pickles_prints_and_plots(name):
    make, options = RESULTS[name]
    with mca.options(compile_above=np.inf):
        result = pickle.loads(pickle.dumps(make()))
    assert len(result.to_frame()) and len(repr(result).splitlines()) > 3
    page = result._repr_html_()
    assert "<table" in page and "<i>" not in page and "<b>$" not in page
    figure, given = plt.subplots(1, 2 if name == "study" else 1, layout="constrained")
    assert result.plot(ax=given, **options) is given
    assert all(ax.lines or ax.collections or ax.patches for ax in figure.axes)
    figure.canvas.draw()
    plt.close(figure)


def dots_of(ax):
    return [line.get_xdata()[0] for line in ax.lines if len(line.get_xdata()) == 1]


def test_the_lines_are_the_estimates():
    found = mca.assess(X, Y, seed=0)
    assert dots_of(found.plot()) == list(found.to_frame().estimate)
    assert [line.get_xdata()[0] for line in found.plot(kind="histogram").lines] == sorted(
        found.to_frame().estimate
    )
    subsets = mca.all_subsets(X, Y)
    assert list(subsets.plot("bic").lines[0].get_ydata()) == list(subsets.curve("bic"))
    plt.close("all")


@pytest.mark.parametrize("metrics", [["r2", "mse"], ["mse", "r2"]])
def test_only_the_first_metric_is_drawn(metrics):
    found = mca.assess(X, Y, methods=["cp", "oob", "kfold"], metrics=metrics, n_resamples=50, seed=0)
    frame = found.to_frame()
    ax = found.plot()
    named = {"r2": "R²", "mse": "Mean squared error"}
    assert dots_of(ax) == list(frame[frame.metric == metrics[0]].estimate)
    assert ("Mallows's Cp" in [label.get_text() for label in ax.get_yticklabels()]) == (metrics[0] == "mse")
    assert ax.get_xlabel() == named[metrics[0]]
    assert found["oob", metrics[1]].plot().get_xlabel() == f"{named[metrics[1]]} in each draw"
    plt.close("all")


def test_only_the_first_metric_is_drawn_along_a_path():
    found = mca.assess(X, Y, mca.Nested(None), methods=["cp", "kfold"], metrics=["r2", "mse"], seed=0)
    ax = found.plot()
    line, best = ax.lines
    assert list(line.get_ydata()) == list(found["kfold", "r2"].value)
    assert list(best.get_ydata()) == [found["kfold", "r2"].value.max()]
    assert ax.get_ylabel() == "R²"
    assert found["cp"].plot().get_ylabel() == "Mean squared error"
    plt.close("all")


def test_a_simulation_takes_its_axes_first():
    _, ax = plt.subplots()
    assert mca.simulate(TRUTH, n_replicates=20, seed=0).plot(ax) is ax
    plt.close("all")
