"""Replicates of least squares at a fixed X, measured in one kernel without storing their responses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks.block import Block
from .._engine.batches import Batch
from .._engine.constant import Constant
from .._engine.target import present_target
from .._linear import least_squares
from .._linear.criteria import remember_full_model
from .._procedures import ols_kernels as fused
from .._procedures.base import Procedure
from .data_sets import DataSets

_FROM_RSS = {"train", "cp", "gcv", "covariance"}
_LARGE_TILE_VALUES = 1 << 19
_MOST_MODELS = 4  # each adds to the time to compile


def _tile(n: int, p: int) -> int:
    """Replicates worked on at once: few enough for the cache, but enough to repay reading a large X."""
    return (
        present_target().tile_size(4 * n)
        or present_target().tile_size(n)
        or max(1, _LARGE_TILE_VALUES // n, p // 8)
    )


@dataclass(frozen=True)
class FixedModels:
    names: list[str]
    columns: list[np.ndarray]  # for each name; and then all of them, if s2 needs that
    ranks: list[int]
    operators: Constant
    inflations: Constant | None

    @classmethod
    def of(
        cls,
        block: Block,
        data: DataSets,
        procedures: dict[str, Procedure],
        methods: dict[str, tuple[str, ...]],
    ) -> Self | None:
        """None where the job asks for more than that."""
        columns = [p.fixed_columns for p in procedures.values() if p.fixed_columns is not None]
        wanted = set().union(*methods.values())
        plain = data.source.fixed and data.sample.units is None and wanted <= _FROM_RSS | {"loocv"}
        if not (plain and len(columns) == len(procedures) <= _MOST_MODELS):
            return None
        if wanted & {"cp", "covariance"} and not any(flags.all() for flags in columns):
            columns.append(np.ones(data.sample.p, bool))
        bases, inflations = [least_squares.basis(block, flags) for flags in columns], None
        if "loocv" in wanted:
            leverage = np.stack([basis.leverage[None] for basis in bases])
            if (leverage > least_squares.HIGH_LEVERAGE).any():
                return None
            inflations = Constant(1 / (1 - leverage))
        operators = Constant(np.stack([basis.operator for basis in bases]))
        return cls(
            list(procedures), columns, [basis.transform.shape[1] for basis in bases], operators, inflations
        )

    def measure(self, data: DataSets, draws: Batch) -> tuple[Block, dict[str, dict[str, np.ndarray]]]:
        """A block without responses that remembers its fits, and each procedure's quantities."""
        keys, n = data.keys(draws), data.sample.n
        rows, mean = data.source.draw(keys, n)
        found = fused.replicate_least_squares(
            *(
                data.noise_keys(keys),
                draws.count,
                mean,
                data.sigma,
                rows.centred,
                self.operators,
                self.inflations,
            ),
            noise=data.noise,
            tile=_tile(n, data.sample.p),
        )
        block = Block(data.sample, rows, None, keys, draws.live)
        for columns, rank, model in zip(self.columns, self.ranks, found, strict=True):
            ranks = np.full((1, block.size), rank)
            least_squares.remember_fit(block, columns, model.pop("coef"), ranks)
            if columns.all():
                remember_full_model(block, model["rss"][0], ranks[0])
            model["train"] = model.pop("rss") / n
        return block, dict(zip(self.names, found, strict=False))
