"""Test on the GPU, compare its results with the CPU's, and time both.

Without a GPU, the CPU stands in for it with the GPU's block sizes. That checks the
code, and measures nothing about a GPU.
"""

import contextlib
import importlib.util
import os
import subprocess
import sys

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np

import mcassess as mca
from mcassess._engine import settings

from . import data
from .timing import print_table, show, timed

# The tests that reach compiled kernels; the others never leave the host.
TESTS = [
    "tests/test_assess.py",
    "tests/test_subsets.py",
    "tests/test_procedures.py",
    "tests/test_simulate.py",
    "-k",
    "xla or compiled",
]
RESAMPLES = 200_000


def jobs():
    """{name: (call, units of work)}."""
    small, correlated, (X, y), stack = (
        data.one(442, 10),
        data.one(200, 8, rho=0.99),
        data.one(400, 28),
        data.stack(2000, 200, 20),
    )
    truth = mca.Truth(*data.one(100, 10))
    return {
        "bootstrap, 442 x 10": (lambda: mca.oob(*small, n_resamples=RESAMPLES, seed=0).draws, RESAMPLES),
        "bootstrap, correlation 0.99": (
            lambda: mca.oob(*correlated, mca.Backward(), n_resamples=20_000, seed=0).draws,
            20_000,
        ),
        "simulation, 100 x 10": (
            lambda: mca.simulate(truth, methods="loocv", n_replicates=2 * 10**6, seed=0).to_frame().estimate,
            2 * 10**6,
        ),
        "enumeration, p = 28": (
            lambda: mca.all_subsets(X[:200], y[:200], test=(X[200:], y[200:]), n_best=1, by="test_mse").curve(
                "test_mse"
            ),
            2**28,
        ),
        "search, 200 x 20": (lambda: mca.best_subsets(*stack).curve(), 2000),
    }


def warm(call):
    call()
    return timed(call)


def torch_resamples_a_second(device):
    if importlib.util.find_spec("torch") is None:
        return "PyTorch is not installed"
    import torch

    X, y = data.one(442, 10)
    A, y = torch.tensor(np.column_stack([np.ones(442), X]), device=device), torch.tensor(y, device=device)

    def block(size=5000):
        rows = torch.randint(442, (size, 442), device=device)
        coef = torch.linalg.lstsq(A[rows], y[rows, None], driver="gels").solution[..., 0]
        out = torch.ones(size, 442, dtype=y.dtype, device=device).scatter_(1, rows, 0)
        return (((y - coef @ A.T) ** 2 * out).sum(1) / out.sum(1)).mean().item()

    return f"{5000 / warm(block)[0]:.3g}"


@contextlib.contextmanager
def on_accelerator(has_gpu):
    token = settings.AS_ACCELERATOR.set(not has_gpu)
    with mca.options(device="gpu" if has_gpu else "cpu"):
        yield
    settings.AS_ACCELERATOR.reset(token)


def rows(has_gpu):
    for name, (call, units) in jobs().items():
        with mca.options(device="cpu"):
            on_cpu, expected = warm(call)
        with on_accelerator(has_gpu):
            seconds, found = warm(call)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=name)
        yield [name, show(seconds), f"{units / seconds:.3g}", f"{units / on_cpu:.3g}"]
    yield [
        "batched torch.linalg.lstsq, 442 x 10",
        "",
        torch_resamples_a_second("cuda" if has_gpu else "cpu"),
        "",
    ]


if __name__ == "__main__":
    has_gpu = jax.default_backend() == "gpu"
    name = jax.devices()[0].device_kind if has_gpu else "CPU as stand-in"
    print(f"{name}; JAX {jax.__version__}. Results are compared with the CPU's to 1e-9.", flush=True)
    print_table(["job", "warm", f"a second on {name}", "a second on the CPU"], rows(has_gpu))
    if any(importlib.util.find_spec(module) is None for module in ("pytest", "hypothesis", "sklearn")):
        sys.exit("The comparison passed, but the tests need pytest, hypothesis and scikit-learn.")
    parallel = ["-n", str(min(4, os.cpu_count()))] * (importlib.util.find_spec("xdist") is not None)
    sys.exit(
        subprocess.run([sys.executable, "-m", "pytest", "-q", *parallel, *TESTS], check=False).returncode
    )
