"""Where a truth's rows come from: a fixed design, a Gaussian, or a user's function."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._engine.budget import chunks
from .._engine.keys import for_draws, root_key
from .._engine.run import run
from .._kernels import random, truth
from .._kernels.backend import Array, Constant, accelerated, aligned_empty, compiling
from .arrays import UserFunction
from .block import Rows
from .factor import by_chunks_of_rows
from .terms import Terms

PARTS = 20  # of a sampled population, whose spread gives the error of having sampled it
_HUGE_VALUES = 1 << 21  # in one replicate
_ROWS_IN_A_PART = {True: 10_000, False: 250}  # by whether they are then compressed


@dataclass(frozen=True)
class Population:
    """Points at which a fit's squared errors, times scale^2, sum to its risk."""

    rows: Rows
    mean: Array  # (1, t, 1)
    scale: np.ndarray  # (t,)
    parts: int

    @classmethod
    def of(cls, rows: Rows, mean: Array, compress: bool) -> Self:
        """A linear fit sees the rows through their triangular factor alone."""
        mean = np.asarray(mean).reshape(-1, 1)
        count = len(mean)
        if not compress:
            return cls(
                rows.like(np.asarray(rows.raw).reshape(count, -1)), mean[None], np.full(count, count**-0.5), 1
            )
        X = np.asarray(rows.centred).reshape(count, -1)
        R = by_chunks_of_rows(lambda part: np.hstack([X[part], mean[part]])[None], count, X.shape[1] + 1)[0]
        return cls.of_factor(R / count**0.5, rows.origin)

    @classmethod
    def of_factor(cls, R: np.ndarray, origin: np.ndarray) -> Self:
        rows = Rows(None, origin, Constant(np.ascontiguousarray(R[None, :, :-1])))
        return cls(rows, R[None, :, -1:].copy(), np.ones(len(R)), 1)


@dataclass(frozen=True, eq=False)
class Source:
    n: int
    terms: Terms
    origin: np.ndarray  # (1, p + 1): near the means of X and of y
    signal_variance: float
    support: np.ndarray | None  # (T,) the terms in the true model, where that is linear

    fixed = False
    needs_jax = False

    def for_model(self, intercept: bool) -> Self:
        return replace(self, origin=self.origin * intercept)

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        """Rows and their (G, n, 1) means from the origin: a design for each key, or one for all."""
        raise NotImplementedError

    def population(self, key: np.ndarray, linear: bool) -> Population:
        sets = np.arange(-(-_ROWS_IN_A_PART[linear] // self.n))
        keys = for_draws(for_draws(key, "population", np.arange(PARTS)), "set", sets).reshape(PARTS, -1)
        parts: list[Population] = []
        run(
            lambda part: Population.of(*self.draw(part, self.n), linear),
            list(keys),
            lambda _, part: parts.append(part),
            values=keys.shape[1] * self.n * self.origin.size,
        )
        raw = None if linear else Constant(np.concatenate([part.rows.raw for part in parts], 1))
        rows = Rows(raw, self.origin, Constant(np.concatenate([part.rows.centred for part in parts], 1)))
        scale = np.concatenate([part.scale for part in parts]) / PARTS**0.5
        return Population(rows, np.concatenate([part.mean for part in parts], 1), scale, PARTS)


@dataclass(frozen=True, eq=False)
class Fixed(Source):
    X: np.ndarray
    mean: np.ndarray

    fixed = True

    @cached_property
    def _drawn(self) -> tuple[Rows, Array]:
        return Rows(Constant(self.X[None]), self.origin), Constant(
            self.mean[None, :, None] - self.origin[0, -1]
        )

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        return self._drawn

    def population(self, key: np.ndarray, linear: bool) -> Population:
        return Population.of(*self._drawn, linear)


@dataclass(frozen=True, eq=False)
class Gaussian(Source):
    root: np.ndarray  # the covariance is root root'
    coef: np.ndarray
    intercept: float

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        offset = self.intercept - self.origin[0, -1]
        if n * len(self.root) < _HUGE_VALUES or accelerated():
            centred, mean = truth.gaussian_rows(keys, self.root, self.coef, offset, n=n)
        else:
            centred = self._huge_rows(keys, n)
            mean = centred @ np.append(offset, self.coef)[:, None]
        return Rows(None, self.origin, centred), mean

    def _huge_rows(self, keys: np.ndarray, n: int) -> np.ndarray:
        """The same rows in NumPy's memory, which takes far fewer page faults than XLA's."""
        p = len(self.root)
        pairs = (n * p + 1) // 2
        halves, centred = np.empty((len(keys), 2, pairs)), aligned_empty((len(keys), n, p + 1))

        def draw(part: slice) -> None:
            found = random.normal_pairs(keys, pairs, part.start, count=parts[0].stop)
            halves[:, 0, part], halves[:, 1, part] = (half[:, : part.stop - part.start] for half in found)

        def correlate(rows: slice) -> None:
            centred[:, rows, 0] = 1
            np.matmul(independent[:, rows], self.root.T, out=centred[:, rows, 1:])

        parts, independent = (
            list(chunks(pairs, 2)),
            halves.reshape(len(keys), -1)[:, : n * p].reshape(-1, n, p),
        )
        run(draw, parts, lambda *_: None)
        run(correlate, chunks(n, p), lambda *_: None)
        return centred

    def population(self, key: np.ndarray, linear: bool) -> Population:
        if not linear:
            return super().population(key, linear)
        p = len(self.coef)
        R = np.zeros((p + 1, p + 2))
        R[0, 0], R[0, -1] = 1, self.intercept - self.origin[0, -1]
        R[1:, 1:-1], R[1:, -1] = self.root.T, self.root.T @ self.coef
        return Population.of_factor(R, self.origin)


@dataclass(frozen=True, eq=False)
class Drawn(Source):
    draw_x: UserFunction
    mean: UserFunction

    needs_jax = True

    @classmethod
    def of(cls, n: int, draw_x: UserFunction, mean: UserFunction) -> Self:
        """Learn the shape, centre and signal variance from a pilot sample."""
        keys = for_draws(root_key(0), "pilot", np.arange(-(-100_000 // n)))[0]
        try:
            with compiling(True):
                X, _, means = map(np.asarray, truth.user_rows(keys, 0.0, 0.0, n=n, draw_x=draw_x, mean=mean))
        except TypeError as error:
            raise ValueError(
                f"draw_x(key, {n}) must give ({n}, p) rows and mean(X) one value for each, but: {error}"
            ) from error
        if not (np.isfinite(X).all() and np.isfinite(means).all()):
            raise ValueError("draw_x or mean gave NaN or infinity. Both must give finite numbers.")
        origin = np.append(X.mean((0, 1)), means.mean())[None]
        return cls(n, Terms.numbered(X.shape[2]), origin, float(means.var()), None, draw_x, mean)

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        shift, level = self.origin[0, :-1], self.origin[0, -1]
        raw, centred, mean = truth.user_rows(keys, shift, level, n=n, draw_x=self.draw_x, mean=self.mean)
        return Rows(raw, self.origin, centred), mean
