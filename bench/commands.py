"""Every command on small, tall, wide and awkward files, as a whole process, beside a script for the job.

Usage: python -m bench.commands [SEED [COMMAND ...]]. The seed draws the sizes.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from . import data
from .peers import r
from .timing import in_new_process, machine, print_table, process, ratio, show

DRAWS = {"small": 5000, "tall": 40, "wide": 1000}
SCRIPT = sys.executable, "-m", "bench.peers.script"


def in_r(package, file, call):
    code = f"d <- read.csv(commandArgs(TRUE)[1]); invisible({call})"
    return f"R, {package}", ["Rscript", "-e", code, file] if r.has(package) else None


def cases(folder, seed):
    """An input, the command's arguments, and a peer's name and command line."""
    for shape, (n, p) in data.shapes(seed).items():
        file, spec, count = folder / f"{shape}.csv", folder / f"{shape}.toml", DRAWS[shape]
        spec.write_text(f"n_replicates = {count}\n[truth]\nn = {n}\np = {p}\nnonzero = {p}\nsigma = 1\n")
        loop = "pandas, NumPy loop", [*SCRIPT, "assess", file, count]
        yield shape, ["assess", file, "--target", "y", "--n-resamples", count], *loop
        if shape == "wide":
            search = in_r("leaps", file, "leaps::regsubsets(y ~ ., d, nvmax = 3, really.big = TRUE)")
            yield shape, ["subsets", file, "--target", "y", "--max-size", 3], *search
        else:
            yield (
                shape,
                ["subsets", file, "--target", "y"],
                *in_r("lmSubsets", file, "lmSubsets::lmSubsets(y ~ ., d)"),
            )
            refit = "lmSubsets::lmSelect_fit(cbind(one = 1, A[i, -ncol(A)]), A[i, ncol(A)], include = 1)"
            draw = "i <- sample(nrow(A), replace = TRUE)"
            refits = f"{{A <- as.matrix(d); for (b in 1:{count}) {{{draw}; {refit}}}}}"
            options = "--select", "bic", "--methods", "oob", "--n-resamples", count
            yield shape, ["assess", file, "--target", "y", *options], *in_r("lmSubsets", file, refits)
        yield from of_models(shape, file, count)
        yield shape, ["simulate", spec, "--out"], "NumPy loop", [*SCRIPT, "simulate", n, p, count]
    file, options = folder / "awkward.csv", ("--weights", "w", "--groups", "site", "--n-resamples", 5000)
    yield (
        "awkward",
        ["assess", file, "--target", "y", *options],
        "pandas, NumPy loop",
        [*SCRIPT, "assess", file, 5000],
    )


def of_models(shape, file, count):
    """The same for the commands that fit, validate, compare and average."""
    few = [2] * (shape == "wide")
    limit = ["--max-size", *few] if few else []
    jobs = {
        "fit": (["--predict", file, "--out", file.with_name("predictions.csv")], []),
        "validate": (["--method", "boot_optimism", "--n-resamples", count], [count]),
        "compare": (["--procedure", "ols", "--procedure", "ridge:1"], [100]),
        "average": (limit, few),
        "importance": (limit, few),
    }
    for name, (options, numbers) in jobs.items():
        yield (
            shape,
            [name, file, "--target", "y", *options],
            "pandas, NumPy loop",
            [*SCRIPT, name, file, *numbers],
        )
    count = min(count, 200) if few else count
    search = "leaps::regsubsets(A[i, -ncol(A)], A[i, ncol(A)], nvmax = ncol(A), method = 'backward')"
    refits = f"{{A <- as.matrix(d); for (b in 1:{count}) {{i <- sample(nrow(A), replace = TRUE); {search}}}}}"
    yield shape, ["stability", file, "--target", "y", "--n-resamples", count], *in_r("leaps", file, refits)


def write_files(folder, seed):
    for shape, size in data.shapes(seed).items():
        data.frame(*size).to_csv(folder / f"{shape}.csv", index=False)
    rng, rows = np.random.default_rng(seed), np.arange(311)
    extras = {
        "g": rng.choice(list("abcd"), 311),
        "rare": 1 * (rows < 2),
        "w": 1 + rows % 3,
        "site": rows // 4,
    }
    data.frame(311, 9).assign(**extras).to_csv(folder / "awkward.csv", index=False)


def rows(folder, seed, commands):
    for shape, arguments, peer, theirs in cases(folder, seed):
        if commands and arguments[0] not in commands:
            continue
        environment, runs = os.environ | {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=folder)}, []
        for _ in range(2):
            out = [Path(tempfile.mkdtemp(dir=folder)) / "study"] * (arguments[-1] == "--out")
            runs.append(process([sys.executable, "-m", "mcassess", *arguments, *out], environment))
        (first, _), (second, peak), seconds = *runs, theirs and min(process(theirs)[0] for _ in range(2))
        name = " ".join(str(word) for word in [arguments[0], *arguments[4:]] if not isinstance(word, Path))
        yield [
            shape,
            name,
            show(first),
            show(second),
            f"{peak:.0f}",
            peer,
            show(seconds),
            ratio(seconds, second),
        ]


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else data.SEED
    print(in_new_process(machine), data.shapes(seed))
    with tempfile.TemporaryDirectory() as name:
        in_new_process(write_files, Path(name), seed)  # a child's peak memory starts from its parent's
        header = ["input", "command", "empty cache", "second run", "peak MB", "peer", "its time", "ratio"]
        print_table(header, rows(Path(name), seed, sys.argv[2:]))
