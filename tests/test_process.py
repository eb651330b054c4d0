"""What a call leaves in its process, and takes from it."""

import gc
import os
import subprocess
import sys
import textwrap
import threading
import types
import weakref

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mcassess as mca
from mcassess import extend
from mcassess._engine import executables, kernel, workarounds

from . import plain
from .test_procedures import CUSTOM

X, Y = plain.data(30, 3)


def output_of(script, **environment):
    given = {name: value for name, value in (os.environ | environment).items() if value is not None}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, env=given, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_forked_after_compiling_gives_the_same_results():
    script = """
        import multiprocessing, warnings
        import numpy as np, mcassess as mca

        X, y = np.random.default_rng(0).normal(size=(2, 30))
        X[0] = np.nan
        mean = mca.Custom(lambda X, y, w: w @ y / w.sum(), lambda mean, X: mean)

        def results(_):
            with mca.options(compile_above=0), warnings.catch_warnings(record=True) as caught:
                found = [mca.assess(X, y, one, methods="kfold", seed=0) for one in (None, mean)]
            values = [assessment["kfold"].value for assessment in found]
            return *values, any("Dropped 1" in str(warning.message) for warning in caught)

        expected = results(0)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_allclose(pool.apply_async(results, [0]).get(100), expected, rtol=1e-12)
            pool.close()  # so that the child lives to report its coverage
            pool.join()
        print(expected[-1])
    """
    assert output_of(script) == "True\n"


def test_compiled_kernels_are_bounded_and_really_freed(monkeypatch):
    made = []
    jit = kernel._jit

    def watched(*arguments):
        compiled = jit(*arguments)
        made.append(weakref.ref(compiled))
        return compiled

    monkeypatch.setattr(kernel, "_jit", watched)
    monkeypatch.setattr(executables, "EXECUTABLES", executables.Executables())
    monkeypatch.setattr(executables, "_MOST_WEIGHT", 4)
    with mca.options(compile_above=0, threads=1):
        errors = [mca.cp(X[:n], Y[:n]).value for n in (20, 21, 22, 23, 24, 20)]
    gc.collect()
    assert errors[0] == errors[-1]
    assert sum(reference() is not None for reference in made) == 4 < len(made) / 2


def test_jax_takes_only_the_memory_that_it_needs_unless_told_otherwise():
    script = """
        import os, jax, mcassess as mca
        name = "XLA_PYTHON_CLIENT_PREALLOCATE"

        def setting_at_start(**given):
            print(os.environ.get(name))
            raise SystemExit

        jax.local_devices = setting_at_start
        mca.Truth.random(5, lambda key, n: jax.random.normal(key, (n, 1)), lambda X: X[:, 0])
    """
    assert output_of(script, XLA_PYTHON_CLIENT_PREALLOCATE=None) == "false\n"
    assert output_of(script, XLA_PYTHON_CLIENT_PREALLOCATE="true") == "true\n"


def test_a_device_without_float64_is_not_chosen(monkeypatch):
    cpus = jax.local_devices(backend="cpu")
    assert workarounds.jax_has_started()
    metal = [types.SimpleNamespace(platform="METAL")]
    monkeypatch.setattr(jax, "local_devices", lambda backend=None: cpus if backend == "cpu" else metal)
    with jax.default_device(None), mca.options(compile_above=0):
        assert mca.cp(X, Y).value == pytest.approx(mca.fit(X, Y).criteria["cp"], rel=1e-12)
    with pytest.raises(ValueError, match="float64"):
        mca.options(device="METAL").__enter__()


def test_a_truths_pilot_runs_on_the_chosen_device(monkeypatch):
    used = set()
    run_compiled = kernel._run_compiled
    monkeypatch.setattr(kernel, "_run_compiled", lambda *given: used.add(given[1]) or run_compiled(*given))
    with mca.options(device=jax.devices()[1]):
        mca.Truth.random(5, lambda key, n: jax.random.normal(key, (n, 1)), lambda X: X[:, 0])
    assert used == {jax.devices()[1]}


def test_the_users_jax_settings_move_no_result():
    def results():
        executables.EXECUTABLES.clear()
        with mca.options(compile_above=0):
            return [mca.assess(X, Y, one, methods="kfold", seed=0)["kfold"].value for one in (None, CUSTOM)]

    expected = results()
    with jax.default_matmul_precision("BF16_BF16_F32"), jax.debug_infs(True), jax.transfer_guard("disallow"):
        assert_array_equal(results(), expected)


def test_threads_fit_side_by_side():
    meeting = threading.Barrier(2, timeout=20)

    class Waiting(extend.Procedure):
        def bind(self, sample, given):
            return WaitingFitter(sample)

    class WaitingFitter(extend.Fitter):
        def solve(self, block):
            meeting.wait()
            return extend.least_squares(block)

    with mca.options(threads=2, block_size=5, compile_above=np.inf):
        found = mca.simulate(mca.Truth.gaussian(20, [1]), Waiting(), n_replicates=10)
    assert found.n_failed == 0 and not meeting.broken


def test_a_command_repairs_a_damaged_cache_entry(tmp_path):
    script = """
        import mcassess as mca
        from mcassess._cli import cache, session

        cache.use_compilation_cache()
        session.tell = print
        with session.reporting(str, resumable=False), mca.options(compile_above=0):
            print(mca.cp([1, 2, 3, 5], [1, 3, 2, 4]).value)
    """
    environment = {"XDG_CACHE_HOME": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": None}
    expected = output_of(script, **environment)
    entries = list(tmp_path.glob("mcassess/*-cache"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:50])
    assert output_of(script, **environment) == expected
    assert entries and all(entry.stat().st_size > 50 for entry in entries)
