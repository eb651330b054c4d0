import json
import os
import tempfile
from pathlib import Path

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")
os.environ.setdefault("JAX_NUMPY_DTYPE_PROMOTION", "strict")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("MPLBACKEND", "Agg")
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:  # one for the run, which its processes inherit
    _KERNELS = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _KERNELS.name
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

import hypothesis
import jax
import numpy as np
import pytest

import mcassess as mca

from . import routes, shapes

shapes.check_every_kernel()

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.register_profile("ci", derandomize=True, deadline=None, max_examples=300, database=None)
hypothesis.settings.register_profile("long", deadline=None, max_examples=3000, database=None)
hypothesis.settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# Each device compiles for itself, so only the tests that are about devices use both.
jax.config.update("jax_default_device", jax.devices()[0])

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture(params=["numpy", "xla"])
def backend(request):
    """Fails a test that only seems to run under both."""
    compiled = request.param == "xla"
    with mca.options(compile_above=0 if compiled else np.inf), routes.compiled_kernels() as calls:
        yield
    assert bool(calls) == compiled


@pytest.fixture
def uncompiled():
    """For a test that is not about a back end, and that NumPy finishes before XLA would have compiled."""
    with mca.options(compile_above=np.inf):
        yield


@pytest.fixture
def public():
    folder = os.environ.get("MCASSESS_REFERENCE_DATA")
    if not folder:
        pytest.skip("MCASSESS_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def line():
    values = json.loads((REFERENCE / "line.json").read_text())
    values["resamples"] = np.loadtxt(REFERENCE / "line_resamples.csv", int, delimiter=",")
    values["new"] = np.loadtxt(REFERENCE / "line_new_responses.csv", delimiter=",")
    return values


@pytest.fixture
def conventions():
    return json.loads((REFERENCE / "conventions.json").read_text())
