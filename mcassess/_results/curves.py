"""What a tuned procedure chose its model from."""

from typing import Any

import numpy as np
import pandas as pd

from .._engine.fork import survives_fork
from .._engine.target import job
from .._glm.criteria import criteria_of
from .._input.design import Design
from .._procedures.base import solved


def curve_frame(columns: dict[str, np.ndarray] | None) -> pd.DataFrame | None:
    return None if columns is None else pd.DataFrame(columns).set_index("step")


@survives_fork
def curve_of_search(design: Design, fitter: Any, size: int, rss: float, k: int) -> pd.DataFrame:
    """For a search that went straight to its model. That takes its size's row, where they would differ."""
    block = design.block()
    with job(fitter.cost.alone, fitter.cost.runs_on.in_steps, design.sample.p):
        frame = pd.DataFrame(solved(fitter, block).curve).set_index("step")
        criterion = fitter.selection.criterion
        score = criteria_of(block, (criterion,)).value(criterion, np.array([rss]), np.array([k]))[0]
    frame["chosen"] = frame.index == size
    frame.loc[frame["chosen"], "k"] = k
    frame.loc[frame["chosen"], "score"] = score
    return frame
