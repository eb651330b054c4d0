"""How well will a regression model predict, and which one should you choose?

- To judge a model: `assess`, `validate` and `compare`.
- To choose one: `fit` with a procedure such as `BestSubset` or `Lasso`; `best_subsets`, `average` and
  `stability`.
- To try methods where the answer is known: `Truth`, `simulate`, `study` and `sample_size`.

Data are given as `X, y`, as a frame and the name of its response, or as a formula and a frame. Every result
prints, and has `to_frame()` and `plot()`.

Examples:
    >>> import numpy as np
    >>> import mcassess as mca
    >>> rng = np.random.default_rng(1)
    >>> X = rng.normal(size=(100, 6))
    >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
    >>> mca.fit(X, y, mca.BestSubset("bic")).selected
    ('x1', 'x2')
    >>> error = mca.assess(X, y, mca.BestSubset("bic"), seed=1)  # of that whole search, on new rows
    >>> round(error.recommended.value, 2)
    1.25
"""

from ._api.all_subsets import all_subsets
from ._api.assess import assess, cp, oob
from ._api.average import average
from ._api.best_subsets import best_subsets
from ._api.compare import compare
from ._api.f_test import f_test
from ._api.fit import fit
from ._api.importance import importance
from ._api.load import load
from ._api.optimism import optimism
from ._api.sample_size import sample_size
from ._api.simulate import simulate
from ._api.stability import stability
from ._api.study import study
from ._api.validate import validate
from ._basics.version import __version__ as __version__
from ._engine.options import options
from ._procedures.custom.procedure import Custom
from ._procedures.estimator.procedure import Estimator
from ._procedures.glm.procedure import GLM, Firth
from ._procedures.ols.procedure import OLS
from ._procedures.penalised.lasso import Lasso
from ._procedures.penalised.ridge import Ridge
from ._procedures.subsets.average import Average
from ._procedures.subsets.best_subset import BestSubset
from ._procedures.subsets.nested import Nested
from ._procedures.subsets.stepwise import Backward, Forward
from ._results.assessment import Assessment, Estimate
from ._results.comparison import Comparison
from ._results.fit import Fit, FitPath, FTest
from ._results.importance import Importance
from ._results.model_average import ModelAverage
from ._results.replicate import Replicate
from ._results.sample_size import SampleSize
from ._results.simulation import Simulation
from ._results.stability import Stability
from ._results.study import Study
from ._results.subsets import Subsets
from ._results.validation import Validation
from ._schemes.rolling import Rolling
from ._simulation.truth import Truth

__all__ = [
    "GLM",
    "OLS",
    "Assessment",
    "Average",
    "Backward",
    "BestSubset",
    "Comparison",
    "Custom",
    "Estimate",
    "Estimator",
    "FTest",
    "Firth",
    "Fit",
    "FitPath",
    "Forward",
    "Importance",
    "Lasso",
    "ModelAverage",
    "Nested",
    "Replicate",
    "Ridge",
    "Rolling",
    "SampleSize",
    "Simulation",
    "Stability",
    "Study",
    "Subsets",
    "Truth",
    "Validation",
    "all_subsets",
    "assess",
    "average",
    "best_subsets",
    "compare",
    "cp",
    "f_test",
    "fit",
    "importance",
    "load",
    "oob",
    "optimism",
    "options",
    "sample_size",
    "simulate",
    "stability",
    "study",
    "validate",
]
