"""Compile each job's kernels for an H100 on a machine that has no GPU, and count its traffic.

Usage: python -m bench.cross_compile [TEXT ...], for the jobs whose names hold any of the texts.

A job runs on the CPU by an H100's routes and block sizes, and XLA's CUDA compiler then compiles the kernels
that it would have sent there. Nothing runs on a GPU. The least time is on paper: 5 us a launch, the bytes
that the launches write and read again, and the bytes that cross the link. A loop's body counts once.
"""

import contextlib
import math
import os
import re
import sys
import time
import traceback
from dataclasses import dataclass, field
from unittest import mock

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import numpy as np
from jax.experimental import topologies

import mcassess as mca
from mcassess._engine import kernel, runtime
from mcassess._engine.target import present_target, using
from tests.on_device import as_accelerator

from .gpu_jobs import JOBS
from .timing import print_table, show

MEMORY = 60 << 30  # of the card's 80 GB, as JAX takes it
BYTES_A_SECOND_ON_THE_CARD = 3.0e12
BYTES_A_SECOND_TO_IT = 2.5e10
SECONDS_A_LAUNCH = 5e-6
H100 = """gpu_device_info {
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98 cuda_compute_capability { major: 9 }
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84942979072
} platform_name: "CUDA" dnn_version_info { major: 9 minor: 10 } device_description_str: "H100" """


@dataclass
class Traffic:
    """What a job asks of the card. Each program is a kernel with its shapes, and its calls."""

    programs: dict = field(default_factory=dict)
    waits: int = 0
    sent: int = 0
    returned: int = 0
    constants: dict = field(default_factory=dict)  # which go to the card once


class OnTheCard:
    """Stands for a kernel's resident result, and counts it when the host reads it."""

    def __init__(self, array, traffic):
        self.array = array
        self.shape = array.shape
        self.ndim = array.ndim
        self._traffic = traffic
        self._read = False

    def __array__(self, dtype=None, copy=None):
        if not self._read:
            self._traffic.waits += 1
            self._traffic.returned += self.array.nbytes
            self._read = True
        return np.array(self.array, dtype, copy=copy)


def count_upload(leaf, traffic):
    if not isinstance(leaf, np.ndarray | jax.Array) or id(leaf) in traffic.constants:
        return
    traffic.sent += leaf.nbytes
    if isinstance(leaf, jax.Array) or not leaf.flags.writeable:
        traffic.constants[id(leaf)] = leaf


@contextlib.contextmanager
def recorded():
    traffic = Traffic()
    run_compiled = kernel._run_compiled

    def run(called, device, arrays, constants):
        target = present_target()
        if not target.accelerator:
            arrays = jax.tree.map(lambda one: np.asarray(one) if isinstance(one, OnTheCard) else one, arrays)
            return run_compiled(called, device, arrays, constants)
        for leaf in jax.tree.leaves(arrays):
            count_upload(leaf, traffic)
        arrays = jax.tree.map(lambda one: one.array if isinstance(one, OnTheCard) else one, arrays)
        shapes = jax.tree.map(
            lambda one: jax.ShapeDtypeStruct(np.shape(one), jax.numpy.result_type(one)), arrays
        )
        key = called, str(shapes), tuple(constants.items())
        traffic.programs.setdefault(key, [called, target, shapes, constants, 0])[-1] += 1

        result = run_compiled(called, device, arrays, constants)
        if called.kind.resident:
            return jax.tree.map(lambda one: OnTheCard(one, traffic), result)
        traffic.waits += 1
        traffic.returned += sum(leaf.nbytes for leaf in jax.tree.leaves(result))
        return result

    # On one thread: a CPU that stands in can deadlock on several batched LAPACK calls.
    options = mca.options(compile_above=0, threads=1)
    with as_accelerator(MEMORY), options, mock.patch.object(kernel, "_run_compiled", run):
        yield traffic


def compiled_text(called, target, shapes, constants):
    card = topologies.get_topology_desc("h100", "cuda", target_config=H100, topology="1x1x1").devices[0]
    there = jax.sharding.NamedSharding(jax.sharding.Mesh([card], "card"), jax.sharding.PartitionSpec())
    shapes = jax.tree.map(lambda one: one.update(sharding=there), shapes)
    with using(target), runtime.jax_settings(target.device):
        return kernel._jit(called, "gpu", constants).lower(*shapes).compile().as_text()


def bytes_in(shapes):
    arrays = re.findall(r"\b(?:pred|[fsu](\d+))\[([\d,]*)\]", shapes)
    return sum(
        int(bits or 8) // 8 * math.prod(int(size) for size in sizes.split(",") if size)
        for bits, sizes in arrays
    )


def launches(text):
    """The bytes that each writes."""
    written = []
    within_a_fusion = False
    for line in text.splitlines():
        if line.endswith("{") and not line.startswith(" "):
            within_a_fusion = bool(re.search(r"fused|wrapped|_computation|gemm_fusion", line.split("(")[0]))
        elif not within_a_fusion and (
            found := re.match(r"\s+(?:ROOT )?\S+ = (.*?) (?:fusion|custom-call)\(", line)
        ):
            written.append(bytes_in(found[1]))
    return written


def figures(job):
    with recorded() as traffic:
        job()
    seconds = (traffic.sent + traffic.returned) / BYTES_A_SECOND_TO_IT
    n_calls = n_launches = n_loops = 0
    started = time.perf_counter()
    for *program, calls in traffic.programs.values():
        text = compiled_text(*program)
        written = launches(text)
        n_calls += calls
        n_launches += calls * len(written)
        n_loops += text.count(" while(")
        seconds += calls * sum(SECONDS_A_LAUNCH + 2 * size / BYTES_A_SECOND_ON_THE_CARD for size in written)
    compiling = show(time.perf_counter() - started)
    megabytes = (f"{size / 1e6:.2f}" for size in (traffic.sent, traffic.returned))
    return [
        len(traffic.programs),
        compiling,
        n_calls,
        n_launches,
        n_loops,
        traffic.waits,
        *megabytes,
        show(seconds),
    ]


def rows(texts, failed):
    for name, job in JOBS.items():
        if any(text in name for text in texts):
            try:
                yield [name, *figures(job)]
            except Exception:
                failed.append(f"{name}: {traceback.format_exc()}")


if __name__ == "__main__":
    print(f"Compiled for an H100 by JAX {jax.__version__}, and not run on one.")
    header = [
        "job",
        "kernels",
        "compiling",
        "calls",
        "launches",
        "loops",
        "waits",
        "MB sent",
        "MB back",
        "on paper",
    ]
    failures = []
    print_table(header, rows(sys.argv[1:] or [""], failures))
    sys.exit("\n".join(failures) or None)
