"""A study's folder is reused for the same work, and for no other."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mcassess as mca
from mcassess import extend
from mcassess._simulation.experiment import Experiment

from . import plain
from .conftest import REFERENCE
from .test_process import output_of
from .test_studies import contents

X = plain.data(20, 2)[0]


@pytest.fixture
def computed(monkeypatch):
    counts = []
    call = Experiment.__call__
    monkeypatch.setattr(
        Experiment,
        "__call__",
        lambda self, batch: (
            counts.append(batch.padded if batch.is_part else batch.count) or call(self, batch)
        ),
    )
    return counts


def run(out, truth, procedure=None, **options):
    options = {"n_replicates": 100, "seed": 1, **options}
    with mca.options(compile_above=np.inf, block_size=100):
        return mca.study(lambda: truth, {}, procedure, out=out, **options)


def drawn(mean):
    return mca.Truth.random(20, lambda key, n: jax.random.normal(key, (n, 1)), mean)


def mean_unless_above(limit):
    return mca.Custom(lambda X, y, w: jnp.minimum(w @ y / w.sum(), limit), lambda mean, X: mean)


CHANGES = {
    "sigma beside a huge intercept": lambda new: [
        mca.Truth.gaussian(20, [1, 0], sigma=1 + new, intercept=1.7e9)
    ],
    "a small coefficient": lambda new: [mca.Truth.gaussian(20, [1e4, 1e-3 * new])],
    "the noise": lambda new: [mca.Truth(X, 0.0, noise="t30" if new else "t31")],
    "one row's mean": lambda new: [mca.Truth(X, 1e9 + new * (np.arange(20) == 7))],
    "the columns' names": lambda new: [
        mca.Truth.linear(pd.DataFrame(X, columns=["b", "a"] if new else ["a", "b"]), [1, 0]),
        mca.OLS(["a"]),
    ],
    "a far tail": lambda new: [drawn(lambda X: X[:, 0] + new * jnp.maximum(X[:, 0] - 4, 0))],
    "a model, in a few replicates": lambda new: [mca.Truth(X, 0.0), mean_unless_above(0.4 if new else 9.0)],
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_that_alters_any_figure_is_refused(name, tmp_path, computed):
    first = run(tmp_path, *CHANGES[name](0))
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"other work.*another folder"):
        run(tmp_path, *CHANGES[name](1))
    assert contents(tmp_path) == before
    computed.clear()
    assert_frame_equal(run(tmp_path, *CHANGES[name](0)).to_frame(), first.to_frame())
    assert not computed


def test_kept_coefficients_are_checked_where_the_errors_would_be_the_same(tmp_path):
    run(tmp_path, drawn(lambda X: X[:, 0]), keep=True, n_population=400)
    with pytest.raises(ValueError, match="other work"):
        run(tmp_path, drawn(lambda X: 2 * X[:, 0]), n_population=400)


def test_a_rewritten_function_that_gives_the_same_figures_resumes_and_is_checked_once(tmp_path, computed):
    first = run(tmp_path, mca.Truth(X, 0.0), mean_unless_above(9.0))
    for expected in (100, 0):
        computed.clear()
        assert_frame_equal(
            run(tmp_path, mca.Truth(X, 0.0), mean_unless_above(8.0)).to_frame(), first.to_frame()
        )
        assert sum(computed) == expected


def test_a_procedure_that_is_a_users_class_is_checked_by_its_figures(tmp_path):
    class Own(extend.Procedure):
        def bind(self, sample, given):
            return OwnFitter(sample)

    class OwnFitter(extend.Fitter):
        traits = extend.Traits(linear=True)

        def solve(self, block):
            fits = extend.least_squares(block)
            return extend.LinearFits(fits.coef * share, fits.k, fits.family)

    share = 0.5
    truth = mca.Truth.gaussian(20, [1, 0])
    assert_frame_equal(run(tmp_path, truth, Own()).to_frame(), run(tmp_path, truth, Own()).to_frame())
    share = 0.6
    with pytest.raises(ValueError, match="other work"):
        run(tmp_path, truth, Own())


def test_the_same_work_resumes_in_another_process_under_another_hash_seed(tmp_path):
    script = f"""
        import mcassess as mca
        from mcassess._simulation.experiment import Experiment

        counts = []
        call = Experiment.__call__
        Experiment.__call__ = lambda self, batch: counts.append(batch.count) or call(self, batch)
        terms = {{"x1", "x2", "x3"}}
        procedures = {{"search": mca.Forward(include=terms), "fixed": mca.OLS(terms)}}
        methods = {{"cp", "gcv", "loocv"}}
        truth = lambda noise: mca.Truth.gaussian(20, [1] * 5, noise=noise)
        grid = {{"noise": {{"normal", "t5", "laplace"}}}}
        mca.study(truth, grid, procedures, methods=methods, n_replicates=9, out={str(tmp_path)!r})
        print(sum(counts))
    """
    assert [output_of(script, PYTHONHASHSEED=seed) for seed in "12"] == ["27\n", "0\n"]


def test_a_damaged_record_loses_neither_the_seed_nor_the_work(tmp_path, computed):
    truth = mca.Truth.gaussian(20, [1])
    first = run(tmp_path, truth, seed=None)
    (tmp_path / "run.json").write_text("{")
    with pytest.raises(ValueError, match=r"run\.json is damaged"):
        mca.load(tmp_path)
    computed.clear()
    assert run(tmp_path, truth, seed=None).seed == first.seed and not computed
    (tmp_path / "run.json").unlink()
    next(tmp_path.glob("pieces/*/*.json")).write_text("{")
    with pytest.raises(ValueError, match=r"run\.json is missing or damaged.*seed"):
        run(tmp_path, truth, seed=None)


def sampled_study(out, slope=1.0, n_replicates=60):
    """The call that wrote the fixture study_format_1_sampled."""
    procedures = {"search": mca.Forward("aic", include=["x1"], exclude=["x3", "x2"])}

    def truth(n):
        return mca.Truth.random(
            n, lambda key, n: jax.random.normal(key, (n, 4)), lambda X: slope * X[:, 0] ** 2
        )

    with mca.options(block_size=100):
        return mca.study(
            truth, {"n": [20]}, procedures, methods=["gcv", "cp"], n_replicates=n_replicates, out=out, seed=3
        )


def test_a_format_1_folder_with_a_sampled_population_extends_and_is_guarded(tmp_path):
    folder = shutil.copytree(REFERENCE / "study_format_1_sampled", tmp_path / "study")
    stored = mca.load(folder)
    assert stored.record["format"] == 1
    with pytest.raises(ValueError, match="other work"):
        sampled_study(folder, slope=1.001)
    assert_frame_equal(sampled_study(folder).to_frame(), stored.to_frame(), check_dtype=False)
    extended = sampled_study(folder, n_replicates=200)
    fresh = sampled_study(None, n_replicates=200)
    assert len(list(folder.glob("pieces/*/*.npz"))) == 2
    assert_frame_equal(extended.to_frame(), fresh.to_frame(), check_dtype=False, rtol=1e-9)
    assert_frame_equal(extended.estimators(), fresh.estimators(), check_dtype=False, rtol=0.02)


def test_a_format_1_folder_resumes_whatever_order_its_sets_came_in(tmp_path):
    folder = shutil.copytree(REFERENCE / "study_format_1_sampled", tmp_path / "study")
    stored = mca.load(folder)
    procedures = {"search": mca.Forward("aic", include={"x1"}, exclude={"x2", "x3"})}
    truth = mca.Truth.random(20, lambda key, n: jax.random.normal(key, (n, 4)), lambda X: X[:, 0] ** 2)
    with mca.options(block_size=100):
        again = mca.study(
            lambda n: truth, {"n": [20]}, procedures, methods={"cp", "gcv"}, n_replicates=60, out=folder
        )
    assert_frame_equal(again.to_frame(), stored.to_frame(), check_dtype=False)


def kept_study(out, slope=1.0, n_replicates=40):
    """The call that wrote the fixture study_format_2."""
    mean = mca.Custom(lambda X, y, w: w @ y / w.sum(), lambda mean, X: mean)
    with mca.options(block_size=100, compile_above=np.inf):
        return mca.study(
            lambda n: mca.Truth.gaussian(n, [slope]),
            {"n": [20]},
            {"ols": mca.OLS(), "mean": mean},
            methods="nested_cv",
            folds=3,
            repeats=2,
            n_population=400,
            n_replicates=n_replicates,
            keep=True,
            out=out,
            seed=5,
        )


def assert_same_tables(one, other):
    assert_frame_equal(one.to_frame(), other.to_frame(), check_dtype=False, rtol=1e-9)
    assert_frame_equal(one.estimators(), other.estimators(), check_dtype=False, rtol=1e-9)
    assert_frame_equal(in_order(one.replicates), in_order(other.replicates), check_dtype=False, rtol=1e-9)
    assert_frame_equal(in_order(one.coefs), in_order(other.coefs), check_dtype=False, rtol=1e-9)


def in_order(kept):
    """Kept rows come piece by piece, so their order depends on where a study was resumed."""
    return kept.sort_values(["procedure", "replicate"], ignore_index=True)


def test_a_format_2_folder_opens_resumes_extends_and_is_guarded(tmp_path):
    folder = shutil.copytree(REFERENCE / "study_format_2", tmp_path / "study")
    stored = mca.load(folder)
    assert stored.record["format"] == 2
    assert len(stored.replicates) == len(stored.coefs) == 2 * 40
    pieces = contents(folder / "pieces")
    with pytest.raises(ValueError, match="other work"):
        kept_study(folder, slope=1.001)
    assert contents(folder / "pieces") == pieces

    assert_same_tables(kept_study(folder), stored)
    (piece,) = folder.glob("pieces/*/*.npz")
    assert piece.read_bytes() == pieces[piece]

    assert_same_tables(kept_study(folder, n_replicates=100), kept_study(None, n_replicates=100))
    assert len(list(folder.glob("pieces/*/*.npz"))) == 2
