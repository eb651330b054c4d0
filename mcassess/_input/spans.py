"""Give each term the columns that it needs when others are left out.

What a term spans splits into *parts*. A factor g spans the constant and its contrasts; g:x spans x,
and x times those contrasts. A formula codes each part once, in the first term that has it, so in
0 + g + h the constant belongs to g. A model of h alone would then lack it. So where a term may be
fitted without the owner of one of its parts, it gets that part's columns too, named like h[base].
Beside the owner they are aliased, and their coefficients are 0.
"""

import functools
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from .._blocks.terms import Terms

BASE = "[base]"

type Part = frozenset[str]  # the variables that are multiplied, each factor by its contrasts
CONSTANT_PART: Part = frozenset()

# Gives (T, T) flags: every model that holds the row's term also holds the column's.
type Companions = Callable[[Terms], np.ndarray]


def lacking_parts(
    terms: Terms, spans: list[list[Part]], intercept: bool, companions: Companions | None
) -> list[list[Part]]:
    """For each term, the parts to add. Without `companions`, all the terms are always fitted together."""
    lacking: list[list[Part]] = [[] for _ in spans]
    if companions is None:
        return lacking
    together = functools.cache(lambda: companions(terms))  # (T, T) is large, and most models share no part
    holders: defaultdict[Part, list[int]] = defaultdict(list)
    for term, span in enumerate(spans):
        for part in span:
            if intercept and part == CONSTANT_PART:
                continue
            if holders[part]:
                if together()[term, holders[part]].any():
                    continue
                lacking[term].append(part)
            holders[part].append(term)
    return lacking
