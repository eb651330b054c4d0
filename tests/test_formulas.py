"""A formula gives the fit of the columns that it means, made by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import mcassess as mca

from . import plain

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")


def data(n=60):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 9, n),
            "z": rng.normal(size=n),
            "g": np.resize(list("abc"), n),
            "h": rng.choice(list("uvw"), n),
            "k": np.arange(n) % 4,
            "flag": rng.random(n) < 0.5,
            "year": rng.integers(1940, 2020, n).astype("int16"),
        }
    )
    return frame.assign(y=9 + frame.x**2 / 3 + frame.z + 2 * (frame.g == "b") + rng.normal(size=n))


D = data()


def dummies(values, base=True):
    coded = pd.get_dummies(values, drop_first=not base).to_numpy(float)
    return np.where(pd.isna(values).to_numpy()[:, None], np.nan, coded)


def assert_is_the_fit_of(fit, columns, y, intercept=True):
    X = np.column_stack(columns).astype(float)
    y = np.asarray(y, float)
    rows = np.flatnonzero(~np.isnan(X).any(1) & ~np.isnan(y))
    coef, rank = plain.lm(X[rows], y[rows], intercept=intercept)
    assert (list(fit.rows), fit.rank) == (list(rows), rank)
    assert_allclose(fit.fitted, plain.predict(coef, X[rows]), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("y", "scale(y)"),
        ("y", "center(y)"),
        ("a.b", "np.log(`a.b`)"),
        ("a.b", "np.log(a.b)"),
        ("exp", "np.log(exp)"),
        ("a b", "Q('a b')"),
        ("yield", "np.sqrt(`yield`)"),
        ("np", "np.log(np)"),
        ("y", "y.rank()"),
    ],
)
def test_a_dot_never_holds_what_the_response_reads(name, left):
    frame = D[["x", "z", "y"]].rename(columns={"y": name})
    assert mca.fit(f"{left} ~ .", frame).selected == ("x", "z")


@given(st.lists(st.text(" 01.:`'~+_aC(", max_size=4), min_size=3, max_size=3, unique=True))
def test_every_column_becomes_a_term_whatever_its_name(names):
    frame = D[["x", "z", "k", "y"]].set_axis([*names, "y"], axis=1)
    fit = mca.fit("y ~ .", frame)
    assert list(fit.coef.index[1:]) == names
    assert_is_the_fit_of(fit, [D.x, D.z, D.k], D.y)
    assert_allclose(fit.predict(frame.iloc[:, ::-1]), fit.fitted)


def test_numbered_columns_and_a_factor_of_one_level():
    frame = pd.DataFrame(D[["x", "z", "k"]].to_numpy()).assign(one="same", y=D.y)
    assert mca.fit("y ~ .", frame).selected == mca.fit(frame, "y").selected == ("0", "1", "2", "one")
    assert_is_the_fit_of(mca.fit("y ~ `1` + `0`:`1` - 1", frame), [D.z, D.x * D.z], D.y, intercept=False)


@pytest.mark.parametrize(
    "call",
    [
        lambda: mca.assess(D, D.y),
        lambda: mca.assess(D, D.y.to_numpy()),
        lambda: mca.assess(D, np.log(D.y)),
        lambda: mca.oob(D[["x", "y"]].to_numpy(), D.y.to_numpy()),
        lambda: mca.best_subsets(D.assign(copy=D.y), "y"),
        lambda: mca.fit("y ~ .", D.assign(copy=D.y)),
        lambda: mca.fit("np.log(y) ~ x + y", D),
        lambda: mca.fit("y ~ x + I(y > 12)", D),
        lambda: mca.fit("y ~ x:y", D),
        lambda: mca.fit("y ~ y.diff()", D),
        lambda: mca.fit("I(y - x) ~ x + y", D),
    ],
)
def test_a_predictor_that_is_the_response_is_refused(call):
    with pytest.raises(ValueError, match="response"):
        call()


def test_a_response_may_be_fitted_on_its_baseline_and_its_lags():
    assert_is_the_fit_of(mca.fit("I(y - x) ~ x", D), [D.x], D.y - D.x)
    assert_is_the_fit_of(mca.fit("y ~ lag(y) + y.shift(2)", D), [D.y.shift(1), D.y.shift(2)], D.y)


HOLED = D.assign(
    x=D.x.mask(D.index == 20), y=D.y.mask(D.index == 30), flag=D.flag.astype("boolean").mask(D.index == 5)
)
FLAG = HOLED.flag.astype(float)
YEAR = D.year.astype(float)
with np.errstate(invalid="ignore"):
    LOG_Z = np.log(D.z)


def where_known(values, source):
    return values.astype(float).mask(source.isna())


MEANINGS = {
    "lag(x)": [HOLED.x.shift()],
    "x.diff() + z": [HOLED.x.diff(), D.z],
    "x.shift(2).abs()": [HOLED.x.shift(2)],
    "x.rolling(3).mean()": [HOLED.x.rolling(3).mean()],
    "center(lag(x))": [HOLED.x.shift()],
    "lag(scale(x))": [HOLED.x.shift()],
    "poly(lag(x), 2)": [HOLED.x.shift(), HOLED.x.shift() ** 2],
    "I(lag(x) > 4)": [where_known(HOLED.x.shift() > 4, HOLED.x.shift())],
    "lag(x > 4)": [where_known(HOLED.x > 4, HOLED.x).shift()],
    "C(np.floor(np.log(z)))": [dummies(np.floor(LOG_Z))],
    "C(np.log(z) > -1)": [where_known(LOG_Z > -1, LOG_Z)],
    "C(np.digitize(np.log(z), [-1]))": [where_known(LOG_Z > -1, LOG_Z)],
    "C(np.log(z).gt(-1))": [where_known(LOG_Z > -1, LOG_Z)],
    "np.greater(-1, np.log(z))": [where_known(LOG_Z > -1, LOG_Z)],
    "I(h.ne(h.shift()))": [where_known(D.h.ne(D.h.shift()), D.h.shift())],
    "lag(g).str.startswith('a')": [where_known(D.g.shift() == "a", D.g.shift())],
    "I(year.astype(int)**7 / 1e23)": [YEAR**7 / 1e23],
    "I(np.log1p(z > 0) + z)": [np.log(2) * (D.z > 0) + D.z],
    "C(lag(g))": [dummies(D.g.shift())],
    "np.where(z > 0, np.log(z), 0)": [LOG_Z.fillna(0)],
    "np.where(x > 4, 'high', 'low')": [where_known(HOLED.x > 4, HOLED.x)],
    "year + I(year**2) + C(year > 1980)": [YEAR - 1980, (YEAR - 1980) ** 2, YEAR > 1980],
    "C(year * year > 1980 * 1980)": [YEAR > 1980],
    "I(flag & (z > 0))": [FLAG * (D.z > 0)],
    "I(~flag | (z > 0))": [1 - FLAG * (D.z <= 0)],
    "I(flag ^ (z > 0))": [abs(FLAG - (D.z > 0))],
    "I((k > 1) + (z > 0))": [1.0 * (D.k > 1) + (D.z > 0)],
    "I(-flag) + C(k)": [FLAG, dummies(D.k)],
    "C(flag):z": [FLAG * D.z, D.z],
    "I(g == 'b')": [D.g == "b"],
    "factor(k)": [dummies(D.k)],
    "sqrt(x) + exp10(z)": [HOLED.x**0.5, 10**D.z],
    "Q('x') + {z**2}": [HOLED.x, D.z**2],
    "z.map(lambda x: max(x, 0))": [D.z.clip(0)],
    "`z`.abs() + I(sum([z**power for power in (1, 3)]))": [abs(D.z), D.z + D.z**3],
    "z + 2:x": [D.z, HOLED.x],
    "z %in% g": [dummies(D.g), dummies(D.g) * D[["z"]].to_numpy()],
}


@pytest.mark.parametrize("right", MEANINGS)
def test_only_incomplete_rows_are_dropped_and_types_do_not_matter(right):
    fit = pickle.loads(pickle.dumps(mca.fit(f"y ~ {right}", data=HOLED)))
    assert_is_the_fit_of(fit, MEANINGS[right], HOLED.y)
    predicted = fit.predict(HOLED.set_axis(np.arange(60)[::-1]))
    assert_allclose(predicted[fit.rows], fit.fitted)
    assert np.isnan(np.delete(predicted, [*fit.rows, 30])).all()


@pytest.mark.parametrize("right", ["x.fillna(0) + C(x.isna())", "np.where(np.isnan(x), 0, x) + I(x.notna())"])
def test_a_term_that_deals_with_missing_values_keeps_their_rows(right):
    fit = mca.fit(f"y ~ {right}", HOLED)
    assert_is_the_fit_of(fit, [HOLED.x.fillna(0), HOLED.x.isna()], HOLED.y)
    assert np.isfinite(fit.predict(HOLED)).all()


def test_a_factor_may_be_in_single_precision():
    fit = mca.fit("y ~ C(dose)", D.assign(dose=np.float32(D.k / 10)))
    assert_is_the_fit_of(fit, [dummies(D.k)], D.y)
    assert_allclose(fit.predict(D.assign(dose=np.float32(D.k / 10))), fit.fitted)


def test_dates_parts_and_arrows_flags():
    dates = pd.Series(pd.date_range("1990-01-01", periods=60, freq="200D"))
    fit = mca.fit("y ~ date.dt.month + I(date.dt.year**3)", D.assign(date=dates))
    assert_is_the_fit_of(fit, [dates.dt.month, (1.0 * dates.dt.year) ** 3 / 1e9], D.y)
    flags = D.flag.astype("bool[pyarrow]").mask(D.index == 2)
    fit = mca.fit("y ~ C(flag)", D.assign(flag=flags))
    assert_is_the_fit_of(fit, [where_known(D.flag, flags)], D.y)


def test_levels_are_named_by_their_values_as_given():
    fit = mca.fit("y ~ C(k) + C(flag) + C(year // 40) + C(g, Treatment('c'))", HOLED)
    expected = ["C(k)[T.1]", "C(flag)[T.True]", "C(year // 40)[T.49]", "C(g, Treatment('c'))[T.a]"]
    assert set(expected) <= set(fit.coef.index)


@pytest.mark.parametrize(
    "right",
    [
        "I(x - x.mean())",
        "I(x / x.max())",
        "C(x > np.median(x))",
        "I((x - np.mean(x))**2 / len(x))",
        "I(center(x) * center(x))",
        "bs(x, knots=np.quantile(x, [0.3, 0.6]))",
        "x.clip(upper=x.quantile(0.9))",
        "I(x - x[g == 'a'].mean())",
    ],
)
def test_a_prediction_does_not_depend_on_the_other_new_rows(right):
    fit = mca.fit(f"y ~ {right}", HOLED)
    complete = HOLED.iloc[fit.rows]
    assert_allclose(fit.coef, mca.fit(f"y ~ {right}", complete).coef)
    assert_allclose([fit.predict(complete[row : row + 1])[0] for row in range(5)], fit.fitted[:5])


@pytest.mark.parametrize(
    "right", ["x.rank()", "x.cumsum()", "C(x.rank() > 30)", "x.groupby(g).transform('mean')"]
)
def test_what_cannot_be_fixed_is_fitted_but_refused_for_new_rows(right):
    fit = mca.fit(f"y ~ {right} + z", D)
    for call in (lambda: fit.predict(D[:1]), lambda: mca.all_subsets(f"y ~ {right}", D, test=D)):
        with pytest.raises(ValueError, match=r"center\(x\) or scale\(x\)"):
            call()
    assert_allclose(mca.fit(f"y ~ {right} + z", D, mca.OLS("z")).predict(D), mca.fit("y ~ z", D).fitted)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - Z", "Did you mean 'z'"),
        ("y ~ x - z", r"removes nothing.*I\(a - z\)"),
        ("y ~ -z + x", "removes nothing"),
        ("y ~ . - np.log(x)", "removes nothing"),
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ np.log(x)^2", r"I\(np.log\(x\)\*\*2\)"),
        ("y ~ x*x", r"I\(x\*x\)"),
        ("y ~ z + (1/x)", r"I\(1/x\)"),
        ("y**2 ~ x", r"I\(y \*\* 2\)"),
        ("y - x ~ z", r"I\(y - x\)"),
        ("y ~ I(x^2)", r"I\(x\*\*2\)"),
        ("y ~ I(year^2) + C(year > 1980)", r"I\(x\*\*2\)"),
        ("y ~ C(k^2)", r"I\(x\*\*2\)"),
        ("y ~ ns(x, 3)", r"cr\("),
        ("y ~ as.factor(k)", r"C\(x\)"),
        ("y ~ ifelse(x > 2, 1, 0)", "np.where"),
        ("y ~ sin(x)", "np.sin"),
        ("y ~ poly(x, 2, raw=TRUE)", "Write True"),
        ("y ~ np.log(X)", "Did you mean 'x'"),
        ("y ~ np.log(class)", "backticks"),
        ("y ~ I(x.mean())", "a value for each row"),
        ("y ~ I(x > 0 & z > 2)", "each in brackets"),
        ("y ~ I(x > 0 and z > 2)", "each in brackets"),
        ("y ~ log(x, 2)", r"log\(x\) / log\(2\)"),
        ("y ~ np.maximum(x, z, k)", "takes 2"),
        ("y ~ scale(1e160 * x)", "overflow"),
        ("y ~ x | g", "one model"),
        ("y ~ C(k, levels=[0, 1])", "does not list"),
    ],
)
def test_what_would_be_ignored_or_misread_is_refused_with_the_spelling_that_works(formula, message):
    with pytest.raises(ValueError, match=message):
        mca.fit(formula, D)


def test_removals_that_change_nothing_by_design_are_accepted():
    assert mca.fit("y ~ . - x - y - year - flag - g - h", D, weights="x").selected == ("z", "k")


@pytest.mark.parametrize("term", ["I(x**2)", "I( x ** 2 )", "g:x", "x : g", 'C(h, Treatment("v"))'])
def test_a_term_may_be_named_as_it_was_written(term):
    found = mca.best_subsets("y ~ x*g + I(x**2) + C(h, Treatment('v'))", D, include=term)
    assert found.to_frame()["size"].min() == (3 if ":" in term else 1)


def test_a_spline_is_extrapolated_by_its_last_polynomials():
    fit = mca.fit("y ~ bs(x, df=5)", D)
    knots = np.pad(np.quantile(D.x, np.linspace(0, 1, 4)), 3, "edge")
    beyond = np.array([0, D.x.max() + 0.1, 12])
    expected = fit.coef.iloc[0] + BSpline(knots, np.append(0, fit.coef.iloc[1:]), 3)(beyond)
    assert_allclose(fit.predict({"x": beyond}), expected)


@pytest.mark.parametrize(
    "arguments",
    [("y ~ x + z + h + np.log(year)", D), (D[["x", "z", "h", "year", "y"]], "y")],
    ids=["formula", "frame"],
)
def test_only_the_selected_terms_are_needed_to_predict(arguments):
    for procedure in (mca.BestSubset(1), mca.OLS("x"), mca.Lasso(3.0)):
        fit = mca.fit(*arguments, procedure)
        for new in (D[["x"]], D.assign(z=np.nan, h="unseen", year=np.inf)):
            assert_allclose(fit.predict(new), fit.fitted)
    with pytest.raises(ValueError, match="no column 'x'"):
        fit.predict(D[["z"]])
    assert_allclose(mca.fit(*arguments, mca.OLS([])).predict(D[[]]), np.full(60, D.y.mean()))


def test_an_arrays_unselected_columns_may_be_missing():
    fit = mca.fit(D[["x", "z"]].to_numpy(), D.y, mca.OLS("x1"))
    assert_allclose(fit.predict(np.column_stack([D.x, np.full(60, np.inf)])), fit.fitted)


@pytest.mark.parametrize(
    "formula",
    ["0 + g + h + x", "g/x + h/x", "g:x + h:x", "g:h + g:C(k)", "0 + x + C(g, Sum) + C(h, Sum) + g:z"],
)
def test_each_subset_is_the_model_that_its_terms_name(formula):
    lead = "y ~ 0" if formula.startswith("0") else "y ~ 1"
    new = data(90)[60:]
    for row in mca.all_subsets(f"y ~ {formula}", D, test=new).to_frame().itertuples():
        alone = mca.fit(" + ".join([lead, *row.terms]), D)
        assert (row.rss, row.aic) == pytest.approx((alone.rss, alone.criteria["aic"]))
        assert row.test_mse == pytest.approx(np.mean((new.y - alone.predict(new)) ** 2))
        assert_allclose(mca.fit(f"y ~ {formula}", D, mca.OLS(row.terms)).predict(new), alone.predict(new))


def test_a_term_alone_is_whole_in_a_frame_and_without_its_lower_orders():
    group_means = D.groupby("h").y.transform("mean")
    fit = mca.fit(D[["g", "h"]], D.y, mca.OLS("h"), intercept=False)
    assert_allclose([fit.fitted, fit.predict(D)], [group_means] * 2)
    assert_allclose(mca.fit("y ~ g*x", D, mca.OLS("g:x")).fitted, mca.fit("y ~ g:x", D).fitted)
    options = {"methods": ["kfold", "oob"], "n_resamples": 30, "intercept": False, "seed": 0}
    within = mca.assess(D[["g", "h"]], D.y, mca.OLS("h"), **options)
    assert_allclose(within.to_frame(), mca.assess(D[["h"]], D.y, **options).to_frame())
    assert "h[base]" not in mca.fit(D[["g", "h"]], D.y, intercept=False).coef
