"""Run a job of peers.R, where R has the package that it needs."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


@functools.cache
def has(package):
    check = ["Rscript", "-e", f"quit(status = !requireNamespace('{package}', quietly = TRUE))"]
    return bool(shutil.which("Rscript")) and subprocess.run(check, capture_output=True).returncode == 0


def run(job, X, y, draws=0):
    """Seconds for the whole (R, n, p) stack, without R's start, and a row of answers for each set."""
    count, n, p = X.shape
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "sets"
        np.concatenate([X, y[..., None]], 2).swapaxes(1, 2).tofile(file)
        script = Path(__file__).with_name("peers.R")
        subprocess.run(["Rscript", script, job, file, *map(str, (n, p, count, draws))], check=True)
        found = np.fromfile(file)
    return found[0], found[1:].reshape(count, -1)
