import json
import os
from pathlib import Path

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")
os.environ.setdefault("JAX_NUMPY_DTYPE_PROMOTION", "strict")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("MPLBACKEND", "Agg")

import hypothesis
import numpy as np
import pytest

import mcassess as mca

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.register_profile("long", deadline=None, max_examples=3000, database=None)
hypothesis.settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture(params=["numpy", "xla"])
def backend(request):
    with mca.options(compile_above=np.inf if request.param == "numpy" else 0):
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
