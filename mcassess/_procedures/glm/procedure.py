"""Maximum likelihood and Firth's method, on a fixed set of terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._glm import fits as glm
from ..._input.given import GivenRows
from ..._linear.fits import LinearFits
from ..base import Fitter, Traits
from ..ols.procedure import FixedTerms, OnFixedTerms
from .cost import can_be_traced, cost_of_fits, suits_one_kernel


class GLM(OnFixedTerms):
    """The procedure of maximum likelihood in any family, as R's `glm`. For "gaussian" it is `OLS`.

    It is the default `procedure` of `fit`, `assess` and the like, which take the `family`. A fit that has no
    finite maximum is replaced by Firth's, and counted in `n_separated`. A column that depends on earlier ones
    gets coefficient 0.

    Args:
        terms: Names or 0-based positions of the terms to use. By default, all of them.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(500, 2))
        >>> y = rng.random(500) < 1 / (1 + np.exp(-X[:, 0]))  # the log odds are x1
        >>> mca.fit(X, y, mca.GLM(), family="binomial").coef.round(2).to_dict()
        {'Intercept': 0.15, 'x1': 1.08, 'x2': 0.06}
    """

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        chosen = self._chosen_among(sample.terms)
        return FixedTerms(sample, chosen) if sample.is_gaussian else Likelihood(sample, chosen)


class Firth(OnFixedTerms):
    """The procedure of maximum likelihood with Jeffreys's prior as a penalty, as R's brglm2.

    Give it as the `procedure` of `fit`, `assess` and the like, for a logistic or Poisson model with few rows
    or rare events. Its estimates are always finite, and have less bias. For "gaussian" it is `OLS`.

    Args:
        terms: Names or 0-based positions of the terms to use. By default, all of them.

    Examples:
        >>> import mcassess as mca
        >>> x, y = [1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1]  # maximum likelihood would give an infinite slope
        >>> mca.fit(x, y, mca.Firth(), family="binomial").coef.round(2).to_dict()
        {'Intercept': -3.95, 'x1': 1.13}
    """

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        chosen = self._chosen_among(sample.terms)
        return FixedTerms(sample, chosen) if sample.is_gaussian else Likelihood(sample, chosen, by_firth=True)


@dataclass(eq=False)
class Likelihood(Fitter):
    """On the terms that (T,) flags mark."""

    chosen: np.ndarray
    by_firth: bool = False

    @cached_property
    def columns(self) -> np.ndarray:
        return self.chosen[self.sample.terms.owner]

    @cached_property
    def traits(self) -> Traits:
        return Traits(
            linear=True, adapts=False, terms=self.chosen, unpenalised_columns=int(self.columns.sum())
        )

    @cached_property
    def cost(self) -> Cost:
        return cost_of_fits(self.sample, 5 if self.by_firth else 1)

    @property
    def traceable(self) -> bool:
        return suits_one_kernel(self.sample)

    @property
    def traceable_on_own_rows(self) -> bool:
        """On a CPU too, since a tile of designs then stays in the cache from its drawing to its scoring."""
        return self.traceable or (not self.by_firth and can_be_traced(self.sample))

    def solve(self, block: Block) -> LinearFits:
        if not self.by_firth:
            return glm.fit_columns(block, self.columns)
        masks = np.broadcast_to(self.columns, (1, block.size, len(self.columns)))
        return glm.fit_masks(block, masks, glm.start_for(block, self.columns), by_firth=True)

    def rank(self, block: Block, fits: LinearFits) -> np.ndarray:
        return fits.k[0]
