"""Named tuples of parallel arrays, which list models or nodes along axis 0."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._engine.batches import spans


def length(record: tuple) -> int:
    return len(record[0])


def take[Record: tuple[Any, ...]](record: Record, index: np.ndarray) -> Record:
    """By flags or by places."""
    if index.dtype == bool:
        (index,) = index.nonzero()
    return type(record)(*[array.take(index, 0) for array in record])


def view[Record: tuple[Any, ...]](record: Record, span: slice) -> Record:
    return type(record)(*[array[span] for array in record])


def copy[Record: tuple[Any, ...]](record: Record) -> Record:
    """Unlike a view, it lets go of the arrays that it was cut from."""
    return type(record)(*[array.copy() for array in record])


def join[Record: tuple[Any, ...]](parts: Sequence[Record]) -> Record:
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*[np.concatenate(arrays) for arrays in zip(*parts, strict=True)])


def batches[Record: tuple[Any, ...]](record: Record, size: int) -> Iterator[Record]:
    return (view(record, span) for span in spans(length(record), size))
