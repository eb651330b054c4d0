"""What work on a batch of draws may give, so that its parts can be joined and its padding dropped.

That is lists, dicts and named tuples of:

- arrays whose last axis has an entry for each problem and draw, the draws varying fastest;
- counts, which add up;
- `Summed` values, which are sums over the draws;
- None.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._basics.shapes import Array
from .batches import Batch
from .tracing import at_hand


@dataclass(frozen=True)
class Summed:
    """A sum over the draws that (B,) flags mark. It waits, since only the end shows which draws count."""

    over: Callable[[Array], Array]


class Sum(NamedTuple):
    """One that has been taken."""

    value: Array


def mapped(by_draw: Callable, by_sum: Callable, result: Any, *others: Any) -> Any:
    """Apply one function to the arrays of results that are alike, and another to their sums and counts."""
    if result is None:
        return None
    if isinstance(result, Sum):
        return Sum(by_sum(result.value, *(other.value for other in others)))
    if isinstance(result, dict):
        return {
            key: mapped(by_draw, by_sum, part, *(other[key] for other in others))
            for key, part in result.items()
        }
    if isinstance(result, list | tuple):
        parts = [mapped(by_draw, by_sum, *alike) for alike in zip(result, *others, strict=True)]
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
    is_count = not isinstance(result, Summed) and np.ndim(result) == 0
    return (by_sum if is_count else by_draw)(result, *others)


def with_sums_taken(result: Any, counted: Array) -> Any:
    def taken(part: Any) -> Any:
        return Sum(at_hand(part.over(counted))) if isinstance(part, Summed) else at_hand(part)

    return mapped(taken, lambda count: count, result)


def by_draw(array: Array, draws: int) -> Array:
    """(..., N B) as (..., N, B)."""
    return array.reshape(*array.shape[:-1], array.shape[-1] // draws, draws)


def flattened(array: Array) -> Array:
    """The reverse."""
    return array.reshape(*array.shape[:-2], array.shape[-2] * array.shape[-1])


def without_padding(result: Any, padded: int, count: int) -> Any:
    if padded == count:
        return result
    return mapped(lambda array: flattened(by_draw(array, padded)[..., :count]), lambda total: total, result)


def result_of(work: Callable[[Batch], Any], batch: Batch) -> Any:
    """With its sums taken, and for the live draws alone."""
    result = with_sums_taken(work(batch), batch.live)
    return result if batch.is_part else without_padding(result, batch.padded, batch.count)
