"""`importance`."""

from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Block
from .._engine.fork import survives_fork
from .._engine.random import choose_seed, root_key
from .._engine.target import RunsOn, job
from .._linear.factor import own_factor
from .._linear.squares import response_squares
from .._methods.importance import require_feasible, shares_in_resamples
from .._methods.options import MethodOptions
from .._results.importance import Importance
from .._search.space import Space
from .._search.sums import shapley
from .._search.sums.split import at_best
from .scoring import searched_design


@survives_fork
def importance(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    n_resamples: int = 0,
    resamples: Any = None,
    level: float = 0.95,
    include: Any = (),
    exclude: Any = (),
    max_size: int | None = None,
    groups: Any = None,
    offset: Any = None,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Importance:
    """Share a least-squares model's R2 among its terms, by their Shapley values (the LMG method).

    A term's share is what it adds to R2, averaged over all the orders in which the terms could enter. So
    correlated terms divide what they explain in common.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        data: The formula's frame, instead of `y`.
        n_resamples: Bootstrap resamples, for percentile intervals.
        resamples: (B, n) 0-based row numbers to use instead of B random resamples of the n rows, or your own
            `mcassess.extend.Resampling`.
        level: The confidence level of the intervals.
        include: Terms to adjust for. They enter first, and the others share what is left to explain.
        exclude: Terms to leave out.
        max_size: Average a term's gain over models of up to so many terms, included ones counted. The shares
            then need not sum to R2.
        groups: A label for each row, or their column's name. Resamples keep a group's rows together.
        offset: A known part of each row's response, or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        An `Importance`, with the `shares` by term.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.importance(X, y).shares.round(2).to_dict()
        {'x1': 0.64, 'x2': 0.14, 'x3': 0.0, 'x4': 0.0, 'x5': 0.0, 'x6': 0.0}
    """
    n_resamples = checks.whole_number("n_resamples", n_resamples, 0)
    level = checks.number("level", level, 0, 1)
    seed = choose_seed(seed)
    include = checks.listed(include)
    exclude = checks.listed(exclude)
    design = searched_design(
        X, y, include, exclude, data=data, intercept=intercept, weights=weights, groups=groups, offset=offset
    )
    sample = design.sample
    space = Space.of(sample.terms, include, exclude, max_size)
    _require_terms_to_share(space, max_size)
    at_best(space, sample.n, shapley.COST).require_feasible("Sharing R2 over")
    block = design.block(root_key(seed))
    drawn = None
    if n_resamples or resamples is not None:
        counts = {"n_resamples": n_resamples} if n_resamples else {}
        drawn = MethodOptions.of(sample, design.given, None, resamples=resamples, **counts).resamples
        require_feasible(block, space, drawn.number)

    with job(runs_on=RunsOn.NUMPY, columns=sample.p):
        total = response_squares(block).total[0]
        if not total:
            raise ValueError(f"The response {design.response!r} does not vary, so there is no R2 to share.")
        sharing = shapley.Sharing.of(own_factor(block), space)
        with job(sharing.split().workload):
            sharing.split().require_feasible("Sharing R2 over")
            shares = sharing.run() / total
        r2, r2_included = (1 - _rss(block, terms) / total for terms in (space.allowed, space.forced))

    index = pd.Index(np.array(sample.terms.names, object)[space.free], name="term")
    draws = None if drawn is None else pd.DataFrame(shares_in_resamples(block, space, *drawn), columns=index)
    return Importance(
        response=design.response,
        n=sample.n,
        shares=pd.Series(shares, index, name="r2"),
        r2=r2,
        included=sample.terms.named(space.forced),
        r2_included=r2_included if space.forced.any() else 0.0,
        max_size=space.max_size if space.room < len(space.free) else None,
        draws=draws,
        level=level,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
    )


def _require_terms_to_share(space: Space, max_size: int | None) -> None:
    if not len(space.free):
        raise ValueError(
            "No terms are left to share R2 among. Give predictors, or include and exclude fewer."
        )
    if not space.room:
        raise ValueError(f"max_size={max_size} leaves no room for a term to enter. Raise it.")
    interactions = space.free[space.free_needs.any(1)]
    if len(interactions):
        raise ValueError(
            f"The interaction {space.terms.names[interactions[0]]!r} cannot enter before its lower-order "
            "terms, so it has no Shapley share. Exclude it, or include those terms."
        )


def _rss(block: Block, terms: np.ndarray) -> float:
    return own_factor(block).triangle(np.flatnonzero(terms[block.sample.terms.owner])).rss
