"""A study's coefficients and differences, added procedures, replays, printing and plots."""

import pickle
import shutil
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import mcassess as mca
from mcassess._procedures.ols.procedure import FixedTerms
from mcassess._studies.folder import Folder

from .conftest import REFERENCE
from .test_commands import invoke
from .test_studies import study as study_of_format_1

pytestmark = pytest.mark.usefixtures("uncompiled")

GRID = {"n": [30, 20], "snr": [0.5, 2.0]}
TWO = {"ols": mca.OLS(), "bic": mca.BestSubset()}
THREE = {"ols": mca.OLS(), "lasso": mca.Lasso(n_alphas=5, select="validation"), "bic": mca.BestSubset()}


def truth(n, snr):
    return mca.Truth.gaussian(n, [1, 0.5, 0], snr=snr)


def run(procedures=TWO, count=60, **options):
    return mca.study(truth, GRID, procedures, n_replicates=count, seed=3, **options)


def assert_same(one, other, paired=True):
    for table in ("to_frame", "estimators", "coefficients", "relative_errors"):
        assert_frame_equal(getattr(one, table)(), getattr(other, table)(), rtol=1e-8)
    columns = slice(None) if paired else slice(-1)
    assert_frame_equal(*(study.differences("bic").iloc[:, columns] for study in (one, other)), rtol=1e-8)


def test_the_tables_are_saved_and_extended(tmp_path):
    run(count=40, out=tmp_path)
    run(out=tmp_path)
    assert_same(mca.load(tmp_path), run())
    assert_allclose(pd.read_csv(tmp_path / "coefficients.csv").coverage, run().coefficients().coverage)


@pytest.mark.parametrize("baseline", list(THREE))
def test_a_studys_differences_are_those_of_its_replicates(baseline):
    study = run(THREE, keep=True)
    errors = study.replicates.pivot(
        index=["n", "snr", "replicate"], columns="procedure", values="out_of_sample"
    )
    gaps = errors.drop(columns=baseline).sub(errors[baseline], axis=0).groupby(["n", "snr"])
    rows = (
        study.differences(baseline).query("quantity == 'out_of_sample'").set_index(["n", "snr", "procedure"])
    )
    assert_allclose(rows.difference, gaps.mean().stack()[rows.index])
    assert_allclose(rows.mcse, gaps.sem().stack()[rows.index])


@pytest.mark.parametrize("options", [{}, {"keep": True, "metrics": ["mse", "r2"], "methods": "kfold"}])
def test_a_procedure_is_added_without_redoing_the_others(tmp_path, options):
    before = run(out=tmp_path, **options).differences()
    with mock.patch.object(FixedTerms, "solve", side_effect=AssertionError):
        added = run(THREE, out=tmp_path, **options)
    fresh = run(THREE, **options)
    assert_same(added, fresh, paired=False)
    assert_frame_equal(added.differences().query("procedure == 'bic'").reset_index(drop=True), before)
    by_groups, exact = (one.differences().query("procedure == 'lasso'").mcse for one in (added, fresh))
    assert_allclose((by_groups / exact).mean(), 1, rtol=0.15)
    if options:
        assert_frame_equal(added.replicates, fresh.replicates, check_like=True)
        assert_frame_equal(added.coefs, fresh.coefs, atol=1e-12)
    assert_same(run(THREE, 80, out=tmp_path, **options), run(THREE, 80, **options), paired=False)
    for changed in (TWO, THREE | {"bic": mca.BestSubset("aic")}):
        with pytest.raises(ValueError, match="procedures"):
            run(changed, out=tmp_path, **options)


@pytest.mark.parametrize("afterwards", [TWO, THREE, TWO | {"lasso": mca.Lasso(0.1)}])
def test_an_addition_that_was_stopped_loses_nothing(tmp_path, afterwards):
    run(out=tmp_path)
    with mock.patch.object(Folder, "finish", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        run(THREE, out=tmp_path)
    assert_same(mca.load(tmp_path), run())
    assert_same(run(afterwards, out=tmp_path), run(afterwards), paired=False)


def test_what_format_1_never_stored_is_said_to_be_absent(tmp_path):
    def format_1_study(out):
        procedures = {"OLS": mca.OLS(), "ridge": mca.Ridge(1.0)}
        return study_of_format_1(
            out, grid={"n": [20], "snr": [1]}, procedures=procedures, n_replicates=40, keep=True
        )

    folder = shutil.copytree(REFERENCE / "study_format_1", tmp_path / "old")
    (folder / "coefficients.csv").write_text("my own")
    with pytest.raises(ValueError, match="absent"):
        mca.load(folder).coefficients()
    assert "Monte Carlo" in repr(mca.load(folder))
    added = format_1_study(folder)
    with pytest.warns(UserWarning, match="absent"):
        table = added.coefficients()
    assert (table.bias.notna() == (table.procedure == "ridge")).all()
    fresh = format_1_study(None)
    assert_allclose(added.differences("ridge").difference, fresh.differences("ridge").difference, atol=1e-9)
    assert (folder / "coefficients.csv").read_text() == "my own"


def test_a_replicate_is_replayed(tmp_path):
    study = run(THREE, keep=True, out=tmp_path)
    again = study.replay(41, {"n": 20, "snr": 0.5})
    for found, kept in ((again.to_frame(), study.replicates), (again.coefs, study.coefs)):
        rows = kept.query("n == 20 and snr == 0.5 and replicate == 41").iloc[:, 2:].reset_index(drop=True)
        assert_frame_equal(found, rows, atol=1e-12)
    assert_allclose(mca.fit(again.X, again.y).coef, again.coefs.iloc[0, 2:].astype(float))
    assert_allclose(study.replay(41, 2).y, again.y)
    assert "Replicate 41" in repr(again)
    for arguments, words in (((60, 0), "0 to 59"), ((0, {"n": 20}), "matches 2 cells"), ((0, 4), "0 to 3")):
        with pytest.raises(ValueError, match=words):
            study.replay(*arguments)
    for without_truth in (mca.load(tmp_path), pickle.loads(pickle.dumps(study))):
        with pytest.raises(ValueError, match="same arguments"):
            without_truth.replay(0, 0)


def test_a_study_prints_as_cells_by_procedures():
    study = run()
    assert repr(study).splitlines()[4].split() == ["n", "snr", "ols", "bic"]
    table = study.table()
    assert list(table.index) == [(30, 0.5), (30, 2), (20, 0.5), (20, 2)]
    assert_allclose(table.stack(), study.to_frame().query("quantity == 'out_of_sample'").estimate)
    assert_allclose(study.table(baseline="ols").bic, table.bic - table.ols)
    assert_allclose(study.table("power", term="x2").stack(), study.coefficients().query("term == 'x2'").power)
    assert_allclose(study.table("relative_test_error").loc[30, 2.0], table.loc[30, 2.0] / (1.25 / 2))
    assert len(run(TWO | {"path": mca.Nested(None)}).table()) == 4 * 5


def test_plots_keep_colours_and_share_scales():
    study = run(THREE)

    def colours(panel):
        return {line.get_label(): line.get_color() for line in panel.lines if line.get_label() in THREE}

    panels = study.plot().ravel()
    assert panels[0].get_ylim() == panels[1].get_ylim()
    assert colours(study.plot("model_size").flat[0])["bic"] == colours(panels[0])["bic"]
    relative = study.plot(x="snr", baseline="ols").flat[0]
    assert_allclose(relative.lines[0].get_ydata(), study.table(baseline="ols").lasso[30])
    coverage = study.plot(x="snr", kind="coverage", term="x2").flat[0]
    assert_allclose(coverage.lines[2].get_ydata(), study.table("coverage", term="x2").bic[30])
    loop = study.plot("relative_risk", x="n", kind="nested_loop")
    assert_allclose(loop.patches[0].get_data().values, study.table("relative_risk").ols.iloc[[0, 2, 1, 3]])
    plt.close("all")


def test_a_spec_can_say_it_all(tmp_path):
    pd.DataFrame({"a": np.arange(30) % 7, "b": np.sin(np.arange(30)), "g": list("uvw") * 10}).to_csv(
        tmp_path / "x.csv", index=False
    )
    frame = pd.read_csv(tmp_path / "x.csv")
    truths = {
        'x_file="x.csv"\nplasmode=true\nn=[40]\ncoef={a=1, "g[T.v]"=2}\nlog_sigma={b=0.5}': (
            "a + g",
            mca.Truth.plasmode(frame, {"a": 1, "g[T.v]": 2}, 40, sigma=np.exp(frame.b / 2)),
        ),
        'n = 50\ncoef = [1, 1]\nbinary = [{ x1 = 0.3 }]\nfamily = "binomial"\nprevalence = 0.4\nauc = 0.7': (
            "x1 + x2",
            mca.Truth.gaussian(50, [1, 1], binary={"x1": 0.3}, family="binomial", prevalence=0.4, auc=0.7),
        ),
        'n = 30\ncoef = [1, 1]\nnoise = "gumbel"\nlog_sigma = { x2 = 0.5 }': (
            "x1 + x2",
            mca.Truth.gaussian(30, [1, 1]),
        ),
    }
    for place, (table, (formula, expected)) in enumerate(truths.items()):
        spec = tmp_path / "spec.toml"
        spec.write_text(
            f'n_replicates = 20\nformula = "{formula}"\n[truth]\n{table}\n[procedures.glm]\nkind="glm"'
        )
        result = invoke("simulate", spec, "--out", tmp_path / str(place), "--replay", 3)
        assert result.exit_code == 0 and "Replicate 3" in result.output, result.output
        study = mca.load(tmp_path / str(place))
        assert_allclose(study.coefficients().truth, expected.coef[study.coefficients().term], atol=1e-9)
        if place != 1:
            noise = study.to_frame().set_index("quantity").estimate["noise"]
            assert_allclose(noise, np.exp(0.5) if place else np.exp(frame.b).mean(), rtol=0.02)
