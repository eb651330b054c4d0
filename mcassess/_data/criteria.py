"""Model selection criteria. Each is a + b RSS or a + b log RSS, where a and b depend on the rank."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from . import least_squares
from .block import Block
from .factor import negligible_rss

CRITERIA = ("r2", "adj_r2", "aic", "aicc", "bic", "gcv", "cp", "mallows_cp")
NEED_S2 = ("cp", "mallows_cp")
TIE = 1e-9
_LOGGED = ("aic", "aicc", "bic")


def direction(score: str) -> int:
    """Multiply by this to make lower better."""
    return -1 if score in ("r2", "adj_r2") else 1


def with_ties(best: Any) -> np.ndarray:
    """The greatest value that ties with this one."""
    return best + TIE * abs(np.where(np.isfinite(best), best, 0))


def first_best(values: np.ndarray) -> np.ndarray:
    """Along axis 0, the first of the values that tie for least. NaN never wins."""
    values = np.where(np.isnan(values), np.inf, values)
    return (values <= with_ties(values.min(0))).argmax(0)


def no_s2(what: str, n: float) -> ValueError:
    return ValueError(
        f"{what} needs the noise variance, but the model with all candidates fits all {n:.0f} rows "
        "and leaves no residual degrees of freedom. Give sigma2, or use cross-validation."
    )


def response_squares(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each problem's total sum of squares, and the RSS that counts as 0."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        if block.size == 1:
            factor = block.own_factor
            tss, negligible = factor.squares[:, -1], factor.negligible
        else:
            M = np.asarray(block.moments)
            tss = np.maximum(M[-1, -1] - block.setting.intercept * M[0, -1] ** 2 / M[0, 0], 0)
            level = block.rows.level.repeat(block.size // len(block.rows.level))
            negligible = negligible_rss(M[-1, -1], M[-1, -1] + M[0, 0] * level**2)
        return np.where(tss > negligible, tss, 0), negligible

    return block.remember("squares", compute)


def residual_squares(block: Block, coef: np.ndarray) -> np.ndarray:
    rss = block.loss_sum(least_squares.predict(block, coef))
    return np.where(rss <= response_squares(block)[1], 0, rss)


def full_rank(block: Block) -> np.ndarray:
    return block.remember("full rank", lambda: _full_model(block)[1][0])


def _full_model(block: Block) -> tuple[np.ndarray, np.ndarray]:
    return least_squares.fit_columns(block, np.ones(block.setting.p, bool))


def _full_rss(block: Block) -> np.ndarray:
    if block.is_plain:
        return np.array([block.own_factor.triangle(np.arange(block.setting.p)).rss])
    return block.loss_sum(least_squares.predict(block, _full_model(block)[0]))[0]


def remember_full_model(block: Block, rss: np.ndarray, rank: np.ndarray) -> None:
    block.remember("full rss", lambda: rss)
    block.remember("full rank", lambda: rank)


def noise_variance(block: Block) -> np.ndarray:
    """s2, which is NaN without residual degrees of freedom."""
    if block.setting.sigma2 is not None:
        return np.full(block.size, block.setting.sigma2)
    df = block.totals[0] - full_rank(block)
    return block.remember("full rss", lambda: _full_rss(block)) / np.where(df > 0, df, np.nan)


def required_noise_variance(block: Block, what: str) -> np.ndarray:
    s2 = noise_variance(block)
    unknown = np.isnan(s2) & block.live
    if unknown.any():
        raise no_s2(what, block.totals[0][unknown][0])
    return s2


@dataclass(frozen=True)
class Criteria:
    """What the criteria need to know of N problems, which lie in the last axis."""

    n: np.ndarray
    total: np.ndarray  # of the weights
    log_weights: np.ndarray
    tss: np.ndarray
    s2: np.ndarray
    null_rank: np.ndarray
    most_rank: np.ndarray  # that a search may choose

    @classmethod
    def of(cls, block: Block, names: tuple[str, ...] = CRITERIA, required: bool = True) -> Self:
        """Enough for those criteria. If not `required`, one that cannot be computed is NaN."""
        n, total, log_weights = block.totals
        s2, most = np.full(block.size, np.nan), np.full(block.size, np.inf)
        for name in (name for name in NEED_S2 if name in names):
            s2 = required_noise_variance(block, name) if required else noise_variance(block)
        tss = response_squares(block)[0] if {"r2", "adj_r2"} & set(names) else np.full(block.size, np.nan)
        if (n <= block.setting.p + block.setting.intercept).any():
            # Columns far beyond the first n could hardly all lie in a smaller space than the rows'.
            wide = block.setting.p >= 2 * n.max()
            most = np.where(wide or full_rank(block) >= n, n - 2, np.inf)
        null_rank = np.full(block.size, int(block.setting.intercept))
        return cls(n, total, log_weights, tss, s2, null_rank, most)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, problems: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[problems] for field in fields(self)))

    def _line(self, name: str, k: np.ndarray) -> tuple[Any, Any]:
        n = self.n
        if name in _LOGGED:
            count = k + 1
            penalty = np.log(n) * count if name == "bic" else 2 * count
            if name == "aicc":
                penalty = np.where(n > k + 2, penalty + 2 * count * (count + 1) / (n - k - 2), np.inf)
            return n * (np.log(2 * np.pi / n) + 1) - self.log_weights + penalty, n
        if name == "cp":
            return 2 * k * self.s2 / self.total, 1 / self.total
        if name == "mallows_cp":
            return 2 * k - n, 1 / self.s2
        if name == "gcv":
            return np.where(k < n, 0, np.inf), np.where(k < n, 1 / (self.total * (1 - k / n) ** 2), 1)
        if name == "adj_r2":
            return 1, np.where(k < n, -(n - self.null_rank) / (n - k) / self.tss, np.nan)
        return {"r2": (1, -1 / self.tss), "rss": (0, 1)}[name]

    def value(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            offset, slope = self._line(name, k)
            return np.where(
                np.isposinf(offset), np.inf, offset + slope * (np.log(rss) if name in _LOGGED else rss)
            )

    def badness(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """Lower is better, and infinite is not eligible."""
        value = direction(name) * self.value(_for_search(name), rss, k)
        return np.where((k > self.most_rank) | np.isnan(value), np.inf, value)

    def rss_at(self, name: str, badness: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The RSS at which a model of rank k is that bad."""
        with np.errstate(all="ignore"):
            offset, slope = self._line(_for_search(name), k)
            rss = (direction(name) * badness - offset) / slope
            rss = np.exp(rss) if name in _LOGGED else rss
        return np.where((k > self.most_rank) | np.isnan(rss) | np.isposinf(offset), -np.inf, rss)


def _for_search(name: str) -> str:
    """Cp ranks models as Mallows's form does, and is still defined when s2 is 0."""
    return "cp" if name == "mallows_cp" else name
