"""How well will a regression model predict, and which one should you choose?

import mcassess as mca
mca.assess(X, y, procedure=mca.BestSubset("bic"))
"""

from ._api.all_subsets import all_subsets
from ._api.assess import assess, cp, oob
from ._api.best_subsets import best_subsets
from ._api.f_test import f_test
from ._api.fit import fit
from ._api.load import load
from ._api.optimism import optimism
from ._api.simulate import simulate
from ._api.stability import stability
from ._api.study import study
from ._engine.options import options
from ._procedures.custom.procedure import Custom
from ._procedures.ols.procedure import OLS
from ._procedures.penalised.lasso import Lasso
from ._procedures.penalised.ridge import Ridge
from ._procedures.subsets.best_subset import BestSubset
from ._procedures.subsets.nested import Nested
from ._procedures.subsets.stepwise import Backward, Forward
from ._results.assessment import Assessment, Estimate
from ._results.fit import Fit, FitPath, FTest
from ._results.simulation import Simulation
from ._results.stability import Stability
from ._results.study import Study
from ._results.subsets import Subsets
from ._simulation.truth import Truth

__version__ = "0.1.0"

__all__ = [
    "OLS",
    "Assessment",
    "Backward",
    "BestSubset",
    "Custom",
    "Estimate",
    "FTest",
    "Fit",
    "FitPath",
    "Forward",
    "Lasso",
    "Nested",
    "Ridge",
    "Simulation",
    "Stability",
    "Study",
    "Subsets",
    "Truth",
    "all_subsets",
    "assess",
    "best_subsets",
    "cp",
    "f_test",
    "fit",
    "load",
    "oob",
    "optimism",
    "options",
    "simulate",
    "stability",
    "study",
]
