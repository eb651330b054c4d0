"""A truth's noise, which must have mean 0 and variance 1."""

import functools
import math
import re
from typing import Any

import numpy as np

from .._basics import checks
from .._engine import random
from .._engine.random import for_draws, root_key
from .._engine.target import RunsOn, job
from .._families.base import draw_responses
from .._families.gaussian import Gaussian, Noise
from .._user_code.functions import Key, Program, UserFunction

_PILOT_VALUES = 400_000
_FEWEST_PILOT_DRAWS = 10
_LEAST_VARIANCE = 0.3  # that a sample with heavy tails may show


def checked_noise(noise: Any) -> str | float | UserFunction:
    """A name, a t's degrees of freedom, or a function."""
    if callable(noise):
        return UserFunction("noise", noise)
    if isinstance(noise, str) and re.fullmatch(r"t\d+(\.\d+)?", noise):
        if float(noise[1:]) <= 2:
            raise ValueError(
                f"noise={noise!r} has no finite variance. Give over 2 degrees of freedom, as in 't5'."
            )
        return float(noise[1:])
    return checks.one_of("noise", noise, ("normal", *random.NAMED_NOISES, "t5"))


def present_noise(noise: str | float | UserFunction, n: int) -> Noise:
    """As kernels take it."""
    if not isinstance(noise, UserFunction):
        return noise
    program = noise.now(Key, (n,))
    if getattr(program.trace.results, "size", 0) != n:
        raise ValueError(f"noise(key, ({n},)) gives {program.trace.results}. Give draws of that shape.")
    _require_standard(program, n)
    return program


@functools.lru_cache(maxsize=32)
def _require_standard(noise: Program, n: int) -> None:
    """By a pilot sample. Its errors come from whole draws, since the rows of one may be correlated."""
    count = max(_FEWEST_PILOT_DRAWS, math.ceil(_PILOT_VALUES / n))
    keys = for_draws(root_key(0), "pilot", np.arange(count))
    with job(runs_on=RunsOn.JAX):
        draws = np.asarray(
            draw_responses(keys, np.zeros((1, n, 1)), np.ones((n, 1)), family=Gaussian(noise))
        )[0]
    if (draws == draws[:, :1]).all():
        raise ValueError("noise gives the same values for every key. Draw them with jax.random from its key.")
    with np.errstate(all="ignore"):
        squares = draws**2
        falls_short = _LEAST_VARIANCE < squares.mean() < 1 and _has_heavy_tails(squares)
        standard = _is_near(draws.mean(0), 0) and (falls_short or _is_near(squares.mean(0), 1))
        if not standard:
            raise ValueError(
                f"noise has mean {draws.mean():.2f} and variance {draws.var():.3g}, not 0 and 1. "
                "Subtract its mean and divide by its standard deviation; sigma sets its size."
            )


def _has_heavy_tails(squares: np.ndarray) -> bool:
    """Much of such a variance comes from values too rare to be in the sample."""
    return bool(np.mean(squares**2) > 200 * squares.mean() ** 2)


def _is_near(by_draw: np.ndarray, expected: float) -> bool:
    """Heavy tails make the error large; without any variance it would excuse anything, hence the cap."""
    error = by_draw.std(ddof=1) / math.sqrt(len(by_draw))
    return bool(abs(by_draw.mean() - expected) <= min(0.005 + 6 * error, 0.5))
