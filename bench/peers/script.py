"""What people write in place of a command: read the file with pandas, and loop in NumPy.

Usage: python -m bench.peers.script assess FILE RESAMPLES, or simulate N P REPLICATES
"""

import sys

import numpy as np
import pandas as pd

from . import loops

if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    if job == "assess":
        frame = pd.get_dummies(pd.read_csv(arguments[0]), drop_first=True)
        X, y = frame.drop(columns="y").to_numpy(float), frame.y.to_numpy()
        print(
            np.mean(loops.resamples(X, y, int(arguments[1]))), np.mean(loops.resamples(X, y, 10, share=0.1))
        )
    else:
        print(pd.DataFrame(loops.replicates(*map(int, arguments))).mean())
