"""Test on the GPU, compare its results with the CPU's, and time both.

It needs the core dependencies, and PyTorch for the baseline. Without a GPU, the CPU stands in for it
with the GPU's routes and block sizes. That checks the code, and measures nothing about a GPU.
"""

import importlib.util
import os
import sys
import time
import traceback
from functools import partial

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np

import mcassess as mca
from tests.on_device import CHECKS, as_accelerator, assert_agree, on_device

from . import data
from .gpu_jobs import JOBS, average, enumeration, importance, stack
from .timing import IN_A_LOOP, print_table, ratio, show, timed

HAS_GPU = jax.default_backend() == "gpu"
TORCH_BLOCK = 5000


def bootstrap(count):
    X, y = data.one(442, 10)
    return lambda: mca.oob(X, y, n_resamples=count, seed=0).draws


def simulation(count):
    truth = mca.Truth(*data.one(100, 10))
    return lambda: mca.simulate(truth, methods="loocv", n_replicates=count, seed=0).to_frame().estimate


# The size at which the devices are compared and the CPU is timed, and a larger one that fills a GPU.
LARGE_JOBS = {
    "resamples of 442 x 10": (bootstrap, 200_000, 5_000_000),
    "replicates of 100 x 10": (simulation, 2_000_000, 20_000_000),
    "subsets' test errors": (enumeration, 2**28, 2**35),
    "subsets averaged": (average, 2**27, 2**32),
    "subsets in Shapley shares": (importance, 2**29, 2**35),
    "searches of 200 x 12": (partial(stack, p=12), 2000, 64_000),
}


def warm(call):
    call()
    return timed(call)


def torch_resamples_a_second(device):
    import torch

    X, y = data.one(442, 10)
    A, y = torch.tensor(np.column_stack([np.ones(442), X]), device=device), torch.tensor(y, device=device)

    def block():
        rows = torch.randint(442, (TORCH_BLOCK, 442), device=device)
        coef = torch.linalg.lstsq(A[rows], y[rows, None], driver="gels").solution[..., 0]
        out = torch.ones(TORCH_BLOCK, 442, dtype=y.dtype, device=device).scatter_(1, rows, 0)
        return (((y - coef @ A.T) ** 2 * out).sum(1) / out.sum(1)).mean().item()

    return TORCH_BLOCK / min(warm(block)[0] for _ in range(2))


def throughput(job, count, larger):
    with mca.options(device="cpu"):
        on_cpu, expected = warm(job(count))
    with on_device():
        seconds, found = warm(job(count))
        assert_agree(found, expected)
        done, seconds = (larger, warm(job(larger))[0]) if HAS_GPU else (count, seconds)
    return [f"{done:,} in {show(seconds)}", f"{done / seconds:.3g}", f"{count / on_cpu:.3g}"]


def torch_throughput():
    if importlib.util.find_spec("torch") is None:
        return ["PyTorch is not installed", "", ""]
    return ["", *(f"{torch_resamples_a_second(d):.3g}" for d in ("cuda" if HAS_GPU else "cpu", "cpu"))]


def against_the_cpu(job):
    """Each as for a loop of calls, and on the device also as a user first meets it."""
    # A CPU that stands in can deadlock on several batched LAPACK calls.
    with as_accelerator(), mca.options(threads=None if HAS_GPU else 1):
        first = timed(job)[0]
        with mca.options(compile_above=IN_A_LOOP):
            seconds, found = warm(job)
    with mca.options(device="cpu", compile_above=IN_A_LOOP):
        on_cpu, expected = warm(job)
    assert_agree(found, expected)
    return [show(first), show(seconds), show(on_cpu), ratio(on_cpu, seconds)]


def rows(measures, failures):
    """One that fails is reported, and the others go on."""
    for name, measure in measures.items():
        try:
            yield [name, *measure()]
        except Exception:
            failures.append(name)
            print(f"FAILED {name}\n{traceback.format_exc()}", flush=True)


def passes(name, check):
    try:
        print(f"passed {name} in {show(timed(check)[0])}", flush=True)
    except Exception:
        print(f"FAILED {name}\n{traceback.format_exc()}", flush=True)
        return False
    return True


if __name__ == "__main__":
    started, device = time.monotonic(), jax.devices()[0].device_kind if HAS_GPU else "the CPU as stand-in"
    print(f"On {device}, with JAX {jax.__version__}. Results must agree to 1e-9.", flush=True)
    failures = [name for name, check in CHECKS.items() if not passes(name, check)]

    large = {name: partial(throughput, *sizes) for name, sizes in LARGE_JOBS.items()}
    large["resamples of 442 x 10 by torch.linalg.lstsq"] = torch_throughput
    print_table(["job", "warm", f"a second on {device}", "a second on the CPU"], rows(large, failures))

    usual = {name: partial(against_the_cpu, job) for name, job in JOBS.items()}
    print_table(["job", "first call", f"warm on {device}", "warm on the CPU", "ratio"], rows(usual, failures))

    print(f"{len(failures)} failed; {show(time.monotonic() - started)} in all.")
    sys.exit(bool(failures))
