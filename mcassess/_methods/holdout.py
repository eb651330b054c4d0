"""The fit to all the rows, scored on a test set."""

import numpy as np

from .._basics.shapes import Predictions
from .._blocks.block import Block
from .._input.design import TestSet
from .._metrics.scoring import score
from .._procedures.base import Fitter
from .base import Method, Obstacle
from .evaluation import Evaluation, Model
from .options import MethodOptions
from .outcome import Findings, Mishaps, Outcome, failures


def test_predictions(model: Model, test: TestSet) -> Predictions:
    return model.fits.linear_predictor(
        model.block.rows.like(test.X, test.table, test.offset), model.block.sample.family
    )


def _holdout(evaluation: Evaluation) -> list[Findings]:
    test = evaluation.options.test
    assert test is not None
    found = []
    for model in evaluation.models:
        predicted = test_predictions(model, test)
        y = test.y[None, :, None]
        values = [score(y, predicted, None, test.weights, metric=metric) for metric in evaluation.metrics]
        outcome = model.built_on_this_fit(Outcome(evaluation.metrics, np.array(values)))
        failed = 0 if model.n_failed else failures(model.block, np.asarray(predicted).sum(2))
        found.append(Findings({"holdout": outcome}, Mishaps(failed)))
    return found


def _obstacle(fitter: Fitter, block: Block, options: MethodOptions) -> Obstacle:
    if options.test is None:
        return ValueError("holdout needs a test set. In assess or validate, give test=(X_test, y_test).")
    return None


METHODS = {"holdout": Method(_holdout, obstacle=_obstacle, by_default=lambda fitter, options: False)}
