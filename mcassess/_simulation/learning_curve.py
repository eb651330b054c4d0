"""Find the sample size at which a noisy learning curve reaches its target.

A ladder of sizes brackets it. Rounds of replicates at and around the present estimate then refine it. Errors
shrink about as 1/n, so the curve is fitted there as a line in 1/n, and Fieller's method gives the interval.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_RUNG = 3  # from one size of the ladder to the next
_ROWS_ON_A_RUNG = 60_000  # in all its replicates
_REPLICATES_ON_A_RUNG = range(12, 200)
_CLEARLY = 3.0  # Monte Carlo errors
_FLANK = 1.3  # each round also tries the estimate times this, and over it
_WINDOW = 1.6  # the line is fitted within this factor of the estimate
_FIRST_ROUND = 600  # replicates
_MOST_GROWTH = 8
_Z = 1.959964


class Point(NamedTuple):
    """One simulation."""

    n: int
    n_replicates: int
    estimate: float
    mcse: float


class Crossing(NamedTuple):
    """A sample size, with its 95% Monte Carlo interval."""

    n: float
    lower: float
    upper: float

    @property
    def width(self) -> float:
        """Half of it, relative to n."""
        return (self.upper - self.lower) / (2 * self.n)


@dataclass
class CurveSearch:
    """`measure(n, replicates)` must use new data sets each time."""

    measure: Callable[[int, int], Point]
    target: float
    sign: int  # 1 if the curve rises to the target
    least: int
    most: int
    points: list[Point] = field(default_factory=list)

    def _gap(self, point: Point) -> float:
        """Positive where the target is met. A figure that is not defined does not meet it."""
        return -math.inf if math.isnan(point.estimate) else self.sign * (point.estimate - self.target)

    def _measured(self, n: float, replicates: float) -> Point:
        self.points.append(self.measure(round(min(max(n, self.least), self.most)), math.ceil(replicates)))
        return self.points[-1]

    def _rung(self, n: float) -> Point:
        allowed = _REPLICATES_ON_A_RUNG
        return self._measured(n, min(max(_ROWS_ON_A_RUNG / n, allowed.start), allowed.stop))

    def first_guess(self, start: int) -> float | None:
        """None if even the largest size clearly falls short."""
        low = high = self._rung(start)
        while self._gap(low) > 0 and low.n > self.least:
            high, low = low, self._rung(low.n / _RUNG)
        while self._gap(high) <= 0 and high.n < self.most:
            low, high = high, self._rung(high.n * _RUNG)
        if self._gap(high) <= 0:
            return high.n if self._gap(high) > -_CLEARLY * high.mcse else None
        if self._gap(low) > 0:
            return low.n
        share = self._gap(high) / (self._gap(high) - self._gap(low)) if math.isfinite(self._gap(low)) else 0.5
        return 1 / (share / low.n + (1 - share) / high.n)

    def refined(self, guess: float, tolerance: float, budget: int) -> Crossing:
        """Until the interval is that narrow, or so many replicates are spent. Its ends may be the limits."""
        n_rungs = len(self.points)
        spent = 0.0
        count = min(budget, _FIRST_ROUND * min(1.0, 3000 / guess))
        while True:
            for factor, share in ((1 / _FLANK, 0.2), (1, 0.6), (_FLANK, 0.2)):
                self._measured(guess * factor, max(_REPLICATES_ON_A_RUNG.start, share * count))
            spent += count
            found = self._crossing(self.points[n_rungs:], guess)
            is_settled = found.width <= tolerance or found.upper - found.lower <= 1
            if is_settled or spent >= budget:
                return found
            # An interval that is open on one side says only that the guess was off, or the curve flat.
            is_open = found.lower <= self.least or found.upper >= self.most
            needed = 1 if is_open else 1.15 * (found.width / tolerance) ** 2 - 1
            count = min(spent * min(max(needed, 0.2), _MOST_GROWTH), budget - spent)
            guess = found.n

    def _crossing(self, points: list[Point], guess: float) -> Crossing:
        near = [one for one in points if 1 / _WINDOW <= one.n / guess <= _WINDOW and math.isfinite(one.mcse)]
        if len({one.n for one in near}) < 2:
            return Crossing(min(guess * _WINDOW, self.most), self.least, self.most)
        errors = np.array([one.mcse for one in near])
        errors = np.maximum(errors, 1e-6 * errors.max() or 1e-12)
        terms = np.array([[1, guess / one.n - 1] for one in near]) / errors[:, None]
        covariance = np.linalg.inv(terms.T @ terms)
        line = covariance @ terms.T @ ([self._gap(one) for one in near] / errors)

        # The line is trusted only within the window, so an end that lies beyond it is left open.
        first = max(self.least, guess / _WINDOW)
        last = min(self.most, guess * _WINDOW)
        sizes = np.geomspace(first, last, 20_001)
        at = np.column_stack([np.ones(len(sizes)), guess / sizes - 1])
        gaps = at @ line
        margins = _Z * np.sqrt(np.einsum("ni,ij,nj->n", at, covariance, at))

        def first_where(is_met: np.ndarray) -> float:
            """From which size on it is."""
            unmet = np.flatnonzero(~is_met)
            return first if not len(unmet) else sizes[min(int(unmet[-1]) + 1, len(sizes) - 1)]

        lower = first_where(gaps + margins >= 0)
        upper = first_where(gaps - margins >= 0)
        n = first_where(gaps >= 0)
        return Crossing(
            n, self.least if lower == first else lower, self.most if upper >= sizes[-1] else upper
        )
