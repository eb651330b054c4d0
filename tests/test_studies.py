import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mcassess as mca
from mcassess._cli import spec
from mcassess._simulation.experiment import Experiment
from mcassess._studies import cell_run
from mcassess._studies.folder import locked

from .plain import assert_within_mcse
from .test_commands import invoke

EXAMPLES = Path(__file__).parents[1] / "examples"
PROCEDURES = {"=ols": mca.OLS(), "path": mca.Forward(None)}


def truth(n, snr, rho=0.2):
    return mca.Truth.gaussian(n, [1, 0, 1], rho, snr=snr)


def study(out=None, function=truth, grid=None, procedures=PROCEDURES, **options):
    options = {"methods": "cp", "n_replicates": 90, "seed": 1, **options}
    with mca.options(block_size=20, compile_above=np.inf):
        return mca.study(function, grid or {"n": [20, 30], "snr": [1, 2.5]}, procedures, out=out, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture
def computed(monkeypatch):
    """Replicates computed, with each block saved as a piece."""
    counts = []
    call = Experiment.__call__
    monkeypatch.setattr(cell_run, "_PIECE_SECONDS", 0)
    monkeypatch.setattr(
        Experiment, "__call__", lambda self, batch: counts.append(batch.count) or call(self, batch)
    )
    return counts


def test_one_tidy_table(tmp_path):
    found = study(keep=True)
    saved = study(tmp_path, keep=True)
    frame = found.to_frame()
    assert list(frame) == ["n", "snr", "procedure", "quantity", "estimate", "mcse", "step"]
    for row in frame[(frame.procedure == "=ols") & (frame.quantity == "optimism")].to_dict("records"):
        assert_within_mcse(row, 2 * 4 * truth(row["n"], row["snr"]).sigma ** 2 / row["n"])
    for other in (saved, mca.load(tmp_path), pickle.loads(pickle.dumps(found))):
        for part in (mca.Study.to_frame, mca.Study.estimators, lambda s: s.replicates, lambda s: s.coefs):
            assert_frame_equal(part(other), part(found))
    means = found.replicates.query("procedure == '=ols'").groupby(["n", "snr"]).cp.mean()
    assert list(means) == pytest.approx(
        list(frame.query("procedure == '=ols' and quantity == 'cp'").estimate)
    )
    assert set(pd.read_csv(tmp_path / "summary.csv").procedure) == {"'=ols", "path"}
    assert {"jax", "mcassess"} <= set(saved.record["versions"])


def test_more_cells_and_replicates_reuse_what_is_saved(tmp_path, computed):
    study(tmp_path, grid={"snr": [2.5]}, constants={"n": 30.0}, n_replicates=47)
    before = {path: content for path, content in contents(tmp_path).items() if path.suffix == ".npz"}
    computed.clear()
    grown = study(tmp_path, seed=None, folds=10)
    assert sum(computed) == 4 * 90 - 47
    assert before.items() <= contents(tmp_path).items()
    assert_frame_equal(grown.to_frame(), study().to_frame(), rtol=1e-10)
    assert_frame_equal(
        study(tmp_path, n_replicates=30).to_frame(), study(n_replicates=30).to_frame(), rtol=1e-10
    )


def test_damage_is_noticed_and_made_good(tmp_path, computed):
    expected = study(tmp_path, keep=True, n_replicates=80)
    rows = expected.replicates
    pieces = sorted(tmp_path.glob("pieces/*/20-*.npz"))
    pieces[0].write_bytes(pieces[0].read_bytes()[:100])
    pieces[1].write_bytes(pieces[1].read_bytes().replace(b"\x00", b"\x01", 900))
    next(tmp_path.glob("replicates/*-60-80-*")).write_bytes(b"")
    with pytest.raises(ValueError, match="damaged"):
        _ = mca.load(tmp_path).replicates
    (tmp_path / "run.json").write_text("{")
    computed.clear()
    mended = study(tmp_path, keep=True, n_replicates=80)
    assert sum(computed) == 60
    assert_frame_equal(mended.to_frame(), expected.to_frame(), check_exact=True)
    assert_frame_equal(mended.replicates, rows)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_resuming_after_a_failed_write(tmp_path, computed, error):
    writes = []

    def failing(descriptor):
        writes.append(descriptor)
        if len(writes) > 8:
            raise error

    with pytest.MonkeyPatch.context() as patch, pytest.raises(type(error)):
        patch.setattr(os, "fsync", failing)
        study(tmp_path)
    with pytest.raises(ValueError, match="not finished"):
        mca.load(tmp_path)
    assert not list(tmp_path.rglob("*.partial"))
    assert_frame_equal(study(tmp_path).to_frame(), study().to_frame(), check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"procedures": PROCEDURES | {"path": mca.Backward(None)}},
        {"methods": "gcv"},
        {"function": lambda n, snr: truth(n, snr, 0.3)},
    ],
)
def test_other_work_is_refused_and_left_whole(tmp_path, change):
    study(tmp_path, grid={"n": [30], "snr": [2.5]})
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="another folder"):
        study(tmp_path, **change)
    assert contents(tmp_path) == before


def test_a_busy_or_foreign_folder_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(ValueError, match="Another run"):
        study(tmp_path)
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(ValueError, match="not a study's"):
        study(tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_a_target_mcse(tmp_path, computed):
    options = {"procedures": mca.OLS(), "target_mcse": {"train": 0.02}, "n_replicates": 10**6}
    found = study(tmp_path, **options)
    assert found.to_frame().query("quantity == 'train'").mcse.max() <= 0.02
    assert found.cells.n_replicates.min() == 500 < found.cells.n_replicates.max() < 3000
    computed.clear()
    assert_frame_equal(study(tmp_path, **options).to_frame(), found.to_frame(), check_exact=True)
    assert not computed
    with pytest.warns(UserWarning, match="did not reach"):
        study(**options | {"n_replicates": 30})


def test_a_folder_in_format_1_opens_and_resumes(tmp_path, computed):
    folder = shutil.copytree(Path(__file__).parent / "reference" / "study_format_1", tmp_path / "study")
    stored = mca.load(folder)
    before = {path: content for path, content in contents(folder).items() if path.suffix == ".npz"}
    assert len(stored.replicates) == 40
    again = study(folder, grid={"n": [20], "snr": [1]}, procedures=mca.OLS(), n_replicates=40, keep=True)
    assert before.items() <= contents(folder).items() and len(list(folder.glob("pieces/*/*.npz"))) == 1
    assert_frame_equal(again.to_frame(), stored.to_frame(), check_dtype=False)


def test_the_command_resumes_after_being_killed(tmp_path):
    (tmp_path / "spec.toml").write_text((EXAMPLES / "study.toml").read_text().replace("20000", "150"))
    slowed = (
        "import time, os; os.fsync = lambda _: time.sleep(0.3); from mcassess._cli.main import main; main()"
    )
    arguments = ["simulate", tmp_path / "spec.toml", "--out"]
    with subprocess.Popen(
        [sys.executable, "-c", slowed, *arguments, tmp_path / "broken"],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("broken/pieces/*/*.npz")):
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    assert not (tmp_path / "broken" / "summary.csv").exists()
    assert (
        invoke(*arguments, tmp_path / "broken").exit_code
        == invoke(*arguments, tmp_path / "whole").exit_code
        == 0
    )
    assert (tmp_path / "broken" / "summary.csv").read_text() == (
        tmp_path / "whole" / "summary.csv"
    ).read_text()
    assert list(pd.read_csv(tmp_path / "whole" / "summary.csv")) == [
        "n",
        "rho",
        "snr",
        "procedure",
        "quantity",
        "estimate",
        "mcse",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n_replicates", "replicates", "'replicates' is unknown"),
        ("nonzero = 3", "nonzero = 9", "nonzero=9"),
        ("0.0, 0.5]", "0.0, 1.5]", "rho=1.5"),
        ("p = 8", "", "p=None"),
        ("[40, 80]", "[40, 9]", "sigma2"),
        ('"bic" }', '"big" }', "procedures.bic: select"),
        ('kind = "ols"', 'kind = "ols", alpha = 1', "procedures.full: 'alpha'"),
        ('"kfold"', '"fold"', "methods"),
        ("[truth]", "[truth", "TOML"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_mistake_in_the_spec_is_found_before_any_work(tmp_path, old, new, message):
    (tmp_path / "spec.toml").write_text((EXAMPLES / "study.toml").read_text().replace(old, new))
    found = invoke("simulate", tmp_path / "spec.toml", "--out", tmp_path / "out")
    assert found.exit_code == 2 and message in found.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("lines", "coef"),
    [
        ("n = 30\np = 5\nnonzero = 3\npattern = 'spaced'", [1, 0, 1, 0, 1]),
        ("n = 30\np = 4\nnonzero = 2\npattern = 'decaying'\nfixed_x = true", [1, 1, 0.5, 0.25]),
        ("n = 30\np = 3\nnonzero = 2\npattern = 'graded'", [10, 0.5, 0]),
        ("n = 30\ncoef = [2, -1]", [2, -1]),
        (f"x_file = '{EXAMPLES / 'diabetes.csv'}'\ndrop = ['progression']\nnonzero = 2", [1, 1, *[0] * 8]),
        (f"x_file = '{EXAMPLES / 'diabetes.csv'}'\nfactor = 'sex'\nnonzero = 2", [1, 1, *[0] * 9]),
    ],
)
def test_truths_of_a_spec(tmp_path, lines, coef):
    (tmp_path / "spec.toml").write_text(f"n_replicates = 2\nkeep = true\n[truth]\nsigma = 1e-9\n{lines}")
    found = mca.study(**spec.read(tmp_path / "spec.toml"))
    assert list(found.coefs.iloc[0, 3:]) == pytest.approx(coef, abs=1e-7)


def test_the_published_comparison_runs():
    arguments = spec.read(EXAMPLES / "sparse_regression.toml")
    arguments["grid"] = {"pattern": ["first"], "rho": [0.35], "snr": [0.05, 6.0]}
    with mca.options(compile_above=np.inf):
        frame = mca.study(**arguments | {"n_replicates": 200}).to_frame()
    error = frame[frame.quantity == "out_of_sample"].pivot(
        index="snr", columns="procedure", values="estimate"
    )
    assert list(error.lasso < error.best_subset) == [True, False]
