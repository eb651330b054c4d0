"""What saving, scheduling and Dask cost a study, and how its memory grows."""

import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mcassess as mca
from mcassess._cli import spec
from mcassess._cli.session import local_cluster
from mcassess._studies.cell_run import CellRun

from .timing import IN_A_LOOP, in_new_process, machine, peak_megabytes, print_table, show, timed

EXAMPLE = Path(__file__).parents[1] / "examples" / "sparse_regression.toml"


def truth(snr):
    return mca.Truth.gaussian(60, np.arange(8) < 3, 0.3, snr=snr)


def study(cells, n_replicates, **options):
    return mca.study(
        truth,
        {"snr": np.linspace(1, 2, cells)},
        mca.Forward(),
        methods="kfold",
        n_replicates=n_replicates,
        seed=0,
        **options,
    )


def published():
    """The time of everything but computing blocks is read off the coordinating thread's own clock."""
    with tempfile.TemporaryDirectory() as folder:
        mca.study(**spec.read(EXAMPLE) | {"grid": {"snr": [1.0]}})
        coordinating = time.thread_time()
        seconds = timed(lambda: mca.study(**spec.read(EXAMPLE), out=folder))[0]
        coordinating = time.thread_time() - coordinating
    share = coordinating / (seconds * os.cpu_count())
    return [
        ["sparse_regression.toml, warm", show(seconds)],
        ["its checking, scheduling and saving", f"{show(coordinating)} of one core: {share:.1%} of all"],
    ]


def memory(cells, n_replicates):
    with tempfile.TemporaryDirectory() as folder:
        study(cells, n_replicates, out=folder)
    return [f"peak memory, {cells} cells of {n_replicates:,}", f"{peak_megabytes():.0f} MB"]


class OnWorkers(NamedTuple):
    """The timing of a study on a cluster."""

    seconds: float
    coordinator_seconds: float
    blocks: int


def on_workers(count):
    from distributed import Client

    blocks = []
    collect = CellRun.collect
    CellRun.collect = lambda *arguments: blocks.append(collect(*arguments))
    with (
        local_cluster(count) as cluster,
        Client(cluster) as client,
        mca.options(client=client, compile_above=IN_A_LOOP),  # so that the first study compiles
        tempfile.TemporaryDirectory() as folder,
    ):
        cores = sorted(os.sched_getaffinity(0))
        for core, pid in zip(cores, client.run(os.getpid).values(), strict=False):
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setaffinity(int(thread), {core})
        study(4, 5000)
        blocks.clear()
        own = time.process_time()
        seconds = timed(lambda: study(8, 25_000, out=folder))[0]
        return OnWorkers(seconds, time.process_time() - own, len(blocks))


def rows():
    yield from in_new_process(published)
    for size in ((4, 5000), (40, 5000), (4, 50_000)):
        yield in_new_process(memory, *size)
    one = on_workers(1).seconds
    two, own, blocks = on_workers(2)
    yield ["two one-core Dask workers against one", f"{show(two)} against {show(one)}: {one / two:.2f}x"]
    yield [
        "coordinator and scheduler, a block",
        f"{show(own / blocks)} against {show(one / blocks)} of work: enough for {one / own:.0f} workers",
    ]


if __name__ == "__main__":
    print(in_new_process(machine))
    print_table(["measure", "value"], rows())
