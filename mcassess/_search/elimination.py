"""Eliminate one column from symmetric matrices, which is how every search on moments takes a step.

With c the column and s = c / pivot its slopes, a matrix M becomes M - s c'. The same column operations
turn the moments H of test rows into H - s d' - d s', where d is H's column less s times half its
pivot. The response's corner is then the RSS in M, and the test error in H.
"""

from typing import NamedTuple, TypeAlias

from .._basics.shapes import Array

Lower: TypeAlias = list[list[Array]]  # the lower triangle of a symmetric matrix, entry by entry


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

    @property
    def width(self) -> int:
        return len(self.train)

    @property
    def score(self) -> Array:
        """The response's corner."""
        return (self.train if self.test is None else self.test)[-1][-1]

    def leaves(self) -> list[Array]:
        """The score with each subset of the columns. The first column has the highest bit of its number."""
        if self.width == 1:
            return [self.score]
        return self.skip().leaves() + self.include().leaves()

    def skip(self) -> "Unrolled":
        """Leave the first column out of the model."""
        return Unrolled(_rest(self.train), None if self.test is None else _rest(self.test))

    def include(self, take: Array = 1.0) -> "Unrolled":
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


def _rest(matrix: Lower) -> Lower:
    return [row[1:] for row in matrix[1:]]


def _eliminated_entries(matrix: Lower, column: list[Array], slope: list[Array]) -> Lower:
    return [[entry - slope[i] * column[j] for j, entry in enumerate(row)] for i, row in enumerate(matrix)]
