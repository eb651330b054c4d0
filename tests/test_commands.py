import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import mcassess as mca
from mcassess._cli import cache, spec
from mcassess._cli.main import app

from . import plain, plain_glm

FRAME = plain.with_factors()


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    FRAME.assign(id=range(60), site=[f"s{i // 2}" for i in range(60)]).to_csv(
        tmp_path / "data.csv", index=False
    )
    return tmp_path / "data.csv"


def test_assess_gives_the_apis_table(file, uncompiled):
    found = invoke(
        "assess",
        file,
        "--target",
        "y",
        "--drop",
        "id",
        "--groups",
        "site",
        "--select",
        "bic",
        "--seed",
        3,
        "--json",
    )
    expected = mca.assess(FRAME, "y", mca.BestSubset("bic"), groups=np.arange(60) // 2, seed=3).to_frame()
    records = pd.DataFrame(json.loads(found.stdout, parse_constant=pytest.fail)).set_index("method")
    assert list(records.index) == list(expected.index)
    assert_allclose(records, expected)
    assert "g (3 levels), h (4 levels)" in found.stderr


@pytest.mark.parametrize("by", ["rss", "test_mse"])
def test_subsets_gives_the_apis_table(file, tmp_path, by):
    test = plain.with_factors(20, 5)
    test.to_parquet(tmp_path / "test.parquet")
    options = [
        "--include",
        "b",
        "--max-size",
        3,
        "--n-best",
        2,
        "--scores",
        "bic,loocv",
        "--by",
        by,
        "--json",
    ]
    found = invoke(
        "subsets", file, "--formula", "y ~ a*g + b + c", "--test", tmp_path / "test.parquet", *options
    )
    expected = mca.all_subsets(
        "y ~ a*g + b + c", FRAME, include="b", max_size=3, n_best=2, scores=["bic", "loocv"], test=test, by=by
    ).to_frame()
    records = pd.DataFrame(json.loads(found.stdout))
    assert list(map(tuple, records.terms)) == list(expected.terms)
    assert_allclose(records.iloc[:, 1:], expected.iloc[:, 1:])


@pytest.mark.parametrize("command", ["assess", "subsets"])
def test_names_stay_text_and_the_output_says_what_was_done(tmp_path, command):
    names = {"a": "[red]a[/red] $x_{$", "b": "__import__('os').abort()", "y": "\x1b[2Jy"}
    frame = FRAME.rename(columns=names).replace({"h": {"k": "J"}})
    frame.loc[[2, 7], "c"] = np.nan
    frame.to_csv(tmp_path / "data.csv", index=False)
    found = invoke(command, tmp_path / "data.csv", "--target", names["y"], "--plot", tmp_path / "plot.png")
    assert found.exit_code == 0 and "\x1b" not in found.output
    assert "missing values: 2" in found.stdout and "differ only by case" in found.stderr
    assert command == "assess" or names["a"] in found.stdout
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "yy", "--drop", "id"], "Did you mean 'y'"),
        (["--target", "V1"], "--no-header"),
        (["--target", "y", "--factor", "y"], "must be numbers"),
        (["--formula", "y ~ a", "--factor", "g"], "no effect"),
        (["--target", "y", "--decimal", ";"], "give . or ,"),
        (["--target", "y", "--drop", "id", "--weights", "site"], "'site' holds text"),
        (["--target", "y"], "'id' looks like an identifier"),
        (["--formula", "y ~ ."], "'id' looks like an identifier"),
        (["--target", "g", "--drop", "id,site"], "numeric column"),
        (["--target", "y", "--drop", "y"], "both dropped"),
        ([], "--target NAME or --formula"),
        (["--formula", "y ~ a", "--select", "bicc"], "Did you mean 'bic'"),
        (["--formula", "y ~ a", "--plot", "plot.doc"], ".png"),
    ],
)
def test_mistakes_exit_with_2(file, options, message):
    found = invoke("assess", file, *options)
    assert (found.exit_code, found.stdout) == (2, "")
    assert message in found.stderr and found.stderr.count("\n") == 1


def records_of(*arguments):
    found = invoke(*arguments, "--json")
    assert found.exit_code == 0, found.stderr
    return pd.DataFrame(json.loads(found.stdout))


def assert_same_subsets(records, expected):
    expected = expected.to_frame()
    assert list(map(tuple, records.terms)) == list(expected.terms)
    assert_allclose(records.iloc[:, 1:], expected.iloc[:, 1:])


@pytest.mark.filterwarnings("ignore:Dropped")
def test_the_data_options_apply_to_the_test_file_too(tmp_path):
    names = [f"V{place}" for place in range(1, 8)]
    clean = []
    for name, frame in {"train.csv": FRAME, "test.csv.gz": plain.with_factors(20, 5)}.items():
        frame = frame.replace({"g": {"u": "NA"}}).set_axis(names, axis=1)
        frame.loc[3, "V1"] = np.nan
        frame.to_csv(tmp_path / name, index=False, header=False, na_rep="-200.0")
        clean.append(frame)
    options = ["--no-header", "--missing", "-200", "--test", tmp_path / "test.csv.gz"]
    records = records_of("subsets", tmp_path / "train.csv", "--target", "V7", *options)
    assert_same_subsets(records, mca.best_subsets(clean[0], "V7", test=clean[1]))


def test_missing_codes_are_named_even_if_no_rows_remain(tmp_path):
    frame = FRAME.assign(alley=["NA", "NA", "Pave", "Grvl"] * 15, pool=["Gd", "Ex", "NA", "NA"] * 15)
    frame.assign(unused="?").to_csv(tmp_path / "data.csv", index=False)
    command = ["subsets", tmp_path / "data.csv", "--target", "y", "--drop", "unused"]
    found = invoke(*command)
    alley, pool, error = found.stderr.splitlines()
    assert found.exit_code == 2 and error.startswith("error")
    assert "'alley': 30 cells are read as missing: 'NA' (30)" in alley and '--missing ""' in pool
    assert_same_subsets(records_of(*command, "--missing", ""), mca.best_subsets(frame, "y"))


def test_names_in_another_case(tmp_path):
    frame = FRAME.assign(w=1.0, site=np.arange(60) // 2, k=[1, 2, 5] * 20)
    frame.rename(columns=str.upper).to_csv(tmp_path / "data.csv", index=False)
    frame.to_csv(tmp_path / "test.csv", index=False)
    names = ["--target", "y", "--drop", "c,d", "--groups", "site", "--weights", "w", "--factor", "k"]
    records = records_of(
        "subsets", tmp_path / "data.csv", *names, "--include", "b", "--test", tmp_path / "test.csv"
    )
    frame = frame.drop(columns=["c", "d"]).astype({"k": "category"}).rename(columns=str.upper)
    assert_same_subsets(
        records, mca.best_subsets(frame, "Y", groups="SITE", weights="W", include="B", test=frame)
    )


def test_an_exact_name_wins_and_several_fits_are_refused(tmp_path):
    frame = FRAME.rename(columns={"a": "bmi", "b": "BMI"})
    frame.to_csv(tmp_path / "data.csv", index=False)
    frame.drop(columns="bmi").to_csv(tmp_path / "test.csv", index=False)
    command = ["subsets", tmp_path / "data.csv", "--target"]
    assert_same_subsets(records_of(*command, "BMI"), mca.best_subsets(frame, "BMI"))
    assert "fits the columns 'bmi', 'BMI'" in invoke(*command, "Bmi").stderr
    assert "has only 'BMI'" in invoke(*command, "y", "--test", tmp_path / "test.csv").stderr


@pytest.mark.parametrize("model", [("--target", "y"), ("--formula", "y ~ ."), ("--formula", "y ~ a + C(k)")])
@pytest.mark.parametrize(
    ("codes", "test_codes"),
    [
        (["1", "2", "10"], ["10.0", "2.0"]),
        (["1.0", "1.1", "1.10"], ["1.10", "1"]),
        (["7", "007", "x"], ["007", "7"]),
    ],
)
def test_a_test_file_has_the_training_files_levels(tmp_path, model, codes, test_codes):
    train = FRAME[["a", "y"]].assign(k=codes * 20)
    test = plain.with_factors(20, 5)[["a", "y"]].assign(k=test_codes * 10)
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    records = records_of(
        "subsets", tmp_path / "train.csv", *model, "--factor", "k", "--test", tmp_path / "test.csv"
    )
    test = test.replace({"k": {"10.0": "10", "2.0": "2", "1": "1.0"}}).astype({"k": "category"})
    expected = mca.best_subsets(train.astype({"k": "category"}), "y", test=test).to_frame()
    assert_allclose(records.test_mse, expected.test_mse)


@pytest.mark.parametrize("label", ["2014-10-{:02}", "1234567890123456789{}", "{}%"])
def test_groups_may_be_anything(tmp_path, label):
    groups = np.arange(60) // 2
    FRAME.assign(site=list(map(label.format, groups))).to_csv(tmp_path / "data.csv", index=False)
    options = ["--groups", "site", "--methods", "kfold", "--seed", 1]
    records = records_of("assess", tmp_path / "data.csv", "--target", "y", *options)
    expected = mca.assess(FRAME, "y", groups=groups, methods="kfold", seed=1).to_frame()
    assert_allclose(records.estimate, expected.estimate)


@pytest.mark.parametrize(("cell", "message"), [("1O", "'1O' is not a number"), ("NA", "row 3 is missing")])
def test_a_specs_file_is_refused_in_its_own_terms(tmp_path, cell, message):
    (tmp_path / "x.csv").write_text(f"a,b\n1,2\n3,{cell}\n4,7\n")
    (tmp_path / "spec.toml").write_text("[truth]\nsigma = 1\nx_file = 'x.csv'")
    found = invoke("simulate", tmp_path / "spec.toml", "--out", tmp_path / "out")
    assert found.exit_code == 2 and message in found.stderr and " --" not in found.stderr


def test_a_column_that_a_formula_removes_is_neither_checked_nor_reported(file):
    found = invoke("assess", file, "--formula", "y ~ . - id - site", "--methods", "train", "--json")
    assert json.loads(found.stdout)[0]["estimate"] == pytest.approx(mca.fit(FRAME, "y").rss / 60)
    assert "site" not in found.stderr and "No rows were dropped" in found.stderr


@pytest.mark.parametrize(
    "right",
    ["np.where(flag, x, 0)", "I(flag == True) + I(flag & (x > 0))", "I(k == 2)", "C(k, Treatment(2))"],
)
def test_a_formulas_code_sees_flags_and_numbered_levels_as_such(right, tmp_path):
    X, y = plain.data(60, 2)
    frame = pd.DataFrame({"y": y, "x": X[:, 0], "flag": X[:, 1] > 0, "k": np.arange(60) % 3 + 1})
    frame.loc[5, "x"] = np.nan
    frame = frame.astype({"flag": object})
    frame.loc[7, "flag"] = None
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    frame[:40].to_csv(train, index=False)
    frame[40:].replace({"flag": {True: "TRUE", False: "FALSE"}}).to_csv(test, index=False)
    factor = ["--factor", "k"] if "k" in right else []
    found = invoke("subsets", train, "--formula", f"y ~ {right}", "--test", test, *factor, "--json")
    with warnings.catch_warnings(action="ignore"):
        fit = mca.fit(f"y ~ {right}", frame[:40])
    largest = json.loads(found.stdout)[-1]
    assert largest["rss"] == pytest.approx(fit.rss)
    assert largest["test_mse"] == pytest.approx(np.mean((fit.predict(frame[40:]) - y[40:]) ** 2))


def test_help_does_not_import_jax(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "mcassess", "--help"]
    found = subprocess.run(
        command,
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    )
    assert "subsets" in found.stdout and "jax" not in found.stderr


@pytest.mark.parametrize("state", ["new", "shared", "impossible"])
def test_the_compilation_cache_is_private_or_unused(tmp_path, monkeypatch, state):
    if state == "shared":
        (tmp_path / "mcassess").mkdir()
        (tmp_path / "mcassess").chmod(0o777)
    elif state == "impossible":
        (tmp_path / "mcassess").touch()
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    cache.use_compilation_cache()
    assert os.environ.get("JAX_COMPILATION_CACHE_DIR") == (
        str(tmp_path / "mcassess") if state == "new" else None
    )
    assert state != "new" or (tmp_path / "mcassess").stat().st_mode & 0o777 == 0o700


def test_a_spec_can_name_any_exported_procedure_that_needs_no_code(tmp_path, monkeypatch):
    class GentleRidge(mca.Ridge):
        pass

    def read(kind):
        (tmp_path / "spec.toml").write_text(f"[truth]\n[procedures]\none = {{ kind = '{kind}' }}")
        return spec.read(tmp_path / "spec.toml")["procedures"]["one"]

    with pytest.raises(ValueError, match="from: ols, best_subset, forward, backward, nested, ridge, lasso"):
        read("custom")
    monkeypatch.setattr(mca, "GentleRidge", GentleRidge, raising=False)
    monkeypatch.setattr(mca, "__all__", [*mca.__all__, "GentleRidge"])
    assert type(read("gentle_ridge")) is GentleRidge


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("model", [("--target", "y"), ("--formula", "y ~ a + b")])
def test_a_family_and_an_offset_reach_both_commands(tmp_path, family, model):
    X, y = plain_glm.data(family, 60, 3)
    frame = pd.DataFrame(X / [1, 1, 5], columns=["a", "b", "exposure"])
    frame["y"] = np.where(y, "yes", "no") if family == "binomial" else y
    file = tmp_path / "data.csv"
    frame.to_csv(file, index=False)
    given = *model, "--family", family, "--offset", "exposure", "--json"
    options = {"family": family, "offset": "exposure"}

    found = invoke("assess", file, *given, "--methods", "loocv", "--metrics", "mse,calibration_slope")
    expected = mca.assess(frame, "y", methods="loocv", metrics=["mse", "calibration_slope"], **options)
    assert_allclose(pd.DataFrame(json.loads(found.stdout)).estimate, expected.to_frame().estimate)

    found = pd.DataFrame(json.loads(invoke("subsets", file, *given, "--test", file).stdout))
    expected = mca.best_subsets(frame, "y", test=frame, **options).to_frame()
    assert_allclose(found[["deviance", "test_loss"]], expected[["deviance", "test_loss"]])


def test_a_spec_has_a_family(tmp_path):
    (tmp_path / "spec.toml").write_text(
        "seed = 1\nn_replicates = 20\nn_population = 500\nmetrics = ['brier']\n"
        "[truth]\nn = 50\ncoef = [1, 0]\nfamily = 'binomial'\n[procedures]\nfirth = { kind = 'firth' }"
    )
    assert invoke("simulate", tmp_path / "spec.toml", "--out", tmp_path / "out").exit_code == 0
    truth = mca.Truth.gaussian(50, [1, 0], family="binomial")
    options = {"n_replicates": 20, "n_population": 500, "metrics": ["brier"], "seed": 1}
    expected = mca.study(lambda: truth, {}, {"firth": mca.Firth()}, **options).to_frame()
    found = mca.load(tmp_path / "out").to_frame()
    assert list(found.quantity) == list(expected.quantity)
    assert (abs(found.estimate - expected.estimate) < 4 * np.hypot(found.mcse, expected.mcse)).all()
