"""Where a truth's rows come from: a fixed design, a Gaussian, or a user's function."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .._basics.lazy import cached_property
from .._basics.shapes import Array
from .._blocks.block import Rows
from .._blocks.terms import Terms
from .._engine import random
from .._engine.batches import chunks
from .._engine.constant import Constant, aligned_empty
from .._engine.job import job
from .._engine.keys import for_draws, root_key
from .._engine.run import run
from .._engine.target import RunsOn, present_target
from .._input import sizes
from .._linear.factor import by_chunks_of_rows
from .._user_code.functions import Key, Program, UserFunction, example
from . import sampling as truth

PARTS = 20  # of a sampled population, whose spread gives the error of having sampled it
_HUGE_VALUES = 1 << 21  # in one replicate
_PILOT_ROWS = 100_000


def _usual_population(linear: bool) -> int:
    """Rows. A linear fit's squared error needs only their triangular factor, however many they are."""
    return 200_000 if linear else 5_000


@dataclass(frozen=True)
class Population:
    """Points at which a fit's squared errors, times scale^2, sum to its risk."""

    rows: Rows
    mean: Array  # (1, t, 1)
    scale: np.ndarray  # (t,)
    parts: int
    sampled_rows: int = 0  # where it is a sample, not exact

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
    """A truth's rows and their means. Columns of extreme size are divided by their `column_units`."""

    n: int
    terms: Terms
    origin: np.ndarray  # (1, p + 1): near the means of X and of y
    signal_variance: float
    support: np.ndarray | None  # (T,) the terms in the true model, where that is linear
    column_units: np.ndarray | None = field(default=None, kw_only=True)

    fixed = False
    needs_jax = False

    def now(self) -> Self:
        """With any variables that a user's functions read at their present values."""
        return self

    @property
    def programs(self) -> tuple[Program, ...]:
        return ()

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The numbers that, with the programs, decide its draws."""
        return {}

    def for_model(self, intercept: bool) -> Self:
        return replace(self, origin=self.origin * intercept)

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        """Rows and their (G, n, 1) means from the origin: a design for each key, or one for all."""
        raise NotImplementedError

    def population(self, key: np.ndarray, linear: bool, size: int | None) -> Population:
        """Of at least `size` rows, where it is a sample."""
        sets = np.arange(math.ceil((size or _usual_population(linear)) / (PARTS * self.n)))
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
        mean = np.concatenate([part.mean for part in parts], 1)
        return Population(rows, mean, scale, PARTS, keys.size * self.n)


@dataclass(frozen=True, eq=False)
class Fixed(Source):
    """The same rows in every replicate."""

    X: np.ndarray
    mean: np.ndarray

    fixed = True

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"X": self.X, "mean": self.mean}

    @cached_property
    def _drawn(self) -> tuple[Rows, Array]:
        return Rows(Constant(self.X[None]), self.origin), Constant(
            self.mean[None, :, None] - self.origin[0, -1]
        )

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        return self._drawn

    def population(self, key: np.ndarray, linear: bool, size: int | None) -> Population:
        return Population.of(*self._drawn, linear)


@dataclass(frozen=True, eq=False)
class Gaussian(Source):
    """Normal rows of mean 0, and a linear mean."""

    root: np.ndarray  # the covariance is root root'
    coef: np.ndarray
    intercept: float

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"cov": self.root.T, "coef": self.coef[None], "intercept": np.array([self.intercept])}

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        offset = self.intercept - self.origin[0, -1]
        if n * len(self.root) < _HUGE_VALUES or present_target().accelerator:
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

    def population(self, key: np.ndarray, linear: bool, size: int | None) -> Population:
        if not linear:
            return super().population(key, linear, size)
        p = len(self.coef)
        R = np.zeros((p + 1, p + 2))
        R[0, 0], R[0, -1] = 1, self.intercept - self.origin[0, -1]
        R[1:, 1:-1], R[1:, -1] = self.root.T, self.root.T @ self.coef
        return Population.of_factor(R, self.origin)


@dataclass(frozen=True, eq=False)
class Drawn(Source):
    """Rows and means from a user's functions."""

    given: tuple[UserFunction, UserFunction]
    draw_x: Program
    mean: Program

    needs_jax = True

    @classmethod
    def of(cls, n: int, draw_x: UserFunction, mean: UserFunction) -> Self:
        """Learn the shape, centre and signal variance from a pilot sample."""
        programs = _programs(n, draw_x, mean)
        keys = for_draws(root_key(0), "pilot", np.arange(max(2, math.ceil(_PILOT_ROWS / n))))[0]
        with job(runs_on=RunsOn.JAX):
            X, _, means = map(
                np.asarray, truth.user_rows(keys, 0.0, 0.0, n=n, draw_x=programs[0], mean=programs[1])
            )
        if not (np.isfinite(X).all() and np.isfinite(means).all()):
            raise ValueError("draw_x or mean gave NaN or infinity. Both must give finite numbers.")
        if all(np.array_equal(X[0], other) for other in X[1:]):
            raise ValueError(
                "draw_x gives the same rows for every key. Draw them with jax.random from its key; "
                "for a fixed X, give Truth(X, mean)."
            )
        sizes.require_ordinary("A column of draw_x", X[0], sizes.EXTREME_COLUMN)
        origin = np.append(X.mean((0, 1)), means.mean())[None]
        return cls(n, Terms.numbered(X.shape[2]), origin, float(means.var()), None, (draw_x, mean), *programs)

    def now(self) -> Self:
        return self if _programs(self.n, *self.given) == self.programs else self.of(self.n, *self.given)

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.draw_x, self.mean

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        shift, level = self.origin[0, :-1], self.origin[0, -1]
        raw, centred, mean = truth.user_rows(keys, shift, level, n=n, draw_x=self.draw_x, mean=self.mean)
        return Rows(raw, self.origin, centred), mean


def _programs(n: int, draw_x: UserFunction, mean: UserFunction) -> tuple[Program, Program]:
    wanted = f"draw_x(key, {n}) must give ({n}, p) rows and mean(X) one value for each"
    try:
        drawing = draw_x.now(Key, n)
        shape = getattr(drawing.trace.results, "shape", ())
        if shape[:1] != (n,):
            raise ValueError(f"{wanted}, but draw_x gives {drawing.trace.results}.")
        averaging = mean.now(example(n, math.prod(shape[1:])))
    except TypeError as error:
        raise ValueError(f"{wanted}, but: {error}") from error
    if getattr(averaging.trace.results, "size", 0) != n:
        raise ValueError(f"{wanted}, but mean gives {averaging.trace.results}.")
    return drawing, averaging
