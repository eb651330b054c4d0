"""Splits that are given by their rows, and need not be a partition."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block, Sample
from .base import Folds
from .folds import GivenFolds
from .splits import Division, Role


@dataclass(frozen=True, eq=False)
class ListedSplits(Folds):
    """The same ones for every problem."""

    count: int
    roles: np.ndarray  # (K, n)

    def divide(self, block: Block) -> Division:
        return Division.of_roles(block, self.roles[:, None, :, None])


def roles_of_splits(splits: Iterable, name: str, count: int) -> np.ndarray:
    """(K, count), from (train, test) pairs of numbers of the rows as given."""
    roles: list[np.ndarray] = []
    for split in splits:
        where = f"Split {len(roles)} of folds={name}"
        if len(split) != 2:
            raise ValueError(f"{where} has {len(split)} parts. Give each as a pair, (train, test).")
        trains, tests = (_flags(rows, where, count) for rows in split)
        if (trains & tests).any():
            raise ValueError(
                f"{where} both trains and tests on row {(trains & tests).argmax()}. Take it out of one."
            )
        roles.append((Role.TRAINS * trains + Role.TESTS * tests).astype(np.int8))
    table = np.array(roles, np.int8).reshape(-1, count)
    _require_made_for_these_rows(table, name)
    return table


def _require_made_for_these_rows(roles: np.ndarray, name: str) -> None:
    """A partition of just the first rows was surely made for a shorter table."""
    named = np.flatnonzero((roles != Role.UNUSED).any(0))
    if 0 < len(named) < roles.shape[1] and named[-1] == len(named) - 1 and _is_partition(roles[:, named]):
        raise ValueError(
            f"folds={name} divides {len(named):,} rows, but {roles.shape[1]:,} were given. "
            "Make the splits for the rows as given, incomplete ones included."
        )


def _is_partition(roles: np.ndarray) -> bool:
    return bool((roles != Role.UNUSED).all() and ((roles == Role.TESTS).sum(0) == 1).all())


def _flags(rows: Any, where: str, count: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (count,):
        return rows
    are_numbers = rows.ndim == 1 and rows.dtype.kind in "iuf" and (rows == np.floor(rows)).all()
    if not are_numbers or (len(rows) and (rows.min() < 0 or rows.max() >= count)):
        raise ValueError(
            f"{where} holds {checks.brief(rows.tolist())}. Give numbers of the rows as given, from 0 to "
            f"{count - 1}; subtract 1 from R's."
        )
    times = np.bincount(rows.astype(int), minlength=count)
    if times.max() > 1:
        raise ValueError(
            f"{where} names row {times.argmax()} more than once. Give a bootstrap's rows as resamples=."
        )
    return times > 0


def folds_of_roles(roles: np.ndarray, name: str, sample: Sample) -> Folds:
    """From (K, n) roles of the rows in use. A split whose test rows were all dropped is left out."""
    has_tests = (roles == Role.TESTS).any(1)
    if not has_tests.any():
        raise ValueError(f"folds={name} tests none of the rows in use. Give splits that test some.")
    untrained = has_tests & ~(roles == Role.TRAINS).any(1)
    if untrained.any():
        raise ValueError(
            f"Split {untrained.argmax()} of folds={name} has no complete rows to fit to. Give fewer splits, "
            "or drop the incomplete rows first."
        )
    roles = roles[has_tests]
    _require_groups_apart(roles, name, sample)
    if _is_partition(roles):
        return GivenFolds(len(roles), (roles == Role.TESTS).argmax(0))
    return ListedSplits(len(roles), roles)


def _require_groups_apart(roles: np.ndarray, name: str, sample: Sample) -> None:
    if sample.units is None:
        return
    for role in roles:
        if np.isin(sample.units[role == Role.TESTS], sample.units[role == Role.TRAINS]).any():
            raise ValueError(
                f"folds={name} splits one of the groups. Give a splitter that keeps groups together, "
                "such as GroupKFold or mca.Rolling; or give a count."
            )
