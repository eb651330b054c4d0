"""What a search hands back."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Found:
    """L subsets with their scores, in the order of their problems."""

    problem: np.ndarray  # (L,)
    codes: np.ndarray  # (L, W)
    rank: np.ndarray  # (L,)
    scores: dict[str, np.ndarray]  # (L,) each
    proven: bool  # whether the search ended in time

    @classmethod
    def of_one_problem(
        cls, codes: np.ndarray, rank: np.ndarray, scores: dict[str, np.ndarray], proven: bool
    ) -> Self:
        return cls(np.broadcast_to(0, len(codes)), codes, rank, scores, proven)

    @classmethod
    def joined(cls, parts: list[Self], firsts: list[int]) -> Self:
        """Each part numbers its problems from 0, and `firsts` says where each lies in the whole."""
        return cls(
            problem=np.concatenate([first + part.problem for first, part in zip(firsts, parts, strict=True)]),
            codes=np.concatenate([part.codes for part in parts]),
            rank=np.concatenate([part.rank for part in parts]),
            scores={name: np.concatenate([part.scores[name] for part in parts]) for name in parts[0].scores},
            proven=all(part.proven for part in parts),
        )
