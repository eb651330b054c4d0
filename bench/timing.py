"""Clocks and tables."""

import functools
import importlib.metadata
import itertools
import multiprocessing
import os
import platform
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

IN_A_LOOP = 0.005  # the compile_above that the manual gives to those who make many calls


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def best_of(call):
    """The least of a few runs, after one to warm up. A very slow call is run once."""
    first, result = timed(call)
    rounds = 0 if first > 10 else 1 if first > 1 else 4 if first > 0.05 else 20
    return min([first, *(timed(call)[0] for _ in range(rounds))]), result


def show(seconds):
    if seconds is None:
        return ""
    return (
        f"{seconds:,.0f} s"
        if seconds >= 100
        else f"{seconds:.3g} s"
        if seconds >= 0.9995
        else f"{1000 * seconds:.3g} ms"
    )


def ratio(theirs, ours):
    if theirs is None:
        return "not installed"
    return f"{theirs / ours:.2g}x" if theirs < 10 * ours else f"{theirs / ours:.0f}x"


def choice(first, better):
    """A first call against the better of never and always compiling. The limit: 1.3 times, plus 0.1 s."""
    return f"{first / better:.1f}" + ("" if first <= 1.3 * better + 0.1 else " (over)")


def machine():
    import jax

    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("jax", "numpy"))
    hardware = f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores"
    return f"{hardware}; Python {platform.python_version()}, {versions}"


def print_table(header, rows, write=None):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        (write or functools.partial(print, flush=True))(f"| {' | '.join(map(str, row))} |")


def peak_megabytes(usage=None):
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def in_new_process(function, *arguments):
    """So that first calls and peak memory are the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def process(command, environment=None):
    """A whole command's seconds and peak megabytes."""
    started = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment
    ) as child:
        errors, (_, status, usage) = child.stderr.read(), os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(errors.decode())
    return time.perf_counter() - started, peak_megabytes(usage)
