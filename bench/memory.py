"""Peak memory of large jobs, beyond what the process held once it had the input."""

import numpy as np

import mcassess as mca

from . import data
from .timing import in_new_process, machine, peak_megabytes, print_table, show, timed


def replicates():
    truth = mca.Truth(*data.one(100, 10))
    return lambda: mca.simulate(truth, methods="loocv", n_replicates=10**7)


def enumeration():
    X, y = data.one(200, 32)
    return lambda: mca.all_subsets(X, y, n_best=10)


def average():
    X, y = data.noise(200, 32)
    return lambda: mca.average(X, y)


def importance():
    X, y = data.noise(200, 32)
    return lambda: mca.importance(X, y)


def search():
    X, y = data.stack(2, 200, 46)
    return lambda: mca.best_subsets(X, y)


def bootstrap():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((10**6, 50)), rng.standard_normal(10**6)
    return lambda: mca.assess(X, y, n_resamples=60)


def validation():
    X, y = data.one(100_000, 10)
    return lambda: mca.validate(X, y, n_resamples=1000).calibration()


def risks():
    X, y = data.events(10**6, 10)
    return lambda: mca.validate(X, y, family="binomial", n_resamples=20)


JOBS = {
    "simulate, 10,000,000 replicates": (replicates, 1024),
    "all_subsets, p = 32, n_best=10": (enumeration, 1024),
    "average, p = 32": (average, 1024),
    "importance, p = 32": (importance, 1024),
    "best_subsets, p = 46": (search, 1024),
    "assess by every default method, 1,000,000 x 50": (bootstrap, 1024 + 2 * 389),
    "validate and its curve, 100,000 x 10, 1,000 resamples": (validation, 1024),
    "validate a logistic model, 1,000,000 x 10, 20 resamples": (risks, 1024 + 2 * 84),
}


def measure(name):
    call, before = JOBS[name][0](), peak_megabytes()
    return [name, show(timed(call)[0]), f"{peak_megabytes() - before:.0f}", JOBS[name][1]]


if __name__ == "__main__":
    print(in_new_process(machine))
    print_table(
        ["job", "first call", "MB, with importing JAX", "limit"],
        (in_new_process(measure, name) for name in JOBS),
    )
