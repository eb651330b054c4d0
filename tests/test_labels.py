"""Labelled arguments, text columns, dropped rows and splitters."""

import sys

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold

import mcassess as mca

from . import plain

FRAME = plain.with_factors().set_axis(np.arange(100, 160))
X = FRAME[["a", "b", "c"]]
Y = FRAME.y
FOLDS = pd.Series(np.arange(60) % 4, FRAME.index)
LABELLED = {
    "y": lambda move: mca.fit(X, move(Y)),
    "weights": lambda move: mca.fit("y ~ a", FRAME, weights=move(1 + FOLDS)),
    "weights beside an array": lambda move: mca.fit(X.to_numpy(), Y, weights=move(1 + FOLDS)),
    "groups": lambda move: mca.cp(X, Y, groups=move(FOLDS)),
    "folds": lambda move: mca.assess(X, Y, methods="kfold", folds=move(FOLDS)),
    "inner folds": lambda move: mca.fit(X, Y, mca.Forward("cv", folds=move(FOLDS))),
    "subsets' folds": lambda move: mca.all_subsets(X, Y, scores="kfold", folds=move(FOLDS)),
    "test y": lambda move: mca.all_subsets(X, Y, test=(X, move(Y))),
    "test weights": lambda move: mca.all_subsets(X, Y, test=(X, Y, move(1 + FOLDS))),
    "new responses": lambda move: mca.optimism(X, Y, new_responses=move(Y)),
    "a frame of them": lambda move: mca.optimism(X, Y, new_responses=move(FRAME[["y", "d"]]).T),
    "truth": lambda move: mca.optimism(X, Y, truth=mca.Truth(move(X), 0.0), n_resamples=5),
    "mean": lambda move: mca.Truth(X, move(Y)),
    "sigma": lambda move: mca.Truth.linear(X, [1, 0, 0], sigma=move(1 + FOLDS)),
    "a simulation's folds": lambda move: mca.simulate(mca.Truth(X, Y), n_replicates=2, folds=move(FOLDS)),
}


@pytest.mark.parametrize("name", LABELLED)
def test_rows_are_never_paired_against_their_labels(name):
    LABELLED[name](lambda values: values)
    LABELLED[name](lambda values: values.reset_index(drop=True))
    with pytest.raises(ValueError, match="another order"):
        LABELLED[name](lambda values: values[::-1])
    with pytest.raises(ValueError, match="other index labels"):
        LABELLED[name](lambda values: values.set_axis(values.index + 1))


def test_coefficients_are_matched_by_name():
    coef = pd.Series({"c": 3.0, "a": 1.0, "b": 2.0})
    for given in (coef, coef.to_dict(), [1, 2, 3], pd.Series([1, 2, 3])):
        assert_allclose(mca.Truth.linear(X, given).fixed_mean(), X @ [1, 2, 3])
    assert_allclose(mca.Truth.linear(X.to_numpy(), {"x2": 2, "x1": 1, "x3": 3}).fixed_mean(), X @ [1, 2, 3])
    for given in (coef.rename({"c": "d"}), pd.Series([3, 2, 1], [2, 1, 0])):
        with pytest.raises(ValueError, match="coef has"):
            mca.Truth.linear(X, given)
    cov = X.cov()
    assert mca.Truth.gaussian(9, coef, cov=cov[::-1]).null_error == pytest.approx(1 + (X @ [1, 2, 3]).var())


def test_one_new_row_is_matched_by_name():
    fit = mca.fit(X, Y)
    assert_allclose(fit.predict(X.iloc[3][::-1]), fit.fitted[[3]])
    line = mca.fit(X.a, Y)
    assert_allclose(line.predict(X.a), line.fitted)


@pytest.mark.parametrize("form", ["{}", "{}%", "${}.50", "1,{}", "{} kg"])
def test_numbers_held_as_text_are_refused_unless_they_are_a_few_codes(form):
    frame = FRAME[["y"]].assign(power=[form.format(100 + row % 25) for row in range(60)])
    for arguments in (("y ~ power", frame), (frame, "y")):
        with pytest.raises(ValueError, match=r"25 different numbers as text.*to_numeric.*category"):
            mca.fit(*arguments)
    assert mca.fit("y ~ C(power)", frame).rank == mca.fit(frame.astype({"power": "category"}), "y").rank == 25
    assert mca.fit(frame.assign(power=[form.format(100 + row % 5) for row in range(60)]), "y").rank == 5


def test_numbers_held_as_bytes_are_refused_too():
    with pytest.raises(ValueError, match="17 different numbers as text"):
        mca.fit(FRAME[["y"]].assign(power=[b"%d" % (row % 17) for row in range(60)]), "y")


def test_text_with_hardly_two_rows_a_level_is_refused():
    with pytest.raises(ValueError, match=r"'name' has 46 levels in 60 rows.*category"):
        mca.fit(FRAME.assign(name=[f"car {row % 46}" for row in range(60)]), "y")
    assert mca.fit(FRAME[["y"]].assign(site=[f"s{row // 2}" for row in range(60)]), "y").rank == 30


def test_test_rows_are_weighted():
    frame = FRAME.assign(w=np.tile([1, 0, 50.0], 20))
    train, test = frame[:40], frame[40:]
    errors = test.y - mca.fit("y ~ a + b", train, weights="w").predict(test)
    for search in (mca.all_subsets, mca.best_subsets):
        for found in (
            search("y ~ a + b", train, weights="w", test=test),
            search("y ~ a + b", train, weights=train.w, test=test),
            search(train[["a", "b", "w"]], train.y, weights="w", test=(test, test.y)),
            search(train[["a", "b"]], train.y, weights=train.w.to_numpy(), test=(test, test.y, test.w)),
        ):
            assert found.curve("test_mse")[2] == pytest.approx(np.average(errors**2, weights=test.w))
    with pytest.warns(UserWarning, match="count equally.*column 'w'"):
        found = mca.all_subsets("y ~ a + b", train, weights="w", test=test.drop(columns="w"))
    assert found.curve("test_mse")[2] == pytest.approx(np.mean(errors**2))


def test_every_report_of_dropped_rows_names_the_columns():
    frame = FRAME.assign(a=FRAME.a.mask(FOLDS == 0), g=FRAME.g.mask(FRAME.index < 102))
    named = r"a \(15\), g \(2\)"
    for call in (mca.fit, mca.cp, mca.assess, mca.best_subsets, mca.all_subsets, mca.stability):
        with pytest.warns(UserWarning, match=f"Dropped 16 of 60 rows for missing values in {named}"):
            found = call(frame, "y")
        assert found.missing == {"a": 15, "g": 2} and "16, in a (15), g (2)" in repr(found)
    with pytest.warns(UserWarning, match=f"16 of 60 test rows.*{named}"):
        mca.all_subsets("y ~ a + g", FRAME, test=frame)
    with pytest.warns(UserWarning, match=r"np.log\(b\) \(\d+\)"):
        mca.fit("y ~ np.log(b)", FRAME)
    with pytest.warns(UserWarning, match=r"x1 \(15\)"):
        mca.best_subsets(frame[["a", "b"]].to_numpy()[None], Y.to_numpy()[None])
    with pytest.raises(ValueError, match=r"no complete rows.*b \(45\), a \(15\)"):
        mca.fit(frame.assign(b=frame.b.mask(FOLDS > 0)), "y")


GROUPS = np.array(list("qdzbhxkcmfwa")).repeat([9, 1, 7, 3, 5, 5, 2, 8, 6, 4, 7, 3])
SPLITTERS = {
    "predefined": (PredefinedSplit(FOLDS), None),
    "consecutive": (KFold(4), None),
    "shuffled": (KFold(4, shuffle=True, random_state=0), None),
    "groups": (GroupKFold(4), GROUPS),
    "strata": (StratifiedKFold(3), None),
}


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("name", SPLITTERS)
def test_a_splitter_sees_the_rows_and_groups_as_given(name):
    splitter, groups = SPLITTERS[name]
    holed = X.to_numpy().copy()
    holed[:7, 0] = np.nan
    y = (Y > 1).to_numpy(float)
    splits = list(splitter.split(holed, y, groups))
    errors = []
    for train, test in splits:
        train, test = train[train >= 7], test[test >= 7]
        errors.extend(y[test] - LinearRegression().fit(holed[train], y[train]).predict(holed[test]))
    for folds in (splitter, splits, iter(splits)):
        found = mca.assess(holed, y, methods="kfold", folds=folds, groups=groups)
        assert found["kfold"].value == pytest.approx(np.mean(np.square(errors)))


@pytest.mark.parametrize("folds", [PredefinedSplit([0, 1] * 20), PredefinedSplit([0, 1] * 40), GroupKFold(3)])
def test_a_splitter_that_does_not_suit_the_rows_is_refused(folds):
    with pytest.raises(ValueError, match=f"folds={type(folds).__name__}"):
        mca.assess(X, Y, folds=folds)


def as_polars(frame):
    return pl.from_pandas(frame).with_columns(pl.col("g").cast(pl.Enum(list(frame.g.cat.categories))))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("convert", [as_polars, pa.Table.from_pandas])
def test_other_libraries_tables_give_the_fit_of_pandas(convert):
    frame = plain.with_factors().astype({"g": pd.CategoricalDtype(["w", "u", "v"]), "h": str})
    frame.loc[3, "a"] = np.nan
    frame.loc[5, "g"] = np.nan
    table = convert(frame)
    for arguments in (lambda data: (data, "y"), lambda data: ("y ~ a * g + h", data)):
        found = mca.fit(*arguments(table))
        expected = mca.fit(*arguments(frame))
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
        assert "g[T.u]" in found.to_frame().index
        assert_allclose(found.predict(table), expected.predict(frame))


def test_the_baseline_of_a_polars_categorical_is_not_its_first_row():
    columns = {"g": list("cab") * 3, "y": [1.0, 2, 4, 2, 3, 4, 0, 1, 7]}
    table = pl.DataFrame(columns, schema_overrides={"g": pl.Categorical})
    pd.testing.assert_frame_equal(mca.fit(table, "y").to_frame(), mca.fit(columns, "y").to_frame())


def test_arrays_and_pandas_do_not_import_narwhals(monkeypatch):
    for module in ("narwhals", "narwhals.stable.v2"):
        monkeypatch.setitem(sys.modules, module, None)
    for predictors in (
        X,
        X.a,
        X.to_numpy(),
        jnp.asarray(X.to_numpy()),
        X.to_numpy().tolist(),
        X.to_dict("list"),
    ):
        mca.fit(predictors, Y).predict(predictors)
