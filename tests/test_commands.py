import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import mcassess as mca
from mcassess._cli import session
from mcassess._cli.main import app

from . import plain

FRAME = plain.with_factors()


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    FRAME.assign(id=range(60), site=[f"s{i // 2}" for i in range(60)]).to_csv(
        tmp_path / "data.csv", index=False
    )
    return tmp_path / "data.csv"


def test_assess_gives_the_apis_table(file):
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
        (["--target", "Y", "--drop", "id"], "Did you mean 'y'"),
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
    session.use_compilation_cache()
    assert os.environ.get("JAX_COMPILATION_CACHE_DIR") == (
        str(tmp_path / "mcassess") if state == "new" else None
    )
    assert state != "new" or (tmp_path / "mcassess").stat().st_mode & 0o777 == 0o700
