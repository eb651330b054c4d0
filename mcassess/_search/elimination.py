"""Eliminate one column from symmetric matrices, which is how every search on moments takes a step.

With c the column and s = c / pivot its slopes, a matrix M becomes M - s c'. The same column operations
turn the moments H of test rows into H - s d' - d s', where d is H's column less s times half its
pivot. The response's corner is then the RSS in M, and the test error in H.
"""

from typing import NamedTuple

from .._basics.shapes import Array

type Lower = list[list[Array]]  # the lower triangle of a symmetric matrix, entry by entry


def eliminated(matrix: Array, column: Array, slope: Array) -> Array:
    """For (m, m, ...) matrices, and (m, ...) columns and slopes."""
    return matrix - slope[:, None] * column


def without_first(train: Array, test: Array | None, take: Array = 1.0) -> tuple[Array, Array | None]:
    """The rest of (m, m, ...) moments, with the first column eliminated where `take` is 1 and not 0."""
    column = train[0, 1:]
    slope = column * (take / train[0, 0])
    train_rest = eliminated(train[1:, 1:], column, slope)
    if test is None:
        return train_rest, None
    cross = test[0, 1:] - 0.5 * slope * test[0, 0]
    return train_rest, eliminated(eliminated(test[1:, 1:], cross, slope), slope, cross)


class Unrolled(NamedTuple):
    """Moments held entry by entry. XLA fuses their steps across columns, and NumPy broadcasts each entry."""

    train: Lower
    test: Lower | None

    @classmethod
    def of(cls, moments: Array) -> Unrolled:
        """From (m, m, ...) ones. Each entry gains a first axis of length 1, as `in_one_loop` needs."""
        return cls([[moments[None, i, j] for j in range(i + 1)] for i in range(len(moments))], None)

    @property
    def width(self) -> int:
        return len(self.train)

    @property
    def score(self) -> Array:
        """The response's corner."""
        return (self.train if self.test is None else self.test)[-1][-1]

    def leaves(self, widths: tuple[int, ...] = ()) -> list[Array]:
        """The score with each subset of the terms, of which the first has the highest bit of its number.

        A term is one column unless `widths` says otherwise.
        """
        if self.width == 1:
            return [self.score]
        width = widths[0] if widths else 1
        taken = self
        for _ in range(width):
            taken = taken.include()
        return self.skip(width).leaves(widths[1:]) + taken.leaves(widths[1:])

    def skip(self, count: int) -> Unrolled:
        """Leave the first columns out of the model."""
        return Unrolled(_rest(self.train, count), None if self.test is None else _rest(self.test, count))

    def include(self, take: Array = 1.0) -> Unrolled:
        """As `without_first`."""
        column = _first_column(self.train)
        inverse = take / self.train[0][0]
        slope = [entry * inverse for entry in column]
        train = _eliminated_entries(_rest(self.train), column, slope)
        if self.test is None:
            return Unrolled(train, None)
        half_pivot = 0.5 * self.test[0][0]
        cross = [entry - s * half_pivot for entry, s in zip(_first_column(self.test), slope, strict=True)]
        test = _eliminated_entries(_rest(self.test), cross, slope)
        return Unrolled(train, _eliminated_entries(test, slope, cross))


def _first_column(matrix: Lower) -> list[Array]:
    return [row[0] for row in matrix[1:]]


def _rest(matrix: Lower, count: int = 1) -> Lower:
    return [row[count:] for row in matrix[count:]]


def _eliminated_entries(matrix: Lower, column: list[Array], slope: list[Array]) -> Lower:
    return [[entry - slope[i] * column[j] for j, entry in enumerate(row)] for i, row in enumerate(matrix)]
