"""The commands that fit, predict and compare, and the files that they write."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._cli.rewording import Rewording

from . import plain
from .test_commands import invoke

pytestmark = pytest.mark.usefixtures("uncompiled")

FRAME = plain.with_factors()
DATA = "data.csv", "--target", "y"
PYTHON = re.compile(r"\w\(\)|\b[a-z_]+=|mca\.|[A-Z]\w+\(")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


CALLS = {
    "fit": lambda: mca.fit(FRAME, "y"),
    "fit --procedure backward:aic --include b": lambda: mca.fit(
        FRAME, "y", mca.Backward("aic", include=["b"])
    ),
    "fit --procedure best-subset:2": lambda: mca.fit(FRAME, "y", mca.BestSubset(2)),
    "fit --procedure ols:a,g": lambda: mca.fit(FRAME, "y", mca.OLS(["a", "g"])),
    "fit --procedure ridge:2.5": lambda: mca.fit(FRAME, "y", mca.Ridge(2.5)),
    "fit --procedure average:bic": lambda: mca.fit(FRAME, "y", mca.Average("bic")),
    "fit --procedure lasso:cv1se --folds 4 --seed 1": lambda: mca.fit(
        FRAME, "y", mca.Lasso(select="cv1se", folds=4), seed=1
    ),
    "validate --procedure forward --n-resamples 40 --seed 1": lambda: mca.validate(
        FRAME, "y", mca.Forward(), n_resamples=40, seed=1
    ),
    "validate --ordered --folds 3": lambda: mca.validate(FRAME, "y", folds=mca.Rolling(3)),
    "validate --test data.csv": lambda: mca.validate(FRAME, "y", test=FRAME),
    "compare --procedure ols --procedure forward:aic --seed 1": lambda: mca.compare(
        FRAME, "y", {"ols": mca.OLS(), "forward:aic": mca.Forward("aic")}, seed=1
    ),
    "assess --procedure ridge:1 --seed 1": lambda: mca.assess(FRAME, "y", mca.Ridge(1.0), seed=1),
    "stability --n-resamples 40 --seed 1": lambda: mca.stability(FRAME, "y", n_resamples=40, seed=1),
    "average --by bic --max-size 3": lambda: mca.average(FRAME, "y", "bic", max_size=3),
    "importance --include a": lambda: mca.importance(FRAME, "y", include=["a"]),
}


@pytest.mark.parametrize("line", CALLS)
def test_a_command_gives_the_table_of_its_call(line, folder):
    name, *options = line.split()
    expected = CALLS[line]().to_frame()
    found = invoke(name, *DATA, *options, "--json", "--csv", "table.csv")
    records = pd.DataFrame(json.loads(found.stdout))
    assert list(records.iloc[:, 0]) == list(expected.index)
    assert_allclose(records.iloc[:, 1:].astype(float), expected.astype(float), atol=1e-12)
    assert_allclose(pd.read_csv("table.csv", index_col=0), expected.astype(float), atol=1e-12)

    printed = invoke(name, *DATA, *options, "--plot", "picture.svg")
    assert not PYTHON.search(printed.output)
    assert "<svg" in (folder / "picture.svg").read_text()


@pytest.mark.parametrize("command", ["fit", "average"])
def test_predictions_follow_the_new_files_rows(command):
    new = plain.with_factors(6, 3).drop(columns="y").assign(id=["007", "1.10", "x", "NA", "", "-3"])
    new.loc[2, "a"] = np.nan
    new[new.columns[::-1]].to_csv("new.csv", index=False)
    found = invoke(command, *DATA, "--predict", "new.csv", "--out", "out.csv")
    written = pd.read_csv("out.csv", dtype={"id": str}, keep_default_na=False, na_values={"prediction": [""]})
    assert list(written) == [*new.columns[::-1], "prediction"]
    assert list(written["id"]) == list(new["id"])
    assert_allclose(written["prediction"], getattr(mca, command)(FRAME, "y").predict(new))
    assert "1 are blank" in found.stderr


@pytest.mark.parametrize(
    "model", [("--target", "y", "--procedure", "ols:a,b"), ("--formula", "y ~ np.exp(a) + b")]
)
def test_new_rows_need_only_the_models_columns(model):
    FRAME[["b", "a"]].to_csv("new.csv", index=False)
    invoke("fit", "data.csv", *model, "--predict", "new.csv", "--out", "out.csv")
    X = np.column_stack([np.ones(60), np.exp(FRAME.a) if "--formula" in model else FRAME.a, FRAME.b])
    assert_allclose(pd.read_csv("out.csv")["prediction"], X @ np.linalg.lstsq(X, FRAME.y)[0])


def test_a_prediction_of_two_classes_is_a_risk():
    frame = FRAME[["a", "b"]].assign(y=np.where(FRAME.c + FRAME.a > 0, "yes", "no"))
    frame.to_csv("data.csv", index=False)
    invoke("fit", *DATA, "--family", "binomial", "--predict", "data.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")["prediction"].mean() == pytest.approx((frame.y == "yes").mean())


def test_decimal_commas_are_written_back(folder):
    FRAME.head(3).to_csv("new.csv", index=False, sep=";", decimal=",")
    invoke("fit", *DATA, "--predict", "new.csv", "--out", "out.csv")
    written = pd.read_csv("out.csv", sep=";", decimal=",")
    assert_allclose(written["prediction"], mca.fit(FRAME, "y").fitted[:3])


def test_users_text_is_not_written_as_a_formula():
    frame = FRAME[["a", "y"]].rename(columns={"a": "=1+1"})
    frame.to_csv("data.csv", index=False)
    frame.head(3).assign(note=["=SUM(A1)", "@x", "-2+3"]).to_csv("new.csv", index=False)
    invoke("fit", *DATA, "--predict", "new.csv", "--out", "out.csv", "--csv", "table.csv")
    written = pd.read_csv("out.csv")
    texts = [*written.columns, *written["note"], *pd.read_csv("table.csv")["term"]]
    assert not any(text.startswith(("=", "@", "-")) for text in texts)
    assert_allclose(written.iloc[:, 0], frame.iloc[:3, 0])


MISTAKES = {
    "fit --csv data.csv": "would overwrite an input",
    "fit --csv link.csv": "would overwrite an input",
    "fit --predict new.csv --out new.csv": "would overwrite an input",
    "validate --test new.csv --csv ./new.csv": "would overwrite an input",
    "fit --predict new.csv --out out.csv --csv out.csv": "a file of its own",
    "fit --csv nowhere/out.csv": "a folder that exists",
    "fit --csv out.xlsx": "--csv writes CSV",
    "fit --plot out.doc": "--plot out.doc",
    "fit --plot-kind curve": "without --plot",
    "fit --plot out.png --plot-kind curve": "Give --plot-kind fit",
    "importance --plot out.png --plot-kind dots": "one picture",
    "fit --predict new.csv": "go together",
    "fit --predict new.csv --out out.csv": "new.csv has no column 'b'",
    "fit --procedure laso": "Did you mean 'lasso'",
    "fit --procedure lasso:-1": "below 0",
    "fit --procedure best_subset:bik": "'bik' is unknown",
    "fit --procedure ridge --max-size 2": "--max-size has no effect",
    "fit --procedure forward --max-size 0 --include a": "--include forces in",
    "fit --folds 3": "--folds has no effect",
    "compare --procedure ols": "twice or more",
    "compare --procedure ols --procedure ols": "names one twice",
    "assess --procedure ols --select bic": "both given",
    "assess --ordered --methods kfold,oob": "--methods oob would let a model see the future",
    "validate --ordered --method loocv": "--method loocv would let a model see the future",
    "subsets --ordered --scores kfold": "see the future",
    "validate --ordered --repeats 2": "Omit --ordered",
    "validate --method holdout": "Give --test FILE",
    "validate --metrics auc": "--family binomial",
    "assess --n-resamples 0": "--n-resamples 0",
    "importance --family poisson": "mcassess average",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_names_flags_and_changes_no_file(line, folder):
    FRAME[["a"]].to_csv("new.csv", index=False)
    (folder / "link.csv").symlink_to("data.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    name, *options = line.split()
    found = invoke(name, *DATA, *options)
    assert found.exit_code == 2
    assert MISTAKES[line] in found.stderr
    assert not PYTHON.search(found.stderr)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_failed_write_leaves_the_earlier_file(folder, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    (folder / "out.csv").write_text("earlier")
    monkeypatch.setattr("os.fsync", fail)
    found = invoke("fit", *DATA, "--csv", "out.csv")
    assert found.exit_code != 0
    assert "No space left" in found.stderr
    assert (folder / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in folder.iterdir()) == ["data.csv", "out.csv"]


def test_rewording_leaves_a_users_names_alone():
    reworded = Rewording(flags=("max_size",))
    assert reworded("max_size=2 is too small for 'max_size'.") == "--max-size 2 is too small for 'max_size'."
