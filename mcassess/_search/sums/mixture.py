"""Weighted sets of models, and how several make one."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._linear.fits import from_zero
from .bottom import NO_WEIGHT

_PARTS_HELD = 64


class Mixture(NamedTuple):
    """Sets of models along the first axis. Any other leading axis has problems."""

    log_weight: np.ndarray  # (L, ...) of the whole set
    coef: np.ndarray  # (L, ..., q): the mean, with the intercept at the rows' origin
    held: np.ndarray  # (L, ..., T): the share of the weight that holds each term
    rank: np.ndarray  # (L, ...): the mean
    variance: np.ndarray | None = None  # (L, ..., q) within and between its models; the intercept's is at 0

    @classmethod
    def of_all(cls, parts: list[Self], origin: np.ndarray) -> Self:
        """As one set."""
        fields = (None if alike[0] is None else np.concatenate(alike) for alike in zip(*parts, strict=True))
        return cls(*fields).pooled(origin)  # type: ignore[arg-type]

    @property
    def coef_if_any(self) -> np.ndarray:
        """NaN for a set of which no model may be chosen."""
        return np.where(self.log_weight[..., None] > NO_WEIGHT / 2, self.coef, np.nan)

    def pooled(self, origin: np.ndarray) -> Self:
        """As one set. Variances are taken about the new mean, so that no digits cancel."""
        log_scale = self.log_weight.max(0, keepdims=True)
        weight = np.exp(self.log_weight - log_scale)
        total = weight.sum(0, keepdims=True)
        share = weight / total

        def mean(values: np.ndarray) -> np.ndarray:
            return np.einsum("l...,l...k->...k", share, values)[None]

        coef = mean(self.coef)
        variance = None
        if self.variance is not None:
            variance = mean(self.variance + from_zero(self.coef - coef, origin) ** 2)
        rank = mean(self.rank[..., None])[..., 0]
        return type(self)(log_scale + np.log(total), coef, mean(self.held), rank, variance)

    def take(self, sets: Any) -> Self:
        return type(self)(*(None if part is None else part[sets] for part in self))  # type: ignore[arg-type]


class Pool:
    """Keeps the mixture of all that it has been given."""

    def __init__(self, origin: np.ndarray) -> None:
        self._origin = origin
        self._parts: list[Mixture] = []

    def add(self, part: Mixture) -> None:
        self._parts.append(part)
        if len(self._parts) == _PARTS_HELD:
            self._parts = [self.whole()]

    def whole(self) -> Mixture:
        return Mixture.of_all(self._parts, self._origin)
