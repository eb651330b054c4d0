"""Whole commands against the time to import JAX and pandas; and one small call when warm."""

import os
import sys
import tempfile
from pathlib import Path

import mcassess as mca

from . import data
from .matrix import statsmodels
from .peers import r
from .timing import best_of, machine, print_table, process, show

COMMANDS = [
    ("assess", 50, 15, "", "3 / 1.6"),
    ("assess", 442, 10, "", "3 / 1.6"),
    ("subsets", 50, 15, "", "3 / 1.6"),
    ("subsets", 442, 10, "", "3 / 1.6"),
    ("subsets", 500, 30, "", "5 / 2"),
    ("assess", 442, 10, "--select bic", ""),
]


def run(*arguments, cache=""):
    return process([sys.executable, *arguments], os.environ | {"XDG_CACHE_HOME": cache})[0]


def commands(folder, baseline):
    for command, n, p, options, target in COMMANDS:
        file = folder / f"{n}x{p}.csv"
        data.frame(n, p).to_csv(file, index=False)
        arguments, cache = (
            ["-m", "mcassess", command, file, "--target", "y", *options.split()],
            tempfile.mkdtemp(dir=folder),
        )
        times = [run(*arguments, cache=cache) for _ in range(2)]
        yield [
            f"{command} {options}".strip(),
            f"{n:,} x {p}",
            *(f"{show(t)} = {t / baseline:.1f}x" for t in times),
            target,
        ]


def small_calls():
    X, y = data.one(100, 10)
    usual = show(best_of(lambda: statsmodels(X, y))[0])
    search = (
        r.run("lmSubsets", X[None].repeat(200, 0), y[None].repeat(200, 0))[0] / 200
        if r.has("lmSubsets")
        else None
    )
    for call, peer, seconds in (
        (mca.fit, "statsmodels", usual),
        (mca.cp, "statsmodels", usual),
        (mca.best_subsets, "lmSubsets", show(search)),
    ):
        yield [
            call.__name__,
            show(best_of(lambda call=call: call(X, y))[0]),
            peer,
            seconds or "not installed",
        ]


if __name__ == "__main__":
    importing = min(run("-c", "import jax.numpy, pandas; jax.numpy.ones(2)") for _ in range(3))
    print(f"{machine()}. Importing JAX and pandas takes {show(importing)}.")
    with tempfile.TemporaryDirectory() as name:
        print_table(
            ["command", "data", "empty cache", "second run", "at most"], commands(Path(name), importing)
        )
    print_table(["call on 100 x 10", "warm", "peer", "its time"], small_calls())
