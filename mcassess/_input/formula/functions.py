"""The names that a formula may use besides its columns."""

import numpy as np
from formulaic.transforms import TRANSFORMS

FUNCTIONS = TRANSFORMS | {
    "factor": TRANSFORMS["C"],
    "sqrt": np.sqrt,
    "exp10": lambda x: 10.0**x,  # formulaic's is x**10
}

_NATURAL_SPLINE = "cr(x, df=3, constraints='center')"
_R_SPELLINGS = {
    "TRUE": "True",
    "FALSE": "False",
    "as.factor": "C(x)",
    "as.numeric": "x.astype(float)",
    "c": "a list such as [1, 2]",
    "cut": "C(np.digitize(x, [10, 20]))",
    "diff": "x.diff()",
    "ifelse": "np.where(condition, a, b)",
    "ns": _NATURAL_SPLINE,
    "offset": "the column's name as offset=, or --offset, outside the formula",
    "pmax": "np.maximum(a, b)",
    "pmin": "np.minimum(a, b)",
    "rank": "x.rank()",
    "rcs": _NATURAL_SPLINE,
    "relevel": "C(g, Treatment('level'))",
    "s": "bs(x, df=5)",
    "sd": "x.std()",
}


def spelling_of(name: str) -> str | None:
    """How to write here what that name probably means."""
    if name in _R_SPELLINGS:
        return _R_SPELLINGS[name]
    return f"np.{name}" if hasattr(np, name) else None
