"""What a method provides."""

from collections.abc import Callable
from dataclasses import dataclass

from .._blocks.block import Block, Sample
from .._metrics.base import Metric, RowLoss
from .._procedures.base import Fitter
from .evaluation import Evaluation
from .options import MethodOptions
from .outcome import Findings

type Obstacle = ValueError | None  # the refusal, if there is one


def any_metric(metric: Metric) -> bool:
    return True


def row_losses_only(metric: Metric) -> bool:
    return isinstance(metric, RowLoss)


@dataclass(frozen=True)
class Method:
    """A choice of the rows that fit and the rows that score. It knows neither procedure nor metric.

    Attributes:
        compute: The findings of each of the evaluation's procedures. Methods that share this function
            share one call of it, which reads their names from the evaluation.
        refits: For one data set.
        obstacle: Why it cannot run on that block.
        by_default: Whether it runs when no methods are named.
        suits: Whether it is defined for a metric.
        defined_for: Those metrics, in words.
        scores_own_fit: Whether it uses the fit to all the rows, which is otherwise not made.
        traceable: Whether all of it can be part of a simulation's kernel: see `_engine/tracing.py`.
    """

    compute: Callable[[Evaluation], list[Findings]]
    refits: Callable[[Fitter, MethodOptions], int] = lambda fitter, options: 0
    obstacle: Callable[[Fitter, Block, MethodOptions], Obstacle] = lambda fitter, block, options: None
    by_default: Callable[[Fitter, MethodOptions], bool] = lambda fitter, options: True
    suits: Callable[[Metric], bool] = any_metric
    defined_for: str = "means of a row's loss, such as mse"
    scores_own_fit: bool = True
    traceable: Callable[[Sample, MethodOptions], bool] = lambda sample, options: True


def needs_two_rows(fitter: Fitter, block: Block, options: MethodOptions) -> Obstacle:
    if block.sample.n < 2:
        return ValueError("There is 1 row, so none can be left out. Give at least two.")
    return None
