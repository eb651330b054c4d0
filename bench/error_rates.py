"""How often `validate`'s interval holds the truth, and `compare` finds a difference that is not there.

`python -m bench.error_rates [data sets]` prints the tables of docs/validation.md.
"""

import sys
import warnings

import numpy as np

import mcassess as mca

from .timing import IN_A_LOOP, print_table

METRICS = ["mse", "r2", "calibration_slope"]
SLOPES = np.array([0.5, 0.5, 0.5, 0.25, 0.25, 0, 0, 0])


def drawn(n, slopes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(slopes)))
    return X, X @ slopes + rng.normal(size=n)


def on_new_rows(fit):
    """Its true METRICS."""
    intercept, *slopes = fit.coef
    slopes = np.array(slopes)
    mse = 1 + intercept**2 + (slopes - SLOPES) @ (slopes - SLOPES)
    return [mse, 1 - mse / (1 + SLOPES @ SLOPES), slopes @ SLOPES / (slopes @ slopes)]


def coverage(n, procedure, method, count):
    held = []
    for seed in range(count):
        options = {"n_resamples": 50} if method == "boot_optimism" else {"repeats": 2}
        found = mca.validate(*drawn(n, SLOPES, seed), procedure, method, METRICS, 200, seed=seed, **options)
        frame = found.to_frame()
        truth = on_new_rows(found.fit)
        held.append((frame.lower <= truth) & (truth <= frame.upper))
    return [f"{share:.0%}" for share in np.mean(held, 0)]


def rejections(n, slope, width, count):
    """Each procedure has its own half of the columns, and the halves predict equally well."""
    halves = {"first": mca.OLS(range(width)), "second": mca.OLS(range(width, 2 * width))}
    pvalues = [
        mca.compare(*drawn(n, np.full(2 * width, slope), seed), halves, seed=seed).to_frame().pvalue["second"]
        for seed in range(count)
    ]
    return f"{np.mean(np.less(pvalues, 0.05)):.1%}"


def main(count=1000):
    warnings.simplefilter("ignore")
    cases = [
        (n, procedure, method)
        for procedure, method in [
            (mca.OLS(), "boot_optimism"),
            (mca.Backward("aic"), "boot_optimism"),
            (mca.OLS(), "kfold"),
        ]
        for n in (100, 400)
    ]
    with mca.options(compile_above=IN_A_LOOP):
        rows = (
            [procedure, method, n, *coverage(n, procedure, method, count)] for n, procedure, method in cases
        )
        print_table(["procedure", "method", "rows", *METRICS], rows)
        rows = (
            [n, width, *(rejections(n, slope, width, count) for slope in (0, 0.2, 0.5))]
            for n, width in [(50, 5), (200, 1), (200, 5), (1000, 5)]
        )
        print_table(["rows", "columns each", "no signal", "slopes 0.2", "slopes 0.5"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
