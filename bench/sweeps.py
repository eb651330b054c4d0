"""Sweep the sizes between the benchmarks' own, to find a cliff where one route hands over to another.

Usage: python -m bench.sweeps [least_squares] [search] [first_calls]; by default, all three.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np

import mcassess as mca

from . import data
from .timing import IN_A_LOOP, choice, in_new_process, machine, print_table, ratio, show, timed

ROWS = (20, 100, 1000, 10_000)


def side_by_side(ours, *peers):
    """The fastest peer's time over ours. They take turns, so that a busy machine slows both."""
    times = np.empty((4, 1 + len(peers)))
    with mca.options(compile_above=IN_A_LOOP):
        for row in times:
            for place, call in enumerate((ours, *peers)):
                time.sleep(0.2 if place == 0 else 0)  # a peer's threads spin for a while
                row[place] = timed(call)[0]
    least = times.min(0)
    return ratio(least[1:].min(), least[0])


def least_squares():
    from .peers import compiled, vectorised

    def race(n, p):
        if 4 * p > n:  # resamples would lose rank, which the peers cannot handle
            return ""
        X, y = data.one(n, p)
        count = max(400, int(2e8 / (n * (40 + p * p / 4) + 5 * p**3)) * 2)
        peers = (partial(peer.oob, X, y, count) for peer in (vectorised, compiled))
        return side_by_side(partial(mca.oob, X, y, n_resamples=count), *peers)

    sizes = (1, 2, 3, 5, 8, 11, 12, 14, 17, 20, 25, 30)
    print_table(
        ["oob, columns", *(f"{n:,} rows" for n in ROWS)], ([p, *(race(n, p) for n in ROWS)] for p in sizes)
    )


def search():
    from .peers import refits

    def race(p):
        X, y = data.one(200, p)
        count = max(4000, 2**24 // (256 + 2**p))
        ours = partial(mca.oob, X, y, mca.BestSubset("bic"), n_resamples=count)
        return side_by_side(ours, partial(refits.oob_best_subset, X, y, count))

    sizes = range(3, 19)
    print_table(["terms", *sizes], [["against Numba", *map(race, sizes)]])


def _oob(procedure, count):
    return partial(mca.oob, *data.one(150, 9), procedure, n_resamples=count)


def _simulation(count):
    truth = mca.Truth.gaussian(50, np.arange(6) < 3, rho=0.3)
    return partial(mca.simulate, truth, mca.Forward("aic"), methods="kfold", n_replicates=count)


# Each job with the count near which compiling starts to repay itself.
FIRST_CALLS = {
    "oob, 150 x 9": (partial(_oob, mca.OLS()), 800_000),
    "the same of BestSubset": (partial(_oob, mca.BestSubset()), 250_000),
    "the same of Lasso": (partial(_oob, mca.Lasso()), 16_000),
    "simulate Forward with kfold, 50 x 6": (_simulation, 70_000),
}


def first_call(name, count, compile_above):
    call = FIRST_CALLS[name][0](count)
    with mca.options(compile_above=compile_above):
        return timed(call)[0]


def first_calls():
    def cell(name, count):
        first, *forced = (in_new_process(first_call, name, count, limit) for limit in (None, np.inf, 0))
        return f"{count:,}: {show(first)}, {choice(first, min(forced))}"

    rows = (
        [name, *(cell(name, int(count * scale)) for scale in (0.5, 1, 2))]
        for name, (_, count) in FIRST_CALLS.items()
    )
    print_table(["draws: first call, of the better", "half", "near the change", "twice"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(in_new_process(machine))
    for sweep in (least_squares, search, first_calls):
        if sweep.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            sweep()
