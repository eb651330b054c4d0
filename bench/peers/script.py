"""What people write in place of a command: read the file with pandas, and loop in NumPy.

Usage: python -m bench.peers.script COMMAND FILE [NUMBER], or simulate N P REPLICATES
"""

import sys

import numpy as np
import pandas as pd

from . import loops
lazy from . import model_loops

JOBS = {
    "assess": lambda X, y, count: (
        np.mean(loops.resamples(X, y, count)),
        np.mean(loops.resamples(X, y, 10, share=0.1)),
    ),
    "validate": lambda *given: model_loops.optimism(*given),
    "compare": lambda *given: model_loops.comparison(*given).mean(),
    "average": lambda *given: model_loops.average(*given),
    "importance": lambda *given: model_loops.shares(*given),
}


def main(job, *arguments):
    if job == "simulate":
        return pd.DataFrame(loops.replicates(*map(int, arguments))).mean()
    file, *numbers = arguments
    frame = pd.get_dummies(pd.read_csv(file), drop_first=True)
    X, y = frame.drop(columns="y").to_numpy(float), frame.y.to_numpy()
    if job != "fit":
        return JOBS[job](X, y, *map(int, numbers))
    coef = loops.refit(np.column_stack([np.ones(len(y)), X]), y)
    new = pd.read_csv(file)
    new["prediction"] = coef[0] + new.drop(columns="y").to_numpy() @ coef[1:]
    new.to_csv(f"{file}.predictions", index=False)
    return coef


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
